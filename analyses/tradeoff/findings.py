"""The 2009 study's five findings and its companion's, on `faces` with the teacher's views at 3 images.

    python -m analyses.tradeoff.findings DATA

Each row has the equal error rate of single fixations and of whole images, with 95% intervals, and
its paired difference from the row `against`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import CELLS, Task, parser, publish
from analyses.intervals import resampled
from analyses.recognition.single_fixations import Bench, with_interval

IMAGES = 3
SUBSETS = {
    "centre": ("bridge", "nose", "mouth"),
    "periphery": ("forehead", "chin", "cheek_left"),
    "textured": ("eye_left", "eye_right"),
    "smooth": ("cheek_left", "cheek_right"),
}
UNIFORM = {"uniform 8 px": {"side": 5, "size": 8, "spacing": 8}, "uniform 4 px": {"side": 5, "size": 4, "spacing": 4}}


def taught(**options: object) -> bb.Method:
    return bb.Method.model_validate({"regions": "teacher", "rigid": True, **options})


# By name: the finding, the method, and the row that it is compared with.
ROWS = {
    **{f"scale {scale}": (1, taught(scale=scale), "scale 1") for scale in (0.1, 0.5, 1, 1.5, 2, 2.5)},
    **{name: (2, taught(teacher=name), "centre") for name in ("centre", "periphery")},
    **{f"scale 2.5, density {x}": (3, taught(scale=2.5, density=x), "scale 2.5") for x in (0.25, 4)},
    "per-image": (4, taught(), "scale 1"),
    **{name: (5, taught(teacher=name), "textured") for name in ("textured", "smooth")},
    "on the outline": (5, taught(teacher="on the outline"), "smooth"),
    **{name: (6, taught(retina=bb.Retina.uniform_grid(**grid)), "scale 1") for name, grid in UNIFORM.items()},
}


def variants(teacher: bb.Examples) -> dict[str, bb.Examples]:
    """Subsets of the teacher's views; and the cheeks, moved outwards until they straddle the face's outline."""
    found = {"teacher": teacher}
    for name, labels in SUBSETS.items():
        boxes = (
            each[[own.index(label) for label in labels]]
            for each, own in zip(teacher.boxes, teacher.labels, strict=True)
        )
        found[name] = replace(teacher, boxes=tuple(boxes), labels=(labels,) * len(teacher))
    moved = (each + 0.35 * np.outer([-1, 1], each[1] - each[0]) for each in found["smooth"].boxes)
    return found | {"on the outline": replace(found["smooth"], boxes=tuple(moved))}


def main() -> None:
    data = parser(__doc__).parse_args().data
    task = Task.load(data, "faces")
    task = replace(task, teachers=variants(task.teachers["teacher"]))
    results = bb.sweep([task], {name: row[1] for name, row in ROWS.items()}, images=[IMAGES], cells=CELLS)
    whole = resampled(results, task).sel(measure="error", images=IMAGES)
    standard = resampled(results.sel(design=["per-image"]), task, "standard_score")
    whole.loc["per-image"] = standard.sel(measure="error", images=IMAGES, design="per-image").values

    tests = variants(bb.read_examples(data / "faces/teacher-test.csv", all_labels=True, clip=False))
    known: list[dict[object, bb.Fit]] = [{} for _ in task.draws(IMAGES)]
    single, bench = {}, Bench.of(task, bb.Retina())
    for name, (_, method, _) in ROWS.items():
        bench = bench if method.retina is None else Bench.of(task, method.retina)
        errors = []
        for draw, examples in enumerate(task.draws(IMAGES)):
            fit = method.fit(task, examples, draw, known[draw])
            views, points = bench.teacher(method, fit, examples, tests[method.teacher])
            errors.append(bench.fixations.errors(views, points, per_image=name == "per-image").mean(axis=1))
        single[name] = bench.resampled(np.array(errors))

    rows = []
    for name, (finding, _, against) in ROWS.items():
        rows.append(
            {
                "finding": finding,
                "views": name,
                "regions": results["regions"].sel(design=name).mean().item(),
                "against": against,
            }
        )
        for measure, values in (("fixation", single), ("image", dict(zip(ROWS, whole.values, strict=True)))):
            rows[-1] |= with_interval(measure, values[name])
            rows[-1] |= with_interval(f"{measure}_difference", values[name] - values[against])
    publish("tradeoff/findings", pd.DataFrame(rows).round(2))


if __name__ == "__main__":
    main()
