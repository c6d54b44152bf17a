"""The real model, which the first run downloads."""

import sys
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import skimage.data
from PIL import Image

import bias_bayes as bb
from bias_bayes.data.geometry import iou
from bias_bayes.recognition.outline import Outliner, mean_box
from bias_bayes.retina.banks import dinov2, pretrained, tokens, vit
from bias_bayes.retina.banks.dinov2_network import DINOV2, Dinov2
from bias_bayes.runtime import hardware

FACE, SIZES = np.array([176, 70, 272, 180]) / 2, (45, 70)


def photograph(name, size=(160, 120)):
    return np.array(Image.fromarray(getattr(skimage.data, name)()).resize(size))


@pytest.fixture(scope="module")
def views():
    """Of the astronaut's face. Few tokens keep the tests short."""
    examples = bb.Examples.from_arrays([photograph("astronaut", (256, 256))], [FACE])
    scenes = [photograph(name) for name in ("coffee", "rocket", "brick", "chelsea")]
    return bb.fit(examples, background=scenes, bank="dinov2:tokens=4", quick=True).views()


@pytest.fixture
def unloaded(monkeypatch):
    """As in a process that hasn't loaded the model."""
    monkeypatch.setattr(pretrained, "_loaded", pretrained._loaded.__wrapped__)
    monkeypatch.delenv(DINOV2.variable, raising=False)


@pytest.mark.parametrize(("flags", "tolerance"), [("avx2 avx512_bf16", 0.05), ("avx2 avx512f", 0.002)])
def test_tokens_equal_those_of_transformers(flags, tolerance, unloaded, tmp_path, monkeypatch):
    """`analyses/banks/reference_tokens.py` made the reference."""
    (tmp_path / "cpuinfo").write_text(f"flags : {flags}")
    monkeypatch.setattr(hardware, "_CPU_INFO", tmp_path / "cpuinfo")
    monkeypatch.setattr(vit, "has_bfloat16", hardware.has_bfloat16.__wrapped__)
    model, expected = DINOV2.load(), np.load(Path(__file__).with_name("astronaut_tokens.npy")).astype(float)
    assert (model.network.embed[0].dtype.name == "bfloat16") == ("bf16" in flags)
    found = model.network.tokens(skimage.data.astronaut()[40:180:2, 130:326:2] / np.float32(255))
    assert (np.linalg.norm(found - expected, axis=-1) < tolerance * np.linalg.norm(expected, axis=-1)).all()


def test_a_change_upstream_leaves_the_weights_as_they_are(unloaded, tmp_path, monkeypatch):
    model, home = DINOV2.load(), tmp_path / "models--facebook--dinov2-small"
    for folder in ("refs", f"snapshots/{'0' * 40}", f"snapshots/{DINOV2.revision}"):
        (home / folder).mkdir(parents=True)
    (home / "refs/main").write_text("0" * 40)
    (home / "snapshots" / ("0" * 40) / pretrained.FILE).write_text("other weights")
    (home / "snapshots" / DINOV2.revision / pretrained.FILE).symlink_to(model.path)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    found = DINOV2.load()
    assert (found.path.is_relative_to(home), found.digest) == (True, "ae1e99fcefd534ed")


