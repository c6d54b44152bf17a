"""Tables of boxes, as people, spreadsheets, ImageJ, makesense.ai and Open Images save them."""

import csv
import io
import re
from itertools import count, takewhile
from pathlib import Path

from bias_bayes.data.cells import cell_number, cell_text, uses_decimal_comma
from bias_bayes.data.labels.locating import is_image
from bias_bayes.data.labels.records import (
    BLANK,
    Mark,
    Record,
    UnknownFormatError,
    is_flag,
    is_ignored,
    parsing,
    read_text,
    warn,
)
from bias_bayes.data.labels.shapes import corner_box, points_box
from bias_bayes.data.labels.sheets import IMAGE_COLUMNS, Header, Row, headers, rows_under
from bias_bayes.data.orientation import Box, Size
from bias_bayes.errors import InputError

# Open Images' lists of class names, under their own names and FiftyOne's.
CLASS_LISTS = (
    "class-descriptions-boxable.csv",
    "oidv7-class-descriptions-boxable.csv",
    "oidv6-class-descriptions.csv",
    "classes.csv",
)
_LABEL = ("label", "class", "classname", "category", "labelname", "categoryname", "classlabel", "labels", "classes")
# Other names of the label column, in order of preference.
_LABEL_PATTERNS = (
    r".*(class|cls|label|category|species)(name)?",
    r".*(class|cls|label|category|species|cat)(id|idx|index|no|num|number|code)",
    "name",
    "object",
    "type",
    "tag",
)
_ROTATION = ("rotation", "angle", "theta")
_STACK_AXES = ("frame", "slice")  # ImageJ's, from 1
_PAGE_COLUMN = re.compile(r"(frame|slice|page)(id|idx|index|no|num|number)?")
_MEASUREMENT = re.compile(r".*(width|height|area|depth|score|confidence|occluded|truncated)")
_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_IMAGEJ = ("bx", "by", "width", "height")
# The columns of a box, in order of preference, and what they hold.
_LAYOUTS: dict[tuple[str, ...], str] = {
    ("x0", "y0", "x1", "y1"): "corners",
    ("xmin", "ymin", "xmax", "ymax"): "corners",
    ("x1", "y1", "x2", "y2"): "corners",
    ("left", "top", "right", "bottom"): "corners",
    ("bboxx", "bboxy", "bboxwidth", "bboxheight"): "corner and size",
    ("bboxx", "bboxy", "bboxw", "bboxh"): "corner and size",
    ("left", "top", "width", "height"): "corner and size",
    _IMAGEJ: "corner and size",
}
_BOX_WORDS = {name for layout in _LAYOUTS for name in layout[:2]} | {"x", "y", "cx", "cy", "xcenter", "bbox", "box"}
_BOX_WORDS |= {name for layout, kind in _LAYOUTS.items() if kind == "corners" for name in layout}
# Only in this well-known header are width and height surely the image's, and not the box's.
_WITH_IMAGE_SIZE = {"filename", "width", "height", "class", "xmin", "ymin", "xmax", "ymax"}
# Files without a header, from early versions of makesense.ai and for keras-retinanet. The keys match `_cell_kind`s.
_HEADLESS = {
    ".NNNNINN.?": "label,bbox_x,bbox_y,bbox_width,bbox_height,image,image_width,image_height",
    "INNNN..?": "image,x0,y0,x1,y1,label",
}


