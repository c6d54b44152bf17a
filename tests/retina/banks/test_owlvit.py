"""DINOv2 is the real model. OWL-ViT has tiny random weights, and where boxes matter a stand-in proposes them."""

from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image
from safetensors.numpy import save_file
from scipy import ndimage

import bias_bayes as bb
from bias_bayes.data.geometry import area, iou
from bias_bayes.recognition.detections import suppress
from bias_bayes.retina import Pose
from bias_bayes.retina.banks import owlvit, vit
from bias_bayes.retina.banks.owlvit_network import OWLVIT, OwlVit, Predictions
from bias_bayes.retina.canvas import Canvas
from bias_bayes.retina.surround import REACH
from tests.support.tiny_owlvit import tiny_weights

FACE = np.array(Image.fromarray(skimage.data.astronaut()[60:190, 165:285]))
CAT = skimage.data.chelsea()[40:290, 100:380]


def scene(*objects, size=(200, 150)):
    """Each object is pixels and a box, on a green that nothing else has."""
    pixels = np.full((*size[::-1], 3), (0, 255, 0), np.uint8)
    for source, (x0, y0, x1, y1) in objects:
        pixels[y0:y1, x0:x1] = Image.fromarray(source).resize((x1 - x0, y1 - y0))
    return pixels


