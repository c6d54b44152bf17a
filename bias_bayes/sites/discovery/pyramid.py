"""A picture's whitened maps at every scale and facing. A window of any shape on any level is a pose."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import as_strided

from bias_bayes.data import Picture
from bias_bayes.data.geometry import Sizes
from bias_bayes.maths.rectangles import rectangle_sums, summed_area
from bias_bayes.retina import Pose
from bias_bayes.retina.canvas import CELL, Canvas, Patch
from bias_bayes.retina.maps import patch_maps
from bias_bayes.sites.discovery.whitening import Shape, Whitener, length

LEVELS_PER_OCTAVE = 5
BORDER = 1  # cells by which a window may overhang the picture
HALF_CONTRAST = 4  # the standard deviation of a cell's pixels, out of 255, at which its contrast counts half
BAR_TOLERANCE = 8  # and the most by which the pixels of a plain bar differ


@dataclass(frozen=True, eq=False)
class Level:
    """Cells of `pitch` pixels, centred on the picture, with a `BORDER` of zeros. `contrast` runs from 0 to 1."""

    pitch: float
    cells: Float[np.ndarray, "facings height width channels"]
    contrast: Float[np.ndarray, "facings height width"]

    @cached_property
    def _energy(self) -> np.ndarray:
        return summed_area(np.vecdot(self.cells, self.cells))

    def places(self, shape: Shape) -> Shape:
        """How many rows and columns of windows it has."""
        return self.cells.shape[1] - shape[0] + 1, self.cells.shape[2] - shape[1] + 1

    def size(self, shape: Shape) -> float:
        """The root of a window's area, in pixels."""
        return self.pitch * (shape[0] * shape[1]) ** 0.5

    def centres(self, shape: Shape) -> tuple[np.ndarray, np.ndarray]:
        """The y of each row of windows and the x of each column, in pixels from the middle. x turns with the facing."""
        y, x = ((np.arange(count) - (count - 1) / 2) * self.pitch for count in self.places(shape))
        return y, x

    def responses(self, template: Float[np.ndarray, "rows columns c"]) -> Float[np.ndarray, "facings tops lefts"]:
        """The product of `template` with each normalized window.

        One matrix product pairs each of its cells with each of the level's, and a window sums a diagonal of that.
        """
        rows, columns, channels = template.shape
        tops, lefts = self.places((rows, columns))
        width = self.cells.shape[2]
        products = template.reshape(-1, channels) @ self.cells.reshape(-1, channels).T
        count, step = products.shape[1], products.itemsize
        sums, valid = np.zeros(count, products.dtype), count - (rows - 1) * width - columns + 1
        strides = (columns * count + width) * step, (count + 1) * step, step
        as_strided(products, (rows, columns, valid), strides, writeable=False).sum(axis=(0, 1), out=sums[:valid])
        squares = rectangle_sums(self._energy, slice(tops), slice(lefts), slice(rows, None), slice(columns, None))
        return sums.reshape(self.contrast.shape)[:, :tops, :lefts] / length(squares, template.size)


