"""A box as a person drew it, checked against its image."""

import math
from collections.abc import Iterable

from bias_bayes.data.orientation import Box, Size
from bias_bayes.errors import InputError

# An overshoot is small up to this many pixels, or this share of the box's side, whichever is more.
_OVERSHOOT_PIXELS = 2.0
_OVERSHOOT_SHARE = 0.25


def box_text(box: Iterable[float]) -> str:
    return ",".join(f"{value:g}" for value in box)


def sorted_box(box: Box, where: str) -> Box:
    """The box with its corners in order, at least a pixel wide and high."""
    if not all(map(math.isfinite, box)):
        raise InputError(f"{where}: the box {box_text(box)} isn't four finite numbers")
    # Rounding removes the last-digit noise of formats that store a centre or a width.
    x0, y0, x1, y1 = (round(float(value), 6) for value in box)
    for side, length in (("width", abs(x1 - x0)), ("height", abs(y1 - y0))):
        if length == 0:
            raise InputError(f"{where}: the box {box_text(box)} has no {side}")
        if round(length, 6) < 1:
            raise InputError(f"{where}: the box {box_text(box)} is under a pixel in {side}; give pixels, not fractions")
    return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)


def overshoots(box: Box, size: Size) -> bool:
    """Whether a sorted box passes the image's edge by more than a slip of the hand."""
    return any(
        max(-start, stop - extent) > max(_OVERSHOOT_PIXELS, _OVERSHOOT_SHARE * (stop - start))
        for start, stop, extent in zip(box[:2], box[2:], size, strict=True)
    )


def placed_box(box: Box, size: Size, where: str, *, clip: bool) -> Box:
    """A sorted box that overlaps its image; under `clip`, cut to the image if it overshoots a little."""
    width, height = size
    inside = max(box[0], 0.0), max(box[1], 0.0), min(box[2], width), min(box[3], height)
    if inside[0] >= inside[2] or inside[1] >= inside[3]:
        raise InputError(f"{where}: the box {box_text(box)} lies outside the {width}×{height} image")
    if clip and overshoots(box, size):
        raise InputError(
            f"{where}: the box {box_text(box)} reaches far outside the {width}×{height} image; "
            "boxes are x0,y0,x1,y1 in pixels of the upright image"
        )
    return inside if clip else box
