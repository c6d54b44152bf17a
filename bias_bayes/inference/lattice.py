"""The geometry of designs: a frame's tiles, the regions that they can hold, and each view's fields.

A rectangle is its top, left, bottom and right edge in sites. The bottom and right are exclusive.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy import sparse

MAX_COUNT = 49  # regions in an inferred design, and about the number of cells in the grid of cuts
REGION_SIDES = (1, 2, 3, 4, 6, 8, 12)  # in sites
RING_COUNT = 4  # the region is ring 0
FIELD_RINGS = np.repeat(np.arange(RING_COUNT), [1, 8, 8, 8])
_RING_REACHES = (0, 1, 4)  # from the region's edge to the outer edge of rings 0 to 2, in region sides


def get_field_rectangles(
    regions: Int[np.ndarray, "views 4"], tiles: Int[np.ndarray, "views 4"]
) -> Int[np.ndarray, "views fields 4"]:
    """Return the 25 fields that partition each tile: the region, then three rings in row-major order.

    A ring is a 3 × 3 grid without its centre. Fields are clipped to the tile, so some are empty.
    """
    sides = regions[:, 2:] - regions[:, :2]
    starts = [np.maximum(regions[:, :2] - reach * sides, tiles[:, :2]) for reach in _RING_REACHES]
    stops = [np.minimum(regions[:, 2:] + reach * sides, tiles[:, 2:]) for reach in _RING_REACHES]
    starts.append(tiles[:, :2])
    stops.append(tiles[:, 2:])
    fields = [regions]
    for ring in range(1, RING_COUNT):
        edges = starts[ring], starts[ring - 1], stops[ring - 1], stops[ring]
        for row, column in product(range(3), repeat=2):
            if (row, column) != (1, 1):
                corners = edges[row][:, 0], edges[column][:, 1], edges[row + 1][:, 0], edges[column + 1][:, 1]
                fields.append(np.column_stack(corners))
    return np.stack(fields, axis=1)


def get_areas(rectangles: Int[np.ndarray, "*rectangles 4"]) -> Int[np.ndarray, "*rectangles"]:
    """Return each rectangle's number of sites."""
    return (rectangles[..., 2:] - rectangles[..., :2]).prod(axis=-1)


class Candidates(NamedTuple):
    """Every view that a design can have, sorted by tile and then by side.

    Attributes:
        tile_indices: Each view's index in `Lattice.tiles`.
        side_indices: Its index in `REGION_SIDES`.
        regions: Its region, which is a square inside both the tile and the object's box.
    """

    tile_indices: Int[np.ndarray, " candidates"]
    side_indices: Int[np.ndarray, " candidates"]
    regions: Int[np.ndarray, "candidates 4"]


