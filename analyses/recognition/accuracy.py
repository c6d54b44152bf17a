"""Recognition under the benchmark's protocol: ours, the baselines, and an ablation of each lever.

    python -m analyses.recognition.accuracy DATA [ours] [teacher] [few_views] [ablations]

Each task is fitted under the priors that were learned without its category. Cells are kept in `analyses/cells`, so a
run resumes. Intervals are 95% bootstrap intervals over draws and test images, and those of differences are paired.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import xarray as xr

from analyses.common import ANIMALS, CARS, CELLS, IMAGES, RIGID, Task, parser, publish, unseen_priors, with_parts
from analyses.intervals import summary
from bias_bayes import Method, Priors, sweep

GROUPS = {"rigid": RIGID, "animals": ANIMALS}


def ours(priors: Priors) -> dict[str, Method]:
    return {"ours": Method(priors=priors, rigid=True)}


def teachers(priors: Priors) -> dict[str, Method]:
    """The differences are from nine inferred regions, which is the teacher's count."""
    method = partial(Method, priors=priors, rigid=True)
    return {
        "ours": method(count=9),
        "four inferred": method(count=4),
        "default": method(),
        **{kind: method(regions=kind) for kind in ("teacher", "perturbed")},
        **{f"teacher at {scale}": method(regions="teacher", scale=scale) for scale in (0.4, 2.5)},
    }


def few_views(priors: Priors) -> dict[str, Method]:
    """The differences are from four inferred regions."""
    method = partial(Method, priors=priors, rigid=True, count=4)
    grids = {f"grid at {scale}": method(regions="lattice", scale=scale) for scale in (0.12, 0.25, 0.5)}
    return {"ours": method(), "default": method(count=None), "random": method(regions="random"), **grids}


def ablations(priors: Priors) -> dict[str, Method]:
    method = partial(Method, priors=priors, rigid=True)
    return ours(priors) | {
        "average over draws": method(regions="average"),
        "random regions": method(regions="random"),
        "deformable": method(deformable=True, rigid=False),
        "no texture": Method(priors=replace(priors, texture_rate=1e-9), rigid=True),
        "no alignment": method(align=False),
        "no jitter": method(density=1 / 16),
    }


class Part(NamedTuple):
    tasks: Sequence[str]
    methods: Callable[[Priors], Mapping[str, Method]]
    draws: int | None = None
    images: Sequence[int] = IMAGES


PARTS = {
    "ours": Part(RIGID + ANIMALS + CARS, ours),
    "teacher": Part(RIGID[:2], teachers),
    "few_views": Part(RIGID, few_views),
    "ablations": Part(RIGID + ANIMALS, ablations, draws=2, images=(3,)),
}


def main() -> None:
    arguments = with_parts(parser(__doc__), PARTS)
    for name in arguments.parts:
        part = PARTS[name]
        tasks = [Task.load(arguments.data, task) for task in part.tasks]
        results = [
            sweep([task], part.methods(unseen_priors(task.name)), images=part.images, draws=part.draws, cells=CELLS)
            for task in tasks
        ]
        indexed = [result.assign_coords(image=result["image"], rank=result["rank"]) for result in results]
        publish(f"recognition/{name}", summary(xr.concat(indexed, "task", join="outer"), tasks, GROUPS, "ours"))


if __name__ == "__main__":
    main()
