"""The main job, stage by stage: from examples to the posterior over regions, and from a file back to it."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from bias_bayes.data import Examples, PictureLike, read_examples
from bias_bayes.data.geometry import area, checked_sizes, scaled
from bias_bayes.errors import InputError
from bias_bayes.fitting import storage
from bias_bayes.fitting.background import Scenes, read_scenes
from bias_bayes.fitting.comparison import best_bank
from bias_bayes.fitting.fit import Fit
from bias_bayes.fitting.outputs import fit_folders
from bias_bayes.fitting.recipe import Recipe
from bias_bayes.fitting.sampling import CHAINS, check_whole, sample_posterior
from bias_bayes.inference import Priors, region_model
from bias_bayes.inference.density import Model
from bias_bayes.results.draws import check_count
from bias_bayes.retina import Bank, Retina
from bias_bayes.retina.banks.bank import as_bank
from bias_bayes.retina.banks.installed import installed_banks
from bias_bayes.retina.scenes import thinned
from bias_bayes.runtime.process import computing
from bias_bayes.sites.discovery import find_boxes, unboxed
from bias_bayes.sites.observing import checked_objects, without_repeats
from bias_bayes.views import designs
from bias_bayes.views.sizes import are_crops

Source = Examples | str | os.PathLike[str] | pd.DataFrame


@computing()
def fit(
    examples: Source | Iterable[PictureLike],
    *,
    background: Source | Iterable[PictureLike] | None = None,
    seed: int = 0,
    quick: bool = False,
    prior: Literal["dp", "finite"] | None = None,
    count: int | None = None,
    density: float = 1.0,
    bank: Bank | str | None = None,
    regions: Source | None = None,
    region_scale: float = 1.0,
    no_boxes: bool = False,
    sizes: tuple[float, float] | None = None,
    align: bool = True,
    both_ways: bool | None = None,
    turned: bool | None = None,
    priors: Priors | None = None,
    retina: Retina | None = None,
    model: Model = region_model,
    chains: int = CHAINS,
    draws: int | None = None,
    progress: bool = True,
) -> Fit:
    """Infer how many fixation regions the object needs, how large and where.

    Args:
        examples: Images with boxes, or anything that `read_examples` takes. Under `no_boxes`, also a list of images.
        background: Images without the object: a table, a folder or a list. By default, what lies around the boxes,
            and photographs that ship with the package. Any that turn out to hold the object are left out.
            Scenes like those to be searched give fewer errors, and a threshold that suits them.
        seed: One seed gives one result.
        quick: One short chain, with no evidence or WAIC: for sweeps that need only the views.
        prior: "dp" (the default) or "finite".
        count: Fix the number of regions, in a finite mixture.
        density: Multiplies the fixations per area. They refine each site's statistics, and add no evidence.
        bank: The detectors: "gabor" (the default), "pca-intensity", "pca-gradient", "dinov2", "owlvit", or any `Bank`.
            Settings may follow a name, as in "pca-gradient:patch=11,dimension=25".
            "auto" chooses between "owlvit" and "gabor" by `Fit.held_out`, if the extra `dinov2` is installed.
        regions: A teacher's views, as labelled boxes on the examples. `views()` then gives those.
        region_scale: Multiplies the sides of the teacher's boxes.
        no_boxes: Infer each image's box from what the images have in common, and ignore any that are given.
            The result's `inferred_boxes` has them.
        sizes: Under `no_boxes`, the least and the greatest root of the box's area, in pixels.
        align: Infer each box's shift, scale and facing. A teacher's regions are taken as aligned already.
        both_ways: Whether to search for the mirrored object too. By default, only if the examples face both ways.
        turned: Whether the object lies at any turn in the plane, as seen from above. By default, only if the examples
            agree better so. It needs the bank "gabor", which "auto" then takes, or your own with `turned_detectors`.
        priors: The model's priors, as numbers or NumPyro distributions.
        retina: The object's resolution, the fields and the detectors.
        model: A NumPyro function of your own, written as `bias_bayes.inference.region_model` is.
        chains: How many chains to run.
        draws: Kept from each chain. By default as many as convergence takes.
        progress: Show bars on long work, at a terminal or in a notebook.

    Returns:
        The posterior, with its evidence and views.

    Raises:
        InputError: If a file or an option can't be used.

    Example:
        `fit("train.csv").save("fitted")`
    """
    priors, banks = _chosen_priors(priors, prior, count), _chosen_banks(bank, retina, regions is not None)
    if turned and banks[-1].turns == 1:
        raise InputError(f"the bank {banks[-1].name!r} can't search at other turns; 'gabor' can")
    banks = [bank for bank in banks if not turned or bank.turns > 1]
    _check_run(seed, quick, chains, draws, count)
    _check_boxes(regions is not None, region_scale, count, no_boxes, sizes)
    sizes, inferred = checked_sizes(sizes), None

    examples = unboxed(examples) if no_boxes else _boxed(examples)
    scenes = None if background is None else read_scenes(background)
    if regions is not None and not isinstance(regions, Examples):
        regions = read_examples(regions, all_labels=True, clip=False)
    banks[0].prepare()
    if no_boxes:
        inferred = find_boxes(examples, scenes, sizes=sizes, progress=progress)
        examples = inferred.on(examples)
    checked_objects(examples)
    examples = without_repeats(examples)

    offered, boxes = Scenes.of(examples, scenes), np.concatenate(examples.boxes)
    cropped = are_crops([np.sqrt(area(box) / np.prod(picture.size)) for picture, box in examples.objects()])

    def unsampled(bank: Bank) -> Fit:
        own = retina or Retina.suited_to(boxes, bank, cropped=cropped)
        recipe = Recipe(own, density, align and regions is None, both_ways, turned).with_examples(examples)
        seen = recipe.learned(examples, offered.pictures, progress=progress)
        kept = offered if bank.has_hypotheses else offered.without_object(seen, priors)
        if kept != offered:
            seen = recipe.learned(examples, kept.pictures, progress=progress)
        left_out = tuple(scene.name for scene in thinned(scenes) if scene not in kept.own) if scenes else ()
        if count is not None:
            check_count(count, seen.frame)
        given = None
        if regions is not None:
            drawn = designs.drawn_rectangles(seen.poses, examples, regions)
            given = designs.taught(seen.frame, scaled(drawn, region_scale))
        blank = Fit(seen, {}, priors, int(seed), count and int(count), quick, given, inferred, model)
        return replace(blank, scenes=offered.pictures, recipe=recipe, left_out=left_out)

    best = best_bank([partial(unsampled, bank) for bank in banks], progress=progress)
    return sample_posterior(best, chains=chains, draws=draws)


def load(
    path: str | os.PathLike[str],
    *,
    background: Source | Iterable[PictureLike] | None = None,
    model: Model | None = None,
) -> Fit:
    """Open a saved fit. Nothing in the file is run as code.

    Args:
        path: Its folder, or its `posterior.nc`.
        background: The fit's background images, if they have moved or were arrays too large to store. Views of another
            count or draw need them for a new threshold.
        model: The function that the fit was made with, if that was your own. Only sampling again needs it.

    Returns:
        The whole fit.

    Raises:
        InputError: If the file is missing, damaged, or of a newer version.
    """
    path = Path(path)
    if path.is_dir() and (folders := fit_folders(path)) != [path]:
        raise InputError(f"{path}: holds a fit for each of several labels; load one, such as {folders[0]}")
    path = path / "posterior.nc" if path.is_dir() else path
    if not path.exists() and path.with_name("views.json").exists():
        raise InputError(f"{path}: no such file; a quick fit keeps only its views, which Views.load opens")
    fields = storage.read(path, None if background is None else read_scenes(background))
    return Fit(**fields) if model is None else replace(Fit(**fields), model=model)


def _check_run(seed: int, quick: bool, chains: int, draws: int | None, count: int | None) -> None:
    check_whole("seed", seed, 0)
    check_whole("chains", chains, 1)
    for name, value, least in (("count", count, 1), ("draws", draws, 2)):
        if value is not None:
            check_whole(name, value, least)
    if quick and (draws is not None or chains != CHAINS):
        raise InputError("a quick fit runs one short chain, so it takes neither chains nor draws")


def _check_boxes(taught: bool, region_scale: float, count: int | None, no_boxes: bool, sizes: object) -> None:
    if not 0 < region_scale < np.inf or (not taught and region_scale != 1):
        raise InputError(f"region scale {region_scale} must be above 0, and needs regions to scale")
    if taught and count is not None:
        raise InputError("give either a teacher's regions or a count, not both")
    if no_boxes and taught:
        raise InputError("a teacher's regions lie on boxed examples, so they can't go with --no-boxes (no_boxes=True)")
    if sizes is not None and not no_boxes:
        raise InputError("sizes guide the search for boxes, so they need --no-boxes (no_boxes=True)")


def _boxed(source: Source | Iterable[PictureLike]) -> Examples:
    if not isinstance(source, Examples | str | os.PathLike | pd.DataFrame):
        raise InputError("a list of images has no boxes; use Examples.from_arrays, or no_boxes=True")
    examples = source if isinstance(source, Examples) else read_examples(source)
    if not examples.objects():
        raise InputError(
            f"{examples.source}: no boxes, so no examples to learn from; --no-boxes (no_boxes=True) infers them"
        )
    return examples


def _chosen_banks(bank: Bank | str | None, retina: Retina | None, taught: bool) -> list[Bank]:
    if bank is None:
        return [(retina or Retina()).bank]
    if bank == "auto":
        if retina is not None or taught:
            raise InputError("the bank 'auto' goes with neither a retina nor a teacher's regions; name a bank")
        return installed_banks()
    bank = as_bank(bank)
    if retina is not None and retina.bank != bank:
        raise InputError(f"bank {bank.name!r} isn't the retina's own; give it as Retina(bank=...)")
    return [bank]


def _chosen_priors(priors: Priors | None, prior: Literal["dp", "finite"] | None, count: int | None) -> Priors:
    if count is not None and prior == "dp":
        raise InputError("a fixed count needs the finite prior, not the Dirichlet process")
    if priors is not None and priors.partition == "finite" and prior == "dp":
        raise InputError("prior='dp' contradicts priors.partition='finite'")
    priors = priors or Priors()
    priors.check()
    return replace(priors, partition="finite" if count is not None else prior or priors.partition)
