import struct
import subprocess
import sys
import tracemalloc
import warnings
import zlib

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import skimage.data
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from bias_bayes.data import Picture, as_picture, frames_of, pixels
from bias_bayes.errors import InputError
from bias_bayes.runtime.threads import in_threads

NOISE = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 2**16, (12, 20, 3), np.uint16)


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


@given(
    st.tuples(st.floats(0, 25), st.floats(0, 15), st.floats(26, 60), st.floats(16, 40)),
    st.tuples(st.integers(1, 90), st.integers(1, 90)),
)
def test_strips_equal_one_resize_by_pillow(box, size):
    planes = [Image.fromarray(NOISE[..., channel] / np.float32(255)) for channel in range(3)]
    expected = np.dstack([plane.resize(size, Image.Resampling.BILINEAR, box) for plane in planes])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pixels, "_STRIP_PIXELS", 200)
        assert_allclose(Picture.from_array(NOISE).read(box, size), expected, atol=2e-5)


@pytest.mark.parametrize("window", [(None, None), ((3.5, 2.25, 50, 31), (17, 11)), ((3, 4, 13, 24), None)])
def test_every_depth_and_container_gives_one_result(window, tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.png")
    expected = as_picture(NOISE).read(*window)
    assert expected.dtype == np.float32
    for image in (NOISE.astype(np.uint16) * 257, NOISE / 255, Image.fromarray(NOISE), tmp_path / "a.png"):
        assert_allclose(as_picture(image).read(*window), expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotation_equals_pillows(orientation, suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(NOISE).save(path, exif=exif(orientation))
    with path.open("rb") as file, Image.open(file) as image:
        upright = Picture.from_array(np.asarray(ImageOps.exif_transpose(image)))
        assert_array_equal(as_picture(image).read(), upright.read())
    picture = Picture.open(path)
    assert picture.size == upright.size == ((40, 60) if orientation > 4 else (60, 40))
    assert_array_equal(picture.read(), upright.read())
    window = (2.5, 7, 30, 21.5), (9, 13)
    assert_allclose(picture.read(*window), upright.read(*window), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "save", "expected"),
    [
        ("grey.png", lambda path: Image.fromarray(DEEP[..., 0]).save(path), DEEP[..., [0, 0, 0]]),
        ("grey.pgm", lambda path: Image.fromarray(DEEP[..., 0]).save(path), DEEP[..., [0, 0, 0]]),
        ("rgb.ppm", lambda path: path.write_bytes(b"P6 20 12 65535\n" + DEEP.astype(">u2").tobytes()), DEEP),
        ("rgb.png", lambda path: path.write_bytes(imagecodecs.png_encode(DEEP)), DEEP),
        ("rgb.tif", lambda path: tifffile.imwrite(path, DEEP, compression="lzw"), DEEP),
        ("planes.tif", lambda path: tifffile.imwrite(path, DEEP.transpose(2, 0, 1), photometric="rgb"), DEEP),
        ("turned.tif", lambda path: tifffile.imwrite(path, DEEP, extratags=[(274, 3, 1, 6)]), np.rot90(DEEP, -1)),
    ],
)
def test_sixteen_bits_are_kept(name, save, expected, tmp_path):
    save(tmp_path / name)
    assert_allclose(Picture.open(tmp_path / name).read() * 65535, expected, atol=0.02)


def test_png_with_exif_after_the_pixels_is_upright(tmp_path):
    path = tmp_path / "a.png"
    Image.fromarray(NOISE).save(path, exif=exif(6))
    content = path.read_bytes()
    start = content.index(b"eXIf") - 4
    stop = start + 12 + int.from_bytes(content[start : start + 4])
    path.write_bytes(content[:start] + content[stop:-12] + content[start:stop] + content[-12:])
    assert Picture.open(path).size == (40, 60)
    assert_allclose(Picture.open(path).read() * 255, np.rot90(NOISE, -1), atol=1e-3)


def test_transparency_lies_over_white():
    grey_and_alpha = np.array([[[0, 0], [0, 255], [0, 51]]], np.uint8)
    for image in (grey_and_alpha, Image.fromarray(grey_and_alpha)):
        assert_allclose(as_picture(image).read()[0, :, 1], [1, 0, 0.8], atol=1e-6)


def test_a_large_jpeg_is_reduced_in_place_and_never_floated(tmp_path):
    smooth = Image.fromarray(NOISE).resize((3003, 2005), Image.Resampling.BILINEAR)
    smooth.save(tmp_path / "a.jpg", quality=95, exif=exif(7))
    with Image.open(tmp_path / "a.jpg") as image:
        whole = as_picture(image)
    window = (100.5, 300, 1900, 2800), (50, 70)
    tracemalloc.start()
    expected = whole.read(*window)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1800 * 2500 * 12 * 0.7
    assert np.abs(Picture.open(tmp_path / "a.jpg").read(*window) - expected).mean() < 0.01


def test_a_picture_keeps_its_pixels_when_the_array_is_reused():
    buffer = np.zeros((4, 4), np.float32)
    picture = Picture.from_array(buffer)
    buffer += 1
    picture.read()[:] = 1
    assert picture.read().max() == 0


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.full((4, 4), np.nan), "NaN"),
        (np.array([["a", "b"]]), "real numbers"),
        (NOISE.transpose(2, 0, 1), "shape"),
        (np.zeros((20, 40, 60)), "shape"),
        (np.zeros((0, 4)), "shape"),
    ],
)
def test_unusable_arrays_are_refused(array, cause):
    with pytest.raises(InputError, match=f"^mine: .*{cause}"):
        Picture.from_array(array, name="mine")


