"""The default thresholds' false alarms on background that they never saw, and the objects that they pass.

    python -m analyses.recognition.thresholds DATA [--bank NAME] [--images N]

Quick fits of each photograph task's first draw of 3 images, with the 60 background images and with none. The target is
0.05 an image. The test images without the object are collages of other background photographs.
"""

from functools import partial

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import ANIMALS, RIGID, Task, parser, publish
from bias_bayes.data.geometry import iou
from bias_bayes.evaluation.metrics import MATCH


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--bank", default="gabor")
    command.add_argument("--images", type=int, help="search only so many images with the object, and as many without")
    arguments, rows = command.parse_args(), []
    for name in RIGID + ANIMALS:
        task, recognizers = Task.load(arguments.data, name), {}
        fit = partial(bb.fit, task.draws(3)[0], bank=arguments.bank, quick=True, progress=False)
        recognizers["none", "global"] = bb.Recognizer(fit().views())
        if arguments.bank == "gabor":  # the networks would take minutes more
            views = fit(background=task.background).views()
            recognizers |= {("given", kind): bb.Recognizer(views, threshold=kind) for kind in ("global", "per-image")}
        present = [
            (picture, boxes) for picture, boxes in zip(task.test.pictures, task.test.boxes, strict=True) if len(boxes)
        ]
        chosen = present[: arguments.images] + [
            (picture, ()) for picture in task.test.without_object()[: arguments.images]
        ]
        found = bb.detect_together([*recognizers.values()], [picture for picture, _ in chosen], task.sizes)
        for (background, threshold), detections in zip(recognizers, zip(*found, strict=True), strict=True):
            pairs = [(own, truths) for own, (_, truths) in zip(detections, chosen, strict=True)]
            alarms = [len(own) for own, truths in pairs if not len(truths)]
            hits = [(iou(truths[0], own.boxes) >= MATCH).any() for own, truths in pairs if len(truths)]
            figures = {"images": len(alarms), "false_alarms": np.mean(alarms), "recall": np.mean(hits)}
            rows.append({"task": name, "background": background, "threshold": threshold, **figures})
    table = pd.DataFrame(rows)
    means = table.groupby(["background", "threshold"], as_index=False)[["false_alarms", "recall"]].mean()
    publish(f"recognition/thresholds_{arguments.bank}", pd.concat([table, means.assign(task="mean")]).round(3))


if __name__ == "__main__":
    main()
