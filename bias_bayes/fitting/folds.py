"""A fit made again without some of its examples, and the search for those."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import xarray as xr
from jaxtyping import Bool, Int

from bias_bayes.data import Examples, Picture
from bias_bayes.errors import InputError
from bias_bayes.fitting.recipe import Recipe
from bias_bayes.fitting.sampling import sample_posterior
from bias_bayes.inference.sampler import QUICK_DRAWS
from bias_bayes.recognition.held_out import Fold, Placing, held_out_search
from bias_bayes.results.summary import Summary
from bias_bayes.retina.scenes import has_stock, thinned
from bias_bayes.runtime.progress import progress_bar
from bias_bayes.sites.observing import adapted
from bias_bayes.views import Views
from bias_bayes.views.designs import Design
from bias_bayes.views.training import predictive_views

SEARCHED_IMAGES = 20  # the most images with examples that are searched, and the most without


def cross_validated_search(
    fit: Summary,
    recipe: Recipe | None,
    scenes: Sequence[Picture] | None,
    *,
    folds: int = 5,
    designs: int = 1,
    calibrated: Views | None = None,
    progress: bool,
) -> xr.Dataset:
    """The dataset of `Fit.held_out`. The folds' views take the thresholds of any `calibrated` ones."""
    if recipe is None:
        raise InputError("this needs the examples' images, which this fit doesn't name; fit them again")
    examples = recipe.examples()
    image_of = np.repeat(np.arange(len(examples)), [len(boxes) for boxes in examples.boxes])
    fold_of = _groups(image_of, fit.observations.originals) % folds
    searched = image_of % -(-len(examples) // SEARCHED_IMAGES) == 0
    learning, others = _halved(recipe, scenes)
    used, trials = np.unique(fold_of[searched]), list[Fold]()
    recipe.retina.bank.prepare()
    for index, fold in enumerate(progress_bar(used, "held out", progress)):
        refit = _refitted(fit, recipe, _picked(examples, fold_of != fold), np.flatnonzero(fold_of != fold), learning)
        left = _picked(examples, searched & (fold_of == fold))
        for views in (_views(refit, design, designs) for design in range(designs)):
            views = views.model_copy(update={"raw_tail": calibrated.raw_tail}) if calibrated else views
            trials.append(Fold(views, left, others[index :: len(used)]))
    order = np.argsort(np.argsort(fold_of[searched], kind="stable"))
    placings = np.array([held_out_search(trials[design::designs]) for design in range(designs)])[:, order]
    found = xr.Dataset(
        {name: (("design", "image"), placings[..., part]) for part, name in enumerate(Placing._fields)},
        {"image": list(compress(fit.observations.names, searched)), "fold": ("image", fold_of[searched])},
    )
    return found.assign(passed=found["passed"] > 0)


def _groups(image_of: Int[np.ndarray, " examples"], originals: Int[np.ndarray, " examples"]) -> np.ndarray:
    """Number what is left out together: an image and its copies, or if that is all of them, an object and its."""
    for group_of in (image_of.copy(), np.arange(len(image_of))):
        for copy, original in enumerate(originals):
            group_of[group_of == group_of[copy]] = group_of[original]
        if (numbers := np.unique(group_of, return_inverse=True)[1]).any():
            return numbers
    raise InputError("a held-out search needs two or more different examples")


def _picked(examples: Examples, chosen: Bool[np.ndarray, " objects"]) -> Examples:
    """These objects, in the pictures that have any. The other objects there are ignored."""
    masks, rows = np.split(chosen, np.cumsum([len(boxes) for boxes in examples.boxes])[:-1]), []
    for picture, boxes, ignored, mask in zip(examples.pictures, examples.boxes, examples.ignored, masks, strict=True):
        if mask.any():
            rows.append((picture, boxes[mask], ("",) * int(mask.sum()), np.r_[ignored, boxes[~mask]]))
    pictures, boxes, labels, ignored = zip(*rows, strict=True)
    return replace(examples, pictures=pictures, boxes=boxes, labels=labels, ignored=ignored)


def _halved(recipe: Recipe, scenes: Sequence[Picture] | None) -> tuple[Sequence[Picture] | None, Sequence[Picture]]:
    """The scenes that detectors may adapt to, and the images without a box to search.

    Those are the examples' own images that have none, as when they show other labels, and every other one of the
    user's background images. Stock scenes would tell nothing: every bank rejects them more easily than those.
    """
    given = [] if has_stock(scenes) else list(scenes or ())[1::2]
    learning = scenes and [scene for scene in scenes if scene not in given]
    return learning, thinned([*recipe.unmarked, *given], SEARCHED_IMAGES)


def _refitted(
    fit: Summary, recipe: Recipe, kept: Examples, rows: np.ndarray, scenes: Sequence[Picture] | None
) -> Summary:
    """A quick fit of the `kept` examples, which are these `rows` of the observations."""
    given = fit.given
    # Detectors that come out the same without some examples owe nothing to them.
    if not recipe.retina.bank.is_tuned and adapted(recipe.retina, kept, scenes) == fit.observations.retina:
        seen = fit.observations.subset(rows)
        given = given and Design(given.members, None if given.drawn is None else given.drawn[rows])
    elif given is None:
        seen = recipe.learned(kept, scenes)
    else:
        raise InputError("a teacher's regions can't be held out with detectors that adapt to the examples")
    return sample_posterior(replace(fit, observations=seen, given=given, quick=True))


def _views(fit: Summary, index: int, designs: int) -> Views:
    """Of the representative design, or for a later `index` of one from along the chain."""
    design = fit.given or fit.design(draw=(0, index * QUICK_DRAWS // designs) if index else None)
    return predictive_views(fit.observations, fit.sites, design, fit.relevance.values)
