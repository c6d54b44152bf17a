"""How often the background reaches a high score, and what that makes of a detection."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from bias_bayes.data.settings import Settings

FALSE_ALARMS = 0.05  # an image, by default
FEW = 4  # clutter that looks like the object comes in clusters of up to so many, which make no crowd
FALSE_SHARE = 0.2  # the false alarms that each further detection allows
# The log odds of an object at the threshold, and their slope. A few boxes among unboxed objects can't show them, so
# they are logistic regressions' over the training images of five sets of scenes.
FILTER_ODDS, TUNED_ODDS = (-1.4, 8.0), (-0.3, 2.6)


class Tail(Settings):
    """False alarms per searched position above a score s ≥ `start`: `rate` × exp(−(s − `start`) / `scale`).

    Attributes:
        dof: How many independent scores `scale` was measured on. The tail is then its posterior predictive, the
            heavier (1 + (s − `start`) / (`dof` × `scale`))^−`dof`. None takes the scale as known.
        crowd_floor: The least score to which a crowd of objects lowers the threshold. With None it lowers nothing.
        ceiling: The highest that the default threshold may be, if the tail is that of the stock scenes. They hold
            specks and strokes like any small object, which the images to be searched may lack, so in a large image
            they would otherwise let no object pass.
    """

    start: float
    rate: float = Field(gt=0)
    scale: float = Field(gt=0)
    dof: float | None = Field(default=None, ge=1)
    crowd_floor: float | None = None
    ceiling: float | None = None

    def shift(self, amount: float) -> Self:
        """Return the tail of the same scores plus `amount`."""
        scores = {name: getattr(self, name) for name in ("start", "crowd_floor", "ceiling")}
        return self.model_copy(update={name: score + amount for name, score in scores.items() if score is not None})

    def capped(self, positions: int, origin: float) -> Self:
        """For a search of this many positions, with the scores drawn towards `origin` as far as the ceiling asks."""
        if self.ceiling is None or not origin < self.ceiling < (threshold := self.threshold(positions, FALSE_ALARMS)):
            return self
        factor = (self.ceiling - origin) / (threshold - origin)
        # Clutter that reaches the ceiling is a crowd too, so none lowers it further.
        changed = {"start": origin + factor * (self.start - origin), "scale": factor * self.scale, "crowd_floor": None}
        return self.model_copy(update=changed)

    def threshold(self, positions: int, false_alarms: float, scores: ArrayLike = ()) -> float:
        """The score that this many positions of background pass `false_alarms` times on average.

        Given an image's `scores`, the best k of them pass for the greatest k whose last would pass with
        (k − `FEW`) × `FALSE_SHARE` more false alarms, as in Benjamini and Hochberg (1995). So an empty image keeps its
        threshold, and a crowded one isn't held to that of an empty one.
        """
        ranked = np.sort(scores)[::-1]
        allowed = false_alarms + FALSE_SHARE * np.maximum(np.arange(max(len(ranked), 1)) + 1 - FEW, 0)
        excess = np.log(self.rate * max(positions, 1) / allowed)
        if self.dof is not None:
            excess = np.minimum(excess, 0) + self.dof * np.expm1(np.maximum(excess, 0) / self.dof)
        thresholds = self.start + self.scale * excess
        thresholds = np.clip(thresholds, np.inf if self.crowd_floor is None else self.crowd_floor, thresholds[0])
        return float(thresholds[np.flatnonzero(ranked >= thresholds[: len(ranked)]).max(initial=0)])

    def probabilities(self, scores: ArrayLike, positions: int, origin: float, *, tuned: bool) -> np.ndarray:
        """The chance that a peak of each score is an object, by Platt's scaling. `scores` are one image's.

        Its variable is the share by which a peak's height above `origin` exceeds that of the default threshold.
        """
        reference = self.threshold(positions, FALSE_ALARMS, scores)
        intercept, slope = TUNED_ODDS if tuned else FILTER_ODDS
        excess = (np.asarray(scores) - origin) / max(reference - origin, 1e-3) - 1
        return np.exp(-np.logaddexp(0, -intercept - slope * excess))
