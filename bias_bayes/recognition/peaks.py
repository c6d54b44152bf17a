"""From a sheet's scores to each picture's peaks. All of a sheet's tiles are taken at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from bias_bayes.data.geometry import Sizes
from bias_bayes.maths.rectangles import rectangle_sums, summed_area
from bias_bayes.recognition.outline import Outliner
from bias_bayes.recognition.scorer import MAX_OVERHANG, Scorer, Scores
from bias_bayes.retina.canvas import CELL, Canvas, Cells, Patch
from bias_bayes.retina.sheets import SHEET, Sheet

ITEMIZED_BATCH_SIZE = 64  # peaks whose windows are gathered at once
ITEMIZED_PEAKS = 12  # of a sheet, that get scores by view even if they are far below the threshold


class Peaks(NamedTuple):
    """Local maxima of the score. Boxes and points are in the picture's pixels, and turns in degrees."""

    scores: np.ndarray
    boxes: np.ndarray
    mirrored: np.ndarray
    turns: np.ndarray
    view_scores: np.ndarray  # (peaks, views), NaN for a hidden view
    view_centres: np.ndarray  # (peaks, views, 2)


@dataclass
class Scan:
    """The sizes searched in one picture, its peaks, and the count, sum and sum of squares of all its scores."""

    sizes: Sizes
    parts: list[Peaks] = field(default_factory=list)
    moments: np.ndarray = field(default_factory=lambda: np.zeros(3))
    outliner: Outliner | None = None


class Tile(NamedTuple):
    """A level of a picture, or a part of one that is larger than a sheet."""

    scans: dict[int, Scan]  # by model
    canvas: Canvas
    zoom: float
    mirrored: bool
    level: tuple[int, ...]  # the shape of the whole level, in cells
    whole: Cells  # where the tile lies in the level
    core: Cells  # the part of the level that it answers for

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(span.stop - span.start for span in self.whole)

    def patch(self) -> Patch:
        """Cut its pixels from the canvas."""
        down, right = self.whole
        if not self.mirrored:
            return self.canvas.level(self.zoom, self.whole)
        return self.canvas.level(
            self.zoom, (down, slice(self.level[1] - right.stop, self.level[1] - right.start))
        ).mirrored()


Finding = tuple[Scan, Peaks, np.ndarray]  # what a tile adds to a scan: peaks and moments


