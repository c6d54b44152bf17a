"""A benchmark made of training rows alone, on which the priors' defaults are learned.

Each category's training photographs are pasted whole among background photographs, and so are other background
photographs, which stand for images without the object.
Views from one draw are scored on the rows outside that draw.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy import special

import bias_bayes as bb
from analyses.common import Task
from analyses.discovery.clutter import CANVAS, SHARES, cluttered
from bias_bayes.evaluation.tasks import DRAW_STRIDE

EMPTY = 80  # images without the object
SIZES = tuple(np.multiply(SHARES, np.sqrt(np.prod(CANVAS))))


@dataclass(frozen=True)
class HeldOutRows:
    """One category's pasted `images`, and the training row that each shows; −1 for none."""

    task: Task
    images: list[bb.Picture]
    rows: np.ndarray

    @classmethod
    def of(cls, data: Path, name: str) -> Self:
        task = Task.load(data, name)
        scenes = bb.read_pictures(task.background)
        empty = bb.Examples.from_arrays(scenes, [np.tile(scene.size, 2) * [0.15, 0.15, 0.85, 0.85] for scene in scenes])
        rows = np.resize(np.arange(len(task.train)), max(len(task.train), 40))
        parts = [task.train[row : row + DRAW_STRIDE] for row in rows[::DRAW_STRIDE]]
        parts += [empty[row : row + DRAW_STRIDE] for row in np.arange(0, EMPTY, DRAW_STRIDE) % len(empty)]
        images = [
            picture for seed, part in enumerate(parts) for picture in cluttered(part, scenes, seed, margin=100).pictures
        ]
        return cls(task, images, np.r_[rows, np.full(EMPTY, -1)])

    def fits(self, images: Sequence[int], draws: int, priors: bb.Priors) -> Iterator[tuple[int, int, bb.Fit]]:
        """The number of images, the draw, and its quick fit."""
        for count in images:
            for draw, examples in enumerate(self.task.draws(count)[:draws]):
                yield (
                    count,
                    draw,
                    bb.fit(examples, background=self.task.background, quick=True, priors=priors, progress=False),
                )

    def errors(self, recognizers: Sequence[bb.Recognizer], draws: Sequence[int]) -> np.ndarray:
        """Each recognizer's equal error rate in percent, with the scores smoothed, since the images are few."""
        found = bb.detect_together(recognizers, self.images, SIZES, top=1)
        scores, errors = np.array([[one.scores[0] for one in row] for row in found]).T, []
        for own, draw in zip(scores, draws, strict=True):
            present, absent = own[(self.rows >= 0) & (self.rows // DRAW_STRIDE != draw)], own[self.rows < 0]
            width = absent.std() / 2 + 1e-9
            cuts = np.linspace(absent.min() - 2 * width, absent.max() + 4 * width, 120)[:, None]
            missed, false = (
                special.ndtr((cuts - present) / width).mean(1),
                special.ndtr((absent - cuts) / width).mean(1),
            )
            errors.append(100 * np.interp(0, missed - false, missed))
        return np.array(errors)
