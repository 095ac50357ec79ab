"""One patient's hash chain: locking it, reading it and adding to it."""

import datetime as dt
import hashlib
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from sqlalchemy import bindparam, or_, select, text, update

from cds_service.ledger.records import KINDS, SUMMARIES, decode_body, decode_summary
from cds_service.ledger.schema import chains, records, to_micros
from cds_service.ledger.statements import Cursor, Row

S = TypeVar("S", bound=Struct)

# The chain for what concerns a site but no one patient, such as an auditor's search.
NO_PATIENT = ""

_LOCK = (
    select(chains.c.id, chains.c.length, chains.c.head)
    .where(chains.c.site == bindparam("site"), chains.c.patient == bindparam("patient"))
    .with_for_update()
)
_START = text(
    "INSERT INTO chains (site, patient, length, head) VALUES (:site, :patient, 0, :head)"
    " ON CONFLICT DO NOTHING"
)
_ADVANCE = (
    update(chains)
    .where(chains.c.id == bindparam("chain"))
    .values(length=bindparam("length"), head=bindparam("head"))
)
_IN_CHAIN = records.c.chain == bindparam("chain")
# These are most of a chain, and no decision depends on them.
_NOT_READ = ("access", "reminder", "erasure")
_HISTORY = select(records.c.seq, records.c.kind, records.c.at, records.c.summary).where(
    _IN_CHAIN, or_(*(records.c.kind == it for it in SUMMARIES if it not in _NOT_READ))
)
_SUMMARY = select(records.c.summary).where(
    _IN_CHAIN, records.c.kind == bindparam("kind"), records.c.key == bindparam("key")
)
_BODY = select(records.c.body).where(
    _IN_CHAIN, records.c.kind == bindparam("kind"), records.c.seq == bindparam("seq")
)


class Record(NamedTuple):
    """A row of `records`."""

    chain: int
    kind: str
    seq: int
    site: str
    at: int
    key: str | None
    actor: str | None
    summary: str
    hash: str
    body: str | None

    def hash_after(self, previous: str) -> str:
        return _hash(previous, self[1:8], (self.body or "").encode())


def _hash(previous: str, columns: Row, body: bytes) -> str:
    """Covers the columns from `kind` to `summary`, and the body. The first hash names the chain."""
    return hashlib.sha256(msgspec.json.encode((previous, *columns)) + body).hexdigest()


def first_hash(site: str, patient: str) -> str:
    """Ties a chain to its patient, and names it where the patient's id should not appear."""
    return hashlib.sha256(msgspec.json.encode((site, patient))).hexdigest()


class Entry(Struct, gc=False):
    seq: int
    at: int
    summary: Any


class Chain:
    """Holds the patient's lock until the transaction ends. Nothing is stored before `save`."""

    def __init__(self, cursor: Cursor, site: str, patient: str) -> None:
        self.cursor, self.site, self.patient = cursor, site, patient
        while not (found := cursor.rows(_LOCK, site=site, patient=patient)):
            cursor.run(_START, site=site, patient=patient, head=first_hash(site, patient))
        self.id: int = found[0][0]
        self.length: int = found[0][1]
        self.head: str = found[0][2]
        self._added: list[Record] = []
        self._entries: dict[str, list[Entry]] | None = None if self.length else {}

    def entries(self, summary: type[Struct]) -> list[Entry]:
        """The records of one kind, oldest first, with those not yet saved."""
        if self._entries is None:
            rows = sorted(self.cursor.rows(_HISTORY, chain=self.id))
            rows += [(it.seq, it.kind, it.at, it.summary) for it in self._added]
            self._entries = {}
            for seq, kind, at, content in rows:
                entry = Entry(seq, at, decode_summary(kind, content))
                self._entries.setdefault(kind, []).append(entry)
        return self._entries.get(KINDS[summary], [])

    def all(self, summary: type[S]) -> list[S]:
        entries = self.entries(summary)
        return [entry.summary for entry in entries] if entries else []

    def named(self, summary: type[S], key: str) -> list[S]:
        """The saved record with this key, if the chain has one. For kinds that `all` omits."""
        kind = KINDS[summary]
        rows = self.cursor.rows(_SUMMARY, chain=self.id, kind=kind, key=key)
        return [decode_summary(kind, content) for (content,) in rows]

    def body(self, summary: type[Struct], seq: int) -> Any:
        kind = KINDS[summary]
        unsaved = [(it.body,) for it in self._added if it.seq == seq]
        [(body,)] = unsaved or self.cursor.rows(_BODY, chain=self.id, kind=kind, seq=seq)
        return decode_body(kind, body)

    def append(
        self,
        summary: Struct,
        now: dt.datetime,
        *,
        key: str | None = None,
        actor: str | None = None,
        body: Struct | None = None,
    ) -> Record:
        kind, seq, at = KINDS[type(summary)], self.length + 1, to_micros(now)
        actor = actor and actor.replace("\0", "\ufffd")  # PostgreSQL's text cannot hold NUL.
        columns = (kind, seq, self.site, at, key, actor, msgspec.json.encode(summary).decode())
        content = b"" if body is None else msgspec.json.encode(body)
        self.length, self.head = seq, _hash(self.head, columns, content)
        record = Record(self.id, *columns, self.head, content.decode() or None)
        self._added.append(record)
        if self._entries is not None:
            self._entries.setdefault(kind, []).append(Entry(seq, at, summary))
        return record

    def save(self) -> None:
        if self._added:
            self.cursor.insert(records, self._added)
            self.cursor.run(_ADVANCE, chain=self.id, length=self.length, head=self.head)
            self._added = []
