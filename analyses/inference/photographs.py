"""The sampler and the evidence on real photographs: each task's first training set, under the default priors.

    python -m analyses.inference.photographs DATA [PART...]

Parts that are run together share their fits.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import arviz as az
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

import bias_bayes as bb
from analyses.common import ANIMALS, CARS, IMAGES, RIGID, Task, count_summary, parser, publish, with_parts
from bias_bayes.inference import region_model
from bias_bayes.inference.density import LatentDesign
from tests.support import examples as made
from tests.support.enumeration import covering_model

TASKS = (*RIGID, *ANIMALS, CARS[0])  # the other car task has the same training images
FEW_TASKS = ("faces", "motorbikes", "elephant")
SETS = 8  # of unrelated photographs, of each size

Row = dict[str, object]
load = cache(Task.load)


@lru_cache(maxsize=20)
def fitted(data: Path, name: str, images: int, **options: Any) -> bb.Fit:
    task = load(data, name)
    return bb.fit(task.train[:images], background=task.background, progress=False, **options)


def mean(fit: bb.Fit, name: str = "count") -> tuple[float, float]:
    """With its Monte Carlo error."""
    values = fit.posterior[[name]].astype(float)
    return float(values[name].mean()), float(az.mcse(values)[name])


def convergence(data: Path) -> Iterator[Row]:
    """`evidence_mean_count` is what the evidence by count implies."""
    cases = [(images, {}) for images in IMAGES] + [(3, {"count": 4}), (10, {"count": 8})]
    for name, (images, options) in product(TASKS, cases):
        fit = fitted(data, name, images, **options)
        implied = np.nan if options else float(fit.evidence["probability"] @ fit.evidence["count"])
        row = {"task": name, "images": images, "fixed_count": options.get("count"), **count_summary(fit)}
        yield row | {
            "converged": fit.converged,
            "views": len(fit.design()),
            "informed": fit.count_is_informed,
            "evidence_mean_count": implied,
            "region_size": mean(fit, "region_size")[0],
        }


def sharing_model(design: LatentDesign, priors: bb.Priors) -> None:
    """The regions cover the share of the frame that one more latent variable says, give or take a tenth."""
    region_model(design, priors)
    covered = design.regions.present @ (design.regions.height * design.regions.width) / design.sites
    numpyro.factor("coverage", dist.Normal(numpyro.sample("fraction", dist.Beta(2, 5)), 0.1).log_prob(covered))


def own_models(data: Path) -> Iterator[Row]:
    """Other priors and models on five faces. The models don't add over regions, and the last is very far from it."""
    for name, options in {
        "half-Cauchy concentration": {"priors": bb.Priors(concentration=dist.HalfCauchy(5))},
        "Gamma(0.01, 0.01)": {"priors": bb.Priors(concentration_shape=0.01, concentration_rate=0.01)},
        "coverage within a tenth": {"model": sharing_model},
        "coverage within a site or two": {"model": covering_model},
    }.items():
        fit = fitted(data, "faces", 5, **options)
        yield {"model": name, **count_summary(fit), "converged": fit.converged}


def sensitivity(data: Path) -> Iterator[Row]:
    """The greatest relative change of the mean count when each prior or constant is halved or doubled."""
    for name, images in product(TASKS, (3, 10)):
        fit = fitted(data, name, images)
        if fit.count_is_informed:
            counts = fit.all_groups["sensitivity"]["posterior_mean"]
            changes = abs(counts / counts.sel(factor=1) - 1).max("factor").to_series()
            yield {"task": name, "images": images, "mean_count": counts.sel(factor=1)[0].item(), **changes}


def marginal_likelihood(data: Path) -> Iterator[Row]:
    """Five seeds. `worst_deviation` is the farthest from their mean, in its own stated errors."""
    for name, images in product(FEW_TASKS, (3, 10)):
        fit = fitted(data, name, images)
        fits = [fit, *(replace(fit, seed=seed).refit(progress=False) for seed in range(1, 5))]
        values, errors = np.transpose([seeded.log_marginal_likelihood for seeded in fits])
        figures = {"mean": values.mean(), "deviation": values.std(ddof=1), "stated_error": errors.mean()}
        yield {"task": name, "images": images, **figures, "worst_deviation": max(abs(values - values.mean()) / errors)}


