"""What a patient's EHR is owed, and who may send it when.

What is owed follows from the history alone. The `outbox` table only schedules it, by patient, so
that one sender at a time sees to all of a patient's copies.
"""

import datetime as dt
import secrets
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection, bindparam, delete, func, select, text, update

from cds_service.ledger.chain import Chain
from cds_service.ledger.records import (
    Assessed,
    Delivery,
    Evaluation,
    EvaluationBody,
    Queued,
    Retirement,
)
from cds_service.ledger.schema import chains, from_micros, outbox, to_micros
from mappings.fhir.risk_assessment import Issued

NOTE, PROVENANCE = "note", "provenance"

# New work revives a dead letter, but neither shortens a wait nor breaks a lease.
_ENQUEUE = text(
    "INSERT INTO outbox (chain, site, queued_at, due_at, attempts, tried)"
    " VALUES (:chain, :site, :now, :now, 0, 0) ON CONFLICT (chain) DO UPDATE"
    " SET due_at = coalesce(outbox.due_at, excluded.due_at), attempts = 0"
)
_THIS = outbox.c.chain == bindparam("id")
_STATE = select(*outbox.c["due_at", "attempts", "tried", "error", "lease"]).where(_THIS)
_SCHEDULE = (
    update(outbox)
    .where(_THIS)
    .values({it: bindparam(it) for it in ("due_at", "attempts", "tried", "lease", "error")})
)
_CLOSE = delete(outbox).where(_THIS)


class Parcel(Struct, frozen=True):
    """One queued assessment: the `parts` still owed, and where the earlier ones were written."""

    issued: Issued
    queued: Queued
    parts: list[str]
    written: dict[str, str | None]


class Lease(Struct, frozen=True):
    """With `tried`, an earlier sender may have left copies that the ledger does not know of."""

    token: str
    attempts: int
    tried: bool
    parcels: list[Parcel]
    demands: int


class Retry(Struct, frozen=True):
    """When to send what is left: never, without `due_at`. `error` holds no patient data."""

    due_at: dt.datetime | None
    attempts: int = 0
    tried: bool = False
    error: str | None = None


class Waiting(Struct, frozen=True):
    """A patient in the outbox. A dead letter has no `due_at`."""

    patient: str
    queued_at: dt.datetime
    due_at: dt.datetime | None
    attempts: int
    error: str | None


def owed(chain: Chain) -> dict[Queued, list[str]]:
    """The parts to write or, for a retired assessment, to mark. Oldest first."""
    if not chain.entries(Queued):
        return {}
    states = {(it.assessment, it.part): it.state for it in chain.all(Delivery)}
    retired = {it.assessment for it in chain.all(Retirement)}
    found = {}
    for queued in {(it.assessment, it.mode): it for it in chain.all(Queued)}.values():
        name = queued.assessment
        copies = [NOTE] if queued.mode == "note" else list(queued.models)
        if name in retired:
            parts = [it for it in copies if states.get((name, it)) in (None, "written")]
        else:
            wanted = copies if queued.mode == "note" else [*copies, PROVENANCE]
            parts = [it for it in wanted if (name, it) not in states]
        if parts:
            found[queued] = parts
    return found


def enqueue(chain: Chain, now: dt.datetime) -> None:
    chain.cursor.run(_ENQUEUE, chain=chain.id, site=chain.site, now=to_micros(now))


def claim(chain: Chain, now: dt.datetime, until: dt.datetime) -> Lease | None:
    """Takes the patient's work if it is due. Should the sender die, it is due again at `until`."""
    for due_at, attempts, tried, error, holder in chain.cursor.rows(_STATE, id=chain.id):
        # New work is due even if it was queued by a replica whose clock is ahead of ours.
        if due_at is not None and (due_at <= to_micros(now) or not (error or holder)):
            parcels = [_parcel(chain, *it) for it in owed(chain).items()]
            lease = Lease(secrets.token_hex(8), attempts, bool(tried), parcels, _demands(chain))
            _schedule(chain, Retry(until, attempts, tried=True), lease.token)
            return lease
    return None


