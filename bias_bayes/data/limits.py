"""The largest inputs that are read. Each is checked before the memory that it guards is spent."""

import stat
from pathlib import Path

from bias_bayes.data.overwrite import record_input
from bias_bayes.errors import InputError

MAX_PIXELS = 150_000_000
MAX_VALUES = 4 * MAX_PIXELS
MAX_IMAGE_BYTES = 1_000_000_000
MAX_LABEL_BYTES = 100_000_000
MAX_BOXES = 500_000


def check_file(path: Path, limit: int, name: str | None = None) -> int:
    """Return the size in bytes of a regular file of at most `limit` bytes. Messages call it `name`, or by its path."""
    name = name or str(path)
    try:
        status = path.stat()
    except FileNotFoundError:
        raise InputError(f"{name}: no such file") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    if not stat.S_ISREG(status.st_mode):
        raise InputError(f"{name}: not a regular file")
    if status.st_size > limit:
        raise InputError(f"{name}: {status.st_size / 1e6:,.0f} MB is over the limit of {limit / 1e6:,.0f} MB")
    record_input(path)
    return status.st_size


def check_pixels(name: object, width: int, height: int, bands: int = 1) -> None:
    """Refuse an image of more than `MAX_PIXELS` pixels, or of more than `MAX_VALUES` values in all its bands."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    if width * height * bands > MAX_VALUES:
        raise InputError(f"{name}: {width}×{height}×{bands} is over the limit of {MAX_VALUES // 10**6} million values")
