"""The threads that write. A job's caller hears nothing until the job is committed."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from msgspec import Struct
from sqlalchemy import PoolProxiedConnection

from cds_service.ledger.database import Database, unavailable
from cds_service.ledger.errors import LedgerUnavailableError
from cds_service.ledger.statements import Cursor

T = TypeVar("T")


class JobFailedError(Exception):
    """Wraps the failure of a job that has stored nothing, so that its batch can go on."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Job(Struct):
    work: Callable[[Cursor], Any]
    answer: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class Writer:
    def __init__(self, database: Database) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._threads = [_Thread(database, self._jobs) for _ in range(database.writers)]
        for thread in self._threads:
            thread.start()

    async def run(self, work: Callable[[Cursor], T], seconds: float) -> T:
        """Work that has not begun in time is dropped."""
        if not self._threads:
            raise LedgerUnavailableError("it is closed")
        loop = asyncio.get_running_loop()
        answer: asyncio.Future[T] = loop.create_future()
        timer = loop.call_later(seconds, _time_out, answer)
        self._jobs.put(_Job(work, answer))
        try:
            return await answer
        finally:
            timer.cancel()

    def close(self) -> None:
        """Finishes the jobs that are waiting."""
        threads, self._threads = self._threads, []
        for _ in threads:
            self._jobs.put(None)
        for thread in threads:
            thread.join()


class _Thread(threading.Thread):
    def __init__(self, database: Database, jobs: SimpleQueue[_Job | None]) -> None:
        super().__init__(name="ledger-writer", daemon=True)
        self._database, self._jobs = database, jobs
        self._link: tuple[PoolProxiedConnection, Cursor] | None = None

    def run(self) -> None:
        while batch := self._next_batch():
            try:
                self._commit(batch)
            except Exception as error:  # Each caller is told, and the thread serves the next.
                self._disconnect()
                told = unavailable(error) if isinstance(error, self._database.errors) else error
                for job in batch:
                    job.error = told
            for job in batch:
                with suppress(RuntimeError):  # The caller's event loop has closed.
                    job.answer.get_loop().call_soon_threadsafe(_settle, job)
        self._disconnect()

    def _next_batch(self) -> list[_Job]:
        """Empty once the writer is closed."""
        batch: list[_Job] = []
        # Only a lone writer takes more than one job, so none is gone when it comes for it.
        while not batch or (len(batch) < self._database.batch and not self._jobs.empty()):
            job = self._jobs.get()
            if job is None:
                if batch:
                    self._jobs.put(None)
                break
            if not job.answer.done():
                batch.append(job)
        return batch

    def _commit(self, batch: list[_Job]) -> None:
        cursor = self._begin()
        for job in batch:
            if job.answer.done():
                continue
            try:
                job.result = job.work(cursor)
            except JobFailedError as failure:
                if isinstance(failure.error, self._database.errors):
                    raise failure.error from None
                job.error = failure.error
        cursor.control("COMMIT")

    def _begin(self) -> Cursor:
        if self._link:
            try:
                self._link[1].control(self._database.begin)
                return self._link[1]
            except self._database.errors:  # The server may have restarted since the last job.
                self._disconnect()
        engine = self._database.engine
        connection = engine.raw_connection()
        self._link = connection, Cursor(connection.cursor(), engine.dialect)
        self._link[1].control(self._database.begin)
        return self._link[1]

    def _disconnect(self) -> None:
        """Rolls back whatever is open."""
        if self._link:
            connection, cursor = self._link
            self._link = None
            with suppress(*self._database.errors):
                cursor.close()
            connection.invalidate()


def _settle(job: _Job) -> None:
    if job.answer.done():
        return
    if job.error:
        job.answer.set_exception(job.error)
    else:
        job.answer.set_result(job.result)


def _time_out(answer: asyncio.Future[Any]) -> None:
    if not answer.done():
        answer.set_exception(LedgerUnavailableError("the database did not answer in time"))
