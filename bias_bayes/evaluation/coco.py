"""COCO's average precision (Lin and others 2014, arXiv:1405.0312), as its own library computes it."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bias_bayes.data import Examples
from bias_bayes.recognition import Detections

MAX_DETECTIONS = 100  # that COCO counts in an image


def average_precision(examples: Examples, found: Sequence[Detections]) -> tuple[float, float]:
    """AP over the overlaps 0.5 to 0.95, and AP at 0.5, for one class. Ignored boxes count as crowds."""
    truths, detections = [], []
    for image, (boxes, ignored, own) in enumerate(zip(examples.boxes, examples.ignored, found, strict=True)):
        truths += [_annotation(image, box) for box in boxes] + [_annotation(image, box, iscrowd=1) for box in ignored]
        written = zip(own.boxes.round(2), own.scores, strict=True)  # as `detect` writes them
        detections += [_annotation(image, box, score=score) for box, score in written]
    with redirect_stdout(io.StringIO()):  # it prints its progress
        run = COCOeval(_dataset(len(found), truths), _dataset(len(found), detections), "bbox")
        run.params.areaRng, run.params.maxDets = run.params.areaRng[:1], [MAX_DETECTIONS]
        run.evaluate()
        run.accumulate()
    precision = np.asarray(run.eval["precision"])  # by overlap first
    return float(precision.mean()), float(precision[0].mean())


def _annotation(image: int, box: np.ndarray, **more: float) -> dict[str, Any]:
    x0, y0, x1, y1 = box.tolist()
    shape = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0)}
    return {"image_id": image, "category_id": 1, "iscrowd": 0, **shape, **more}


def _dataset(images: int, annotations: list[dict[str, Any]]) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": image} for image in range(images)],
        "categories": [{"id": 1}],
        "annotations": [{**node, "id": number} for number, node in enumerate(annotations, start=1)],
    }
    coco.createIndex()
    return coco
