"""The receiver operating characteristic of two sets of scores."""

from typing import NamedTuple

import numpy as np


class Roc(NamedTuple):
    """The corners of the ROC curve, from accepting everything to accepting nothing.

    Attributes:
        thresholds: The scores at the corners, rising.
        false_alarms: The share of negatives that reach each.
        hits: The share of positives that reach each.
    """

    thresholds: np.ndarray
    false_alarms: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, positive: np.ndarray, negative: np.ndarray) -> "Roc":
        """The curve of the scores of `positive` cases against those of `negative` ones."""
        thresholds = np.append(np.unique(np.concatenate([positive, negative])), np.inf)
        passed = (1 - np.searchsorted(np.sort(scores), thresholds) / len(scores) for scores in (negative, positive))
        return cls(thresholds, *passed)

    @property
    def equal_error_rate(self) -> float:
        """Where the curve has as many misses as false alarms. Ties count as chance."""
        return float(np.interp(0, 1 - self.hits - self.false_alarms, 1 - self.hits))

    @property
    def auc(self) -> float:
        """The area under the curve."""
        return float(-np.trapezoid(self.hits, self.false_alarms))
