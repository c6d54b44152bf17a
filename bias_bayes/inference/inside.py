"""The inside algorithm: exact sums over all tilings of a lattice by count, and exact draws from them.

A tiling divides the frame by straight cuts, each across the whole of the tile that it divides. Such tilings are the
derivations of a context-free grammar, so the inside algorithm (Baker 1979) sums a product of tile weights over all of
them in polynomial time. This is NumPy, since the shapes differ with every frame, and XLA would compile each anew.
"""

from functools import lru_cache

import numpy as np
from jaxtyping import Float, Int

from bias_bayes.inference.lattice import Lattice

LOG_ZERO = -1e30  # finite, so that differences of it are defined
MIN_EXPONENT = -60.0  # smaller exponentials would be subnormal numbers, which are slow


def run_inside_algorithm(
    lattice: Lattice, log_weights: Float[np.ndarray, "tiles batch"]
) -> Float[np.ndarray, "entries batch"]:
    """Return the log of the summed weight of all tilings of each tile, by count.

    Each tile has one entry for each count from 1 to its capacity. So the last `lattice.max_count` entries are those of
    the whole frame.
    """
    starts = _get_entry_starts(lattice)
    inside = np.empty((lattice.capacities.sum(), log_weights.shape[1]), log_weights.dtype)
    inside[starts] = log_weights

    def get_entries(tile_indices: np.ndarray) -> np.ndarray:
        return starts[tile_indices] + np.arange(lattice.capacities[tile_indices[0]])[:, None]

    for indices in lattice.tile_indices.values():
        parents = indices.ravel()
        entries = get_entries(parents)[1:]
        terms = []  # each with the index of its first count
        for halves in lattice.cuts[parents].transpose(1, 2, 0):
            if halves[0, 0] >= 0:
                smaller, larger = sorted((inside[get_entries(half)] for half in halves), key=len)
                terms += [
                    (index, row + larger[: len(entries) - index]) for index, row in enumerate(smaller[: len(entries)])
                ]
        maxima = np.full((*entries.shape, inside.shape[1]), 2 * LOG_ZERO, inside.dtype)
        for index, term in terms:
            np.maximum(maxima[index : index + len(term)], term, out=maxima[index : index + len(term)])
        sums = np.zeros_like(maxima)
        for index, term in terms:
            term -= maxima[index : index + len(term)]
            sums[index : index + len(term)] += np.exp(np.maximum(term, MIN_EXPONENT, out=term), out=term)
        inside[entries] = np.maximum(maxima + np.log(sums), LOG_ZERO)
    return inside


@lru_cache(maxsize=4)
def get_log_tiling_counts(lattice: Lattice) -> Float[np.ndarray, " counts"]:
    """Return the log of the number of ways to cut the frame into 1, 2, … tiles. The order of the cuts matters."""
    return run_inside_algorithm(lattice, np.zeros((len(lattice.tiles), 1)))[-lattice.max_count :, 0]


def sample_tilings(
    lattice: Lattice,
    inside: Float[np.ndarray, "draws entries"],
    counts: Int[np.ndarray, " draws"],
    generator: np.random.Generator,
) -> tuple[Int[np.ndarray, " views"], Int[np.ndarray, " views"]]:
    """Draw one tiling for each row of `inside`, with `counts` tiles. Return the draw and the index of every tile."""
    starts = _get_entry_starts(lattice)
    capacities = np.r_[lattice.capacities, 0]  # the padding of `cuts` holds no region
    draws = np.arange(len(counts))
    tiles = np.full(len(counts), len(lattice.tiles) - 1)
    finished = []
    while True:
        is_leaf = counts == 1
        finished.append(np.stack([draws[is_leaf], tiles[is_leaf]]))
        draws, tiles, counts = draws[~is_leaf], tiles[~is_leaf], counts[~is_leaf]
        if not len(draws):
            return tuple(np.hstack(finished))
        first, second = np.moveaxis(lattice.cuts[tiles], 2, 0)
        first_counts = np.arange(1, counts.max())
        second_counts = counts[:, None, None] - first_counts
        is_valid = (first_counts <= capacities[first, None]) & (second_counts <= capacities[second, None])
        parent, cut, split = np.nonzero(is_valid & (second_counts > 0))
        halves = np.stack([first[parent, cut], second[parent, cut]])
        half_counts = np.stack([split + 1, counts[parent] - split - 1])
        chosen = sample_groups(inside[draws[parent], starts[halves] + half_counts - 1].sum(axis=0), parent, generator)
        draws, tiles, counts = np.tile(draws, 2), halves[:, chosen].ravel(), half_counts[:, chosen].ravel()


def sample_groups(
    log_weights: Float[np.ndarray, " options"], groups: Int[np.ndarray, " options"], generator: np.random.Generator
) -> Int[np.ndarray, " groups"]:
    """Draw the index of one option from each group, by the Gumbel-max trick. `groups` is 0, 1, … in sorted order."""
    scores = log_weights + generator.gumbel(size=len(groups))
    maxima = np.maximum.reduceat(scores, np.flatnonzero(np.diff(groups, prepend=-1)))
    winners = np.flatnonzero(scores == maxima[groups])
    return winners[np.diff(groups[winners], prepend=-1) > 0]


def _get_entry_starts(lattice: Lattice) -> Int[np.ndarray, " tiles"]:
    return lattice.capacities.cumsum() - lattice.capacities
