"""Learn the priors' defaults across categories, from training rows alone.

    python -m analyses.inference.learn_priors DATA

Each row of the table holds the priors as learned without one category, and the row "all" holds the shipped defaults.
The recognition tables fit each task under the row that didn't see it. The script starts from `START`, so its result
does not depend on the current defaults.

- The priors on the relevance and the size scale have the moments of the posterior medians at 3 and 10 images.
- The priors on the count maximize the marginal likelihood of those fits whose examples share a layout.
- `agreement_median` is the median of what those fits measure between pairs of examples.
- Each other constant keeps its starting value, unless an alternative has less held-out error by two standard errors.

Copy the row "all" into `Priors`, and then rerun every other table.
"""

from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special, stats

import bias_bayes as bb
from analyses.common import CATEGORIES, IMAGES, parser, publish
from analyses.inference.held_out_rows import HeldOutRows
from bias_bayes.inference.counts import compute_log_count_prior
from bias_bayes.inference.evidence import Quadrature
from bias_bayes.inference.lattice import Lattice
from bias_bayes.views.training import compute_site_filter

START = bb.Priors(
    concentration_shape=2.0,
    concentration_rate=0.22,
    size_median=0.07,
    size_spread=1.0,
    size_variation=0.7,
    relevance_median=0.12,
    relevance_spread=1.0,
    dof=300.0,
    agreement_median=0.3,
    floor=0.05,
    example_floor=0.6,
    shift=0.55,
    covariance_weight=2.0,
    texture_dof=40.0,
    texture_rate=0.015,
    texture_floor=0.15,
)
ALTERNATIVES = {
    "dof": 60.0,
    "floor": 0.15,
    "example_floor": 1.2,
    "shift": 0.75,
    "covariance_weight": 0.5,
    "texture_rate": 0.008,  # a higher one moves boxes to parts of an object, which these errors can't show
    "texture_floor": 0.4,
}
DRAW_COUNT = 2


@dataclass
class Measurements:
    """One category's fits to 3 and 10 images, and the change in its log held-out error under each alternative."""

    moments: list[dict[str, float]] = field(default_factory=list)
    count_evidence: list[tuple[Lattice, np.ndarray]] = field(default_factory=list)
    error_changes: dict[str, float] = field(default_factory=dict)


def measure_agreement(fit: bb.Fit) -> float:
    """Return the fraction of one example's filter that another reproduces, without its prior."""
    example_count = len(fit.sites)
    reliability = compute_site_filter(fit.design(), fit.sites, fit.observations, fit.relevance.values).reliability
    agreement = reliability / (example_count - (example_count - 1) * reliability)
    return (example_count * agreement - START.agreement_median) / (example_count - 1)


def measure_category(data: Path, category: str) -> Measurements:
    rows, measurements = HeldOutRows.of(data, category), Measurements()
    recognizers, draws = [], []
    for images, draw, fit in rows.fits(IMAGES, DRAW_COUNT, START):
        if images > 1:
            medians = fit.posterior[["relevance", "size_scale"]].median()
            moments = {name: float(np.log(value)) for name, value in medians.items()}
            measurements.moments.append(moments | {"agreement": measure_agreement(fit)})
        if fit.count_is_informed:
            measurements.count_evidence.append(
                (fit.sites.lattice, Quadrature.from_priors(fit.sums, START).log_evidence)
            )
        for changed in [
            fit,
            *(fit.with_priors(replace(START, **{name: value})) for name, value in ALTERNATIVES.items()),
        ]:
            views = changed.views_of(changed.design(), threshold=False).model_copy(update={"stretch": 0.0})
            recognizers.append(bb.Recognizer(views, rigid=True))
            draws.append(draw)
    # One point is added, so that a category with almost no errors doesn't decide.
    log_errors = np.log1p(rows.errors(recognizers, draws)).reshape(-1, 1 + len(ALTERNATIVES)).mean(axis=0)
    measurements.error_changes = dict(zip(ALTERNATIVES, log_errors[1:] - log_errors[0], strict=True))
    return measurements


def learn_priors(categories: list[Measurements]) -> dict[str, float]:
    moments = pd.DataFrame([row for category in categories for row in category.moments])
    count_evidence = [pair for category in categories for pair in category.count_evidence]

    def compute_log_marginal(changes: dict[str, object]) -> float:
        priors = replace(START, **changes)
        return sum(
            special.logsumexp(compute_log_count_prior(priors, lattice) + values) for lattice, values in count_evidence
        )

    gammas = product((1.0, 2.0, 4.0), np.geomspace(3, 30, 21))
    process = max(
        ({"concentration_shape": shape, "concentration_rate": shape / mean} for shape, mean in gammas),
        key=compute_log_marginal,
    )
    finite = max(
        ({"partition": "finite", "mean_count": float(mean)} for mean in range(2, 41)), key=compute_log_marginal
    )
    changes = pd.DataFrame([category.error_changes for category in categories])
    is_better = changes.mean() < -2 * stats.sem(changes)
    return {
        **process,
        "mean_count": finite["mean_count"],
        "size_median": np.exp(moments["size_scale"].mean()),
        "size_spread": moments["size_scale"].std(),
        "relevance_median": np.exp(moments["relevance"].mean()),
        "relevance_spread": moments["relevance"].std(),
        "agreement_median": moments["agreement"].median(),
        **{name: value if is_better[name] else getattr(START, name) for name, value in ALTERNATIVES.items()},
    }


def main() -> None:
    data = parser(__doc__).parse_args().data
    measurements = {category: measure_category(data, category) for category in CATEGORIES}
    print(pd.DataFrame({name: category.error_changes for name, category in measurements.items()}).round(3))
    rows = {
        excluded: learn_priors([category for name, category in measurements.items() if name != excluded])
        for excluded in ("all", *CATEGORIES)
    }
    publish(
        "inference/priors", pd.DataFrame(rows).T.map(lambda value: float(f"{value:.2g}")).reset_index(names="without")
    )


if __name__ == "__main__":
    main()