def searched_cells(box_shape: tuple[int, int], shape: tuple[int, ...]) -> Cells:
    """Where in a level of this `shape` the frame's middle cell may lie."""
    spans = []
    for length, side in zip(shape, box_shape, strict=True):
        slack = max(round(MAX_OVERHANG * side), -(-(side - length) // 2))
        first = min(max(side // 2 - slack, 0), length - 1)
        spans.append(slice(first, min(max(length - side + side // 2 + slack + 1, first + 1), length)))
    return spans[0], spans[1]


@dataclass(frozen=True, eq=False)
class TiledSheet:
    """A sheet, with the tile behind each of its patches."""

    sheet: Sheet
    tiles: Sequence[Tile]

    def findings(self, model: int, scorer: Scorer, found: Scores, max_peaks: int) -> Iterator[Finding]:
        """The `max_peaks` highest peaks of each tile that this `model` searches, each at its best warp."""
        views, totals = scorer.views, found.totals
        highest, powers = totals.max(axis=0), np.stack([totals.sum(axis=0), np.einsum("wyx,wyx->yx", totals, totals)])
        searched, owner, moments = np.full(highest.shape, -np.inf, np.float32), np.zeros(highest.shape, int), {}
        for index, tile in enumerate(self.tiles):
            if model in tile.scans:
                where = self._searched(index, scorer.box_shape)
                searched[where], owner[where] = highest[where], index
                sums = powers[:, *where].sum(axis=(1, 2), dtype=float)
                moments[index] = np.array([len(totals) * highest[where].size, *sums])
        rows, columns = np.nonzero((searched == _highest_around(searched)) & (searched > -np.inf))
        owners, cells, values = owner[rows, columns], np.column_stack([columns, rows]), highest[rows, columns]

        has_contrast = self._has_contrast(cells, scorer.box_shape)
        values = np.where(has_contrast, values, np.minimum(values, scorer.blank_score))
        order = np.lexsort((-values, owners))
        best = order[np.arange(len(order)) - np.searchsorted(owners[order], owners[order]) < max_peaks]
        owners, cells, values = owners[best], cells[best], values[best].astype(float)
        warps = totals[:, rows[best], columns[best]].argmax(axis=0)

        # Scores by view cost a product each, so the many peaks that no one asks for go without.
        itemized = values >= scorer.notable_score
        itemized[np.argsort(-values)[:ITEMIZED_PEAKS]] = True
        itemized &= scorer.itemizes
        view_scores, view_cells = np.full((len(cells), len(views)), np.nan, np.float32), scorer.view_centres[warps]
        itemized &= has_contrast[best]
        for warp in np.unique(warps[itemized]).tolist():
            for batch in batched(np.flatnonzero(itemized & (warps == warp)), ITEMIZED_BATCH_SIZE, strict=False):
                indices = np.array(batch)
                view_scores[indices], shifts = found.itemized(warp, cells[indices])
                view_cells[indices] += shifts

        corners = scorer.boxes[warps] + _subcell_offset(totals, warps, cells)[:, None]
        points = np.concatenate([corners, view_cells], axis=1)
        points += (cells + scorer.centres[warps] + self._origins[owners])[:, None]
        zooms, mirrored, widths = np.array([(tile.zoom, tile.mirrored, tile.level[1]) for tile in self.tiles])[owners].T
        points[mirrored > 0, :, 0] = widths[mirrored > 0, None] - points[mirrored > 0, :, 0]
        points *= CELL / zooms[:, None, None]
        facings, turns = np.array([(warp.mirrored, warp.turn) for warp in scorer.warps])[warps].T
        boxes = np.sort(points[:, :2], axis=1).reshape(-1, 4)
        peaks = values, boxes, mirrored + facings > 0, turns, view_scores, points[:, 2:].astype(np.float32)
        ends = np.searchsorted(owners, np.arange(len(self.tiles) + 1)).tolist()
        for index, own in moments.items():
            yield (
                self.tiles[index].scans[model],
                Peaks(*(column[ends[index] : ends[index + 1]] for column in peaks)),
                own,
            )

    @cached_property
    def _origins(self) -> Int[np.ndarray, "tiles 2"]:
        """x, y of the sheet's first cell in each tile's level."""
        pairs = zip(self.tiles, self.sheet.places, strict=True)
        return np.array([[tile.whole[axis].start - where[axis].start for axis in (1, 0)] for tile, (_, where) in pairs])

    def _searched(self, index: int, box_shape: tuple[int, int]) -> Cells:
        """The sheet's cells that a tile answers for."""
        tile = self.tiles[index]
        spans = zip(tile.core, searched_cells(box_shape, tile.level), self._origins[index].tolist()[::-1], strict=True)
        down, right = (
            slice(max(own.start, allowed.start) - at, max(min(own.stop, allowed.stop) - at, 0))
            for own, allowed, at in spans
        )
        return down, right

    @cached_property
    def _contrast(self) -> Float[np.ndarray, "rows columns"]:
        """The summed-area table of the cells that differ from their neighbours in the same patch."""
        grey, inside = self.sheet.pixels[1::CELL, 1::CELL, 1].copy(), self.sheet.masks[0]
        differs = (grey[1:, 1:] != grey[:-1, 1:]) | (grey[1:, 1:] != grey[1:, :-1])
        return summed_area(np.pad(differs & inside[1:, 1:] & inside[:-1, :-1], (1, 0)))

    def _has_contrast(self, cells: Int[np.ndarray, "peaks 2"], box_shape: tuple[int, int]) -> np.ndarray:
        sides = np.array(box_shape[::-1])
        (x0, y0), (x1, y1) = (np.clip(cells - sides // 2 + end, 0, SHEET).T for end in (0, sides))
        return rectangle_sums(self._contrast, y0, x0, y1, x1) > 0


def _highest_around(scores: np.ndarray) -> np.ndarray:
    """The maximum of each 3 × 3 cells. Importing SciPy's filter would add a tenth to `detect` on one image."""
    highest = scores.ravel()
    for pitch in (1, scores.shape[1]):
        highest, own = highest.copy(), highest
        np.maximum(highest[pitch:], own[:-pitch], out=highest[pitch:])
        np.maximum(highest[:-pitch], own[pitch:], out=highest[:-pitch])
    return highest.reshape(scores.shape)


def _subcell_offset(
    totals: np.ndarray, warps: Int[np.ndarray, " peaks"], cells: Int[np.ndarray, "peaks 2"]
) -> Float[np.ndarray, "peaks 2"]:
    """How far from each cell lies the top of a parabola through it and its neighbours."""
    before, peak, after = (
        totals[warps[:, None], cells[:, 1:] + [0, step], cells[:, :1] + [step, 0]] for step in (-1, 0, 1)
    )
    return np.clip((after - before) / (2 * np.maximum(2 * peak - before - after, 1e-6)), -0.5, 0.5)
