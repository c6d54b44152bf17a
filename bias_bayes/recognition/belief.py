"""The posterior over where an object lies, as fixations arrive, and where to look next."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float
from scipy import ndimage, signal, special
from skimage.feature import corner_shi_tomasi

from bias_bayes.data.geometry import Sizes
from bias_bayes.recognition.peaks import searched_cells
from bias_bayes.retina import Pose
from bias_bayes.retina.canvas import CELL, Canvas
from bias_bayes.views import Views

LIKELIHOOD_POWER = 0.5  # even fixations that share no field are correlated, and would make the odds twice too sure
MIN_LOG_MASS = -50.0  # a log mass that counts for nothing, and still leaves the odds finite


@dataclass
class _Hypotheses:
    """The hypotheses of one scale and facing, by the cell of the frame's first site.

    The arrays have a border of one frame on every side, so that any frame that touches the image fits.
    """

    size: float
    mirrored: bool
    step: float  # pixels a cell
    log_mass: np.ndarray  # prior times likelihood ratio
    unseen: np.ndarray  # 1 until a fixation's fields have covered the cell


class Belief:
    """A uniform prior over place, scale and facing, times the likelihood ratio of each fixation.

    A hypothesis says which site of the object a fixation falls on, and so which view's ratio it gets: that is how the
    views' relative places enter. A fixation beside the object is background under it, with a ratio of 1. One that
    overlaps earlier ones counts only by the share of its fields that is new.
    """

    def __init__(self, views: Views, extent: tuple[int, int], sizes: np.ndarray) -> None:
        self._views, self._shape = views, np.array(views.frame.shape)
        self._border = self._shape + views.retina.reach
        members = views.members.T.reshape(*self._shape, -1)
        # Fixations are learned with a jitter of about one cell, so one beside a region still shows its view.
        members = np.where(members.any(axis=2, keepdims=True), members, ndimage.maximum_filter(members, (3, 3, 1)))
        self._shares = members / np.maximum(members.sum(axis=-1, keepdims=True), 1)
        self._footprint = np.zeros((2 * views.retina.reach + 1,) * 2)
        self._footprint[*(views.retina.offsets + views.retina.reach).T] = 1
        self._footprint = ndimage.binary_closing(np.pad(self._footprint, 1), np.ones((3, 3)))[1:-1, 1:-1] * 1.0
        self._levels = []
        for size in sizes:
            step = size * views.frame.pitch
            cells = np.maximum(np.rint(np.divide(extent[::-1], step)), 1).astype(int)
            log_mass = np.full(cells + 2 * self._border, -np.inf)
            corner = self._border - self._shape // 2
            log_mass[corner[0] :, corner[1] :][searched_cells(views.frame.box_shape, tuple(cells))] = 0
            for mirrored in (False, True)[: 1 + views.both_ways]:
                unseen = np.pad(np.ones(cells), self._border[:, None])
                self._levels.append(_Hypotheses(size, mirrored, step, log_mass.copy(), unseen))
        self.hypotheses = int(sum(np.isfinite(level.log_mass).sum() for level in self._levels))
        for level in self._levels:
            level.log_mass -= np.log(self.hypotheses)
        # The eye can go to the middle of each cell of the finest scale.
        finest = self._levels[0].step
        self._xs, self._ys = (np.arange(min(finest, side) / 2, side, finest) for side in extent)

    @property
    def log_odds(self) -> float:
        """The log Bayes factor of an object somewhere against none."""
        return float(special.logsumexp(np.concatenate([level.log_mass.ravel() for level in self._levels])))

    @property
    def best(self) -> Pose:
        """The most probable pose."""
        level = max(self._levels, key=lambda level: level.log_mass.max())
        first = np.unravel_index(level.log_mass.argmax(), level.log_mass.shape)
        y, x = (first - self._border + self._shape / 2) * level.step
        return Pose(x, y, level.size, level.mirrored)

    def poses(self, point: np.ndarray) -> list[Pose]:
        """A fixation at x, y as each scale and facing reads it: from the middle of its own cell."""
        centres = ((point // level.step + 0.5) * level.step for level in self._levels)
        return [Pose(x, y, level.size, level.mirrored) for (x, y), level in zip(centres, self._levels, strict=True)]

    def update(self, point: np.ndarray, ratios: Float[np.ndarray, "levels views"]) -> None:
        """Take in the views' log ratios at each of `poses(point)`."""
        reach, (rows, columns) = self._views.retina.reach, self._shape
        for level, own in zip(self._levels, ratios, strict=True):
            row, column = (point[::-1] // level.step).astype(int) + self._border
            window = level.unseen[row - reach : row + reach + 1, column - reach : column + reach + 1]
            novelty = LIKELIHOOD_POWER * np.vdot(window, self._footprint) / self._footprint.sum()
            window *= 1 - self._footprint
            by_site = self._facing(self._shares @ own, level)
            level.log_mass[row - rows + 1 : row + 1, column - columns + 1 : column + 1] += novelty * by_site[::-1, ::-1]

    def rule_out(self, centres: np.ndarray, sizes: Sizes) -> None:
        """Drop the hypotheses of these sizes whose centre lies in the box `centres`."""
        for level in (level for level in self._levels if sizes[0] <= level.size <= sizes[1]):
            ends = centres.reshape(2, 2)[:, ::-1] / level.step + self._border - self._shape / 2
            (top, left), (bottom, right) = np.maximum(np.ceil(ends), 0).astype(int)
            window = level.log_mass[top:bottom, left:right]
            np.minimum(window, MIN_LOG_MASS, out=window)

    def most_informative(self) -> np.ndarray:
        """The point x, y with the most evidence expected if the object is there.

        That is the posterior mean of the divergence of its view from the background, which bounds the information that
        the fixation carries about the object's place.
        """
        divergence, total = self._shares @ self._views.fixation_separations / 2, self.log_odds
        gain = np.zeros((len(self._ys), len(self._xs)))
        for level in self._levels:
            if level.log_mass.max() > total - 16:
                expected = signal.fftconvolve(np.exp(level.log_mass - total), self._facing(divergence, level))
                gain += self._on_grid(expected, level) * self._novelty(level)
        return self._point(gain)

    def corners(self, canvas: Canvas) -> Float[np.ndarray, "rows columns"]:
        """Shi and Tomasi's measure, at the scale of a cell, at each point that the eye can go to."""
        level = self._levels[len(self._levels) // 2]
        grey = canvas.level(CELL / level.step).pixels.mean(axis=-1)
        strength = corner_shi_tomasi(np.pad(grey, 4 * CELL, mode="edge"), CELL / 2)[4 * CELL :, 4 * CELL :]
        cells = ((axis * CELL / level.step).astype(int) for axis in (self._ys, self._xs))
        return np.sqrt(np.maximum(strength[np.ix_(*cells)], 0)) + 1e-3

    def most_novel(self, interest: Float[np.ndarray, "rows columns"]) -> np.ndarray:
        """The point x, y of greatest `interest` among those that earlier fixations have least covered."""
        return self._point(interest * self._novelty(self._levels[len(self._levels) // 2]) ** 2)

    def views_at(self, points: Float[np.ndarray, "points 2"], pose: Pose) -> np.ndarray:
        """The view under each point if the object has this pose, or −1."""
        sites = np.floor(pose.to_frame(points)[:, ::-1] / self._views.frame.pitch + self._shape / 2).astype(int)
        shares = self._shares[*np.clip(sites, 0, self._shape - 1).T]
        return np.where(((sites >= 0) & (sites < self._shape)).all(1) & shares.any(1), shares.argmax(axis=1), -1)

    def _novelty(self, level: _Hypotheses) -> np.ndarray:
        return self._on_grid(ndimage.correlate(level.unseen, self._footprint / self._footprint.sum()), level)

    def _on_grid(self, values: np.ndarray, level: _Hypotheses) -> np.ndarray:
        rows, columns = ((axis // level.step).astype(int) for axis in (self._ys, self._xs))
        return values[np.ix_(rows + self._border[0], columns + self._border[1])]

    def _point(self, values: np.ndarray) -> np.ndarray:
        """The first of the best, so that rounding doesn't decide between equals."""
        row, column = np.unravel_index((values >= values.max() - 1e-6 * abs(values.max())).argmax(), values.shape)
        return np.array([self._xs[column], self._ys[row]])

    @staticmethod
    def _facing(by_site: np.ndarray, level: _Hypotheses) -> np.ndarray:
        return by_site[:, ::-1] if level.mirrored else by_site
