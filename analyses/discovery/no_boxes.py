"""Fits without boxes: where the inferred boxes lie, and how well the views recognize.

    python -m analyses.discovery.no_boxes DATA [boxes] [recognition] [speed]

`boxes` uses training images only. A box is *centred* if its centre lies in the middle half of the true box, both across
and down, and *on the object* if its centre lies inside that box. `recognition` follows the benchmark's protocol. Its
"whole, rescaled" searches the task's sizes times the ratio of a training image's size to its object's, so that the
baseline doesn't lose by the range alone. The figures with boxes are those of `analyses.recognition.accuracy`.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image

from analyses.common import ANIMALS, Task, parser, publish, with_parts
from analyses.discovery.clutter import cluttered
from analyses.intervals import summary
from analyses.speed.limits import measure
from bias_bayes import Examples, Picture, Recognizer, detect_together, fit
from bias_bayes.data.geometry import iou
from bias_bayes.fitting.background import read_scenes
from bias_bayes.fitting.outputs import BOXES
from bias_bayes.retina import Pose
from bias_bayes.sites.discovery import InferredBoxes, find_boxes, unboxed

RIGID = ("faces", "motorbikes", "airplanes")
IMAGES = 3, 10
BINS = 0, 0.5, 0.9, 0.99, 1


def boxes(data: Path) -> None:
    rows = []
    for setting, name, examples, scenes in _settings(data):
        found = find_boxes(unboxed(examples), scenes)
        for box, truth, sure, used in zip(found.boxes, examples.boxes, found.confidence, found.used, strict=True):
            row = {"setting": setting, "task": name, "images": len(examples), "basis": found.basis, "confidence": sure}
            rows.append(row | _judged(box, truth, used))
    table = pd.DataFrame(rows)
    bases = pd.get_dummies(table["basis"])
    measures = [*bases, "centred", "iou", "unused", "lacking_unused"]
    groups = table.join(bases).groupby(["setting", "task", "images"], sort=False)
    publish("discovery/boxes", groups[measures].mean().round(3).assign(rows=groups.size()).reset_index())

    matched = table[table["basis"] == "matched"]
    groups = matched.groupby(pd.cut(matched["confidence"], BINS, include_lowest=True).rename("bin"), observed=True)
    publish("discovery/confidence", groups[["confidence", "on_object"]].mean().assign(rows=groups.size()).reset_index())


def _settings(data: Path) -> Iterator[tuple[str, str, Examples, Sequence[Picture] | None]]:
    """The clutter is made of the benchmark's background images, so there the default background serves."""
    tasks = {name: Task.load(data, name) for name in (*RIGID, *ANIMALS, "uiuc-cars")}
    scenes = read_scenes(tasks["faces"].background)
    for images in IMAGES:
        for name in (*RIGID, *ANIMALS):
            yield from (("plain", name, draw, scenes) for draw in tasks[name].draws(images))
        for name in RIGID:
            for seed, draw in enumerate(tasks[name].draws(images)):
                yield "clutter", name, cluttered(draw, scenes, seed, lacking=images // 10), None
        for name in (*RIGID, "uiuc-cars"):
            for draw in tasks[name].draws(images)[:3]:
                crops = [picture.read(box) for picture, box in draw.objects()]
                yield "tight", name, Examples.from_arrays(crops, [[(0, 0, *c.shape[1::-1])] for c in crops]), scenes
        for start in range(0, len(scenes), 10):
            yield "unrelated", "background", unboxed(scenes[start : start + images]), None


def _judged(box: np.ndarray, truths: np.ndarray, used: bool) -> dict[str, float]:
    if not len(truths):
        return {"on_object": 0, "lacking_unused": float(not used)}
    truth = truths[0]
    offset = np.max(abs(box[:2] + box[2:] - truth[:2] - truth[2:]) / (truth[2:] - truth[:2]))
    overlap = float(iou(box, truths)[0])
    return {"on_object": float(offset < 1), "centred": float(offset < 0.5), "iou": overlap, "unused": float(not used)}


def recognition(data: Path) -> None:
    tasks = [Task.load(data, name) for name in (*RIGID, *ANIMALS)]
    results = xr.concat([_tested(task).expand_dims(task=[task.name]) for task in tasks], "task", join="outer")
    publish("discovery/recognition", summary(results, tasks, {"rigid": RIGID, "animals": ANIMALS}, "no boxes"))


def _tested(task: Task) -> xr.Dataset:
    """In the form of a sweep's result. All of a task's recognizers share the retina's pass."""
    made = {}
    for images in IMAGES:
        for draw, examples in enumerate(task.draws(images)):
            whole = InferredBoxes.whole(examples.pictures, "tight").on(examples)
            for design, given in (("no boxes", examples), ("whole", whole)):
                bare = design == "no boxes"
                fitted = fit(given, no_boxes=bare, background=task.background, seed=draw, quick=True, progress=False)
                made[design, images, draw] = Recognizer(fitted.views_of(fitted.design(), threshold=False))
    ratio = np.median([np.sqrt(np.prod(picture.size)) / Pose.of(box).size for picture, box in task.train.objects()])
    rescaled = {("whole, rescaled", *key[1:]): column for key, column in made.items() if key[0] == "whole"}

    cells = {}
    for recognizers, sizes in ((made, task.sizes), (rescaled, (task.sizes[0] * ratio, task.sizes[1] * ratio))):
        found = zip(*detect_together(list(recognizers.values()), task.test.pictures, sizes, top=1), strict=True)
        for (key, recognizer), detections in zip(recognizers.items(), found, strict=True):
            scores, hits = task.judge(detections)
            record = {"score": (("image", "rank"), scores), "hit": (("image", "rank"), 1.0 * hits)}
            figures = {"error": task.errors(scores, hits)[0], "regions": len(recognizer.views)}
            cells[key] = xr.Dataset(record | figures, {"image": range(len(scores))})
    index = pd.MultiIndex.from_tuples(cells, names=["design", "images", "draw"])
    joined = xr.concat(list(cells.values()), "cell").assign_coords(xr.Coordinates.from_pandas_multiindex(index, "cell"))
    return joined.unstack("cell").transpose("design", "images", "draw", ...)


def speed(data: Path) -> None:
    """Quick fits of ten faces, as they are and enlarged. The first has an empty compilation cache."""
    faces, rows = Task.load(data, "faces").train[:10], []
    with (
        TemporaryDirectory() as folder,
        chdir(folder),
        patch.dict(os.environ, JAX_COMPILATION_CACHE_DIR=f"{folder}/jax"),
    ):
        for name, size in (("small", (240, 160)), ("large", (4242, 2828))):
            Path(name).mkdir()
            for index, picture in enumerate(faces.pictures):
                Image.fromarray((picture.read() * 255).astype(np.uint8)).resize(size).save(
                    f"{name}/{index}.jpg", quality=92
                )
        for name, cache in (("small", "cold"), ("small", "warm"), ("large", "warm")):
            rows.append(measure(f"{name}, {cache}", f"fit {name} --no-boxes --quick --out {name}-{cache}"))
        for name in ("small", "large"):
            rows.append(measure(f"{name}, given those boxes", f"fit {name}-warm/{BOXES} --quick --out {name}-given"))
    publish("discovery/speed", pd.DataFrame(rows))


PARTS = {"boxes": boxes, "recognition": recognition, "speed": speed}


def main() -> None:
    arguments = with_parts(parser(__doc__), PARTS)
    for name in arguments.parts:
        PARTS[name](arguments.data.absolute())


if __name__ == "__main__":
    main()
