"""Searching for several labels, which compete for each box."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from bias_bayes.data import Picture
from bias_bayes.data.geometry import Sizes, area, intersection
from bias_bayes.errors import InputError
from bias_bayes.recognition.detections import Detections
from bias_bayes.recognition.recognizer import Recognizer, detect_together
from bias_bayes.views import Views

RIVALS = 20  # the best boxes of each label contest a place, even if they are below its threshold
SAME_PLACE = 0.5  # the share of the larger box that two must have in common


def detect_several(
    recognizers: Sequence[Recognizer],
    pictures: Iterable[Picture],
    sizes: Sizes | None = None,
    *,
    top: int | None = None,
    at_least: int = 0,
) -> Iterator[tuple[Picture, list[Detections] | InputError]]:
    """Yield each picture with what each recognizer finds in it, or with the error that kept it from being searched.

    The arguments are those of `detect_together`, but each recognizer stands for another label: see `contested`.
    """
    waiting, spare = deque[Picture](), RIVALS * (len(recognizers) > 1)

    def noted() -> Iterator[Picture]:
        for picture in pictures:
            waiting.append(picture)
            yield picture

    def settled(found: list[Detections] | InputError) -> list[Detections] | InputError:
        if isinstance(found, InputError) or not spare:
            return found
        ranked = contested(found, [recognizer.views for recognizer in recognizers])
        return [own[(np.arange(len(own)) < (top or at_least)) | (own.passed & (top is None))] for own in ranked]

    stream = detect_together(recognizers, noted(), sizes, top=top and top + spare, at_least=at_least + spare)
    return ((waiting.popleft(), settled(found)) for found in stream)


def contested(found: Sequence[Detections], views: Sequence[Views]) -> list[Detections]:
    """Each label's detections in one image, once the labels of each bank have competed for their boxes.

    A box's strength is its linear response, in standard deviations of the background's, or where the bank has
    hypotheses in nats of their prior. Where another label is stronger, the box doesn't pass, and its score falls by the
    difference: that is log P(label | box), as far as the strongest rival decides it. A tie goes to the earlier label.
    """
    separations = [float(own.separations.sum()) for own in views]
    deviations = [own.prior_weight or np.sqrt(max(total, 1e-6)) for own, total in zip(views, separations, strict=True)]
    strengths = [(own.scores + separations[label] / 2) / deviations[label] for label, own in enumerate(found)]
    counts, banks = list(map(len, found)), np.array([own.retina.bank.name for own in views])
    boxes, labels = np.concatenate([own.boxes for own in found]), np.repeat(range(len(found)), counts)
    every_strength, results = np.concatenate(strengths) - 1e-9 * labels, []  # which breaks ties
    for label, own in enumerate(found):
        # Neighbours of one label may overlap, and are no rivals.
        is_rival = (labels != label) & (banks[labels] == banks[label])
        rivals, against, (deficits, shares) = boxes[is_rival], every_strength[is_rival], np.empty((2, len(own)))
        for index, (box, strength) in enumerate(zip(own.boxes, every_strength[labels == label], strict=True)):
            leads = against[intersection(box, rivals) > SAME_PLACE * np.maximum(area(box), area(rivals))] - strength
            # Among the labels that fit this box, each takes a share of the chance that it holds an object.
            deficits[index], shares[index] = leads.max(initial=0), 1 / (1 + np.exp(np.minimum(leads, 50)).sum())
        scores, passed = own.scores - deficits * deviations[label], own.passed & (deficits == 0)
        own = replace(own, scores=scores, passed=passed, probabilities=own.probabilities * shares)
        results.append(own[np.argsort(-scores, kind="stable")])
    return results
