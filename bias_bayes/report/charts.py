"""Charts of a fit's posterior and of a test's errors."""

from typing import Protocol

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bias_bayes.errors import InputError
from bias_bayes.maths.roc import Roc
from bias_bayes.report.figures import BLUE, GREY, ORANGE, plot
from bias_bayes.results.criteria import by_example
from bias_bayes.results.findings import shortened
from bias_bayes.results.summary import Summary

NAMED = 16  # the most images whose names fit along an axis
FAR = 30  # nats below the best count, past which a count would only flatten the curve near the best


class Evaluated(Protocol):
    """What `bias_bayes.evaluate` gives."""

    @property
    def roc(self) -> Roc | None: ...


@plot
def plot_count(axes: Axes, fit: Summary, *, evidence: bool = True) -> None:
    """The share of draws at each count, beside the posterior that the evidence implies and the prior.

    Args:
        fit: The fit. A quick one, or one of a fixed count, shows only its draws.
        evidence: Add those two lines.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    shares = fit.count_probabilities
    axes.bar(shares["count"], shares, 0.85, color=BLUE, label="draws")
    if evidence and count_is_open(fit):
        implied = fit.evidence
        axes.plot(implied["count"], implied["probability"], color=ORANGE, label="from the evidence")
        axes.plot(implied["count"], np.exp(implied["log_prior"]), "--", color=GREY, label="prior")
        axes.legend(frameon=False)
        axes.set_ylim(0, 1.25 * float(max(shares.max(), implied["probability"].max())))  # the prior may peak far higher
    _over_count(axes, "probability", fit.posterior["count"])


@plot
def plot_evidence(axes: Axes, fit: Summary) -> None:
    """Each count's log Bayes factor against the best count.

    Args:
        fit: A fit that isn't quick.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    evidence = fit.evidence
    values = evidence["log_bayes_factor"]
    axes.plot(evidence["count"], values, ".-", color=BLUE, markersize=4)
    _over_count(axes, "log Bayes factor (nats)", evidence["count"][values > -FAR])
    if values.min() < -FAR:
        axes.set_ylim(-FAR, 2)


@plot
def plot_evidence_split(axes: Axes, fit: Summary) -> None:
    """The log evidence of each count, as the fields' fit less their Occam cost and the cost of the hypotheses.

    Args:
        fit: A fit that isn't quick.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    evidence = fit.evidence
    parts = {
        "fit": ("fit", BLUE),
        "occam_cost": ("Occam cost", ORANGE),
        "hypothesis_cost": ("hypothesis cost", GREY),
        "log_evidence": ("evidence", "black"),
    }
    for name, (label, colour) in parts.items():
        if name in evidence:
            axes.plot(evidence["count"], evidence[name], ".-", color=colour, markersize=4, label=label)
    axes.legend(frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    _over_count(axes, "nats")


@plot
def plot_sensitivity(axes: Axes, fit: Summary, sensitivity: xr.Dataset | None = None) -> None:
    """The count's distribution function under other priors: black for the fit's own, dotted where truncated.

    Args:
        fit: The fit.
        sensitivity: What `fit.sensitivity` gives; by default that of the prior on the count.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    found = fit.sensitivity() if sensitivity is None else sensitivity
    columns = (found[name].values for name in ("factor", "truncated", "probability"))
    for factor, truncated, shares in zip(*columns, strict=True):
        colour = "black" if factor == 1 else colormaps["coolwarm"](0.5 + np.tanh(np.log2(factor)) / 2)
        axes.plot(found["count"], shares.cumsum(), ":" if truncated else "-", color=colour, label=f"× {factor:g}")
    axes.legend(frameon=False, title="prior")
    _over_count(axes, "probability of at most so many", fit.posterior["count"])


@plot
def plot_waic(axes: Axes, fit: Summary) -> None:
    """How well the other images' regions predict each image. One far below the rest may be badly boxed.

    Args:
        fit: A fit of two or more images that isn't quick.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    fit.waic()  # says why, where there is none
    features = fit.groups["log_likelihood"]["features"]
    values, names = by_example(features).pointwise, features["image"].values
    places = np.arange(1, len(values) + 1)
    axes.barh(places, values, color=np.where(values < 0, ORANGE, BLUE))
    axes.axvline(0, color=GREY, linewidth=0.8)
    if len(names) <= NAMED:
        axes.set_yticks(places, [shortened(name) for name in names], parse_math=False)
    else:
        axes.set_ylabel("example")
    axes.set(xlabel="log predictive density (nats above no shared layout)", ylim=(len(values) + 0.6, 0.4))


@plot
def plot_relevance(axes: Axes, fit: Summary) -> None:
    """By ring, the posterior median and 90% interval of the relevance λ.

    Args:
        fit: The fit.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    relevance = fit.posterior["relevance"]
    low, median, high = relevance.quantile(
        [0.05, 0.5, 0.95], [axis for axis in relevance.dims if axis != "ring"]
    ).values
    axes.errorbar(relevance["ring"], median, [median - low, high - median], fmt="o", color=BLUE, capsize=3)
    axes.set(xlabel="ring", ylabel="relevance", xticks=relevance["ring"], ylim=(0, None))


