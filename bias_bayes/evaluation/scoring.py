"""Views against labelled test images."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from bias_bayes.data import Examples
from bias_bayes.data.geometry import Sizes, area, intersection, iou
from bias_bayes.errors import InputError
from bias_bayes.evaluation.coco import MAX_DETECTIONS, average_precision
from bias_bayes.evaluation.metrics import MATCH, break_even_error, claimed
from bias_bayes.maths.roc import Roc
from bias_bayes.recognition import Detections, Recognizer
from bias_bayes.recognition.several import detect_several
from bias_bayes.runtime.progress import progress_bar
from bias_bayes.views import Views

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class Evaluation:
    """How well views did on test images. Rates are shares between 0 and 1, and NaN if these images can't give them.

    Attributes:
        scores, present: Each image's best score, and whether it has the object. An image that has only ignored boxes
            is left out of both.
        missed: Images with the object whose best box isn't on one.
        break_even_error: Objects not found, where recall equals precision.
        recall: Objects found at the default threshold.
        false_alarms: Other detections at that threshold, per image.
        ap, ap50: COCO's average precision of the 100 best boxes an image: its mean over the overlaps 0.5 to 0.95, and
            its value at 0.5.
        count_error, count_bias: The detections at the default threshold less the true objects, as a mean over the
            images: of its absolute value, and of itself.
    """

    scores: np.ndarray
    present: np.ndarray
    missed: float
    break_even_error: float
    recall: float
    false_alarms: float
    ap: float
    ap50: float
    count_error: float
    count_bias: float

    @property
    def roc(self) -> Roc | None:
        """Of telling images with the object from those without; None unless there are both."""
        both = self.present.any() and not self.present.all()
        return Roc.of(self.scores[self.present], self.scores[~self.present]) if both else None

    @property
    def equal_error_rate(self) -> float:
        """Where `roc` has as many misses as false alarms."""
        return np.nan if self.roc is None else self.roc.equal_error_rate

    @property
    def auc(self) -> float:
        """The area under `roc`."""
        return np.nan if self.roc is None else self.roc.auc

    def to_xarray(self) -> "xr.Dataset":
        """The figures, and the ROC curve over its thresholds."""
        import xarray as xr

        names = ["equal_error_rate", "auc", "missed", "break_even_error", "recall", "false_alarms"]
        names += ["ap", "ap50", "count_error", "count_bias"]
        dataset = xr.Dataset({name: getattr(self, name) for name in names})
        if (roc := self.roc) is None:
            return dataset
        curve = {"roc_false_alarms": ("threshold", roc.false_alarms), "roc_hits": ("threshold", roc.hits)}
        return dataset.assign(curve).assign_coords(threshold=roc.thresholds)

    def __repr__(self) -> str:
        figures = f"equal error rate {self.equal_error_rate:.1%}, AUC {self.auc:.3f}, boxes missed {self.missed:.1%}"
        return f"<Evaluation on {len(self.scores)} images: {figures}>"


def evaluate(views: Views, examples: Examples, sizes: Sizes | None = None, *, progress: bool = True) -> Evaluation:
    """Search labelled images, and compare what is found with their boxes.

    An image without a box counts as lacking the object. A detection that is on no true box is dropped if at least
    half of it lies in an ignored box, as COCO treats a crowd.

    Args:
        views: What to search with.
        examples: The test images.
        sizes: The least and the greatest size of an object, in pixels. By default as in `Recognizer.detect`.
        progress: Show a progress bar.

    Returns:
        The error rates.
    """
    return evaluate_several([(views, examples)], sizes, progress=progress)[0]


def evaluate_several(
    pairs: Sequence[tuple[Views, Examples]], sizes: Sizes | None = None, *, progress: bool = True
) -> list[Evaluation]:
    """`evaluate` for each label's views and examples. The examples have the same pictures, which are searched once."""
    first = pairs[0][1]
    if not any(examples.objects() for _, examples in pairs):
        raise InputError(f"{first.source}: no boxes, so nothing to find")
    most = max(max(map(len, examples.boxes)) + max(map(len, examples.ignored)) for _, examples in pairs)
    recognizers = [Recognizer(views) for views, _ in pairs]
    stream = detect_several(recognizers, first.pictures, sizes, at_least=max(most + 10, MAX_DETECTIONS))
    by_image = []
    for _, result in progress_bar(stream, "images", progress, len(first)):
        if isinstance(result, InputError):
            raise result
        # Where each view matched isn't scored, and would be most of the memory.
        by_image.append([replace(found, view_centres=np.empty(0), view_scores=np.empty(0)) for found in result])
    return [score(examples, found) for (_, examples), found in zip(pairs, zip(*by_image, strict=True), strict=True)]


def score(examples: Examples, detections: Sequence[Detections]) -> Evaluation:
    """Compare one label's detections, image by image, with its true boxes."""
    scores, hits, passed = [], [], []
    for found, truths, ignored in zip(detections, examples.boxes, examples.ignored, strict=True):
        hit = claimed([iou(box, truths) >= MATCH for box in found.boxes])
        excused = (intersection(found.boxes[:, None], ignored) >= MATCH * area(found.boxes)[:, None]).any(axis=1)
        counted = hit | ~excused
        scores.append(found.scores[counted])
        hits.append(hit[counted])
        passed.append(found.passed[counted])
    present = np.array([len(truths) > 0 for truths in examples.boxes])
    decided = present | [not len(ignored) for ignored in examples.ignored]
    every_hit, every_passed = np.concatenate(hits), np.concatenate(passed)
    objects, nothing = sum(map(len, examples.boxes)), float("nan")
    excess = np.array([passing.sum() - len(truths) for passing, truths in zip(passed, examples.boxes, strict=True)])
    ap, ap50 = average_precision(examples, detections) if objects else (nothing, nothing)
    return Evaluation(
        scores=np.array([image_scores.max(initial=-np.inf) for image_scores in scores])[decided],
        present=present[decided],
        missed=float(1 - np.mean([image_hits[:1].any() for image_hits in hits], where=present)) if objects else nothing,
        break_even_error=break_even_error(np.concatenate(scores), every_hit, objects) if objects else nothing,
        recall=float((every_hit & every_passed).sum() / objects) if objects else nothing,
        false_alarms=float((~every_hit & every_passed).sum() / len(examples)),
        ap=ap,
        ap50=ap50,
        count_error=float(np.abs(excess).mean()),
        count_bias=float(excess.mean()),
    )
