"""A detection's box from the cells that look like the object, for detectors that can tell cell by cell.

A window has nearly the examples' shape, which a deformable object doesn't keep. But cells can't tell where one object
ends and its neighbour begins, which the window can.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from jaxtyping import Float

from bias_bayes.data.geometry import Sizes, aspect
from bias_bayes.maths.rectangles import rectangle_sums, summed_area
from bias_bayes.retina import Pose
from bias_bayes.retina.canvas import CELL, Canvas
from bias_bayes.retina.maps import patch_maps
from bias_bayes.views import Views

RESPONSE_RAMP = (
    0.5,
    0.8,
)  # shares of the object's strongest response, between which a cell goes from background to object
CORE_SHARE = 0.5  # above which a cell is taken to be object
MIN_FILL = 0.22  # a box gains from a row or column that is more than this share object
ASPECT_COST = 0.05  # the cost of a squared log ratio to the examples' aspect, as a share of the object's cells
TEMPERATURE = 0.03  # in the same unit: boxes this much worse than the best count 1 / e as much
MAX_HALF_SIDE = 12  # cells from the window's centre to the farthest side
MAX_ROUNDS = 3
MAX_RESHAPING = 0.85  # in log aspect: an outline that differs more from its window has run into neighbours
OUTLINE_SHARE = 0.7  # of the way from a window's sides to the outline's, since both err and in different ways


@dataclass(frozen=True, eq=False)
class Outliner:
    """For one picture. `sizes` are the least and greatest that were searched."""

    views: Views
    canvas: Canvas
    sizes: Sizes

    def __call__(self, window: np.ndarray) -> np.ndarray:
        """x0, y0, x1, y1 of the object in `window`. A box that outgrows it by far is drawn again at its own scale."""
        box = window
        for _ in range(MAX_ROUNDS):
            pose = Pose.of(box)
            box = self._around(pose)
            if Pose.of(box).size < 1.5 * pose.size:
                break
        if not self.views.frame.margin:  # then the window says nothing on the object's extent
            return box
        is_crowd = abs(np.log(aspect(box) / aspect(window))) > MAX_RESHAPING
        return window if is_crowd else window + OUTLINE_SHARE * (box - window)

    def _around(self, pose: Pose) -> np.ndarray:
        views, frame = self.views, self.views.frame
        zoom = frame.size / np.clip(pose.size, *self.sizes)
        half = np.maximum(frame.box_shape, MAX_HALF_SIDE)
        (maps,) = patch_maps([self.canvas.around(pose.x, pose.y, zoom, 2 * half)], views.retina)
        response = np.nan_to_num(maps[0] - views.background_mean[0]) @ views.outline
        window = tuple(slice(at - side // 2, at + side // 2) for at, side in zip(half, frame.box_shape, strict=True))
        strongest = scipy.ndimage.uniform_filter(response, max(round(frame.size / CELL / 2), 1))[window].max()
        if strongest <= 0:
            return frame.box(pose)
        shares = np.clip((response / strongest - RESPONSE_RAMP[0]) / (RESPONSE_RAMP[1] - RESPONSE_RAMP[0]), 0, 1)
        shares *= own_cells(shares, window)
        cells = mean_box(shares, frame.width / frame.height, np.multiply(self.sizes, zoom / CELL))
        return cells * CELL / zoom + np.tile([pose.x, pose.y], 2)


def own_cells(shares: Float[np.ndarray, "rows columns"], window: tuple[slice, ...]) -> np.ndarray:
    """The cells that lie nearer to the core that covers most of `window` than to a neighbour's.

    A core is a patch of cells that are more object than not. One of under half the size is a limb, not a neighbour.
    """
    cores, _ = scipy.ndimage.label(shares >= CORE_SHARE)
    sizes, covered = (np.bincount(part.ravel(), part.ravel() > 0) for part in (cores, cores[window]))
    own = covered.argmax()
    nearest = scipy.ndimage.distance_transform_edt(sizes[cores] < sizes[own] / 2, return_indices=True)[1]
    return (cores[*nearest] == own) | (own == 0)


def mean_box(shares: Float[np.ndarray, "rows columns"], aspect: float, sizes: np.ndarray) -> np.ndarray:
    """Of all boxes around the middle of `shares`, each weighed by exp(gain / TEMPERATURE); in cells from the middle.

    The gain is Σ (share − MIN_FILL) over the box / Σ share, less costs for its shape and for a size beyond `sizes`.
    """
    rows, columns = (side // 2 for side in shares.shape)
    left, top, right, bottom = sides = np.ix_(*(np.arange(1, half + 1) for half in (columns, rows, columns, rows)))
    table = summed_area(shares - MIN_FILL) / max(shares.sum(), 1)
    gains = rectangle_sums(table, rows - top, columns - left, rows + bottom, columns + right)
    width, height = np.log(left + right), np.log(top + bottom)
    size = (width + height) / 2
    gains -= ASPECT_COST * (width - height - np.log(aspect)) ** 2 + 2 * np.abs(size - size.clip(*np.log(sizes)))
    weights = scipy.special.softmax(gains / TEMPERATURE)
    return np.array([(weights * side).sum() for side in sides]) * [-1, -1, 1, 1]
