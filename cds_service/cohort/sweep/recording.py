"""A swept patient in the site's ledger, where clinicians' corrections and overrides count."""

import datetime as dt

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select

from cds_service.assessing import Recorded, assess_and_record, timed_care
from cds_service.cohort.sweep.charts import Read
from cds_service.config import Site
from cds_service.ledger import Book
from cds_service.ledger.records import Access, decode_summary
from cds_service.ledger.retention import AUDITS
from cds_service.ledger.schema import chains, records, to_micros
from cds_service.worklist.index import refresh
from cds_service.worklist.tracking import track
from mappings.worklist import Row, rows_of
from scoring.assess import assess
from scoring.follow_up import follow_up

ACTION = "sweep"
ACTOR = "Device/nodule-cds"
_DETAIL = "The chart was read from the export of "

_ACCESSES = select(records.c.summary).where(
    records.c.chain == bindparam("chain"),
    records.c.kind == "access",
    records.c.at >= bindparam("since"),
)


class Swept(Struct, frozen=True):
    """With `outdated`, the ledger has seen the chart since the export, and nothing was recorded."""

    rows: list[Row]
    outdated: bool = False


def known_patients(connection: Connection, site: str) -> list[str]:
    """A clinician may have added a nodule to their chart, or the chart may have lost one."""
    with_nodule = select(records.c.chain).where(
        records.c.site == site, records.c.kind.in_(("assessment", "correction"))
    )
    return list(connection.scalars(select(chains.c.patient).where(chains.c.id.in_(with_nodule))))


def record(
    book: Book, read: Read, site: Site, now: dt.datetime, taken: dt.datetime, *, live: bool = False
) -> Swept:
    """The one place where a swept patient is recorded. Doing so again adds nothing.

    The export was `taken` at that time. A `live` chart was read from the server just now.
    """
    detail = f"{_DETAIL}{taken.astimezone(dt.UTC):%Y-%m-%d %H:%M:%S} UTC"
    found = book.chain.cursor.rows(_ACCESSES, chain=book.chain.id, since=to_micros(taken))
    accesses: list[Access] = [decode_summary("access", summary) for (summary,) in found]
    reads = [it for it in accesses if it.action not in AUDITS]
    newer = any(it.action != ACTION or (it.detail or "") > detail for it in reads)
    if newer and not live and (last := book.last_complete()):
        # An older chart must not supersede a newer one. The orders may have changed as well.
        read = replace(read, care=replace(read.care, complete=False))
        return Swept(_rows(book, Recorded(last.assessment, last.ids), read, site, now), True)

    recorded = assess_and_record(book, read.chart, site, now)
    if track(book, recorded, timed_care(read.care, site, now), read.patient, now):
        refresh(book, site, now)
    if not any(it.detail == detail for it in accesses):
        outcome = "incomplete" if read.chart.unread else "ok"
        book.record_access(ACTOR, ACTION, outcome, now, detail=detail)
    return Swept(_rows(book, recorded, read, site, now))


def look_back(book: Book, read: Read, site: Site, as_of: dt.date) -> Swept:
    """The rows of another day. The ledger holds what stands today, so they are not recorded."""
    assessment = assess(read.chart, book.corrections(), site.policy, as_of)
    now = dt.datetime.combine(as_of, dt.time.max, dt.UTC)
    return Swept(_rows(book, Recorded(assessment, {}), read, site, now))


def _rows(book: Book, recorded: Recorded, read: Read, site: Site, now: dt.datetime) -> list[Row]:
    care = timed_care(read.care, site, now)
    shown = [it for it in book.shown() if it.at <= now]
    statuses = follow_up(recorded.assessment, care, shown, now, site.policy)
    return rows_of(recorded.assessment, statuses, care, now.date(), stale=recorded.stale)
