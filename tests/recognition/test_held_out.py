from dataclasses import replace

import numpy as np
import pytest

import bias_bayes as bb
from bias_bayes.recognition.held_out import WORST_RANK, Fold, held_out_search
from bias_bayes.views import Tail
from bias_bayes.views.sizes import SizeRanges

HIDDEN, FIRST, SECOND = BOXES = np.array([(x, 30, x + 25, 55) for x in (20, 100, 180)], float)


@pytest.fixture(scope="module")
def image(photos):
    """One face three times, the first with its lower half hidden."""
    face, pixels = bb.Picture.open(photos / "images/94.png").read(), np.full((80, 240, 3), 0.5)
    hidden = np.where(np.arange(25)[:, None, None] < 15, face, 0.5)
    for (x0, y0, x1, y1), own in zip(BOXES.astype(int), (hidden, face, face), strict=True):
        pixels[y0:y1, x0:x1] = own
    return bb.Picture.from_array(pixels)


@pytest.fixture(scope="module")
def views(face_fit):
    """With a threshold of about 0."""
    sizes, tail = SizeRanges(pixels=(23, 27), shares=(0.17, 0.19)), Tail(start=0, rate=1, scale=1e-3)
    return face_fit.views().model_copy(update={"sizes": sizes, "raw_tail": tail})


def ranks(views, image, boxes, ignored=(), others=()):
    examples = replace(bb.Examples.from_arrays([image], [boxes]), ignored=(np.reshape(ignored, (-1, 4)),))
    return [placing.rank for placing in held_out_search([Fold(views, examples, others)])]


def test_each_better_place_without_a_box_costs_one_rank(views, image):
    assert ranks(views, image, BOXES) == [1, 1, 1]
    assert ranks(views, image, [HIDDEN]) == [3]
    assert ranks(views, image, [HIDDEN], ignored=[(90, 0, 140, 80)]) == [2]
    assert ranks(views, image, BOXES, others=[image.crop((0, 0, 150, 80))])[0] in (2, 3)


def test_a_picture_that_several_folds_search_counts_once(views, image):
    fold = Fold(views, bb.Examples.from_arrays([image], [HIDDEN]), ())
    assert [placing.rank for placing in held_out_search([fold, fold])] == [3, 3]


def test_a_box_of_the_wrong_shape_is_missed_and_scores_the_least(views, image):
    examples = bb.Examples.from_arrays([image], [[FIRST, (180, 5, 205, 75)]])
    right, wrong = held_out_search([Fold(views, examples, ())])
    assert (right.passed, right.log_probability) == (True, pytest.approx(-np.log(right.rank)))
    assert wrong == (-np.log(WORST_RANK), np.inf, False)
