"""Where photographers put the object in their frame, learned from the other images.

Across, down and in log size, a pose has a Gaussian with a Normal-inverse-Wishart prior. Its Student-t predictive is
narrow if the others are framed alike, and wide if they aren't, so nothing assumes a centred object.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from jaxtyping import Float

from bias_bayes.retina import Pose
from bias_bayes.sites.discovery.pyramid import LEVELS_PER_OCTAVE, Level, Pyramid
from bias_bayes.sites.discovery.whitening import Shape

UNIFORM_SHARE = 0.1  # the chance that an object lies anywhere, whatever the others do
PRIOR_MEAN, PRIOR_KAPPA = np.array([0, 0, -0.15]), np.array([0.3, 0.3, 0.1])
PRIOR_SPREAD = 0.03  # with one degree of freedom
_GRID = np.linspace(-1.5, 1.5, 601)


def coordinates(pyramid: Pyramid, pose: Pose) -> Float[np.ndarray, "3"]:
    """x and y as shares of the picture's sides from its middle, and half the log of the share of its size."""
    x, y = ([pose.x, pose.y] - pyramid.middle) / pyramid.sides
    return np.array([-x if pose.mirrored else x, y, np.log(pose.size / pyramid.extent) / 2])


@dataclass(frozen=True, eq=False)
class Placement:
    """The predictive's log density along each coordinate, on a grid, and the chance of facing the other way."""

    log_densities: Float[np.ndarray, "3 grid"]
    mirrored_share: float

    @classmethod
    def of(cls, places: Float[np.ndarray, "images 3"], mirrored: np.ndarray, weights: np.ndarray) -> Self:
        """The posterior predictive, from each image's `coordinates`, its facing and its weight."""
        centred = places - PRIOR_MEAN
        count, total = weights.sum(), weights @ centred
        kappa, dof = PRIOR_KAPPA + count, 1 + count
        scatter = PRIOR_SPREAD**2 + weights @ centred**2 - total**2 / kappa
        scale = np.sqrt(scatter * (kappa + 1) / (kappa * dof))
        log_densities = scipy.stats.t.logpdf(_GRID[:, None], dof, PRIOR_MEAN + total / kappa, scale).T
        return cls(log_densities, float((weights @ mirrored + 0.5) / (count + 3)))

    def log_prior(self, pyramid: Pyramid, level: Level, shape: Shape, levels: int) -> np.ndarray:
        """(facings, tops, lefts): the log chance of each window on one of the picture's `levels`."""
        y, x = level.centres(shape)
        values = x / pyramid.sides[0], y / pyramid.sides[1], np.log(level.size(shape) / pyramid.extent) / 2
        steps = *(level.pitch / pyramid.sides), np.log(2) / LEVELS_PER_OCTAVE / 2
        across, down, size = (
            np.minimum(np.interp(value, _GRID, table) + np.log(step), 0)
            for value, table, step in zip(values, self.log_densities, steps, strict=True)
        )
        alike = np.exp(down[:, None] + across + size)
        chances = (1 - UNIFORM_SHARE) * alike + UNIFORM_SHARE / alike.size / levels
        return np.log(chances) + np.log([1 - self.mirrored_share, self.mirrored_share])[:, None, None]
