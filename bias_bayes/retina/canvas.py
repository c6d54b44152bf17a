"""The one image pyramid: a picture is decoded once, and every scale and part of it is cut from that canvas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from bias_bayes.data import Picture
from bias_bayes.data.geometry import rotation
from bias_bayes.errors import InputError

CELL = 4  # pixels of the rescaled image per site; fixations and fields lie on this lattice
HEADROOM = 1.4  # an example's canvas over its object's zoom: above any jittered scale, and about half an octave

Cells = tuple[slice, slice]
Shown = tuple[Picture, np.ndarray, float]  # the arguments of `Bank.planes`


class Source(NamedTuple):
    """Where a patch was cut: the picture's x of each column's centre, and y of each row's."""

    canvas: "Canvas"
    zoom: float
    xs: np.ndarray
    ys: np.ndarray


@dataclass(frozen=True, eq=False)
class Patch:
    """Whole cells of pixels (rows × 4, columns × 4, 3), and which cells have their centre inside the image."""

    pixels: np.ndarray
    inside: np.ndarray
    coloured: bool
    source: Source | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.inside.shape

    def __getitem__(self, cells: Cells) -> Self:
        rows, columns = (slice(span.start * CELL, span.stop * CELL) for span in cells)
        source = self.source and self.source._replace(xs=self.source.xs[cells[1]], ys=self.source.ys[cells[0]])
        return replace(self, pixels=self.pixels[rows, columns], inside=self.inside[cells], source=source)

    def mirrored(self) -> Self:
        source = self.source and self.source._replace(xs=self.source.xs[::-1])
        return replace(self, pixels=self.pixels[:, ::-1], inside=self.inside[:, ::-1], source=source)

    def turned(self, turn: float, stretch: float, shape: Sequence[int] | np.ndarray) -> Self:
        """Its middle `shape` cells, with this turn and stretch of an object undone."""
        matrix = rotation(turn) * [stretch, 1 / stretch]

        def resampled(values: np.ndarray, unit: int, method: Image.Resampling) -> np.ndarray:
            size = int(shape[1]) * unit, int(shape[0]) * unit
            mapping = np.c_[matrix, (values.shape[1::-1] - matrix @ size) / 2].ravel().tolist()
            return np.asarray(Image.fromarray(values).transform(size, Image.Transform.AFFINE, mapping, method))

        pixels = resampled(self.pixels, CELL, Image.Resampling.BILINEAR)
        return replace(self, pixels=pixels, inside=resampled(self.inside, 1, Image.Resampling.NEAREST), source=None)


