"""The evidence of each count, with the relevance and the size scale integrated out by quadrature."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import xarray as xr
from jaxtyping import Float
from numpyro.distributions import Distribution
from scipy import special

from bias_bayes.inference.inside import LOG_ZERO, get_log_tiling_counts, run_inside_algorithm
from bias_bayes.inference.lattice import REGION_SIDES
from bias_bayes.inference.priors import QUADRATURE_VALUES, Priors, compute_log_masses
from bias_bayes.inference.sampler import get_region_sizes
from bias_bayes.inference.sums import DesignSums
from bias_bayes.runtime.threads import in_threads

MIN_LOG_MASS = -60.0  # quadrature omits values of less prior probability
DERIVATIVE_STEP = 1e-6


class QuadratureRule(NamedTuple):
    """Values of a positive parameter, with their prior log probabilities."""

    values: Float[np.ndarray, " values"]
    log_masses: Float[np.ndarray, " values"]

    @classmethod
    def from_prior(cls, prior: Distribution, bin_size: int = 1) -> Self:
        """Merge each `bin_size` of `QUADRATURE_VALUES` at their mean logarithm."""
        masses = np.exp(compute_log_masses(prior)).reshape(-1, bin_size)
        is_used = masses.sum(axis=1) > np.exp(MIN_LOG_MASS)
        log_values = np.average(np.log(QUADRATURE_VALUES).reshape(masses.shape)[is_used], 1, masses[is_used])
        return cls(np.exp(log_values), np.log(masses[is_used].sum(axis=1)))

    def scale(self, factor: float) -> Self:
        """Return the rule of the parameter times `factor`."""
        return self._replace(values=factor * self.values)


@dataclass(frozen=True, eq=False)
class Quadrature:
    """The shipped model's posterior over the relevance and the size scale, given each count."""

    sums: DesignSums
    relevances: QuadratureRule
    size_scales: QuadratureRule

    @classmethod
    def from_priors(cls, sums: DesignSums, priors: Priors) -> Self:
        """Use steps that are finer than either parameter's posterior."""
        relevances = QuadratureRule.from_prior(priors.distribution("relevance"), bin_size=2)
        return cls(sums, relevances, QuadratureRule.from_prior(priors.distribution("size_scale"), bin_size=20))

    @cached_property
    def log_evidence(self) -> Float[np.ndarray, " counts"]:
        """log p(data | count), in nats above the model with no shared layout."""
        return self._integrate(self.sums.log_sums) - get_log_tiling_counts(self.sums.lattice)

    def sample_region_sizes(self, counts: np.ndarray, generator: np.random.Generator) -> Float[np.ndarray, " draws"]:
        """Draw a design of each of `counts`, and return the mean side of its regions as a fraction of the frame's."""
        indices = np.empty(len(counts), int)
        for count in np.unique(counts):
            probabilities = special.softmax(self._compute_log_joint(self.sums.log_sums[count - 1])).ravel()
            indices[counts == count] = generator.choice(len(probabilities), (counts == count).sum(), p=probabilities)
        rows, columns = np.divmod(indices, len(self.size_scales.values))
        designs = self.sums.sample_designs(
            counts, self.relevances.values[rows], self.size_scales.values[columns], generator
        )
        return np.nanmean(get_region_sizes(self.sums.lattice, designs), axis=1)

    def split_by_count(self) -> xr.Dataset:
        """Return `log_evidence` by count, with its three terms."""
        log_placements = self.sums.compute_log_placements(self.sums.interpolator.size_scales)
        log_evidence = np.array([self._integrate(log_sums) for log_sums in self._perturb_log_sums(log_placements)])
        terms = _split_evidence(log_evidence - get_log_tiling_counts(self.sums.lattice))
        counts = np.arange(1, self.sums.lattice.max_count + 1)
        return xr.Dataset({name: ("count", values) for name, values in terms.items()}, {"count": counts})

    def split_by_count_and_size(self) -> xr.Dataset:
        """Return the evidence of all designs whose regions have one side, with its three terms."""
        lattice = self.sums.lattice
        position_counts = lattice.placement_counts.prod(axis=2)
        is_selected = (position_counts[..., None] > 0) & np.eye(len(REGION_SIDES), dtype=bool)
        log_placements = np.where(is_selected, -np.log(np.maximum(position_counts, 1))[..., None], LOG_ZERO)
        # Only tilings whose every tile can hold a region of that side are hypotheses.
        log_tilings = run_inside_algorithm(lattice, np.where(position_counts > 0, 0.0, LOG_ZERO))[-lattice.max_count :]
        is_possible = log_tilings > LOG_ZERO / 2
        log_sums = np.where(is_possible[:, None], self._perturb_log_sums(log_placements), 0)
        log_joint = self._relevance_weights @ log_sums + self.relevances.log_masses[:, None]
        terms = _split_evidence(np.where(is_possible, special.logsumexp(log_joint, axis=2) - log_tilings, np.nan))
        sizes = np.array(REGION_SIDES) / np.sqrt(lattice.site_count)
        coordinates = {
            "count": np.arange(1, lattice.max_count + 1),
            "side": list(REGION_SIDES),
            "region_size": ("side", sizes),
        }
        surface = xr.Dataset({name: (("count", "side"), values) for name, values in terms.items()}, coordinates)
        return surface.dropna("side", how="all")

    @cached_property
    def _relevance_weights(self) -> np.ndarray:
        return self.sums.interpolator.get_relevance_weights(self.relevances.values)

    @cached_property
    def _scale_weights(self) -> np.ndarray:
        return self.sums.interpolator.get_scale_weights(self.size_scales.values)

    def _compute_log_joint(self, log_sums: np.ndarray) -> np.ndarray:
        log_prior = self.relevances.log_masses[:, None] + self.size_scales.log_masses
        return self._relevance_weights @ log_sums @ self._scale_weights.T + log_prior

    def _integrate(self, log_sums: np.ndarray) -> np.ndarray:
        log_joint = self._compute_log_joint(log_sums).reshape(len(log_sums), -1)
        maxima = log_joint.max(axis=1)
        return maxima + np.log(np.exp(np.maximum(log_joint - maxima[:, None], MIN_LOG_MASS)).sum(axis=1))

    def _perturb_log_sums(self, log_placements: np.ndarray) -> np.ndarray:
        """Return the sums as they are, with the fit raised by `DERIVATIVE_STEP`, and with the cost lowered by it."""
        factors = (1, 1), (1 + DERIVATIVE_STEP, 1), (1, 1 - DERIVATIVE_STEP)
        return np.array(list(in_threads(lambda pair: self.sums.compute_log_sums(log_placements, *pair), factors)))


def _split_evidence(log_evidence: Float[np.ndarray, "3 *cells"]) -> dict[str, np.ndarray]:
    """A term's posterior mean is the derivative of the log evidence in a factor on that term.

    What remains is the Kullback-Leibler divergence of the posterior from the prior: the log of the number of hypotheses
    that the data rule out.
    """
    fit, occam_cost = (log_evidence[1:] - log_evidence[0]) / DERIVATIVE_STEP
    hypothesis_cost = fit - occam_cost - log_evidence[0]
    return {"log_evidence": log_evidence[0], "fit": fit, "occam_cost": occam_cost, "hypothesis_cost": hypothesis_cost}
