"""The views' filters at each warp, applied to a sheet by FFT.

With every view in its position the score is one filter, whose cost doesn't grow with the number of views. All that are
searched together share the maps' transform.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Complex, Float, Int

from bias_bayes.retina import Pose
from bias_bayes.retina.sheets import PERIOD, SHEET
from bias_bayes.retina.warping import resampled, source_channels
from bias_bayes.views import View, Views

CHUNK = 8  # channels that are transformed at once, which stay in the processor's cache
MANY_WARPS = 8
LOW_BAND = 108  # the frequencies a side that a template of more warps keeps, for a third of the time and memory


class Kernel(NamedTuple):
    """A filter at one warp.

    Attributes:
        weights: On the maps' channels, and last on the texture's form.
        origin: The row and column of its first cell, from the cell that has the score.
    """

    weights: Float[np.ndarray, "channels height width"]
    origin: Int[np.ndarray, "2"]


@dataclass(frozen=True, eq=False)
class Template:
    """Views at each of their warps."""

    views: Views
    warps: Sequence[Pose]
    _view_kernels: dict[int, list[Kernel]] = field(default_factory=dict)

    @property
    def band(self) -> int:
        """The number of frequencies a side that its transforms keep."""
        return LOW_BAND if len(self.warps) > MANY_WARPS else PERIOD

    @cached_property
    def shapes(self) -> Int[np.ndarray, "warps 2"]:
        """The rows and columns that all views' filters span."""
        upright_shape = tuple(side + 2 * self.views.reach for side in self.views.frame.shape)
        return np.array([_warped_shape(upright_shape, warp) for warp in self.warps])

    @cached_property
    def waves(self) -> Complex[np.ndarray, "down across warps channels"]:
        """The conjugate transform of the sum of the views' filters."""
        reach = self.views.reach
        summed = np.zeros((len(self.texture) + 1, *np.add(self.views.frame.shape, 2 * reach)), np.float32)
        for view in self.views.views:
            (top, left), (height, width) = np.add(view.origin, reach), view.texture_weights.shape
            summed[:, top : top + height, left : left + width] += _stack_weights(view)
        kernels = (self._warp_filter(summed, np.full(2, -reach), index) for index in range(len(self.warps)))
        return np.stack([_conjugate_transform(kernel, self.band) for kernel in kernels], axis=2)

    @cached_property
    def texture(self) -> Float[np.ndarray, "channels channels"]:
        """The mean over the warps, so that they share its form."""
        orders = [source_channels(self.views.retina, warp) for warp in self.warps]
        return np.array([self.views.texture[order][:, order] for order in orders], np.float32).mean(axis=0)

    @cached_property
    def offsets(self) -> Float[np.ndarray, " views"]:
        """What is subtracted from each view's response."""
        return self.views.separations / 2

    def get_view_kernels(self, warp_index: int) -> list[Kernel]:
        """Return each view's filter at one warp. Most warps never need them."""
        if warp_index not in self._view_kernels:
            kernels = [
                self._warp_filter(_stack_weights(view), np.array(view.origin), warp_index) for view in self.views.views
            ]
            self._view_kernels[warp_index] = kernels
        return self._view_kernels[warp_index]

    def _warp_filter(self, weights: np.ndarray, origin: np.ndarray, warp_index: int) -> Kernel:
        """Resample `weights`, whose first cell is at `origin` in the frame, on the part of `shapes` that they cover."""
        warp, shape, sides = self.warps[warp_index], self.shapes[warp_index], np.array(weights.shape[1:])
        centre = (origin + (sides - self.views.frame.shape) / 2)[::-1]  # x, y from the frame's middle
        warped_centre = warp.to_picture(centre)[::-1] + (shape - 1) / 2
        half_sides = (np.abs(warp.matrix) @ (sides[::-1] + 1) / 2)[::-1] - 1e-6
        start = np.clip(np.ceil(warped_centre - half_sides), 0, shape - 1).astype(int)
        stop = np.clip(np.floor(warped_centre + half_sides) + 1, start + 1, shape).astype(int)
        shift = warp.to_frame((start + stop - shape)[::-1] / 2) - centre
        channels = [*source_channels(self.views.retina, warp), -1]
        return Kernel(resampled(weights[channels], warp, (stop - start).tolist(), shift), start - shape // 2)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A sheet's centred maps, and the transforms of them that templates share."""

    maps: Float[np.ndarray, "channels rows columns"]
    inside: Bool[np.ndarray, "rows columns"]
    _forms: dict[tuple[bytes, float, int], np.ndarray] = field(default_factory=dict)
    _bands: dict[int, np.ndarray] = field(default_factory=dict)

    def score(self, template: Template) -> Float[np.ndarray, "warps rows columns"]:
        """The log likelihood ratio with every view in its position, and the frame's middle cell on each cell."""
        products = np.moveaxis(np.matvec(template.waves, self._get_waves(template)), -1, 0)
        return _invert_transform(products, template.offsets.sum(keepdims=True))[:, :SHEET, :SHEET]

    def score_views(self, template: Template, warp_index: int) -> Float[np.ndarray, "views period period"]:
        """Each view's part of `score`, over the transform's whole period."""
        waves = self._get_waves(template)
        kernels = template.get_view_kernels(warp_index)
        products = [np.einsum("yxc,yxc->yx", _conjugate_transform(kernel, template.band), waves) for kernel in kernels]
        return _invert_transform(np.stack(products), template.offsets)

    def view_scores(
        self, template: Template, warp_index: int, cells: Int[np.ndarray, "peaks 2"]
    ) -> Float[np.ndarray, "peaks views"]:
        """Each view's part of the score at the cells x, y. What lies beyond the sheet adds nothing."""
        form, responses = self._form(template), []
        for weights, origin in template.get_view_kernels(warp_index):
            rows, columns = (
                cells[:, [1 - axis]] + origin[axis] + np.arange(weights.shape[1 + axis]) for axis in (0, 1)
            )
            is_inside = ((rows >= 0) & (rows < SHEET))[:, :, None] & ((columns >= 0) & (columns < SHEET))[:, None]
            indices = np.where(is_inside, rows[:, :, None] * SHEET + columns[:, None], -1).reshape(len(cells), -1)
            linear = (
                self._cell_features.take(indices, axis=0).reshape(len(cells), -1)
                @ np.moveaxis(weights[:-1], 0, -1).ravel()
            )
            responses.append(linear + np.where(indices >= 0, form.take(indices), 0) @ weights[-1].ravel())
        return np.column_stack(responses) - template.offsets

    @cached_property
    def _cell_features(self) -> Float[np.ndarray, "cells channels"]:
        """The maps by cell, which are gathered faster, and last a cell of zeros."""
        features = np.zeros((SHEET**2 + 1, len(self.maps)), np.float32)
        features[:-1] = self.maps.reshape(len(self.maps), -1).T
        return features

    def _get_waves(self, template: Template) -> Complex[np.ndarray, "down across channels"]:
        """The transform of the maps, and last of this template's texture."""
        band = template.band
        if band not in self._bands:
            self._bands[band] = np.empty((band, band // 2 + 1, len(self.maps) + 1), np.complex64)
            for first in range(0, len(self.maps), CHUNK):
                chunk = np.s_[first : min(first + CHUNK, len(self.maps))]
                self._bands[band][..., chunk] = np.moveaxis(_transform(self.maps[chunk], band), 0, -1)
        self._bands[band][..., -1] = _transform(self._form(template), band)
        return self._bands[band]

    def _form(self, template: Template) -> Float[np.ndarray, "rows columns"]:
        """Each cell's log ratio under the texture. For the low band, every other cell's serves."""
        if not template.texture.any():
            return -template.views.texture_offset * self.inside.astype(np.float32)
        step = 1 if template.band == PERIOD else 2
        if (key := (template.texture.tobytes(), template.views.texture_offset, step)) not in self._forms:
            flat = self.maps[:, ::step, ::step].reshape(len(self.maps), -1)
            forms = np.einsum("dc,dc->c", template.texture @ flat, flat).reshape(SHEET // step, -1)
            self._forms[key] = (forms.repeat(step, 0).repeat(step, 1) - template.views.texture_offset) * self.inside
        return self._forms[key]


def _stack_weights(view: View) -> Float[np.ndarray, "channels height width"]:
    return np.concatenate([view.weights, view.texture_weights[None]], dtype=np.float32)


def _warped_shape(shape: tuple[int, ...], warp: Pose) -> tuple[int, ...]:
    """The rows and columns that hold the warped cells. At a slant the corners, which weigh nearly nothing, are cut."""
    sides = np.linalg.norm(warp.matrix * shape[::-1], axis=1)[::-1]
    odd = np.array(shape[::-1] if 45 < warp.turn % 180 < 135 else shape) % 2
    return tuple((2 * np.ceil((sides - odd) / 2 - 1e-6) + odd).astype(int).tolist())


@lru_cache
def _band(frequencies: int) -> tuple[np.ndarray | slice, slice]:
    """Where that many of the lowest frequencies a side lie in a real transform."""
    down = slice(None) if frequencies == PERIOD else np.rint(np.fft.fftfreq(frequencies, 1 / frequencies)).astype(int)
    return down, slice(frequencies // 2 + 1)


def _transform(
    planes: Float[np.ndarray, "*planes rows columns"], band: int
) -> Complex[np.ndarray, "*planes down across"]:
    down, across = _band(band)
    return scipy.fft.fft(scipy.fft.rfft(planes, PERIOD)[..., across], PERIOD, axis=-2)[..., down, :]


def _invert_transform(
    products: Complex[np.ndarray, "planes down across"], offsets: np.ndarray
) -> Float[np.ndarray, "planes period period"]:
    """The inverse of `_transform`, less `offsets`."""
    padded = np.zeros((len(products), PERIOD, products.shape[2]), np.complex64)
    padded[:, _band(products.shape[1])[0]] = products
    padded[:, 0, 0] -= offsets * PERIOD**2
    return scipy.fft.irfft(scipy.fft.ifft(padded, axis=1), PERIOD)


def _conjugate_transform(kernel: Kernel, band: int) -> Complex[np.ndarray, "down across channels"]:
    """Multiplying by this correlates with the kernel."""
    planes = kernel.weights
    frequencies = np.fft.fftfreq(PERIOD)[_band(band)[0]], np.fft.rfftfreq(PERIOD)[_band(band)[1]]
    down, across = (
        np.exp(2j * np.pi * np.outer(waves, np.arange(side) + start)).astype(np.complex64)
        for waves, side, start in zip(frequencies, planes.shape[1:], kernel.origin, strict=True)
    )
    if band < PERIOD:  # a hard edge would ring, and carry scores from one image of a sheet to the next
        for waves, matrix in zip(frequencies, (down, across), strict=True):
            matrix *= np.sin(np.pi / 2 * np.clip(3 - 6 * np.abs(waves) * PERIOD / band, 0, 1))[:, None] ** 2
    return np.tensordot(down, across @ np.moveaxis(planes, 0, -1).astype(np.complex64), 1)
