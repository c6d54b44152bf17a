"""Predictions, and the model's file."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from bias_bayes import InputError
from bias_bayes.captions import CaptionModel, CaptionSettings, Labelling, Segments, context, fit_captions
from bias_bayes.captions.alignment import Pairs
from tests.support.captions import planted


def test_a_prediction_reads_neither_captions_nor_other_images(training, model):
    whole = model.predict(training).probabilities
    alone = replace(training.select([7]), captions=((),), truth=None)
    assert model.predict(alone).probabilities == pytest.approx(whole[training.image == 7], abs=1e-4)


@pytest.mark.parametrize("context", [False, True])
def test_tempering_lowers_the_confidence_and_changes_no_word(context, training, model):
    raw = model.model_copy(update={"settings": CaptionSettings(temper=1, temper_alone=1)})
    tempered, sure = (fitted.predict(training, context=context) for fitted in (model, raw))
    assert tempered.words == sure.words
    assert (tempered.confidence <= sure.confidence).all()
    assert tempered.confidence.mean() < sure.confidence.mean() - 0.01
    np.testing.assert_allclose(tempered.probabilities.sum(axis=1), 1)


def test_an_alignment_keeps_to_the_caption(training, model):
    aligned = model.align(training)
    assert all(word in ("", *training.captions[n]) for word, n in zip(aligned.words, training.image, strict=True))
    assert aligned.error() < 0.1


def test_the_context_equals_its_direct_formulas(model):
    memory, rng = model.memory, np.random.default_rng(0)
    x, image, shares = rng.normal(size=(90, 6)), np.arange(90) % 3, rng.dirichlet(np.ones(30), 3).T.ravel()
    votes, chances = memory.predict(x, shares, image, 8, np.ones(6))
    distance = cdist(*[np.r_[memory.features, x]] * 2, "sqeuclidean") / 6
    aligned = Pairs.of(np.array(memory.image), memory.captions, 8).dense(memory.weights)
    near = (1 + 8 * distance[-90:, :-90]) ** -6 @ aligned
    assert votes == pytest.approx(near / near.sum(axis=1, keepdims=True), abs=1e-4)
    pool = np.eye(63)[np.r_[memory.image, 60 + image]] * np.r_[memory.shares, shares][:, None]
    gram = pool.T @ np.exp(-2 * distance) @ pool
    gram /= np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    usual = memory.mentioned(8).mean(axis=0)
    slopes = np.linalg.solve(gram[:60, :60] + context.RIDGE * np.eye(60), memory.mentioned(8) - usual)
    assert chances == pytest.approx((usual + gram[60:, :60] @ slopes).clip(context.MIN_CHANCE, 1), abs=1e-4)


def test_a_small_memory_keeps_whole_images(training):
    model = fit_captions(training, restarts=1, settings=CaptionSettings(memory=152))
    assert np.bincount(model.memory.image).tolist() == [5] * 30
    assert model.predict(training).error() < 0.2


def test_error_is_a_mean_over_images_of_their_labelled_segments():
    segments = Segments.from_arrays(np.eye(6), list("aaaabc"), truth=["x", "x y", "y", "", "y", ""])
    assert Labelling(segments, ("x",), np.ones((6, 1))).error() == pytest.approx((1 / 3 + 1) / 2)


@pytest.mark.parametrize("lexicon", ["map", "ml", "discrete"])
def test_a_saved_model_predicts_the_same(lexicon, training, tmp_path):
    model = fit_captions(training, lexicon=lexicon, restarts=1)
    model.save(tmp_path / "new")
    loaded = CaptionModel.load(tmp_path / "new")
    assert np.array_equal(loaded.predict(training).probabilities, model.predict(training).probabilities)


def test_a_model_of_version_1_still_predicts():
    """It is one restart on `planted(24, 0, seed=0, noise=0.3)`. Never write it again."""
    model = CaptionModel.load(Path(__file__).parents[1] / "stored/1/captions.json")
    assert model.predict(planted(30, 0, seed=1, noise=0.3)).error() < 0.15


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.update(format_version=2), "newer"),
        (lambda file: file.pop("format_version"), "isn't a caption model"),
        (lambda file: file.pop("scales"), "scales"),
        (lambda file: file["words"].pop(), "needs the shape"),
        (lambda file: file["lexicon"]["means"][0].pop(), "not a rectangular array"),
        (lambda file: file["lexicon"].update(background=(-np.eye(6)).tolist()), "positive definite"),
        (lambda file: file["memory"]["captions"][0].append(99), "isn't there"),
    ],
)
def test_a_damaged_model_is_refused(change, message, model, tmp_path):
    content = json.loads(model.model_dump_json())
    change(content)
    (tmp_path / "captions.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=f"captions.json: .*{message}"):
        CaptionModel.load(tmp_path)


@pytest.mark.parametrize(
    ("features", "captions", "options", "message"),
    [
        (np.eye(2), ["a", "b"], {"lexicon": "best"}, "no lexicon is named"),
        (np.eye(2), ["a", "b"], {"restarts": 0}, "restarts must be"),
        (np.eye(2), ["a", "b"], {"seed": -1}, "seed must be"),
        (np.eye(2), ["a"], {}, "2 segments but 1 captions"),
        (np.eye(2), ["", " "], {}, "no captions"),
        (np.ones((2, 2)), ["a", "b"], {}, "the same features"),
        ([[np.nan], [1]], ["a", "b"], {}, "finite"),
        (np.eye(2, 101), ["a", "b"], {}, "101 features are over the limit"),
        (np.eye(2), ["a", list(map(str, range(1000)))], {}, "1,001 distinct words are over the limit"),
        (np.eye(2, 100), ["a", list(map(str, range(500)))], {}, "5,010,000 words × features²"),
        (np.eye(10_001, 1), None, {}, "5,001 segments of one image"),
        (np.eye(2002, 1), [" ".join(map(str, range(1000)))] * 2 + [""] * 2000, {}, "2,002,000 pairs"),
    ],
)
def test_bad_arrays_are_refused(features, captions, options, message):
    with pytest.raises(InputError, match=message):
        fit_captions(Segments.from_arrays(features, np.arange(len(features)) % 2, captions), **options)
