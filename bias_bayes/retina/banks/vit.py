"""The layers that the pretrained vision transformers share.

Matrices are in bfloat16 where the hardware has it, and all sums and the residual in float32.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bias_bayes.runtime.compiling import serial_jit
from bias_bayes.runtime.hardware import has_bfloat16

HEAD_WIDTH = 64

Affine = tuple[Array, Array]  # weights, and what is added after them


class Block(NamedTuple):
    """One layer, with its normalizations' gains and any layer scales folded into the matrices."""

    attend: Affine
    merge: Affine
    expand: Affine
    contract: Affine


class Style(NamedTuple):
    """What the networks' layers differ in: the activation, and what a normalization adds to the variance."""

    activation: Callable[[Array], Array]
    epsilon: float


@dataclass(frozen=True)
class Tensors:
    """The published weights by name, as the pairs that the layers take."""

    tensor: Callable[[str], np.ndarray]

    def pair(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A module's weight and bias."""
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def after(self, norm: str, *names: str) -> Affine:
        """These linear maps side by side, with the gain and shift of the normalization before them."""
        (gain, shift), (matrix, bias) = self.pair(norm), map(np.concatenate, zip(*map(self.pair, names), strict=True))
        return stored(matrix * gain, bias + matrix @ shift)


def stored(matrix: Float[np.ndarray, "outputs inputs"], bias: np.ndarray) -> Affine:
    """A linear map on the device, in the type that it multiplies fastest."""
    dtype = jnp.bfloat16 if has_bfloat16() else jnp.float32
    return jnp.asarray(np.ascontiguousarray(matrix.astype(dtype).T)), jnp.asarray(bias, jnp.float32)


def patch_rows(
    pixels: Float[np.ndarray, "y x 3"], side: int, positions: Float[np.ndarray, "grid grid width"]
) -> tuple[Float[np.ndarray, "tokens values"], Float[np.ndarray, "tokens width"]]:
    """Each patch's pixels, and its position embedding, which is resampled from the grid that it was trained on.

    The first row is left for the class token. The last are padding that no token attends to, so that pictures of about
    one area share compiled code.
    """
    rows, columns = (length // side for length in pixels.shape[:2])
    patches = pixels.reshape(rows, side, columns, -1).swapaxes(1, 2).reshape(rows * columns, -1)
    places = _bicubic(columns, len(positions)) @ np.tensordot(_bicubic(rows, len(positions)), positions, 1)
    padding = (1, padded_length(rows * columns) - 1 - rows * columns), (0, 0)
    return np.pad(patches, padding), np.pad(places.reshape(rows * columns, -1), padding)


def padded_length(patches: int) -> int:
    """The number of tokens that a network runs on, for this many patches and the class token."""
    step = 32 if patches < 640 else 128
    return step * (patches // step + 1)


def encoded(blocks: Sequence[Block], state: Array, patches: int, style: Style) -> Float[Array, "tokens width"]:
    """The state after all the layers, of which the class token and this many patches are in use."""
    for block in blocks:
        state = _layer(block, state, np.int32(1 + patches), style=style)
    return state


def gelu(values: Array) -> Array:
    """The exact Gaussian error linear unit."""
    return values * (1 + lax.erf(values * 0.5**0.5)) / 2


def affine(weights: Affine, values: Array) -> Array:
    """Apply a linear map."""
    matrix, bias = weights
    return _product(values, matrix, matrix.dtype) + bias


def standardized(state: Array, style: Style) -> Array:
    """A layer normalization without its gain and shift."""
    centred = state - state.mean(axis=-1, keepdims=True)
    return centred * lax.rsqrt(jnp.square(centred).mean(axis=-1, keepdims=True) + style.epsilon)


@serial_jit()
def embedded(embed: Affine, first: Array, patches: Array, places: Array) -> Float[Array, "tokens width"]:
    """The state before the first layer, from `patch_rows` and the class token."""
    return (affine(embed, patches) + places).at[0].set(first)


@serial_jit("style")
def normalized(norm: Affine, state: Array, *, style: Style) -> Float[Array, "tokens width"]:
    """A layer normalization with this gain and shift."""
    return standardized(state, style) * norm[0] + norm[1]


@lru_cache(maxsize=64)
def _bicubic(length: int, trained: int) -> Float[np.ndarray, "length trained"]:
    """Keys's kernel with a = −¾ and no antialiasing, which the models were trained with and Pillow doesn't have."""
    centres = (np.arange(length) + 0.5) * trained / length - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    x = np.abs(taps - centres[:, None])
    weights = np.where(x <= 1, (1.25 * x - 2.25) * x**2 + 1, -0.75 * (((x - 5) * x + 8) * x - 4))
    samples = np.eye(trained)[taps.clip(0, trained - 1).astype(int)]
    return np.einsum("lt,ltg->lg", weights, samples).astype(np.float32)


def _product(left: Array, right: Array, dtype: np.dtype) -> Array:
    """The matrix product of the operands rounded to `dtype`, summed in float32."""
    # Without the barrier, XLA drops the rounding and multiplies in float32.
    operands = lax.optimization_barrier((left.astype(dtype), right.astype(dtype)))
    return jnp.matmul(*operands, preferred_element_type=jnp.float32)


@serial_jit("style")
def _layer(
    block: Block, state: Float[Array, "tokens width"], used: Int[Array, ""], *, style: Style
) -> Float[Array, "tokens width"]:
    mixed = affine(block.attend, standardized(state, style)).reshape(len(state), 3, -1, HEAD_WIDTH)
    padding = jnp.where(jnp.arange(len(state)) < used, np.float32(0), np.float32(-1e9))
    dtype = block.attend[0].dtype

    def head(own: Float[Array, "3 tokens part"]) -> Float[Array, "tokens part"]:
        query, key, value = own
        logits = _product(query * HEAD_WIDTH**-0.5, key.T, dtype) + padding
        weights = jnp.exp(logits - logits.max(axis=-1, keepdims=True))
        return _product(weights, value, dtype) / weights.sum(axis=-1, keepdims=True)

    attended = lax.map(head, mixed.transpose(2, 1, 0, 3))  # one at a time, so that the weights stay in the cache
    state += affine(block.merge, attended.swapaxes(0, 1).reshape(state.shape))
    return state + affine(block.contract, style.activation(affine(block.expand, standardized(state, style))))
