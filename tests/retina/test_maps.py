"""The jitted retina against scikit-image and SciPy, and against itself on other paths."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

import bias_bayes as bb
from bias_bayes.retina import Frame, Pose, field_maps, maps
from bias_bayes.retina.canvas import Canvas, Patch
from bias_bayes.retina.sheets import SHEET, Sheet, pack, tiles
from tests.support.retina_peers import scipy_maps

RETINA = bb.Retina()
PHOTO = skimage.data.astronaut()


def direct_field(pixels, row, column, size, bank):
    """One field from its definition: sums over pixels, then the maximum over its samples, then the normalization."""
    margin = 24
    coded = np.pad(pixels, ((margin, margin), (margin, margin), (0, 0)), mode="edge").astype(float) / 255
    grey, radius = coded @ [0.299, 0.587, 0.114], bank.radius
    top, left = (margin + 4 * cell + 2 - size // 2 for cell in (row, column))
    responses = np.array(
        [
            (bank.kernels() * grey[y - radius : y + radius + 1, x - radius : x + radius + 1]).sum(axis=(1, 2))
            for y in range(top, top + size, 2)
            for x in range(left, left + size, 2)
        ]
    )
    edges = np.maximum(np.r_[abs(responses).max(axis=0), responses.imag.max(axis=0), -responses.imag.min(axis=0)], 0)
    divisor = np.sqrt(np.mean(edges**2)) + bank.floor
    red, green, blue = coded[margin + 4 * row :, margin + 4 * column :][:4, :4].mean(axis=(0, 1))
    opponents = np.array([red - green, (red + green) / 2 - blue]) / (red + green + blue + 0.3)
    colours = np.maximum(np.outer(opponents, [1, -1]).ravel(), 0)
    return np.r_[(edges / divisor) ** 0.75, bank.contrast * np.log(divisor), bank.colour * np.sqrt(colours + 0.001)]


def coded(image):
    return np.asarray(Canvas.of(bb.Picture.from_array(image)).image)


@pytest.mark.parametrize("retina", [RETINA, bb.Retina.uniform_grid(side=3, size=12, spacing=8)])
def test_each_field_of_a_fixation_equals_its_definition(retina):
    image = PHOTO[60:160, 170:290]
    for fixation in ([3, 3], [12, 17], [21, 26]):
        found = retina.read(field_maps(image, retina), np.array(fixation))
        sizes = np.array(retina.sizes)[retina.map_of_field]
        for field, cell, size in zip(found, fixation + retina.offsets, sizes, strict=True):
            np.testing.assert_allclose(field, direct_field(coded(image), *cell, size, retina.bank), atol=2e-3)


def test_maps_of_an_image_wider_than_a_sheet_equal_those_of_scikit_image_and_scipy():
    image = np.tile(PHOTO[100:148], (1, 2, 1))
    assert image.shape[1] > 4 * SHEET
    np.testing.assert_allclose(field_maps(image), scipy_maps(image, RETINA), atol=2e-3)


@pytest.mark.parametrize("bank", [bb.GaborBank(), bb.GaborBank(wavelengths=(4, 9), orientations=3, colour=0)])
def test_a_mirror_exchanges_the_detectors_as_the_bank_says(bank):
    """Mirrored, a cell's samples lie one pixel aside. The picture is grey, since colour is by whole cells."""
    retina, grey = bb.Retina(bank=bank), PHOTO[60:160, 170:291, 1]
    turned = field_maps(grey[:, :0:-1], retina)[:, :, ::-1][..., bank.mirrored_detectors]
    found = field_maps(grey[:, 2:][:, :116], retina)
    np.testing.assert_allclose(turned[:, :, 4:25], found[:, :, 4:25], atol=2e-3)
    assert bb.Retina(rings=(bb.Ring.circle(radius=8, size=4, fields=3),)).mirrored_fields is None


