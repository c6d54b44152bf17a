"""One upright image, from a file or an array, decoded only when read."""

import hashlib
import os
import re
import sys
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from bias_bayes.data import levels
from bias_bayes.data.decoding import Header, orientation_of, read_header, read_pixels
from bias_bayes.data.levels import ValueRange
from bias_bayes.data.limits import check_file, check_pixels
from bias_bayes.data.orientation import Box, Orientation, Size
from bias_bayes.data.pixels import Resampler, as_raster, resample, roots
from bias_bayes.errors import InputError

_ROUNDING = 1e-2  # pixels by which a computed box may pass the image's edge


@dataclass(frozen=True, eq=False)
class Picture:
    """An image with a name. A file's pixels are not kept between reads, so any number of pictures fit in memory.

    Attributes:
        name: What tables and detections call it.
        path: Its file, absolute, so that it can be read from any working folder or process. None for an array.
            For one page of a file it ends in `#INDEX`.
        source: The file's path as it was given, for messages.
    """

    name: str
    path: Path | None = None
    _array: np.ndarray | None = field(default=None, repr=False)
    source: str = field(default="", repr=False)

    @classmethod
    def open(cls, path: str | os.PathLike[str], name: str | None = None) -> "Picture":
        """Refer to a file without touching it: a missing or damaged one fails at `size` or `read`.

        Args:
            path: An image file, or one page or frame of a file, as in `stack.tif#2` or `clip.mp4#0`.
                Without an index, the picture is the first page.
            name: By default `path`, as it is given.
        """
        return cls(os.fspath(path) if name is None else name, Path(path).absolute(), source=os.fspath(path))

    @classmethod
    def from_array(cls, array: ArrayLike, name: str = "array", *, value_range: ValueRange | None = None) -> "Picture":
        """A picture with its own copy of the pixels.

        Args:
            array: Real numbers of shape (height, width) or (height, width, bands). One to four bands are grey or RGB,
                then an optional alpha. More are merged into RGB.
            name: What tables and detections call it.
            value_range: The values of black and of white. By default uint8 is taken as it is. Other types keep a
                conventional range that they fill, such as 0 to 1 or 12 bits, and are otherwise stretched.
        """
        if value_range is not None:
            if np.shape(value_range) != (2,) or not -np.inf < value_range[0] < value_range[1] < np.inf:
                raise InputError(f"{name}: value_range must be black's value and a greater white's, not {value_range}")
            value_range = float(value_range[0]), float(value_range[1])
        return cls.from_displayable(levels.from_array(np.asarray(array), name, value_range), name)

    @classmethod
    def from_displayable(cls, pixels: np.ndarray, name: str) -> "Picture":
        """A picture with a copy of `pixels`, (height, width, 1 to 4), whose white is their type's: 1 for floats."""
        pixels = pixels.copy()
        pixels.flags.writeable = False
        return cls(name, None, pixels)

    @cached_property
    def page(self) -> int | None:
        """The index from 0 of the page or frame that `path` names, if it names one."""
        return None if self.path is None or self.path.exists() else split_page(str(self.path))[1]

    @property
    def file(self) -> Path:
        """The file that holds the pixels: `path` without a page index."""
        if self.path is None:
            raise InputError(f"{self.name}: has no file; make a picture with Picture.open")
        return self.path if self.page is None else Path(split_page(str(self.path))[0])

    @property
    def size(self) -> Size:
        """The upright (width, height) in pixels, from the file's header alone."""
        return self._header.size

    @property
    def orientation(self) -> Orientation:
        """How the stored pixels are turned to stand upright."""
        return self._header.orientation

    def read(self, box: Sequence[float] | np.ndarray | None = None, size: Size | None = None) -> np.ndarray:
        """Decode the picture, or a part of it.

        Args:
            box: x0, y0, x1, y1 in pixels, inside the image. By default all of it.
            size: The (width, height) to resample that box to, with antialiasing. By default the box's own, rounded.

        Returns:
            Float32 RGB of shape (height, width, 3), from 0 for black to 1 for white.
        """
        return self._read(box, size, resample)

    def read_roots(self, box: Sequence[float] | np.ndarray | None = None, size: Size | None = None) -> np.ndarray:
        """The square roots of what `read` gives, as uint8."""
        return self._read(box, size, roots)

    def crop(self, box: Sequence[float] | np.ndarray, size: Size | None = None) -> "Picture":
        """What `read` gives for these arguments, as a picture with this one's name, black and white."""
        return Picture.from_displayable(self.read(box, size), self.name)

    def _read(self, box: Sequence[float] | np.ndarray | None, size: Size | None, resampler: Resampler) -> np.ndarray:
        x0, y0, x1, y1 = window = (0, 0, *self.size) if box is None else self._inside(box)
        width, height = (max(1, round(x1 - x0)), max(1, round(y1 - y0))) if size is None else map(int, size)
        if min(width, height) < 1:
            raise InputError(f"{self.name}: can't be resampled to {width}×{height} pixels")
        check_pixels(f"{self.name}, resampled", width, height)
        if self._array is not None:
            return resampler(self._array, window, (width, height))
        return read_pixels(self.file, self.source, self.page, window, (width, height), resampler)

    def _inside(self, box: Sequence[float] | np.ndarray) -> Box:
        width, height = self.size
        x0, y0, x1, y1 = given = tuple(map(float, box))
        inside = max(x0, 0.0), max(y0, 0.0), min(x1, width), min(y1, height)
        if not (inside[0] < inside[2] and inside[1] < inside[3] and np.allclose(given, inside, 0, _ROUNDING)):
            raise InputError(f"{self.name}: the box {x0:g},{y0:g},{x1:g},{y1:g} isn't inside {width}×{height} pixels")
        return inside

    @cached_property
    def _header(self) -> Header:
        if self._array is None:
            return read_header(self.file, self.source, self.page)
        return Header((self._array.shape[1], self._array.shape[0]), Orientation())

    @cached_property
    def _extent(self) -> Hashable:
        """Cheap to get, and equal for copies."""
        if self._array is not None:
            return self._array.shape
        return check_file(self.file, sys.maxsize, self.source), self.page or 0

    @cached_property
    def digest(self) -> bytes:
        """The SHA-256 of the file and any page index, or of the array's pixels."""
        if self._array is not None:
            return hashlib.sha256(self._array.data).digest()
        try:
            with self.file.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256")
        except OSError as error:
            raise InputError(f"{self.source}: {error.strerror}") from error
        if self.page:
            digest.update(f"#{self.page}".encode())
        return digest.digest()


