"""Labels that compete for a box, and peaks that settle one, on figures that can be worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_bayes as bb
from bias_bayes.recognition.detections import refined
from bias_bayes.recognition.several import contested

HERE, THERE = [0, 0, 10, 10], [50, 0, 60, 10]


def found(boxes, scores):
    count = len(scores)
    arrays = np.array(boxes, float).reshape(-1, 4), np.array(scores, float), np.zeros(count, bool)
    search = np.zeros((count, 1, 2)), np.zeros((count, 1)), 0, 1, 0, 1, (1, 1)
    return bb.Detections("", *arrays, *search, np.ones(count), np.arange(count), arrays[1] >= 0)


def views(separation, bank="gabor"):
    return SimpleNamespace(separations=np.array([separation]), prior_weight=None, retina=bb.Retina(bank=bank))


def test_the_label_that_lies_more_deviations_above_the_background_takes_the_box():
    """Here those are (6 + 8) / 4 = 3.5 against (7 + 2) / 2 = 4.5. There the first label has no rival."""
    first, second = contested([found([HERE, THERE], [6, 4]), found([HERE], [7])], [views(16), views(4)])
    assert first.boxes.tolist() == [THERE, HERE]
    assert first.scores == pytest.approx([4, 2])
    assert (first.passed.tolist(), first.turns.tolist()) == ([True, False], [1, 0])
    assert (second.scores.tolist(), second.passed.tolist()) == ([7], [True])
    assert [*first.probabilities, *second.probabilities] == pytest.approx([1, 1 / (1 + np.e), 1 / (1 + 1 / np.e)])


@pytest.mark.parametrize(
    ("rival", "bank"), [([], "gabor"), ([[2, 2, 8, 8]], "gabor"), ([[6, 0, 16, 10]], "gabor"), ([HERE], "pca-gradient")]
)
def test_a_part_a_neighbour_or_a_label_of_another_bank_is_no_rival(rival, bank):
    own, _ = contested([found([HERE], [1]), found(rival, [50] * len(rival))], [views(4), views(4, bank)])
    assert (own.scores[0], own.passed[0], own.probabilities[0]) == (1, True, 1)


def test_overlapping_objects_of_one_label_do_not_compete():
    _, own = contested([found([THERE], [1]), found([HERE, [4, 0, 14, 10]], [9, 3])], [views(4)] * 2)
    assert (own.scores.tolist(), own.passed.all()) == ([9, 3], True)


@given(st.lists(st.integers(0, 50), min_size=2, max_size=6))
def test_one_label_wins_a_box_and_the_probabilities_share_it_out(scores):
    settled = contested([found([HERE], [score]) for score in scores], [views(9)] * len(scores))
    assert [own.passed[0] for own in settled] == [label == np.argmax(scores) for label in range(len(scores))]
    assert sum(own.probabilities[0] for own in settled) == pytest.approx(1)


def test_a_box_moves_towards_the_weaker_peaks_on_its_own_object():
    boxes = np.array([HERE, [-1, -1, 11, 11], [3, 3, 7, 7], THERE], float)
    grown = np.array([-1, -1, 1, 1])
    assert refined(boxes, np.array([50.0, 50, 50, 50]), [0])[0] == pytest.approx(HERE + grown / 2)
    assert refined(boxes, np.array([50.0, 40, 50, 50]), [0])[0] == pytest.approx(HERE + grown / (1 + np.e))
    assert refined(boxes, np.array([50.0, 60, 50, -5]), [0, 3]).tolist() == [HERE, THERE]
