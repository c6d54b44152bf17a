"""The two kinds of captioned table: one row an image, or one row a segment with its features."""

import os
import warnings
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np

from bias_bayes.captions.cutting import Segmenter
from bias_bayes.captions.limits import MAX_FEATURES, MAX_IMAGES, check_count
from bias_bayes.captions.segments import MAX_FEATURE_VALUE, Segments, words_of
from bias_bayes.data import Picture, read_pictures
from bias_bayes.data.cells import cell_number, cell_text, uses_decimal_comma
from bias_bayes.data.labels.locating import Locator, is_image
from bias_bayes.data.labels.records import BLANK, Record
from bias_bayes.data.labels.sheets import Sheet, column_key, read_sheet
from bias_bayes.errors import InputError, InputWarning

_CAPTION = ("caption", "captions", "words", "keywords", "tags")
_TOTALS = ("total", "totals", "grandtotal", "sum", "mean", "average")
_NOT_FEATURES = {*_CAPTION, "truth", "", "unnamed0", "id", "index", "row", "segment", "segmentid", "imageid", "label"}


class CaptionTable:
    """A table, image or folder, opened and checked. Nothing is cut until `segments` is called.

    Attributes:
        pictures: The images to cut; none for a table of segments.
        captions: Each image's words.
    """

    def __init__(self, path: str | os.PathLike[str], image_dir: str | os.PathLike[str] | None = None) -> None:
        path = Path(path)
        self.source = str(path)
        self._given: Segments | None = None
        self.captions: Sequence[tuple[str, ...]] = ()
        self.pictures: list[Picture] = []
        if path.is_dir() or is_image(path):
            self.pictures = read_pictures(path)
            self.captions = [()] * len(self.pictures)
            return
        if image_dir is not None and not Path(image_dir).is_dir():
            raise InputError(f"{image_dir}: no such folder of images")
        sheet = read_sheet(path, _CAPTION, "image,caption")
        if not sheet.rows:
            raise InputError(f"{path}: lists no images")
        records = [Record(cell_text(cells[sheet.image]), where) for where, cells in sheet.rows]
        for record in records:
            if not record.image:
                raise InputError(f"{record.where}: the image's name is empty")
        captions = _texts(sheet, _CAPTION) or [""] * len(records)
        if column_key(records[-1].image) in _TOTALS and not captions[-1]:
            raise InputError(f"{records[-1].where}: looks like a row of totals; delete it")
        locator = Locator(path.parent, None if image_dir is None else Path(image_dir), is_table=True)
        names = [record.image for record in records]
        features = _feature_columns(sheet)
        # One row an image, with its width or date beside it, is still a table of images.
        if features and (len(set(names)) < len(names) or not (is_image(Path(names[0])) and locator.find(records[0]))):
            self._given = _described(sheet, features, names, captions, path)
            self.captions = self._given.captions
            return
        check_count(path, len(set(names)), MAX_IMAGES, "images")
        found: dict[Path, tuple[Picture, list[str]]] = {}
        for record, caption in zip(records, captions, strict=True):
            file = locator.require(record)
            found.setdefault(file.resolve(), (Picture.open(file, record.image), []))[1].append(caption)
        self.pictures = [picture for picture, _ in found.values()]
        self.captions = [words_of(" ".join(texts)) for _, texts in found.values()]

    def select(self, images: Sequence[int]) -> Self:
        """Some of the images to cut."""
        part = copy(self)
        part.pictures, part.captions = [self.pictures[n] for n in images], [self.captions[n] for n in images]
        return part

    def segments(self, segmenter: Segmenter | None = None, *, progress: bool = True) -> Segments:
        """The table's own segments, or else those that `segmenter` cuts from its images."""
        return self._given or Segments.from_images(
            self.pictures, self.captions, segmenter=segmenter, progress=progress, source=self.source
        )


Source = Segments | CaptionTable | str | os.PathLike[str]


def opened(source: Source) -> Segments | CaptionTable:
    """A path as its `CaptionTable`; anything else as it is."""
    return CaptionTable(source) if isinstance(source, str | os.PathLike) else source


def read_captions(
    path: str | os.PathLike[str],
    *,
    image_dir: str | os.PathLike[str] | None = None,
    segmenter: Segmenter | None = None,
    progress: bool = True,
) -> Segments:
    """Read captioned images and cut them into segments, or read segments that are described already.

    Args:
        path: A table `image,caption` of images, or `image,caption,FEATURE,...` of segments. Only fitting needs the
            captions, so an image or a folder of images is read too.
        image_dir: Where the table's images lie, if not beside it.
        segmenter: How to cut images. By default `Segmenter()`.
        progress: Show a bar on long work.

    Returns:
        The segments, with their images' captions.
    """
    return CaptionTable(path, image_dir).segments(segmenter, progress=progress)


def _texts(sheet: Sheet, names: tuple[str, ...]) -> list[str] | None:
    column = next((sheet.names.index(name) for name in names if name in sheet.names), None)
    if column is None:
        return None
    return ["" if cells[column].strip().lower() in BLANK else cell_text(cells[column]) for _, cells in sheet.rows]


def _is_number(cell: str) -> bool:
    try:
        cell_number(cell.replace(",", "").replace(".", ""), "", decimal_comma=False)
    except InputError:
        return False
    return True


def _feature_columns(sheet: Sheet) -> list[int]:
    """Those whose filled cells are mostly numbers, so that a mistyped cell is an error and a column of notes isn't."""
    sample = [cells for _, cells in sheet.rows[:: max(len(sheet.rows) // 200, 1)]]
    return [
        index
        for index in _other_columns(sheet)
        if sum(1 if _is_number(cells[index]) else -1 for cells in sample if cells[index].strip()) > 0
    ]


def _other_columns(sheet: Sheet) -> list[int]:
    return [index for index, name in enumerate(sheet.names) if index != sheet.image and name not in _NOT_FEATURES]


def _described(sheet: Sheet, columns: list[int], names: list[str], captions: list[str], path: Path) -> Segments:
    check_count(path, len(columns), MAX_FEATURES, "features")
    if skipped := [sheet.titles[index] for index in _other_columns(sheet) if index not in columns]:
        warnings.warn(f"{path}: not numbers, so not used as features: {', '.join(skipped)}", InputWarning, stacklevel=4)
    try:
        values = np.array([[cells[index] for index in columns] for _, cells in sheet.rows], dtype=float)
    except ValueError:
        comma = uses_decimal_comma(cells[index] for _, cells in sheet.rows for index in columns)
        values = np.array(
            [[_number(cells[i], f"{where}, {sheet.titles[i]}", comma) for i in columns] for where, cells in sheet.rows]
        )
    for row, column in np.argwhere(~(np.abs(values) < MAX_FEATURE_VALUE))[:1]:
        where, cells = sheet.rows[row]
        raise InputError(f"{where}, {sheet.titles[columns[column]]}: {cells[columns[column]]!r} is not a finite number")
    titles, truth = [sheet.titles[index] for index in columns], _texts(sheet, ("truth",))
    return Segments.from_arrays(values, names, captions, feature_names=titles, truth=truth, source=str(path))


def _number(cell: str, where: str, decimal_comma: bool) -> float:
    try:
        return cell_number(cell.strip(), where, decimal_comma=decimal_comma)
    except InputError as error:
        raise InputError(str(error).removesuffix(" of pixels")) from None
