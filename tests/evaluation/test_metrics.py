import importlib.util

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bias_bayes as bb
from bias_bayes.maths.roc import Roc

SCORES = st.lists(st.integers(-5, 5), min_size=1, max_size=30).map(np.array)


@given(SCORES, SCORES)
def test_the_auc_is_the_mann_whitney_statistic(positive, negative):
    expected = np.mean(np.sign(positive[:, None] - negative)) / 2 + 0.5
    assert Roc.of(positive, negative).auc == pytest.approx(expected)


@given(SCORES, SCORES)
def test_swapping_the_classes_turns_the_error_round(positive, negative):
    assert Roc.of(positive, negative).equal_error_rate == pytest.approx(1 - Roc.of(negative, positive).equal_error_rate)


def test_the_equal_error_rate_of_two_gaussians():
    quantiles = stats.norm.ppf(np.linspace(0, 1, 5001)[1:-1])
    assert Roc.of(quantiles + 2, quantiles).equal_error_rate == pytest.approx(stats.norm.cdf(-1), abs=1e-3)


@pytest.mark.parametrize("name", ["faces", "uiuc-cars", "uiuc-cars-scale"])
def test_the_benchmarks_figures_equal_those_of_the_independent_scorer(shared, name):
    specification = importlib.util.spec_from_file_location("score", shared / "tools/score.py")
    specification.loader.exec_module(scorer := importlib.util.module_from_spec(specification))
    task, generator, found = bb.Task.load(shared / "data", name), np.random.default_rng(0), []
    for truths in task.test.boxes:
        near = truths[generator.integers(len(truths), size=task.top)] if len(truths) else np.array([[9, 9, 90, 90]])
        boxes, scores = near + generator.normal(0, 12, near.shape), generator.normal(len(truths), 1, len(near))
        found.append(bb.Detections("", boxes, np.sort(scores)[::-1], *[None] * 7))
    rows = {p.path.resolve(): list(np.c_[d.boxes, d.scores]) for p, d in zip(task.test.pictures, found, strict=True)}
    expected = scorer.Task.load(name, shared / "data").score(rows)
    ours = dict(zip(("error", "missed"), 100 * np.array(task.errors(*task.judge(found))), strict=True))
    assert 5 < expected["error"] < 95
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    theirs = [[path for path, _ in draw] for draw in scorer.Task.load(name, shared / "data").draws(3)]
    assert [[picture.path.resolve() for picture in draw.pictures] for draw in task.draws(3)] == theirs
