"""`report.html`: one page that needs no other file, no script and no network."""

import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from bias_bayes.data.cards import card, data_address
from bias_bayes.errors import InputError
from bias_bayes.inference import diagnostics, region_model
from bias_bayes.report import charts, overlays
from bias_bayes.report.figures import figure, rendered
from bias_bayes.results import criteria, findings
from bias_bayes.results.summary import Summary

DPI = 130


def report_html(fit: Summary) -> str:
    """The report that `Fit.save` writes.

    Args:
        fit: A fit that isn't quick.

    Returns:
        A whole page of HTML.
    """
    if fit.quick:
        raise InputError("a quick fit has no report; fit without quick")
    check = getattr(fit, "self_check", None)  # which a `Fit` has
    environment = Environment(
        loader=PackageLoader("bias_bayes.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["number"] = _number
    rows, columns = np.add(fit.observations.frame.shape, 2)
    width = float(np.clip(2.3 * np.sqrt(columns / rows), 2, 6))
    with warnings.catch_warnings():
        # A name in a script that the font lacks is still legible in the page's own text.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support", UserWarning)
        return environment.get_template("page.html").render(
            fit=fit,
            check=check,
            draw=lambda plot, *arguments, **options: _embedded(plot, fit, *arguments, **options),
            charts=charts,
            overlays=overlays,
            findings=findings,
            limits=diagnostics,
            criteria=criteria,
            sensitivity=fit.all_groups.get("sensitivity"),
            current=fit.priors is not None,
            shipped_model=fit.model is region_model,
            draw_tradeoff=lambda: _embedded(charts.plot_tradeoff, fit.get_evidence_by_count_and_size()),
            thumbnail=(width, min(width * rows / columns, 5) + 0.4),
            large=(5.4, float(np.clip(4.4 * rows / columns, 2.2, 6))),
            best=fit.evidence.isel(count=int(fit.evidence["log_evidence"].values.argmax())),
            version=version("bias_bayes"),
        )


def fit_card(fit: Summary) -> str:
    """What a fit shows as in a notebook."""
    pictures = [
        rendered(figure(overlays.plot_design, fit, example=None, size=(3, 2.8)), 80).convert("RGB"),
        rendered(figure(charts.plot_count, fit, size=(4.6, 2.8), evidence=False), 80),
    ]
    title = "Fit" if fit.observations.label is None else f"Fit of {fit.observations.label!r}"
    verdict = "One short chain: convergence isn't checked." if fit.quick else fit.diagnostics.verdict
    return card(title, pictures, [findings.count(fit), verdict, findings.cautions(fit)])


def _embedded(plot: Callable[..., object], *arguments: Any, **options: Any) -> str:
    """The plot as a data address."""
    picture = rendered(figure(plot, *arguments, **options), DPI)
    return data_address(picture.convert("RGB") if plot.__module__ == overlays.__name__ else picture)


def _number(value: Any, digits: int = 1) -> str:
    return f"{float(value):,.{digits}f}".replace("-", "\N{MINUS SIGN}") if np.isfinite(float(value)) else "undefined"
