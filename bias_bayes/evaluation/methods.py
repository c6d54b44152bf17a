"""Ways to get views from a task's training images: ours, and the baselines that share our retina and recognizer."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field, model_validator

from bias_bayes.data import Examples
from bias_bayes.data.geometry import scaled
from bias_bayes.data.settings import Settings
from bias_bayes.errors import InputError
from bias_bayes.evaluation.tasks import Task
from bias_bayes.fitting.fit import Fit
from bias_bayes.fitting.stages import fit
from bias_bayes.inference import Priors
from bias_bayes.recognition import Recognizer, detect_together
from bias_bayes.retina import Retina
from bias_bayes.views import designs
from bias_bayes.views.designs import Design

_FIT_OPTIONS = ("quick", "align", "density", "priors", "retina")


class Method(Settings):
    """One column of a sweep. The options that `fit` also has mean the same here.

    Attributes:
        regions: "posterior" infers them, and "average" is `Fit.average_design`. "lattice" is a regular grid.
            "random" scatters the posterior's count and sizes.
            "teacher" takes the task's, and "perturbed" shifts and rescales those at random.
        count: Of a lattice, or of the posterior's regions if fixed.
        scale: The side of a lattice's region as a share of its cell's, or a factor on the teacher's sides.
        teacher: Which of the task's teachers.
        rigid: Search with `Recognizer(rigid=True)`.
        deformable: Search with `Recognizer(deformable=True)`.
        retina: For another bank, as in `Retina(bank="dinov2")`.
        stock_background: Fit as if the task had no background images.
    """

    regions: Literal["posterior", "average", "lattice", "random", "teacher", "perturbed"] = "posterior"
    count: int | None = Field(default=None, ge=1)
    scale: float = Field(default=1.0, gt=0)
    teacher: str = "teacher"
    rigid: bool = False
    deformable: bool = False
    stock_background: bool = False
    quick: bool = True
    align: bool = True
    density: float = 1.0
    priors: Priors = Priors()
    retina: Retina | None = None

    @model_validator(mode="after")
    def _check_use(self) -> Self:
        if self.count is None if self.regions == "lattice" else self.count is not None and self.is_taught:
            raise ValueError("a lattice needs a count, and a teacher's regions take none")
        if self.scale != 1 and self.regions in ("posterior", "average", "random"):
            raise ValueError("only a lattice or a teacher's regions can be scaled")
        return self

    @property
    def is_taught(self) -> bool:
        return self.regions in ("teacher", "perturbed")

    def applies_to(self, task: Task) -> bool:
        return not self.is_taught or self.teacher in task.teachers

    def fit(self, task: Task, examples: Examples, seed: int, known: dict[object, Fit]) -> Fit:
        """Methods that differ only after the fit share it through `known`."""
        options = {name: getattr(self, name) for name in _FIT_OPTIONS}
        options["align"] = self.align and not self.is_taught and len(examples.objects()) > 1
        options["background"] = None if self.stock_background else task.background
        if (key := tuple(options.values())) not in known:
            known[key] = fit(examples, seed=seed, progress=False, **options)
        return known[key]

    def design(self, task: Task, examples: Examples, fitted: Fit) -> Design:
        frame, generator = fitted.observations.frame, np.random.default_rng([fitted.seed, len(examples)])
        if self.is_taught:
            drawn = designs.drawn_rectangles(fitted.observations.poses, examples, task.teachers[self.teacher])
            drawn = designs.perturbed(drawn, generator) if self.regions == "perturbed" else drawn
            return designs.taught(frame, scaled(drawn, self.scale))
        if self.regions == "lattice":
            return Design.lattice(frame, self.count or 1, self.scale)
        if self.regions == "average":
            return fitted.average_design
        inferred = fitted.design(count=self.count)
        return inferred if self.regions == "posterior" else Design.scattered(frame, inferred.members.sum(1), generator)


Cell = tuple[int, int, Method]  # the draw, and its number of images


def run_cells(task: Task, cells: Sequence[Cell], seed: int) -> list[xr.Dataset]:
    """Fit and test each cell. All with one object size are searched for together."""
    fits: dict[tuple[int, int], dict[object, Fit]] = defaultdict(dict)
    passes: dict[float, dict[object, tuple[Recognizer, Design, list[int]]]] = defaultdict(dict)
    # By retina, since only the last background's statistics are kept.
    for index, (draw, images, method) in sorted(enumerate(cells), key=lambda cell: repr(cell[1][2].retina)):
        examples = task.draws(images)[draw]
        fitted = method.fit(task, examples, seed + draw, fits[draw, images])
        design, seen = method.design(task, examples, fitted), fitted.observations
        together = passes[round(seen.frame.size, 6)]
        # Small regions round to the same sites, so several methods may be one recognizer.
        key = (
            id(fitted),
            design.members.tobytes(),
            method.regions,
            method.rigid,
            method.deformable,
            method.is_taught and method,
        )
        if key not in together:
            views = fitted.views_of(design, threshold=False)
            together[key] = Recognizer(views, rigid=method.rigid, deformable=method.deformable), design, []
        together[key][2].append(index)

    results = {}
    for together in passes.values():
        recognizers, found = [recognizer for recognizer, _, _ in together.values()], []
        for result in detect_together(recognizers, task.test.pictures, task.sizes, top=task.top):
            if isinstance(result, InputError):
                raise result
            found.append(result)
        for (_, design, indices), detections in zip(together.values(), zip(*found, strict=True), strict=True):
            scores, hits = task.judge(detections)
            standard = (scores - [[one.mean] for one in detections]) / [[one.deviation] for one in detections]
            error, missed = task.errors(scores, hits)
            record = {"score": scores, "standard_score": standard, "hit": hits}
            figures = {"error": error, "missed": missed, "regions": len(design), "region_size": design.region_size}
            cell = xr.Dataset({**figures, **{name: (("image", "rank"), array) for name, array in record.items()}})
            results.update(dict.fromkeys(indices, cell))
    return [results[index] for index in range(len(cells))]
