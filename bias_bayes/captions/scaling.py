"""Normal scores, which free the model from each feature's units, skew and outliers."""

from typing import Self

import numpy as np
from pydantic import model_validator
from scipy.special import ndtri

from bias_bayes.captions.settings import FiniteArray
from bias_bayes.data.settings import Settings

KNOTS = 101


class Scale(Settings):
    """A rising, piecewise linear map from one feature's `values` to `scores`, constant beyond the ends."""

    name: str
    values: FiniteArray
    scores: FiniteArray

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.values.shape == self.scores.shape == (self.values.size,) and self.values.size > 1):
            raise ValueError("values and scores must be two lists of one length")
        return self

    @classmethod
    def of(cls, name: str, column: np.ndarray) -> Self:
        """The map that takes a varying column's quantiles to a Gaussian's, with mean 0 and variance 1."""
        ordered = np.sort(column)
        values = np.unique(np.quantile(ordered, np.linspace(0, 1, KNOTS), method="nearest"))
        ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
        scores = ndtri(ranks / (2 * len(ordered)))
        mapped = np.interp(ordered, values, scores)
        return cls(name=name, values=values, scores=(scores - mapped.mean()) / mapped.std())


def normal_scores(scales: tuple[Scale, ...], features: np.ndarray) -> np.ndarray:
    """(segments, features), from as many columns as there are scales."""
    return np.column_stack(
        [np.interp(x, scale.values, scale.scores) for scale, x in zip(scales, features.T, strict=True)]
    )
