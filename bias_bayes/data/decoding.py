"""Image files to headers and pixels: TIFF through tifffile, and the other formats through Pillow."""

import struct
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, TiffImagePlugin, UnidentifiedImageError
from PIL.ImageFile import ImageFile

from bias_bayes.data import levels
from bias_bayes.data.limits import MAX_IMAGE_BYTES, MAX_PIXELS, check_file, check_pixels
from bias_bayes.data.orientation import Box, Orientation, Size
from bias_bayes.data.pixels import Raster, Resampler, as_raster
from bias_bayes.data.video import VideoFrame, is_video, iterate_frames
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    from bias_bayes.data.tiff import Page

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF")
# A phone's JPEG or HEIC has further images too, but of depth or gain.
_ANIMATED_FORMATS = ("GIF", "PNG", "WEBP", "AVIF")
_HEIF_SUFFIXES = (".heic", ".heif")
# A large JPEG is decoded at 1/2, 1/4 or 1/8 scale where that still leaves this many pixels per output pixel and axis.
_DRAFT_OVERSAMPLING = 4
_DRAFT_FROM_PIXELS = 4_000_000


class Header(NamedTuple):
    size: Size  # upright
    orientation: Orientation


class _Image(NamedTuple):
    """One image of an open file. `decode` takes a reduction that is allowed, and gives the pixels and their scale."""

    header: Header
    decode: Callable[[float], tuple[Raster, float]]
    is_decoded_upright: bool = False


def read_header(path: Path, name: str, page: int | None) -> Header:
    """The size and orientation of a page, by default the first. `name` stands for the file in messages."""
    with _opened(path, name) as images:
        if is_video(path) and page is None:
            raise InputError(f"{name}: is a video; name one frame, as in {path.name}#0")
        # Reaching a video's frame decodes all before it, and they share one size.
        return _select_page(images, 0 if is_video(path) else page, name).header


def read_pixels(path: Path, name: str, page: int | None, box: Box, size: Size, resample: Resampler) -> np.ndarray:
    """The upright `box` of a page at `size`, (height, width, 3). Only the result is turned."""
    with _opened(path, name) as images:
        (full_size, turn), decode, is_decoded_upright = _select_page(images, page, name)
        turn = Orientation() if is_decoded_upright else turn
        (x0, y0, x1, y1), size = turn.stored_box(box, full_size), turn.other_size(size)
        raster, scale = decode(min((x1 - x0) / size[0], (y1 - y0) / size[1]) / _DRAFT_OVERSAMPLING)
    box = x0 * scale, y0 * scale, x1 * scale, y1 * scale
    return np.ascontiguousarray(turn.upright_pixels(resample(raster, box, size)))


def has_pages(path: Path, name: str) -> bool:
    """Whether the file is a video, or holds more than one image."""
    if is_video(path):
        return True
    with _opened(path, name) as images:
        return next(islice(images, 1, None), None) is not None


def read_pages(path: Path, name: str) -> Iterator[np.ndarray]:
    """Each image of the file in turn, upright and displayable."""
    with _opened(path, name) as images:
        for header, decode, is_decoded_upright in images:
            pixels = np.atleast_3d(np.asarray(decode(1)[0]))
            yield pixels if is_decoded_upright else header.orientation.upright_pixels(pixels)


def orientation_of(image: Image.Image) -> Orientation:
    """The turn that a Pillow image's EXIF tag asks for."""
    # The base method, because the PNG reader's own decodes every pixel.
    return Orientation.from_exif(Image.Image.getexif(image).get(ExifTags.Base.Orientation))


def _select_page(images: Iterator[_Image], page: int | None, name: str) -> _Image:
    image = next(islice(images, page or 0, None), None)
    if image is None:
        raise InputError(f"{name}: the file has no page or frame {page or 0}; they count from 0")
    return image


@contextmanager
def _opened(path: Path, name: str) -> Generator[Iterator[_Image]]:
    check_file(path, sys.maxsize if is_video(path) else MAX_IMAGE_BYTES, name)
    try:
        with path.open("rb") as file:
            is_tiff = file.peek(4)[:4] in TiffImagePlugin.PREFIXES
            iterate = _video_images if is_video(path) else _tiff_images if is_tiff else _pillow_images
            with closing(iterate(file, name)) as images:
                yield images
    except InputError, MemoryError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}: the image is over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        kinds = "JPEG, PNG, TIFF, WebP, HEIC, AVIF, BMP, GIF, PGM or PPM"
        raise InputError(f"{name}: not a readable {kinds} image") from error
    except Exception as error:  # the decoders raise errors of many kinds on a damaged file
        kind = "video" if is_video(path) else "image"
        raise InputError(f"{name}: the {kind} can't be read ({getattr(error, 'strerror', None) or error})") from error


