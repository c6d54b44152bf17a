"""Older versions of `posterior.nc`, brought to the current one."""

from typing import Any

import numpy as np
import xarray as xr

from bias_bayes.results import partitions
from bias_bayes.retina import Background, Frame, Retina
from bias_bayes.sites.observations import map_border


def from_version_1(
    groups: dict[str, xr.Dataset], arrays: dict[str, np.ndarray], settings: dict[str, Any], background: Background
) -> None:
    """Bring a file's groups, and the arrays and settings of its group `sample`, to version 2 in place.

    Version 1 held each site's mean fixation, whose fields overlap. They are put back on the maps that they were read
    from. It held no second moments of single fixations, so the means' own stand in for them.
    """
    retina, frame = Retina.model_validate(settings["retina"]), Frame.model_validate(settings["frame"])
    features, border = arrays["features"] - background.mean[retina.map_of_field], map_border(retina)
    maps = np.full((len(features), len(retina.sizes), *np.add(frame.shape, 2 * border), retina.shape[1]), np.nan, "f")
    rows, columns = np.moveaxis(frame.cells[:, None] + retina.offsets + border, -1, 0)
    maps[:, retina.map_of_field, rows, columns] = features
    maps = np.moveaxis(maps, -1, 2).reshape(len(maps), -1, *maps.shape[2:4])
    cells = np.nan_to_num(maps[..., border:-border, border:-border]).reshape(*maps.shape[:2], -1)
    moments = cells @ cells.mT / cells.shape[-1]
    arrays.update(maps=maps, moments=moments.astype("f"))
    settings.update(own_model=False)
    groups["posterior"]["log_evidence"].attrs["long_name"] = "log p(design, data) under the model of release 0.2"


def from_version_2(groups: dict[str, xr.Dataset], settings: dict[str, Any]) -> None:
    """Bring a file's groups and settings to version 3 in place. Its priors, of another model, are kept as data.

    Version 2 did not store its representative design. That was the draw of median count with the least expected Binder
    loss, which counts the pairs of sites that one partition puts in the same region and the other doesn't.
    """
    settings.update(priors=None, earlier_priors=settings["priors"])
    labels = partitions.thin_draws(np.concatenate(groups["partition"]["labels"].values))
    counts = partitions.thin_draws(groups["posterior"]["count"].values.ravel())
    costs = 1 - 2 * partitions.coassignment(labels)
    candidates = labels[counts == np.quantile(counts, 0.5, method="lower")]
    losses = [costs[partitions.get_coassigned(candidate)].sum() for candidate in candidates]
    groups["design"] = xr.Dataset({"labels": ("site", candidates[np.argmin(losses)])})