@pytest.mark.parametrize("box", [(-1, 0, 10, 10), (0, 0, 61, 10), (5, 5, 5, 9), (0, 0, np.nan, 9)])
def test_a_box_outside_the_image_is_refused(box):
    with pytest.raises(InputError, match="isn't inside 60×40"):
        Picture.from_array(NOISE).read(box)


def test_damage_is_found_only_when_reached(folder):
    path = folder / "a.png"
    path.write_bytes(path.read_bytes()[:2000])
    assert Picture.open(path).size == (100, 80)
    with pytest.raises(InputError, match=r"a\.png: .*truncated"):
        Picture.open(path).read()
    path.write_text("text")
    with pytest.raises(InputError, match=r"a\.png: not a readable"):
        Picture.open(path).read()
    with pytest.raises(InputError, match=r"none\.png: no such file"):
        Picture.open(folder / "none.png").read()


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(("side", "allowed"), [(10_000, True), (13_000, False), (60_000, False)])
def test_the_pixel_limit_is_checked_from_the_header(side, allowed, folder):
    data = bytearray((folder / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (folder / "a.png").write_bytes(data)
    if allowed:
        assert Picture.open(folder / "a.png").size == (side, side)
    else:
        with pytest.raises(InputError, match="limit of 150 megapixels"):
            Picture.open(folder / "a.png").read()


def test_the_import_is_light():
    code = "import sys, bias_bayes.data; print({'jax', 'pandas', 'av', 'imagecodecs'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("size", [None, (9, 7)])
def test_roots_are_those_of_the_levels(channels, size):
    picture = Picture.from_array(np.random.default_rng(0).integers(256, size=(20, 30, channels), dtype=np.uint8))
    box = 2, 3, 28, 20
    np.testing.assert_array_equal(picture.read_roots(box, size), np.rint(np.sqrt(picture.read(box, size)) * 255))


@pytest.mark.parametrize("name", ["IMG_1.HEIC", "renamed.jpg", "a.avif"])
@pytest.mark.parametrize("orientation", [1, 6, 7])
def test_a_phones_formats_stand_upright(name, orientation, tmp_path):
    stored = Image.fromarray(skimage.data.chelsea()).resize((96, 64))
    stored.info["exif"] = exif(orientation).tobytes()
    if name.endswith("avif"):
        stored.save(tmp_path / name, quality=95, exif=stored.info["exif"])
    else:
        pillow_heif.from_bytes("RGB", stored.size, stored.tobytes()).save(
            tmp_path / name, quality=95, exif=stored.info["exif"]
        )
    expected = np.asarray(ImageOps.exif_transpose(stored)) / 255
    assert np.abs(Picture.open(tmp_path / name).read() - expected).mean() < 0.02


def test_heic_without_its_decoder_names_the_extra(tmp_path, monkeypatch):
    pillow_heif.from_pillow(Image.fromarray(NOISE)).save(tmp_path / "IMG_1.HEIC")
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=r"IMG_1\.HEIC: HEIC images need .*bias_bayes\[heic\]"):
        Picture.open(tmp_path / "IMG_1.HEIC").read()


@pytest.mark.parametrize("suffix", ["gif", "png", "webp"])
def test_an_animation_gives_each_frame(suffix, tmp_path):
    first, *rest = (Image.new("L", (8, 6), level) for level in (0, 102, 204))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, lossless=True)
    frames = list(frames_of(Picture.open(tmp_path / f"a.{suffix}", "a")))
    assert [frame.name for frame in frames] == ["a#0", "a#1", "a#2"]
    assert_allclose([frame.read().mean() for frame in frames], [0, 0.4, 0.8], atol=1e-6)


def test_a_photograph_with_a_depth_map_is_one_frame(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.new("RGB", (6, 4))])
    picture = Picture.open(tmp_path / "a.jpg")
    assert list(frames_of(picture)) == [picture]


def test_a_relative_path_is_read_from_any_folder_and_named_as_given(folder, monkeypatch):
    monkeypatch.chdir(folder)
    present, missing = Picture.open("a.png"), Picture.open("none.png")
    monkeypatch.chdir(folder.parent)
    assert (present.name, present.read().shape) == ("a.png", (80, 100, 3))
    with pytest.raises(InputError, match=r"^none\.png: no such file"):
        missing.read()


def test_reading_in_threads_leaves_the_warnings_filters_alone(folder):
    before = list(warnings.filters)
    for seen in in_threads(lambda _: (Picture.open(folder / "a.png").read(), list(warnings.filters))[1], range(200)):
        assert seen == before
    assert warnings.filters == before
