import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bias_bayes.recognition.mixture import object_probabilities
from bias_bayes.views import Tail

TAIL = Tail(start=3, rate=1e-3, scale=5, dof=8, crowd_floor=20)


@given(st.floats(1e-4, 100), st.sampled_from([None, 8]))
def test_the_threshold_is_passed_as_often_as_was_asked(false_alarms, dof):
    tail = TAIL.model_copy(update={"dof": dof})
    threshold = tail.threshold(5000, false_alarms)
    if threshold > tail.start:
        law = stats.expon(3, 5) if dof is None else stats.lomax(dof, 3, 5 * dof)
        assert 5 * law.sf(threshold) == pytest.approx(false_alarms)
    else:
        assert 5 * np.exp((3 - threshold) / 5) == pytest.approx(false_alarms)


@pytest.mark.parametrize("objects", [0, 100])
def test_empty_images_keep_their_false_alarms_and_crowded_ones_reach_the_floor(objects):
    generator, false, found = np.random.default_rng(0), [], []
    for _ in range(2000):
        clutter = stats.lomax(8, 3, 40).rvs(generator.poisson(50), generator)
        real = generator.normal(45, 8, objects)
        threshold = TAIL.threshold(50_000, 0.05, np.r_[clutter, real])
        false.append((clutter >= threshold).sum())
        found.append((real >= threshold).sum())
    assert np.mean(false) == pytest.approx(50 * stats.lomax(8, 3, 40).sf(20) if objects else 0.05, rel=0.35)
    assert np.mean(found) >= 0.95 * objects
    assert TAIL.threshold(50_000, 0.05) > 45  # which alone would have missed most


@pytest.mark.parametrize("tuned", [False, True])
def test_a_probability_rises_with_the_score_and_falls_with_the_search(tuned):
    rising = TAIL.probabilities([-1e3, 0, 30, 60, 1e5], 5000, -20, tuned=tuned)
    assert (np.diff(rising) > 0).all()
    assert rising[[0, -1]] == pytest.approx([0, 1])
    assert TAIL.probabilities([30], 50_000, -20, tuned=tuned)[0] < rising[2]


@pytest.mark.parametrize(("empty", "holding"), [(60, 0), (60, 1), (50, 10), (10, 30), (0, 10)])
def test_the_mixture_finds_the_images_with_the_object(empty, holding):
    generator = np.random.default_rng(1)
    best = np.r_[generator.gumbel(-15, 8, empty), generator.uniform(90, 160, holding)]
    found = object_probabilities(best, np.zeros(len(best), bool), 70) > 0.5
    assert found.tolist() == [False] * empty + [True] * holding


@pytest.mark.parametrize("expected", [3, 10, 20])
def test_views_that_cannot_tell_the_object_from_clutter_leave_the_background_whole(expected):
    best = np.random.default_rng(2).gumbel(12, 6, 60)
    assert object_probabilities(best, np.zeros(60, bool), expected).max() < 0.5


@given(st.integers(10, 10**7))
def test_a_ceiling_bounds_the_default_threshold_and_leaves_false_alarms_their_effect(positions):
    capped = TAIL.model_copy(update={"ceiling": 40.0}).capped(positions, -30)
    assert capped.threshold(positions, 0.05) == pytest.approx(min(TAIL.threshold(positions, 0.05), 40))
    assert capped.threshold(positions, 0.01) > capped.threshold(positions, 0.05) > capped.threshold(positions, 2)
