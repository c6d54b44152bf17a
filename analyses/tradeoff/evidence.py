"""Does the evidence rank how well designs recognize? Five tasks at 3 and 10 images, under priors that didn't see them.

    python -m analyses.tradeoff.evidence DATA [designs] [summary]

designs  measures, on every third test image, the error and the separation d′ of the best design of each count and side,
         and of 20 random designs of 4 regions
summary  correlates them with the evidence, and draws docs/tradeoff.png

d′ is the difference between the mean best scores of the images with and without the object, over their pooled standard
deviation. The cars' test images all have one, so there the second group is the best false detections.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from scipy import stats

import bias_bayes as bb
from analyses.common import RESULTS, RIGID, Task, parser, publish, unseen_priors, with_parts
from bias_bayes.inference.sampler import get_labels
from bias_bayes.inference.sums import DesignSums

TASKS = (*RIGID, "uiuc-cars")
IMAGES = (3, 10)
COUNTS = (1, 2, 4, 8, 16, 32)
SIDES = (1, 2, 3, 4, 6)
RANDOM_COUNT = 4
RANDOM_DESIGN_COUNT = 20
TEST_STRIDE = 3


def list_designs(fit: bb.Fit) -> Iterator[tuple[dict[str, object], bb.Design]]:
    surface, generator = fit.get_evidence_by_count_and_size(), np.random.default_rng(0)
    sums = DesignSums(replace(fit.sites, priors=replace(fit.sites.priors, size_variation=0.01)))  # which fixes the side
    for count, side in product(COUNTS, SIDES):
        if side in surface["side"] and (cell := surface.sel(count=count, side=side))["log_evidence"].notnull():
            best = sums.find_best_design(count, fit.relevance[0].item(), cell["region_size"].item())
            row = {"kind": "best", "count": count, "side": side, "evidence": cell["log_evidence"].item()}
            yield row, bb.Design.from_labels(*get_labels(sums.lattice, best[None])[:, 0])
    for _ in range(RANDOM_DESIGN_COUNT):
        design = bb.Design.scattered(fit.observations.frame, generator.choice(SIDES, RANDOM_COUNT) ** 2, generator)
        yield (
            {"kind": "random", "count": RANDOM_COUNT, "evidence": fit.design_evidence(design)["log_evidence"].item()},
            design,
        )


def compute_separation(task: Task, scores: np.ndarray, hits: np.ndarray) -> float:
    if task.rule == "image":
        positive, negative = scores[task.objects > 0, 0], scores[task.objects == 0, 0]
    else:
        positive, negative = scores[hits], np.where(hits, -np.inf, scores).max(axis=1)
        negative = negative[np.isfinite(negative)]
    return float((positive.mean() - negative.mean()) / np.sqrt((positive.var() + negative.var()) / 2))


def designs(data: Path) -> pd.DataFrame:
    rows = []
    for task, images in product([Task.load(data, name) for name in TASKS], IMAGES):
        task = replace(task, test=task.test[::TEST_STRIDE])
        fit = bb.Method(priors=unseen_priors(task.name)).fit(task, task.draws(images)[0], 0, {})
        descriptions, candidates = zip(*list_designs(fit), strict=True)
        views = [fit.views_of(design, threshold=False).model_copy(update={"stretch": 0.0}) for design in candidates]
        recognizers = [bb.Recognizer(design_views, rigid=True) for design_views in views]
        results = zip(*bb.detect_together(recognizers, task.test.pictures, task.sizes, top=task.top), strict=True)
        for description, detections in zip(descriptions, results, strict=True):
            scores, hits = task.judge(detections)
            figures = {
                "separation": compute_separation(task, scores, hits),
                "error": 100 * task.errors(scores, hits)[0],
            }
            rows.append({"task": task.name, "images": images, **description, **figures})
    return pd.DataFrame(rows)


def summary(_: Path) -> pd.DataFrame:
    table = pd.read_csv(RESULTS / "tradeoff/evidence_designs.csv")
    rows = [
        {"kind": kind, "images": images, "task": task, "designs": len(case)}
        | {
            f"{name}_correlation": stats.spearmanr(case[name], case["separation"])[0]
            for name in ("evidence", "count")
            if case[name].nunique() > 1
        }
        for (kind, images, task), case in table.groupby(["kind", "images", "task"])
    ]
    by_task = pd.DataFrame(rows)
    medians = by_task.groupby(["kind", "images"], as_index=False).median(numeric_only=True).assign(task="median")
    draw_tradeoff(table.query("kind == 'best'"))
    return pd.concat([by_task, medians]).round(2)


def draw_tradeoff(table: pd.DataFrame) -> None:
    """The evidence above the measured separation and error, as means over the tasks."""
    labels = {"evidence": "log evidence (nats)", "separation": "test separation d′", "error": "test error (%)"}
    figure = Figure((8.6, 7.5), layout="constrained")
    grid = figure.subplots(len(labels), len(IMAGES), sharex=True)
    for column, (images, cases) in zip(grid.T, table.groupby("images"), strict=True):
        complete = cases.groupby(["side", "count"]).filter(lambda cell: len(cell) == len(TASKS))
        means = complete.groupby(["side", "count"]).mean(numeric_only=True)
        for axes, (name, label) in zip(column, labels.items(), strict=True):
            for side, colour in zip(SIDES, colormaps["viridis"](np.linspace(0, 0.9, len(SIDES))), strict=True):
                axes.plot(means.loc[side, name], ".-", color=colour, label=f"side {side}")
            axes.set(xscale="log", ylabel=label)
            axes.spines[["top", "right"]].set_visible(False)
        column[0].set_title(f"{images} images")
        column[-1].set(xlabel="number of regions")
        column[-1].set_xticks(COUNTS, map(str, COUNTS))
        column[-1].minorticks_off()
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(SIDES), frameon=False)
    figure.savefig(RESULTS.parent / "docs/tradeoff.png", dpi=100)


def main() -> None:
    parts = {"designs": designs, "summary": summary}
    arguments = with_parts(parser(__doc__), parts)
    for name in arguments.parts:
        publish(f"tradeoff/evidence_{name}", parts[name](arguments.data), show=name != "designs")


if __name__ == "__main__":
    main()
