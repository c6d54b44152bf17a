"""What the draws of the partition say, free of their arbitrary labels."""

from typing import NamedTuple

import numpy as np
import scipy
from jaxtyping import Bool, Float, Int

SUMMARY_DRAWS = 500  # the most draws that a summary of partitions uses


class Matches(NamedTuple):
    """Each reference region's counterpart in each draw: NaN where the draw has none."""

    centre: Float[np.ndarray, "draws regions 2"]
    size: Float[np.ndarray, "draws regions"]  # the root of its area, as a share of the frame's
    membership: Float[np.ndarray, "regions sites"]  # how often each site is in it


def coassignment(labels: Int[np.ndarray, "draws sites"]) -> Float[np.ndarray, "sites sites"]:
    """The chance that two sites lie in one region. The diagonal is the chance that a site lies in any."""
    together = np.zeros((labels.shape[1],) * 2, np.float32)
    for draw in labels:
        together += get_coassigned(draw)
    return together / len(labels)


def match(
    reference: Bool[np.ndarray, "regions sites"], tile_labels: np.ndarray, labels: np.ndarray, locations: np.ndarray
) -> Matches:
    """Relabel each draw's regions by the one-to-one match of its tiles with the `reference` ones of most overlap."""
    centre = np.full((len(labels), len(reference), 2), np.nan)
    size, membership = centre[..., 0].copy(), np.zeros(reference.shape)
    for index, (tiles, draw) in enumerate(zip(tile_labels, labels, strict=True)):
        values = np.unique(draw[draw > 0])[:, None]
        rows = (values == draw).astype(np.float32)
        overlap = reference @ (values == tiles).astype(np.float32).T
        ours, theirs = scipy.optimize.linear_sum_assignment(overlap, maximize=True)
        touching = overlap[ours, theirs] > 0
        ours, rows = ours[touching], rows[theirs[touching]]
        centre[index, ours] = rows @ locations / rows.sum(axis=1, keepdims=True)
        size[index, ours] = np.sqrt(rows.mean(axis=1))
        membership[ours] += rows
    return Matches(centre, size, membership / len(labels))


def thin_draws(draws: np.ndarray) -> np.ndarray:
    """Return at most `SUMMARY_DRAWS` of them, evenly spaced."""
    return draws[:: -(-len(draws) // SUMMARY_DRAWS)]


def get_coassigned(draw: np.ndarray) -> np.ndarray:
    """Return which pairs of sites lie in one region."""
    return (draw[:, None] == draw) & (draw > 0)
