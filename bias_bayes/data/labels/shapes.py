"""Bounding boxes of the shapes that labelling tools draw. Angles are in radians, clockwise on the screen."""

import cmath
import math
from collections.abc import Iterable

import numpy as np

from bias_bayes.data.orientation import Box


def corner_box(*corner_and_size: float | str) -> Box:
    """The box of a left, top, width and height."""
    x, y, width, height = map(float, corner_and_size)
    return x, y, x + width, y + height


def centred_box(*centre_and_size: float | str) -> Box:
    """The box of a centre's x and y, a width and a height."""
    x, y, width, height = map(float, centre_and_size)
    return corner_box(x - width / 2, y - height / 2, width, height)


def points_box(xs: Iterable[float | str], ys: Iterable[float | str]) -> Box:
    """The bounds of a polygon, a line or loose points."""
    points = np.array(list(zip(xs, ys, strict=True)), dtype=float)
    (x0, y0), (x1, y1) = points.min(axis=0), points.max(axis=0)  # unlike the built-ins, these keep a NaN
    return x0, y0, x1, y1


def ellipse_box(cx: float, cy: float, rx: float, ry: float, angle: float = 0.0) -> Box:
    """The bounds of an ellipse with this centre and these radii, turned about its centre."""
    cos, sin = math.cos(angle), math.sin(angle)
    dx, dy = math.hypot(rx * cos, ry * sin), math.hypot(rx * sin, ry * cos)
    return cx - dx, cy - dy, cx + dx, cy + dy


def rotated_box(box: Box, angle: float, about: tuple[float, float] | None = None) -> Box:
    """The bounds of `box` turned about a point, by default its centre."""
    x0, y0, x1, y1 = box
    pivot = complex((x0 + x1) / 2, (y0 + y1) / 2) if about is None else complex(*about)
    corners = pivot + (np.array([complex(x, y) for x in (x0, x1) for y in (y0, y1)]) - pivot) * cmath.rect(1, angle)
    return points_box(corners.real, corners.imag)
