"""Where a fixation's receptive fields lie: the retina of Neskovic, Wu and Cooper (2006)."""

from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny, model_validator

from bias_bayes.data.geometry import area
from bias_bayes.data.settings import Settings
from bias_bayes.retina.banks.bank import Bank, as_bank
from bias_bayes.retina.banks.gabor import GaborBank
from bias_bayes.retina.canvas import CELL


class Ring(Settings):
    """Square receptive fields of one size around a fixation.

    Attributes:
        size: A field's side in pixels, a multiple of 4.
        offsets: Each field's centre as (down, right) from the fixation, in cells of 4 pixels.
    """

    size: int = Field(ge=CELL, le=8 * CELL, multiple_of=CELL)
    offsets: tuple[tuple[int, int], ...] = Field(min_length=1, max_length=128)

    @classmethod
    def circle(cls, *, radius: float, size: int, fields: int = 8) -> Self:
        """Spread fields evenly on a circle.

        Args:
            radius: The circle's radius, in pixels. At 0 the ring is one field on the fixation.
            size: A field's side, in pixels.
            fields: How many to place.

        Returns:
            The ring, with each field moved to the nearest cell. Fields that then coincide count once.
        """
        angles = 2 * np.pi * np.arange(fields) / fields
        cells = np.rint(radius / CELL * np.column_stack([np.sin(angles), np.cos(angles)])).astype(int)
        return cls(size=size, offsets=tuple(dict.fromkeys(map(tuple, cells.tolist()))))

    def model_post_init(self, context: object) -> None:
        if np.abs(self.offsets).max() > 12:
            raise ValueError("a field must lie within 12 cells of the fixation")


class Retina(Settings):
    """The fields around a fixation, and the detectors in each.

    Attributes:
        object_size: The root of the box's area, in pixels, to which every object is rescaled.
        rings: From the fovea outwards.
        bank: The detectors, or their name. The other two default to what suits them.
    """

    object_size: int = Field(default=Bank.object_size, ge=16, le=128)
    rings: tuple[Ring, ...] = Field(default=(), min_length=1, max_length=8)
    bank: Annotated[SerializeAsAny[Bank], BeforeValidator(as_bank)] = GaborBank()

    @model_validator(mode="before")
    @classmethod
    def _suit_the_bank(cls, given: Any) -> Any:
        if not isinstance(given, dict) or {"object_size", "rings"} <= set(given):
            return given
        bank = as_bank(given.get("bank", GaborBank()))
        rings = tuple(Ring.circle(radius=radius, size=size) for radius, size in bank.rings)
        return {"object_size": bank.object_size, "rings": rings, **given, "bank": bank}

    @classmethod
    def suited_to(cls, boxes: np.ndarray, bank: Bank | str = "gabor", *, cropped: bool = False) -> Self:
        """The bank's retina, at a lower resolution for small objects, which would teach their blur and noise.

        Objects of 48 pixels or less are seen at 32, and those of 64 or more at the bank's own size.

        Args:
            boxes: (objects, 4): the examples' x0, y0, x1, y1 in pixels.
            bank: The detectors, or their name.
            cropped: Whether the examples are crops. With no margin to add sites, they are seen at 48 at least.

        Returns:
            A retina whose `object_size` lies between 32 pixels and the bank's own.
        """
        size, bank = np.median(np.sqrt(area(boxes))), as_bank(bank)
        suited = 8 * round((2 * size - Bank.object_size) / 8)
        return cls(object_size=int(min(max(suited, 48 if cropped else 32), bank.object_size)), bank=bank)

    @classmethod
    def uniform_grid(cls, *, side: int = 5, size: int = 8, spacing: int = CELL, **settings: object) -> Self:
        """A square grid of equal fields, in place of rings that grow outwards.

        Args:
            side: How many fields across and down.
            size: A field's side, in pixels.
            spacing: The distance between neighbours' centres, in pixels.
            **settings: The retina's `bank` or `object_size`.

        Returns:
            A retina with those fields as its one ring.
        """
        steps = np.rint((np.arange(side) - side // 2) * spacing / CELL).astype(int).tolist()
        ring = Ring(size=size, offsets=tuple((down, right) for down in steps for right in steps))
        return cls.model_validate({"rings": (ring,), **settings})

    @property
    def sizes(self) -> tuple[int, ...]:
        """The distinct field sizes. One map per size serves every fixation."""
        return tuple(sorted({ring.size for ring in self.rings}))

    @property
    def offsets(self) -> np.ndarray:
        """(fields, 2): down and right, in cells."""
        return np.concatenate([ring.offsets for ring in self.rings])

    @property
    def map_of_field(self) -> np.ndarray:
        """(fields,): each field's index in `sizes`."""
        return np.array([self.sizes.index(ring.size) for ring in self.rings for _ in ring.offsets])

    @property
    def mirrored_fields(self) -> np.ndarray | None:
        """For each field, the one that a mirror puts in its place; None if some have none."""
        fields = np.column_stack([self.map_of_field, self.offsets])
        alike = (fields[:, None] == fields * [1, 1, -1]).all(axis=-1)
        return alike.argmax(axis=1) if (alike.sum(axis=1) == 1).all() else None

    @property
    def reach(self) -> int:
        """How many cells the farthest field lies from the fixation."""
        return int(np.abs(self.offsets).max())

    @property
    def support(self) -> int:
        """How many cells beyond its own a map's value depends on."""
        return -(-(self.bank.radius + (self.sizes[-1] - CELL) // 2) // CELL)

    @property
    def shape(self) -> tuple[int, int]:
        """The (fields, detectors) of one fixation."""
        return len(self.offsets), len(self.bank.detectors)

    def read(self, maps: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """Gather the features of fixations from maps.

        Args:
            maps: (sizes, rows, columns, detectors), as from `field_maps`.
            cells: (..., 2): each fixation's row and column, at least `reach` cells from the edge.

        Returns:
            The features, of shape (..., fields, detectors).
        """
        where = cells[..., None, :] + self.offsets
        return maps[self.map_of_field, where[..., 0], where[..., 1]]
