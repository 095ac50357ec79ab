"""One site's reports, each fetched and parsed once per version. They are kept in memory only."""

import asyncio
import logging
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError, OutOfBoundsError
from mappings.fhir.documents import Document
from mappings.fhir.report_text import read_document
from mappings.reports.reader import Reading

MAX_KEPT = 5_000
MAX_PENDING = 64
MAX_ATTACHMENTS = 10  # of one report
GONE = (404, 410)

log = logging.getLogger(__name__)

# Two servers of one site can give the same name to different attachments.
Key = tuple[str, str, str]  # server, patient, document


class Parsed(NamedTuple):
    """Without `settled`, an attachment did not arrive, and the next try may find more."""

    reading: Reading
    settled: bool = True


def key_of(document: Document, patient_id: str, ehr: Ehr | None) -> Key:
    return ehr.base if ehr and document.urls else "", patient_id, document.key


def inline_size(document: Document) -> int | None:
    """The length of a report that is plain text at hand; None if it needs a request or a parser."""
    if all(it.base64 and it.content_type.startswith("text/plain") for it in document.parts):
        return len(document.summary) + sum(len(it.base64) for it in document.parts)
    return None


class Reports:
    def __init__(self) -> None:
        self._kept: OrderedDict[Key, Parsed] = OrderedDict()
        self._pending: dict[Key, asyncio.Task[Parsed]] = {}
        # One thread a site: more would only take the interpreter from the event loop.
        self._thread = ThreadPoolExecutor(1, "reports")

    def kept(self, key: Key) -> Parsed | None:
        if key in self._kept:
            self._kept.move_to_end(key)
        return self._kept.get(key)

    def parse_now(self, key: Key, document: Document) -> Parsed:
        return self._keep(key, Parsed(read_document(document)))

    def start(self, key: Key, document: Document, ehr: Ehr | None) -> asyncio.Task[Parsed] | None:
        """The work on this report, which outlives the call. None if too much is under way."""
        if key not in self._pending and len(self._pending) < MAX_PENDING:
            self._pending[key] = asyncio.create_task(self._parse(key, document, ehr))
            self._pending[key].add_done_callback(lambda _: self._pending.pop(key))
        return self._pending.get(key)

    async def drain(self) -> None:
        """Wait for the reports that are under way."""
        await asyncio.gather(*self._pending.values(), return_exceptions=True)

    async def aclose(self) -> None:
        for task in self._pending.values():
            task.cancel()
        await self.drain()
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _parse(self, key: Key, document: Document, ehr: Ehr | None) -> Parsed:
        parts = [it for it in document.parts if not it.base64]
        fetched: dict[str, tuple[bytes, str]] = {}
        settled = ehr is not None or not parts
        if ehr and len(parts) <= MAX_ATTACHMENTS:
            try:
                for part in parts:
                    fetched[part.url] = await ehr.attachment(part.url, part.content_type)
            except EhrError as error:
                log.warning("A report's attachment was not fetched: %s", error)
                settled = isinstance(error, OutOfBoundsError) or error.status in GONE
        loop = asyncio.get_running_loop()
        reading = await loop.run_in_executor(self._thread, read_document, document, fetched)
        parsed = Parsed(reading, settled)
        return self._keep(key, parsed) if len(fetched) == len(document.urls) else parsed

    def _keep(self, key: Key, parsed: Parsed) -> Parsed:
        self._kept[key] = parsed
        if len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        return parsed
