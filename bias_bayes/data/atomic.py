"""Outputs that appear whole or not at all, and streams, which are written to and never replaced."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from bias_bayes.errors import OutputExistsError


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Whether a path is `-`, a device, a pipe, or a name of an open descriptor such as /dev/stdout."""
    path = Path(path)
    return _descriptor(path) is not None or path.is_char_device() or path.is_fifo()


def _descriptor(path: Path) -> int | None:
    """The open descriptor that a path names. Its links end at a regular file if the shell redirected it to one."""
    if path == Path("-"):
        return 1
    for _ in range(8):
        if path.name.isdecimal() and os.path.realpath(path.parent) == os.path.realpath("/dev/fd"):
            return int(path.name)
        if path.is_symlink():
            path = path.parent / path.readlink()
    return None


def folder_of(path: str | os.PathLike[str]) -> Path | None:
    """The folder of the file that a path names, or of the table or JSON file that its stream is redirected to.

    None for any other stream, such as one that goes to a log.
    """
    if not is_stream(path):
        return Path(path).parent
    descriptor = _descriptor(Path(path))
    file = Path(path if descriptor is None else f"/dev/fd/{descriptor}").resolve()
    return file.parent if file.suffix.lower() in (".csv", ".tsv", ".json") and file.is_file() else None


@contextmanager
def open_stream(path: Path) -> Generator[BinaryIO]:
    """Open a stream at its present position, so that what the shell's `>>` kept stays."""
    descriptor = _descriptor(path)
    sys.stdout.flush()
    if path == Path("-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with path.open("ab") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, overwrite: bool = False) -> Generator[Path]:
    """Write one file, which appears at `path` only if the block ends without an error.

    Args:
        path: The file. A symlink is followed, and a stream gets the finished content.
        overwrite: Whether to replace an existing file.

    Yields:
        A temporary path with the same suffix, to write to.
    """
    path = Path(path)
    if is_stream(path):
        with TemporaryDirectory() as directory:
            yield (temporary := Path(directory, path.name))
            with temporary.open("rb") as file, open_stream(path) as stream:
                shutil.copyfileobj(file, stream)
        return
    target = path.resolve() if path.is_symlink() else path
    with atomic_directory(target.parent, overwrite=overwrite) as staging:
        yield (temporary := staging / path.name)
        temporary.replace(staging / target.name)


@contextmanager
def atomic_directory(directory: Path, *, overwrite: bool = False) -> Generator[Path]:
    """Write several files into `directory`: all of them, or after an error none.

    Args:
        directory: Where the files go. A new one appears in a single rename.
        overwrite: Whether to replace existing files of the same names. Other files always stay.

    Yields:
        An empty directory to write the files and subdirectories in.

    Raises:
        OutputExistsError: If a target exists without `overwrite`. The new files are then kept.
        OSError: With the target's name, not the temporary one.
    """
    parent = directory if os.path.lexists(directory) else directory.parent
    staging = parent / f".{secrets.token_hex(4)}.partial"
    new_directory = staging / "new"
    keep_staging = False
    try:
        new_directory.mkdir(parents=True)
        yield new_directory
        files = sorted(filter(Path.is_file, new_directory.rglob("*")))
        names = [file.relative_to(new_directory) for file in files]
        for name in names:
            _sync_file(new_directory / name, directory / name)
        if parent != directory:
            with suppress(OSError):  # Another writer has created `directory` meanwhile.
                new_directory.rename(directory)
                return
        try:
            _move_files(names, staging, directory, overwrite=overwrite)
        except FileExistsError as error:
            keep_staging = True
            raise OutputExistsError(
                f"{error.filename}: already exists, and was left unchanged; this run's output is in {new_directory}"
            ) from error
    except OSError as error:
        if error.filename is None and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = str(directory)
        elif Path(str(error.filename)).is_relative_to(new_directory):
            error.filename = str(directory / Path(error.filename).relative_to(new_directory))
        raise
    finally:
        if not keep_staging:
            shutil.rmtree(staging, ignore_errors=True)


def _sync_file(file: Path, target: Path) -> None:
    """Flush `file` to disk, and give it the permissions of an existing `target`."""
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())  # Some file systems report a full disk only here.
    if target.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(target))
    if target.exists():
        shutil.copymode(target, file)


def _move_files(names: list[Path], staging: Path, directory: Path, *, overwrite: bool) -> None:
    """Rename files from `staging/new` into `directory`, and roll back on an error.

    Old files move to `staging/old` first, so that even a kill never mixes old and new ones.
    """
    with ExitStack() as rollback:
        for name in names:
            target = directory / name
            target.parent.mkdir(parents=True, exist_ok=True)
            if not overwrite:
                target.touch(exist_ok=False)  # O_EXCL makes the check and the claim one step.
                rollback.callback(target.unlink)
            elif not os.path.lexists(target):
                rollback.callback(target.unlink, missing_ok=True)
            elif len(names) > 1:
                backup = staging / "old" / name
                backup.parent.mkdir(parents=True, exist_ok=True)
                rollback.callback(_restore_backup, backup, target)
                target.replace(backup)
        for name in names:
            (staging / "new" / name).replace(directory / name)
        rollback.pop_all()


def _restore_backup(backup: Path, target: Path) -> None:
    with suppress(FileNotFoundError):  # The error came before `target` was moved.
        backup.replace(target)