@dataclass(frozen=True, eq=False)
class Canvas:
    """The part `box` of a picture, as 8-bit RGB of the root of brightness, which evens out contrast in shadows."""

    image: Image.Image
    box: np.ndarray
    coloured: bool
    picture: Picture | None = None
    zoom: float = 1.0  # the finest that patches are expected at
    planes: dict[object, np.ndarray] = field(default_factory=dict)  # what a bank has made of it, for all patches

    @classmethod
    def of(cls, picture: Picture, zoom: float = 1.0, box: np.ndarray | None = None) -> Self:
        """Decode once, at no more than `zoom` times the picture's scale. `box` is cut to the picture."""
        whole = np.array([0, 0, *picture.size], dtype=float)
        box = whole if box is None else np.clip(np.r_[np.floor(box[:2]), np.ceil(box[2:])], 0, np.tile(whole[2:], 2))
        width, height = np.maximum(np.rint((box[2:] - box[:2]) * min(zoom, 1)), 1).astype(int)
        pixels = picture.read_roots(box, (width, height))
        sample = pixels[:: 1 + height // 64, :: 1 + width // 64].astype(np.int16)
        return cls(Image.fromarray(pixels), box, bool(np.abs(np.diff(sample)).max() > 1), picture, zoom)

    @property
    def shown(self) -> Shown:
        """The arguments with which a bank's `planes` see this canvas."""
        if self.picture is None:
            raise InputError("a bank that gives planes needs a canvas that was made from a picture")
        return self.picture, self.box, self.zoom

    def level_shape(self, zoom: float) -> tuple[int, int]:
        """Its rows and columns of cells at `zoom` times the picture's scale."""
        columns, rows = (max(round(side * zoom / CELL), 1) for side in (self.box[2:] - self.box[:2]).tolist())
        return rows, columns

    def level(self, zoom: float, cells: Cells | None = None) -> Patch:
        """The canvas at `zoom` times the picture's scale, from its top-left corner: all of it, or these `cells`."""
        if cells is None:
            return self.patch(self.box[:2], zoom, self.level_shape(zoom))
        down, right = cells
        corner = self.box[:2] + np.array([right.start, down.start]) * CELL / zoom
        return self.patch(corner, zoom, (down.stop - down.start, right.stop - right.start))

    def around(
        self,
        x: float,
        y: float,
        zoom: float,
        shape: Sequence[int] | np.ndarray,
        *,
        mirrored: bool = False,
        stretch: float = 1.0,
        turn: float = 0.0,
    ) -> Patch:
        """A patch with its centre on the picture's point x, y, which shows upright what has this pose there."""
        zooms = np.array([zoom / stretch, zoom * stretch])
        if turn:
            covered = np.abs(rotation(turn)) @ (np.multiply(shape[::-1], zoom) / zooms)
            patch = self.around(x, y, zoom, np.ceil(covered[::-1]).astype(int) + 1).turned(turn, stretch, shape)
        else:
            patch = self.patch([x, y] - np.multiply(shape[::-1], CELL / 2) / zooms, zooms, (shape[0], shape[1]))
        return patch.mirrored() if mirrored else patch

    def patch(self, corner: np.ndarray, zoom: float | np.ndarray, shape: tuple[int, int]) -> Patch:
        """(rows, columns) cells from the picture's point `corner` (x, y). Beyond the picture, its edge is repeated.

        `zoom` is one number, or one for x and one for y.
        """
        zoom_x, zoom_y = zoom.tolist() if isinstance(zoom, np.ndarray) else (zoom, zoom)
        (x0, y0, x1, y1), (x, y) = self.box.tolist(), corner.tolist()
        across = _Span.of(x, zoom_x, int(shape[1]), (x0, x1), self.image.width)
        down = _Span.of(y, zoom_y, int(shape[0]), (y0, y1), self.image.height)
        origin = Source(self, math.sqrt(zoom_x * zoom_y), across.centres, down.centres)
        if not (across.pixels and down.pixels):
            return Patch(
                np.zeros((shape[0] * CELL, shape[1] * CELL, 3), np.uint8), np.zeros(shape, bool), self.coloured, origin
            )
        window = across.source[0], down.source[0], across.source[1], down.source[1]
        pixels = np.asarray(self.image.resize((across.pixels, down.pixels), Image.Resampling.BILINEAR, window))
        if any(down.beyond + across.beyond):
            pixels = np.pad(pixels, [down.beyond, across.beyond, (0, 0)], mode="edge")
        return Patch(pixels, down.inside[:, None] & across.inside, self.coloured, origin)


class _Span(NamedTuple):
    """One axis of a patch. In plain numbers, since a search cuts thousands a second while it holds Python's lock."""

    pixels: int  # that the picture covers
    beyond: tuple[int, int]  # the pixels before and after those
    source: tuple[float, ...]  # where they start and end on the canvas
    inside: np.ndarray
    centres: np.ndarray

    @classmethod
    def of(cls, corner: float, zoom: float, cells: int, box: tuple[float, float], length: int) -> Self:
        size, (start, stop) = cells * CELL, box
        first = min(max(math.ceil((start - corner) * zoom - 1e-6), 0), size)
        last = min(max(math.floor((stop - corner) * zoom + 1e-6), first), size)
        ends = ((corner + pixel / zoom - start) * (length / (stop - start)) for pixel in (first, last))
        source, middles = tuple(min(max(end, 0), length) for end in ends), np.arange(CELL // 2, size, CELL)
        return cls(
            last - first, (first, size - last), source, (middles >= first) & (middles <= last), corner + middles / zoom
        )
