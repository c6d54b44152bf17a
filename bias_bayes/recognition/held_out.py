"""How well views pick out objects that they never saw. The score is a rank of places, so it holds across features."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bias_bayes.data import Examples, Picture
from bias_bayes.data.geometry import area, intersection, iou
from bias_bayes.errors import InputError
from bias_bayes.recognition.recognizer import Recognizer
from bias_bayes.views import Views

PLACES = 40  # kept from each image, besides one for each of its boxes
TRUE_PLACE = 0.5  # the least intersection over union with the object's box of a place that is on it
WORST_RANK = 200  # what an object that was missed counts as, so that one bad box can't decide a comparison


class Fold(NamedTuple):
    """Views; examples that neither they nor their detectors have seen; and more images to search, with no box."""

    views: Views
    examples: Examples
    others: Sequence[Picture]


class Placing(NamedTuple):
    """How the true place of one object fared among all places searched.

    Attributes:
        log_probability: −log(`rank`), down to −log(`WORST_RANK`): that of picking it among those that score as high.
        rank: 1 if no place without a box scored as high; infinite if it wasn't among the best of its own image.
        passed: Whether it passed its image's threshold. Never, with views that have none.
    """

    log_probability: float
    rank: float
    passed: bool


def held_out_search(folds: Iterable[Fold]) -> list[Placing]:
    """Search each fold's images as `detect` would, and rank each object among the places that all folds found.

    A place that scores higher counts once, however much higher it scores. So objects that nobody boxed cost every bank
    about the same, and the result doesn't depend on the scores' units.

    Returns:
        A placing for each of the `Examples.objects` of each fold in turn.
    """
    trues, passed, rivals = list[float](), list[bool](), defaultdict[bytes, list[np.ndarray]](list)
    for views, examples, others in folds:
        pictures, nothing = [*examples.pictures, *others], [np.empty((0, 4))] * len(others)
        results = Recognizer(views).detect_all(pictures, top=PLACES + len(examples.objects()))
        marks = zip(pictures, [*examples.boxes, *nothing], [*examples.ignored, *nothing], strict=True)
        for (picture, boxes, ignored), found in zip(marks, results, strict=True):
            if isinstance(found, InputError):
                raise found
            on_object = iou(boxes[:, None], found.boxes) >= TRUE_PLACE
            in_crowd = intersection(ignored[:, None], found.boxes) >= TRUE_PLACE * area(found.boxes)
            best = np.where(on_object, found.scores, -np.inf).max(axis=1, initial=-np.inf)
            trues += best.tolist()
            passed += (best >= found.threshold).tolist()
            rivals[picture.digest].append(found.scores[~np.r_[on_object, in_crowd].any(axis=0)])
    # A picture that several folds searched counts once, by their mean.
    better = sum(np.mean([(own[:, None] >= trues).sum(axis=0) for own in runs], axis=0) for runs in rivals.values())
    ranks = np.where(np.isfinite(trues), 1 + better, np.inf).tolist()
    return [Placing(-np.log(min(rank, WORST_RANK)), rank, passes) for rank, passes in zip(ranks, passed, strict=True)]
