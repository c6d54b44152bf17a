"""How far the count and the size rest on the priors and on the model's constants."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import special

from bias_bayes.errors import InputError
from bias_bayes.inference.counts import compute_log_count_prior
from bias_bayes.inference.evidence import Quadrature
from bias_bayes.inference.priors import LIMITS, Priors
from bias_bayes.inference.sites import Sites
from bias_bayes.inference.sums import DesignSums
from bias_bayes.runtime.threads import in_threads
from bias_bayes.sites.observations import Observations

SCALED_VARIABLES = ("count", "size_scale", "relevance")
PRIOR_CONSTANTS = ("concentration_shape", "size_spread", "relevance_spread")
DATA_CONSTANTS = ("size_variation", "dof", "scale_matrix", "agreement_median", "floor", "example_floor", "shift")
MAX_CHANGE = 0.1  # of a posterior mean under a halved or doubled constant, without a caution
SIZE_DRAWS = 200  # designs behind each mean size
MAX_LIMIT_PROBABILITY = 0.05  # of the frame's greatest count, above which the posterior is truncated


def compute_sensitivity(
    observations: Observations, quadrature: Quadrature, count: int | None, name: str, factors: Sequence[float]
) -> xr.Dataset:
    """Return the dataset of `Fit.sensitivity`."""
    if name not in (names := SCALED_VARIABLES + PRIOR_CONSTANTS + DATA_CONSTANTS):
        raise InputError(f"prior must be one of {', '.join(map(repr, names))}, not {name!r}")
    lattice = quadrature.sums.lattice
    counts = np.arange(1, lattice.max_count + 1)

    def summarize_posterior(factor: float) -> xr.Dataset:
        changed, priors, is_clipped = _scale_prior(observations, quadrature, name, factor)
        log_prior = compute_log_count_prior(priors, lattice, factor if name == "count" else 1)
        if count is not None:
            log_prior = np.where(counts == count, 0, -np.inf)
        probabilities = special.softmax(log_prior + changed.log_evidence)
        drawn_counts = 1 + probabilities.cumsum()[:-1].searchsorted((np.arange(SIZE_DRAWS) + 0.5) / SIZE_DRAWS)
        sizes = changed.sample_region_sizes(drawn_counts, np.random.default_rng(0))
        variables = {
            "prior_mean": np.exp(log_prior) @ counts,
            "posterior_mean": probabilities @ counts,
            "region_size": sizes.mean(),
            "region_size_error": sizes.std() / np.sqrt(SIZE_DRAWS),
            "truncated": is_clipped or (count is None and probabilities[-1] > MAX_LIMIT_PROBABILITY),
            "probability": ("count", probabilities),
        }
        return xr.Dataset(variables, {"count": counts})

    return xr.concat(list(in_threads(summarize_posterior, factors)), "factor").assign_coords(factor=list(factors))


def tabulate_sensitivity(observations: Observations, quadrature: Quadrature, count: int | None) -> xr.Dataset:
    """Return the sensitivity by `prior`, with each that the fit uses halved, as it is, and doubled."""
    priors = quadrature.sums.sites.priors
    is_unused = {
        "count": count is not None,
        "concentration_shape": priors.partition != "dp" or priors.concentration is not None,
        "size_spread": priors.size_scale is not None,
        "relevance_spread": priors.relevance is not None,
        "scale_matrix": priors.scale_matrix is None,
    }
    names = [name for name in SCALED_VARIABLES + PRIOR_CONSTANTS + DATA_CONSTANTS if not is_unused.get(name)]
    baseline = compute_sensitivity(observations, quadrature, count, "count", [1])
    tables = [compute_sensitivity(observations, quadrature, count, name, (0.5, 2)) for name in names]
    table = xr.concat([xr.concat([baseline, table], "factor") for table in tables], "prior")
    return table.drop_dims("count").assign_coords(prior=names).sortby("factor")


def describe_sensitivity(table: xr.Dataset) -> list[str]:
    """Return a clause each for the count and the size, if it rests on a constant of `tabulate_sensitivity`."""
    notes = []
    for variable, quantity in (("posterior_mean", "count"), ("region_size", "size")):
        changes = abs(table[variable] / table[variable].sel(factor=1) - 1)
        noise = 3 * table["region_size_error"] / table["region_size"] * (quantity == "size")
        changes = changes.where(changes > MAX_CHANGE + noise, 0).max("factor")
        if changes.max() > 0:
            name = changes.idxmax("prior").item()
            subject = f"the {name.replace('_', ' ')}'s prior" if name in SCALED_VARIABLES else name
            notes.append(f"the {quantity} moves by {changes.max().item():.0%} if {subject} is halved or doubled")
    return notes


def _scale_prior(
    observations: Observations, quadrature: Quadrature, name: str, factor: float
) -> tuple[Quadrature, Priors, bool]:
    """Return the posterior and the priors with one of them scaled, and whether its range clipped it."""
    sums = quadrature.sums
    priors = sums.sites.priors
    if name == "size_scale":
        return replace(quadrature, size_scales=quadrature.size_scales.scale(factor)), priors, False
    if name == "relevance":
        return replace(quadrature, relevances=quadrature.relevances.scale(factor)), priors, False
    if name == "count" or factor == 1:
        return quadrature, priors, False
    if getattr(priors, name) is None:
        raise InputError(f"prior={name!r} needs a fit whose priors give {name}; this one pools it from the examples")
    value, limit = factor * np.array(getattr(priors, name)), LIMITS.get(name, (0, np.inf))[1]
    priors = replace(priors, **{name: np.minimum(value, 0.99 * limit).tolist()})
    if name in DATA_CONSTANTS:
        sums = DesignSums(Sites.from_observations(observations, priors), sums.uses_data)
    return Quadrature.from_priors(sums, priors), priors, bool((value >= limit).any())
