"""One patient's chart, from the prefetch and the server, inside a deadline.

It goes in rounds: read what is at hand, then fetch at once all that this shows to be missing.
Until a nodule is seen, only what could show one is fetched.
"""

import asyncio
import datetime as dt
import logging
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import chain

from msgspec import Raw, Struct
from msgspec.structs import replace

from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError
from cds_service.ehr.reports import GONE, Parsed, Reports, inline_size, key_of
from cds_service.ehr.searches import site_searches
from cds_service.errors import RefusalError
from cds_service.monitoring import metrics
from cds_service.serving.admission import shed
from mappings.fhir.bundle import Page, read_page
from mappings.fhir.documents import Document
from mappings.fhir.heads import Head, json_of
from mappings.fhir.reader import Record
from mappings.fhir.searches import Search
from scoring.care import Care
from scoring.chart import Chart, Topic

RESERVE_SECONDS = 0.1  # of the deadline, for scoring, the ledger and the reply
STRAGGLER_SECONDS = 0.04  # how long a round waits for the rest, once one reply has come
MAX_QUEUED_SHARE = 0.2  # of the time to fetch: a chart takes two or three rounds
MAX_REFERENCES = 100
MAX_INLINE_CHARS = 16_000  # of reports that one call parses on the event loop
MAX_UNMAPPED = 1_000
MAX_CODE_CHARS = 200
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
    patient: Raw | bytes | None = None

    @property
    def may_hide_nodule(self) -> bool:
        """Whether something that could describe a nodule went unread."""
        return not NODULE_TOPICS.isdisjoint(self.chart.unread)


class _SiteState:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.searches = site_searches(site)
        self.reports = Reports()
        self.unmapped = Counter[tuple[str, str]]()

    def count(self, gathered: Gathered) -> None:
        site, chart = self.site.id, gathered.chart
        metrics.of(metrics.charts, site, "incomplete" if chart.unread else "complete").inc()
        if chart.unread_reports:
            metrics.of(metrics.unread_reports, site).inc(len(chart.unread_reports))
        self._count_unmapped(gathered.record)

    def _count_unmapped(self, record: Record) -> None:
        """A display or an uncoded text is left out, since it can say anything about a patient."""
        for code, count in record.unmapped.items():
            metrics.of(metrics.unmapped_codes, self.site.id).inc(count)
            key = code.system[:MAX_CODE_CHARS], code.code[:MAX_CODE_CHARS]
            if key in self.unmapped or len(self.unmapped) < MAX_UNMAPPED:
                self.unmapped[key] += count


class Gatherer:
    """One for the service. It holds each site's parsed reports and unmapped codes."""

    def __init__(self) -> None:
        self._states: dict[str, _SiteState] = {}

    async def gather(
        self,
        patient_id: str,
        prefetch: Mapping[str, Raw] | None,
        ehr: Ehr | None,
        site: Site,
        *,
        as_of: dt.date,
        deadline: float,
        known_nodule: bool = False,
    ) -> Gathered:
        """`deadline` is the `time.monotonic()` by which the caller must have answered.

        With `known_nodule`, everything is fetched whatever the chart shows.
        Raises a 400 if the prefetch is about another patient, a 413 for a chart past the site's
        limit of findings, and a 503 if the site's connections are too busy to read it in time.
        """
        state = self._state(site)
        call = _Call(state, patient_id, prefetch or {}, ehr, as_of, known_nodule)
        gathered = call.read()
        if gathered.record.foreign:
            raise RefusalError(400, "prefetch holds another patient's resources")
        stop = deadline - RESERVE_SECONDS
        try:
            while await call.fetch(gathered.record, stop):
                gathered = call.read()
        finally:
            call.abandon()
        state.count(gathered)
        return gathered

    def unmapped(self, site: Site) -> list[tuple[str, str, int]]:
        """System, code and times seen, most frequent first. Uncoded text has an empty code."""
        return [(*key, count) for key, count in self._state(site).unmapped.most_common()]

    async def drain(self) -> None:
        """Wait for the reports that are being finished in the background."""
        for state in list(self._states.values()):
            await state.reports.drain()

    async def aclose(self) -> None:
        for state in self._states.values():
            await state.reports.aclose()

    def _state(self, site: Site) -> _SiteState:
        if site.id not in self._states:
            self._states[site.id] = _SiteState(site)
        return self._states[site.id]


class _Found:
    """What one search has given so far."""

    def __init__(self, search: Search, page: Page) -> None:
        self.search = search
        self.resources = list(page.entries)
        self.caveat = page.caveat
        if page.state == "read" and page.entries and not self._fits():
            page = Page("absent")  # someone typed another search under this key
        self.next = page.next
        self.complete = page.state == "read" and not page.next
        self.failed = page.state == "failed"
        self.asked = False

    def _fits(self) -> bool:
        kind = self.search.resource_type
        return any(isinstance(it, Head) and it.resource_type == kind for it in self.resources)

    def is_mixed(self, patient_id: str) -> bool:
        heads = (it for it in self.resources if isinstance(it, Head))
        return any(head.owner() not in (None, patient_id) for head in heads)


