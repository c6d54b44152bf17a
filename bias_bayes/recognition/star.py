"""The star model: each view may move about its position, or be occluded (Fergus, Perona and Zisserman 2005).

The views move independently, so each one's best shift is a distance transform of its map of log ratios
(Felzenszwalb and Huttenlocher 2005).
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float, Int

from bias_bayes.views import Views

MAX_PART_SHIFT = 2  # cells by which a view may move from its position
HIDDEN_DEVIATIONS = 1.0  # an occluded view scores this many of its standard deviations below its mean on the background
_SHIFTS = np.indices((2 * MAX_PART_SHIFT + 1,) * 2).reshape(2, -1).T[:, ::-1] - MAX_PART_SHIFT  # x, y


class Star(NamedTuple):
    """Each view's score if it is occluded, and its cost in nats for each squared cell of a shift."""

    occluded_scores: Float[np.ndarray, " views"]
    stiffnesses: Float[np.ndarray, " views"]

    @classmethod
    def from_views(cls, views: Views) -> Self:
        """Return the costs that the views' separations and spreads imply."""
        separations = views.separations
        occluded_scores = -separations / 2 - HIDDEN_DEVIATIONS * np.sqrt(np.abs(separations))
        stiffnesses = views.shape_weight / (2 * np.array([view.spread for view in views.views]) ** 2)
        return cls(occluded_scores.astype(np.float32), stiffnesses.astype(np.float32))

    def score(self, ratios: Float[np.ndarray, "views rows columns"]) -> Float[np.ndarray, "rows columns"]:
        """Return the score of the best configuration at each cell, from periodic maps of the views' log ratios."""
        best = ratios
        for axis in (1, 2):
            unshifted, best = best, best.copy()
            for shift in {*range(-MAX_PART_SHIFT, MAX_PART_SHIFT + 1)} - {0}:
                np.maximum(best, np.roll(unshifted, shift, axis) - self.stiffnesses[:, None, None] * shift**2, out=best)
        return np.maximum(best, self.occluded_scores[:, None, None]).sum(axis=0)

    def match_views(
        self, ratios: Float[np.ndarray, "views rows columns"], cells: Int[np.ndarray, "peaks 2"]
    ) -> tuple[Float[np.ndarray, "peaks views"], Int[np.ndarray, "peaks views 2"]]:
        """With the object on each cell x, y: each view's best score, NaN if it is occluded, and its shift."""
        columns, rows = ((cells[:, None] + _SHIFTS) % ratios.shape[:0:-1]).T
        scores = ratios[:, rows, columns].T - np.outer((_SHIFTS**2).sum(axis=1), self.stiffnesses)
        best_scores = scores.max(axis=1)
        return np.where(best_scores > self.occluded_scores, best_scores, np.nan), _SHIFTS[scores.argmax(axis=1)]