@dataclass(frozen=True, eq=False)
class Lattice:
    """A frame of `shape` sites, whose outer `margin` sites lie outside the object's box.

    Cuts follow a grid of about `MAX_COUNT` cells over the box, and the outer cells include the margin. So every tile
    can hold a region, and the number of tiles does not depend on the frame's resolution.
    """

    shape: tuple[int, int]
    margin: int

    @staticmethod
    @lru_cache(maxsize=4)
    def from_shape(shape: tuple[int, int], margin: int) -> "Lattice":
        """Return the cached lattice of a frame."""
        return Lattice(shape, margin)

    @property
    def site_count(self) -> int:
        """The number of sites in the frame."""
        return self.shape[0] * self.shape[1]

    @cached_property
    def cut_positions(self) -> list[Int[np.ndarray, " _positions"]]:
        """For rows and for columns, the edges of the grid's cells, including both ends of the frame."""
        box_shape = np.subtract(self.shape, 2 * self.margin)
        step = max(np.sqrt(box_shape.prod() / MAX_COUNT), 1)
        positions = []
        for side, frame_side in zip(box_shape, self.shape, strict=True):
            inner_edges = np.rint(np.linspace(0, side, max(round(side / step), 1) + 1)[1:-1]) + self.margin
            positions.append(np.r_[0, inner_edges, frame_side].astype(int))
        return positions

    @cached_property
    def tile_indices(self) -> dict[tuple[int, int], Int[np.ndarray, "_tops _lefts"]]:
        """By height and width in cells, the index of the tile at each position. Parts precede the tiles they form."""
        row_count, column_count = (len(positions) - 1 for positions in self.cut_positions)
        indices = {}
        start = 0
        for height, width in product(range(1, row_count + 1), range(1, column_count + 1)):
            shape = row_count - height + 1, column_count - width + 1
            indices[height, width] = start + np.arange(shape[0] * shape[1]).reshape(shape)
            start += shape[0] * shape[1]
        return indices

    @cached_property
    def tiles(self) -> Int[np.ndarray, "tiles 4"]:
        """Every rectangle of cells, in sites. The last is the whole frame."""
        rows, columns = self.cut_positions
        return np.array(
            [
                (rows[top], columns[left], rows[top + height], columns[left + width])
                for (height, width), indices in self.tile_indices.items()
                for top, left in np.ndindex(indices.shape)
            ]
        )

    @cached_property
    def capacities(self) -> Int[np.ndarray, " tiles"]:
        """The greatest number of regions in each tile."""
        cell_counts = [np.full(indices.size, height * width) for (height, width), indices in self.tile_indices.items()]
        return np.minimum(np.concatenate(cell_counts), MAX_COUNT)

    @property
    def max_count(self) -> int:
        """The greatest number of regions in a design."""
        return int(self.capacities[-1])

    @cached_property
    def cuts(self) -> Int[np.ndarray, "tiles cuts 2"]:
        """The two tiles that each straight cut of a tile produces, padded with −1."""
        indices = self.tile_indices
        cuts = np.full((len(self.tiles), max(sum(max(indices)) - 2, 1), 2), -1)
        for (height, width), parents in indices.items():
            rows, columns = parents.shape
            halves = [(indices[cut, width][:rows], indices[height - cut, width][cut:]) for cut in range(1, height)]
            halves += [
                (indices[height, cut][:, :columns], indices[height, width - cut][:, cut:]) for cut in range(1, width)
            ]
            for cut_index, pair in enumerate(halves):
                cuts[parents, cut_index] = np.stack(pair, axis=-1)
        return cuts

    @cached_property
    def placement_counts(self) -> Int[np.ndarray, "tiles sides 2"]:
        """The number of rows and of columns at which a region of each side can start in each tile."""
        box_sides = self._boxed_tiles[:, 2:] - self._boxed_tiles[:, :2]
        return np.maximum(box_sides[:, None] - np.array(REGION_SIDES)[:, None] + 1, 0)

    @cached_property
    def candidates(self) -> Candidates:
        """Every pair of a tile and a region in it."""
        counts = self.placement_counts.prod(axis=2).ravel()
        groups = np.repeat(np.arange(len(counts)), counts)
        ranks = np.arange(len(groups)) - (counts.cumsum() - counts)[groups]
        tile_indices, side_indices = np.divmod(groups, len(REGION_SIDES))
        offsets = np.column_stack(np.divmod(ranks, self.placement_counts[tile_indices, side_indices, 1]))
        starts = self._boxed_tiles[tile_indices, :2] + offsets
        stops = starts + np.array(REGION_SIDES)[side_indices, None]
        return Candidates(tile_indices, side_indices, np.hstack([starts, stops]))

    @property
    def field_rectangles(self) -> Int[np.ndarray, "rectangles 4"]:
        """The distinct rectangles that are a field of some candidate."""
        return self._field_table[0]

    @property
    def field_indices(self) -> Int[np.ndarray, "candidates fields"]:
        """Each candidate's fields as indices of `field_rectangles`, or −1 for an empty field."""
        return self._field_table[1]

    def sum_fields(self, values: Float[np.ndarray, "rings rectangles batch"]) -> Float[np.ndarray, "candidates batch"]:
        """Sum `values`, given by ring and by `field_rectangles`, over each candidate's fields."""
        return self._incidence @ values.reshape(-1, values.shape[2])

    @cached_property
    def _boxed_tiles(self) -> Int[np.ndarray, "tiles 4"]:
        return self.tiles.clip(self.margin, np.tile(self.shape, 2) - self.margin)

    @cached_property
    def _field_table(self) -> tuple[np.ndarray, np.ndarray]:
        regions = self.candidates.regions.astype(np.int8)
        fields = get_field_rectangles(regions, self.tiles[self.candidates.tile_indices].astype(np.int8))
        is_present = (fields[..., 2] > fields[..., 0]) & (fields[..., 3] > fields[..., 1])
        key_shape = tuple(np.tile(self.shape, 2) + 1)
        keys = np.ravel_multi_index(tuple(fields[is_present].T), key_shape)
        is_used = np.zeros(np.prod(key_shape), bool)
        is_used[keys] = True
        indices = np.full(is_present.shape, -1, np.int32)
        indices[is_present] = is_used.cumsum(dtype=np.int32)[keys] - 1
        return np.argwhere(is_used.reshape(key_shape)), indices

    @cached_property
    def _incidence(self) -> sparse.csr_array:
        is_present = self.field_indices >= 0
        columns = (self.field_indices + FIELD_RINGS.astype(np.int32) * len(self.field_rectangles))[is_present]
        row_starts = np.r_[0, is_present.sum(axis=1).cumsum()]
        shape = len(is_present), RING_COUNT * len(self.field_rectangles)
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, row_starts), shape)