def proposals(network, pixels):
    """The box of each thing on the green, all with one logit, and a corner that is less like an object."""
    things = ndimage.find_objects(ndimage.label(np.abs(pixels - [0, 1, 0]).max(axis=2) > 0.3)[0])
    boxes = np.array([(x.start, y.start, x.stop, y.stop) for y, x in things] + [(0, 0, 60, 60)]) / len(pixels)
    shifts = np.r_[np.zeros(len(things)), -1]
    return Predictions(boxes, np.eye(512)[[0] * len(boxes)], shifts, np.full(len(boxes), 10.0))


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("owlvit")
    save_file(tiny_weights(), path / "model.safetensors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(OWLVIT.variable, str(path))
        patch.setattr(owlvit, "TOKENS", 120)  # which keeps the tests short
        yield path


@pytest.fixture(scope="module")
def proposing(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(OwlVit, "predictions", proposals)
        yield


@pytest.fixture(scope="module")
def views(proposing):
    """Of a face beside a cat, and boxed a tenth more loosely than the stand-in does."""
    image = scene((FACE, (20, 30, 80, 100)), (CAT, (110, 40, 180, 110)))
    scenes = [scene((getattr(skimage.data, name)(), (30, 20, 150, 120))) for name in ("coffee", "rocket")]
    examples = bb.Examples.from_arrays([image], [(17, 26.5, 83, 103.5)])
    return bb.fit(examples, background=scenes, bank="owlvit", quick=True, both_ways=True).views()


def test_predictions_equal_those_of_transformers(monkeypatch):
    """`analyses/banks/reference_tokens.py` made the reference."""
    monkeypatch.setattr(vit, "has_bfloat16", lambda: False)
    pixels = skimage.data.astronaut()[:256:2, :256:2] / np.float32(255)
    found = OwlVit.of(vit.Tensors(tiny_weights().__getitem__)).predictions(pixels)
    expected = np.load(Path(__file__).with_name("astronaut_predictions.npy"))
    centres, sides, logits = expected[:, :2], expected[:, 2:4], expected[:, 4]
    np.testing.assert_allclose(found.boxes, np.c_[centres - sides / 2, centres + sides / 2].clip(0, 1), atol=1e-4)
    np.testing.assert_allclose(found.logits(np.full(512, 512**-0.5)), logits, atol=1e-3)


def test_the_views_choose_among_boxes_of_equal_prior_and_each_keeps_its_shape(views, tmp_path):
    views.save(tmp_path / "views.json")
    image = scene((CAT, (10, 10, 70, 80)), (FACE[:, ::-1], (100, 50, 180, 120)))
    found = bb.Recognizer(bb.Views.load(tmp_path)).detect(image, top=2)
    assert iou(found.boxes[0], np.array([96, 46.5, 184, 123.5])) > 0.93
    assert found.mirrored[0]
    assert found.view_scores[0].sum() > 0 > found.view_scores[1].sum()


def test_a_box_scores_as_the_retina_would_see_it(views):
    picture = bb.Picture.from_array(scene((FACE, (60, 40, 130, 110))))
    found = bb.Recognizer(views.model_copy(update={"both_ways": False})).detect(picture, top=1)
    pose, frame = views.frame.pose(found.boxes[0]), views.frame
    (maps,) = frame.maps([(Canvas.of(picture), pose)], views.retina, REACH)
    centred = np.moveaxis(np.nan_to_num(maps[0] - views.background_mean[0]), -1, 0)
    expected = np.vdot(views.get_filters().sum(axis=0), centred) - views.separations.sum() / 2
    assert found.view_scores[0].sum() == pytest.approx(expected, abs=0.02 * views.separations.sum())
    np.testing.assert_allclose(found.view_centres[0], pose.to_picture(views.centres), atol=0.01)


def test_sizes_choose_among_the_boxes_and_bound_them(views):
    image = scene((FACE, (10, 10, 50, 55)), (FACE, (90, 20, 190, 135)))
    for sizes, x in (((40, 50), 30), ((100, 125), 140)):
        boxes = bb.Recognizer(views).detect(image, sizes, top=3).boxes
        assert Pose.of(boxes[0]).x == pytest.approx(x, abs=2)
        np.testing.assert_allclose(np.sqrt(area(boxes)), np.sqrt(area(boxes)).clip(*sizes))


def test_a_large_picture_is_seen_whole_and_in_windows_that_find_each_thing_once(proposing):
    boxes = np.array([(10, 10, 40, 50), (185, 90, 215, 120), (500, 330, 540, 390)])
    picture = bb.Picture.from_array(scene(*((CAT, box) for box in boxes), size=(600, 400)))
    found = owlvit.predictions(picture, 200)
    assert (iou(boxes[:, None], found.boxes) > 0.85).sum(axis=1).tolist() == [2, 2, 2]
    with pytest.raises(bb.InputError, match="over 400 passes"):
        owlvit.predictions(picture, 20)


def test_labels_of_other_banks_are_found_in_the_same_search(views, face_fit):
    image, recognizers = scene((FACE, (60, 40, 130, 110))), [bb.Recognizer(own) for own in (views, face_fit.views())]
    (together,) = bb.detect_together(recognizers, [image], top=1)
    for recognizer, found in zip(recognizers, together, strict=True):
        np.testing.assert_allclose(found.scores, recognizer.detect(image, top=1).scores, rtol=1e-4)


def test_tight_boxes_of_neighbours_survive_and_those_of_parts_do_not():
    boxes = np.array([(0, 0, 40, 100), (18, 0, 58, 100), (2, 3, 41, 99), (10, 0, 30, 25)], float)
    assert suppress(boxes, -np.arange(4), 4, np.inf, None, tight=True)[0] == [0, 1]


def test_the_head_start_is_for_objects_that_the_boxes_fit(views):
    picture = bb.Picture.from_array(scene((FACE, (20, 30, 80, 100))))
    shown = picture, np.array([0.0, 0, 200, 150]), 1.0
    mouth = owlvit.OwlVitBank().adapted([(shown, np.array([35.0, 70, 65, 90]))], [shown])
    assert mouth.head_start < 0 < views.retina.bank.head_start


def test_a_scanner_refuses_these_views(views):
    with pytest.raises(bb.InputError, match="scores whole boxes"):
        bb.Scanner(views).scan(scene())


def test_other_weights_are_refused(views, tmp_path, monkeypatch):
    save_file(tiny_weights(seed=1), tmp_path / "model.safetensors")
    monkeypatch.setenv(OWLVIT.variable, str(tmp_path))
    with pytest.raises(bb.InputError, match="not the weights that these views"):
        bb.Recognizer(views).detect(scene())
    (tmp_path / "part").mkdir()
    save_file({"layer_norm.bias": np.zeros(3)}, tmp_path / "part/model.safetensors")
    monkeypatch.setenv(OWLVIT.variable, str(tmp_path / "part"))
    with pytest.raises(bb.InputError, match="not the weights of google/owlvit"):
        bb.Recognizer(views).detect(scene())
