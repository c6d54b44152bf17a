"""Jitted steps that banks of filters share: convolve at each cell's four samples, and keep each field's maximum.

Inside, a plane's rows lie end to end, so that a shift is one run of memory. What then wraps around a row's end stays
near the edge, where values are ignored.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Shaped, UInt8

from bias_bayes.retina.canvas import CELL
from bias_bayes.runtime.compiling import as_one_kernel

STRIDE = 2  # pixels between the responses that a field takes its maximum over
LUMA = (0.299, 0.587, 0.114)

Samples = Sequence[
    Sequence[Float[Array, "filters bordered"]]
]  # flat planes, by the sample's row and column in its cell


def larger(first: Array, second: Array | float) -> Array:
    """`jnp.maximum` for what holds no NaN, in one instruction and not three."""
    return jnp.where(first > second, first, second)


def added(planes: Iterable[Array]) -> Array:
    """Plane by plane, which XLA fuses into one pass. Its sum over an axis takes several times as long."""
    return reduce(jnp.add, planes)


def brightness(pixels: UInt8[Array, "height width 3"]) -> Float[Array, "height width"]:
    """The luma of ITU-R BT.601, for a bank's `maps`.

    Args:
        pixels: 8-bit RGB.

    Returns:
        Each pixel's brightness, from 0 to 1.
    """
    colour = pixels.reshape(-1, 3).astype(jnp.float32)
    return added(colour[:, index] * (weight / 255) for index, weight in enumerate(LUMA)).reshape(pixels.shape[:2])


def filtered(
    grey: Float[Array, "height width"], kernels: Float[np.ndarray, "filters side side"]
) -> Float[Array, "2 2 filters rows columns"]:
    """Correlate an image with kernels, at the 2 × 2 samples of each cell of 4 × 4 pixels.

    Args:
        grey: An image whose sides are multiples of 4, as from `brightness`.
        kernels: Square kernels of one odd side, in pixels.

    Returns:
        The responses, by the sample's row and column in its cell, the kernel, and the cell's row and column.
    """
    steps, radius = (0, STRIDE), kernels.shape[-1] // 2
    shifted = [np.pad(kernels, ((0, 0), (y, STRIDE - y), (x, STRIDE - x))) for y in steps for x in steps]
    responses = lax.conv_general_dilated(
        grey[None, :, :, None],
        jnp.asarray(np.concatenate(shifted).transpose(1, 2, 0)[:, :, None], jnp.float32),
        (CELL, CELL),
        [(radius, radius - 1)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=lax.Precision.HIGHEST,
    )[0]
    return jnp.moveaxis(responses, -1, 0).reshape(2, 2, -1, *responses.shape[:2])


def field_maximum(samples: Float[Array, "2 2 filters rows columns"], size: int) -> Float[Array, "filters rows columns"]:
    """Pool responses as a receptive field does, by their maximum.

    Args:
        samples: The responses that `filtered` gives.
        size: The field's side in pixels, a multiple of 4.

    Returns:
        For each filter, the maximum over the field centred on each cell.
    """
    rows, columns = samples.shape[-2:]
    flat = bordered(samples.reshape(*samples.shape[:3], -1), field_reach(size) * (columns + 1))
    return flat_maximum(flat, size, (rows, columns)).reshape(-1, rows, columns)


def field_reach(size: int) -> int:
    """How many cells beyond its own a field has samples in."""
    return -(-(size - CELL) // (2 * CELL))


def flat_maximum(samples: Samples | Array, size: int, shape: tuple[int, int]) -> Float[Array, "filters cells"]:
    """`field_maximum` of flat planes that have a border of at least `field_reach` cells: first down, then across."""
    before, (rows, columns) = (size - CELL) // 2 // STRIDE, shape
    steps, length = range(-before, 2 + before), rows * columns + 2 * field_reach(size)
    down = [
        reduce(larger, (shifted([samples[0][x], samples[1][x]], step, columns, length) for step in steps))
        for x in (0, 1)
    ]
    return reduce(larger, (shifted(down, step, 1, rows * columns) for step in steps))


def bordered(planes: Shaped[Array, "... cells"], border: int) -> Array:
    """With `border` zeros at each end. Stored, since a kernel that read through a pad wouldn't be vectorized."""
    return as_one_kernel(lambda: jnp.pad(planes, [(0, 0)] * (planes.ndim - 1) + [(border, border)]))()


def shifted(phases: Sequence[Array] | Array, steps: int, pitch: int, length: int) -> Array:
    """The middle `length` values, `steps` along an axis whose cells have these `phases` and lie `pitch` apart."""
    cells, phase = divmod(steps, len(phases))
    first = (phases[phase].shape[-1] - length) // 2 + cells * pitch
    return lax.slice_in_dim(phases[phase], first, first + length, axis=-1)
