"""Replicated data: ArviZ's predictive groups, and checks of the fields' statistics."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from jaxtyping import Float

from bias_bayes.inference.prediction import DrawnFields, compute_projections
from bias_bayes.inference.sampler import Chains
from bias_bayes.inference.sites import Sites
from bias_bayes.maths import conjugate
from bias_bayes.views.retinas import Retinas

STATISTICS = ("between_regions", "between_images", "kurtosis", "neighbour_correlation")


def get_drawn_fields(sites: Sites, chains: Chains) -> DrawnFields:
    """Return the fields of all chains' designs."""
    return DrawnFields(sites, np.concatenate(chains.designs), np.concatenate(chains.evaluation.values["relevance"]))


def build_predictive_groups(
    sites: Sites, chains: Chains, names: Sequence[str], generator: np.random.Generator, *, given_data: bool
) -> dict[str, xr.Dataset]:
    """Return the groups by example of draws from the posterior, or without `given_data` from the prior."""
    if len(sites) < 2:
        return {}
    shape = chains.designs.shape[:2]
    coordinates = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1]), "image": list(names)}

    def build_group(values: np.ndarray) -> xr.Dataset:
        return xr.Dataset({"features": (tuple(coordinates), values.reshape(*shape, -1))}, coordinates)

    fields = get_drawn_fields(sites, chains)
    replicates = build_group(fields.sample_projections(generator, given_data=given_data))
    if not given_data:
        return {"prior_predictive": replicates}
    return {
        "log_likelihood": build_group(fields.compute_log_predictives(range(len(sites)))),
        "posterior_predictive": replicates,
        "observed_data": xr.Dataset({"features": ("image", compute_projections(sites))}, {"image": list(names)}),
    }


def check_fields(
    retinas: Retinas, relevances: Mapping[str, Float[np.ndarray, " rings"]], generator: np.random.Generator
) -> xr.Dataset:
    """Return `STATISTICS` of one design's fields: observed, and replicated at a "posterior" and a "prior" relevance."""
    fields, is_observed = retinas.fields, retinas.fields.weights > 0
    channel_count = fields.statistics.shape[2]
    statistics = fields.standardized
    # In this basis Ψ is the identity.
    prior = conjugate.NIW(
        np.zeros(channel_count),
        1.0,
        retinas.dof + channel_count + 1,
        retinas.dof[:, None, None] * np.eye(channel_count),
    )
    observed = conjugate.Stats.from_weighted(statistics, fields.weights)
    distributions = {
        "posterior_predictive": conjugate.update(
            prior._replace(kappa=1 / relevances["posterior"][retinas.rings]), observed
        ),
        "prior_predictive": prior._replace(kappa=1 / relevances["prior"][retinas.rings]),
    }
    samples = {
        name: conjugate.sample_observations(niw, fields.weights, generator) for name, niw in distributions.items()
    }
    labels = retinas.masks.argmax(axis=0)
    pairs = np.hstack([[labels[:-1].ravel(), labels[1:].ravel()], [labels[:, :-1].ravel(), labels[:, 1:].ravel()]])
    neighbours = np.unique(pairs[:, pairs[0] != pairs[1]], axis=1)

    def compute_statistics(values: np.ndarray) -> list[float]:
        weights = fields.weights[..., None]
        means = (weights * values).sum(axis=1, keepdims=True) / np.maximum(
            (weights**2).sum(axis=1, keepdims=True), 1e-9
        )
        residuals = (values - weights * means) * is_observed[..., None]
        mean_square = np.mean((weights * means)[is_observed] ** 2)
        if not (residual_dof := np.maximum(is_observed.sum(axis=1) - 1, 0).sum()) or not residuals.any():
            return [mean_square, np.nan, np.nan, np.nan]
        kurtosis = np.mean(residuals[is_observed] ** 4) / np.mean(residuals[is_observed] ** 2) ** 2
        first, second = residuals[neighbours]
        correlation = np.vdot(first, second) / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-12)
        return [mean_square, (residuals**2).sum() / residual_dof / channel_count, kurtosis, correlation]

    variables = {
        name: ("statistic", compute_statistics(values)) for name, values in ({"observed": statistics} | samples).items()
    }
    return xr.Dataset(variables, {"statistic": list(STATISTICS)})