class _Call:
    def __init__(
        self,
        state: _SiteState,
        patient_id: str,
        prefetch: Mapping[str, Raw],
        ehr: Ehr | None,
        as_of: dt.date,
        known_nodule: bool,
    ) -> None:
        self._state = state
        self._patient_id = patient_id
        self._ehr = ehr
        self._as_of = as_of
        self._has_nodule = known_nodule
        self._found = {
            key: _Found(search, read_page(prefetch.get(key)))
            for key, search in state.searches.items()
        }
        strays = (read_page(value) for key, value in prefetch.items() if key not in self._found)
        self._others: list[Head | Raw | bytes] = [it for page in strays for it in page.entries]
        if self._others and not self._found["patient"].complete:
            self._take_stray_patient()
        self._asked_references: set[str] = set()
        self._gone_references: set[str] = set()
        self._parsed: dict[str, Parsed] = {}
        self._started: set[str] = set()
        self._reports: dict[str, asyncio.Task[Parsed]] = {}
        self._requests: set[asyncio.Task[None]] = set()
        self._inline_room = MAX_INLINE_CHARS
        self._has_queued = False

    def _take_stray_patient(self) -> None:
        """Unlike a search's results, the Patient is whole under whatever key it came."""
        for it in self._others:
            if isinstance(it, Head) and (it.resource_type, it.id) == ("Patient", self._patient_id):
                self._found["patient"] = _Found(self._found["patient"].search, Page("read", (it,)))

    def read(self) -> Gathered:
        """The chart as far as it has arrived."""
        found = self._found.values()
        resources = chain(*[it.resources for it in found], self._others)
        terminology = self._state.site.terminology
        record = Record(self._patient_id, resources, as_of=self._as_of, terminology=terminology)
        parsed = {it.key: text for it in record.documents() if (text := self._at_hand(it))}
        chart = record.chart(readings={key: it.reading for key, it in parsed.items()})
        self._check_size(chart)
        self._has_nodule |= bool(chart.findings or chart.unread_reports)

        # Results under another id are a merged record or an ignored parameter: we cannot tell.
        mixed = [it for it in found if it.is_mixed(self._patient_id)] if record.foreign else []
        short = [it for it in found if not it.complete or it in mixed]
        unread = {*chart.unread}
        for it in short:
            if it.failed or self._needs(it.search.topics):
                unread.update(it.search.topics)
        for reference in self._missing(record):
            unread.update(self._topics_of(reference))
        if not all(it.settled for it in parsed.values()):
            unread.add("findings")
        own = self._found.get("patient")
        return Gathered(
            replace(chart, unread=tuple(sorted(unread))),
            record.care(complete=not any(it.search.care for it in short)),
            record,
            tuple(key for key, it in self._found.items() if it.caveat),
            json_of(own.resources[0]) if own and own.resources and own not in short else None,
        )

    async def fetch(self, record: Record, stop: float) -> bool:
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

    def abandon(self) -> None:
        """End the searches and reads that are still open. Reports go on, for the next call."""
        if late := sum(task.cancel() for task in self._requests):
            log.warning("Site %s: %d requests missed the deadline", self._state.site.id, late)

    def _check_size(self, chart: Chart) -> None:
        site = self._state.site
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
                raise shed(self._state.site.id, "ehr", 503, why)
            self._has_queued = True

    def _needs(self, topics: Iterable[Topic]) -> bool:
        return self._has_nodule or not NODULE_TOPICS.isdisjoint(topics)

    def _at_hand(self, document: Document) -> Parsed | None:
        if document.key not in self._parsed:
            reports, key = self._state.reports, key_of(document, self._patient_id, self._ehr)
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
        lacks = self._state.site.server.lacks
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
        holders = (
            it
            for it in self._found.values()
            if any(name in bytes(json_of(each)) for each in it.resources)
        )
        return {topic for it in holders for topic in it.search.topics} or {"findings"}

    def _start_reports(self, documents: list[Document]) -> None:
        for document in documents:
            if document.key not in self._parsed and document.key not in self._started:
                key = key_of(document, self._patient_id, self._ehr)
                if task := self._state.reports.start(key, document, self._ehr):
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
                found.resources += page.entries
                found.caveat |= page.caveat
        except EhrError as error:
            log.warning("Site %s: the search for %s failed: %s", self._state.site.id, key, error)
        else:
            found.complete = True

    async def _read(self, ehr: Ehr, reference: str) -> None:
        try:
            self._others.append(await ehr.read(reference))
        except EhrError as error:
            kind = reference.partition("/")[0]
            log.warning("Site %s: a read of %s failed: %s", self._state.site.id, kind, error)
            if error.status in GONE:
                self._gone_references.add(reference)
