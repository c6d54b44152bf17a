"""Sums over any rectangles of a grid, by a summed-area table (Crow 1984)."""

import numpy as np

Index = np.ndarray | slice


def get_bounding_rectangles(masks: np.ndarray) -> np.ndarray:
    """From `masks` (count, rows, columns), the top, left, bottom and right of each; the last two are exclusive."""
    rows, columns = masks.any(axis=2), masks.any(axis=1)
    stops = [lines.shape[1] - lines[:, ::-1].argmax(axis=1) for lines in (rows, columns)]
    return np.column_stack([rows.argmax(axis=1), columns.argmax(axis=1), *stops])


def summed_area(values: np.ndarray) -> np.ndarray:
    """From `values` (..., rows, columns), the table (..., rows + 1, columns + 1) of sums up to each corner."""
    table = np.zeros((*values.shape[:-2], values.shape[-2] + 1, values.shape[-1] + 1))
    values.cumsum(axis=-2, dtype=float).cumsum(axis=-1, out=table[..., 1:, 1:])
    return table


def rectangle_sums(table: np.ndarray, top: Index, left: Index, bottom: Index, right: Index) -> np.ndarray:
    """The sums of values[top:bottom, left:right] from their table. The sides are arrays that broadcast, or slices."""
    return table[..., bottom, right] - table[..., top, right] - table[..., bottom, left] + table[..., top, left]
