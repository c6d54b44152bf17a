"""The equal error rate of the sequential recognizer against its number of fixations, and where it stops by default.

    python -m analyses.recognition.scanpaths DATA

Quick fits of the first draw of 10 images, on every fifth test image.
"""

from functools import partial

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import Task, parser, publish
from bias_bayes.maths.roc import Roc

FIXATIONS = 1, 3, 10, 30, 100


def main() -> None:
    data, rows = parser(__doc__).parse_args().data, []
    for name in ("faces", "motorbikes"):
        task = Task.load(data, name)
        fit = bb.fit(task.draws(10)[0], background=task.background, quick=True)
        views, present, pictures = fit.views(), task.objects[::5] > 0, task.test.pictures[::5]
        for policy, threshold in (("information", "global"), ("interest", "global"), ("information", "per-image")):
            scanner = partial(bb.Scanner, views, policy=policy, threshold=threshold)
            odds = np.array([scanner(sure=1).scan(picture, task.sizes).log_odds for picture in pictures])
            row: dict[str, object] = {"task": name, "policy": policy, "threshold": threshold}
            for count in FIXATIONS:
                row[f"error_{count}"] = (
                    100 * Roc.of(odds[present, count - 1], odds[~present, count - 1]).equal_error_rate
                )
            paths = [scanner().scan(picture, task.sizes) for picture in pictures]
            stops, checks, called = np.transpose([(len(path), path.checks, path.present) for path in paths])
            for kind, chosen in (("present", present), ("absent", ~present)):
                row[f"stop_{kind}"], row[f"checks_{kind}"] = np.median(stops[chosen]), checks[chosen].mean()
                row[f"wrong_{kind}"] = 100 * (called != present)[chosen].mean()
            rows.append(row)
    publish("recognition/scanpaths", pd.DataFrame(rows).round(1))


if __name__ == "__main__":
    main()