def test_windows_cover_a_large_picture_each_in_its_place(monkeypatch):
    def mean_colour(network, pixels):
        return pixels.reshape(-1, 14, pixels.shape[1] // 14, 14, 3).mean(axis=(1, 3))

    monkeypatch.setattr(Dinov2, "tokens", mean_colour)
    colours = np.random.default_rng(0).uniform(0.1, 1, (40, 75, 3))
    picture, found = bb.Picture.from_array(colours.repeat(14, 0).repeat(14, 1)), np.zeros_like(colours)
    for target, part in tokens.windows(picture, np.array([0.0, 0, *picture.size]), (40, 75)):
        found[target] = part
    np.testing.assert_allclose(found, colours / np.linalg.norm(colours, axis=-1, keepdims=True), atol=1e-4)


def test_one_face_finds_another_persons_after_saving(views, tmp_path):
    views.save(tmp_path / "views.json")
    recognizer, scene = bb.Recognizer(bb.Views.load(tmp_path)), photograph("gravel")
    assert len(recognizer.detect(scene, SIZES)) == 0
    scene[30:105, 70:145] = np.array(Image.fromarray(skimage.data.camera()[70:220, 150:300]).reduce(2))
    (box,) = recognizer.detect(scene, SIZES, top=1).boxes
    assert iou(box, np.array([[85, 40, 135, 95]]))[0] > 0.4


def test_an_outlined_box_keeps_to_the_sizes(views):
    for sizes in ((20, 24), (90, 100)):
        boxes = bb.Recognizer(views).detect(photograph("astronaut", (128, 128)), sizes, top=3).boxes
        found = np.sqrt(np.prod(boxes[:, 2:] - boxes[:, :2], axis=1))
        np.testing.assert_allclose(found, found.clip(*sizes))


def test_a_picture_that_needs_too_many_tokens_fails_alone(views, monkeypatch):
    monkeypatch.setattr(dinov2, "MAX_TOKENS", 1000)
    large, small = bb.Recognizer(views).detect_all([np.zeros((500, 500)), photograph("gravel")], SIZES)
    assert "objects of 45 px would need over 1,000 tokens" in str(large)
    assert isinstance(small, bb.Detections)


def test_a_box_is_drawn_around_the_objects_cells_whatever_the_examples_shape():
    shares = np.zeros((24, 24))
    shares[9:14, 4:17] = 1
    np.testing.assert_allclose(mean_box(shares, 1, np.array([4, 16])), [-8, -3, 5, 2], atol=0.75)


def test_an_outline_that_runs_into_neighbours_leaves_the_window_as_it_is(views, monkeypatch):
    outliner, window = Outliner(views, None, SIZES), np.array([40.0, 0, 60, 60])
    monkeypatch.setattr(Outliner, "_around", lambda *_: np.array([20.0, 0, 80, 60]))
    assert outliner(window).tolist() == window.tolist()
    monkeypatch.setattr(Outliner, "_around", lambda *_: np.array([30.0, 0, 60, 60]))
    assert 30 < outliner(window)[0] < 35


def test_small_objects_in_a_large_picture_are_hardly_enlarged(views, monkeypatch):
    patches = []

    def noted(network, pixels):
        patches.append(pixels.size // (3 * 14**2))
        return np.ones((len(pixels) // 14, pixels.shape[1] // 14, 384), np.float32)

    monkeypatch.setattr(Dinov2, "tokens", noted)
    picture = bb.Picture.from_array(np.zeros((480, 640)))
    views.retina.bank.planes(picture, np.array([0.0, 0, 640, 480]), 32 / 20)
    assert 1000 < sum(patches) < 2500  # four tokens across 20 pixels would make 12,288


def test_a_chosen_folder_serves_and_its_weights_must_be_the_same(views, tmp_path, monkeypatch):
    content, scene = DINOV2.load().path.read_bytes(), photograph("gravel")
    expected = bb.Recognizer(views).detect(scene, SIZES, top=1).scores
    monkeypatch.setattr(pretrained, "_from_hub", None)
    for name, held in (("same", content), ("other", content[:-4] + bytes(4)), ("cut", content[:9999])):
        (tmp_path / name).mkdir()
        (tmp_path / name / pretrained.FILE).write_bytes(held)
    monkeypatch.setenv(DINOV2.variable, str(tmp_path / "same"))
    assert bb.Recognizer(views).detect(scene, SIZES, top=1).scores == expected
    for name, message in (("other", "not the weights that these views"), ("cut", "cut short"), ("none", "no such")):
        monkeypatch.setenv(DINOV2.variable, str(tmp_path / name))
        with pytest.raises(bb.InputError, match=rf"{name}.model\.safetensors: {message}"):
            bb.Recognizer(views).detect(scene, SIZES)


@pytest.mark.parametrize("module", ["safetensors", "huggingface_hub"])
def test_a_missing_extra_is_named_once_and_nothing_is_written(views, home, run, unloaded, module, monkeypatch):
    views.save("views.json")
    monkeypatch.setitem(sys.modules, module, None)
    for line in ("fit train.csv --out new --bank dinov2", "detect views.json images --out new"):
        result = run(line)
        assert (result.status, result.err.count("pip install 'bias_bayes[dinov2]'")) == (1, 1)
        assert not (home / "new").exists()


def test_without_a_network_the_message_says_how_to_get_the_model(home, run, unloaded, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    result = run("fit train.csv --out new --bank dinov2")
    assert result.status == 1
    assert "hf download facebook/dinov2-small model.safetensors --local-dir DIR" in result.err
