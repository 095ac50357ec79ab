"""Has a site's server export its Group (FHIR Bulk Data), and downloads the files.

Epic allows one export a day, and one can take days. So each step is noted on disk before the
next, and the server is never asked twice.
"""

import datetime as dt
import hashlib
import signal
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import httpx
from msgspec import Struct
from tqdm import tqdm

from cds_service.cohort.saving import load, save, written
from cds_service.cohort.sweep.manifest import File, GoneError, Manifest, asked_wait, manifest_at
from cds_service.cohort.sweep.requests import Requests, UnsentError, resolved
from cds_service.cohort.sweep.run import Export
from cds_service.cohort.sweep.server import Connection, pause, retried, together
from cds_service.cohort.sweep.work import SweepError, clear
from cds_service.ehr.client import FHIR_JSON
from cds_service.ehr.errors import EhrError, FatalError, error_for
from cds_service.ehr.searches import site_searches
from mappings.fhir.resources import TYPES

# After this long, a request whose answer we never saw no longer stands in the way of another.
UNANSWERED_LASTS = dt.timedelta(hours=24)
# After this long, an export is too old to take up, so a schedule cannot stay stuck on it.
EXPORT_LASTS = dt.timedelta(days=14)
EXPIRED = (400, 401, 403, 404, 410)  # what stores answer to a signed link that has lapsed


class _State(Struct):
    request: str
    asked_at: dt.datetime
    status_url: str | None = None
    files: list[str] | None = None  # once all are downloaded
    taken: dt.datetime | None = None
    freed: bool = False


async def export(connection: Connection, work: Path, status_url: str | None = None) -> Export:
    """Starts an export or takes one up, and returns once its files are in `work`."""
    site = connection.site
    if not site.bulk.group:
        raise SweepError(f'site {site.id}: add [sites.bulk], with group = "ID"')
    types = {it.resource_type for it in site_searches(site).values()} - {*site.bulk.lacks}
    query = urlencode({"_type": ",".join(sorted(types))}, safe=",")
    request = f"{connection.base}/Group/{site.bulk.group}/$export?{query}"
    folder = work / "export"
    folder.mkdir(exist_ok=True)
    async with aclosing(Requests(connection)) as requests:
        job = _Job(connection, requests, folder)
        try:
            state = await job.finish(await job.start(request, status_url))
        except EhrError as error:
            raise SweepError(f"the export stopped: {error}") from None
        finally:
            if not any(folder.iterdir()):
                folder.rmdir()
    files = [folder / it for it in state.files or ()]
    return Export(files, state.taken or state.asked_at, frozenset(types))