def _video_images(file: BinaryIO, name: str) -> Generator[_Image]:
    def decode(frame: VideoFrame, reduction: float) -> tuple[Raster, float]:
        return frame.decode(name), 1

    for frame in iterate_frames(file, name):
        size = frame.width, frame.frame.height
        check_pixels(name, *size)
        yield _Image(Header(frame.orientation.other_size(size), frame.orientation), partial(decode, frame))


def _read_png_metadata(file: BinaryIO) -> dict[str | tuple[int, int], object]:
    """Parse the chunks that can hold an orientation, before or after the pixels, decoding no pixel."""
    position = file.tell()
    file.seek(8)  # the signature
    chunks = PngImagePlugin.PngStream(file)
    with suppress(OSError, SyntaxError, struct.error):  # Decoding reports a truncated file.
        while (chunk := chunks.read())[0] != b"IEND":
            kind, start, length = chunk
            if kind in (b"eXIf", b"tEXt", b"zTXt", b"iTXt"):
                chunks.call(kind, start, length)
            file.seek(start + length + 4)  # the CRC
    file.seek(position)
    return chunks.im_info


def _pillow_images(file: BinaryIO, name: str) -> Generator[_Image]:
    with _open_with_pillow(file, name) as image:
        if image.format == "PNG":
            image.info.update(_read_png_metadata(file))
        while True:
            check_pixels(name, *image.size)
            turn = orientation_of(image)
            yield _Image(Header(turn.other_size(image.size), turn), partial(_decode_with_pillow, image, file, name))
            if image.format not in _ANIMATED_FORMATS or image.tell() + 1 >= getattr(image, "n_frames", 1):
                return
            image.seek(image.tell() + 1)


def _open_with_pillow(file: BinaryIO, name: str) -> ImageFile:
    """The optional HEIC decoder is loaded only for a file that Pillow's own don't know, whatever its name."""
    try:
        return Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        try:
            from pillow_heif import register_heif_opener
        except ImportError as error:
            if name.lower().endswith(_HEIF_SUFFIXES):
                raise InputError(f"{name}: HEIC images need an extra: pip install 'bias_bayes[heic]'") from error
            raise UnidentifiedImageError from error
    register_heif_opener()
    return Image.open(file, formats=["HEIF"])


def _decode_with_pillow(image: ImageFile, file: BinaryIO, name: str, reduction: float) -> tuple[Raster, float]:
    if (deep := _deep_colour(image, file)) is not None:
        return levels.from_array(deep, name), 1
    (width, height), drafted = image.size, None
    if width * height >= _DRAFT_FROM_PIXELS and reduction >= 2 and image.format in ("JPEG", "MPO"):
        drafted = image.draft(None, (max(1, int(width / reduction)), max(1, int(height / reduction))))
    return as_raster(image, name), drafted[1][2] / width if drafted else 1


def _deep_colour(image: ImageFile, file: BinaryIO) -> np.ndarray | None:
    """The values of a 16-bit PNG or PPM with several channels, which Pillow would cut to 8 bits."""
    if image.format == "PNG" and image.mode in ("RGB", "RGBA") and ";16" in str(image.tile[0].args):
        import imagecodecs

        file.seek(0)
        return imagecodecs.png_decode(file.read())
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        file.seek(image.tile[0].offset)
        return np.frombuffer(file.read(), ">u2", 3 * image.width * image.height).reshape(-1, image.width, 3)
    return None


def _tiff_images(file: BinaryIO, name: str) -> Generator[_Image]:
    from tifffile import TiffFile

    from bias_bayes.data.tiff import pages

    with TiffFile(file) as tiff:
        if not tiff.pages:
            raise InputError(f"{name}: the TIFF file is cut short, or holds no image")
        for page in pages(tiff):
            check_pixels(name, *page.stored_size)
            header = Header(page.orientation.other_size(page.stored_size), page.orientation)
            # Pillow turns a TIFF as it loads.
            yield _Image(header, partial(_decode_page, page, file, name), is_decoded_upright=page.needs_conversion)


def _decode_page(page: "Page", file: BinaryIO, name: str, reduction: float) -> tuple[Raster, float]:
    if not page.needs_conversion:
        return page.pixels(name), 1
    with Image.open(file, formats=["TIFF"]) as image:
        image.seek(page.directory)
        return as_raster(image, name), 1
