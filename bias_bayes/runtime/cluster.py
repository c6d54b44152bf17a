"""Work spread over a Dask cluster."""

from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from bias_bayes.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

AHEAD, LEAST_AHEAD = 8, 16  # jobs that are sent beyond the oldest unfinished one: for each thread, and at least
CHECK_INTERVAL = 5.0  # seconds without a result, after which the workers are checked again


def on_cluster[Result](
    function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]], address: str
) -> Generator[tuple[int, Result]]:
    """Each job's index with `function(*job)`, as they finish on the workers of the scheduler at `address`.

    `function` is sent once, with all that it holds. The scheduler gives a lost worker's jobs to another.
    """
    try:
        from distributed import Client, KilledWorker, wait
        from distributed.client import FutureCancelledError
    except ImportError as error:
        raise InputError("a cluster needs Dask: pip install 'bias_bayes[dask]'") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
    with client:
        _check_versions(client, address)
        # As a task's result, which unlike scattered data is made again if its worker is lost.
        shared = client.submit(partial(_same, function), pure=False)
        numbered = enumerate(jobs)
        sent = 0
        running: dict[Any, int] = {}
        try:
            while True:
                ahead = max(AHEAD * sum(client.nthreads().values()), LEAST_AHEAD)
                for index, job in islice(numbered, max(min(running.values(), default=sent) + ahead - sent, 0)):
                    future = client.submit(partial(_apply, job), shared, pure=False)
                    running[future], sent = index, index + 1
                if not running:
                    return
                try:
                    with client.as_current():
                        finished = wait(list(running), CHECK_INTERVAL, "FIRST_COMPLETED").done
                except TimeoutError:
                    _wait_for_worker(client, address)
                    _check_versions(client, address)
                    continue
                future = min(finished, key=running.__getitem__)
                yield running.pop(future), future.result()
        except KilledWorker as error:
            raise InputError(f"{address}: several workers died on one job; they may need more memory") from error
        except (OSError, ImportError, FutureCancelledError) as error:
            raise InputError(f"{address}: the cluster failed ({error})") from error


def _wait_for_worker(client: "Client", address: str) -> None:
    """Raise `InputError` if the scheduler has no worker within Dask's connection timeout."""
    import dask.config

    timeout = dask.config.get("distributed.comm.timeouts.connect")
    try:
        client.wait_for_workers(1, timeout)
    except TimeoutError as error:
        raise InputError(
            f"{address}: no worker joined within {timeout}; start one with 'dask worker {address}', "
            "or set a longer timeout, as in DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT=600s"
        ) from error


def _check_versions(client: "Client", address: str) -> None:
    """Raise `InputError` unless the scheduler and all workers have this process's bias_bayes."""
    versions: Any = client.get_versions(packages=["bias_bayes"])
    expected = versions["client"]["packages"]["bias_bayes"]
    processes = {"the scheduler": versions["scheduler"]}
    processes |= {f"the worker {name}": info for name, info in versions["workers"].items()}
    for name, info in processes.items():
        actual = info["packages"].get("bias_bayes")
        if actual != expected:
            problem = "lacks bias_bayes" if actual is None else f"has bias_bayes {actual}"
            raise InputError(
                f"{address}: {name} {problem}; install 'bias_bayes[dask]=={expected}' there, and restart it"
            )


def _same[Result](value: Result) -> Result:
    return value


def _apply[Result](job: tuple[Any, ...], function: Callable[..., Result]) -> Result:
    return function(*job)
