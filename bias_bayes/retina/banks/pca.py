"""Patches on a generic basis (Fergus, Perona and Zisserman 2003 and 2005), at every sample by convolution."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cache
from typing import Literal, Self

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, UInt8
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field

from bias_bayes.retina.banks.bank import Bank, Basis, as_basis, check_basis
from bias_bayes.retina.banks.filtering import LUMA, STRIDE, brightness, field_maximum, filtered
from bias_bayes.retina.canvas import Canvas, Shown
from bias_bayes.retina.scenes import scene_zoom, stock_scenes

PATCHES_PER_SCENE = 400  # about this many from each stock scene give the basis


class _PcaBank(Bank):
    """A field keeps each component's maximum over the patches centred in it.

    Attributes:
        patch: A patch's side, in pixels of the rescaled object.
        dimension: How many principal components are kept.
        floor: Added to a patch's RMS before dividing by it, so that flat patches stay near zero.
        basis: (dimension, values of a patch). By default that of the stock scenes, which a fit then records.
    """

    patch: int = Field(default=7, ge=3, le=31)
    dimension: int = Field(default=15, ge=1, le=64)
    floor: float = Field(default=0.01, gt=0)
    basis: Basis | None = None

    def model_post_init(self, context: object) -> None:
        if self.patch % 2 == 0 or self.dimension >= self.patch**2:
            raise ValueError("patch must be odd, and have more pixels than there are dimensions")
        check_basis(self.basis, self.dimension, len(self._linear()))

    @property
    def detectors(self) -> tuple[str, ...]:
        return tuple(f"component {index + 1}" for index in range(self.dimension))

    @property
    def components(self) -> Float[np.ndarray, "dimension values"]:
        return np.array(self.basis or _generic_basis(self))

    def adapted(self, objects: Iterable[tuple[Shown, np.ndarray]], scenes: Iterable[Shown]) -> Self:
        """The examples play no part. The basis is recorded since eigenvectors differ between numerical libraries."""
        return self.model_copy(update={"basis": self.basis or _generic_basis(self)})

    def maps(
        self, pixels: UInt8[Array, "height width 3"], sizes: tuple[int, ...]
    ) -> Float[Array, "sizes detectors rows columns"]:
        grey, side, values = brightness(pixels) - 0.5, 2 * self.radius + 1, self.components.shape[1]
        kernels = (self.components @ self._linear()).reshape(-1, side, side) / values**0.5
        rms = jnp.sqrt(jnp.maximum(self._mean_square(grey), 0))
        rms = rms.reshape(len(rms) // 2, 2, -1, 2).transpose(1, 3, 0, 2)[:, :, None]
        samples = filtered(grey, kernels) / (rms + self.floor)
        return jnp.stack([field_maximum(samples, size) for size in sizes])

    @abstractmethod
    def _linear(self) -> Float[np.ndarray, "values pixels"]:
        """From the pixels within `radius` to a patch's values, before they are normalized."""

    @abstractmethod
    def _mean_square(self, grey: Float[Array, "height width"]) -> Float[Array, "height//2 width//2"]:
        """Of those values, at every sample."""

    def _patch_mean(self, plane: Array) -> Array:
        half = (self.patch // 2,) * 2
        for window, strides, padding in (
            ((self.patch, 1), (STRIDE, 1), (half, (0, 0))),
            ((1, self.patch), (1, STRIDE), ((0, 0), half)),
        ):
            plane = lax.reduce_window(plane, np.float32(0), lax.add, window, strides, padding)  # ty: ignore[invalid-argument-type]
        return plane / self.patch**2


class PcaIntensityBank(_PcaBank):
    """Each patch less its mean, divided by its RMS."""

    name: Literal["pca-intensity"] = "pca-intensity"

    @property
    def radius(self) -> int:
        return self.patch // 2

    def _linear(self) -> np.ndarray:
        return np.eye(self.patch**2) - 1 / self.patch**2

    def _mean_square(self, grey: Array) -> Array:
        return self._patch_mean(grey**2) - self._patch_mean(grey) ** 2


class PcaGradientBank(_PcaBank):
    """Each patch's central differences, down and across, divided by their RMS."""

    name: Literal["pca-gradient"] = "pca-gradient"

    @property
    def radius(self) -> int:
        return self.patch // 2 + 1

    def _linear(self) -> np.ndarray:
        before, here, after = (np.eye(self.patch, self.patch + 2, shift) for shift in range(3))
        return np.concatenate([np.kron(after - before, here), np.kron(here, after - before)])

    def _mean_square(self, grey: Array) -> Array:
        padded = jnp.pad(grey, 1)
        down, across = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
        return self._patch_mean(down**2 + across**2) / 2


@cache
def _generic_basis(bank: _PcaBank) -> Basis:
    side, windows = 2 * bank.radius + 1, []
    for scene in stock_scenes():
        zoom = scene_zoom(scene)
        every = sliding_window_view(Canvas.of(scene, zoom).level(zoom).pixels @ LUMA / 255, (side, side))
        step = max(round(np.sqrt(every[..., 0, 0].size / PATCHES_PER_SCENE)), 1)
        windows.append(every[::step, ::step].reshape(-1, side**2))
    values = np.concatenate(windows) @ bank._linear().T
    values /= np.sqrt((values**2).mean(axis=1, keepdims=True)) + bank.floor
    return as_basis(np.linalg.eigh(np.cov(values.T))[1].T[::-1][: bank.dimension])