def release(
    chain: Chain, lease: Lease, deliveries: Sequence[Delivery], retry: Retry, now: dt.datetime
) -> bool:
    """Records what was done, and says whether anything is still owed."""
    for delivery in deliveries:
        if delivery not in chain.all(Delivery):
            chain.append(delivery, now)
    left = bool(owed(chain))
    leases = [row[-1] for row in chain.cursor.rows(_STATE, id=chain.id)]
    if leases != [lease.token]:  # The lease ran out, and the schedule is another sender's.
        if left:
            enqueue(chain, now)
    elif not left:
        chain.cursor.run(_CLOSE, id=chain.id)
    elif retry.due_at is None and _demands(chain) > lease.demands:
        _schedule(chain, replace(retry, due_at=now))  # What came meanwhile has had no attempt.
    else:
        _schedule(chain, retry)
    return left


def due(connection: Connection, site: str, now: dt.datetime, limit: int) -> list[str]:
    """The patients whose turn it is, the longest waiting first."""
    query = (
        select(chains.c.patient)
        .join_from(outbox, chains, chains.c.id == outbox.c.chain)
        .where(outbox.c.site == site, outbox.c.due_at <= to_micros(now))
    )
    return list(connection.scalars(query.order_by(outbox.c.due_at).limit(limit)))


def waiting(connection: Connection, site: str, *, dead_only: bool = False) -> list[Waiting]:
    query = (
        select(chains.c.patient, outbox)
        .join_from(outbox, chains, chains.c.id == outbox.c.chain)
        .where(outbox.c.site == site, *([outbox.c.due_at.is_(None)] if dead_only else []))
    )
    return [
        Waiting(
            row.patient,
            from_micros(row.queued_at),
            None if row.due_at is None else from_micros(row.due_at),
            row.attempts,
            row.error,
        )
        for row in connection.execute(query.order_by(outbox.c.queued_at))
    ]


def backlog(connection: Connection) -> dict[tuple[str, bool], tuple[int, dt.datetime]]:
    """By site and whether they are dead letters: how many patients, and since when."""
    groups = outbox.c.site, outbox.c.due_at.is_(None)
    query = select(*groups, func.count(), func.min(outbox.c.queued_at)).group_by(*groups)
    return {
        (site, bool(dead)): (count, from_micros(since))
        for site, dead, count, since in connection.execute(query)
    }


def retry_dead(
    connection: Connection, site: str, now: dt.datetime, patient: str | None = None
) -> int:
    """Gives a site's dead letters, or one patient's, a fresh set of attempts. Says how many."""
    revive = update(outbox).where(outbox.c.site == site, outbox.c.due_at.is_(None))
    if patient is not None:
        chain = select(chains.c.id).where(chains.c.site == site, chains.c.patient == patient)
        revive = revive.where(outbox.c.chain.in_(chain))
    return connection.execute(revive.values(due_at=to_micros(now), attempts=0)).rowcount


def _demands(chain: Chain) -> int:
    return len(chain.entries(Queued)) + len(chain.entries(Retirement))


def _schedule(chain: Chain, retry: Retry, lease: str | None = None) -> None:
    due_at = retry.due_at and to_micros(retry.due_at)
    state = {"attempts": retry.attempts, "tried": int(retry.tried), "error": retry.error}
    chain.cursor.run(_SCHEDULE, id=chain.id, due_at=due_at, lease=lease, **state)


def _parcel(chain: Chain, queued: Queued, parts: list[str]) -> Parcel:
    name = queued.assessment
    entry = next(it for it in chain.entries(Assessed) if it.summary.id == name)
    body: EvaluationBody = chain.body(Evaluation, entry.summary.evaluation)
    retired = next((it.why for it in chain.all(Retirement) if it.assessment == name), None)
    issued = entry.summary.issued(body, entry.at, retired)
    written = {
        it.part: it.location
        for it in chain.all(Delivery)
        if it.assessment == name and it.state == "written"
    }
    return Parcel(issued, queued, parts, written)
