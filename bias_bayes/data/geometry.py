"""Arithmetic on boxes. A box is x0, y0, x1, y1, and its size is the root of its area."""

from collections.abc import Sequence

import numpy as np

from bias_bayes.errors import InputError

CORNERS = ("x0", "y0", "x1", "y1")

Sizes = tuple[float, float]  # the least and the greatest size of an object, in pixels


def checked_sizes(sizes: Sequence[float] | None) -> Sizes | None:
    """A user's range of object sizes as two floats, or None if none was given."""
    if sizes is None:
        return None
    try:
        least, greatest = (float(size) for size in ([] if isinstance(sizes, str) else sizes))
    except TypeError, ValueError:
        least = greatest = np.nan
    if not 0 < least <= greatest < np.inf:
        raise InputError(f"sizes must be a least and a greatest size above 0, in pixels, like (40, 120), not {sizes!r}")
    return least, greatest


def area(boxes: np.ndarray) -> np.ndarray:
    """The areas (...) of `boxes` (..., 4), in their unit squared."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def aspect(boxes: np.ndarray) -> np.ndarray:
    """Width over height."""
    return (boxes[..., 2] - boxes[..., 0]) / (boxes[..., 3] - boxes[..., 1])


def scaled(boxes: np.ndarray, factor: float | np.ndarray) -> np.ndarray:
    """Boxes (..., 4), each grown about its centre."""
    centres, halves = (boxes[..., :2] + boxes[..., 2:]) / 2, (boxes[..., 2:] - boxes[..., :2]) / 2
    return np.concatenate([centres - factor * halves, centres + factor * halves], axis=-1)


def intersection(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The areas (...) that two arrays of boxes (..., 4) have in common. They broadcast against each other."""
    sides = np.maximum(np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2]), 0)
    return sides[..., 0] * sides[..., 1]


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union (...), from 0 to 1, of two arrays of boxes (..., 4) that broadcast against each other."""
    common = intersection(first, second)
    return common / (area(first) + area(second) - common)


def rotation(degrees: float) -> np.ndarray:
    """The matrix that turns a column x, y anticlockwise, as seen in an image whose y points down."""
    cosine, sine = np.round([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))], 12)
    return np.array([[cosine, sine], [-sine, cosine]])
