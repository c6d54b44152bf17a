"""Fits of the same examples, ranked by a score that is valid across them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from bias_bayes.errors import InputError
from bias_bayes.fitting import sampling
from bias_bayes.fitting.fit import Fit
from bias_bayes.fitting.folds import cross_validated_search
from bias_bayes.maths.logspace import log_mean_exp
from bias_bayes.runtime.process import computing

Score = Literal["log_marginal_likelihood", "loo", "held_out"]
# These numbers of `Priors` say what the data are, or how much they count, so densities don't compare across them.
DATA_CONSTANTS = (
    "dof",
    "scale_matrix",
    "agreement_median",
    "floor",
    "example_floor",
    "shift",
    "texture_rate",
    "texture_floor",
)
LOO_DRAWS, LOO_BATCHES = 100, 5


class _Estimate(NamedTuple):
    """A score with its Monte Carlo standard error, and its terms by example if it is a sum of them."""

    score: float
    error: float
    pointwise: np.ndarray | None = None


@computing()
def compare(fits: Mapping[str, Fit], *, score: Score | None = None, progress: bool = True) -> pd.DataFrame:
    """Rank fits of the same examples: under other priors, mixtures, models, retinas or banks.

    Args:
        fits: Two or more, by name.
        score: By default the first of these that is valid for all the fits.
            "log_marginal_likelihood" needs full fits of the same observations, which means one retina, background and
            alignment, and the same `dof`, `scale_matrix`, `agreement_median`, `shift`, floors and `texture_rate`.
            "loo" is `Fit.loo`. It needs the same, but takes quick fits too.
            "held_out" is the sum over the examples of `Fit.held_out`, which needs only the same background images.
        progress: Show bars.

    Returns:
        A row for each fit, best first. The first column is the score in nats, under its own name, and `error` is its
        Monte Carlo standard error. `difference` is from the best. `difference_error` is the standard error of that: by
        Monte Carlo for the marginal likelihood, and otherwise over the examples. `chains` says whether the fit
        converged, or what is wrong with it.

    Raises:
        InputError: With the cause, if the score isn't valid for these fits, or none is.

    Example:
        `compare({"gabor": fit("train.csv"), "pca": fit("train.csv", bank="pca-gradient")})`
    """
    if not (isinstance(fits, Mapping) and len(fits) > 1 and all(isinstance(fit, Fit) for fit in fits.values())):
        raise InputError("compare takes two or more fits by name, as in {'first': fit, 'second': other}")
    if score not in (None, *_ESTIMATORS):
        raise InputError(f"score must be one of {', '.join(map(repr, _ESTIMATORS))}, not {score!r}")
    (first, reference), *others = fits.items()
    for chosen in [score] if score else list(_ESTIMATORS):
        obstacles = ((name, _obstacle(chosen, reference, fit)) for name, fit in others)
        if not (
            refusals := [f"{first!r} and {name!r} don't compare by {chosen}: {why}" for name, why in obstacles if why]
        ):
            break
    else:
        raise InputError(refusals[0])
    estimates = {name: _ESTIMATORS[chosen](fit, progress) for name, fit in fits.items()}
    ranked = sorted(estimates, key=lambda name: -estimates[name].score)
    rows = [_row(estimates[name], estimates[ranked[0]], fits[name]) for name in ranked]
    return pd.DataFrame(
        rows, pd.Index(ranked, name="fit"), [chosen, "error", "difference", "difference_error", "chains"]
    )


def best_bank(candidates: Sequence[Callable[[], Fit]], *, progress: bool) -> Fit:
    """The fit with the best score, and the scores in its recipe. A tie goes to the earlier one.

    The score is the held-out one, if an example can be left out, plus the bank's `head_start`. Only the first
    candidate may have one, so the others aren't even made once a score reaches 0, which is the most that they can get.
    """
    if len(candidates) == 1:
        return candidates[0]()
    fits, scores = {}, dict[str, float]()
    for candidate in candidates:
        if max(scores.values(), default=-np.inf) >= 0:
            break
        bank = (fit := candidate()).observations.retina.bank
        held_out = float(_searched(fit, progress=progress).sum()) if len(fit.observations.distinct) > 1 else 0.0
        fits[bank.name], scores[bank.name] = fit, held_out + bank.head_start
    best = fits[max(scores, key=scores.__getitem__)]
    return replace(best, recipe=best.recipe and replace(best.recipe, bank_scores=scores))


def _searched(fit: Fit, *, designs: int = 1, progress: bool) -> xr.DataArray:
    """The `log_probability` of `Fit.held_out`, which needs neither the fit's own posterior nor its thresholds."""
    return cross_validated_search(fit, fit.recipe, fit.scenes, designs=designs, progress=progress)["log_probability"]


