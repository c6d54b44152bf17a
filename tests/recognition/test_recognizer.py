import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

import bias_bayes as bb
from bias_bayes.data.geometry import iou
from bias_bayes.recognition import calibrate, search
from bias_bayes.retina.scenes import stock_scenes
from bias_bayes.sites.observing import observe

SIZES = 50, 100


@pytest.fixture(scope="module")
def fine_views(sample, grid_views):
    """Small tiles, so that covering a part of the head covers whole views."""
    return calibrate(grid_views(sample, 48, 0.5), stock_scenes()[::3])


def test_each_object_of_a_collage_is_found_and_nothing_else(fine_views, collage):
    scene, truths = collage((5, 10, 1, False), (120, 100, 1.4, False), (270, 30, 0.85, False))
    recognizer = bb.Recognizer(fine_views, false_alarms=0.001)
    found = recognizer.detect(scene, SIZES)
    assert len(found) == 3
    assert all(iou(truth, found.boxes).max() > 0.7 for truth in truths)
    assert len(recognizer.detect(collage()[0], SIZES)) == 0


def test_views_are_reported_where_they_matched_and_covered_ones_score_low(fine_views, collage):
    scene, (truth,) = collage((120, 100, 1, False))
    boxes = fine_views.boxes(truth)
    scene[100:132, 120:192] = skimage.data.grass()[:32, :72, None]
    found = bb.Recognizer(fine_views).detect(scene, SIZES)
    assert iou(truth, found.boxes)[0] > 0.7
    covered = boxes[:, 3] < 132
    assert found.view_scores[0, covered].mean() < 0.2 * found.view_scores[0, boxes[:, 1] > 140].mean()
    assert np.abs(found.view_centres[0] - (boxes[:, :2] + boxes[:, 2:]) / 2)[~covered].max() < 5


def test_an_object_that_faces_the_other_way(views, collage):
    scene, (truth,) = collage((200, 60, 1, True))
    one, both = (
        bb.Recognizer(views.model_copy(update={"both_ways": both})).detect(scene, SIZES, top=1)
        for both in (False, True)
    )
    assert both.mirrored[0]
    assert iou(truth, both.boxes)[0] > 0.7
    assert both.scores[0] > one.scores[0]


def test_mirrored_views_find_what_the_views_find_in_the_mirrored_image(views, collage):
    scenes = [collage((200 + shift, 60, 1, True))[0] for shift in range(4)]
    both, size = bb.Recognizer(views.model_copy(update={"both_ways": True})), (views.frame.size,) * 2
    turned = [both.detect(scene, size, top=1) for scene in scenes]
    plain = [bb.Recognizer(views).detect(scene[:, ::-1], size, top=1) for scene in scenes]
    edges = np.mean(
        [mirrored.boxes[0, [0, 2]] + other.boxes[0, [2, 0]] for mirrored, other in zip(turned, plain, strict=True)]
    )
    assert edges == pytest.approx(scenes[0].shape[1], abs=0.5)
    scores = [np.mean([detections.scores[0] for detections in found]) for found in (turned, plain)]
    assert scores[0] == pytest.approx(scores[1], abs=0.1 * views.separations.sum())


def test_an_images_scores_do_not_depend_on_its_neighbours_on_a_sheet(views):
    """These are so small that most windows overhang an edge. Two of the first fill a sheet's width."""
    generator, size = np.random.default_rng(0), (views.frame.size,) * 2
    shapes = [(60, 300), (60, 300), *generator.integers(56, 130, (12, 2))]
    images = [generator.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes]
    recognizer = bb.Recognizer(views)
    for image, found in zip(images, recognizer.detect_all(images, size, top=1), strict=True):
        alone = recognizer.detect(image, size, top=1)
        np.testing.assert_allclose([found.mean, found.deviation], [alone.mean, alone.deviation], atol=2e-3)
        np.testing.assert_allclose(found.boxes, alone.boxes, atol=0.02)


def test_tiles_of_a_large_image_give_what_one_sheet_would(views, collage):
    scene, _ = collage((150, 80, 1, False))
    wide = np.concatenate([collage()[0], collage()[0][:, :80], scene, collage()[0]], axis=1)
    size = (views.frame.size,) * 2
    alone, tiled = (bb.Recognizer(views).detect(picture, size, top=1) for picture in (scene, wide))
    np.testing.assert_allclose(tiled.boxes - [440, 0, 440, 0], alone.boxes, atol=0.01)
    np.testing.assert_allclose(tiled.scores, alone.scores, rtol=1e-4)


@pytest.mark.parametrize("rigid", [False, True])
def test_searching_together_changes_nothing(views, sample, grid_views, collage, rigid):
    other = grid_views(sample, 4, 0.5)
    recognizers = [bb.Recognizer(design, rigid=rigid) for design in (views, other)]
    scenes = [collage((x, 40, 1.2, False))[0] for x in (0, 250)]
    for scene, together in zip(scenes, bb.detect_together(recognizers, scenes, SIZES, top=1), strict=True):
        for recognizer, found in zip(recognizers, together, strict=True):
            alone = recognizer.detect(scene, SIZES, top=4)
            np.testing.assert_allclose(found.scores, alone.scores[:1], rtol=1e-4)
            np.testing.assert_allclose(found.boxes, alone.boxes[:1], atol=0.01)


