"""How a fit's observations were made, so that they can be made again with more examples or with fewer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from bias_bayes.data import Examples, Picture
from bias_bayes.data.geometry import area
from bias_bayes.errors import InputError
from bias_bayes.retina import Background, Retina
from bias_bayes.retina.scenes import has_stock, stock_scenes, thinned
from bias_bayes.sites.observations import Observations
from bias_bayes.sites.observing import adapted, observe

WHOLE_SCENES = 16, 40  # the fewest and the most pictures that a bank with hypotheses learns its background from


class Marked(NamedTuple):
    """One picture with the start of its SHA-256, and its boxes and ignored boxes as rows of x0, y0, x1, y1."""

    picture: Picture | None  # None for an array, which a file doesn't keep
    digest: str
    boxes: list[list[float]]
    ignored: list[list[float]]


@dataclass(frozen=True, eq=False)
class Recipe:
    """The examples and the options of `fit` that its observations came from.

    Attributes:
        retina: As it was before its bank adapted to the examples.
        unmarked: Some of the examples' pictures that have no box, as when they show other labels. A file keeps none.
        bank_scores: If the bank was chosen, the score of each candidate that was tried.
    """

    retina: Retina
    density: float = 1.0
    align: bool = True
    both_ways: bool | None = None
    turned: bool | None = None
    marked: tuple[Marked, ...] = ()
    unmarked: tuple[Picture, ...] = ()
    bank_scores: dict[str, float] = field(default_factory=dict)

    def with_examples(self, examples: Examples) -> Self:
        """The same recipe for these examples."""
        rows = zip(examples.pictures, examples.boxes, examples.ignored, strict=True)
        marked = (Marked(p, _digest(p), boxes.tolist(), ignored.tolist()) for p, boxes, ignored in rows if len(boxes))
        return replace(self, marked=tuple(marked), unmarked=tuple(thinned(examples.without_object(), WHOLE_SCENES[1])))

    def examples(self, label: str | None = None) -> Examples:
        """The examples, or an `InputError` if their images aren't all still as they were."""
        pictures = tuple(row.picture for row in self.marked if row.picture is not None)
        if not pictures or len(pictures) < len(self.marked):
            raise InputError("this needs the examples' images, and a saved fit names only files; fit them again")
        for picture, row in zip(pictures, self.marked, strict=True):
            anew = replace(picture)  # which remembers nothing of the file; its size refuses what is no image
            if 0 in anew.size or _digest(anew) != row.digest:
                raise InputError(f"{picture.source}: has changed since it was fitted; fit again")
        boxes = tuple(np.array(row.boxes) for row in self.marked)
        labels = tuple((label or "",) * len(own) for own in boxes)
        return Examples(pictures, boxes, labels, label, ignored=tuple(np.array(row.ignored) for row in self.marked))

    def learned(self, examples: Examples, scenes: Sequence[Picture] | None, *, progress: bool = False) -> Observations:
        """The examples as a retina sees them whose detectors and background are learned from these images."""
        bank, usual = self.retina.bank, scenes
        if bank.has_hypotheses:
            # Its prior tells objects from the rest, so the views need only tell this one from those found around it.
            own, fewest = self._whole_pictures(examples), WHOLE_SCENES[0]
            usual = scenes = own + list(thinned(scenes or stock_scenes(), fewest))[: max(fewest - len(own), 0)]
        elif bank.has_tuned_planes and has_stock(scenes):
            # Such detectors are silent on other scenes. Only pictures with the object show how far their response
            # spreads, which lets whitened views tell the whole object from a part of it, or from a crowd.
            usual = [*self._whole_pictures(examples), *(scenes or stock_scenes())]
        retina = adapted(self.retina, examples, scenes, progress=progress)
        return self.observed(examples, retina, background_of(usual, retina, progress=progress), progress=progress)

    def _whole_pictures(self, examples: Examples) -> list[Picture]:
        """The examples' own, with a box or without, unless boxes cover most of them."""
        pairs = zip(examples.pictures, examples.boxes, strict=True)
        own = [picture for picture, boxes in pairs if 0 < area(boxes).sum() < np.prod(picture.size) / 2]
        return list(thinned([*own, *self.unmarked], WHOLE_SCENES[1]))

    def observed(
        self,
        examples: Examples,
        retina: Retina,
        background: Background,
        *,
        earlier: Observations | None = None,
        progress: bool = False,
    ) -> Observations:
        """What the adapted `retina` sees of the examples, which join any `earlier` ones."""
        options: dict[str, Any] = {"density": self.density, "align": self.align, "progress": progress}
        seen = observe(examples, retina, background, turned=self.turned, earlier=earlier, **options)
        seen = seen if earlier is None else earlier + seen
        return seen if self.both_ways is None else replace(seen, both_ways=self.both_ways)

    def to_json(self) -> dict[str, Any]:
        """As plain data. A picture is its name and path."""
        marked = [[p and p.path and [str(p.path), p.name], *rest] for p, *rest in self.marked]
        return vars(self) | {"retina": self.retina.model_dump(), "marked": marked, "unmarked": ()}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """The inverse of `to_json`. It touches no image."""
        marked = tuple(Marked(file and Picture.open(*file), *rest) for file, *rest in content["marked"])
        return replace(cls(**content), retina=Retina.model_validate(content["retina"]), marked=marked, unmarked=())


def background_of(scenes: Sequence[Picture] | None, retina: Retina, *, progress: bool = False) -> Background:
    """The statistics of these background images; None means the stock ones."""
    return Background.default(retina) if scenes is None else Background.of(scenes, retina, progress=progress)


def _digest(picture: Picture) -> str:
    return picture.digest[:8].hex()
