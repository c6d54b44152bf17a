"""AP and counts on detections whose figures can be worked out by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from bias_bayes.data import Examples, Picture
from bias_bayes.evaluation.scoring import score


def test_ap_and_counts_pass_over_a_crowd():
    pictures = tuple(Picture.from_array(np.full((99, 99), shade, np.uint8), str(shade)) for shade in (0, 1))
    truths, crowds = ([[0, 0, 10, 10]], [[20, 20, 30, 30]]), ([[50, 50, 90, 90]], [])
    examples = Examples(pictures, truths, (("",), ("",)), ignored=crowds)
    # By score: in the crowd, exact, false, and one that overlaps by 0.72 and is under the threshold.
    found = [([[60, 60, 70, 70], [0, 0, 10, 10], [30, 0, 40, 10]], [9, 8, 7]), ([[20, 20, 30, 27.2]], [1])]
    arrays = [(np.array(boxes), np.array(scores, float)) for boxes, scores in found]
    result = score(examples, [SimpleNamespace(boxes=boxes, scores=own, passed=own >= 5) for boxes, own in arrays])
    both, first_only = (51 + 50 * 2 / 3) / 101, 51 / 101  # precision at COCO's 101 levels of recall
    assert (result.ap50, result.ap) == pytest.approx((both, (both + first_only) / 2))
    assert (result.count_error, result.count_bias) == (1, 0)
