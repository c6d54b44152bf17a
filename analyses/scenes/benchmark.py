"""Untouched scenes with several classes and objects, from a few boxes a class and with no options.

The scenes lie in a folder `scenes` beside DATA. Each set has `train-BOXES-DRAW.json` and `test.json`. Fits are quick.
METHOD is a bank, or a peer of TOOLS/scene_peers.py: template, which needs OpenCV, or owl, which also needs torch and
transformers. Each has its own table. Our settings were chosen on the training images of other draws.
"""

import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import parser, publish, scene_folder, tool
from bias_bayes.commands.console import labels_in
from bias_bayes.data.geometry import iou
from bias_bayes.evaluation.coco import MAX_DETECTIONS, average_precision
from bias_bayes.evaluation.metrics import MATCH, claimed
from bias_bayes.fitting.several import turned_alike
from bias_bayes.recognition import Detections
from bias_bayes.recognition.several import detect_several

SETS = ("pedestrians", "kangaroos", "blood", "cards", "circuits")
PEERS = ("template", "owl")
BOXES, DRAWS = (1, 5, 10), 3


def figures(test: bb.Examples, found: tuple[Detections, ...]) -> dict[str, float]:
    """One class's percentages. `f1` is at the default threshold, and `best_f1` at the best one in hindsight.

    Of the boxes that pass, `precision` are right, and `probability` is the mean chance of that which they claim.
    """
    pairs = zip(found, test.boxes, strict=True)
    hits = np.concatenate([claimed([iou(box, truths) >= MATCH for box in own.boxes]) for own, truths in pairs])
    passed, objects = np.concatenate([own.passed for own in found]), len(test.objects())
    ranked = hits[np.argsort(-np.concatenate([own.scores for own in found]))]
    best = (2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + objects)).max()
    shares = *average_precision(test, found), 2 * (hits & passed).sum() / (passed.sum() + objects), best
    claims = pd.DataFrame({"precision": hits, "probability": np.concatenate([own.probabilities for own in found])})
    named = dict(zip(("ap", "ap50", "f1", "best_f1"), shares, strict=True)) | claims[passed].mean().to_dict()
    return {name: 100 * share for name, share in named.items()}


def run(folder: Path, boxes: int, draw: int, bank: str) -> dict[str, float]:
    """The means over a set's classes, and the CPU seconds of fitting and searching."""
    start, train = time.process_time(), folder / f"train-{boxes}-{draw}.json"
    labels = labels_in(train, None)
    fits = [bb.fit(bb.read_examples(train, label=label), bank=bank, quick=True, progress=False) for label in labels]
    recognizers = [bb.Recognizer(fit.views()) for fit in turned_alike(fits)]
    tests = [bb.read_examples(folder / "test.json", label=label) for label in labels]
    by_image = [found for _, found in detect_several(recognizers, tests[0].pictures, at_least=MAX_DETECTIONS)]
    seconds = time.process_time() - start
    pretrained = sum(fit.observations.retina.bank.has_planes for fit in fits)
    means = pd.DataFrame(map(figures, tests, zip(*by_image, strict=True), strict=True)).mean()
    return {**means, "pretrained_labels": pretrained, "cpu_seconds": seconds}


def main() -> None:
    command = parser(__doc__)
    command.add_argument("tools", type=Path, help="the folder that holds scene_peers.py")
    command.add_argument("method", metavar="METHOD")
    arguments, rows = command.parse_args(), []
    # Set by set, so that the networks' caches serve every draw.
    for name, boxes, draw in product(SETS, BOXES, range(DRAWS)):
        case = scene_folder(arguments.data, name), boxes, draw
        if arguments.method in PEERS:
            found = tool(arguments.tools, "scene_peers").run(arguments.method, *case)
        else:
            found = run(*case, arguments.method)
        rows.append({"set": name, "boxes": boxes, "draw": draw, **found})
        publish(f"scenes/{arguments.method}", table := pd.DataFrame(rows).round(1), show=False)
    print(table.pivot_table("ap50", "set", "boxes", margins=True).round(1))


if __name__ == "__main__":
    main()
