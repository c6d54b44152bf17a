"""Searching for turned and stretched objects, which Pillow has warped."""

import numpy as np
import pytest

import bias_bayes as bb
from bias_bayes.data.geometry import aspect, iou
from bias_bayes.recognition import calibrate
from bias_bayes.recognition.search import scales
from bias_bayes.retina.scenes import stock_scenes
from bias_bayes.sites.observing import observe
from tests.support.examples import planted_head

SIZES = 50, 80


@pytest.fixture(scope="module")
def upright(sample, grid_views):
    examples = bb.Examples.from_arrays(*zip(*(planted_head(seed=seed) for seed in (1, 2, 3)), strict=True))
    return calibrate(grid_views(observe(examples, sample.retina, sample.background), 64), stock_scenes()[::3])


@pytest.fixture(scope="module")
def turned(upright):
    return upright.model_copy(update={"turned": True, "both_ways": True})


def test_a_turned_object_is_found_with_its_box_turn_and_views(upright, turned):
    warps = [(False, 1, 0), (False, 1, 30), (False, 1, 90), (True, 1, 120), (False, 1, 210), (True, 1, 270)]
    scenes, boxes = zip(*(planted_head(*warp) for warp in warps), strict=True)
    searches = bb.detect_together([bb.Recognizer(turned), bb.Recognizer(upright)], scenes, SIZES, top=1)
    for warp, box, (found, plain) in zip(warps, boxes, searches, strict=True):
        assert (found.mirrored[0], found.turns[0]) == warp[::2]
        assert iou(box, found.boxes)[0] > 0.8
        assert found.view_centres[0] == pytest.approx(
            bb.retina.Pose(80, 80, 63.5, *warp).to_picture(turned.centres), abs=3
        )
        assert plain.turns[0] == 0
        assert not warp[2] or found.scores[0] > plain.scores[0] + 0.2 * turned.separations.sum()


@pytest.mark.parametrize("stretch", [0.87, 1.15])
def test_a_stretched_object_gets_a_box_of_its_own_shape(upright, stretch):
    scene, box = planted_head(stretch=stretch)
    stiff, free = (
        bb.Recognizer(upright.model_copy(update={"stretch": spread})).detect(scene, SIZES, top=1)
        for spread in (0, 0.14)
    )
    assert aspect(stiff.boxes)[0] == pytest.approx(56 / 72, rel=0.02)
    assert aspect(free.boxes)[0] == pytest.approx(aspect(box), rel=0.1)
    assert iou(box, free.boxes)[0] > max(iou(box, stiff.boxes)[0], 0.85)
    assert free.scores[0] > stiff.scores[0]


def test_the_views_scores_add_up_to_the_objects(upright, turned):
    for views, turn in ((upright, 0), (turned, 60)):
        found = bb.Recognizer(views).detect(planted_head(turn=turn)[0], SIZES, top=1)
        assert found.view_scores.sum() == pytest.approx(found.scores[0], abs=1e-3)


def test_a_turned_search_hardly_depends_on_an_images_neighbours_on_a_sheet(turned):
    """Without the highest frequencies, a score depends a little on all of its sheet."""
    scenes = [planted_head(turn=30 * step, seed=step)[0][30:130, 30:130] for step in range(12)]
    recognizer, size = bb.Recognizer(turned), (turned.frame.size,) * 2
    for scene, found in zip(scenes[::3], list(recognizer.detect_all(scenes, size, top=1))[::3], strict=True):
        alone = recognizer.detect(scene, size, top=1)
        own = [[search.scores[0], search.mean, search.deviation] for search in (found, alone)]
        np.testing.assert_allclose(*own, atol=0.1 * alone.deviation)
        np.testing.assert_allclose(found.boxes, alone.boxes, atol=0.1)


def test_a_long_object_is_searched_for_at_the_size_at_which_it_fits_lying_down(turned):
    standing = turned.model_copy(update={"frame": bb.retina.Frame(width=32, height=128)})
    assert scales(standing, bb.Picture.from_array(np.zeros((40, 140))), (32, 64))[-1] == pytest.approx(64)


def test_a_scanner_looks_only_for_upright_objects(upright, turned):
    scene, box = planted_head()
    one_way = turned.model_copy(update={"both_ways": False})
    paths = [bb.Scanner(views).scan(scene, SIZES, fixations=30) for views in (upright, one_way)]
    assert paths[1].present
    assert iou(box, paths[1].boxes[-1:])[0] > 0.7
    np.testing.assert_allclose(paths[0].boxes, paths[1].boxes)
