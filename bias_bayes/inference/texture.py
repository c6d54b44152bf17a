"""The covariance that all of an object's fields share, under a conjugate inverse-Wishart prior."""

from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from scipy.special import multigammaln  # ty: ignore[missing-module-member]

from bias_bayes.inference.priors import Priors
from bias_bayes.sites.observations import Observations


class Texture(NamedTuple):
    """A site with the channels x has the log ratio xᵀ `form` x − `offset`, of object against background.

    Attributes:
        log_evidence: The log Bayes factor of the examples' own covariance against the background's, in nats.
    """

    form: Float[np.ndarray, "channels channels"]
    offset: float
    log_evidence: float

    @classmethod
    def of(cls, observations: Observations, examples: np.ndarray, priors: Priors) -> Self:
        """The Gaussian with the posterior mean of the covariance, after these `examples`."""
        seen = np.ix_(observations.seen, observations.seen)
        channels, rate = int(observations.seen.sum()), priors.texture_rate
        floor = priors.texture_floor * observations.background.variance * np.eye(channels)
        usual = observations.background.covariance[seen] + floor
        moments = observations.site_moments[examples].mean(axis=0, dtype=float)[seen] + floor
        weight, dof = observations.frame.in_box.sum() * len(examples), priors.texture_dof + channels + 1
        before = priors.texture_dof * priors.variance * usual
        after = before + weight * moments
        own = after / (priors.texture_dof + weight)
        form = np.zeros(observations.moments.shape[1:])
        form[seen] = rate / 2 * (np.linalg.inv(usual) - np.linalg.inv(own))

        def log_constant(scale: np.ndarray, dof: float) -> float:
            return multigammaln(dof / 2, channels) - dof / 2 * _log_determinant(scale / 2)

        misfit = _log_determinant(usual) + np.trace(np.linalg.solve(usual, moments))
        evidence = log_constant(after, dof + weight) - log_constant(before, dof) + weight / 2 * misfit
        offset = rate / 2 * (_log_determinant(own) - _log_determinant(usual)) - np.vdot(form[seen], floor)
        return cls(form, float(offset), rate * float(evidence))


def _log_determinant(matrix: np.ndarray) -> float:
    return float(np.linalg.slogdet(matrix)[1])
