"""Error rates from scores and boxes. All are shares between 0 and 1."""

from collections.abc import Sequence

import numpy as np

MATCH = 0.5  # the least intersection over union at which a box is found


def ellipse_match(box: np.ndarray, truths: np.ndarray, *, judge_width: bool) -> np.ndarray:
    """The rule of the UIUC cars (Agarwal, Awan and Roth 2004): which of `truths` (n, 4) a box matches.

    Its centre lies within ¼ of the true width across and 1/10 of it down, and its width within ¼.
    """
    widths = truths[:, 2] - truths[:, 0]
    offsets = (box[:2] + box[2:] - truths[:, :2] - truths[:, 2:]) / 2
    errors = np.column_stack([offsets * [4, 10], 4 * judge_width * (box[2] - box[0] - widths)])
    return np.linalg.norm(errors, axis=1) <= widths


def claimed(matches: Sequence[np.ndarray]) -> np.ndarray:
    """Which of an image's detections, in order of score, is the first on a true box. `matches` says which each fits."""
    taken, hits = set[int](), []
    for row in matches:
        free = [index for index in np.flatnonzero(row).tolist() if index not in taken]
        taken.update(free[:1])
        hits.append(bool(free))
    return np.array(hits, dtype=bool)


def break_even_error(scores: np.ndarray, hits: np.ndarray, objects: int) -> float:
    """1 − recall where recall equals precision: among the best detections, as many as there are objects."""
    return float(1 - hits[np.argsort(-scores, kind="stable")[:objects]].sum() / objects)
