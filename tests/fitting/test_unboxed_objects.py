"""Counting scikit-image's coins from five boxes. The truth is a segmentation that the package has no part in."""

import numpy as np
import pytest
import skimage
from scipy import ndimage

import bias_bayes as bb
from bias_bayes.data.geometry import iou
from bias_bayes.evaluation.metrics import claimed
from bias_bayes.recognition import calibrate
from bias_bayes.retina.scenes import stock_scenes

COINS = skimage.data.coins()


@pytest.fixture(scope="module")
def truths():
    markers = np.select([COINS < 30, COINS > 150], [1, 2])
    inside = ndimage.binary_fill_holes(skimage.segmentation.watershed(skimage.filters.sobel(COINS), markers) == 2)
    spans = ndimage.find_objects(ndimage.label(ndimage.binary_opening(inside, iterations=4))[0])
    assert len(spans) == 24
    return np.array([(across.start, down.start, across.stop, down.stop) for down, across in spans], float)


@pytest.fixture(scope="module")
def examples(truths):
    return bb.Examples.from_arrays([COINS], [truths[::5]])


@pytest.fixture(scope="module")
def views(examples):
    return bb.fit(examples, quick=True, progress=False).views()


def right_and_wrong(found, truths):
    hits = claimed([iou(box, truths) >= 0.5 for box in found.boxes])
    return hits.sum(), (~hits).sum()


def test_the_unboxed_coins_are_found(views, truths):
    found = bb.Recognizer(views).detect(COINS)
    assert right_and_wrong(found, truths) == (24, 0)
    assert found.probabilities.mean() > 2 / 3 > 0.01 > bb.Recognizer(views).detect(COINS, top=25).probabilities[-1]
    assert 20 < found.sizes[0] < 37 < 60 < found.sizes[1] < 100


def test_coins_are_found_at_their_size_in_pixels_and_at_their_share_of_the_image(views, truths):
    recognizer = bb.Recognizer(views)
    assert right_and_wrong(recognizer.detect(np.pad(COINS, ((0, 600), (0, 300)))), truths) == (24, 0)
    smaller = skimage.transform.rescale(COINS, 0.5, anti_aliasing=True)
    assert right_and_wrong(recognizer.detect(smaller), truths / 2)[0] >= 20


def test_background_images_with_the_object_are_left_out(examples):
    scenes = [bb.Picture.from_array(scene.read(), scene.name) for scene in stock_scenes()[::4]]
    given = [bb.Picture.from_array(COINS, "the example"), *scenes, bb.Picture.from_array(COINS[90:230, 20:180], "part")]
    fit = bb.fit(examples, background=given, quick=True, progress=False)
    assert fit.left_out == ("the example", "part")
    clean = bb.retina.Background.of(scenes, fit.observations.retina)
    assert np.array_equal(fit.observations.background.covariance, clean.covariance)
    assert calibrate(fit.views(), scenes).raw_tail.start == pytest.approx(fit.views().raw_tail.start, abs=0.1)


def test_only_the_stock_scenes_tail_has_a_ceiling(views):
    own = [bb.Picture.from_array(scene.read(), scene.name) for scene in stock_scenes()[::8]]
    assert views.raw_tail.ceiling > views.separations.sum() / 2
    assert calibrate(views, own).raw_tail.ceiling is None
