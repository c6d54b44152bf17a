"""The evidence of regular grids, for a fit's examples and for more of them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bias_bayes.errors import InputError
from bias_bayes.results.designs import compute_design_evidence
from bias_bayes.results.summary import Summary
from bias_bayes.runtime.process import computing
from bias_bayes.views.designs import Design


@computing()
def tradeoff(
    fit: Summary,
    *,
    counts: Sequence[int] = (1, 2, 4, 8, 16, 32, 64),
    shares: Sequence[float] = (0.25, 0.5, 0.75, 1.0),
    images: Sequence[int] | None = None,
) -> xr.Dataset:
    """The evidence of regular grids and of the fit's own design, and its forecast for more images.

    `Fit.get_evidence_by_count_and_size` gives the evidence over all designs. A quick fit is enough for both.

    Args:
        fit: The fit whose examples and priors are used.
        counts: About how many regions each grid has.
        shares: A region's side, as a share of its grid cell's.
        images: The numbers of training images to predict for. By default the fit's own, and 3 and 10 times as many.

    Returns:
        By images, count and share: `log_evidence`, `fit` and `occam_cost` in nats. By count and share, each grid's
        `regions` and `region_size`. The same with the prefix `chosen_` are for `fit.design()`. The attribute `images`
        is the fit's own number.

    Example:
        `tradeoff(fit)["log_evidence"].sel(images=10).to_pandas()`
    """
    example_count = len(fit.sites)
    images = sorted({example_count, *((3 * example_count, 10 * example_count) if images is None else images)})
    if not (len(counts) and len(shares) and min(*counts, *images) >= 1 and 0 < min(shares) <= max(shares) <= 1):
        raise InputError("a trade-off needs counts and images of 1 or more, and shares above 0 and at most 1")

    def forecast_evidence(design: Design) -> xr.Dataset:
        retinas = fit.get_retinas(design)
        rows = [compute_design_evidence(retinas, fit.sites.priors, number / example_count) for number in images]
        terms = {name: ("images", np.array([row[name] for row in rows])) for name in rows[0]}
        return xr.Dataset({**terms, "regions": len(design), "region_size": design.region_size})

    frame = fit.observations.frame
    cells = [[forecast_evidence(Design.lattice(frame, count, share)) for share in shares] for count in counts]
    grids = xr.combine_nested(cells, ["count", "share"]).transpose("images", "count", "share")
    chosen = {f"chosen_{name}": values for name, values in forecast_evidence(fit.design()).items()}
    coordinates = {"images": images, "count": list(counts), "share": list(shares)}
    return grids.assign(chosen).assign_coords(coordinates).assign_attrs(images=example_count)
