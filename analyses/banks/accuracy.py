"""The detector banks under the benchmark's protocol.

    python -m analyses.banks.accuracy DATA [dinov2] [pca] [diagnostics]

Cells are kept in `analyses/cells`, so the first two parts resume. Intervals are 95% bootstrap intervals over draws and
test images. `pca` uses the rigid search, for Gabor too. `diagnostics` uses each task's first draw of 3 images.
"""

from itertools import product
from pathlib import Path

import pandas as pd

import bias_bayes as bb
from analyses.common import ANIMALS, CELLS, RIGID, Task, count_summary, parser, publish, with_parts
from analyses.intervals import summary

BANKS = ("gabor", "pca-intensity", "pca-gradient", "dinov2")
DINOV2 = {"dinov2": bb.Method(retina=bb.Retina(bank="dinov2"))}
PCA_TASKS = ("faces", "motorbikes", "airplanes")
PCA = [f"{name}:patch={patch},dimension={kept}" for name, patch, kept in product(BANKS[1:3], (7, 11, 15, 21), (15, 25))]


def dinov2(data: Path) -> pd.DataFrame:
    tasks = [Task.load(data, name) for name in RIGID + ANIMALS]
    results = bb.sweep(tasks, DINOV2, cells=CELLS)
    table = summary(results, tasks, {"rigid": RIGID, "animals": ANIMALS, "all": RIGID + ANIMALS}, "dinov2")
    return table.drop(columns=["design", "excess", "excess_low", "excess_high"])


def pca(data: Path) -> pd.DataFrame:
    tasks = [Task.load(data, name) for name in PCA_TASKS]
    methods = {bank: bb.Method(retina=bb.Retina(bank=bank), rigid=True) for bank in ("gabor", *PCA)}
    return summary(bb.sweep(tasks, methods, images=(3,), cells=CELLS), tasks, {"all": PCA_TASKS}, "gabor")


def diagnostics(data: Path) -> pd.DataFrame:
    """Of default fits. Gabor's are in `convergence.csv`."""
    rows = []
    for bank, task in product(BANKS[:0:-1], [Task.load(data, name) for name in ("faces", "elephant")]):
        fit = bb.fit(task.draws(3)[0], background=task.background, bank=bank, progress=False)
        sites = len(fit.observations.frame.cells)
        rows.append({"bank": bank, "task": task.name, "sites": sites, **count_summary(fit), "converged": fit.converged})
    return pd.DataFrame(rows)


PARTS = {part.__name__: part for part in (dinov2, pca, diagnostics)}


def main() -> None:
    arguments = with_parts(parser(__doc__), PARTS)
    for name in arguments.parts:
        publish(f"banks/{name}", PARTS[name](arguments.data))


if __name__ == "__main__":
    main()