def leave_one_out(data: Path) -> Iterator[Row]:
    """WAIC beside leave-one-out by refits. `gap` is their difference, in standard errors of the latter."""
    for name, images in product(FEW_TASKS, (5, 10)):
        fit = fitted(data, name, images)
        waic, loo = fit.waic(), fit.loo(draws=40, progress=False)
        ours, exact = waic.elpd, loo.elpd
        figures = {"waic": ours, "loo": exact, "se": loo.se, "gap": (ours - exact) / loo.se}
        yield {"task": name, "images": images, **figures, "waic_warns": waic.warning}


def crop_margins(examples: bb.Examples) -> bb.Examples:
    """Return the examples with each image cut off at the top and left edges of its box."""
    images, boxes = [], []
    for picture, box in examples.objects():
        left, top = box[:2].astype(int)
        images.append(picture.read()[top:, left:])
        boxes.append(box - [left, top, left, top])
    return bb.Examples.from_arrays(images, boxes)


def invariance(data: Path) -> Iterator[Row]:
    """How far changes that add no information move the mean count, and the best score in each of 20 test images."""
    for name, images in product(FEW_TASKS, (5, 10)):
        task, plain = load(data, name), fitted(data, name, images)
        examples = task.train[:images]

        def compute_scores(fit: bb.Fit, task: Task = task) -> np.ndarray:
            recognizer = bb.Recognizer(fit.views_of(fit.design(), threshold=False))
            return np.array(
                [found.scores[0] for found in recognizer.detect_all(task.test.pictures[:20], task.sizes, top=1)]
            )

        plain_scores = compute_scores(plain)
        for case, (changed, density) in {
            "reversed rows": (examples[::-1], 1),
            "density 4": (examples, 4),
            "4 copies, boxed anew": (made.repeated(examples, shift=3), 1),
            "cut-off margin": (crop_margins(examples), 1),
        }.items():
            fit = bb.fit(changed, background=task.background, density=density, progress=False)
            count, error = mean(fit)
            figures = {
                "distinct": len(fit.sites),
                "mean_count": count,
                "error": error,
                "change": count / mean(plain)[0] - 1,
            }
            score_change = np.abs(compute_scores(fit) - plain_scores).max() / plain_scores.std()
            yield {"task": name, "images": images, "case": case, **figures, "score_change": score_change}


def create_flat_examples(count: int, generator: np.random.Generator) -> bb.Examples:
    """Return images of one colour each, with a trace of noise."""
    colours = generator.uniform(20, 235, (count, 1, 1, 3))
    images = (
        (colours + generator.normal(0, generator.choice([0, 2]), (count, 100, 100, 3))).clip(0, 255).astype(np.uint8)
    )
    corners = generator.integers(0, 30, (count, 2))
    return bb.Examples.from_arrays(list(images), list(np.hstack([corners, corners + 70])))


def unrelated(data: Path) -> Iterator[Row]:
    """Quick fits of square crops of background images and of flat images, and the animals' fits beside them."""
    background, generator = load(data, "faces").background, np.random.default_rng(7)
    pictures = list(bb.read_pictures(background))
    fit_quickly = partial(bb.fit, background=background, quick=True, progress=False)
    for images in (3, 5, 10):
        for name, fits in {
            "unrelated": [fit_quickly(made.unrelated(pictures, images, generator)) for _ in range(SETS)],
            "flat": [fit_quickly(create_flat_examples(images, generator)) for _ in range(SETS)],
            "animals": [fitted(data, animal, images) for animal in ANIMALS],
        }.items():
            yield {
                "sets_of": name,
                "images": images,
                "sets": len(fits),
                "said_shared": sum(fit.count_is_informed for fit in fits),
            }


def main() -> None:
    every = convergence, unrelated, sensitivity, marginal_likelihood, leave_one_out, invariance, own_models
    parts = {part.__name__: part for part in every}
    given = with_parts(parser(__doc__), parts)
    for name in given.parts:
        publish(f"inference/{name}", pd.DataFrame(parts[name](given.data)))


if __name__ == "__main__":
    main()