class _Job:
    def __init__(self, connection: Connection, requests: Requests, folder: Path) -> None:
        self._connection, self._requests, self._folder = connection, requests, folder
        self._file = folder / "state.json"

    def _save(self, state: _State) -> _State:
        return save(self._file, state, durable=True)

    async def start(self, request: str, status_url: str | None) -> _State:
        now = dt.datetime.now(dt.UTC)
        state = load(self._file, _State)
        if state and now - state.asked_at > EXPORT_LASTS:
            state = None
            clear(self._folder)
        if state and state.request != request:
            raise SweepError("the work folder holds another export: give --restart to drop it")
        if status_url and not (state and state.status_url == status_url):
            clear(self._folder)
            return self._save(_State(request, state.asked_at if state else now, status_url))
        if state and state.status_url:
            return state
        if state and now - state.asked_at < UNANSWERED_LASTS:
            raise SweepError(
                f"an export was asked for at {state.asked_at:%Y-%m-%d %H:%M} UTC, and the answer "
                "was lost. Give its status URL with --export-url, or ask again with --restart"
            )
        await retried(self._connection.tokens.token)
        return await self._kick_off(request)

    async def _kick_off(self, request: str) -> _State:
        while True:
            state = _State(request, dt.datetime.now(dt.UTC))
            with _stop_put_off():
                reply = await self._ask(state)
            if state.status_url:
                return state
            wait = asked_wait(reply)
            if reply.status_code != 429 or wait is None:
                raise SweepError(f"the server did not start the export: HTTP {reply.status_code}")
            await pause(wait, 0)  # Oracle Health runs one export at a time

    async def _ask(self, state: _State) -> httpx.Response:
        """The state stays on disk unless it is certain that no export began."""
        headers = {"Accept": FHIR_JSON, "Prefer": "respond-async"}
        self._save(state)
        try:
            async with self._requests.open("GET", state.request, headers) as reply:
                status, location = reply.status_code, reply.headers.get("Content-Location")
        except UnsentError:
            self._file.unlink()
            raise
        if status == 202 and location:
            state.status_url = resolved(state.request, location)
            self._save(state)
        elif status not in (202, 502, 504):  # behind a gateway, the export may have begun
            self._file.unlink()
        return reply

    async def finish(self, state: _State) -> _State:
        url = state.status_url or ""
        if state.files is None:
            try:
                state.files = await self._download(await self._listing(url), state)
            except FatalError as error:
                if error.status not in EXPIRED:
                    raise
                state.files = await self._download(await self._listing(url), state)
            self._save(state)
        if not state.freed:
            with suppress(EhrError):  # the server frees it anyway, in time
                async with self._requests.open("DELETE", url, {"Accept": FHIR_JSON}):
                    state.freed = True
        return self._save(state)

    async def _listing(self, url: str) -> list[Manifest]:
        try:
            return await manifest_at(self._requests, url)
        except GoneError:
            clear(self._folder)
            raise

    async def _download(self, pages: list[Manifest], state: _State) -> list[str]:
        listed = [
            (file, page.requires_access_token)
            for page in pages
            for file in (*page.output, *page.error, *page.outcome)
            if file.type in (*TYPES, "OperationOutcome")
        ]
        with suppress(ValueError):
            taken = dt.datetime.fromisoformat(pages[0].transaction_time)
            state.taken = min(state.asked_at, taken.replace(tzinfo=taken.tzinfo or dt.UTC))
        paths = [self._folder / _name(number, file) for number, (file, _) in enumerate(listed)]
        todo = [(path, *it) for path, it in zip(paths, listed, strict=True) if not path.exists()]
        for left in self._folder.glob(".*.part"):
            left.unlink()

        async def take(bar: tqdm) -> None:
            while todo:
                path, file, with_token = todo.pop(0)
                url = resolved(state.status_url or "", file.url)
                await retried(partial(self._fetch, url, with_token, path))
                bar.update()

        with tqdm(desc="Downloading", total=len(todo), disable=None, leave=False) as bar:
            await together(take(bar) for _ in range(self._connection.site.bulk.connections))
        return [path.name for path in paths]

    async def _fetch(self, url: str, with_token: bool, path: Path) -> None:
        """It is stored as it comes: the reader knows a gzip file by its first bytes."""
        headers = {"Accept": "application/fhir+ndjson", "Accept-Encoding": "gzip"}
        async with self._requests.open("GET", url, headers, with_token=with_token) as reply:
            if reply.status_code != 200:
                raise error_for(reply.status_code, reply.headers.get("Retry-After"))
            with written(path, durable=True) as file:
                async for chunk in reply.aiter_raw():
                    file.write(chunk)


def _name(number: int, file: File) -> str:
    """The same when a manifest is read again, and its links are signed anew."""
    address = hashlib.sha256(file.url.partition("?")[0].encode()).hexdigest()[:8]
    return f"{file.type}.{number:05}.{address}.ndjson"


@contextmanager
def _stop_put_off() -> Iterator[None]:
    """Ctrl-C or a scheduler's SIGTERM acts when the block ends, or else when it is sent again."""
    heard: list[int] = []

    def hear(number: int, _frame: object) -> None:
        heard.append(number)
        signal.signal(number, before[number])

    before: dict[int, Any] = {it: signal.getsignal(it) for it in (signal.SIGINT, signal.SIGTERM)}
    for number in before:
        signal.signal(number, hear)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        for number in heard:
            signal.raise_signal(number)
