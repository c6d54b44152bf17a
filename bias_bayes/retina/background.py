"""What the retina sees where there is no object: a stationary Gaussian field."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from importlib import resources
from pathlib import Path
from typing import Self

import numpy as np
import scipy
from jaxtyping import Bool, Float

from bias_bayes.data import Picture
from bias_bayes.errors import InputError
from bias_bayes.retina.banks.bank import Bank
from bias_bayes.retina.canvas import Canvas, Patch
from bias_bayes.retina.layout import Retina
from bias_bayes.retina.maps import patch_maps
from bias_bayes.retina.scenes import STOCK_COUNT, has_stock, scene_zoom, stock_scenes, thinned
from bias_bayes.retina.sheets import tiles
from bias_bayes.runtime.progress import progress_bar

LAGS = 16  # cells; covariances fade to nothing at this distance
RANK = 48  # spatial patterns kept, which makes the statistics small enough to ship and store
ZOOMS = (0.5, 0.85)
_TILE = 48
_LAST: dict[Hashable, "Background"] = {}
_SHIPPED = "background.npz"


@dataclass(frozen=True, eq=False)
class Background:
    """The mean of the retina's maps, and their covariance at each lag as Σ_i patterns[i] ⊗ loadings[i].

    A channel is one detector of one map. Lag (0, 0) is kept exactly, in `covariance`.
    """

    mean: Float[np.ndarray, "sizes detectors"]
    covariance: Float[np.ndarray, "channels channels"]
    patterns: Float[np.ndarray, "rank lags lags"]
    loadings: Float[np.ndarray, "rank channels channels"]

    @classmethod
    def of(cls, scenes: Sequence[Picture], retina: Retina, *, progress: bool = False) -> "Background":
        """Estimate from pictures without the object. Each is rescaled to one area, so that each counts the same.

        The last result is kept, since analysts fit in loops against one background.
        """
        scenes = thinned(scenes)
        key = tuple(scene.digest for scene in scenes), retina.sizes, retina.bank
        found = _LAST.get(key) or cls._estimated(scenes, retina, progress)
        _LAST.clear()
        _LAST[key] = found
        return found

    @classmethod
    def _estimated(cls, scenes: Sequence[Picture], retina: Retina, progress: bool) -> Self:
        own = scenes[:-STOCK_COUNT]
        # Beside the stock scenes, a fit's own add only to the covariance, so that labels can share the retina's pass.
        blended = bool(own) and has_stock(scenes) and not retina.bank.has_planes
        shown = progress_bar(own if blended else scenes, "background", progress)
        patches = (patch for scene in shown for patch in _patches(scene, retina))
        maps = [np.moveaxis(tile, 0, 2).reshape(*tile.shape[1:3], -1) for tile in patch_maps(patches, retina)]
        cells = np.concatenate([tile.reshape(-1, tile.shape[-1]) for tile in maps])
        seen = np.isfinite(cells).sum(axis=0)
        mean = cls.default(retina).mean.ravel() if blended else np.nansum(cells, 0, dtype=float) / np.maximum(seen, 1)
        lagged = _lagged_products([np.nan_to_num(tile - mean.astype(np.float32)) for tile in maps]) / len(cells)
        if np.trace(lagged[LAGS - 1, LAGS - 1]) < 1e-4 * len(mean):
            raise InputError(f"{scenes[0].name}: the background images are blank; give scenes like those to search")
        # Grey scenes say nothing on colour: there the shipped photographs stand in.
        if (unseen := seen == 0).any():
            mean = np.where(unseen, cls.default(retina).mean.ravel(), mean)
            lagged += cls.default(retina).lagged * np.outer(unseen, unseen)
        if blended:
            lagged += (1 - len(own) / len(scenes)) * (cls.default(retina).lagged - lagged)
        return cls._compressed(mean.reshape(len(retina.sizes), -1), lagged)

    @classmethod
    def _compressed(cls, mean: np.ndarray, lagged: np.ndarray) -> Self:
        side, _, channels, _ = lagged.shape
        flat = lagged.reshape(side**2, -1).astype(np.float32)
        patterns = np.linalg.eigh(flat @ flat.T)[1][:, -RANK:].T
        loadings = (patterns @ flat).reshape(RANK, channels, channels)
        covariance = lagged[LAGS - 1, LAGS - 1].astype(np.float32)
        return cls(mean.astype(np.float32), covariance, patterns.reshape(RANK, side, side), loadings)

    @staticmethod
    @lru_cache(maxsize=8)
    def default(retina: Retina) -> "Background":
        """The statistics of `stock_scenes`: shipped for the default maps, and computed for any others."""
        if (retina.sizes, retina.bank) != (Retina().sizes, Retina().bank):
            return Background.of(stock_scenes(), retina)
        with (resources.files(__package__) / _SHIPPED).open("rb") as file, np.load(file) as stored:
            return Background(**{name: stored[name].astype(np.float32) for name in stored})

    def ship(self) -> Path:
        """Store these as the package's default statistics."""
        path = Path(__file__).with_name(_SHIPPED)
        loadings, patterns = self.loadings.astype(np.float16), self.patterns.astype(np.float16)
        np.savez_compressed(path, mean=self.mean, covariance=self.covariance, patterns=patterns, loadings=loadings)
        return path

    def apart(self, detectors: Bool[np.ndarray, " detectors"]) -> Self:
        """The same, but with these detectors independent of the others."""
        channels = np.tile(detectors, len(self.mean))
        alike = channels[:, None] == channels
        return replace(self, covariance=self.covariance * alike, loadings=self.loadings * alike)

    @property
    def variance(self) -> float:
        """Of an average feature."""
        return float(self.covariance.diagonal().mean())

    @cached_property
    def lagged(self) -> Float[np.ndarray, "lags lags channels channels"]:
        """Cov(x[p + lag], x[p]), with lag (0, 0) in the middle."""
        lagged = np.tensordot(self.patterns, self.loadings, (0, 0))
        lagged[LAGS - 1, LAGS - 1] = self.covariance
        return lagged

    def spectrum(self, grid: tuple[int, ...], reach: np.ndarray) -> np.ndarray:
        """The real FFT of `lagged` on a periodic `grid`, with the lags cut at `reach` (rows, columns)."""
        lags = [np.arange(-min(cells, LAGS - 1), min(cells, LAGS - 1) + 1) for cells in reach]
        wrapped = np.zeros((RANK, *grid), np.float32)
        rows, columns = np.ix_(*lags)
        wrapped[:, rows, columns] = self.patterns[:, rows + LAGS - 1, columns + LAGS - 1]
        waves = np.moveaxis(scipy.fft.rfft2(wrapped), 0, -1)
        exact = self.covariance - np.tensordot(self.patterns[:, LAGS - 1, LAGS - 1], self.loadings, 1)
        return np.tensordot(waves, self.loadings.astype(np.complex64), 1) + exact

    def site_covariance(self) -> Float[np.ndarray, "channels channels"]:
        """The covariance of a site's mean fixation. Those lie up to a cell apart, and so mix the nearest lags."""
        mix = np.array([0.2, 0.6, 0.2])
        return np.einsum("i,j,ijab->ab", mix, mix, self.lagged[LAGS - 2 : LAGS + 1, LAGS - 2 : LAGS + 1])

    def fixation_covariance(self, retina: Retina) -> Float[np.ndarray, "features features"]:
        """The covariance between all fields and detectors of one fixation."""
        lags = retina.offsets[:, None] - retina.offsets
        inside = (np.abs(lags) < LAGS).all(axis=-1)
        index = np.where(inside[..., None], lags + LAGS - 1, 0)
        lagged = self.lagged.reshape(*self.lagged.shape[:2], *self.mean.shape, *self.mean.shape)
        blocks = lagged[index[..., 0], index[..., 1], retina.map_of_field[:, None], :, retina.map_of_field]
        return (blocks * inside[..., None, None]).swapaxes(1, 2).reshape(np.prod(retina.shape), -1).astype(float)


