"""Which page of a stack a table's row is of, and whether ImageJ measured it in pixels."""

from pathlib import Path

import numpy as np

from bias_bayes.data.decoding import has_pages
from bias_bayes.data.labels.records import Record
from bias_bayes.errors import InputError


def find_page(file: Path, record: Record) -> int | None:
    """Return the page index of a record's `stack_position`, or None if `file` has one image."""
    position = record.stack_position
    if position is None or not file.is_file():
        return None
    slice_count = _check_imagej_file(file, record) if record.is_imagej else 1
    if not has_pages(file, str(file)):
        return None
    if not position or min(position.values()) < 1:
        raise InputError(
            f"{record.where}: {record.image} has several pages, and the row doesn't say which; name "
            f"it as in {record.image}#0, from 0 (in ImageJ, tick 'Stack position' under Set Measurements)"
        )
    return (position.get("frame", 1) - 1) * slice_count + position.get("slice", 1) - 1


def _check_imagej_file(file: Path, record: Record) -> int:
    """Refuse boxes that fit a calibrated TIFF both as pixels and in its unit. Return its slice count."""
    from tifffile import TiffFile, TiffFileError

    try:
        with TiffFile(file) as tiff:
            page = tiff.pages.first
            unit = (tiff.imagej_metadata or {}).get("unit", "pixel")
            slice_count = tiff.series[0].sizes.get("Z", 1)
            pixels_per_unit = np.tile(page.resolution, 2)
    except TiffFileError:
        return 1
    if record.marks and not unit.startswith("pixel") and not np.allclose(pixels_per_unit, 1):
        corners = np.array([mark.box for mark in record.marks]) * pixels_per_unit
        is_inside = (corners[:, 2:] <= (page.imagewidth, page.imagelength)).all()
        if is_inside and np.allclose(corners, corners.round(), rtol=0, atol=1e-3):
            raise InputError(
                f"{record.where}: {record.image} is calibrated in {unit}, so the boxes may be in that "
                "unit; remove the scale under Set Scale, save the image, and measure again"
            )
    return slice_count
