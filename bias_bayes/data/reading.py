"""Paths to examples and pictures."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

import numpy as np

from bias_bayes.data.boxes import overshoots, placed_box, sorted_box
from bias_bayes.data.examples import Examples, named_apart
from bias_bayes.data.labels.locating import Locator
from bias_bayes.data.labels.records import Mark, Record, summarize_names, warn
from bias_bayes.data.labels.sources import is_label_file, photographs_in, read_data_frame, read_source
from bias_bayes.data.labels.splits import SPLIT_NAMES, Split
from bias_bayes.data.labels.stacks import find_page
from bias_bayes.data.limits import MAX_BOXES
from bias_bayes.data.naming import fold_case, match_labels, normalize_label
from bias_bayes.data.orientation import Box
from bias_bayes.data.picture import Picture
from bias_bayes.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

StrPath = str | os.PathLike[str]


def read_examples(
    path: "StrPath | pd.DataFrame",
    *,
    label: str | None = None,
    image_dir: StrPath | None = None,
    all_labels: bool = False,
    clip: bool = True,
    split: Split = "train",
) -> Examples:
    """Read images with their boxes, from a label file, from a data set's folder, or from a folder of images.

    The formats are CSV tables (ImageJ's, makesense.ai's and Open Images' among them), COCO, Pascal VOC, YOLO, LabelMe,
    Label Studio, CreateML, VIA, CVAT, dlib and masks. A crowd, or a box that is flagged as difficult or ignored, goes
    to `Examples.ignored`.

    Args:
        path: The file or folder; or a pandas DataFrame with a table's columns, whose image paths start from
            the working directory.
        label: The label whose boxes to keep; needed if there are several. Its case matters only if two labels
            differ in case alone. An image that has only other labels becomes an image without the object.
        image_dir: The images' folder, if they aren't where the labels say or in a usual place beside them.
        all_labels: Keep every box, as for a teacher's regions.
        clip: Cut a small overshoot to the image, and refuse a large one. Otherwise boxes stay as given.
        split: The part to read where `path` is a whole data set: "train", "val", or "test", for which the validation
            split stands in if there is none. An `InputWarning` says which was read.

    Returns:
        The distinct images, with boxes as x0, y0, x1, y1 in pixels of the upright image.

    Raises:
        InputError: A file is missing, damaged or ambiguous. The message names it, the row and the cause.
    """
    if all_labels and label is not None:
        raise InputError(f"`label` and `all_labels` are mutually exclusive; got label={label!r}")
    if split not in SPLIT_NAMES:
        raise InputError(f"split must be one of {', '.join(SPLIT_NAMES)}, not {split!r}")
    if isinstance(path, str | os.PathLike):
        path = Path(path)
        records, locator = read_source(path, _image_folder(image_dir), split)
    else:
        records, locator = read_data_frame(path, _image_folder(image_dir))
        path = Path("DataFrame")
    if not records:
        raise InputError(f"{path}: lists no images")
    if sum(len(record.marks) for record in records) > MAX_BOXES:
        raise InputError(f"{path}: over the limit of {MAX_BOXES:,} boxes")
    for record in records:
        record.marks = [mark._replace(label=normalize_label(mark.label)) for mark in record.marks]
    counts = Counter(mark.label for record in records for mark in record.marks if not mark.ignored)
    chosen = None if all_labels else _choose(label, counts, path)
    case_counts = Counter(map(fold_case, counts))
    if similar := sorted(name for name in counts if case_counts[fold_case(name)] > 1):
        warn(f"{path}: labels that differ only in case are separate classes: {summarize_names(similar)}")

    by_image: dict[tuple[object, ...], Record] = {}
    for record in records:
        key = record.image, record.hint, record.size, record.in_shares, str(record.stack_position)
        if key not in by_image:
            by_image[key] = replace(record, marks=[])
        by_image[key].marks += [mark for mark in record.marks if _concerns(mark, chosen)]
    pictures, boxes, labels, ignored = [], [], [], []
    for record in by_image.values():
        picture = _picture(locator.require(record), record, locator)
        marks = _upright_marks(picture, record)
        pictures.append(picture)
        kept = [mark for mark in marks if not mark.ignored]
        boxes.append(np.array([placed_box(mark.box, picture.size, mark.where, clip=clip) for mark in kept]))
        labels.append(tuple(chosen or mark.label for mark in kept))
        ignored.append(np.array([mark.box for mark in marks if mark.ignored]))
    if any(map(len, ignored)) and not any(labels):
        warn(f"{path}: every box is a crowd, or is flagged as difficult or ignored, so none is an example")
    return Examples(tuple(pictures), tuple(boxes), tuple(labels), chosen or None, str(path), tuple(ignored))


def read_pictures(*paths: StrPath, image_dir: StrPath | None = None) -> list[Picture]:
    """List the images of files, folders and label files, without decoding any.

    A missing or damaged image fails only at its `size` or `read`, so a caller can report it and go on.

    Args:
        *paths: Images, label files, or folders. A folder stands for its own images and those of all its subfolders,
            without masks and without the drawings that the commands made.
        image_dir: The folder of the images that the label files name, if it isn't the one that they say.

    Returns:
        The pictures in order, each file once. A table's are named as it names them, and the others by their paths.
        If two files would then share a name, all go by their paths.
    """
    pictures: list[Picture] = []
    for path in map(Path, paths):
        if path.is_dir():
            found = [Picture.open(image) for image in photographs_in(path)]
        elif is_label_file(path):
            records, locator = read_source(path, _image_folder(image_dir), boxes=False)
            found = [_picture(locator.expected(record), record, locator) for record in records]
        else:
            found = [Picture.open(path)]
        if not found:
            raise InputError(f"{path}: holds no images")
        pictures += found
    distinct: dict[str, Picture] = {}
    for picture in pictures:
        distinct.setdefault(os.path.realpath(str(picture.path)), picture)
    return list(named_apart(list(distinct.values())))


def _picture(file: Path, record: Record, locator: Locator) -> Picture:
    """Named as its record names it, unless that is a tool's id or upload and not the file's name."""
    is_named = locator.is_table or fold_case(PureWindowsPath(record.image).name) == fold_case(file.name)
    name = record.image if is_named else file.name
    page = find_page(file, record)
    suffix = "" if page is None else f"#{page}"
    return Picture.open(f"{file}{suffix}", name + suffix)


def _image_folder(image_dir: StrPath | None) -> Path | None:
    if image_dir is not None and not Path(image_dir).is_dir():
        raise InputError(f"{image_dir}: no such folder of images")
    return None if image_dir is None else Path(image_dir)


def _choose(label: str | None, counts: Counter[str], path: Path) -> str | None:
    """The label to keep, as the file spells it."""
    listed = ", ".join(f"{name or '(no label)'} ({count})" for name, count in sorted(counts.most_common(100)))
    if label is None:
        if len(counts) > 1:
            raise InputError(f"{path}: has several labels; choose one with --label: {listed}")
        return next(iter(counts), None)
    match = match_labels([label], counts).get(label)
    if match is None:
        raise InputError(f"{path}: no box has the label {label!r}; it has {listed or 'no boxes'}")
    return match


def _concerns(mark: Mark, chosen: str | None) -> bool:
    """An ignored region without a label holds for every label."""
    return chosen is None or mark.label == chosen or (mark.ignored and not mark.label)


def _upright_marks(picture: Picture, record: Record) -> list[Mark]:
    """A record's marks with sorted corners, in pixels of the upright image."""
    width, height = picture.size if record.in_shares and record.marks else (1, 1)
    marks = []
    for mark in record.marks:
        x0, y0, x1, y1 = mark.box
        try:
            marks.append(mark._replace(box=sorted_box((x0 * width, y0 * height, x1 * width, y1 * height), mark.where)))
        except InputError:
            if not mark.ignored:  # an ignored box without an area hides nothing
                raise
    if marks and record.size and min(record.size) > 0 and record.size != picture.size:
        boxes = _from_declared_frame([mark.box for mark in marks], picture, record)
        return [mark._replace(box=box) for mark, box in zip(marks, boxes, strict=True)]
    return marks


def _from_declared_frame(boxes: list[Box], picture: Picture, record: Record) -> list[Box]:
    """Boxes from a file whose declared size isn't the upright image's."""
    stored = picture.orientation.other_size(picture.size)
    declared, upright = ("×".join(map(str, size or ())) for size in (record.size, picture.size))
    if record.size != stored:
        raise InputError(
            f"{record.where}: declares {record.image} as {declared}, but it is {upright}; "
            "was it resized or turned after labelling?"
        )
    note = f"{record.where}: declares {record.image} as {declared}, its size before the EXIF rotation to {upright}"
    # Some tools show the upright image, yet write down the stored size.
    if any(overshoots(box, stored) for box in boxes):
        warn(f"{note}; the boxes fit only the upright image, and were kept")
        return boxes
    warn(f"{note}; the boxes were turned with the image, so check them")
    return [picture.orientation.upright_box(box, picture.size) for box in boxes]
