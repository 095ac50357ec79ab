"""Removes whole patients, since part of a chain cannot go without breaking the rest."""

import datetime as dt

from sqlalchemy import ColumnElement, Connection, delete, exists, or_, select

from cds_service.ledger.chain import NO_PATIENT, Chain, first_hash
from cds_service.ledger.database import Database
from cds_service.ledger.records import Assessed, Erasure
from cds_service.ledger.schema import chains, outbox, records, risks, to_micros
from cds_service.ledger.statements import Cursor
from cds_service.ledger.worklist import worklist

# The actions of those who inspect the ledger. Their looks are not care, and keep no patient in it.
AUDITS = ("read", "search", "export", "story", "replay", "outbox", "validate", "worklist")
_IS_AUDIT = (records.c.kind == "access") & or_(
    *(records.c.summary.startswith(f'{{"action":"{it}",') for it in AUDITS)
)


def expired(connection: Connection, site: str, before: dt.datetime) -> list[str]:
    """The patients with no record since `before` but an auditor's, and nothing in the outbox."""
    query = select(chains.c.patient).where(chains.c.site == site, chains.c.patient != NO_PATIENT)
    return list(connection.scalars(query.where(_is_idle(before)).order_by(chains.c.id)))


def purge(database: Database, site: str, before: dt.datetime, user: str, now: dt.datetime) -> int:
    """Erases the expired patients, each in a short transaction. Says how many."""
    with database.snapshot() as connection:
        patients = expired(connection, site, before)
    return sum(erase(database, site, it, user, now, unless_since=before) for it in patients)


def erase(
    database: Database,
    site: str,
    patient: str,
    user: str,
    now: dt.datetime,
    *,
    unless_since: dt.datetime | None = None,
) -> bool:
    """Whether there was a chain to erase. The site's own chain keeps its last hash."""
    named = (chains.c.site == site, chains.c.patient == patient, chains.c.patient != NO_PATIENT)
    with database.transaction() as connection:
        if connection.scalar(select(chains.c.id).where(*named).with_for_update()) is None:
            return False
        # Asked only now that the patient is locked: a call may have come since they were listed.
        idle = [_is_idle(unless_since)] if unless_since else []
        if connection.scalar(select(chains.c.id).where(*named, *idle)) is None:
            return False
        cursor = Cursor(connection.connection.cursor(), connection.dialect)
        chain, log = Chain(cursor, site, patient), Chain(cursor, site, NO_PATIENT)
        log.append(Erasure(first_hash(site, patient), chain.length, chain.head), now, actor=user)
        log.save()
        for at in {entry.at for entry in chain.entries(Assessed)}:
            place = (risks.c.site == site, risks.c.at == at, risks.c.chain == chain.id)
            connection.execute(delete(risks).where(*place))
        connection.execute(delete(records).where(records.c.chain == chain.id))
        connection.execute(delete(outbox).where(outbox.c.chain == chain.id))
        connection.execute(delete(worklist).where(worklist.c.chain == chain.id))
        connection.execute(delete(chains).where(chains.c.id == chain.id))
    return True


def _is_idle(before: dt.datetime) -> ColumnElement[bool]:
    since = records.c.at >= to_micros(before)
    recent = exists().where(records.c.chain == chains.c.id, since, ~_IS_AUDIT)
    return ~recent & ~exists().where(outbox.c.chain == chains.c.id)
