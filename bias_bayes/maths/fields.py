"""Means over intervals of a function that varies linearly between its samples."""

import numpy as np


def field_weights(centres: np.ndarray, width: float | np.ndarray, samples: int) -> tuple[np.ndarray, slice]:
    """(..., samples used), and which those are. Places are shares of an axis, beyond which its ends are repeated."""
    low, high = ((centres.clip(0, 1) + side * width / 2) * samples - 0.5 for side in (-1, 1))
    used = slice(max(int(np.floor(low.min())), 0), min(int(np.ceil(high.max())) + 1, samples))
    # The integral of each sample's triangle over the field. What is left over belongs to the ends.
    ends = np.clip(np.stack([low, high])[..., None] - np.arange(used.start, used.stop), -1, 1)
    weights = np.diff(ends - ends * np.abs(ends) / 2, axis=0)[0]
    missing = high - low - weights.sum(axis=-1)
    if used.stop - used.start > 1:
        before = np.where(low < -1, -low - 0.5, np.minimum(low, 0) ** 2 / 2) - np.minimum(high, 0) ** 2 / 2
        weights[..., 0] += before
        missing -= before
    weights[..., -1] += missing
    return (weights / (high - low)[..., None]).astype(np.float32), used