def split_page(name: str) -> tuple[str, int | None]:
    """Split `stack.tif#2` into the file's name and the page index, which is None if absent."""
    match = re.fullmatch(r"(.+\.\w+)#([0-9]{1,9})", name, re.DOTALL)
    return (match[1], int(match[2])) if match else (name, None)


PictureLike = Picture | str | os.PathLike[str] | np.ndarray | Image.Image


def as_picture(image: PictureLike, name: str = "array") -> Picture:
    """A picture from a path, an array or a Pillow image. `name` is for the last two, which have none."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, str | os.PathLike):
        return Picture.open(image)
    if isinstance(image, Image.Image):
        check_pixels(name, *image.size)
        stored = np.asarray(as_raster(image, name))  # first, since loading a TIFF turns it and drops its tag
        return Picture.from_displayable(orientation_of(image).upright_pixels(np.atleast_3d(stored)), name)
    return Picture.from_array(image, name)


def group_copies(pictures: Sequence[Picture]) -> list[list[int]]:
    """The indices of each distinct content, in order of appearance. Only files of equal length are read."""
    first_of_extent: dict[Hashable, Picture] = {}
    groups: dict[Hashable, list[int]] = {}
    for index, picture in enumerate(pictures):
        first = first_of_extent.setdefault(picture._extent, picture)
        is_first = picture is first or picture.digest == first.digest
        groups.setdefault((picture._extent, None if is_first else picture.digest), []).append(index)
    return list(groups.values())
