"""What a process needs before and during our computations. Importing this module changes nothing."""

import os
import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache
from threading import Lock

from threadpoolctl import ThreadpoolController

from bias_bayes.runtime.cache import use_compilation_cache

_LOCK = Lock()
_jax_process: int | None = None  # the id of the process in which we first used JAX


def check_not_forked() -> None:
    """Call before any use of JAX.

    Raises:
        RuntimeError: In a fork of a process that has used JAX, where JAX would wait for ever for its lost threads.
    """
    global _jax_process
    if _jax_process is None:
        _jax_process = os.getpid()
    if _jax_process != os.getpid():
        raise RuntimeError(
            "this process is a fork of one that has already used JAX, which would hang here; "
            "start workers with multiprocessing.get_context('spawn'), joblib or Dask"
        )


@contextmanager
def computing() -> Generator[None]:
    """A context, or as `@computing()` a decorator, for a public call that computes.

    It activates the compilation cache, and holds BLAS to one thread: we spread work over the cores ourselves, and
    on a busy machine BLAS's own threads spend far longer waiting for each other than working.
    """
    check_not_forked()
    with use_compilation_cache(), ExitStack() as restore:
        # The limit is the whole process's. Only the call that lowers it restores it, whichever thread ends last.
        with _LOCK:
            blas = _blas_libraries(len(sys.modules))
            threaded = [library["filepath"] for library in blas.info() if library["num_threads"] != 1]
            if threaded:
                restore.enter_context(blas.select(filepath=threaded).limit(limits=1))
        yield


def computed[Item](items: Generator[Item]) -> Iterator[Item]:
    """`items`, each produced inside `computing`. What the caller does between two of them runs as it would without."""
    with closing(items):
        while True:
            with computing():
                try:
                    item = next(items)
                except StopIteration:
                    return
            yield item


@lru_cache(maxsize=1)
def _blas_libraries(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, so it is done again only once more `modules` have been imported."""
    return ThreadpoolController().select(user_api="blas")
