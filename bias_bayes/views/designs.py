"""Designs that are given, not inferred: a teacher's regions, and the baselines that they are compared with."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

from bias_bayes.data import Examples, Picture
from bias_bayes.data.geometry import scaled
from bias_bayes.errors import InputError
from bias_bayes.maths.rectangles import get_bounding_rectangles
from bias_bayes.retina import Frame, Pose
from bias_bayes.views.file import MAX_VIEWS


@dataclass(frozen=True, eq=False)
class Design:
    """Regions in the object's frame. They may overlap, and needn't cover it. Each has a retina of up to 25 fields.

    Attributes:
        members: Which sites each region has, row by row.
        drawn: If a teacher placed the regions anew in each example, each site's weight in each region there. The
            weights of a region add up to 1 at most, and to 0 where it wasn't drawn.
        owners: The region whose tile holds each site. With None, a site belongs to the nearest region.
        alternatives: If any, the filters are the mean of these designs' filters, divided among this one's tiles.
    """

    members: Bool[np.ndarray, "regions sites"]
    drawn: Float[np.ndarray, "examples regions sites"] | None = None
    owners: Int[np.ndarray, " sites"] | None = None
    alternatives: tuple["Design", ...] = ()

    @classmethod
    def from_labels(
        cls, labels: Int[np.ndarray, " sites"], tile_labels: Int[np.ndarray, " sites"] | None = None
    ) -> "Design":
        """From each site's region, or 0 for none, and its tile. The regions are ordered by their middle sites."""
        values = np.unique(labels[labels > 0])
        values = values[np.argsort([np.median(np.flatnonzero(labels == value)) for value in values], kind="stable")]
        owners = None if tile_labels is None else (values[:, None] == tile_labels).argmax(axis=0)
        return cls(values[:, None] == labels, owners=owners)

    @classmethod
    def from_rectangles(cls, frame: Frame, rectangles: Float[np.ndarray, "regions 4"]) -> "Design":
        """From x0, y0, x1, y1 in object sizes. Each takes the nearest whole rows and columns, and at least one site."""
        shape = np.array(frame.shape[::-1])
        cells = np.reshape(rectangles, (-1, 2, 2)) / frame.pitch + shape / 2
        sides = np.clip(np.rint(cells[:, 1] - cells[:, 0]), 1, shape)
        first = np.clip(np.floor(cells.mean(axis=1) - sides / 2 + 0.5), 0, shape - sides)[:, None]
        return cls(((frame.cells[:, ::-1] >= first) & (frame.cells[:, ::-1] < first + sides[:, None])).all(axis=-1))

    @classmethod
    def lattice(cls, frame: Frame, count: int, share: float = 1.0) -> "Design":
        """A regular grid of about `count` cells on the box, each with a region of `share` times its side inside."""
        height, width = frame.box_shape
        rows = int(np.clip(round(np.sqrt(count * height / width)), 1, min(count, height)))
        columns = int(np.clip(round(count / rows), 1, width))
        ys, xs = (
            np.rint(np.linspace(0, side, parts + 1)) - side / 2
            for side, parts in zip(frame.box_shape, (rows, columns), strict=True)
        )
        cells = np.array([(x0, y0, x1, y1) for y0, y1 in itertools.pairwise(ys) for x0, x1 in itertools.pairwise(xs)])
        return cls.from_rectangles(frame, scaled(cells * frame.pitch, share))

    @classmethod
    def scattered(cls, frame: Frame, areas: np.ndarray, generator: np.random.Generator) -> "Design":
        """Rectangles of about these numbers of sites, each at a random place on the box."""
        box = np.array(frame.box_shape[::-1])
        heights = np.clip(np.rint(np.sqrt(areas) * generator.lognormal(0, 0.2, len(areas))), 1, box[1])
        sides = np.minimum(np.c_[np.maximum(np.rint(areas / heights), 1), heights], box)
        corners = generator.integers(0, box - sides + 1) - box / 2
        return cls.from_rectangles(frame, np.c_[corners, corners + sides] * frame.pitch)

    def get_owners(self, shape: tuple[int, ...]) -> Int[np.ndarray, " sites"]:
        """Return `owners` in a frame of this `shape`. Ties between regions go to the nearest centre."""
        if self.owners is not None:
            return self.owners
        rectangles = get_bounding_rectangles(self.members.reshape(-1, *shape))[:, None]
        centres = np.indices(shape).reshape(2, -1).T + 0.5
        offsets = np.abs(centres - (rectangles[..., :2] + rectangles[..., 2:]) / 2)
        gaps = np.maximum(offsets - (rectangles[..., 2:] - rectangles[..., :2]) / 2, 0)
        return np.lexsort((np.linalg.norm(offsets, axis=2), np.linalg.norm(gaps, axis=2)), axis=0)[0]

    @property
    def region_size(self) -> float:
        """The mean root of a region's area, as a share of the frame's."""
        return float(np.sqrt(self.members.mean(axis=1)).mean())

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        return f"<Design: {len(self)} regions on {self.members.any(axis=0).mean():.0%} of the frame>"


