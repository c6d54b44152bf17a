from dataclasses import replace

import numpy as np
import pytest
import skimage.data
from PIL import Image

from bias_bayes.data.geometry import iou
from bias_bayes.results import findings
from bias_bayes.sites.discovery import find_boxes, finding, unboxed


def overlaps(truths, boxes):
    return np.array([iou(truth, box[None])[0] for truth, box in zip(truths, boxes, strict=False)])


def images(pasted):
    return [np.asarray(Image.open(path).copy()) for path in sorted(pasted.folder.iterdir())]


def test_a_planted_object_is_found_at_any_place_scale_and_facing(pasted, found):
    assert found.basis == "matched"
    assert overlaps(pasted.boxes, found.boxes).min() > 0.5
    assert found.confidence[:5].min() > 0.9


def test_an_image_that_lacks_it_is_doubted_and_not_learned_from(pasted, found):
    assert found.confidence[5] < 0.1
    assert [len(boxes) for boxes in found.on(unboxed(pasted.folder)).boxes] == [1, 1, 1, 1, 1, 0]
    assert "under 50%" not in findings.boxes(found)
    assert "under 50%" in findings.boxes(replace(found, used=np.ones(6, bool)))


def test_further_images_get_boxes_of_the_given_sizes(pasted, monkeypatch):
    monkeypatch.setattr(finding, "MAX_JOINT_IMAGES", 3)
    found = find_boxes(unboxed(images(pasted)[:5]), None, sizes=(45, 70))
    assert overlaps(pasted.boxes, found.boxes).min() > 0.5
    sizes = np.sqrt(np.prod(found.windows[:, 2:] - found.windows[:, :2], axis=1))
    assert 45 / 1.1 < sizes.min() <= sizes.max() < 70 * 1.1


def test_two_shots_of_one_scene_do_not_outvote_the_object(pasted):
    arrays = images(pasted)
    found = find_boxes(unboxed([*arrays[:5], arrays[0][:-2, :-3]]), None, sizes=(45, 140))
    assert overlaps(pasted.boxes, found.boxes).min() > 0.5


def test_unrelated_images_are_taken_whole_within_their_bars_and_with_doubt():
    names = "coffee", "rocket", "chelsea", "astronaut"
    arrays = [np.asarray(Image.fromarray(getattr(skimage.data, name)()).resize((96, 72))) for name in names]
    arrays[0] = np.pad(arrays[0], ((0, 0), (20, 0), (0, 0)), constant_values=255)
    found = find_boxes(unboxed(arrays), None)
    assert found.basis == "loose"
    assert found.confidence.max() < 0.5
    np.testing.assert_allclose(found.boxes, [(20, 0, 116, 72), *[(0, 0, 96, 72)] * 3], atol=3)
    assert "No clear pattern" in findings.boxes(found)


def test_tight_crops_are_taken_whole():
    found = find_boxes(unboxed(skimage.data.lfw_subset()[:6]), None)
    assert found.basis == "tight"
    assert found.boxes.tolist() == [[0, 0, 25, 25]] * 6


@pytest.mark.parametrize("copies", [1, 3])
def test_one_image_or_copies_of_it_are_taken_whole(pasted, copies):
    image = images(pasted)[0]
    found = find_boxes(unboxed(image if copies == 1 else [image] * copies), None)
    assert found.basis == "single"
    assert found.boxes.tolist() == [[0, 0, 160, 120]]


@pytest.mark.parametrize("shapes", [[(40, 40)] * 2, [(1, 1), (3, 2)], [(20, 300), (300, 20), (6, 6)]])
@pytest.mark.parametrize("blank", [False, True])
def test_blank_tiny_and_mismatched_images_match_nothing(shapes, blank):
    generator = np.random.default_rng(0)
    arrays = [np.full(shape, generator.random()) if blank else generator.random(shape) for shape in shapes]
    found = find_boxes(unboxed(arrays), None)
    assert found.basis == "loose"
    assert (found.boxes[:, 2:] > found.boxes[:, :2]).all()