def _row(own: _Estimate, best: _Estimate, fit: Fit) -> tuple[float, float, float, float, str]:
    spread = 0.0 if own is best else float(np.hypot(own.error, best.error))
    if own.pointwise is not None and best.pointwise is not None:
        spread = float(np.sqrt(len(own.pointwise) * np.var(own.pointwise - best.pointwise, ddof=1)))
    return own.score, own.error, own.score - best.score, spread, "; ".join([fit.state, *fit.diagnostics.faults])


def _obstacle(score: str, first: Fit, second: Fit) -> str | None:
    """Why this score isn't valid across two fits, if it isn't."""
    if first.priors is None or second.priors is None:
        return "one was made by release 0.3 or earlier; fit its examples again"
    one, other = first.observations, second.observations
    same_data = one.retina == other.retina and np.array_equal(one.maps, other.maps, equal_nan=True)
    images = [[(row.digest, row.boxes) for row in fit.recipe.marked] if fit.recipe else [] for fit in (first, second)]
    if not (same_data or images[0] == images[1] != []):
        return "they were fitted to different images or boxes, or in another order"
    if score == "held_out":
        scenes = [[scene.digest for scene in fit.background_scenes()] for fit in (first, second)]
        return None if scenes[0] == scenes[1] else "they have different background images to be searched"
    if not (same_data and np.array_equal(one.background.covariance, other.background.covariance)):
        return "their retinas, backgrounds or alignments differ, so their densities are of different data"
    if changed := [name for name in DATA_CONSTANTS if getattr(first.priors, name) != getattr(second.priors, name)]:
        return f"their priors differ in {changed[0]}, which changes the data or their weight"
    if first.given is not None or second.given is not None:
        return "it scores the inferred regions, and not a teacher's"
    return "a quick fit has none" if score == "log_marginal_likelihood" and (first.quick or second.quick) else None


def _marginal(fit: Fit, progress: bool) -> _Estimate:
    return _Estimate(*fit.log_marginal_likelihood)


def _loo(fit: Fit, progress: bool) -> _Estimate:
    ratios = sampling.sample_left_out_predictives(fit, LOO_DRAWS, progress=progress)
    pointwise, batches = (
        log_mean_exp(ratios, axis=1),
        log_mean_exp(ratios.reshape(len(ratios), LOO_BATCHES, -1), axis=2),
    )
    return _Estimate(float(pointwise.sum()), float(np.sqrt(batches.var(axis=1, ddof=1).sum() / LOO_BATCHES)), pointwise)


def _held_out(fit: Fit, progress: bool) -> _Estimate:
    found = _searched(fit, designs=2, progress=progress)
    variance = found.groupby("fold").sum().var("design", ddof=1).sum() / found.sizes["design"]
    pointwise = found.mean("design").values
    return _Estimate(float(pointwise.sum()), float(np.sqrt(variance)), pointwise)


_ESTIMATORS = {"log_marginal_likelihood": _marginal, "loo": _loo, "held_out": _held_out}
