"""Progress bars for long work."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm


def progress_bar(items: Iterable[Any] | None, title: str, show: bool, total: int | None = None) -> tqdm:
    """A bar on standard error that appears after a second, only at a terminal or in a notebook, and clears itself."""
    return tqdm(items, desc=title, total=total, disable=None if show else True, leave=False, delay=1)
