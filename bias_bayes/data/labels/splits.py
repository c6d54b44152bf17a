"""The parts into which a data set is divided, and the names that they go by."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

Split = Literal["train", "val", "test"]

_VALIDATION = ("val", "valid", "validation")
# In order of preference. Many data sets hold out images for validation alone.
SPLIT_NAMES: dict[str, tuple[str, ...]] = {
    "train": ("train", "training", "trainval"),
    "val": _VALIDATION,
    "test": ("test", "testing", *_VALIDATION),
}


def names_a_split(name: str) -> bool:
    """Whether a word of a file's or folder's name is a split's, as in `instances_val2017`."""
    return any(word in names for word in _words(name) for names in SPLIT_NAMES.values())


def in_split(paths: Sequence[Path], split: Split) -> list[Path]:
    """The files or folders that are named after `split`."""
    matches = ([path for path in paths if name in _words(path.name)] for name in SPLIT_NAMES[split])
    return next(filter(None, matches), [])


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", name.lower())
