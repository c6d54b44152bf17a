"""Displayable pixels to float RGB, resampled a strip at a time."""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from bias_bayes.data.levels import from_array
from bias_bayes.data.orientation import Box, Size

# An 8-bit Pillow image, or an array that is displayable as `levels` defines it.
Raster = Image.Image | np.ndarray
Resampler = Callable[[Raster, Box, Size], np.ndarray]

_STRIP_PIXELS = 1 << 20


def as_raster(image: Image.Image, name: str) -> Raster:
    """Decode a Pillow image. Its own `convert` would clip the deep grey modes at 255, so those become arrays."""
    image.load()
    if image.mode == "F" or image.mode.startswith("I"):
        return from_array(np.asarray(image), name)
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return image if image.mode == mode else image.convert(mode)


def resample(raster: Raster, box: Box, size: Size) -> np.ndarray:
    """`box` at `size` (width, height), as float32 (height, width, 3) in 0..1.

    This is Pillow's antialiased bilinear filter, always in float so that every pixel depth gives the same result.
    Its horizontal pass runs on strips, so a large image is never in float all at once.
    """
    x0, y0, x1, y1 = box
    width, height = size
    if _is_crop(box, size):
        return _three_channels(_levels(_window(raster, *map(int, box))))
    full_width, full_height = raster.size if isinstance(raster, Image.Image) else raster.shape[1::-1]
    left, right = _support(x0, x1, width, full_width)
    top, bottom = _support(y0, y1, height, full_height)
    step = max(1, _STRIP_PIXELS // (right - left))
    if bottom - top <= step:
        window = x0 - left, y0 - top, x1 - left, y1 - top
        return _three_channels(_resize(_levels(_window(raster, left, top, right, bottom)), window, size))
    strips = []
    for row in range(top, bottom, step):
        strip = _levels(_window(raster, left, row, right, min(row + step, bottom)))
        strips.append(_resize(strip, (x0 - left, 0, x1 - left, len(strip)), (width, len(strip))))
    return _three_channels(_resize(np.concatenate(strips), (0, y0 - top, width, y1 - top), size))


def roots(raster: Raster, box: Box, size: Size) -> np.ndarray:
    """The square roots of what `resample` gives, as uint8."""
    if _is_crop(box, size):
        stored = _window(raster, *map(int, box))
        if stored.dtype == np.uint8 and stored.shape[2] in (1, 3):
            # The same from a table, which bytes look up faster than NumPy does, and with no copy in float.
            table = _coded(_levels(np.arange(256, dtype=np.uint8).reshape(1, -1, 1))).tobytes()
            return _three_channels(np.frombuffer(stored.tobytes().translate(table), np.uint8).reshape(stored.shape))
    return _coded(resample(raster, box, size))


def _coded(levels: np.ndarray) -> np.ndarray:
    np.sqrt(levels, out=levels)
    levels *= 255
    return np.rint(levels, out=levels).astype(np.uint8)


def _is_crop(box: Box, size: Size) -> bool:
    x0, y0, x1, y1 = box
    return (x1 - x0, y1 - y0) == size and x0 % 1 == y0 % 1 == 0


def _support(start: float, stop: float, count: int, extent: int) -> tuple[int, int]:
    """The pixels along one axis that the filter reads."""
    reach = max(1.0, (stop - start) / count)
    return max(0, math.floor(start - reach)), min(extent, math.ceil(stop + reach))


def _window(raster: Raster, left: int, top: int, right: int, bottom: int) -> np.ndarray:
    """(height, width, channels), as stored."""
    if isinstance(raster, Image.Image):
        window = (left, top, right, bottom)
        return np.atleast_3d(np.asarray(raster if window == (0, 0, *raster.size) else raster.crop(window)))
    return raster[top:bottom, left:right]


def _levels(stored: np.ndarray) -> np.ndarray:
    """Float32 (height, width, 1 or 3) in 0..1, with transparency laid over white."""
    levels = stored.astype(np.float32)
    if stored.dtype.kind == "u":
        levels /= np.iinfo(stored.dtype).max
    else:
        np.clip(levels, 0, 1, out=levels)
    if levels.shape[2] in (2, 4):
        return 1 - levels[..., -1:] * (1 - levels[..., :-1])
    return levels


def _resize(levels: np.ndarray, box: Box, size: Size) -> np.ndarray:
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(levels, 2, 0))
    return np.stack([np.asarray(plane.resize(size, Image.Resampling.BILINEAR, box)) for plane in planes], axis=2)


def _three_channels(levels: np.ndarray) -> np.ndarray:
    return levels if levels.shape[2] == 3 else np.repeat(levels, 3, axis=2)
