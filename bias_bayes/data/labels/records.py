"""What every label format is read into, before its images are looked for."""

import warnings
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from bias_bayes.data.limits import MAX_LABEL_BYTES, check_file
from bias_bayes.data.orientation import Box, Size
from bias_bayes.errors import InputError, InputWarning

Node = dict[str, Any]  # an object of a JSON file

# The names under which tools flag a crowd, or an object that isn't to be learned or scored.
IGNORE_FLAGS = ("crowd", "groupof", "difficult", "ignore", "ignored")
_TRUE_VALUES = {"1", "1.0", "1,0", "true", "t", "yes", "y"}
BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
# The last two are what VOC tools and CVAT write for an attribute that wasn't set.
_FALSE_VALUES = {*BLANK, "0", "0.0", "0,0", "false", "f", "no", "n", "unspecified", "__undefined__"}


class UnknownFormatError(InputError):
    """A file is sound, but in none of the label formats."""


class Mark(NamedTuple):
    """One shape's bounds, as drawn: the corners may be in any order, or coincide."""

    box: Box
    label: str
    where: str  # the file and row or shape, for messages
    ignored: bool = False


@dataclass
class Record:
    """What a label file says of one image."""

    image: str
    where: str
    marks: list[Mark] = field(default_factory=list)
    size: Size | None = None  # as the file declares it
    hint: str | None = None  # where the image lay when the file was written
    in_shares: bool = False  # whether the marks are in shares of the image's width and height, or in pixels
    # For a row that may be of a stack: ImageJ's `frame` and `slice`, from 1, as far as it gives them.
    stack_position: dict[str, int] | None = None
    is_imagej: bool = False


def declared_size(width: Any, height: Any) -> Size | None:
    """An image's size from two numbers or texts; None where a tool left them out."""
    return (round(float(width)), round(float(height))) if width and height else None


def parse_flag(name: str, value: object, where: str) -> bool:
    """Return a flag's value, in any of the ways that tools and spreadsheets write it."""
    text = str(value).strip().lower()
    if text in _FALSE_VALUES or (name.lower() == "isgroupof" and text == "-1"):  # Open Images' "unknown"
        return False
    if text not in _TRUE_VALUES:
        raise InputError(f"{where}: {name} is {str(value)[:40]!r}; expected 1 or 0, true or false, yes or no")
    return True


def is_flag(name: str) -> bool:
    """Whether a name is one of `IGNORE_FLAGS`, in any case, with any underscores and after any "is"."""
    return name.lower().replace("_", "").removeprefix("is") in IGNORE_FLAGS


def is_ignored(fields: Mapping[str, object], where: str) -> bool:
    """Whether any of a shape's `IGNORE_FLAGS` is on."""
    return any(parse_flag(name, value, where) for name, value in fields.items() if is_flag(name))


def summarize_names(names: Iterable[object]) -> str:
    """Return the first few names for a message, and the count of the others."""
    texts = list(map(str, names))
    return ", ".join(texts[:4]) + (f" and {len(texts) - 4} more" if len(texts) > 4 else "")


def warn(message: str) -> None:
    """Tell the user of an assumption under which labels were read."""
    warnings.warn(message, InputWarning, stacklevel=2)


def read_bytes(path: Path) -> bytes:
    """The content of a label file that is within the size limit."""
    check_file(path, MAX_LABEL_BYTES)
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_text(path: Path) -> str:
    """The same as UTF-8 text."""
    try:
        text = read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8 (in a spreadsheet, as CSV UTF-8)") from error
    if "\0" in text:
        raise InputError(f"{path}: holds NUL bytes, so it is damaged or isn't UTF-8 text")
    return text


@contextmanager
def parsing(where: object) -> Generator[None]:
    """Report a missing or mistyped field of a parsed document as a fault at `where`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{where}: {error} is missing") from error
    except (ValueError, TypeError, AttributeError, IndexError, OverflowError) as error:
        raise InputError(f"{where}: a value is malformed ({error})") from error
