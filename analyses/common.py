"""What the analyses share: the benchmark's tasks, its draws, and where results go."""

import argparse
import importlib
import sys
from collections.abc import Collection
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

import bias_bayes as bb
from bias_bayes.data import atomic_write
from bias_bayes.evaluation.tasks import Task

__all__ = [
    "ANIMALS",
    "CARS",
    "CATEGORIES",
    "CELLS",
    "IMAGES",
    "RESULTS",
    "RIGID",
    "Task",
    "count_summary",
    "parser",
    "publish",
    "scene_folder",
    "tool",
    "unseen_priors",
    "with_parts",
]

RESULTS = Path(__file__).parent
CELLS = Path(__file__).with_name("cells")
RIGID = ("faces", "imm-faces", "motorbikes", "airplanes")
ANIMALS = ("dolphin", "elephant", "kangaroo", "flamingo")
CARS = ("uiuc-cars", "uiuc-cars-scale")
CATEGORIES = ("faces", "motorbikes", "airplanes", "uiuc-cars", *ANIMALS)  # the other tasks repeat one of these
IMAGES = (1, 3, 10)


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line whose first argument is the data folder."""
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("data", type=Path, help="the folder that holds tasks.json")
    return made


def with_parts(made: argparse.ArgumentParser, names: Collection[str]) -> argparse.Namespace:
    """The arguments of a command line that ends in the `parts` to run: by default all of `names`."""
    made.add_argument("parts", nargs="*", default=list(names), metavar="|".join(names))
    arguments = made.parse_args()
    if unknown := [name for name in arguments.parts if name not in names]:
        made.error(f"no part is named {unknown[0]!r}")
    return arguments


def publish(name: str, table: pd.DataFrame, *, show: bool = True) -> None:
    """Store a table beside its script, under a name such as "inference/calibration", and print it."""
    with atomic_write(RESULTS / f"{name}.csv", overwrite=True) as path:
        table.to_csv(path, index=False, float_format="%.5g")
    if show:
        print(table.to_string(index=False, float_format="{:.4g}".format))


def tool(tools: Path, name: str) -> ModuleType:
    """One of the peers' modules, from the folder `tools`."""
    sys.path.append(str(tools))
    return importlib.import_module(name)


def scene_folder(data: Path, name: str) -> Path:
    """One set of untouched scenes. They lie beside the data folder."""
    return data.resolve().parent / "scenes" / name


def unseen_priors(task: str) -> "bb.Priors":
    """The priors as learned without this task's category."""
    table = pd.read_csv(RESULTS / "inference/priors.csv", index_col="without")
    return bb.Priors(**table.loc[next(category for category in CATEGORIES if category in task)].to_dict())


def count_summary(fit: "bb.Fit") -> dict[str, float]:
    """The count's mean and 90% interval, with the worst of the diagnostics."""
    found, counts = fit.diagnostics, fit.posterior["count"].values
    low, high = np.quantile(counts, [0.05, 0.95], method="lower")
    return {
        "mean_count": counts.mean(),
        "low": low,
        "high": high,
        "r_hat": np.nanmax(list(found.r_hat.values())),
        "ess": np.nanmin(list(found.ess.values())),
        "diverging": found.diverging,
        "draws": counts.shape[1],
    }
