"""The pages of a TIFF file, each with all of its bands."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from bias_bayes.data import levels
from bias_bayes.data.limits import check_pixels
from bias_bayes.data.orientation import Orientation, Size

_BAND_AXES = "CSE"  # tifffile's letters for channels, samples and wavelengths; time, depth and the rest count pages
_MAX_UNMARKED_BANDS = 16


class Page(NamedTuple):
    """One image of the file: the `place` along those `axes` of a series that are neither rows, columns nor bands."""

    series: TiffPageSeries
    axes: str
    place: tuple[int | slice, ...]

    @property
    def tags(self) -> TiffPage:
        return self.series.keyframe

    @property
    def stored_size(self) -> Size:
        return self.series.shape[self.axes.index("X")], self.series.shape[self.axes.index("Y")]

    @property
    def orientation(self) -> Orientation:
        return Orientation.from_exif(self.tags.tags.valueof("Orientation"))

    @property
    def needs_conversion(self) -> bool:
        """Whether the values are codes, such as a palette's indices, inks or packed bits, which Pillow makes RGB of."""
        is_direct = self.tags.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        return "C" not in self.axes and (not is_direct or self.tags.bitspersample in (1, 2, 4))

    @property
    def directory(self) -> int:
        """The index in the file of the page's first image directory."""
        page = self.series[int(self._directories().flat[0])]
        return page.index  # ty: ignore[missing-union-attribute]

    def pixels(self, name: str) -> np.ndarray:
        """The displayable image, as stored."""
        bands, tags = self._bands(name), self.tags
        if bands.dtype.kind == "c":
            bands = np.abs(bands)
        bits = tags.bitspersample if isinstance(tags.bitspersample, int) else None
        colours = 3 if tags.photometric == PHOTOMETRIC.RGB else 1
        extra = tags.extrasamples[0] if len(tags.extrasamples) and bands.shape[2] == colours + 1 else None
        alpha = None
        if extra in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA) and levels.is_alpha(bands[..., -1]):
            bands, alpha = bands[..., :-1], bands[..., -1:]
            if extra == EXTRASAMPLE.ASSOCALPHA:  # laid over white by adding what the alpha lets through
                bands, alpha = np.minimum(bands, alpha) + (levels.type_white(alpha.dtype) - alpha), None
        if colours == 3 and "C" not in self.axes:
            image = levels.scaled(bands[..., :3], name, bits=bits)
        else:
            image = (levels.scaled if bands.shape[2] == 1 else levels.merged)(bands, name, bits=bits)
        if tags.photometric == PHOTOMETRIC.MINISWHITE:
            image = levels.type_white(image.dtype) - image
        return image if alpha is None else levels.with_alpha(image, alpha)

    def _directories(self) -> np.ndarray:
        """The indices in the series of the directories that hold this page."""
        outer = self.series.shape[: len(self.axes) - self.tags.ndim]
        return np.arange(math.prod(outer)).reshape(outer)[self.place[: len(outer)]]

    def _bands(self, name: str) -> np.ndarray:
        """(height, width, bands). Only this page is decoded, unless the file doesn't store its pages apart."""
        series, (width, height) = self.series, self.stored_size
        kept = {axis: series.shape[at] for at, axis in enumerate(self.axes) if self.place[at] == slice(None)}
        is_whole = self.axes.endswith(self.tags.axes) and self.tags.imagedepth == 1
        is_apart = is_whole and len(series) * self.tags.size == series.size
        check_pixels(name, width, height, (math.prod(kept.values()) if is_apart else series.size) // (width * height))
        if is_apart:
            values = series.asarray(key=self._directories().ravel().tolist()).reshape(tuple(kept.values()))
        else:
            values = series.asarray()[self.place]
        return np.moveaxis(values, [list(kept).index(axis) for axis in "YX"], [0, 1]).reshape(height, width, -1)


def pages(file: TiffFile) -> Iterator[Page]:
    """The file's images in order, without thumbnails, masks and the coarser levels of a pyramid."""
    stacks = list(file.series)
    if stacks[0].kind == "generic" and (file.imagej_metadata or {}).get("images", 1) > max(len(file.pages), 1):
        raise EOFError("the stack is cut short")
    if stacks[0].kind == "generic" or any(series.is_multifile for series in stacks):
        # Without metadata on this file alone, tifffile would group and reorder the pages by their sizes.
        stacks = [TiffPageSeries([page.aspage()], parent=file) for page in file.pages]
    for series in [stack for stack in stacks if not stack.keyframe.subfiletype & 0b101] or stacks:
        axes, shape = series.axes, series.shape
        if axes == "QYX" and shape[2] <= min(_MAX_UNMARKED_BANDS, min(shape[:2]) / 2):
            axes = "YXC"  # tifffile saves an array of (height, width, bands) with a page for each row, unless told
        paged = [axis not in "YX" + _BAND_AXES for axis in axes]
        for place in np.ndindex(*(length if is_paged else 1 for length, is_paged in zip(shape, paged, strict=True))):
            yield Page(series, axes, tuple(at if paged[axis] else slice(None) for axis, at in enumerate(place)))