@plot
def plot_trace(axes: Axes, fit: Summary, name: str = "count") -> None:
    """One scalar of the posterior by draw, a line for each chain.

    Args:
        fit: The fit.
        name: A variable of `fit.posterior`.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    scalars = [str(key) for key, values in fit.posterior.items() if values.ndim == 2]
    if name not in scalars:
        raise InputError(f"the posterior has no scalar {name!r}; it has {', '.join(scalars)}")
    axes.plot(fit.posterior[name].transpose("draw", "chain"), linewidth=0.7, alpha=0.8)
    axes.set(xlabel="draw", ylabel=name.replace("_", " "))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    if name == "count":
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))


@plot
def plot_roc(axes: Axes, evaluation: Evaluated) -> None:
    """Hits against false alarms over all thresholds, with the point of equal error.

    Args:
        evaluation: What `bias_bayes.evaluate` gives.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    if (roc := evaluation.roc) is None:
        raise InputError("a ROC curve needs images with the object and images without it")
    error = roc.equal_error_rate
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="chance")
    axes.plot(roc.false_alarms, roc.hits, color=BLUE, label=f"AUC {roc.auc:.3f}")
    axes.plot(error, 1 - error, "o", color=ORANGE, label=f"equal error rate {error:.1%}")
    axes.set(xlabel="share of other images accepted", ylabel="share of the object's images accepted", aspect="equal")
    axes.legend(frameon=False, loc="lower right")


def count_is_open(fit: Summary) -> bool:
    """Whether the count was free, and its evidence is known at more than one value."""
    return not (fit.quick or fit.count) and fit.evidence.sizes["count"] > 1


def _over_count(axes: Axes, quantity: str, shown: xr.DataArray | None = None) -> None:
    """Label the axes, and narrow them to the counts to be `shown`."""
    axes.set(xlabel="number of regions", ylabel=quantity)
    if shown is not None:
        margin = 2 + 0.2 * float(shown.max() - shown.min())
        axes.set_xlim(max(float(shown.min()) - margin, 0), float(shown.max()) + margin)
    axes.xaxis.set_major_locator(MaxNLocator(8, integer=True, steps=(1, 2, 5), min_n_ticks=1))


@plot
def plot_tradeoff(axes: Axes, tradeoff: xr.Dataset, quantity: str = "log_evidence") -> None:
    """The trade-off: the evidence by count, with a line for each region size.

    Args:
        tradeoff: What `Fit.get_evidence_by_count_and_size` gives for all designs, or `bias_bayes.tradeoff` for grids.
        quantity: "log_evidence", or one of its terms.
        axes: Where to draw; by default in a new figure of pyplot.

    Returns:
        The axes.
    """
    if quantity not in tradeoff:
        raise InputError(f"quantity must be one of {', '.join(map(str, tradeoff.data_vars))}, not {quantity!r}")
    if "side" in tradeoff.dims:
        title = "Region's side, in sites"
        lines = {f"{side}": (tradeoff["count"], tradeoff[quantity].sel(side=side)) for side in tradeoff["side"].values}
    else:
        title, grids = "Region's side, in grid cells", tradeoff.sel(images=tradeoff.attrs["images"])
        lines = {
            f"{share:g}": (line["regions"], line[quantity])
            for share in grids["share"].values
            for line in [grids.sel(share=share)]
        }
        chosen = grids["chosen_regions"], grids[f"chosen_{quantity}"]
        axes.plot(*chosen, "*", color=ORANGE, markersize=14, clip_on=False, zorder=3, label="inferred")
    for colour, (label, line) in zip(colormaps["viridis"](np.linspace(0, 0.9, len(lines))), lines.items(), strict=True):
        axes.plot(*line, ".-", color=colour, markersize=3, label=label)
    axes.set(xscale="log", xlabel="number of regions", ylabel=f"{quantity.replace('_', ' ')} (nats)")
    ticks = 2 ** np.arange(int(np.log2(tradeoff["count"].values.max())) + 1)
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.legend(frameon=False, title=title, ncols=2, fontsize="small", title_fontsize="small")
