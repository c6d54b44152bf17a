"""The equal error rate of single fixations on `faces`: our regions beside the teacher's, at its count and area.

    python -m analyses.recognition.single_fixations DATA

Ours are the best design of 9 regions, as inferred and also grown to the teacher's mean area, since a smaller region is
easier to recognize. On a test image the teacher's views lie in its own rectangles there. Ours lie where the shift and
scale that carry the teacher's training rectangles onto those put them.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

import bias_bayes as bb
from analyses.common import IMAGES, Task, parser, publish, unseen_priors
from analyses.intervals import RESAMPLES
from bias_bayes.data.geometry import scaled
from bias_bayes.evaluation.fixations import Fixations
from bias_bayes.retina import Pose
from bias_bayes.views import designs


@dataclass(frozen=True)
class Bench:
    """A task's test fixations."""

    task: Task
    fixations: Fixations

    @classmethod
    def of(cls, task: Task, retina: bb.Retina) -> Self:
        return cls(task, Fixations.of(task.test, retina))

    def rectangles(self, drawn: bb.Examples) -> np.ndarray:
        """(images with a face, views, 4): a teacher's on the test images."""
        by_path = {picture.path: boxes for picture, boxes in zip(drawn.pictures, drawn.boxes, strict=True)}
        return np.array([by_path[picture.path] for picture, _ in self.task.test.objects()])

    def teacher(
        self, method: bb.Method, fit: bb.Fit, examples: bb.Examples, drawn: bb.Examples
    ) -> tuple[bb.Views, list]:
        """The teacher's views, and a grid of 4 × 4 fixations in each of its test rectangles."""
        views = fit.views_of(method.design(self.task, examples, fit), threshold=False)
        steps = (np.indices((4, 4)).reshape(2, -1).T + 0.5) / 4
        rectangles = self.rectangles(drawn)
        if method.regions == "perturbed":  # with the random numbers that `Method.design` uses
            rectangles = designs.perturbed(rectangles, np.random.default_rng([fit.seed, len(examples)]))
        placed = scaled(rectangles, method.scale)[:, :, None]
        return views, list(placed[..., :2] + steps * (placed[..., 2:] - placed[..., :2]))

    def ours(self, fit: bb.Fit, examples: bb.Examples, drawn: bb.Examples, design: bb.Design) -> tuple[bb.Views, list]:
        """The views of `design`, and a fixation on each of their sites."""
        frame, members = fit.observations.frame, design.members
        marks = _centres(
            np.nanmean(designs.drawn_rectangles(fit.observations.poses, examples, self.task.teachers["teacher"]), 0)
        )
        points, centred = [], marks - marks.mean(axis=0)
        for found in _centres(self.rectangles(drawn)):
            size = np.vdot(centred, found) / np.vdot(centred, centred)
            x, y = found.mean(axis=0) - size * marks.mean(axis=0)
            points.append([Pose(x, y, size).to_picture(frame.locations[row]) for row in members])
        return fit.views_of(design, threshold=False), points

    def resampled(self, errors: np.ndarray) -> np.ndarray:
        """The percent error of (draws, images), and then that of each bootstrap resample of both."""
        generator, total = np.random.default_rng(0), np.zeros(1 + RESAMPLES)

        def weights(count: int) -> np.ndarray:
            even = np.full(count, 1 / count)
            return np.r_[[even], generator.multinomial(count, even, RESAMPLES) / count]

        draws = weights(len(errors))
        for kind in (self.fixations.present, ~self.fixations.present):
            total += 50 * np.einsum("rd,di,ri->r", draws, errors[:, kind], weights(kind.sum()), optimize=True)
        return total


def _centres(rectangles: np.ndarray) -> np.ndarray:
    return (rectangles[..., :2] + rectangles[..., 2:]) / 2


def with_interval(name: str, values: np.ndarray) -> dict[str, float]:
    low, high = np.quantile(values, [0.025, 0.975])
    return {name: values[0], f"{name}_low": low, f"{name}_high": high}


def main() -> None:
    data, rows, method = (
        parser(__doc__).parse_args().data,
        [],
        bb.Method(regions="teacher", priors=unseen_priors("faces")),
    )
    drawn = bb.read_examples(data / "faces/teacher-test.csv", all_labels=True, clip=False)
    for name in ("faces", "imm-faces"):
        bench = Bench.of(task := Task.load(data, name), bb.Retina())
        for images in IMAGES:
            errors = defaultdict[str, list[np.ndarray]](list)
            for draw, examples in enumerate(task.draws(images)):
                known: dict[object, bb.Fit] = {}
                taught_fit = method.fit(task, examples, draw, known)
                cases = {
                    kind: bench.teacher(method.model_copy(update={"regions": kind}), taught_fit, examples, drawn)
                    for kind in ("teacher", "perturbed")
                }
                teacher_views = cases["teacher"][0]
                fit = bb.Method(priors=method.priors).fit(task, examples, draw, known)
                design, frame = fit.design(count=len(teacher_views)), fit.observations.frame
                half_side = np.sqrt(teacher_views.members.sum(axis=1).mean()) * frame.pitch / 2
                centres = design.members @ frame.locations / design.members.sum(axis=1, keepdims=True)
                grown = bb.Design.from_rectangles(frame, np.hstack([centres - half_side, centres + half_side]))
                cases["ours"] = bench.ours(fit, examples, drawn, design)
                cases["ours at the teacher's area"] = bench.ours(fit, examples, drawn, grown)
                for kind, (views, points) in cases.items():
                    errors[kind].append(bench.fixations.errors(views, points).mean(axis=1))
            resamples = {kind: bench.resampled(np.array(values)) for kind, values in errors.items()}
            for kind, values in resamples.items():
                figures = with_interval("error", values) | with_interval("excess", values - resamples["teacher"])
                rows.append({"task": name, "images": images, "design": kind, "regions": len(teacher_views), **figures})
    publish("recognition/single_fixations", pd.DataFrame(rows).round(2))


if __name__ == "__main__":
    main()
