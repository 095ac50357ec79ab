"""One patient's chart, from the prefetch and the server, inside a deadline.

It goes in rounds: read what is at hand, then fetch at once all that this shows to be missing.
Until a nodule is seen, only what could show one is fetched.
"""

import asyncio
import datetime as dt
import logging
import time
from collections.abc import Iterable, Mapping
from itertools import chain

from msgspec import Raw, Struct
from msgspec.structs import replace

from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError
from cds_service.ehr.reports import GONE, Parsed, Reports, inline_size, key_of
from cds_service.serving.admission import shed
from mappings.fhir.bundle import EMPTY, Bundle, Page, read_page
from mappings.fhir.documents import Document
from mappings.fhir.heads import TYPE_OF, Head, head_of
from mappings.fhir.reader import Record
from mappings.fhir.searches import Search
from scoring.care import Care
from scoring.chart import Chart, Topic

Prefetch = Mapping[str, Bundle | Raw]

STRAGGLER_SECONDS = 0.04  # how long a round waits for the rest, once one reply has come
MAX_QUEUED_SHARE = 0.2  # of the time to fetch: a chart takes two or three rounds
MAX_REFERENCES = 100
MAX_INLINE_CHARS = 16_000  # of reports that one call parses on the event loop
# A problem list can be the only place that names a nodule.
NODULE_TOPICS: frozenset[Topic] = frozenset({"findings", "conditions"})

log = logging.getLogger(__name__)


class Gathered(Struct, frozen=True):
    """Without a nodule, what was never asked for is not in `chart.unread`.

    `record` reads draft orders against this chart. `caveats` are the keys of the searches of
    which the server says that it may have held some results back. `patient` is the
    Patient resource, if it was read.
    """

    chart: Chart
    care: Care
    record: Record
    caveats: tuple[str, ...] = ()
    patient: Raw | None = None


class _Found:
    """What one search has given so far."""

    __slots__ = ("asked", "caveat", "complete", "failed", "heads", "next", "search")

    def __init__(self, search: Search, page: Page) -> None:
        self.search, self.heads, self.caveat = search, page.heads, page.caveat
        if page.heads and page.state == "read" and not self._fits():
            page = Page("absent")  # someone typed another search under this key
        self.next = page.next
        self.complete = page.state == "read" and not page.next
        self.failed = page.state == "failed"
        self.asked = False

    def _fits(self) -> bool:
        return self.search.resource_type in map(TYPE_OF, self.heads)

    def is_mixed(self, patient_id: str) -> bool:
        return any(head.owner() not in (None, patient_id) for head in self.heads)


