"""WAIC and leave-one-out, as ArviZ's `ELPDData`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from jaxtyping import Float

from bias_bayes.maths.logspace import log_mean_exp

MAX_POINTWISE_VARIANCE = 0.4  # above this WAIC is unreliable (Vehtari, Gelman and Gabry 2017)


class Criterion(NamedTuple):
    """By example: its expected log predictive ratio, and the penalty for having been seen, in nats."""

    pointwise: Float[np.ndarray, " examples"]
    penalty: Float[np.ndarray, " examples"]


def by_example(log_likelihood: xr.DataArray) -> Criterion:
    """The terms of the widely applicable information criterion (Watanabe 2010), on the log scale."""
    values = log_likelihood.values.reshape(-1, log_likelihood.sizes["image"])
    penalty = values.var(axis=0)
    return Criterion(log_mean_exp(values, axis=0) - penalty, penalty)


def waic(log_likelihood: xr.DataArray) -> Any:
    """WAIC, with its `warning` set if any example's variance exceeds `MAX_POINTWISE_VARIANCE`."""
    criterion = by_example(log_likelihood)
    draw_count = log_likelihood.size // log_likelihood.sizes["image"]
    is_unreliable = bool(criterion.penalty.max() > MAX_POINTWISE_VARIANCE)
    return build_elpd("waic", criterion, log_likelihood["image"].values, draw_count, warning=is_unreliable)


def build_elpd(
    kind: str, criterion: Criterion, names: Sequence[str] | np.ndarray, draw_count: int, *, warning: bool
) -> Any:
    """Return ArviZ's result of the `kind` "waic" or "loo". It has a class for the second, which `az.compare` checks."""
    from arviz_stats.utils import ELPDData, ELPDDataLOO

    pointwise = criterion.pointwise
    return (ELPDDataLOO if kind == "loo" else ELPDData)(
        elpd=float(pointwise.sum()),
        se=float(np.sqrt(len(pointwise) * pointwise.var(ddof=1))),
        p=float(criterion.penalty.sum()),
        n_samples=draw_count,
        n_data_points=len(names),
        scale="log",
        warning=warning,
        good_k=np.nan,
        elpd_i=xr.DataArray(pointwise, {"image": list(names)}, name=f"{kind}_i"),
    )
