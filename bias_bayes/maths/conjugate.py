"""Normal-inverse-Wishart algebra. Every function broadcasts over leading axes.

The model is Σ ~ IW(dof, scale), μ | Σ ~ N(mean, Σ / kappa), and x | μ, Σ ~ N(μ, Σ / w) for an observation of weight w.
"""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float


class NIW(NamedTuple):
    """A prior or a posterior."""

    mean: Float[np.ndarray, "... d"]
    kappa: Float[np.ndarray, "..."] | float
    dof: Float[np.ndarray, "..."] | float
    scale: Float[np.ndarray, "... d d"] | float


class Stats(NamedTuple):
    """Sufficient statistics, which add: n, Σ w, Σ w x and Σ w x xᵀ, with x measured from the prior's mean."""

    count: Float[np.ndarray, "..."]
    weight: Float[np.ndarray, "..."]
    total: Float[np.ndarray, "... d"]
    scatter: Float[np.ndarray, "... d d"]

    @classmethod
    def from_weighted(cls, values: Float[np.ndarray, "... n d"], weights: Float[np.ndarray, "... n"]) -> Self:
        """From `values` ~ N(`weights` × μ, Σ). One of weight 0 is missing, and must be 0."""
        return cls(
            (weights > 0).sum(axis=-1, dtype=float),
            (weights**2).sum(axis=-1),
            np.vecmat(weights, values),
            values.mT @ values,
        )


def update(prior: NIW, stats: Stats) -> NIW:
    """The posterior after a batch."""
    kappa = prior.kappa + stats.weight
    mean = prior.mean + stats.total / kappa[..., None]
    residual = stats.scatter - stats.total[..., None] * stats.total[..., None, :] / kappa[..., None, None]
    return NIW(mean, kappa, prior.dof + stats.count, prior.scale + residual)


def sample_observations(
    niw: NIW, weights: Float[np.ndarray, "batch n"], generator: np.random.Generator
) -> Float[np.ndarray, "batch n d"]:
    """Draw Σ by Bartlett's decomposition, then μ, and then values ~ N(`weights` × μ, Σ)."""
    (batch_size, count), dimension = weights.shape, niw.mean.shape[-1]
    factors = np.tril(generator.standard_normal((batch_size, dimension, dimension)), -1)
    factors[:, *np.diag_indices(dimension)] = np.sqrt(
        generator.chisquare(np.subtract.outer(niw.dof, np.arange(dimension)))
    )
    noise = generator.standard_normal((batch_size, dimension, count + 1))
    noise = (np.linalg.cholesky(niw.scale) @ np.linalg.solve(factors.mT, noise)).mT
    means = niw.mean + noise[:, 0] / np.sqrt(np.asarray(niw.kappa))[:, None]
    return weights[..., None] * means[:, None] + noise[:, 1:]


def covariance_mode(posterior: NIW) -> Float[np.ndarray, "... d d"]:
    """The most probable Σ, whatever the mean: the mode of IW(dof, scale)."""
    return posterior.scale / np.expand_dims(posterior.dof + posterior.mean.shape[-1] + 1, (-2, -1))
