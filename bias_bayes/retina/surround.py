"""Whitening in space: what is left of a site's fields once their surround has said what to expect of them.

Neighbouring sites see nearly the same pixels, and edges run on for many cells. A filter that removes this correlation
makes the sites' evidence add up (Hariharan, Malik and Ramanan 2012). Ours is a linear map of each channel's mean over
seven patterns of cells, where a channel is one detector in a field of one size.
"""

from functools import cache, lru_cache

import numpy as np
import scipy
from jaxtyping import Float

from bias_bayes.retina.background import LAGS, Background
from bias_bayes.runtime.process import computing

PATTERNS = ("cell", "near square", "far square", "row", "column", "falling diagonal", "rising diagonal")
REACH = 4  # cells from a site to the farthest of its surround


@cache
def pattern_masks() -> Float[np.ndarray, "patterns side side"]:
    """Each pattern's weight on the cells around a site. They are symmetric about it."""
    down, right = np.indices((2 * REACH + 1,) * 2) - REACH
    radius = np.maximum(abs(down), abs(right))
    masks = [radius == 0, radius <= 1, radius <= REACH, down == 0, right == 0]
    masks += [(down == right) & (radius <= 2), (down == -right) & (radius <= 2)]
    return np.array([mask / mask.sum() for mask in masks])


def surrounds(maps: Float[np.ndarray, "channels height width"]) -> Float[np.ndarray, "patterns channels rows columns"]:
    """The mean over each of `PATTERNS`, around the cells that lie at least `REACH` inside `maps`."""
    waves = scipy.fft.rfft2(maps) * _mask_waves(maps.shape[1:], maps.dtype)
    return scipy.fft.irfft2(waves, maps.shape[1:])[..., 2 * REACH :, 2 * REACH :]


def whitened(maps: Float[np.ndarray, "channels height width"], weights: np.ndarray) -> np.ndarray:
    """The `whitening_filter`'s output on the cells that lie at least `REACH` inside `maps`."""
    return np.tensordot(weights, surrounds(maps), ((0, 1), (0, 1)))


def spread(weights: Float[np.ndarray, "patterns channels rows columns"]) -> Float[np.ndarray, "channels height width"]:
    """Weights on each site's patterns, as weights on the cells up to `REACH` beyond the sites."""
    shape = tuple(side + 2 * REACH for side in weights.shape[2:])
    waves = scipy.fft.rfft2(weights, shape) * _mask_waves(shape, weights.dtype)
    return scipy.fft.irfft2(waves.sum(axis=0), shape)


def _mask_waves(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return scipy.fft.rfft2(pattern_masks().astype(dtype), shape)[:, None]


@lru_cache(maxsize=16)
@computing()  # so that the cached value does not depend on the caller's BLAS thread count
def whitening_filter(
    background: Background, floor: float, seen: tuple[bool, ...] | None = None
) -> Float[np.ndarray, "patterns channels whitened"]:
    """The weights on `surrounds` that come nearest to (C + floor)^−½, in mean square on the background.

    C is the background's covariance over space and channels. `floor` is the variance of noise that is independent
    between fields, as a share of an average channel's. The root is the symmetric one, so each whitened channel stays
    closest to its own detector. Channels that weren't `seen` get no weight.
    """
    if seen is not None and not all(seen):
        known = np.array(seen)
        return whitening_filter(background.apart(known[: background.mean.shape[1]]), floor) * known[:, None] * known
    side, channels = 2 * LAGS, len(background.covariance)
    power, axes = _even_spectrum(background)
    power = np.maximum(power, 0) + floor * background.variance
    masks = np.roll(np.pad(pattern_masks(), [(0, 0)] + [(0, side - 2 * REACH - 1)] * 2), -REACH, axis=(1, 2))
    waves = scipy.fft.rfft2(masks).real
    counted = waves * np.r_[1, np.full(LAGS - 1, 2), 1]  # the real transform holds the inner columns' twins too
    gram = np.tensordot(counted[:, None] * waves, axes * power[..., None, :] @ axes.mT, 2).swapaxes(1, 2)
    target = np.tensordot(counted, axes * np.sqrt(power)[..., None, :] @ axes.mT, 2).reshape(-1, channels)
    weights = np.linalg.solve(gram.reshape(len(target), -1), target)
    return weights.reshape(len(PATTERNS), channels, channels).astype(np.float32)


@lru_cache(maxsize=1)
def _even_spectrum(background: Background) -> tuple[np.ndarray, np.ndarray]:
    """Its eigenvalues and eigenvectors at each frequency. The patterns are even, so the odd part doesn't matter."""
    return np.linalg.eigh(background.spectrum((2 * LAGS,) * 2, np.full(2, LAGS)).real)
