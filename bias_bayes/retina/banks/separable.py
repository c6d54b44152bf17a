"""Complex filters that are each a column times a row, less a multiple of their envelope: down first, then across.

Under `filtering.filtered`, which takes any kernels, detection with the default bank takes a tenth longer.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from bias_bayes.retina.banks.filtering import STRIDE, Samples, added, bordered, shifted
from bias_bayes.retina.canvas import CELL
from bias_bayes.runtime.compiling import as_one_kernel


class Separable(NamedTuple):
    """Each kernel is down ⊗ across − level · envelope ⊗ envelope."""

    down: Complex[np.ndarray, "filters side"]
    across: Complex[np.ndarray, "filters side"]
    envelope: Float[np.ndarray, "filters side"]
    level: Float[np.ndarray, "filters 1"]

    def kernels(self) -> Complex[np.ndarray, "filters side side"]:
        constant = self.envelope[:, :, None] * (self.level * self.envelope)[:, None]
        return self.down[:, :, None] * self.across[:, None] - constant

    def responses(self, grey: Float[Array, "height width"], border: int) -> tuple[Samples, Samples]:
        """The power and the imaginary part at each cell's samples, as flat planes with a `border` of cells."""
        radius, columns = self.down.shape[1] // 2, grey.shape[1] // CELL
        reach, taps = -(-radius // CELL), range(-radius, radius + 1)
        length = grey.size // CELL**2 + 2 * border * (columns + 1)
        phases = bordered(_phases(grey), (border + reach) * (columns + 1))
        # Mirrored orientations share their columns.
        parts = np.concatenate([self.down.real, self.down.imag, self.envelope]).round(12).astype(np.float32) + 0
        distinct, which = np.unique(parts, axis=0, return_inverse=True)
        real, imaginary, envelope = which.reshape(3, -1)

        def down(y: int) -> Float[Array, "4 distinct cells"]:
            rows = (shifted(phases, y + tap, columns, length + 2 * reach)[:, None] for tap in taps)
            return added(row * weight for row, weight in zip(rows, distinct.T[:, None, :, None], strict=True))

        def across(planes: Array, x: int) -> tuple[Array, Array]:
            def term(chosen: np.ndarray, weights: np.ndarray) -> Array:
                runs = (shifted(planes, x + tap, 1, length)[chosen] for tap in taps)
                return added(
                    run * weight for run, weight in zip(runs, weights.T.astype(np.float32)[..., None], strict=True)
                )

            odd = term(real, self.across.imag) + term(imaginary, self.across.real)
            even = term(real, self.across.real) - term(imaginary, self.across.imag)
            return (even - term(envelope, self.level * self.envelope)) ** 2 + odd**2, odd

        halves = [down(y) for y in (0, STRIDE)]
        found = as_one_kernel(lambda: [[across(half, x) for x in (0, STRIDE)] for half in halves])()
        return [[power for power, _ in row] for row in found], [[odd for _, odd in row] for row in found]


def _phases(grey: Float[Array, "height width"]) -> Float[Array, "4 4 cells"]:
    """A flat plane for each row and column of a cell."""
    cells = grey.reshape(-1, CELL, grey.shape[1] // CELL, CELL)
    return jnp.stack([cells[..., x].transpose(1, 0, 2).reshape(CELL, -1) for x in range(CELL)], axis=1)
