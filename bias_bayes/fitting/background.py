"""The images that a fit takes as background, some of which may hold the object."""

import os
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from bias_bayes.data import Examples, Picture, PictureLike, as_picture, read_examples, read_pictures
from bias_bayes.data.labels.sources import is_label_file
from bias_bayes.errors import InputError
from bias_bayes.inference import Priors
from bias_bayes.inference.sites import Sites
from bias_bayes.recognition.calibration import holding_object
from bias_bayes.retina.scenes import stock_scenes, thinned
from bias_bayes.sites.observations import Observations
from bias_bayes.views.designs import Design
from bias_bayes.views.training import predictive_views

PILOT_REGIONS = 16


class Scenes(NamedTuple):
    """Background images: the user's `own`, and if `stock` the package's too."""

    own: tuple[Picture, ...]
    stock: bool

    @classmethod
    def of(cls, examples: Examples, given: Sequence[Picture] | None) -> "Scenes":
        """Those `given`, less the examples' own images. If there are none, what lies around the boxes, and the stock.

        The stock scenes alone would let whatever surrounds the examples pass for the object.
        """
        boxed = {picture.digest for picture, _ in examples.objects()} if given else set()
        own = tuple(scene for scene in thinned(given) if scene.digest not in boxed) if given else ()
        return cls(own, stock=False) if own else cls(tuple(examples.surroundings()), stock=True)

    @property
    def pictures(self) -> tuple[Picture, ...] | None:
        """All of them; or None for just the stock scenes, whose statistics ship with the package."""
        return (*self.own, *(stock_scenes() if self.stock else ())) if self.own else None

    def without_object(self, observations: Observations, priors: Priors) -> "Scenes":
        """Less the user's images in which a regular grid of views finds the object. That needs no sampling."""
        # Blended with the stock scenes, a few objects hardly move a bank of filters' statistics.
        if self.pictures is None or (self.stock and not observations.retina.bank.has_planes):
            return self
        sites, design = (
            Sites.from_observations(observations, priors),
            Design.lattice(observations.frame, PILOT_REGIONS, 0.25),
        )
        views = predictive_views(observations, sites, design, priors.relevance_median * priors.ring_ratios)
        own = tuple(compress(self.own, ~holding_object(views, self.pictures)))
        return Scenes(own, self.stock or not own)


def read_scenes(source: Examples | str | os.PathLike[str] | Iterable[PictureLike]) -> tuple[Picture, ...]:
    """Background images. Where a table has boxes, the images that they mark are left out."""
    if isinstance(source, str | os.PathLike):
        if is_label_file(Path(source)):
            return read_scenes(read_examples(source, all_labels=True, clip=False))
        pictures = read_pictures(source)
    elif isinstance(source, Examples):
        pictures = source.without_object()
        if not pictures:
            raise InputError(
                f"{source.source}: every image has a box, but the background needs images without the object"
            )
    else:
        pictures = [as_picture(image, f"background image {index}") for index, image in enumerate(source)]
        if not pictures:
            raise InputError("background: no images")
    return tuple(pictures)