def test_a_single_fixation_equals_a_read_of_the_maps():
    image = PHOTO[60:160, 170:290]
    cells = np.array([(row, column) for row in (6, 15) for column in (7, 11, 16, 22)])
    looks = [(4 * column + 2, 4 * row + 2, 1.0, False) for row, column in cells]
    found = maps.fixate(Canvas.of(bb.Picture.from_array(image)), looks, RETINA)
    np.testing.assert_allclose(found, RETINA.read(field_maps(image), cells), atol=1e-4)


def test_fields_outside_the_image_are_missing_and_so_is_colour_in_grey():
    picture = bb.Picture.from_array(PHOTO[:64, :64, 1])
    frame, pose = Frame(width=64, height=64), Pose(32, 32, 64)
    (found,) = frame.maps([(frame.canvas(picture, pose, RETINA), pose)], RETINA, RETINA.reach)
    features = RETINA.read(found, frame.cells + RETINA.reach)
    where = frame.cells[:, None] + RETINA.offsets
    inside = ((where >= 0) & (where < 16)).all(axis=-1)
    np.testing.assert_array_equal(np.isfinite(features), inside[..., None] & ~RETINA.bank.is_colour)


def test_images_of_many_sizes_share_compiled_code(monkeypatch):
    field_maps(PHOTO[:40, :40])
    field_maps(PHOTO)
    monkeypatch.setattr(bb.GaborBank, "maps", lambda *_: pytest.fail("traced again"))
    for height, width in ((5, 7), (33, 200), (301, 77)):
        assert field_maps(PHOTO[:height, :width]).shape[1:3] == (round(height / 4), round(width / 4))


def test_small_examples_get_a_smaller_retina():
    sizes = [bb.Retina.suited_to(np.array([[0, 0, side, side]])).object_size for side in (8, 25, 48, 56, 64, 4000)]
    assert sizes == [32, 32, 32, 48, 64, 64]


@given(st.tuples(st.integers(1, 400), st.integers(1, 400)), st.integers(0, 30))
def test_the_cores_of_tiles_cover_a_level_once(shape, overlap):
    whole, seen = np.arange(np.prod(shape)).reshape(shape), np.zeros(shape, int)
    for tile, core, target in tiles(shape, 100, overlap):
        assert max(whole[tile].shape) <= 100
        np.testing.assert_array_equal(whole[tile][core], whole[target])
        seen[target] += 1
    assert (seen == 1).all()


@given(st.lists(st.tuples(st.integers(1, SHEET - 6), st.integers(1, SHEET - 6)), min_size=1, max_size=12))
@pytest.mark.parametrize("ahead", [1, 5])
def test_packed_patches_keep_their_pixels_and_their_margins(ahead, shapes):
    patches = [
        Patch(np.full((4 * rows, 4 * columns, 3), 1 + index, np.uint8), np.ones((rows, columns), bool), True)
        for index, (rows, columns) in enumerate(shapes)
    ]
    sheets = [Sheet.of(places, 3) for places in pack(patches, margin=3, ahead=ahead)]
    placed = [(sheet, *place) for sheet in sheets for place in sheet.places]
    order = [patches.index(patch) for _, patch, _ in placed]
    assert (order if ahead == 1 else sorted(order)) == list(range(len(patches)))
    for sheet, patch, where in placed:
        block = sheet.pixels[tuple(slice(4 * (span.start - 3), 4 * (span.stop + 3)) for span in where)]
        assert block.shape[:2] == tuple(np.add(patch.pixels.shape[:2], 24))
        assert (block == patch.pixels[0, 0, 0]).all()


@given(st.lists(st.tuples(st.integers(1, 90), st.integers(1, 90)), min_size=2, max_size=20))
def test_packed_patches_keep_their_gaps_from_row_to_row_too(shapes):
    for places in pack([np.empty(shape) for shape in shapes], margin=3, gaps=(7, 11), ahead=9):
        taken = np.zeros((SHEET + 7, SHEET), int)
        for _, (down, right) in places:
            taken[down.start : down.stop + 7, np.arange(right.start, right.stop + 11) % SHEET] += 1
        assert taken.max() == 1
