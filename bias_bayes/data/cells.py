"""Text and numbers in the cells of a table."""

import codecs
import csv
import io
import re
import sys
import unicodedata
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, cast

from bias_bayes.data.atomic import atomic_write, folder_of, is_stream, open_stream
from bias_bayes.errors import InputError

_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{mark} ]\d{{3}})+") for mark in ",."}
_FORMULA = tuple("=+-@＝＋－＠")
_BREAKS = ";\t|\r\n"  # besides the comma, what some program would split a cell at
# Python holds each byte of a file name that isn't UTF-8 as a surrogate, which no UTF-8 file can hold.
_UNWRITABLE = re.compile(r"[\udc80-\udcff]|\\(?=u(dc[89a-f][0-9a-f]|005c))")
_ESCAPE = re.compile(r"\\u(dc[89a-f][0-9a-f]|005c)")


def _needs_guard(text: str) -> bool:
    # Looking past apostrophes guards text that only looks guarded, which makes the guard reversible.
    bare = text.lstrip("'")
    return bare.startswith(_FORMULA) or bare != bare.strip()


def csv_text(value: object) -> str:
    r"""Text as a cell: behind an apostrophe if it starts like a formula, or has space at an end.

    A byte of a file name that isn't UTF-8 is written as Python shows it, such as \udce9 for the byte E9.
    """
    text = _UNWRITABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", str(value))
    return f"'{text}" if _needs_guard(text) else text


def cell_text(cell: str) -> str:
    """The inverse of `csv_text`. Padding around an unguarded cell is dropped."""
    text = cell[1:] if cell.startswith("'") and _needs_guard(cell) else cell.strip()
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


def write_rows(stream: TextIO, rows: Iterable[Iterable[str]]) -> None:
    """Write rows of a CSV table. Cells that hold a user's text come from `csv_text`."""
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator=_BREAKS).writerow(row)  # it quotes any cell with one of these characters
        stream.write(line.getvalue().removesuffix(_BREAKS) + "\n")


@contextmanager
def open_table(path: Path, *, overwrite: bool = False) -> Generator[TextIO]:
    """Open a table for writing as UTF-8. A file appears only when whole; a stream gets each row as it comes."""
    if path == Path("-"):
        yield sys.stdout
    elif is_stream(path):
        with open_stream(path) as stream:
            yield cast(TextIO, codecs.getwriter("utf-8")(stream))
    else:
        with (
            atomic_write(path, overwrite=overwrite) as temporary,
            temporary.open("w", encoding="utf-8", newline="") as file,
        ):
            yield file


def table_folder(stream: TextIO) -> Path | None:
    """The folder of the file that an open table is written to, if it is a file."""
    name = getattr(stream, "name", None)
    if name == "<stdout>":
        return folder_of("-")
    return folder_of(name) if isinstance(name, str) and Path(name).is_file() else None


def uses_decimal_comma(cells: Iterable[str]) -> bool:
    """Whether any number has a comma that can't be a thousands mark."""
    return any(cell.rfind(",") > cell.rfind(".") and not _GROUPED[","].fullmatch(cell.strip()) for cell in cells)


def cell_number(cell: str, where: str, *, decimal_comma: bool) -> float:
    """A number in its table's convention. Where 1,234 or 1.234 could be read two ways, it is refused."""
    point, mark = ",." if decimal_comma else ".,"
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    whole, has_point, decimals = text.partition(point)
    if _GROUPED[mark].fullmatch(whole):
        if mark in whole and not has_point:
            raise InputError(f"{where}: the {mark!r} in {cell} may mark decimals or thousands; write numbers as 1234.5")
        whole = whole.replace(mark, "").replace(" ", "")
    try:
        return float(f"{whole}.{decimals}" if has_point else whole)
    except ValueError:
        raise InputError(f"{where}: {cell[:40]!r} is not a number of pixels") from None
