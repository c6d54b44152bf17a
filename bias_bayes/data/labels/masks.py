"""Masks: one image for each photograph, in which 0 is the background and other values are objects or classes."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from bias_bayes.data.geometry import area
from bias_bayes.data.labels.locating import Locator, entries, holds_labels_by_name, is_image
from bias_bayes.data.labels.records import Mark, Record, warn
from bias_bayes.data.labels.splits import names_a_split
from bias_bayes.data.limits import MAX_BOXES
from bias_bayes.data.orientation import Size
from bias_bayes.data.picture import Picture
from bias_bayes.errors import InputError

_ENDING = re.compile(r"[-_. ](masks?|seg|segmentation|labels?|gt)$", re.IGNORECASE)
_SPECK = 4  # pixels; a piece that is smaller both ways is a slip of the brush
_BLEND_WIDTH = 3  # pixels; an anti-aliased edge lies this near to its object
_VOID = 255  # the palette entry of the unlabelled rim around Pascal VOC's objects


class _Mask(NamedTuple):
    size: Size
    rim: float  # the share of the image's edge that isn't background
    pieces: dict[int, np.ndarray]  # for each value, the boxes (n, 4) of its connected pieces


def masks_in(folder: Path, image_dir: Path | None = None) -> dict[Path, Path | None]:
    """A folder's masks, each with its photograph if that is found.

    They lie in a folder such as `masks`, or have names such as `a_mask.png`. Names alone could mislead, so some must
    have a photograph, and the first of those must be flat.
    """
    apart = _own_folder(folder) is not None
    files = [path for path in entries(folder) if is_image(path) and (apart or _ENDING.search(path.stem))]
    if not files:
        return {}
    locator = locator_for(folder, image_dir)
    pairs = {}
    for path in files:
        stems = [path.stem, _ENDING.sub("", path.stem)][not apart :]
        pairs[path] = next(filter(None, (locator.find(Record(stem, str(path))) for stem in stems)), None)
    first = next((mask for mask, photograph in pairs.items() if photograph), None)
    if first is None:
        return {}
    values = _values(first)
    return pairs if np.mean(values[:, 1:] == values[:, :-1]) > 0.6 else {}


def locator_for(folder: Path, image_dir: Path | None) -> Locator:
    """Finds the photographs of a folder's masks."""
    return Locator(folder, image_dir, is_table=False, beside=_own_folder(folder) is None)


def _own_folder(folder: Path) -> str | None:
    """The name that sets a folder apart for masks: its own, or its parent's as in `masks/train`."""
    folder = folder.resolve()
    names = [folder.name, folder.parent.name][: 1 + names_a_split(folder.name)]
    return next((name.lower() for name in names if holds_labels_by_name(name)), None)


def read(pairs: dict[Path, Path | None]) -> list[Record]:
    """One record for each mask that `masks_in` found."""
    masks = {path: _read_mask(path) for path in pairs}
    folder = next(iter(pairs)).parent
    if all(mask.rim > 0.9 for mask in masks.values()):
        raise InputError(f"{folder}: no mask is 0 around its edge; masks need a black background, so invert them")
    several = len({value for mask in masks.values() for value in mask.pieces}) > 1
    numbered = several and _values_are_objects(masks)
    if several:
        meaning = "one object" if numbered else "a class, with an object for each of its pieces"
        warn(
            f"{folder}: each value in the masks was read as {meaning}; "
            f"if that is wrong, name the folder {'class' if numbered else 'instance'}_masks"
        )
    records = []
    for (path, mask), photograph in zip(masks.items(), pairs.values(), strict=True):
        if photograph is None:
            raise InputError(f"{path}: no photograph has this mask's name; name their folder with --image-dir")
        record = Record(photograph.name, str(path), size=mask.size)
        for value, boxes in mask.pieces.items():
            label = str(value) if several and not numbered else ""
            for x0, y0, x1, y1 in (_bounds(boxes)[None] if numbered else boxes).tolist():
                record.marks.append(Mark((x0, y0, x1, y1), label, str(path), max(x1 - x0, y1 - y0) < _SPECK))
        records.append(record)
    return records


