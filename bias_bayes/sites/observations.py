"""The training examples as the retina saw them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from jaxtyping import Bool, Float, Int

from bias_bayes.retina import Background, Frame, Pose, Retina
from bias_bayes.retina.surround import REACH, whitened, whitening_filter

COPY_CORRELATION = 0.9  # of two examples' maps, above which one is a copy; two portraits of one person reach 0.86


def map_border(retina: Retina) -> int:
    """The cells kept around the frame: for a fixation's fields, and for the surround of a site that moves by one."""
    return max(retina.reach, REACH + 1)


@dataclass(frozen=True, eq=False)
class Observations:
    """One row per object; an image with several boxes gives several. A channel is one detector of one field size.

    Attributes:
        names: Each example's name.
        poses: Where each lies in its picture, after alignment.
        maps: (examples, channels, rows, columns): the mean of the fixations at each site of the frame and `map_border`
            cells around it, about the background's mean. NaN is missing.
        moments: (examples, channels, channels): the second moments of single fixations inside the box.
        thumbnails: uint8 (up to 12, height, width, 3): the first objects as aligned, at 8 pixels a cell, with 2 cells
            around the frame.
        frame: The lattice of sites.
        retina: The fields and detectors.
        background: What the retina sees where there is no object.
        label: The category's name, if the examples had one.
        shares: Each object's size as a share of the root of its image's area; none in a fit of release 0.2.
        smallest: The least of those, which such a fit did record.
        both_ways: Whether the object was seen to face both ways.
        turned: Whether it was seen at different turns in the plane.
        alignments: How many poses each example's was chosen from.
    """

    names: tuple[str, ...]
    poses: tuple[Pose, ...]
    maps: np.ndarray
    moments: np.ndarray
    thumbnails: np.ndarray
    frame: Frame
    retina: Retina
    background: Background
    label: str | None = None
    shares: tuple[float, ...] = ()
    smallest: float = 1.0
    both_ways: bool = False
    turned: bool = False
    alignments: int = 1

    @cached_property
    def seen(self) -> Bool[np.ndarray, " channels"]:
        """The channels that any example has. Grey examples say nothing on colour."""
        return np.isfinite(self.maps).any(axis=(0, 2, 3))

    @cached_property
    def reference(self) -> Background:
        """The background, with the unseen channels independent of the others, so that views ignore them."""
        return self.background.apart(self.seen[: self.retina.shape[1]])

    @cached_property
    def originals(self) -> Int[np.ndarray, " examples"]:
        """For each example, the first of which it is a copy, as after saving it again; otherwise itself."""
        inside = self.cropped(-self.frame.margin)
        flat = (inside - inside.mean(axis=(2, 3), keepdims=True)).reshape(len(inside), -1)
        products = flat @ flat.T
        alike = products >= COPY_CORRELATION * (products.diagonal()[:, None] + products.diagonal()) / 2
        first = np.arange(len(flat))
        for example, row in enumerate(alike):
            first[example] = first[row.argmax()]
        return first

    @property
    def distinct(self) -> Int[np.ndarray, " distinct"]:
        """The examples that inference counts. A copy is no new evidence."""
        return np.unique(self.originals)

    @property
    def distinct_names(self) -> list[str]:
        """The names of the `distinct` examples."""
        return [self.names[example] for example in self.distinct]

    def cropped(self, border: int, fill: float = 0) -> Float[np.ndarray, "examples channels rows columns"]:
        """The maps with only `border` cells around the frame. What is missing takes the background's mean, 0."""
        cut = map_border(self.retina) - border
        return np.nan_to_num(self.maps[:, :, cut : self.maps.shape[2] - cut, cut : self.maps.shape[3] - cut], nan=fill)

    @cached_property
    def site_moments(self) -> Float[np.ndarray, "examples channels channels"]:
        """The second moments of the box's sites, plus what averaging the fixations takes from the background's.

        They are less noisy than `moments`. What an example lacks takes the background's covariance.
        """
        cells = self.cropped(-self.frame.margin, fill=np.nan).reshape(*self.maps.shape[:2], -1)
        present, filled, averaged = np.isfinite(cells), np.nan_to_num(cells), self.background.site_covariance()
        unseen = ~present.any(axis=2)
        moments = filled @ filled.mT / np.maximum(present.any(axis=1).sum(axis=1), 1)[:, None, None]
        return moments + self.background.covariance - averaged * ~(unseen[:, None] & unseen[..., None])

    def whitening(self, floor: float) -> Float[np.ndarray, "patterns channels whitened"]:
        """The background's `whitening_filter` for this noise floor."""
        return whitening_filter(self.background, floor, tuple(self.seen.tolist()))

    def whitened(self, floor: float) -> Float[np.ndarray, "examples channels rows columns"]:
        """The whitened channels, over the frame and one cell around it."""
        return np.stack([whitened(maps, self.whitening(floor)) for maps in self.cropped(REACH + 1)])

    def subset(self, rows: Int[np.ndarray, " kept"]) -> Self:
        """Only these examples, in rising order and as they were aligned among all."""
        return replace(
            self,
            names=tuple(self.names[row] for row in rows),
            poses=tuple(self.poses[row] for row in rows),
            shares=self.shares and tuple(self.shares[row] for row in rows),
            maps=self.maps[rows],
            moments=self.moments[rows],
            thumbnails=self.thumbnails[rows[rows < len(self.thumbnails)]],
        )

    def __add__(self, other: Self) -> Self:
        """The examples of both, which must share one frame, retina and background."""
        return replace(
            self,
            names=number_repeated_names([*self.names, *other.names]),
            poses=self.poses + other.poses,
            maps=np.concatenate([self.maps, other.maps]),
            moments=np.concatenate([self.moments, other.moments]),
            thumbnails=np.concatenate([self.thumbnails, other.thumbnails])[:12],
            shares=self.shares and self.shares + other.shares,
            smallest=min(self.smallest, other.smallest),
            both_ways=self.both_ways or other.both_ways,
        )


def number_repeated_names(names: list[str]) -> tuple[str, ...]:
    """`names`, each numbered if any is repeated."""
    return tuple(names if len(set(names)) == len(names) else (f"{name} ({row})" for row, name in enumerate(names)))