def perturbed(rectangles: Float[np.ndarray, "images regions 4"], generator: np.random.Generator) -> np.ndarray:
    """A careless teacher: each region moved by up to its own sides and rescaled by ½ to 2, in every image alike."""
    sides = np.nanmean(rectangles[..., 2:] - rectangles[..., :2], axis=0)
    moved = rectangles + np.tile(sides * generator.uniform(-1, 1, sides.shape), 2)
    return scaled(moved, 2 ** generator.uniform(-1, 1, (len(sides), 1)))


def drawn_rectangles(
    poses: Sequence[Pose], examples: Examples, regions: Examples
) -> Float[np.ndarray, "images regions 4"]:
    """A teacher's boxes in each object's own frame, NaN where one wasn't drawn.

    Boxes with one label are one region. Unlabelled boxes count in their order within each image. In an image with
    several objects a box belongs to the nearest, as far as `_owners` allows.
    """
    drawn = {key: index for index, picture in enumerate(regions.pictures) for key in _keys(picture)}
    found: dict[str, dict[int, np.ndarray]] = {}
    first = 0
    for picture, boxes in zip(examples.pictures, examples.boxes, strict=True):
        own, start = poses[first : first + len(boxes)], first
        first += len(boxes)
        index = next((drawn[key] for key in _keys(picture) if key in drawn), None)
        if index is None or not own:
            continue
        placed = np.stack([np.sort(pose.to_frame(regions.boxes[index].reshape(-1, 2, 2)), axis=1) for pose in own], 1)
        labels, taken = regions.labels[index], list[tuple[int, str]]()
        for corners, owner, label in zip(placed, _owners(placed.mean(axis=2), labels), labels, strict=True):
            found.setdefault(f"{label} {taken.count((owner, label))}", {})[start + owner] = corners[owner].ravel()
            taken.append((owner, label))
    if not found:
        raise InputError(f"{regions.source}: has no regions on any image of {examples.source}")
    if len(found) > MAX_VIEWS:
        raise InputError(f"{regions.source}: {len(found):,} regions, over the limit of {MAX_VIEWS:,}")
    return np.array([[boxes.get(image, np.full(4, np.nan)) for boxes in found.values()] for image in range(first)])


def taught(frame: Frame, rectangles: Float[np.ndarray, "images regions 4"]) -> Design:
    """Regions at the mean of `rectangles`, which learn from each example where its own rectangle lies."""
    members = Design.from_rectangles(frame, np.nanmean(rectangles, axis=0)).members
    centres = (rectangles[..., :2] + rectangles[..., 2:]) / 2
    shifts = (centres - np.nanmean(centres, axis=0))[..., ::-1] / frame.pitch
    drawn = np.zeros((*shifts.shape[:2], *frame.shape), np.float32)
    for example, region in np.argwhere(np.isfinite(shifts[..., 0])):
        grid = members[region].reshape(frame.shape).astype(np.float32)
        moved = scipy.ndimage.shift(grid, shifts[example, region], order=1, mode="grid-constant")
        drawn[example, region] = moved / max(moved.sum(), 1e-6)
    return Design(members, drawn.reshape(*shifts.shape[:2], -1))


def _owners(centres: Float[np.ndarray, "boxes objects 2"], labels: Sequence[str]) -> list[int]:
    """The object of each box, given the box's centre in each object's frame.

    A region in the margin may lie nearer to a touching neighbour. So the boxes of one label go to different objects,
    unless that takes one over twice as far as its nearest.
    """
    distances = np.linalg.norm(centres, axis=2)
    owners = distances.argmin(axis=1)
    for label in set(labels) - {""}:
        own = distances[alike := np.equal(labels, label)]
        boxes, objects = scipy.optimize.linear_sum_assignment(own**2)
        if len(boxes) == len(own) and (own[boxes, objects] <= 2 * own.min(axis=1)).all():
            owners[alike] = objects
    return owners.tolist()


def _keys(picture: Picture) -> list[Path | bytes]:
    """What may identify a picture in another table: its file, or else its content."""
    return [picture.digest] if picture.path is None else [picture.path.resolve(), picture.digest]
