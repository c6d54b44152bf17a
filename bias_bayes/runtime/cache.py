"""The disk cache of compiled code and computed data, in the user's cache directory."""

import hashlib
import os
from collections.abc import Callable, Generator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import Any

import jax
from jax.experimental.compilation_cache.compilation_cache import reset_cache
from platformdirs import user_cache_path

MAX_COMPILED_BYTES = 256_000_000  # beyond this, JAX evicts the least recently used entries
MIN_COMPILE_SECONDS = 0.02  # JAX's default of 1 would exclude most of our functions


class _CompilationCache:
    """A reference count of the calls that use our compilation cache. JAX has one cache a process."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._user_count = 0
        self._overrides: dict[str, Any] = {}
        self._previous_values: dict[str, Any] = {}

    @contextmanager
    def activate(self) -> Generator[None]:
        """Point JAX to our cache until the last concurrent call exits, unless the user set one."""
        with self._lock:
            if self._user_count == 0:
                self._apply_overrides()
            self._user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._user_count -= 1
                if self._user_count == 0 and self._overrides:
                    self._restore_settings()

    def _apply_overrides(self) -> None:
        settings = jax.config.values
        self._overrides = {}
        if settings["jax_compilation_cache_dir"] is not None or not (directory := get_cache_directory()):
            return
        self._overrides["jax_compilation_cache_dir"] = str(directory)
        if settings["jax_compilation_cache_max_size"] == -1:
            self._overrides["jax_compilation_cache_max_size"] = MAX_COMPILED_BYTES
        if settings["jax_persistent_cache_min_compile_time_secs"] == 1:
            self._overrides["jax_persistent_cache_min_compile_time_secs"] = MIN_COMPILE_SECONDS
        self._previous_values = {name: settings[name] for name in self._overrides}
        for name, value in self._overrides.items():
            jax.config.update(name, value)

    def _restore_settings(self) -> None:
        settings = jax.config.values
        for name, value in self._overrides.items():
            if settings[name] == value:  # otherwise the user changed it during our call
                jax.config.update(name, self._previous_values[name])
        reset_cache()


use_compilation_cache = _CompilationCache().activate


def get_cache_directory() -> Path | None:
    """Return our cache directory, or None if it is not writable or JAX's cache is disabled."""
    if not jax.config.values["jax_enable_compilation_cache"]:
        return None
    with suppress(OSError):
        directory = user_cache_path("bias-bayes", appauthor=False, ensure_exists=True)
        if os.access(directory, os.W_OK):
            return directory
    return None


def load_or_compute(name: str, compute: Callable[[], bytes], key: object) -> bytes:
    """Return `compute()`, from the file `name` if that was stored under the same `repr(key)`.

    Each name has one file, which a new key replaces, so these files don't accumulate.
    """
    if not (directory := get_cache_directory()):
        return compute()

    def compute_checksum(content: bytes) -> bytes:
        return hashlib.sha256(repr(key).encode() + content).digest()

    checksum_size = hashlib.sha256().digest_size
    with suppress(OSError):
        stored = (directory / name).read_bytes()
        if stored[:checksum_size] == compute_checksum(stored[checksum_size:]):
            return stored[checksum_size:]
    content = compute()
    with suppress(OSError):  # a partial write fails the checksum, and is then replaced
        (directory / name).write_bytes(compute_checksum(content) + content)
    return content