@pytest.mark.parametrize("threshold", ["global", "per-image"])
def test_both_thresholds_pass_the_object_and_no_blank(views, collage, threshold):
    recognizer, (scene, (truth,)) = bb.Recognizer(views, threshold=threshold), collage((100, 60, 1, False))
    assert iou(truth, recognizer.detect(scene, SIZES).boxes)[0] > 0.7
    for image in (np.zeros((90, 90)), np.full((200, 150, 3), (0.9, 0.6, 0.5)), np.ones((1, 1))):
        assert len(recognizer.detect(image)) == 0


def test_views_from_grey_examples_score_an_object_in_colour_as_in_grey(head, sample, grid_views, collage):
    def grey(image):
        return (np.sqrt(image / 255) @ [0.299, 0.587, 0.114]) ** 2

    seen = observe(bb.Examples.from_arrays([grey(head)], [(8, 8, 64, 80)]), sample.retina, sample.background)
    views = grid_views(seen, 12)
    scene, _ = collage((100, 60, 1, False))
    scores = [bb.Recognizer(views).detect(picture, SIZES, top=1).scores for picture in (scene, grey(scene))]
    np.testing.assert_allclose(*scores, rtol=0.03)


def test_evaluate_counts_every_false_alarm(views, collage):
    scene, truths = collage((100, 60, 1, False))
    lax = views.model_copy(update={"raw_tail": views.raw_tail.model_copy(update={"start": -1e3})})
    passing = len(bb.Recognizer(lax).detect(scene, (30, 64)))
    assert passing > 12
    result = bb.evaluate(lax, bb.Examples.from_arrays([scene], [truths]), (30, 64))
    assert (result.recall, result.false_alarms) == (1, passing - 1)


def test_evaluate_counts_an_ignored_object_neither_way(views, collage):
    scene, truths = collage((5, 10, 1, False), (120, 100, 1.4, False), (270, 30, 0.85, False))
    crowd, _ = collage((100, 60, 1, False))
    plain = bb.Examples.from_arrays([scene, crowd], [truths[:1], None])
    everything = [[0, 0, *plain.pictures[1].size]]
    before = bb.evaluate(views, plain, SIZES)
    after = bb.evaluate(views, replace(plain, ignored=(truths[1:], everything)), SIZES)
    assert before.false_alarms - after.false_alarms >= 3 / 2
    assert (after.recall, after.missed, after.break_even_error, after.present.tolist()) == (1, 0, 0, [True])


def test_an_image_that_is_too_large_for_its_sizes_is_refused(views, collage, monkeypatch):
    monkeypatch.setattr(search, "MAX_LEVEL_PIXELS", 100_000)
    with pytest.raises(bb.InputError, match="search for larger sizes"):
        bb.Recognizer(views).detect(collage()[0], SIZES)


def test_recognition_imports_only_what_it_needs():
    unneeded = {"numpyro", "arviz", "scipy.fft", "scipy.linalg", "scipy.ndimage", "scipy.sparse", "scipy.special"}
    code = f"import sys, bias_bayes as bb; bb.Recognizer; print({unneeded} & set(sys.modules))"
    code += "; bb.Scanner; print({'numpyro', 'arviz'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["set()", "set()"]


@pytest.mark.parametrize("sizes", [(30, 40), (55, 55), (100, 400), (300, 500)])
def test_no_box_lies_outside_the_sizes_even_if_they_do_not_fit(views, head, sizes):
    boxes = bb.Recognizer(views).detect(head, sizes, top=5).boxes
    found = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
    assert len(found)
    np.testing.assert_allclose(found, found.clip(*sizes))


def test_a_scene_gives_the_same_detections_at_any_depth(views, collage):
    scene = collage((5, 10, 1, False), (120, 100, 1.4, False))[0].astype(np.uint16)
    depths = scene.astype(np.uint8), scene, scene * 16, scene * 4 + 29_000, scene / 127.5 - 1, scene * 1e-4
    expected, *others = bb.Recognizer(views, false_alarms=0.01).detect_all(depths, SIZES)
    assert len(expected) == 2
    for found in others:
        np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
        np.testing.assert_allclose(found.scores, expected.scores, rtol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda recognizer, image: recognizer.detect_all(image), "is one image; pass it to detect"),
        (lambda recognizer, image: recognizer.detect_all(image[..., 0]), "is one image"),
        (lambda recognizer, image: recognizer.detect_all("photos"), "not 'photos'.* read_pictures"),
        (lambda recognizer, image: recognizer.detect_all(Path("photos")), "read_pictures"),
        (lambda recognizer, image: recognizer.detect_all(Image.fromarray(image)), "use detect for one image"),
        (lambda recognizer, image: recognizer.detect(image, sizes=80), "a least and a greatest size .* not 80$"),
        (lambda recognizer, image: recognizer.detect(image, sizes="48"), "a least and a greatest size"),
        (lambda recognizer, image: recognizer.detect(image, sizes=(40, None)), "a least and a greatest size"),
        (lambda recognizer, image: recognizer.detect(image, top=1.5), "whole number"),
        (lambda recognizer, image: bb.Recognizer("views.json"), r"Views\.load\(path\)"),
        (lambda recognizer, image: bb.detect_together([recognizer.views], [image]), "list of one or more Recognizers"),
    ],
)
def test_a_wrong_argument_is_explained_at_the_call(views, head, call, message):
    with pytest.raises(bb.InputError, match=message):
        call(bb.Recognizer(views), head)


def test_a_stack_of_grey_images_is_a_list_of_them(views, head):
    assert len(list(bb.Recognizer(views).detect_all(head.transpose(2, 0, 1), SIZES))) == 3