def read(text: str, path: Path, *, boxes: bool = True) -> list[Record]:
    """One record a row. With `boxes=False` only the image column is looked at."""
    header = _find_header(text, path)
    names, layout = header.names, _layout(header.names)
    label = _label_column(header)
    rows = list(rows_under(header, text, path))
    records = [Record(_image_name(cells[header.image], layout, where), where) for where, cells in rows]
    if not boxes:
        return records
    _check_columns(header, label, path)
    columns = [names.index(name) for name in layout]
    flags = [index for index, name in enumerate(names) if is_flag(name)]
    declared = ("width", "height") if set(names) == _WITH_IMAGE_SIZE else ("imagewidth", "imageheight")
    sides = [names.index(name) for name in declared if name in names]
    decimal_comma = uses_decimal_comma(cells[index].rstrip("% ") for _, cells in rows for index in columns)
    labels = ["" if label is None else cell_text(cells[label]) for _, cells in rows]
    if all(re.fullmatch(r"(\d+(\.0+)?)?", text) for text in labels):  # class indices, saved as floats
        labels = [text.partition(".")[0] for text in labels]
    boxed = []
    for record, (where, cells), row_label in zip(records, rows, labels, strict=True):
        _set_stack_position(record, dict(zip(names, cells, strict=False)), layout, where)
        given = [cells[index].strip() for index in columns]
        if all(cell.lower() in BLANK for cell in given):
            continue
        while len(given) > 4 and given[-1].lower() in BLANK and given[-2].lower() in BLANK:
            del given[-2:]  # a polygon with fewer vertices than the longest
        if not all(given):
            raise InputError(f"{where}: a corner is empty; give all four, or none for an image without the object")
        numbers = [cell_number(cell.rstrip("% "), where, decimal_comma=decimal_comma) for cell in given]
        is_percent = [
            cell.endswith("%") or "%" in header.titles[index] for cell, index in zip(given, columns, strict=False)
        ]
        if any(is_percent) and not all(is_percent):
            raise InputError(f"{where}: only some coordinates are in percent; give all in one unit")
        record.in_shares = all(is_percent)
        box = _box([number / 100 for number in numbers] if record.in_shares else numbers, layout, where)
        ignored = is_ignored({names[index]: cells[index] for index in flags}, where)
        record.marks.append(Mark(box, row_label, where, ignored))
        record.size = _image_size(*(cells[index].strip() for index in sides)) if len(sides) == 2 else None
        boxed.append((where, cells))
    _check_unread_columns(header, label, boxed, path)
    if {"imageid", "labelname"} <= set(names) and all(max(mark.box) <= 1 for row in records for mark in row.marks):
        _as_open_images(records, path.parent)
    return records


def _layout(names: list[str]) -> tuple[str, ...]:
    """The columns of a box, or else of three or more numbered vertices."""
    first = 0 if {"x0", "y0"} <= set(names) else 1
    pairs = takewhile(lambda pair: set(pair) <= set(names), ((f"x{n}", f"y{n}") for n in count(first)))
    vertices = tuple(name for pair in pairs for name in pair)
    vertices = vertices if len(vertices) > 4 else ()
    layouts = (layout for layout in _LAYOUTS if set(layout) <= set(names) and not set(layout) <= set(vertices))
    return next(layouts, vertices)


def _set_stack_position(record: Record, row: dict[str, str], layout: tuple[str, ...], where: str) -> None:
    """Only ImageJ's columns are known to count from 1, so another table's page column gives no position."""
    record.is_imagej = layout == _IMAGEJ
    if record.is_imagej:
        with parsing(where):
            record.stack_position = {axis: int(float(row[axis])) for axis in _STACK_AXES if row.get(axis)}
    elif any(map(_PAGE_COLUMN.fullmatch, row)):
        record.stack_position = {}


def _find_header(text: str, path: Path) -> Header:
    """The first line and separator that give an image column and a box; failing that, the best near miss."""
    candidates, without_image = [], None
    for header in headers(text):
        layout = _layout(header.names)
        if layout == _IMAGEJ and header.image < 0 and "label" in header.names:  # there it is the image's title
            header = header._replace(image=header.names.index("label"))
        if layout and header.image >= 0:
            return header
        if layout:
            without_image = header
        elif header.image < 0 and header.names[:1] == [""] and {"area", "mean", "bx", "xm"} & set(header.names):
            raise UnknownFormatError(
                f"{path}: ImageJ's results need the columns Label, BX, BY, Width and Height; "
                "tick 'Display label' and 'Bounding rectangle' under Set Measurements"
            )
        elif header.image >= 0 and header.separator != " ":  # split at spaces, any sentence about an image would pass
            candidates.append(header)
    if without_image:
        raise InputError(
            f"{path}, row {without_image.line}: no column among {','.join(without_image.titles[:12])} names the image; "
            "add one called image, or rename one to that (in ImageJ, tick 'Display label' under Set Measurements)"
        )
    if implied := _implied_header(text):
        return implied
    if not candidates:
        raise UnknownFormatError(f"{path}: no header with an image column; expected image,x0,y0,x1,y1[,label]")
    return max(candidates, key=lambda header: len(header.names))


def _implied_header(text: str) -> Header | None:
    """The header that a table's first row implies, as if it stood just above that row."""
    for separator in ",;\t":
        rows = (row for row in headers(text) if row.separator == separator and len(row.titles) > 4)
        if first := next(rows, None):
            kinds = "".join(map(_cell_kind, first.titles))
            for pattern, titles in _HEADLESS.items():
                if re.fullmatch(pattern, kinds):
                    return next(headers(titles))._replace(line=first.line - 1, separator=separator)
    return None


