"""Assesses a chart with its corrections and records that: the step that hooks and pages share."""

import datetime as dt

from msgspec import Struct
from msgspec.structs import replace

from cds_service.config import Site
from cds_service.hooks.drafts import timed
from cds_service.ledger import Book
from scoring.assess import assess
from scoring.assessment import Assessment
from scoring.care import Care
from scoring.chart import Chart

# A scan of this morning in New Zealand is dated tomorrow by a clock in UTC.
_EARLIEST_ZONE = dt.timezone(dt.timedelta(hours=14))


class Recorded(Struct, frozen=True):
    """`ids` are the ledger's, by nodule.

    After an incomplete read it may be the last complete assessment, `stale` since that date.
    """

    assessment: Assessment
    ids: dict[str, str]
    stale: dt.date | None = None


def latest_day(now: dt.datetime) -> dt.date:
    """The latest date that it is anywhere."""
    return now.astimezone(_EARLIEST_ZONE).date()


def timed_care(care: Care, site: Site, now: dt.datetime) -> Care:
    if not care.orders:
        return care
    return replace(care, orders=tuple(timed(it, site, now.date()) for it in care.orders))


def assess_and_record(
    book: Book, chart: Chart, site: Site, now: dt.datetime, encounter: str | None = None
) -> Recorded:
    corrections = book.corrections()
    assessment = assess(chart, corrections, site.policy, latest_day(now))
    ids = book.record_assessment(
        chart,
        corrections,
        site.policy,
        assessment,
        terminology_version=site.terminology.version,
        write_back="off" if site.silent else site.write_back,
        now=now,
        encounter=encounter,
    )
    last = None if assessment.complete else book.last_complete()
    if last and last.assessment.nodules and not _has_news(assessment, last.assessment):
        return Recorded(last.assessment, last.ids, last.recorded_at.date())
    return Recorded(assessment, ids)


def _has_news(partial: Assessment, last: Assessment) -> bool:
    """A scan that the last complete read never saw must not be hidden behind it."""
    seen = max(it.scanned or dt.date.min for it in last.nodules)
    return any(it.scanned and it.scanned > seen for it in partial.nodules)