class Rounds:
    """It `has_all` if its last `read` left nothing to fetch."""

    def __init__(
        self,
        site: Site,
        searches: Mapping[str, Search],
        reports: Reports,
        patient_id: str,
        prefetch: Prefetch,
        ehr: Ehr | None,
        as_of: dt.date,
        known_nodule: bool,
    ) -> None:
        self._site, self._site_reports = site, reports
        self._patient_id, self._ehr, self._as_of = patient_id, ehr, as_of
        self._has_nodule = known_nodule
        self.has_all = False
        self._found = {
            key: _Found(search, page)
            for key, search in searches.items()
            if (page := read_page(prefetch.get(key))) is not EMPTY
        }
        self._others: list[Head] = []
        if not prefetch.keys() <= searches.keys():
            self._take_strays([it for key, it in prefetch.items() if key not in searches])
        self._asked_references: set[str] = set()
        self._gone_references: set[str] = set()
        self._parsed: dict[str, Parsed] = {}
        self._started: set[str] = set()
        self._reports: dict[str, asyncio.Task[Parsed]] = {}
        self._requests: set[asyncio.Task[None]] = set()
        self._inline_room = MAX_INLINE_CHARS
        self._has_queued = False

    def _take_strays(self, values: list[Bundle | Raw]) -> None:
        """Unlike a search's results, the Patient is whole under whatever key it came."""
        self._others += [it for value in values for it in read_page(value).heads]
        if (own := self._found.get("patient")) and not own.complete:
            for it in self._others:
                if (it.resource_type, it.id) == ("Patient", self._patient_id):
                    self._found["patient"] = _Found(own.search, Page("read", (it,)))

    def read(self) -> Gathered:
        """The chart as far as it has arrived."""
        found = self._found.values()
        heads = chain(*[it.heads for it in found], self._others)
        record = Record(
            self._patient_id, heads, as_of=self._as_of, terminology=self._site.terminology
        )
        readings, is_parsed, is_settled = {}, True, True
        for document in record.documents():
            if parsed := self._at_hand(document):
                readings[document.key] = parsed.reading
                is_settled &= parsed.settled
            else:
                is_parsed = False
        chart = record.chart(readings=readings)
        self._check_size(chart)
        self._has_nodule |= bool(chart.findings or chart.unread_reports)

        # Results under another id are a merged record or an ignored parameter: we cannot tell.
        mixed = [it for it in found if it.is_mixed(self._patient_id)] if record.foreign else []
        short = [it for it in found if not it.complete or it in mixed]
        missing = self._missing(record)
        self.has_all = is_parsed and not short and not missing
        unread: set[Topic] = set() if is_settled else {"findings"}
        for it in short:
            if it.failed or self._needs(it.search.topics):
                unread.update(it.search.topics)
        for reference in missing:
            unread.update(self._topics_of(reference))
        own = self._found.get("patient")
        return Gathered(
            replace(chart, unread=tuple(sorted({*unread, *chart.unread}))) if unread else chart,
            record.care(complete=not (short and any(it.search.care for it in short))),
            record,
            tuple([key for key, it in self._found.items() if it.caveat]),
            own.heads[0].whole if own and own.heads and own not in short else None,
        )

    async def finish(self, gathered: Gathered, stop: float) -> Gathered:
        """Searches and reads that are still open at `stop` end. Reports go on, for a later call."""
        try:
            while await self._fetch(gathered.record, stop):
                gathered = self.read()
        finally:
            if late := sum(task.cancel() for task in self._requests):
                log.warning("Site %s: %d requests missed the deadline", self._site.id, late)
        return gathered

    async def _fetch(self, record: Record, stop: float) -> bool:
        """One round of fetching what `record` lacks. False if there is no work or no time left."""
        self._start_reports(record.documents())
        if time.monotonic() >= stop:
            return False
        if self._ehr:
            self._start_requests(self._ehr, record)
            self._check_queue(self._ehr, stop)
        tasks = [*self._reports.values(), *self._requests]
        if not tasks:
            return False
        first = asyncio.FIRST_COMPLETED
        await asyncio.wait(tasks, timeout=stop - time.monotonic(), return_when=first)
        # A slow request goes on into the next round, and does not hold that round up.
        await asyncio.wait(tasks, timeout=min(stop - time.monotonic(), STRAGGLER_SECONDS))
        for task in [it for it in self._requests if it.done()]:
            self._requests.remove(task)
            task.result()  # a fault of ours must not pass for the server's
        for key in [key for key, it in self._reports.items() if it.done()]:
            self._parsed[key] = self._reports.pop(key).result()
        return True

    def _check_size(self, chart: Chart) -> None:
        site = self._site
        if len(chart.findings) > site.limits.findings:
            raise shed(
                site.id,
                "findings",
                413,
                f"The chart was not assessed: it has more than {site.limits.findings:,} nodule "
                "findings (`limits.findings`). Review this patient's nodules without this service.",
            )

    def _check_queue(self, ehr: Ehr, stop: float) -> None:
        """Only before the first requests leave: a chart that is half read is worth finishing."""
        if self._requests and not self._has_queued:
            if ehr.wait_seconds > (stop - time.monotonic()) * MAX_QUEUED_SHARE:
                for task in self._requests:
                    task.cancel()
                self._requests.clear()
                why = "Too many requests are waiting for the EHR (`server.connections`)"
                raise shed(self._site.id, "ehr", 503, why)
            self._has_queued = True

    def _needs(self, topics: Iterable[Topic]) -> bool:
        return self._has_nodule or not NODULE_TOPICS.isdisjoint(topics)

    def _at_hand(self, document: Document) -> Parsed | None:
        if document.key not in self._parsed:
            reports, key = self._site_reports, key_of(document, self._patient_id, self._ehr)
            parsed = reports.kept(key)
            if parsed is None:
                size = inline_size(document)
                if size is None or size > self._inline_room:
                    return None
                self._inline_room -= size
                parsed = reports.parse_now(key, document)
            self._parsed[document.key] = parsed
        return self._parsed[document.key]

    def _missing(self, record: Record) -> list[str]:
        """The references that we need and that the server may have."""
        lacks = self._site.server.lacks
        return [
            it
            for it in record.missing_references()
            if it not in self._gone_references
            and it.partition("/")[0] not in lacks
            and self._needs(self._topics_of(it))
        ]

    def _topics_of(self, reference: str) -> set[Topic]:
        """Those of the searches whose results refer to it."""
        if reference.startswith("ImagingStudy/"):
            return set()  # as for its search: a finding can be dated without it
        name = reference.encode()
        found = self._found.values()
        holders = (it for it in found if any(name in bytes(head.whole) for head in it.heads))
        return {topic for it in holders for topic in it.search.topics} or {"findings"}

    def _start_reports(self, documents: list[Document]) -> None:
        for document in documents:
            if document.key not in self._parsed and document.key not in self._started:
                key = key_of(document, self._patient_id, self._ehr)
                if task := self._site_reports.start(key, document, self._ehr):
                    self._started.add(document.key)
                    self._reports[document.key] = task

    def _start_requests(self, ehr: Ehr, record: Record) -> None:
        for key, found in self._found.items():
            if not found.complete and not found.asked and self._needs(found.search.topics):
                found.asked = True
                self._requests.add(asyncio.create_task(self._search(ehr, key, found)))
        for reference in self._missing(record):
            asked = self._asked_references
            if reference not in asked and len(asked) < MAX_REFERENCES:
                asked.add(reference)
                self._requests.add(asyncio.create_task(self._read(ehr, reference)))

    async def _search(self, ehr: Ehr, key: str, found: _Found) -> None:
        try:
            async for page in ehr.pages(found.search.query(self._patient_id), resume=found.next):
                found.heads = [*found.heads, *page.heads]
                found.caveat |= page.caveat
        except EhrError as error:
            log.warning("Site %s: the search for %s failed: %s", self._site.id, key, error)
        else:
            found.complete = True

    async def _read(self, ehr: Ehr, reference: str) -> None:
        try:
            self._others.append(head_of(Raw(await ehr.read(reference))))
        except EhrError as error:
            kind = reference.partition("/")[0]
            log.warning("Site %s: a read of %s failed: %s", self._site.id, kind, error)
            if error.status in GONE:
                self._gone_references.add(reference)