def scene_canvas(scene: Picture, retina: Retina) -> Canvas:
    """About three objects across, at the scale that the bank is made for."""
    return Canvas.of(scene, scene_zoom(scene) * retina.bank.object_size / Bank.object_size)


def _patches(scene: Picture, retina: Retina) -> Iterator[Patch]:
    canvas = scene_canvas(scene, retina)
    for share in ZOOMS:
        level = canvas.level(canvas.zoom * share)
        yield from (level[tile] for tile, _, _ in tiles(level.shape, _TILE, 0))


def _lagged_products(maps: list[np.ndarray]) -> np.ndarray:
    """Σ x[p + lag] x[p]ᵀ, under a triangular window, which keeps the covariance positive."""
    side = _TILE + LAGS
    power = 0
    for start in range(0, len(maps), 128):
        spectra = np.stack([scipy.fft.rfft2(tile, (side, side), axes=(0, 1)) for tile in maps[start : start + 128]], -1)
        power = power + spectra @ spectra.conj().swapaxes(-1, -2)
    lags = np.arange(1 - LAGS, LAGS)
    window = (1 - np.abs(lags) / LAGS).astype(np.float32)
    products = scipy.fft.irfft2(power, (side, side), axes=(0, 1), workers=-1)[np.ix_(lags, lags)]
    return products * np.outer(window, window)[..., None, None]
