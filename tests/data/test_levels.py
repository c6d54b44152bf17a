"""One scene, at every depth and range that instruments and libraries give it."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from bias_bayes.data import Picture
from bias_bayes.errors import InputError

GREY = skimage.data.coins()[::3, ::3].astype(np.int64)
COLOUR = skimage.data.astronaut()[::4, ::4].astype(np.int64)
STRETCHED = (GREY - GREY.min()) / np.ptp(GREY)


def read(array, **options):
    return Picture.from_array(array, **options).read()


@pytest.mark.parametrize("scene", [GREY, COLOUR, GREY // 2 + 40], ids=["grey", "colour", "dull"])
@pytest.mark.parametrize(
    ("dtype", "white"),
    [
        *[(dtype, 255) for dtype in ("u2", ">u2", "i2", "i4", "i8", "f2", "f4")],
        *[("u2", 65535), ("i2", 32767), ("u4", 2**32 - 1), ("f8", 65535), ("f4", 1)],
    ],
)
def test_a_conventional_range_gives_the_8_bit_image(scene, dtype, white):
    assert_allclose(read((scene * (white / 255)).astype(dtype)), read(scene.astype(np.uint8)), atol=1e-4)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_a_sensors_range_in_16_bits_gives_the_8_bit_image(bits):
    assert_allclose(read((GREY << bits - 8).astype(np.uint16))[..., 0], GREY / 255, atol=0.004)


@given(st.floats(-6, 9), st.floats(-50, 50))
def test_any_gain_and_offset_keep_the_scene_and_a_good_share_of_its_contrast(log_gain, offset):
    found = read((STRETCHED + offset) * 10**log_gain)[..., 0]
    assert np.ptp(found) > 0.22
    assert np.corrcoef(found.ravel(), GREY.ravel())[0, 1] > 0.99


@pytest.mark.parametrize(
    ("dtype", "gain", "offset", "fault"),
    [("u2", 4, 29_000, 0), ("u2", 4, 29_000, 65_535), ("i2", 3, -500, -32_768), ("f4", 0.02, 290, -3e38),
     ("f4", 1e-4, 0, -9999), ("f8", 0.1, -10, np.nan), ("f4", 0.1, -10, np.inf)],
)  # fmt: skip
def test_a_narrow_range_is_stretched_whatever_its_faulty_pixels_and_fill(dtype, gain, offset, fault):
    scene = (GREY * gain + offset).astype(dtype)
    scene[:, :30], scene[5, 50], scene[9, 60] = fault, 30_000 if dtype == "i2" else 60_000, 20_000
    assert_allclose(read(scene)[10:, 30:, 0], STRETCHED[10:, 30:], atol=0.06)


@pytest.mark.parametrize("value", [np.uint16(0), np.uint16(30_000), np.int16(-5), 0.0, 0.5, 1.0, 300.0, -1e9])
@pytest.mark.parametrize("bands", [1, 3, 6])
def test_a_blank_image_stays_blank(value, bands):
    blank = np.full((20, 30, bands), value)
    assert np.ptp(read(blank)) == 0
    blank[::2, ::3] += 1 if blank.dtype.kind in "ui" else value * 1e-7
    assert np.ptp(read(blank)) < 0.04


def test_eight_bits_are_never_stretched():
    assert_allclose(read((GREY // 20).astype(np.uint8))[..., 0], GREY // 20 / 255, atol=1e-7)


def test_a_given_range_holds_and_a_crop_keeps_its_pictures():
    picture = Picture.from_array(GREY + 1000, value_range=(1000, 11_000))
    assert_allclose(picture.crop((3, 4, 40, 50)).read()[..., 0], GREY[4:50, 3:40] / 10_000, atol=1e-5)
    with pytest.raises(InputError, match="value_range must be"):
        Picture.from_array(GREY, value_range=(5, 5))


@pytest.mark.parametrize("band", range(6))
def test_a_scene_in_any_one_band_is_seen_among_flat_and_noisy_ones(band):
    bands = np.random.default_rng(0).poisson([0, 100, 3000, 0, 20, 500], (*GREY.shape, 6)).astype(np.uint16)
    bands[..., band] = GREY
    assert_allclose(read(bands), read(GREY.astype(np.uint8)), atol=1e-4)


def test_a_deep_fourth_band_is_transparency_only_if_it_nears_opaque():
    assert_allclose(read(np.dstack([GREY * 30] * 4).astype(np.uint16))[..., 0], STRETCHED, atol=1e-4)
    half = np.dstack([COLOUR * 257, np.full(COLOUR.shape[:2], 32_768)]).astype(np.uint16)
    assert_allclose(read(half), 0.5 + COLOUR / 510, atol=1e-4)
