"""Features in which the background is nearly white, so that a plain product compares two windows.

Whitening by a stationary background follows Hariharan, Malik and Ramanan (2012).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.fft
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from bias_bayes.retina import Background, Retina

CHANNELS = 16  # principal components kept of all the retina's maps, the strongest last
RIDGE = 2.0  # added to the background's spectrum, in units of its mean variance
FILTER_RADIUS = 2  # cells that the filter sees either way
ENERGY_FLOOR = 0.3  # added to a window's mean square, so that a blank one matches nothing
_GRID = 32, 32

Shape = tuple[int, int]  # rows and columns of cells


@dataclass(frozen=True, eq=False)
class Whitener:
    """Decorrelates the retina's maps, between detectors and between nearby cells."""

    retina: Retina
    mean: Float[np.ndarray, "sizes detectors"]
    basis: Float[np.ndarray, "features channels"]
    kernel: Float[np.ndarray, "taps channels"]

    @classmethod
    def of(cls, retina: Retina, background: Background) -> Self:
        """The filter is (spectrum + ridge)^−½, scaled to give the background unit variance."""
        basis = np.linalg.eigh(background.covariance)[1][:, -CHANNELS:]
        powers, vectors = np.linalg.eigh(basis.T @ background.spectrum(_GRID, np.subtract(_GRID, 1) // 2) @ basis)
        powers = np.maximum(powers, 0)
        gains = 1 / (powers + RIDGE * background.variance)
        root = vectors * np.sqrt(gains / np.mean(powers * gains))[..., None, :] @ vectors.conj().mT
        lags = np.arange(FILTER_RADIUS, -FILTER_RADIUS - 1, -1)
        kernel = scipy.fft.irfft2(root, _GRID, axes=(0, 1))[np.ix_(lags, lags)].mT
        return cls(retina, background.mean, basis, kernel.reshape(-1, basis.shape[1]).astype(np.float32))

    def __call__(self, maps: Float[np.ndarray, "sizes rows columns d"]) -> Float[np.ndarray, "rows columns channels"]:
        """Each cell is also squashed, since a few strong edges would otherwise decide every match."""
        centred = np.moveaxis(maps - self.mean[:, None, None], 0, 2).reshape(-1, len(self.basis))
        centred[np.isnan(centred)] = 0
        reduced = (centred @ self.basis).reshape(*maps.shape[1:3], -1)
        padded = np.pad(reduced, ((FILTER_RADIUS, FILTER_RADIUS), (FILTER_RADIUS, FILTER_RADIUS), (0, 0)), mode="edge")
        white = unfolded(padded, (2 * FILTER_RADIUS + 1, 2 * FILTER_RADIUS + 1)).reshape(len(centred), -1) @ self.kernel
        white /= np.sqrt((1 + np.vecdot(white, white) / white.shape[1]) / 2)[:, None]
        return white.reshape(reduced.shape)


def unfolded(cells: Float[np.ndarray, "... height width channels"], shape: Shape) -> np.ndarray:
    """A view of every window: (..., tops, lefts, rows, columns, channels)."""
    return np.moveaxis(sliding_window_view(cells, shape, axis=(-3, -2)), -3, -1)


def length(squares: np.ndarray, features: int) -> np.ndarray:
    """What a window with this sum of squares is divided by, to have about unit length."""
    return np.sqrt((squares + ENERGY_FLOOR * features) / (1 + ENERGY_FLOOR))


def normalized(windows: Float[np.ndarray, "... rows columns channels"]) -> np.ndarray:
    """Each window at about unit length, unless it is nearly blank."""
    flat = windows.reshape(*windows.shape[:-3], -1)
    return (flat / length(np.vecdot(flat, flat), flat.shape[-1])[..., None]).reshape(windows.shape)


def without_lines(windows: Float[np.ndarray, "... rows columns channels"]) -> np.ndarray:
    """Less the mean of each row and column: horizons, posts and plain walls are common to pictures of anything."""
    windows = windows - windows.mean(axis=-3, keepdims=True)
    return windows - windows.mean(axis=-2, keepdims=True)
