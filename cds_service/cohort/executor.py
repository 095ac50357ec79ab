"""The one way to run many jobs: on local processes, or on a Dask cluster.

    with Executor(workers=4) as executor:
        for job, result in executor.run(function, jobs, label="Measuring"):
            ...

The function must be importable, and jobs and results must pickle. A job whose worker dies is run
again, so a job must be safe to repeat. A cluster's workers need this package at the same version,
and any file that a job names at the same path.
"""

import gc
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Self, TypeVar

from tqdm import tqdm

Job = TypeVar("Job")
Result = TypeVar("Result")

TRIES = 3
CONNECT_SECONDS = 30
# How many jobs a cluster is given at once, for each of its threads.
QUEUED = 4


class ClusterError(Exception):
    """The scheduler cannot be reached, or was lost."""


@dataclass(frozen=True)
class Lost:
    """Stands for the result of a job that killed each worker that tried it."""

    reason: str = "its worker died each time; it may need more memory"


class Executor:
    """`workers` local processes (one a core by default), or the cluster at `scheduler`."""

    def __init__(self, workers: int | None = None, scheduler: str | None = None) -> None:
        self._backend = _Cluster(scheduler) if scheduler else _Local(workers or os.cpu_count() or 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._backend.close()

    def run(
        self,
        function: Callable[[Job], Result],
        jobs: Iterable[Job],
        *,
        label: str,
        unit: str = "job",
    ) -> Iterator[tuple[Job, Result | Lost]]:
        """Each job with its result, as it completes. An exception in a job is raised here.

        Jobs are drawn only as workers come free. The bar shows when standard error is a terminal.
        """
        total = len(jobs) if isinstance(jobs, Sized) else None
        with tqdm(desc=label, total=total, unit=unit, disable=None, leave=False) as bar:
            for done in self._backend.run(partial(_apply, pickle.dumps(function)), iter(jobs)):
                bar.update()
                yield done


# Once in each worker, so that what a function's arguments have looked up outlasts one job.
_unpickled = lru_cache(maxsize=1)(pickle.loads)


def _apply(function: bytes, job: object) -> Any:
    return _unpickled(function)(job)


class _Local:
    """A pool for each process, since one death breaks a pool and hides which job caused it."""

    def __init__(self, workers: int) -> None:
        self._pools = [_pool() for _ in range(workers)]

    def run(self, function: Callable[[Job], Any], jobs: Iterator[Job]) -> Iterator[tuple[Job, Any]]:
        running: dict[Future[Any], tuple[int, Job, int]] = {}

        def start(lane: int, job: Job, attempt: int = 1) -> None:
            try:
                future = self._pools[lane].submit(function, job)
            except BrokenProcessPool:
                self._pools[lane].shutdown()
                self._pools[lane] = _pool()
                future = self._pools[lane].submit(function, job)
            running[future] = lane, job, attempt

        for lane, job in enumerate(islice(jobs, len(self._pools))):
            start(lane, job)
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                lane, job, attempt = running.pop(future)
                died = isinstance(future.exception(), BrokenProcessPool)
                if died and attempt < TRIES:
                    start(lane, job, attempt + 1)
                    continue
                result = Lost() if died else future.result()
                for following in islice(jobs, 1):
                    start(lane, following)
                yield job, result

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)


def _pool() -> ProcessPoolExecutor:
    # Forking would copy the locks of this process's threads, held or not.
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)


def _prepare_worker() -> None:
    """A worker ends quietly on Ctrl-C, and when its parent is killed."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.set_threshold(100_000)  # jobs make many objects and few cycles
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()


class _Cluster:
    """Dask itself gives a dead worker's jobs to the others."""

    def __init__(self, scheduler: str) -> None:
        from distributed import Client

        try:
            self._client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise ClusterError(f"cannot reach the Dask scheduler {scheduler}: {error}") from error

    def run(self, function: Callable[[Job], Any], jobs: Iterator[Job]) -> Iterator[tuple[Job, Any]]:
        from distributed import KilledWorker, as_completed
        from distributed.client import FutureCancelledError

        running: dict[str, Job] = {}
        completed = as_completed(loop=self._client.loop)

        def start(count: int) -> None:
            for job in islice(jobs, count):
                # Dask would look inside a bare job, and take a tuple in it for a task.
                future = self._client.submit(_Call(function, job), pure=False)
                running[future.key] = job
                completed.add(future)

        start(QUEUED * max(sum(self._client.nthreads().values()), os.cpu_count() or 1))
        for future in completed:
            try:
                result = future.result()
            except KilledWorker:
                result = Lost()
            except FutureCancelledError as error:
                raise ClusterError("the Dask scheduler was lost") from error
            start(1)
            yield running.pop(future.key), result

    def close(self) -> None:
        self._client.close()


class _Call:
    """Keeps a job, which may name a patient, out of the cluster's logs."""

    __name__ = "nodule-cds"

    def __init__(self, function: Callable[[Any], Any], job: object) -> None:
        self._function, self._job = function, job

    def __call__(self) -> Any:
        return self._function(self._job)
