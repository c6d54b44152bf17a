"""Student's t, as the posterior predictive of a Gaussian whose mean and variance are unknown."""

from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

PRIOR_DOF = 2  # how many values the prior's spread is worth


class Student(NamedTuple):
    """The distribution's centre, scale and degrees of freedom."""

    centre: Annotated[float, Field(allow_inf_nan=False)]
    scale: Annotated[float, Field(ge=1e-6, allow_inf_nan=False)]
    dof: Annotated[float, Field(ge=1, allow_inf_nan=False)]

    @classmethod
    def predictive(cls, values: np.ndarray, prior_spread: float) -> Self:
        """Of one more value, under a flat prior on the mean and a scaled inverse χ² prior on the variance."""
        count, dof = len(values), PRIOR_DOF + len(values) - 1
        variance = (PRIOR_DOF * prior_spread**2 + count * values.var()) / dof
        return cls(float(values.mean()), float(np.sqrt(variance * (1 + 1 / count))), dof)

    def log_ratio(self, values: np.ndarray) -> np.ndarray:
        """The log density at `values`, less that at the centre."""
        return -(self.dof + 1) / 2 * np.log1p(((values - self.centre) / self.scale) ** 2 / self.dof)
