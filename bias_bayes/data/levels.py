"""Values of any depth and any number of bands, as a displayable image.

A displayable image has shape (height, width, 1 to 4): grey or RGB, then an optional alpha. Its type is bool, uint8 or
uint16 with white at the type's maximum, or float with white at 1.
"""

import math

import numpy as np

from bias_bayes.data.limits import check_pixels
from bias_bayes.errors import InputError

ValueRange = tuple[float, float]  # the values of black and of white

# Whites that cameras and libraries use, each with the share of its range that an image must span to be taken for one.
_SENSOR_WHITES = {255: 0.25, 1023: 0.5, 4095: 0.5, 16383: 0.5, 65535: 0.25}
_MIN_SHARE = 0.25  # the same share for the white of the image's own type
_OVERSHOOT = 0.1  # noise and cubic interpolation leave floats outside their range by up to this share of their span
_MIN_COUNTS, _MIN_RELATIVE_SPAN = 32, 1e-4  # no narrower range is stretched to white, so that rounding stays faint
_FENCE = 3  # values this many spans beyond the bulk of the image are faulty pixels, or mark missing data
_SAMPLE_SIZE = _STRIP_SIZE = 1 << 18


def from_array(array: np.ndarray, name: str, value_range: ValueRange | None = None) -> np.ndarray:
    """A displayable image from an array that nothing describes, whose second or fourth channel may be an alpha."""
    array = array[..., None] if array.ndim == 2 else array
    if array.ndim != 3 or array.size == 0 or array.shape[2] >= max(min(array.shape[:2]), 5):
        raise InputError(f"{name}: an image has shape (height, width) or (height, width, bands), not {array.shape}")
    check_pixels(name, array.shape[1], array.shape[0], array.shape[2])
    if array.dtype.kind not in "buif":
        raise InputError(f"{name}: pixels must be real numbers, not {array.dtype}")
    if array.shape[2] in (2, 4) and is_alpha(array[..., -1]):
        return with_alpha(scaled(array[..., :-1], name, value_range), array[..., -1:])
    return scaled(array, name, value_range) if array.shape[2] in (1, 3) else merged(array, name, value_range)


def type_white(dtype: np.dtype) -> float:
    """The value of white, and of opaque, by the convention of this type."""
    return np.iinfo(dtype).max if dtype.kind in "ui" else 1


def is_alpha(band: np.ndarray) -> bool:
    """Whether a band can be transparency. A deep one that is nowhere near opaque is a measurement, such as infrared."""
    white = type_white(band.dtype)
    return band.itemsize == 1 or _MIN_SHARE * white <= band.max() <= (1 + _OVERSHOOT) * white


def with_alpha(colour: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """The displayable `colour` with the band `alpha` after it."""
    if alpha.dtype != colour.dtype:
        colour, alpha = (_stretched(part, 0, type_white(part.dtype)) for part in (colour, alpha))
    return np.concatenate([colour, alpha], axis=2)


def scaled(values: np.ndarray, name: str, value_range: ValueRange | None = None, bits: int | None = None) -> np.ndarray:
    """Grey or RGB `values` as a displayable image. `bits` is their depth, where a file gives one.

    Eight bits are always taken as they are. Missing values (NaN) become black.
    """
    white = 2**bits - 1 if bits and values.dtype.kind == "u" else type_white(values.dtype)
    if value_range is None:
        is_deep = values.itemsize > 1 or values.dtype.kind == "i"
        value_range = _display_range(*_occupied_range(values, name), white) if is_deep else (0, white)
    is_displayable = values.dtype.kind == "f" or (values.dtype.kind in "bu" and values.itemsize <= 2)
    if is_displayable and value_range == (0, type_white(values.dtype)) and not np.isnan(values.max()):
        return values
    return _stretched(values, *value_range)


def merged(bands: np.ndarray, name: str, value_range: ValueRange | None = None, bits: int | None = None) -> np.ndarray:
    """Any number of bands as grey or RGB, so that what shows in any one of them shows in the result.

    Each band is scaled by itself, and blank ones are left out. The rest go to red, green and blue in turn, and each
    colour is the mean of its bands. With two, blue is the mean of both.
    """
    planes = [bands[..., index : index + 1] for index in range(bands.shape[2])]
    planes = [scaled(plane, name, value_range, bits) for plane in planes if np.isfinite(plane).any()]
    planes = [plane for plane in planes if _has_structure(plane)] or planes or [scaled(bands, name)]
    if len(planes) == 1:
        return planes[0]
    colours = np.empty((*bands.shape[:2], 3), np.uint16)
    for colour in range(3):
        members = planes[colour::3] or planes
        total = sum(_stretched(plane, 0, type_white(plane.dtype)).astype(np.float32) for plane in members)
        colours[..., colour : colour + 1] = np.rint(total / len(members))
    return colours


def _occupied_range(values: np.ndarray, name: str) -> ValueRange:
    """The least and greatest value, without faulty pixels and the marks of missing data."""
    step = math.ceil(math.sqrt(values.size / _SAMPLE_SIZE))
    sample = values[::step, ::step].astype(float).ravel()
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        raise InputError(f"{name}: the image holds only NaN or infinite values")
    # A fill value or saturation may cover much of the image, but has one of the two extreme values.
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    if inner.size > 0.05 * sample.size:
        low, high = np.quantile(inner, [0.002, 0.998])
        if high > low:
            sample = sample[(sample >= low - _FENCE * (high - low)) & (sample <= high + _FENCE * (high - low))]
    return float(sample.min()), float(sample.max())


def _display_range(low: float, high: float, own_white: float) -> ValueRange:
    """The conventional range that holds `low` to `high` and is well filled by them, or else just that span."""
    span, is_float = high - low, own_white == 1
    slack = _OVERSHOOT * span if is_float else 0
    for white, share in sorted((_SENSOR_WHITES | {own_white: _MIN_SHARE}).items()):
        if -slack <= low and high <= white + slack and (span >= share * white or not span):
            return 0, white
    least = _MIN_RELATIVE_SPAN * max(abs(low), abs(high)) if is_float else _MIN_COUNTS
    return low, low + max(span, least)


def _stretched(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """As uint16, a strip at a time, so that a large image is never in double precision all at once."""
    result, rows = np.empty(values.shape, np.uint16), max(1, _STRIP_SIZE // values[0].size)
    for top in range(0, len(values), rows):
        strip = np.fmin(np.fmax(values[top : top + rows].astype(float), black), white)
        result[top : top + rows] = np.rint((strip - black) * (65535 / (white - black)))
    return result


def _has_structure(plane: np.ndarray) -> bool:
    """Whether neighbouring pixels are alike, as they are not in a flat band or in one of sensor noise alone."""
    rows = plane[:: math.ceil(plane.size / _SAMPLE_SIZE), :, 0].astype(float).clip(0, type_white(plane.dtype))
    rows -= rows.mean()
    products = rows[:, 1:] * rows[:, :-1]
    # The sum of independent products has this standard deviation.
    return bool(np.ptp(rows) > 0 and products.sum() > 5 * np.sqrt(np.square(products).sum()))
