"""A category with its test images, and the detections' record on them."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np

from bias_bayes.data import Examples, read_examples
from bias_bayes.data.geometry import iou
from bias_bayes.errors import InputError
from bias_bayes.evaluation.metrics import MATCH, break_even_error, claimed, ellipse_match
from bias_bayes.maths.roc import Roc
from bias_bayes.recognition import Detections

DRAW_STRIDE = 10  # rows between the starts of two draws


@dataclass(frozen=True)
class Task:
    """What a sweep learns from and tests on.

    Attributes:
        name: Its name in the results.
        train: The boxed examples that training sets are drawn from.
        test: Images with the object boxed and, under the rule "image", images without it.
        background: A table or folder of images without the object.
        sizes: The range of object sizes to search, in pixels.
        rule: "image" tells images with the object from those without, by their best score. "uiuc" counts the objects
            missed where recall equals precision, under the matching ellipse of the UIUC cars.
        teachers: Regions drawn on the training images, by name.
    """

    name: str
    train: Examples
    test: Examples
    background: Path
    sizes: tuple[float, float]
    rule: Literal["image", "uiuc"] = "image"
    teachers: Mapping[str, Examples] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # A sweep's workers have working folders of their own.
        object.__setattr__(self, "background", Path(self.background).absolute())

    @classmethod
    def load(cls, data: str | os.PathLike[str], name: str) -> Self:
        """Read one task of a benchmark.

        Args:
            data: A folder with `tasks.json`, `background/train.csv`, and each task's `train.csv` and `test.csv`.
            name: The task's key in `tasks.json`.

        Returns:
            The task, with a teacher if `teacher-train.csv` lies beside its `train.csv`.
        """
        index = Path(data) / "tasks.json"
        try:
            entry = json.loads(index.read_bytes())[name]
            low, high = entry["sizes"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{index}: gives no task {name!r} with its two sizes ({error!r})") from error
        train, test = (Path(data) / entry.get(part, name) / f"{part}.csv" for part in ("train", "test"))
        taught = train.with_name("teacher-train.csv")
        teachers = {"teacher": read_examples(taught, all_labels=True, clip=False)} if taught.exists() else {}
        examples = read_examples(train), read_examples(test, clip=False)
        return cls(
            name, *examples, Path(data) / "background/train.csv", (low, high), entry.get("rule", "image"), teachers
        )

    def draws(self, images: int) -> list[Examples]:
        """Cut the training examples into disjoint sets.

        Args:
            images: How many images a set has.

        Returns:
            The sets. Up to 10 images, set d starts at row 10 d.
        """
        starts = range(0, len(self.train) - images + 1, max(images, DRAW_STRIDE))
        return [self.train[start : start + images] for start in starts]

    @cached_property
    def objects(self) -> np.ndarray:
        """How many each test image has."""
        return np.array([len(boxes) for boxes in self.test.boxes])

    @property
    def top(self) -> int:
        """How many detections an image the rule looks at."""
        return 1 if self.rule == "image" else max(6, int(self.objects.max()))

    def judge(self, found: Sequence[Detections]) -> tuple[np.ndarray, np.ndarray]:
        """Match detections to the test images' boxes.

        Args:
            found: The `top` best detections of each test image.

        Returns:
            Two arrays (images, top): each detection's score in nats, or −inf for none, and whether it found an object.
        """
        scores, hits = np.full((len(found), self.top), -np.inf), np.zeros((len(found), self.top), bool)
        for image, (detections, truths) in enumerate(zip(found, self.test.boxes, strict=True)):
            matches = [
                iou(box, truths) >= MATCH
                if self.rule == "image"
                else ellipse_match(box, truths, judge_width=self.sizes[0] != self.sizes[1])
                for box in detections.boxes
            ]
            scores[image, : len(detections)], hits[image, : len(detections)] = detections.scores, claimed(matches)
        return scores, hits

    def errors(
        self, scores: np.ndarray, hits: np.ndarray, images: np.ndarray | slice = slice(None)
    ) -> tuple[float, float]:
        """Summarize the `scores` and `hits` that `judge` gives.

        Args:
            scores: (images, top), in nats.
            hits: (images, top).
            images: The indices of the test images to count, such as a bootstrap sample. By default all.

        Returns:
            The rule's error, and the share of images with the object whose best box is on none; both from 0 to 1.
        """
        objects, scores, hits = self.objects[images], scores[images], hits[images]
        missed = float(1 - hits[objects > 0, 0].mean())
        if self.rule == "uiuc":
            return break_even_error(scores.ravel(), hits.ravel(), objects.sum()), missed
        return Roc.of(scores[objects > 0, 0], scores[objects == 0, 0]).equal_error_rate, missed
