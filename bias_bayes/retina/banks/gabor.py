"""The default detectors: Gabor energy (Daugman 1985), signed edges, contrast and opponent colour."""

from typing import Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from pydantic import Field

from bias_bayes.retina.banks.bank import Bank
from bias_bayes.retina.banks.filtering import added, brightness, field_reach, flat_maximum, larger
from bias_bayes.retina.banks.separable import Separable
from bias_bayes.retina.canvas import CELL

COLOURS = ("red", "green", "yellow", "blue")


class GaborBank(Bank):
    """Complex Gabor filters. Each gives three detectors: its energy, and its odd part's two signs.

    Attributes:
        wavelengths: In pixels of the rescaled object.
        orientations: Filters per wavelength, evenly spread over half a turn.
        envelope: The Gaussian's standard deviation, in wavelengths.
        floor: Added to a field's RMS response before dividing by it, so that flat fields stay near zero.
        contrast: The weight of the detector that keeps the logarithm of that divisor.
        colour: The weight of the four opponent-colour detectors; 0 leaves them out.
    """

    name: Literal["gabor"] = "gabor"
    wavelengths: tuple[float, ...] = Field(default=(3.5,), min_length=1, max_length=4)
    orientations: int = Field(default=6, ge=2, le=16)
    envelope: float = Field(default=0.38, ge=0.1, le=1)
    floor: float = Field(default=0.005, gt=0)
    contrast: float = Field(default=0.25, gt=0)
    colour: float = Field(default=1.2, ge=0)

    def model_post_init(self, context: object) -> None:
        if not all(2 <= wavelength <= 32 for wavelength in self.wavelengths):
            raise ValueError("wavelengths must lie between 2 and 32 pixels")

    @property
    def radius(self) -> int:
        return int(np.ceil(2.2 * self.envelope * max(self.wavelengths)))

    @property
    def detectors(self) -> tuple[str, ...]:
        filters = [
            f"{wavelength:g}px {180 * turn / self.orientations:.0f}°"
            for wavelength in self.wavelengths
            for turn in range(self.orientations)
        ]
        edges = [f"{kind} {name}" for kind in ("energy", "rising", "falling") for name in filters]
        return (*edges, "contrast", *(COLOURS if self.colour else ()))

    @property
    def is_colour(self) -> np.ndarray:
        return np.isin(self.detectors, COLOURS)

    @property
    def mirrored_detectors(self) -> np.ndarray | None:
        if type(self).maps is not GaborBank.maps:
            return None
        order = np.arange(len(self.detectors))
        edges = order[: 3 * len(self.wavelengths) * self.orientations].reshape(3, -1, self.orientations)
        # An angle becomes its supplement. At 0° that is the same filter, with rising and falling exchanged.
        edges[..., 1:], edges[1:, :, 0] = edges[..., :0:-1].copy(), edges[:0:-1, :, 0].copy()
        return order

    @property
    def turned_detectors(self) -> np.ndarray | None:
        if type(self).maps is not GaborBank.maps:
            return None
        # Half a turn brings a filter back to itself, with rising and falling exchanged.
        angles = np.add.outer(np.arange(2 * self.orientations), np.arange(self.orientations))[:, None, None]
        kinds = np.where(
            angles // self.orientations % 2, np.array([0, 2, 1])[:, None, None], np.arange(3)[:, None, None]
        )
        filters = (kinds * len(self.wavelengths) + np.arange(len(self.wavelengths))[:, None]) * self.orientations
        edges = (filters + angles % self.orientations).reshape(len(angles), -1)
        return np.c_[edges, np.tile(np.arange(edges.shape[1], len(self.detectors)), (len(edges), 1))]

    def filters(self) -> Separable:
        """Complex kernels, each with zero sum and unit absolute sum."""
        places = np.arange(-self.radius, self.radius + 1) / np.repeat(self.wavelengths, self.orientations)[:, None]
        angles = np.tile(np.arange(self.orientations) * np.pi / self.orientations, len(self.wavelengths))[:, None]
        envelope = np.exp(-((places / self.envelope) ** 2) / 2)
        envelope /= envelope.sum(axis=1, keepdims=True)
        down, across = (envelope * np.exp(2j * np.pi * places * turn(angles)) for turn in (np.sin, np.cos))
        level = (down.sum(axis=1) * across.sum(axis=1)).real[:, None]
        norms = np.abs(Separable(down, across, envelope, level).kernels()).sum(axis=(1, 2))[:, None]
        return Separable(down, across / norms, envelope, level / norms)

    def kernels(self) -> np.ndarray:
        """The `filters` as complex kernels of shape (filters, side, side), in pixels."""
        return self.filters().kernels()

    def maps(
        self, pixels: UInt8[Array, "height width 3"], sizes: tuple[int, ...]
    ) -> Float[Array, "sizes detectors rows columns"]:
        shape = len(pixels) // CELL, pixels.shape[1] // CELL
        power, odd = self.filters().responses(brightness(pixels), field_reach(max(sizes)))
        signs = odd, [[-plane for plane in row] for row in odd]
        colours = [self.colour * jnp.sqrt(larger(_opponents(pixels), 0) + 0.001)] if self.colour else []
        features = []
        for size in sizes:
            energy = jnp.sqrt(flat_maximum(power, size, shape))
            edges = [energy, *(larger(flat_maximum(sign, size, shape), 0) for sign in signs)]
            features += [*self._normalized(edges), *colours]
        return jnp.concatenate(features).reshape(len(sizes), -1, *shape)

    def _normalized(self, edges: list[Array]) -> list[Array]:
        """From a field's maxima: each (max / (RMS + floor))^¾, and then the log contrast."""
        squares = [plane**2 for kind in edges for plane in kind]
        rms = jnp.sqrt(added(squares) / len(squares))[None] + self.floor
        roots = [jnp.sqrt(kind * (1 / rms)) for kind in edges]
        return [*(root * jnp.sqrt(root) for root in roots), self.contrast * jnp.log(rms)]


def _opponents(pixels: UInt8[Array, "height width 3"]) -> Float[Array, "4 cells"]:
    """Each cell's opponent colours, relative to its brightness."""
    rows = pixels.reshape(len(pixels) // CELL, CELL, -1)
    sums = added(rows[:, y].astype(jnp.float32) for y in range(CELL)).reshape(-1, CELL, 3)
    red, green, blue = (added(sums[:, x, index] for x in range(CELL)) for index in range(3))
    opponents = jnp.stack([red - green, green - red, (red + green) / 2 - blue, blue - (red + green) / 2])
    return opponents / (red + green + blue + 0.3 * 255 * CELL**2)[None]
