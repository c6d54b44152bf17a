"""Work spread over the cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, ahead: int = 2
) -> Iterator[Result]:
    """`map` on every core, in order, and reading only `ahead` items a core ahead."""
    worker_count = os.process_cpu_count() or 1
    pool = ThreadPoolExecutor(worker_count)
    try:
        yield from pool.map(function, items, buffersize=ahead * worker_count)
    finally:
        pool.shutdown(cancel_futures=True)
