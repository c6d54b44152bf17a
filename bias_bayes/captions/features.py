"""A segment's description: position, shape, Lab colour and texture."""

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import ConvexHull

ANGLES = (0, 45, 90, 135)
FEATURES = (
    *("area", "x", "y", "x_sd", "y_sd", "boundary_per_area", "convexity"),
    *(channel + moment for moment in ("", "_sd", "_skew") for channel in "lab"),
    *(f"texture_{angle}" for angle in ANGLES),
)


def describe(lab: np.ndarray, segments: np.ndarray) -> np.ndarray:
    """(segments, features), from Lab pixels (height, width, 3) and each pixel's segment.

    Area and position are shares of the image. Convexity is the share of its convex hull that a segment fills.
    Texture is the mean absolute slope of lightness along each angle, clockwise from the right, at a scale of 1 pixel.
    """
    down, across = (gaussian_filter(lab[..., 0], 1, order) for order in ((1, 0), (0, 1)))
    slopes = np.abs([np.cos(angle) * across + np.sin(angle) * down for angle in np.radians(ANGLES)])
    size = np.array(segments.shape[::-1])
    rows = []
    for index in range(int(segments.max()) + 1):
        mask = segments == index
        place = (np.argwhere(mask)[:, ::-1] + 0.5) / size
        padded = np.pad(mask, 1)
        boundary = (padded[1:] != padded[:-1]).sum() + (padded[:, 1:] != padded[:, :-1]).sum()
        colour = lab[mask].astype(float)
        centred, spread = colour - colour.mean(axis=0), colour.std(axis=0)
        # Under a tenth of a Lab unit, a spread is rounding, and its skew is noise.
        skew = (centred * centred * centred).mean(axis=0) / np.maximum(spread, 0.1) ** 3
        shape = boundary / len(place), len(place) / _hull_area(mask)
        where = mask.mean(), *place.mean(axis=0), *place.std(axis=0)
        rows.append([*where, *shape, *colour.mean(axis=0), *spread, *skew, *slopes[:, mask].mean(axis=1)])
    return np.array(rows)


def _hull_area(mask: np.ndarray) -> float:
    """In pixels, from the outer corners of each row's first and last pixel."""
    rows = np.flatnonzero(mask.any(axis=1))
    ends = mask[rows].argmax(axis=1), mask.shape[1] - mask[rows, ::-1].argmax(axis=1)
    return ConvexHull(np.concatenate([np.c_[x, rows + step] for x in ends for step in (0, 1)])).volume
