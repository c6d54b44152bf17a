import numpy as np
import pytest
import skimage.data
from scipy import stats
from skimage.measure import regionprops

import bias_bayes as bb
from bias_bayes.captions import Segmenter, Segments
from bias_bayes.captions.features import FEATURES, describe


def test_cuts_follow_the_colours(painted):
    (pixels,) = Segments.from_images([painted / "images/sky-sand.png"]).maps
    assert pixels.shape == (120, 160)
    assert set(pixels[:48].flat).isdisjoint(pixels[52:].flat)


def test_a_photograph_is_cut_into_segments_of_falling_area_and_none_too_small():
    lab = Segmenter().read(bb.Picture.from_array(skimage.data.coffee()[::4, ::4], "coffee"))
    areas = np.bincount(Segmenter().cut(lab).ravel())
    assert len(areas) > 2
    assert (np.diff(areas) <= 0).all()
    assert areas.min() >= Segmenter().smallest * areas.sum()


def test_features_against_scikit_image_and_scipy():
    lab, pixels = np.random.default_rng(0).gamma(2, 5, (40, 60, 3)), np.zeros((40, 60), int)
    pixels[10:30, 20:30] = pixels[20:30, 30:40] = 1
    found, (region,) = dict(zip(FEATURES, describe(lab, pixels)[1], strict=True)), regionprops(pixels, lab)
    expected = {"area": 300 / 2400, "boundary_per_area": 80 / 300, "convexity": 300 / 350}
    expected |= dict(zip("yx", np.add(region.centroid, 0.5) / (40, 60), strict=True))
    expected |= {"a": region.intensity_mean[1], "b_sd": region.intensity_std[2]}
    expected["l_skew"] = stats.skew(lab[pixels == 1, 0])
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_texture_is_the_slope_along_each_angle():
    lab, pixels = np.zeros((40, 40, 3)), np.pad(np.ones((20, 20), int), 10)
    lab[..., 0] = 2 * np.arange(40)
    assert describe(lab, pixels)[1, -4:] == pytest.approx([2, 2**0.5, 0, 2**0.5], abs=1e-2)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (300, 2, 3), (20, 20, 4)])
@pytest.mark.parametrize("most", [0, 255])
def test_odd_and_blank_images_are_cut(shape, most):
    segments = Segments.from_images([np.random.default_rng(0).integers(most + 1, size=shape, dtype=np.uint8)])
    assert np.isfinite(segments.features).all()
    assert segments.columns(["area"]).sum() == pytest.approx(1)
