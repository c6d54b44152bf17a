"""The one rule for outputs: an existing file needs `overwrite`, and an input is never replaced."""

import os
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from tempfile import TemporaryFile

from bias_bayes.data.atomic import atomic_directory, atomic_write, is_stream
from bias_bayes.errors import InputError, OutputExistsError


class OverwritePolicy:
    """Checks one run's outputs before the work. `atomic` enforces `overwrite` again on writing.

    Args:
        inputs: Files that must survive, under any name or link. None is skipped.
        overwrite: Whether other existing files may be replaced.
    """

    def __init__(self, inputs: Iterable[str | os.PathLike[str] | None] = (), *, overwrite: bool = False) -> None:
        self.overwrite = overwrite
        self._input_ids: set[tuple[int, int] | None] = set()
        self._outputs: set[str] = set()
        self._writable_directories: set[Path] = set()
        self.protect_inputs(inputs)

    def protect_inputs(self, inputs: Iterable[str | os.PathLike[str] | None]) -> None:
        """Add files that must survive."""
        self._input_ids.update(_get_file_id(path) for path in inputs if path is not None)
        self._input_ids.discard(None)

    @contextmanager
    def track_inputs(self) -> Generator[None]:
        """Protect every file that the block reads, such as the label files of a directory."""
        with _active_policy.set(self):
            yield

    def check_file(self, path: Path) -> None:
        """Raise `InputError` unless the run may write the file or stream `path`."""
        if is_stream(path):
            return
        if path.is_dir():
            raise InputError(f"{path}: is a directory, not a file")
        real_path = os.path.normcase(os.path.realpath(path))
        if real_path in self._outputs:
            raise InputError(f"{path}: is named for two outputs; choose another name for one")
        self._outputs.add(real_path)
        self.check_directory(path.parent)
        self.check_replaceable(path)

    def check_replaceable(self, path: Path) -> None:
        """Raise `InputError` if `path` is an input, or exists without `overwrite`."""
        self._check_not_input(path)
        if os.path.lexists(path) and not self.overwrite:
            raise OutputExistsError(
                f"{path}: already exists; choose another name, or give --overwrite (overwrite=True)"
            )

    def check_directory(self, directory: Path) -> None:
        """Raise `InputError` unless files can be written in `directory`, without creating it."""
        if directory in self._writable_directories:
            return
        if is_stream(directory) or directory.is_file():
            kind = "file" if directory.is_file() else "stream"
            raise InputError(f"{directory}: is a {kind}, not a directory")
        ancestor = next(filter(Path.exists, (directory, *directory.absolute().parents)))
        try:
            TemporaryFile(dir=ancestor).close()
        except OSError as error:
            raise InputError(f"{directory}: can't be written ({error.strerror})") from error
        self._writable_directories.add(directory)

    @contextmanager
    def stage_files(self, directory: Path) -> Generator[Path]:
        """`atomic_directory` under this policy, for files whose names weren't all checked."""
        with atomic_directory(directory, overwrite=self.overwrite) as staging:
            yield staging
            for path in staging.rglob("*"):
                self._check_not_input(directory / path.relative_to(staging))

    def _check_not_input(self, path: Path) -> None:
        if _get_file_id(path) in self._input_ids:
            raise InputError(f"{path}: is one of the inputs; choose another name for the output")


_active_policy: ContextVar[OverwritePolicy | None] = ContextVar("active_policy", default=None)


def record_input(path: Path) -> None:
    """Protect `path` under the policy whose `track_inputs` block is running, if any."""
    if policy := _active_policy.get():
        policy.protect_inputs([path])


def write_text(path: Path, text: str, *, overwrite: bool) -> None:
    """Write a UTF-8 file atomically. An existing one is an error without `overwrite`."""
    OverwritePolicy(overwrite=overwrite).check_file(path)
    with atomic_write(path, overwrite=overwrite) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _get_file_id(path: str | os.PathLike[str]) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError, ValueError:
        return None
    return status.st_dev, status.st_ino
