"""The object's own lattice of sites, and the fixations that an example gives at each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field

from bias_bayes.data import Picture
from bias_bayes.data.geometry import area, aspect, rotation
from bias_bayes.data.settings import Settings
from bias_bayes.retina.canvas import CELL, HEADROOM, Canvas, Patch
from bias_bayes.retina.layout import Retina
from bias_bayes.retina.maps import patch_maps

MAX_SIDE = 64  # cells; a longer object is rescaled to this length
MAX_MARGIN = 4
ROUNDNESS = 1.4  # the norm that gives a turned object's box: 1 suits a rectangle, and 2 an ellipse
FIXATIONS = 16  # per site and example, at density 1
SHIFT_JITTER = 0.65  # the fixations of a site lie up to this many cells from its centre, either way,
SCALE_JITTER = 0.22  # and differ this much in log scale: a few examples show too little of how objects vary


@dataclass(frozen=True)
class Pose:
    """Where an object lies in its picture, and how. The frame is mirrored first, then stretched, then turned.

    Attributes:
        x, y: Its centre, in pixels.
        size: The root of its upright box's area, in pixels.
        mirrored: Whether it faces the other way.
        stretch: The factor by which it is wider and lower than the frame.
        turn: In degrees anticlockwise.
    """

    x: float
    y: float
    size: float
    mirrored: bool = False
    stretch: float = 1.0
    turn: float = 0.0

    @classmethod
    def of(cls, box: np.ndarray) -> Self:
        """The upright pose at the centre and size of the box x0, y0, x1, y1."""
        x, y = (box[:2] + box[2:]) / 2
        return cls(x, y, float(np.sqrt(area(box))))

    @property
    def matrix(self) -> np.ndarray:
        """What takes a column x, y in object sizes to pixels from the centre."""
        return rotation(self.turn) * [self.stretch * (-1 if self.mirrored else 1), 1 / self.stretch] * self.size

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """Points (..., 2) as x, y in object sizes from the centre, to pixels."""
        return points @ self.matrix.T + [self.x, self.y]

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        """The inverse of `to_picture`."""
        return (points - [self.x, self.y]) @ np.linalg.inv(self.matrix).T

    def box(self, half: np.ndarray) -> np.ndarray:
        """x0, y0, x1, y1 of the box around the centre with this half width and height in pixels."""
        return np.r_[-half, half] + np.tile([self.x, self.y], 2)

    def moved(self, shift: np.ndarray, scale: float = 1.0) -> Self:
        """Shifted by x, y in object sizes, along the object's own axes, and rescaled."""
        x, y = self.to_picture(shift)
        return replace(self, x=x, y=y, size=self.size * scale)

    def patch(self, canvas: Canvas, size: float, shape: Sequence[int] | np.ndarray) -> Patch:
        """Cells around the centre that show the object upright, at `size` pixels."""
        warp = {"mirrored": self.mirrored, "stretch": self.stretch, "turn": self.turn}
        return canvas.around(self.x, self.y, size / self.size, shape, **warp)


