"""How large and how stretched the object is likely to be in a new image, from the examples' boxes."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy
from pydantic import PositiveFloat, model_validator

from bias_bayes.data.geometry import Sizes
from bias_bayes.data.settings import Settings
from bias_bayes.maths.student import Student

PRIOR_SPREAD = 0.25  # the standard deviation of a category's log size, before any example
PRIOR_STRETCH = 0.06  # and of its log stretch
PRIOR_DOF = 2  # how many examples either is worth
COVERAGE = 0.95
CROP_SHARE = 0.7  # a box of this share of its image's size covers half of the image
SIZE_DOF, SIZE_SCALES = 5, 2.6  # a range of sizes is read as a Student's t, and holds this many scales either way
SIZE_SLACK = 0.1  # the least scale of a box's log size
MIN_SIZE = 16  # pixels; smaller objects are searched for only if the examples were nearly as small


class SizeRanges(Settings):
    """Where a new object's size lies. A size is the root of an area.

    Attributes:
        pixels: The least and the greatest size if the object keeps its pixels, as under a microscope.
        shares: The same if it keeps its share of the image's size, as in a photograph of another resolution.
    """

    pixels: tuple[PositiveFloat, PositiveFloat]
    shares: tuple[PositiveFloat, PositiveFloat]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.pixels[0] > self.pixels[1] or self.shares[0] > self.shares[1]:
            raise ValueError("a range of sizes must give the least first")
        return self

    @classmethod
    def of(cls, pixels: Sequence[float], shares: Sequence[float]) -> Self | None:
        """From each example's size in both units. None if they were cropped to the object, which says nothing on it."""
        if not len(shares) or are_crops(shares):
            return None
        return cls(pixels=predictive_interval(pixels), shares=predictive_interval(shares))

    def in_image(self, extent: float) -> tuple[Sizes, Sizes]:
        """Both ranges in pixels, for an image whose area has the root `extent`."""
        low, high = np.maximum(np.multiply(self.shares, extent), min(self.pixels[0], MIN_SIZE)).tolist()
        return self.pixels, (low, high)

    def searched(self, extent: float) -> np.ndarray:
        """`in_image`, without the tiny sizes that few examples leave open. They would be most of the cost."""
        return np.maximum(self.in_image(extent), min(MIN_SIZE, np.sqrt(np.prod(self.pixels)) / 2))

    def log_prior(self, sizes: np.ndarray, image: Sequence[int]) -> np.ndarray:
        """Of sizes in an image of this width and height, in nats below the middle of the nearer range."""
        ranges = np.log(self.in_image(float(np.sqrt(np.prod(image, dtype=float)))))
        priors = (Student(ends.mean(), max(np.ptp(ends) / 2 / SIZE_SCALES, SIZE_SLACK), SIZE_DOF) for ends in ranges)
        return np.max([prior.log_ratio(np.log(sizes)) for prior in priors], axis=0)


def are_crops(shares: Sequence[float]) -> bool:
    """Whether examples of these sizes, as shares of their images', were cropped to the object."""
    return bool(np.median(shares) > CROP_SHARE)


def predictive_interval(sizes: Sequence[float]) -> Sizes:
    """The central `COVERAGE` of a new size's posterior predictive, widened if need be to hold all of `sizes`.

    Log sizes are Gaussian, with a flat prior on their mean and a scaled inverse χ² prior on their variance. The
    predictive is then Student's t. One stray large box would stretch it to tiny sizes, whose search is most of the
    cost, so it reaches no further below the smallest example than it would if all were of that size.
    """
    logs, count = np.log(sizes), len(sizes)
    dof = PRIOR_DOF + count - 1
    variances = (PRIOR_DOF * PRIOR_SPREAD**2 + count * np.array([logs.var(), 0])) / dof
    half, margin = scipy.special.stdtrit(dof, (1 + COVERAGE) / 2) * np.sqrt(variances * (1 + 1 / count))
    low = np.clip(logs.mean() - half, logs.min() - margin, logs.min())
    return float(np.exp(low)), float(np.exp(max(logs.mean() + half, logs.max())))


def stretch_spread(stretches: Sequence[float]) -> float:
    """The posterior scale of the log stretches, under a prior like that of the sizes."""
    squares = PRIOR_DOF * PRIOR_STRETCH**2 + len(stretches) * np.log(stretches).var()
    return float(np.sqrt(squares / (PRIOR_DOF + len(stretches) - 1)))
