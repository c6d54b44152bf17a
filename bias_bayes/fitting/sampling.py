"""From a fit's observations and priors to its groups of draws and evidence."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from bias_bayes.errors import InputError
from bias_bayes.inference import sampler
from bias_bayes.inference.sums import DesignSums
from bias_bayes.maths.logspace import log_mean_exp
from bias_bayes.results import criteria
from bias_bayes.results.predictive import build_predictive_groups, get_drawn_fields
from bias_bayes.results.summary import Summary
from bias_bayes.runtime.process import computing
from bias_bayes.runtime.progress import progress_bar

CHAINS = 4


def check_whole(name: str, value: object, least: int) -> None:
    """Refuse an option that isn't a whole number of at least `least`."""
    if not (isinstance(value, Integral) and least <= int(value) < 2**31):
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}")


@computing()
def sample_posterior[AnyFit: Summary](fit: AnyFit, *, chains: int = CHAINS, draws: int | None = None) -> AnyFit:
    """Return `fit` with new groups."""
    if fit.quick:
        chains, draws = 1, sampler.QUICK_DRAWS
    return _replace_groups(fit, _sample_groups(fit, chains, draws, np.random.default_rng(fit.seed)))


@computing()
def extend_chains[AnyFit: Summary](fit: AnyFit, draws: int) -> AnyFit:
    """Return `fit` with `draws` more in each chain, which come from a new run of NUTS."""
    chain_count, draw_count = fit.posterior["count"].shape
    groups = _sample_groups(fit, chain_count, draws, np.random.default_rng([fit.seed, 1, draw_count]))
    for name, group in groups.items():
        if "draw" in group.dims:
            groups[name] = xr.concat([fit.groups[name], group.assign_coords(draw=group["draw"] + draw_count)], "draw")
    return _replace_groups(fit, groups)


def sample_left_out_predictives(fit: Summary, draws: int, *, progress: bool) -> np.ndarray:
    """Return, by example and draw, its log predictive ratio along a chain that never sees it."""
    fit.need_two_examples()
    folds = []
    for example in progress_bar(range(len(fit.sites)), "leave one out", progress):
        target = sampler.create_target(fit.target.model, DesignSums(fit.sites.exclude_example(example)), fit.count)
        chains = sampler.sample_chains(target, 1, draws, np.random.default_rng([fit.seed, 3, example]))
        fields = get_drawn_fields(fit.sites, chains)
        folds.append(fields.compute_log_predictives(range(example, example + 1))[:, 0])
    return np.array(folds)


def leave_one_out(fit: Summary, draws: int, *, progress: bool) -> Any:
    """`Fit.loo`. The penalty is how far the refits fall below the whole fit's own draws: NaN for a quick fit."""
    pointwise = log_mean_exp(sample_left_out_predictives(fit, draws, progress=progress), axis=1)
    in_sample = np.full(len(pointwise), np.nan)
    if "log_likelihood" in fit.groups:
        in_sample = log_mean_exp(fit.groups["log_likelihood"]["features"].values.reshape(-1, len(pointwise)), axis=0)
    criterion = criteria.Criterion(pointwise, in_sample - pointwise)
    return criteria.build_elpd("loo", criterion, fit.observations.distinct_names, draws, warning=False)


def _sample_groups(
    fit: Summary, chains: int, draws: int | None, generator: np.random.Generator
) -> dict[str, xr.Dataset]:
    drawn = sampler.sample_chains(fit.target, chains, draws, generator)
    groups = sampler.build_groups(fit.sites.lattice, drawn)
    if not fit.quick:
        groups |= build_predictive_groups(fit.sites, drawn, fit.observations.distinct_names, generator, given_data=True)
    return groups


def _replace_groups[AnyFit: Summary](fit: AnyFit, groups: dict[str, xr.Dataset]) -> AnyFit:
    result = replace(fit, groups=groups)
    vars(result).update(sites=fit.sites, sums=fit.sums, target=fit.target)  # these don't depend on the draws
    groups["design"] = result.choose_design()
    return result