@dataclass(frozen=True, eq=False)
class Pyramid:
    """`middle` and `sides` are x, y in pixels of the picture less its plain bars. `sizes` bounds the object's."""

    middle: np.ndarray
    sides: np.ndarray
    sizes: Sizes
    levels: tuple[Level, ...]

    @classmethod
    def of(cls, picture: Picture, pitches: Sequence[float], sizes: Sizes, whitener: Whitener, facings: int = 2) -> Self:
        """One level for each of `pitches`, in pixels a cell."""
        canvas = without_bars(Canvas.of(picture, CELL / min(pitches)))
        middle, sides = (canvas.box[:2] + canvas.box[2:]) / 2, canvas.box[2:] - canvas.box[:2]
        zooms = (CELL / pitch for pitch in pitches)
        drawn = [canvas.around(middle[0], middle[1], zoom, canvas.level_shape(zoom)) for zoom in zooms]
        faced = (facing for patch in drawn for facing in (patch, patch.mirrored())[:facings])
        maps = patch_maps(faced, whitener.retina)
        border, levels = ((0, 0), (BORDER, BORDER), (BORDER, BORDER)), []
        for pitch, patch in zip(pitches, drawn, strict=True):
            cells, contrast = [whitener(next(maps)) for _ in range(facings)], _contrast(patch)
            both = [contrast, contrast[:, ::-1]][:facings]
            levels.append(Level(pitch, np.pad(cells, (*border, (0, 0))), np.pad(both, border)))
        return cls(middle, sides, sizes, tuple(levels))

    @property
    def extent(self) -> float:
        """The root of the picture's area, in pixels."""
        return float(np.sqrt(self.sides.prod()))

    def fitting(self, shape: Shape, *, any_size: bool = False) -> list[Level]:
        """The levels on which a window fits, and has one of `sizes` to within half a step."""
        low, high = (0, np.inf) if any_size else self.sizes * 2 ** (np.array([-0.501, 0.501]) / LEVELS_PER_OCTAVE)
        return [level for level in self.levels if low <= level.size(shape) <= high and min(level.places(shape)) > 0]

    def pose(self, level: Level, shape: Shape, facing: float, top: float, left: float) -> Pose:
        """The pose of the window whose first cell is at `top`, `left` on a level."""
        y, x = (np.array([top, left]) - np.subtract(level.places(shape), 1) / 2) * level.pitch
        return Pose(self.middle[0] + x * (1 - 2 * facing), self.middle[1] + y, level.size(shape), bool(facing))

    def cut(self, pose: Pose, shape: Shape, border: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """The cells and contrast of the window nearest to `pose` and of `border` cells around it; 0 beyond the edge."""
        level = min(self.levels, key=lambda level: abs(np.log(level.size(shape) / pose.size)))
        offset = np.array([pose.y - self.middle[1], (pose.x - self.middle[0]) * (1 - 2 * pose.mirrored)])
        corner = np.rint(offset / level.pitch + np.subtract(level.places(shape), 1) / 2).astype(int) - border
        rows, columns = (
            np.clip(start + np.arange(side + 2 * border), 0, most - 1)
            for start, side, most in zip(corner, shape, level.contrast.shape[1:], strict=True)
        )
        facing, where = int(pose.mirrored), np.ix_(rows, columns)
        return level.cells[facing][where], level.contrast[facing][where]


def without_bars(canvas: Canvas) -> Canvas:
    """Without bars of one colour along its sides, whose edges would pass for something that pictures share."""
    pixels, cuts = np.asarray(canvas.image), []
    for turns in (3, 0, 1, 2):  # the left, top, right and bottom sides come to the top
        lines = np.rot90(pixels, turns)
        colour = np.median(lines[0], axis=0)
        varied = (
            index for index, line in enumerate(lines) if (abs(line - colour) > BAR_TOLERANCE).any(axis=1).mean() > 0.01
        )
        depth = next(varied, 0)
        cuts.append(depth and depth + 2)  # the edge itself is blurred
    kept = np.array([cuts[0], cuts[1], canvas.image.width - cuts[2], canvas.image.height - cuts[3]])
    if not any(cuts) or (kept[2:] - kept[:2] < CELL).any():
        return canvas
    scale = (canvas.box[2:] - canvas.box[:2]) / canvas.image.size
    return Canvas(canvas.image.crop(kept.tolist()), kept * np.tile(scale, 2), canvas.coloured)


def _contrast(patch: Patch) -> Float[np.ndarray, "rows columns"]:
    rows, columns = patch.shape
    green = patch.pixels[..., 1].reshape(rows, CELL, columns, CELL).swapaxes(1, 2).reshape(rows, columns, -1)
    spread = green.std(axis=-1, dtype=np.float32)
    return spread / (spread + HALF_CONTRAST)
