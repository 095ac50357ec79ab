"""Keeps what the list is sorted, filtered and counted by in step with the entries.

A row says on which day `follow_up` will next give another answer. It is derived again from then.
"""

import asyncio
import datetime as dt
import hashlib
import time
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from typing import TypeVar

from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, select, union_all, update

from cds_service.config import Site
from cds_service.ledger import Book, Ledger
from cds_service.ledger.schema import chains
from cds_service.ledger.worklist import IS_ROW, worklist
from cds_service.worklist.days import first_day
from cds_service.worklist.entry import Entry, entry_of
from cds_service.worklist.timeliness import Step, steps_of
from mappings.worklist import priority

T = TypeVar("T")

WAIT_SECONDS = 15
# Hook calls share the ledger's writers, and must not queue behind many patients.
_AT_ONCE = 8
_MOST_STALE = 5000
_VERSION = version("nodule-cds")
_DERIVED = ("state", "rank", "owner", "step", "words", "on_time", "counted", "rules", "until")
_SAVE = update(worklist).where(IS_ROW).values({it: bindparam(it) for it in _DERIVED})
_VALIDITY = select(worklist.c.rules, worklist.c.until).where(IS_ROW)


def refresh(book: Book, site: Site, now: dt.datetime) -> None:
    """Derives the patient's row again if its time has come."""
    for rules, until in book.chain.cursor.rows(_VALIDITY, chain_id=book.chain.id):
        is_stale = rules != rules_of(site) or until <= now.toordinal()
        if is_stale and (entry := entry_of(book, site, now)):
            book.chain.cursor.run(_SAVE, chain_id=book.chain.id, **derived(entry, site))


async def catch_up(ledger: Ledger, site: Site, now: dt.datetime, seconds: float) -> bool:
    """Refreshes the site's stale rows for about that long. False if some are left."""
    stop, job = time.monotonic() + seconds, partial(refresh, site=site, now=now)
    while stale := await ledger.read(partial(_stale, site=site, now=now)):
        for start in range(0, len(stale), _AT_ONCE):
            if time.monotonic() > stop:
                return False
            await for_each(ledger, site, stale[start : start + _AT_ONCE], job)
    return True


async def for_each(
    ledger: Ledger, site: Site, patients: Sequence[str], job: Callable[[Book], T]
) -> list[T]:
    results: list[T] = []
    for start in range(0, len(patients), _AT_ONCE):
        some = patients[start : start + _AT_ONCE]
        jobs = (ledger.for_patient(site.id, it, job, timeout=WAIT_SECONDS) for it in some)
        results += await asyncio.gather(*jobs)
    return results


def rules_of(site: Site) -> str:
    """Another release, or other day limits, may give other states."""
    rules = f"{_VERSION} {replace(site.policy, models=())}"
    return hashlib.sha256(rules.encode()).hexdigest()[:8]


def derived(entry: Entry, site: Site) -> dict[str, object]:
    today, steps, contact = entry.now.date(), _steps(entry), entry.contact
    counted = [it for it in steps if it.counts(today)]
    statuses = entry.statuses_at(entry.now)
    changes = first_day(lambda at: entry.statuses_at(at) != statuses, today)
    turns = (day for it in steps for day in it.turning_days if day > today)
    step = None
    if entry.open:
        step = "ct" if all(it.status.wants_ct for it in entry.open) else "work-up"
    return {
        "state": entry.state,
        "rank": _rank(entry),
        "owner": entry.owner,
        "step": step,
        "words": folded(
            " ".join((contact.name, contact.details, entry.patient, *contact.clinicians))
        ),
        "on_time": sum(it.on_time for it in counted),
        "counted": len(counted),
        "rules": rules_of(site),
        "until": min((changes, *turns)).toordinal(),
    }


def folded(text: str) -> str:
    """Without case or accents, and short enough for an index."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(it for it in letters if it.isprintable() and not unicodedata.combining(it))[:500]


def _steps(entry: Entry) -> list[Step]:
    """None unless all was read: what was missed may be the step."""
    body = entry.latest
    if not (entry.read_on and body.assessment.complete) or body.assessment.unread_reports:
        return []
    return list(steps_of(body, [it.status for it in entry.lines], entry.care, entry.policy))


def _rank(entry: Entry) -> int:
    """The digits of `priority`, in one number."""
    if not entry.lines:
        return 10**15
    waits, kind, in_time, risk, due = priority(entry.lines[0].row)
    group = int(waits * 100 + kind * 10 + in_time)
    return (group * 10**5 + round((1 + risk) * 10**4)) * 10**7 + int(due)


def _stale(connection: Connection, site: Site, now: dt.datetime) -> list[str]:
    """Three ranges of one index, so that finding none costs nothing."""
    rules, ours = worklist.c.rules, rules_of(site)
    ranges = (rules < ours, rules > ours, (rules == ours) & (worklist.c.until <= now.toordinal()))
    patients = select(chains.c.patient).join_from(worklist, chains, chains.c.id == worklist.c.chain)
    query = union_all(*(patients.where(worklist.c.site == site.id, it) for it in ranges))
    return list(connection.scalars(query.limit(_MOST_STALE)))
