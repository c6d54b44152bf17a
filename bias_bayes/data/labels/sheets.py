"""The header and rows of any table of images, whatever its separator and whatever stands above it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from bias_bayes.data.labels.records import UnknownFormatError, read_text
from bias_bayes.data.limits import MAX_BOXES
from bias_bayes.errors import InputError

IMAGE_COLUMNS = ("image", "filename", "imagepath", "filepath", "imagename", "imagefile", "file", "path", "imageid")
_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 50  # lines

Row = tuple[str, list[str]]  # its place, for messages, and its cells


class Header(NamedTuple):
    """A line of a table, read as the names of its columns."""

    line: int
    separator: str
    names: list[str]  # without case or punctuation
    titles: list[str]  # as written
    image: int  # the column that names the image; -1 if none does


class Sheet(NamedTuple):
    """A whole table with an image column. The first three fields are its header's."""

    names: list[str]
    titles: list[str]
    image: int
    rows: list[Row]


def read_sheet(path: Path, wanted: tuple[str, ...], expected: str) -> Sheet:
    """A table's cells. A header split at spaces needs one of the `wanted` names. `expected` is for messages."""
    text = read_text(path)
    with_image = (header for header in headers(text) if header.image >= 0)
    candidates = [header for header in with_image if header.separator != " " or set(header.names) & set(wanted)]
    if not candidates:
        raise UnknownFormatError(f"{path}: no header with an image column; expected {expected}")
    header = max(candidates, key=lambda header: (header.separator != " ", len(header.names)))
    for name in filter(None, header.names):
        if header.names.count(name) > 1:
            raise InputError(f"{path}, row {header.line}: the column {name} appears twice")
    return Sheet(header.names, header.titles, header.image, list(rows_under(header, text, path)))


def column_key(cell: str) -> str:
    """A column's name without case, punctuation or unit: "X min (px)" is "xmin"."""
    return re.sub(r"[(\[](px|pixels?)[)\]]|[\W_]", "", cell.lower())


def headers(text: str) -> Iterator[Header]:
    """Each of the first lines, split at each separator."""
    for number, line in enumerate(islice(io.StringIO(text, newline=None), _HEADER_WITHIN), start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:10_000].rstrip()], delimiter=separator, skipinitialspace=True), [])
            names = [column_key(cell) for cell in cells]
            image = next((names.index(name) for name in IMAGE_COLUMNS if name in names), -1)
            yield Header(number, separator, names, [cell.strip() for cell in cells], image)


def rows_under(header: Header, text: str, path: Path) -> Iterator[Row]:
    """Each row of data with its place, padded to the header's length."""
    filled_lines = re.finditer(r"\w[^\r\n]*", text)  # counted before parsing, to refuse a huge table at once
    if next(islice(filled_lines, MAX_BOXES + header.line, None), None):
        raise InputError(f"{path}: over the limit of {MAX_BOXES:,} rows")
    lines = islice(io.StringIO(text, newline=""), header.line, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
    width = len(header.names)
    try:
        for cells in reader:
            where = f"{path}, row {header.line + reader.line_num}"
            filled = [cell for cell in cells if cell.strip()]
            if not filled or (len(filled) == 1 and filled[0].startswith("# ")):
                continue
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(f"{where}: {len(cells)} cells under {width} columns; quote a cell with a separator")
            cells += [""] * (width - len(cells))
            if column_key(cells[header.image]) != header.names[header.image]:  # joined tables repeat their header
                yield where, cells
    except csv.Error as error:
        raise InputError(f"{path}, row {header.line + reader.line_num}: {error}") from error
