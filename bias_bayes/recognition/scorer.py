"""Views made ready for a search: the warps that they are tried at, and their scores on a sheet."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bias_bayes.recognition.rigid import Spectrum, Template
from bias_bayes.recognition.star import MAX_PART_SHIFT, Star
from bias_bayes.retina import Pose
from bias_bayes.retina.canvas import CELL
from bias_bayes.retina.sheets import SHEET
from bias_bayes.retina.warping import warps
from bias_bayes.views import Views
from bias_bayes.views.tail import FALSE_ALARMS

MAX_OVERHANG = 0.15  # of the object's width or height that may lie beyond the image
MIN_STRETCH = 0.04  # a smaller spread moves the box's edge by less than the fixations' jitter does
SMALL_SEARCH = 1000  # places
SAMPLE_OFFSET = np.full(2, -0.5 / CELL)  # x, y: a cell's samples lie half a pixel before its middle


class Scores(NamedTuple):
    """On a sheet, with the frame's middle cell on each cell.

    Attributes:
        totals: By warp.
        itemized: Given a warp and cells x, y, each view's score and how many cells it moved from its place.
    """

    totals: Float[np.ndarray, "warps rows columns"]
    itemized: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray | int]]


@dataclass(frozen=True, eq=False)
class Scorer:
    """One category's part of a search. With `itemizes`, its peaks have scores by view."""

    views: Views
    deformable: bool = False
    itemizes: bool = True

    @cached_property
    def warps(self) -> list[Pose]:
        """The facings, turns and stretches that share the retina's pass. Turns already change the box's shape."""
        views = self.views
        turns = views.retina.bank.turns if views.turned else 1
        stretches = np.exp([0, -views.stretch, views.stretch])[: 3 if turns == 1 and views.stretch > MIN_STRETCH else 1]
        return warps(
            turns, both_ways=views.both_ways and not self.needs_mirrored_pictures, stretches=stretches.tolist()
        )

    @property
    def needs_mirrored_pictures(self) -> bool:
        """Whether the other facing is wanted, and no mirrored views can stand for it."""
        return self.views.both_ways and self.views.retina.bank.mirrored_detectors is None

    @cached_property
    def blank_score(self) -> float:
        """What a window without any contrast scores, whatever its colour: as if every view were hidden."""
        return float(self._star.occluded_scores.sum())

    @cached_property
    def notable_score(self) -> float:
        """Below this a peak doesn't pass the default threshold, even in a small image or a crowd."""
        if (tail := self.views.raw_tail) is None:
            return np.inf
        places, origin = SMALL_SEARCH * len(self.warps), -self.views.separations.sum() / 2
        return tail.capped(places, origin).threshold(places, FALSE_ALARMS)

    @property
    def box_shape(self) -> tuple[int, int]:
        """The rows and columns that the object covers at any of its turns."""
        rows, columns = self.views.frame.box_shape
        return (min(rows, columns), min(rows, columns)) if self.views.turned else (rows, columns)

    @cached_property
    def shapes(self) -> Int[np.ndarray, "warps 2"]:
        """The rows and columns of cells that the score of one place depends on."""
        return self._template.shapes + 2 * MAX_PART_SHIFT * self.deformable

    @cached_property
    def centres(self) -> Float[np.ndarray, "warps 2"]:
        """x, y of the object's centre in cells, from the corner of the cell that has its score."""
        return self.shapes[:, ::-1] % 2 / 2 + [SAMPLE_OFFSET - warp.to_picture(SAMPLE_OFFSET) for warp in self.warps]

    @cached_property
    def boxes(self) -> Float[np.ndarray, "warps 2 2"]:
        """The corners x, y of the object's box, in cells from its centre."""
        return np.reshape([self.views.frame.box(warp) for warp in self.warps], (-1, 2, 2)) / self.views.frame.pitch

    @cached_property
    def view_centres(self) -> Float[np.ndarray, "warps views 2"]:
        """Likewise each view's place."""
        places = self.views.centres / self.views.frame.pitch
        return np.stack([warp.to_picture(places) for warp in self.warps])

    @cached_property
    def filters(self) -> Float[np.ndarray, "views channels height width"]:
        """`Views.get_filters`."""
        return self.views.get_filters()

    def score(self, spectrum: Spectrum) -> Scores:
        """Score every position of a sheet."""
        template, star = self._template, self._star
        if not self.deformable:
            rigid_totals = spectrum.score(template)

            def itemize(warp_index: int, cells: np.ndarray) -> tuple[np.ndarray, int]:
                # A turned search drops the highest frequencies, and the views lose those in proportion.
                view_scores = spectrum.view_scores(template, warp_index, cells)
                difference = rigid_totals[warp_index, cells[:, 1], cells[:, 0]] - view_scores.sum(axis=1)
                return view_scores + np.outer(difference, template.offsets) / max(template.offsets.sum(), 1e-30), 0

            return Scores(rigid_totals, itemize)
        ratios = [spectrum.score_views(template, index) for index in range(len(self.warps))]
        totals = np.stack([star.score(warp_ratios)[:SHEET, :SHEET] for warp_ratios in ratios])
        return Scores(totals, lambda warp, cells: star.match_views(ratios[warp], cells))

    @cached_property
    def _template(self) -> Template:
        return Template(self.views, self.warps)

    @cached_property
    def _star(self) -> Star:
        return Star.from_views(self.views)