def _cell_kind(cell: str) -> str:
    """N for a number, I for an image's name and T for other text."""
    return "N" if _NUMBER.fullmatch(cell) else "I" if is_image(Path(cell)) else "T"


def _label_column(header: Header) -> int | None:
    matches = (name for pattern in (*_LABEL, *_LABEL_PATTERNS) for name in header.names if re.fullmatch(pattern, name))
    indices = map(header.names.index, matches)
    return next((index for index in indices if index != header.image), None)


def _check_columns(header: Header, label: int | None, path: Path) -> None:
    where, names, layout = f"{path}, row {header.line}", header.names, _layout(header.names)
    if not layout and (len(names) > 4 or _BOX_WORDS & set(names)):
        raise InputError(
            f"{where}: no box columns among {','.join(names[:12])}; "
            "expected x0,y0,x1,y1 or xmin,ymin,xmax,ymax or left,top,width,height"
        )
    for name in (*layout, *(names[index] for index in (header.image, label) if index is not None)):
        if names.count(name) > 1:
            raise InputError(f"{where}: the column {name} appears twice")


def _image_name(cell: str, layout: tuple[str, ...], where: str) -> str:
    name = cell_text(cell)
    if not name:
        raise InputError(f"{where}: the image's name is empty")
    # ImageJ adds the name of the selection, as in a.tif:0023-0335.
    return re.sub(r"(?<=..):(?![\\/]).*", "", name) if layout == _IMAGEJ else name


def _box(numbers: list[float], layout: tuple[str, ...], where: str) -> Box:
    if layout == _IMAGEJ and not all(number.is_integer() for number in numbers):
        raise InputError(
            f"{where}: BX, BY, Width and Height aren't whole, so they may be in the units of a scale; measure in "
            "pixels, or, if they are pixels, rename Label, BX and BY to image, left and top"
        )
    if _LAYOUTS.get(layout) == "corner and size":
        return corner_box(*numbers)
    if len(numbers) > 4:
        return points_box(numbers[::2], numbers[1::2])
    x0, y0, x1, y1 = numbers
    return x0, y0, x1, y1


def _image_size(width: str, height: str) -> Size | None:
    return (int(width), int(height)) if width.isdecimal() and height.isdecimal() else None


def _check_unread_columns(header: Header, label: int | None, boxed: list[Row], path: Path) -> None:
    """Refuse a column that may rotate the boxes, and name one that may hold their classes."""
    layout = _layout(header.names)
    is_sure = label is not None and header.names[label] in _LABEL
    for index, (name, title) in enumerate(zip(header.names, header.titles, strict=True)):
        if index in (header.image, label) or is_flag(name) or name in (*IMAGE_COLUMNS, *layout):
            continue
        values = {cells[index].strip().lower() for _, cells in boxed} - BLANK
        has_text = any(re.search(r"[^\W\de]", value) for value in values)
        is_measurement = layout == _IMAGEJ or _MEASUREMENT.fullmatch(name) or _PAGE_COLUMN.fullmatch(name)
        has_codes = not is_measurement and len(values) < len(boxed) and all(map(str.isdecimal, values))
        if name.startswith(_ROTATION) and layout in _LAYOUTS and layout != _IMAGEJ:
            if any(re.search("[1-9]", value) for value in values):
                raise InputError(
                    f"{path}: the column {title} may rotate the boxes, but its unit and pivot are unknown; "
                    "give the corners as x1,y1,...,x4,y4, or delete the column if the boxes are upright"
                )
        elif len(values) > 1 and ((has_text and not is_sure) or (has_codes and label is None)):
            examples = ", ".join(value[:30] for value in sorted(values)[:3])
            warn(f"{path}: the column {title} ({examples}) wasn't read; if it is the class, rename it to label")


def _as_open_images(records: list[Record], folder: Path) -> None:
    """Open Images gives shares of the image's size, and ids such as /m/01yrx for classes that another file names."""
    lists = (home / name for home in (folder, folder.absolute().parent / "metadata") for name in CLASS_LISTS)
    path = next((path for path in lists if path.is_file()), None)
    try:
        rows = csv.reader(io.StringIO(read_text(path) if path else "", newline=""))
        names = {row[0]: row[1].strip() for row in rows if len(row) > 1}
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    for record in records:
        record.in_shares = True
        record.marks = [mark._replace(label=names.get(mark.label, mark.label)) for mark in record.marks]
