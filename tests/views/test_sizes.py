import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bias_bayes.views.sizes import COVERAGE, PRIOR_DOF, PRIOR_SPREAD, SizeRanges, predictive_interval


@pytest.mark.parametrize("count", [1, 5])
def test_the_interval_covers_new_sizes_drawn_from_the_model(count):
    generator = np.random.default_rng(0)
    spreads = PRIOR_SPREAD * np.sqrt(PRIOR_DOF / stats.chi2(PRIOR_DOF).rvs((3000, 1), generator))
    draws = np.exp(generator.normal(4, spreads, (3000, count + 1)))
    low, high = np.transpose([predictive_interval(sizes[1:]) for sizes in draws])
    assert np.mean((low < draws[:, 0]) & (draws[:, 0] < high)) == pytest.approx(COVERAGE, abs=0.02)


@given(st.lists(st.floats(4, 4000), min_size=1, max_size=50))
def test_the_interval_holds_every_example(sizes):
    low, high = predictive_interval(sizes)
    assert low * (1 - 1e-9) <= min(sizes) <= max(sizes) <= high * (1 + 1e-9)


def test_a_stray_large_box_brings_in_no_tiny_sizes():
    assert predictive_interval([30, 35, 39, 42, 139])[0] == pytest.approx(predictive_interval([30] * 5)[0])


def test_crops_say_nothing_on_size():
    assert SizeRanges.of([25, 25, 25], [1, 0.9, 0.3]) is None
    assert SizeRanges.of([25, 25, 25], [1, 0.3, 0.3]) is not None


def test_a_share_follows_the_image_down_to_a_few_pixels():
    ranges = SizeRanges(pixels=(30, 60), shares=(0.1, 0.2))
    assert ranges.in_image(1000) == ((30, 60), (100, 200))
    assert ranges.in_image(100) == ((30, 60), (16, 20))


def test_one_small_example_is_not_searched_for_far_below_its_size():
    assert SizeRanges.of([40], [0.1]).searched(400).min() == 16
    assert SizeRanges.of([20], [0.1]).searched(200).min() == pytest.approx(10)


def test_the_prior_peaks_in_the_middle_of_either_range_and_is_students_t():
    ranges = SizeRanges(pixels=(20, 80), shares=(0.4, 0.9))
    assert ranges.log_prior(np.array([40, 600]), (1000, 1000)) == pytest.approx([0, 0])
    expected = stats.t.logpdf(2.6, 5) - stats.t.logpdf(0, 5)
    assert ranges.log_prior(np.array([20.0]), (1000, 1000)) == pytest.approx([expected])
