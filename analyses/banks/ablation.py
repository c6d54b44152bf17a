"""What the views add to OWL-ViT's own score in the bank owlvit, on the untouched scenes.

    python -m analyses.banks.ablation DATA [--draws 0 1 2] [--sets NAME ...]

Every row ranks the same boxes, from five examples a class, and drops overlapping ones by the same rule. The bank's
settings were chosen on training images. After a first run of this table, the weight on size and shape was halved.
"""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import parser, publish, scene_folder
from analyses.scenes.benchmark import SETS
from bias_bayes.commands.console import labels_in
from bias_bayes.evaluation.coco import MAX_DETECTIONS, average_precision
from bias_bayes.maths.student import Student
from bias_bayes.recognition.several import detect_several

PRIOR_ALONE, VIEWS_ALONE = 1e8, 1e-8  # as weights on the prior


def scores(folder: Path, draw: int) -> Iterator[tuple[str, float]]:
    """Each way to score the boxes, with its AP50 in percent as a mean over the classes."""
    train = folder / f"train-5-{draw}.json"
    labels = labels_in(train, None)
    fits = [bb.fit(bb.read_examples(train, label=label), bank="owlvit", quick=True, progress=False) for label in labels]
    every = [fit.views_of(fit.design(), threshold=False) for fit in fits]
    tests = [bb.read_examples(folder / "test.json", label=label) for label in labels]

    def ap50(weight: float | None = None, *, competing: bool = False) -> float:
        weighted = (views.model_copy(update={"prior_weight": weight or views.prior_weight}) for views in every)
        search = list(map(bb.Recognizer, weighted)), tests[0].pictures
        if competing:
            found = [own for _, own in detect_several(*search, top=MAX_DETECTIONS)]
        else:
            found = list(bb.detect_together(*search, top=MAX_DETECTIONS))
        return 100 * np.mean(
            [average_precision(*pair)[1] for pair in zip(tests, zip(*found, strict=True), strict=True)]
        )

    with patch.object(Student, "log_ratio", lambda _, values: 0 * values):  # which flattens the priors on both
        yield "logit", ap50(PRIOR_ALONE)
    yield "logit, size and shape", ap50(PRIOR_ALONE)
    yield "views alone", ap50(VIEWS_ALONE)
    yield "prior and views", ap50()
    yield "with classes competing", ap50(competing=True)


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--draws", type=int, nargs="+", default=[0, 1, 2], choices=(0, 1, 2))
    command.add_argument("--sets", nargs="+", default=SETS[:4], choices=SETS)
    arguments = command.parse_args()
    rows = [
        {"set": name, "draw": draw, **dict(scores(scene_folder(arguments.data, name), draw))}
        for name, draw in product(arguments.sets, arguments.draws)
    ]
    publish("banks/ablation", pd.DataFrame(rows).round(1))


if __name__ == "__main__":
    main()
