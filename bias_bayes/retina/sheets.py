"""Patches of any size, packed onto sheets of one size, so that jitted code is compiled once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, product
from typing import Protocol, Self

import numpy as np

from bias_bayes.retina.canvas import CELL, Cells, Patch

SHEET = 168  # cells a side
PERIOD = SHEET + 12  # of a sheet's Fourier transform, in which its last row is followed by its first


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]:
        """Rows and columns of cells."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Pixels, and the cells that each patch took."""

    pixels: np.ndarray
    places: Sequence[tuple[Patch, Cells]]

    @classmethod
    def of(cls, places: Sequence[tuple[Patch, Cells]], margin: int) -> Self:
        """Each patch in its place, with its edge repeated for `margin` cells."""
        pixels = np.zeros((SHEET * CELL, SHEET * CELL, 3), np.uint8)
        for patch, (down, right) in places:
            _paste(pixels, patch.pixels, down.start * CELL, right.start * CELL, margin * CELL)
        return cls(pixels, places)

    @cached_property
    def masks(self) -> tuple[np.ndarray, np.ndarray]:
        """Which cells lie inside an image, and which inside one that has colour."""
        inside, coloured = np.zeros((2, SHEET, SHEET), bool)
        for patch, where in self.places:
            inside[where], coloured[where] = patch.inside, patch.coloured
        return inside, coloured


def pack[Item: Shaped](
    items: Iterable[Item], *, margin: int, gaps: tuple[int, ...] = (0, 0), ahead: int = 1
) -> Iterator[list[tuple[Item, Cells]]]:
    """For each sheet, items and their places: each with a `margin`, and at least `gaps` (down, right) cells apart.

    The gap also holds from one row's end to the next one's start, and around the `PERIOD`.
    Of the `ahead` next items, the widest that fits goes
    into the highest free niche. That fills sheets well; by default the order stays.
    """
    (below, beside), shaped = (max(2 * margin, gap) for gap in gaps), ((item.shape, item) for item in items)
    waiting = list(islice(shaped, ahead))
    while waiting:
        places, skyline = [], np.full(SHEET + 1, margin)
        skyline[-1] = bottom = min(SHEET - margin, PERIOD + margin - below)
        while waiting and (top := int(skyline.min())) < bottom:
            left = int(skyline.argmin())
            right = left + int((skyline[left:] > top).argmax())
            fitting = [
                (columns, rows, -index)
                for index, ((rows, columns), _) in enumerate(waiting)
                if rows <= bottom - top and columns <= right - left - beside
            ]
            if not fitting:
                skyline[left:right] = min(skyline[left - 1], skyline[right])
                continue
            (rows, columns), item = waiting.pop(-max(fitting)[2])
            skyline[left : left + columns + beside] = top + rows + below
            places.append((item, (slice(top, top + rows), slice(left + margin, left + margin + columns))))
            waiting += islice(shaped, 1)
        if not places:
            raise ValueError(f"a patch of {waiting[0][0]} cells doesn't fit on a sheet")
        yield places


def _paste(sheet: np.ndarray, pixels: np.ndarray, top: int, left: int, margin: int) -> None:
    bottom, right = top + pixels.shape[0], left + pixels.shape[1]
    sheet[top:bottom, left:right] = pixels
    sheet[top:bottom, left - margin : left] = pixels[:, :1]
    sheet[top:bottom, right : right + margin] = pixels[:, -1:]
    columns = slice(left - margin, right + margin)
    sheet[top - margin : top, columns] = sheet[top, columns]
    sheet[bottom : bottom + margin, columns] = sheet[bottom - 1, columns]


def tiles(shape: tuple[int, ...], largest: int, overlap: int | tuple[int, ...]) -> list[tuple[Cells, Cells, Cells]]:
    """Cut `shape` into tiles of at most `largest` cells a side, each a core with `overlap` cells of context.

    Returns, for each, the tile within the whole, the core within the tile, and the core within the whole.
    """
    axes = []
    for length, context in zip(shape, np.broadcast_to(overlap, 2).tolist(), strict=True):
        step = largest - 2 * context
        cuts = [0, *range(largest - context, length - context, step), length]
        spans = []
        for start, stop in pairwise(cuts):
            first, last = max(start - context, 0), min(stop + context, length)
            spans.append((slice(first, last), slice(start - first, stop - first), slice(start, stop)))
        axes.append(spans)
    return [((y[0], x[0]), (y[1], x[1]), (y[2], x[2])) for y, x in product(*axes)]
