"""A sweep at a site. Tokens and the ledger stay in this process: workers see only files."""

import asyncio
import datetime as dt
import time
from contextlib import AsyncExitStack, aclosing, closing
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.structs import replace

from cds_service.assessing import latest_day
from cds_service.cohort.executor import Executor
from cds_service.cohort.sweep import recording
from cds_service.cohort.sweep.charts import Read, Reader
from cds_service.cohort.sweep.export import export
from cds_service.cohort.sweep.recording import Swept
from cds_service.cohort.sweep.results import Results, Trouble, failed, save_results
from cds_service.cohort.sweep.run import Export, Sweep
from cds_service.cohort.sweep.server import Connection, together
from cds_service.cohort.sweep.work import SweepError
from cds_service.config import ConfigError, Site, load_settings
from cds_service.ehr.gather import Gatherer
from cds_service.ehr.pools import Pools
from cds_service.ehr.searches import site_searches
from cds_service.errors import RefusalError
from cds_service.ledger import Book, Ledger, LedgerUnavailableError, outbox
from cds_service.writeback import WriteBack

LEDGER_SECONDS = 120
CHART_SECONDS = 600
# Patients under way. Their records share a commit, which the service's hooks must wait for.
AT_ONCE = 16


class Order(Struct, kw_only=True):
    """What is asked of a site's sweep. Without `files`, the site's server exports them."""

    site: Site
    database: str
    files: Export | None = None
    status_url: str | None = None
    as_of: dt.date | None = None
    write_back: bool = False


def order_for(config: Path, site_id: str, database: str | None, *, write_back: bool) -> Order:
    try:
        settings = load_settings(config)
    except ConfigError as error:
        raise SweepError(str(error)) from None
    sites = {it.id: it for it in settings.sites}
    if site_id not in sites:
        raise SweepError(f"{site_id} is no folder, and no site: the sites are {', '.join(sites)}")
    site = sites[site_id]
    if write_back and (site.write_back == "off" or site.silent or not site.backend):
        raise SweepError(
            f"site {site.id}: --write-back needs [sites.backend], a `write_back` mode, "
            "and a site that is not `silent`"
        )
    return Order(site=site, database=database or settings.database, write_back=write_back)


async def sweep_site(order: Order, executor: Executor, work: Path) -> tuple[Sweep, int]:
    """The finished sweep, and the number of patients whose write-back is still in the outbox."""
    try:
        return await _sweep_site(order, executor, work)
    except (ConfigError, LedgerUnavailableError) as error:
        raise SweepError(str(error)) from None


def _ledger(url: str) -> Ledger:
    try:
        return Ledger.open(url)
    except ValueError as error:
        raise SweepError(str(error)) from None


async def _sweep_site(order: Order, executor: Executor, work: Path) -> tuple[Sweep, int]:
    site = order.site if order.write_back else replace(order.site, write_back="off")
    async with AsyncExitStack() as stack:
        ledger = stack.enter_context(closing(_ledger(order.database)))
        if order.files and not site.backend:
            connection, files = None, order.files
        else:
            connection = await stack.enter_async_context(aclosing(Connection(site)))
            files = order.files or await export(connection, work, order.status_url)

        as_of = order.as_of or latest_day(dt.datetime.now(dt.UTC))
        reader = Reader(as_of, site.terminology, site_searches(site))
        terms = (site.id, order.database, site.policy, site.write_back, bool(order.as_of))
        sweep = Sweep(files, reader, executor, work, terms)
        sweep.find(await ledger.read(lambda it: recording.known_patients(it, site.id)))
        gatherer = await stack.enter_async_context(aclosing(Gatherer()))
        patients = _Patients(replace(order, site=site), ledger, connection, gatherer, files.taken)
        for number, reads in stack.enter_context(closing(sweep.read())):
            save_results(sweep.results, number, await patients.take(reads))
        return sweep, await _write_back(site, ledger) if order.write_back else 0


class _Patients:
    def __init__(
        self,
        order: Order,
        ledger: Ledger,
        connection: Connection | None,
        gatherer: Gatherer,
        taken: dt.datetime,
    ) -> None:
        self._site, self._as_of = order.site, order.as_of
        self._ledger, self._connection, self._gatherer = ledger, connection, gatherer
        self._taken = taken
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._fetching = asyncio.Semaphore(order.site.bulk.connections)

    async def take(self, reads: list[Read]) -> Results:
        results = Results()
        await together(self._take(read, results) for read in reads)
        results.troubles.sort(key=lambda it: it.patient)
        return results

    async def _take(self, read: Read, results: Results) -> None:
        try:
            async with self._slots:
                if read.found is not None:
                    read = await self._fetched(read, read.found, results) or read
                swept = await self._record(read)
                live = await self._fetched(read, {}, results) if swept.outdated else None
                if live:
                    read, swept = live, await self._record(live, live=True)
            results.add(read.chart, swept.rows)
            is_whole = read.care.complete and not read.chart.unread
            results.withheld += bool(self._connection) and not is_whole
        except LedgerUnavailableError:
            raise
        except Exception as error:
            results.add(failed(read.chart.patient, error), [])

    async def _fetched(
        self, read: Read, found: dict[str, list[bytes]], results: Results
    ) -> Read | None:
        """As a hook call would read the chart, if it were sent `found` as prefetch."""
        if self._connection is None:
            return None
        patient, ehr = read.chart.patient, self._connection.ehr
        prefetch = {key: _bundle(resources) for key, resources in found.items()}
        try:
            async with self._fetching:
                gathered = await self._gatherer.gather(
                    patient,
                    prefetch,
                    ehr,
                    self._site,
                    as_of=self._as_of or latest_day(dt.datetime.now(dt.UTC)),
                    deadline=time.monotonic() + CHART_SECONDS,
                    known_nodule=not read.chart.unread_reports or bool(read.chart.findings),
                )
        except RefusalError as error:
            results.troubles.append(Trouble(patient, "", f"Nothing was fetched: {error}"))
            return None
        return Read(gathered.chart, gathered.care, read.patient)

    async def _record(self, read: Read, *, live: bool = False) -> Swept:
        def job(book: Book) -> Swept:
            if self._as_of:
                return recording.look_back(book, read, self._site, self._as_of)
            now = dt.datetime.now(dt.UTC)
            return recording.record(book, read, self._site, now, self._taken, live=live)

        patient = read.chart.patient
        return await self._ledger.for_patient(self._site.id, patient, job, timeout=LEDGER_SECONDS)


def _bundle(resources: list[bytes]) -> Raw:
    entries = b",".join(b'{"resource":%b}' % it for it in resources)
    return Raw(b'{"resourceType":"Bundle","entry":[%b]}' % entries)


async def _write_back(site: Site, ledger: Ledger) -> int:
    """Gives each patient in the outbox one turn. The running service retries what is left."""
    waiting = await ledger.read(lambda it: outbox.waiting(it, site.id))
    async with (
        aclosing(Pools([site])) as pools,
        aclosing(WriteBack(ledger, [site], pools)) as sender,
    ):
        for start in range(0, len(waiting), site.bulk.connections):
            for each in waiting[start : start + site.bulk.connections]:
                if each.due_at:
                    sender.after_reply(site, each.patient, None)
            await sender.drain()
    return len(await ledger.read(lambda it: outbox.waiting(it, site.id)))
