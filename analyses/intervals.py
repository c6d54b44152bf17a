"""Bootstrap intervals for a sweep, over draws and test images."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from bias_bayes import Task

RESAMPLES = 400


def resampled(results: xr.Dataset, task: Task, score: str = "score") -> xr.DataArray:
    """Percent error and missed, by method, images and resample. Resample 0 is the sweep itself.

    Every method gets the same resamples, and so do tasks that share their test images.
    """
    own = results.sel(task=task.name).isel(image=slice(len(task.test)), rank=slice(task.top))
    generator = np.random.default_rng(zlib.crc32(task.test.pictures[0].digest))
    kinds = [np.flatnonzero((task.objects > 0) == present) for present in (True, False)]
    images = [np.concatenate([generator.choice(kind, len(kind)) for kind in kinds]) for _ in range(RESAMPLES)]
    values = np.full((own.sizes["design"], own.sizes["images"], 1 + RESAMPLES, 2), np.nan)
    for place in np.ndindex(values.shape[:2]):
        draws = np.flatnonzero(np.isfinite(own["error"].values[place]))
        scores, hits = own[score].values[place], own["hit"].values[place] == 1
        chosen = np.random.default_rng(zlib.crc32(task.name.encode())).choice(draws, (RESAMPLES, len(draws)))
        for index, (some, rows) in enumerate(zip([draws, *chosen], [slice(None), *images], strict=True)):
            if len(some):
                values[*place, index] = np.mean([task.errors(scores[draw], hits[draw], rows) for draw in some], axis=0)
    coordinates = {"design": own["design"], "images": own["images"], "measure": ["error", "missed"]}
    return xr.DataArray(100 * values, coordinates, ("design", "images", "resample", "measure"))


def interval(values: xr.DataArray, name: str) -> dict[str, xr.DataArray]:
    low, high = (values.quantile(level, "resample", skipna=False).drop_vars("quantile") for level in (0.025, 0.975))
    return {name: values.isel(resample=0), f"{name}_low": low, f"{name}_high": high}


def summary(results: xr.Dataset, tasks: Sequence[Task], groups: Mapping[str, Sequence[str]], base: str) -> pd.DataFrame:
    """A row for each task and each whole group of tasks. `excess` is the error above that of the method `base`."""
    found = {task.name: resampled(results, task) for task in tasks}
    counts = {task.name: results["regions"].sel(task=task.name, drop=True).mean("draw") for task in tasks}
    for table in (found, counts):
        whole = {group: names for group, names in groups.items() if set(names) <= set(table)}
        table.update({group: sum(table[name] for name in names) / len(names) for group, names in whole.items()})
    rows = {}
    for name, values in found.items():
        error, missed = (values.sel(measure=measure, drop=True) for measure in ("error", "missed"))
        excess = interval(error - error.sel(design=base, drop=True), "excess")
        columns = {**interval(error, "error"), **interval(missed, "missed"), **excess, "regions": counts[name]}
        rows[name] = xr.Dataset(columns).to_dataframe(["design", "images"])
    return pd.concat(rows, names=["task"]).dropna().round(2).reset_index()