def _values_are_objects(masks: dict[Path, _Mask]) -> bool:
    """Whether values number the objects, or their classes. One object's pieces lie close together."""
    if told := re.search("(class|semantic)|instance|object", _own_folder(next(iter(masks)).parent) or ""):
        return not told[1]
    groups = [boxes for mask in masks.values() for boxes in mask.pieces.values()]
    return bool(np.mean([area(boxes).sum() < area(_bounds(boxes)) / 2 for boxes in groups]) < 1 / 4)


def _bounds(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)])


def _read_mask(path: Path) -> _Mask:
    from scipy.ndimage import find_objects
    from skimage.measure import label

    values = _values(path)
    numbers, count = label(values, return_num=True)
    if count > MAX_BOXES:
        raise InputError(f"{path}: over the limit of {MAX_BOXES:,} boxes")
    value_of = np.zeros(count + 1, np.int64)
    value_of[numbers] = values
    pieces: dict[int, list[tuple[int, ...]]] = {}
    for value, (rows, columns) in zip(value_of[1:].tolist(), find_objects(numbers), strict=True):
        pieces.setdefault(value, []).append((columns.start, rows.start, columns.stop, rows.stop))
    rim = float(np.mean(np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]]) != 0))
    return _Mask((values.shape[1], values.shape[0]), rim, {value: np.array(pieces[value]) for value in sorted(pieces)})


def _values(path: Path) -> np.ndarray:
    """One whole number a pixel, as stored: a grey level, a palette's entry or a packed colour."""
    Picture.open(path).size  # noqa: B018  It refuses a damaged or oversized file by name.
    try:
        with Image.open(path) as image:
            mode, is_lossy = image.mode, image.format == "JPEG"
            pixels = np.atleast_3d(np.asarray(image))
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f"{path}: can't be read as a mask ({error}); save it as a PNG") from error
    if mode in ("LA", "RGBA"):
        colour, opaque = pixels[..., :-1], pixels[..., -1:] > 127
        pixels = colour * opaque if opaque.all() or colour.any() else opaque
    if is_lossy:  # Compression leaves only object and background, whatever the object's colour.
        brightness = pixels.max(axis=2)
        return 255 * (brightness > brightness.max() / 2)
    if (pixels == pixels[..., :1]).all():
        pixels = pixels[..., :1]
    values = np.zeros(pixels.shape[:2], np.int32)
    for band in np.moveaxis(pixels, -1, 0):
        values = 256 * values + np.ceil(band).astype(np.int32)
    levels, counts = np.unique(values[values != 0], return_counts=True)
    if len(levels) > 8 and levels[-1] == 255 and counts[-1] > counts.sum() / 2 and mode != "P":
        return 255 * (values > 127)  # black and white, with soft edges
    if mode == "P":
        return values * (values != _VOID) if len(levels) > 1 else values
    return _harden_edges(values, pixels.sum(axis=2, dtype=float)) if len(levels) > 2 else values


def _harden_edges(values: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """Give each pixel of an anti-aliased edge the nearest object's value, or 0 if it is under half as bright.

    A blended value fills no 3×3 block. Edges count as anti-aliased if several such values line the objects.
    """
    from scipy import ndimage

    is_interior = ndimage.minimum_filter(values, 3) == ndimage.maximum_filter(values, 3)
    is_solid = np.isin(values, np.unique(values[is_interior])) & (values != 0)
    is_blended = ~is_solid & (values != 0)
    if not is_solid.any() or len(np.unique(values[is_blended])) < 2:
        return values
    distances, (rows, columns) = ndimage.distance_transform_edt(~is_solid, return_indices=True)
    if np.quantile(distances[is_blended], 0.75) > _BLEND_WIDTH:
        return values
    is_covered = 2 * brightness >= brightness[rows, columns]
    return np.where(is_blended, values[rows, columns] * is_covered, values)
