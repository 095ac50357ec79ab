"""Finds records that were edited, added or removed behind the ledger's back.

The hashes have no secret, so whoever can write to the database can also rewrite a whole chain.
Only heads that were exported and kept elsewhere show that.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from msgspec import Struct
from sqlalchemy import Connection, Row, exists, select

from cds_service.ledger.chain import Record, first_hash
from cds_service.ledger.records import Erasure, decode_summary
from cds_service.ledger.schema import chains, records, risks
from cds_service.ledger.search import RISK_OF_RECORD

_CHAINS_AT_ONCE = 1000


class Head(Struct, frozen=True):
    """The end of one chain. `name` is a hash of the site and the patient's id."""

    chain: int
    name: str
    length: int
    hash: str


class Fault(Struct, frozen=True):
    """`chain` is an id of the table `chains`, and `seq` is where the trouble starts."""

    chain: int
    seq: int | None
    problem: str


def heads(connection: Connection) -> Iterator[Head]:
    for chain in _chains(connection):
        if chain.length:
            yield Head(chain.id, first_hash(chain.site, chain.patient), chain.length, chain.head)


def verify(connection: Connection, exported: Iterable[Head] = ()) -> Iterator[Fault]:
    """Yields nothing for an intact ledger. Give it a snapshot, and the service can keep running."""
    for chain in _chains(connection):
        if fault := _check_chain(connection, chain):
            yield fault
    strays = select(records.c.chain).where(~exists().where(chains.c.id == records.c.chain))
    for chain_id in connection.scalars(strays.distinct()).all():
        yield Fault(chain_id, None, "there are records of a chain that is not listed")
    assessed = exists().where(records.c.kind == "assessment", RISK_OF_RECORD)
    for row in connection.execute(select(risks.c.chain, risks.c.seq).where(~assessed).distinct()):
        yield Fault(row.chain, row.seq, "there are search rows without an assessment")
    yield from _check_heads(connection, exported)


def _chains(connection: Connection) -> Iterator[Row[*tuple[Any, ...]]]:
    query = select(chains).order_by(chains.c.id).limit(_CHAINS_AT_ONCE)
    rows = connection.execute(query).all()
    while rows:
        yield from rows
        rows = connection.execute(query.where(chains.c.id > rows[-1].id)).all()


def _check_chain(connection: Connection, chain: Row[*tuple[Any, ...]]) -> Fault | None:
    length, head = 0, first_hash(chain.site, chain.patient)
    query = select(records).where(records.c.chain == chain.id).order_by(records.c.seq)
    with connection.execute(query) as rows:
        for record in map(Record._make, rows):
            length += 1
            if record.seq != length:
                return Fault(chain.id, length, "a record is missing or repeated")
            if not _follows(record, head):
                return Fault(chain.id, length, "a record has been changed")
            if record.kind == "assessment" and not _is_searchable(connection, record):
                return Fault(chain.id, length, "an assessment's search rows have been changed")
            head = record.hash
    if (length, head) != (chain.length, chain.head):
        return Fault(chain.id, length + 1, "the chain does not end at its head")
    return None


def _follows(record: Record, previous: str) -> bool:
    try:
        return record.hash == record.hash_after(previous)
    except AttributeError:  # SQLite lets an edit put a number or bytes in place of the body.
        return False


def _is_searchable(connection: Connection, record: Record) -> bool:
    place = (risks.c[it] == getattr(record, it) for it in ("site", "at", "chain", "seq"))
    query = select(risks.c.model, risks.c.low, risks.c.high, risks.c.band).where(*place)
    found = {tuple(row) for row in connection.execute(query)}
    return found == set(decode_summary(record.kind, record.summary).risks)


def _check_heads(connection: Connection, exported: Iterable[Head]) -> Iterator[Fault]:
    """A chain may have grown since, or have been removed by retention, which leaves a record."""

    @cache
    def erased() -> dict[str, Erasure]:
        query = select(records.c.summary).where(records.c.kind == "erasure")
        erasures = (decode_summary("erasure", it) for it in connection.scalars(query))
        return {it.chain: it for it in sorted(erasures, key=lambda it: it.length)}

    for head in exported:
        place = (records.c.chain == head.chain, records.c.seq == head.length)
        if connection.scalar(select(records.c.hash).where(*place)) != head.hash:
            erasure = erased().get(head.name)
            if erasure is None or erasure.length < head.length:
                yield Fault(head.chain, head.length, "an exported head is no longer in its chain")
