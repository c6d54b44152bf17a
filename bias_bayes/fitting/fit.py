"""The `Fit` that users hold: its summaries, and the verbs that make views, new fits and files from it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import xarray as xr

from bias_bayes.data import Examples, Picture, read_examples
from bias_bayes.errors import InputError
from bias_bayes.fitting import sampling, storage
from bias_bayes.fitting.folds import cross_validated_search
from bias_bayes.fitting.recipe import Recipe
from bias_bayes.inference import Priors
from bias_bayes.recognition import calibrate
from bias_bayes.results.draws import check_count
from bias_bayes.results.summary import Summary
from bias_bayes.retina.scenes import stock_scenes
from bias_bayes.runtime.process import computing
from bias_bayes.sites.observing import checked_objects, without_repeats
from bias_bayes.views import Views
from bias_bayes.views.designs import Design
from bias_bayes.views.training import predictive_views


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Summary):
    """The posterior over an object's regions. `bias_bayes.fit` and `bias_bayes.load` make one.

    Attributes:
        scenes: The background images, or None for the stock ones.
        stored_views: The views of the file that it was loaded from.
        recipe: The examples and the options that the observations came from; None for release 0.2 or earlier.
        left_out: The names of the given background images that seem to hold the object. A file doesn't keep them.
    """

    scenes: Sequence[Picture] | None = None
    stored_views: Views | None = None
    recipe: Recipe | None = None
    left_out: tuple[str, ...] = ()

    def views(self, *, count: int | None = None, draw: tuple[int, int] | None = None) -> Views:
        """The views to recognize with: the posterior predictive of `design()`, with their thresholds.

        Args:
            count: Use the best design of this many regions.
            draw: Use the design of this chain and draw.

        Returns:
            What `Recognizer` takes.
        """
        return self._views if count is None and draw is None else self.views_of(self.design(count=count, draw=draw))

    @computing()
    def views_of(self, design: Design, *, threshold: bool = True) -> Views:
        """The views of any design.

        Args:
            design: Regions in this fit's frame.
            threshold: Search the background images to set the thresholds. Without them the views serve only `top`.

        Returns:
            What `Recognizer` takes.
        """
        views = predictive_views(self.observations, self.sites, design, self.relevance.values)
        return calibrate(views, self.background_scenes(), capped=len(self.sites) > 1) if threshold else views

    def background_scenes(self) -> Sequence[Picture]:
        """The images without the object, on which thresholds are measured."""
        if self.scenes is not None and not self.scenes:
            raise InputError("this needs the background images, which were arrays; give them to load")
        return stock_scenes() if self.scenes is None else self.scenes

    @computing()
    def loo(self, *, draws: int = 100, progress: bool = True) -> Any:
        """Leave-one-out: each example's log predictive density under a fit that is made again without it.

        Args:
            draws: Of each refit's chain. A hundred take about a second.
            progress: Show a bar.

        Returns:
            ArviZ's `ELPDData`, in nats above the model with no shared layout.
        """
        sampling.check_whole("draws", draws, 2)
        return sampling.leave_one_out(self, draws, progress=progress)

    @computing()
    def held_out(self, *, folds: int = 5, designs: int = 1, progress: bool = True) -> xr.Dataset:
        """Leave images out, fit the others quickly, and search for the objects that were left out.

        Of a single image, boxes are left out. At most 20 images with examples are searched, and 20 without. Detectors
        that adapt to the examples are learned again each time. So the score compares any retinas and banks.

        Args:
            folds: Into how many parts the images are split, at most.
            designs: How many draws of each refit to search with. Their spread is the Monte Carlo error.
            progress: Show a bar.

        Returns:
            By design and image: the `rank` of the object's true place among the places without a box, which is infinite
            if it wasn't found; the `log_probability` −log(rank), down to −5.3 nats; and whether it `passed` the default
            threshold.

        Raises:
            InputError: If there is only one example, or a loaded fit's images have moved or were arrays.
        """
        sampling.check_whole("folds", folds, 2)
        sampling.check_whole("designs", designs, 1)
        options: dict[str, Any] = {"folds": folds, "designs": designs, "progress": progress}
        return cross_validated_search(self, self.recipe, self.scenes, calibrated=self.views(), **options)

    @cached_property
    def self_check(self) -> xr.Dataset | None:
        """`held_out` with its defaults, which the report gives; None where no example can be left out."""
        try:
            return self.held_out(progress=False).isel(design=0)
        except InputError:
            return None

    def with_priors(self, priors: Priors, *, quick: bool = True, progress: bool = True) -> Self:
        """Fit the same observations under other priors.

        Args:
            priors: The new priors.
            quick: Run one short chain. Otherwise the result has evidence and diagnostics, and can be saved whole.
            progress: Show bars.

        Returns:
            A new fit.
        """
        priors.check()
        priors = replace(priors, partition="finite") if self.count else priors
        if self.count:
            check_count(self.count, self.observations.frame)
        return sampling.sample_posterior(
            replace(self, priors=priors, quick=quick, stored_views=None, earlier_priors=None)
        )

    def refit(self, *, progress: bool = True) -> Self:
        """Sample again from the stored sites. That gives a fit of release 0.3 or earlier today's model.

        Args:
            progress: Show bars.

        Returns:
            A new full fit.
        """
        return self.with_priors(self.priors or Priors(), quick=False, progress=progress)

    def update(self, examples: Examples | str | os.PathLike[str], *, progress: bool = True) -> Self:
        """Learn from more examples. The detectors and the background stay.

        All the examples are aligned anew, which gives the posterior of a fresh fit. If a loaded fit's images have moved
        or were arrays, its stored sites stand in for them, and only the new examples are aligned.

        Args:
            examples: Images with boxes, or anything that `read_examples` takes.
            progress: Show bars.

        Returns:
            A new fit of all the examples.
        """
        if self.given is not None:
            raise InputError("a teacher's regions weren't drawn on the new examples; fit all of them together")
        seen, _ = self.observations, self.target
        examples = examples if isinstance(examples, Examples) else read_examples(examples)
        checked_objects(examples)
        recipe, earlier = self.recipe or Recipe(seen.retina), None
        try:
            examples = recipe.examples(examples.label) + examples
        except InputError:
            earlier = seen
        examples = replace(without_repeats(examples), label=seen.label)
        with computing():
            seen.retina.bank.prepare()
            seen = recipe.observed(examples, seen.retina, seen.background, earlier=earlier, progress=progress)
        if self.count:
            check_count(self.count, seen.frame)
        recipe = recipe.with_examples(examples) if earlier is None else replace(recipe, marked=())
        grown = replace(self, observations=seen, inferred_boxes=None, stored_views=None, recipe=recipe)
        return sampling.sample_posterior(grown, chains=self.posterior.sizes["chain"])

    def extend(self, *, draws: int, progress: bool = True) -> Self:
        """Add draws to every chain.

        Args:
            draws: How many to add to each chain.
            progress: Show bars.

        Returns:
            A new fit with the earlier draws and the new ones.
        """
        sampling.check_whole("draws", draws, 1)
        return sampling.extend_chains(replace(self, stored_views=None), draws)

    def save(self, directory: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `views.json`, and unless quick `posterior.nc` and `report.html`: all of them or none.

        A fit without boxes also writes `inferred-boxes.csv`.

        Args:
            directory: The folder, which is made if need be. Other files in it stay.
            overwrite: Replace existing files of those names. No other file is deleted, so a quick fit
                refuses a directory that holds a `posterior.nc`.
        """
        storage.save(self, self.views, self.scenes, self.recipe, directory, overwrite=overwrite)

    def _repr_html_(self) -> str:
        from bias_bayes.report.page import fit_card  # Matplotlib takes most of a second to import

        return fit_card(self)

    @cached_property
    def _views(self) -> Views:
        return self.views_of(self.design()) if self.stored_views is None else self.stored_views