class Frame(Settings):
    """The mean box of a category at the retina's scale, and a lattice with one site for each cell.

    Attributes:
        width, height: The box's sides in pixels.
        margin: The cells of the lattice on each side of the box, in which views can learn what lies just outside.
    """

    width: float = Field(gt=0, le=MAX_SIDE * CELL)
    height: float = Field(gt=0, le=MAX_SIDE * CELL)
    margin: int = Field(default=0, ge=0, le=MAX_MARGIN)

    def model_post_init(self, context: object) -> None:
        if max(self.shape) > MAX_SIDE:
            raise ValueError(f"a frame has at most {MAX_SIDE} cells a side")

    @classmethod
    def of(cls, boxes: np.ndarray, retina: Retina) -> Self:
        """The geometric mean of the shapes of `boxes` (n, 4)."""
        return cls.of_aspect(np.exp(np.log(aspect(boxes)).mean()), retina)

    @classmethod
    def of_aspect(cls, ratio: float, retina: Retina) -> Self:
        """The frame whose box has this ratio of width to height."""
        sides, longest = np.sqrt([ratio, 1 / ratio]), (MAX_SIDE - 2 * retina.bank.margin) * CELL
        width, height = np.minimum(sides * min(retina.object_size, longest / sides.max()), longest)
        return cls(width=width, height=height, margin=retina.bank.margin)

    @property
    def size(self) -> float:
        """The root of the box's area, in pixels."""
        return float(np.sqrt(self.width * self.height))

    @property
    def box_shape(self) -> tuple[int, int]:
        """The rows and columns of sites inside the box."""
        return max(round(self.height / CELL), 2), max(round(self.width / CELL), 2)

    @property
    def shape(self) -> tuple[int, int]:
        """All its rows and columns of sites."""
        rows, columns = self.box_shape
        return rows + 2 * self.margin, columns + 2 * self.margin

    @property
    def in_box(self) -> np.ndarray:
        """(rows, columns): which sites lie inside the box."""
        return np.pad(np.ones(self.box_shape, bool), self.margin)

    @property
    def cells(self) -> np.ndarray:
        """(sites, 2): each site's row and column."""
        return np.indices(self.shape).reshape(2, -1).T

    @property
    def pitch(self) -> float:
        """The side of a cell, in object sizes."""
        return CELL / self.size

    @property
    def extent(self) -> float:
        """The root of the whole lattice's area, in object sizes. It converts a share of the frame to those."""
        return float(np.sqrt(np.prod(self.shape))) * self.pitch

    @property
    def locations(self) -> np.ndarray:
        """(sites, 2): x, y in object sizes from the centre."""
        return (self.cells - (np.array(self.shape) - 1) / 2)[:, ::-1] * self.pitch

    def box(self, pose: Pose) -> np.ndarray:
        """x0, y0, x1, y1 of the object at `pose`. Turned, it is taken to have rounded corners."""
        reaches = np.abs(pose.matrix) * [self.width, self.height] / self.size / 2
        return pose.box(np.linalg.norm(reaches, ROUNDNESS, axis=1))

    def pose(self, box: np.ndarray, *, mirrored: bool = False, turn: float = 0.0) -> Pose:
        """The pose that gives the object this `box`. At a slant a box says little on the stretch, so there is none."""
        pose = replace(Pose.of(box), mirrored=mirrored, turn=turn)
        unstretched = self.box(pose)
        stretch = (aspect(box) / aspect(unstretched)) ** ({0: 0.5, 90: -0.5}.get(turn % 180, 0))
        return replace(pose, size=pose.size**2 / Pose.of(unstretched).size, stretch=float(stretch))

    def canvas(self, picture: Picture, pose: Pose, retina: Retina) -> Canvas:
        """Enough of the picture, at enough resolution, for any fixation near this pose."""
        zoom = self.size / pose.size
        cells = np.array(self.shape[::-1]) * 0.75 + 1.5 * (retina.reach + retina.support + 4)
        half = np.abs(pose.matrix) @ cells * self.pitch
        return replace(Canvas.of(picture, 2 * zoom, pose.box(half)), zoom=HEADROOM * zoom)

    def maps(self, examples: Sequence[tuple[Canvas, Pose]], retina: Retina, border: int) -> Iterator[np.ndarray]:
        """For each pose, the retina's maps over the frame and `border` cells around it."""
        extra = retina.support
        shape = np.add(self.shape, 2 * (border + extra))
        for maps in patch_maps((pose.patch(canvas, self.size, shape) for canvas, pose in examples), retina):
            yield maps[:, extra:-extra, extra:-extra]

    def jittered(self, pose: Pose, density: float = 1.0) -> list[Pose]:
        """The 16 × `density` poses near `pose` from which each site is fixated."""
        return [
            pose.moved(2 * SHIFT_JITTER * jitter[:2] * self.pitch, np.exp(2 * SCALE_JITTER * jitter[2]))
            for jitter in _jitters(max(round(FIXATIONS * density), 1))
        ]


def _jitters(count: int) -> np.ndarray:
    """(count, 3) in (−½, ½): a centred Latin hypercube, so that every density has the same mean fixation."""
    steps = np.arange(count)
    ranks = [steps, *(np.argsort(np.argsort((steps * ratio + 0.3) % 1)) for ratio in (0.618034, 0.414214))]
    return (np.column_stack(ranks) + 0.5) / count - 0.5
