"""Names for the files that we write, and the paths by which our files refer to images."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

_RESERVED = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)  # Windows's devices
_MAX_CHARACTERS = 60  # at 4 bytes each, that leaves room for a number and a suffix in 255 bytes


class UniqueNames:
    """Hands out names that differ even where letter case and the encoding of accents don't count."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(map(fold_case, taken))
        self._numbers: dict[str, int] = {}

    def exact(self, wanted: str) -> str:
        """The name itself, or with a number if it is taken."""
        name = wanted
        while fold_case(name) in self._taken:
            self._numbers[wanted] = self._numbers.get(wanted, 1) + 1
            name = f"{wanted}-{self._numbers[wanted]}"
        self._taken.add(fold_case(name))
        return name

    def safe(self, text: str) -> str:
        """A name that resembles any text, and is neither a path, hidden, too long, nor reserved."""
        name = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", text))[-_MAX_CHARACTERS:].strip(".-") or "_"
        return self.exact(f"_{name}" if _RESERVED.match(name) else name)


def get_first_frame_stem(file: Path) -> str:
    """Return the stem of the outputs that are written for frame 0 of `file`."""
    return UniqueNames().safe(f"{file.name}#0")


def fold_case(text: str) -> str:
    """Return a key that is equal for texts that differ only in case or Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def normalize_label(label: str) -> str:
    """Return the label with composed accents. Case is kept, so `K` and `k` are two labels."""
    return unicodedata.normalize("NFC", label)


def match_labels(requested: Iterable[str], available: Iterable[str]) -> dict[str, str]:
    """Map each requested label to the available one that equals it, if there is one.

    Case is ignored only where neither side has two labels that differ in case alone.
    """
    requested = set(requested)
    groups: dict[str, set[str]] = {}
    for label in available:
        groups.setdefault(fold_case(label), set()).add(label)
    request_counts = Counter(map(fold_case, requested))
    matches = {}
    for label in requested:
        group = groups.get(fold_case(label), set())
        is_unique = len(group) == request_counts[fold_case(label)] == 1
        for candidate in group:
            if is_unique or normalize_label(candidate) == normalize_label(label):
                matches[label] = candidate
    return matches


def relative_path(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> str:
    """The way from `folder` to a file, with forward slashes; its absolute path if it lies on another drive."""
    path, home = Path(path), os.path.realpath(folder)
    real = path.parent.resolve() / path.name
    try:
        plain = os.path.relpath(path, folder)
        # ".." follows links, so the way that the names suggest may lead elsewhere.
        arrives = Path(home, plain).parent.resolve() == real.parent
        return Path(plain if arrives else os.path.relpath(real, home)).as_posix()
    except ValueError:
        return real.as_posix()


def listed_name(name: str, path: str | os.PathLike[str] | None, folder: str | os.PathLike[str] | None) -> str:
    """How a table in `folder` lists a picture: by its way from there, unless it was named by an absolute path."""
    if not path or folder is None or (Path(name).is_absolute() and os.path.realpath(name) == os.path.realpath(path)):
        return name
    return relative_path(path, folder)
