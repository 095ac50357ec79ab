"""The ledger as the service uses it."""

# ruff: noqa: ASYNC109 (the writer must know the time allowed, to drop work that is too late)

import asyncio
import datetime as dt
import hashlib
import secrets
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self, TypeVar

import msgspec
from sqlalchemy import Connection, bindparam, delete, or_, select, text

from cds_service.ledger.book import Book
from cds_service.ledger.chain import Chain
from cds_service.ledger.database import READERS, Database
from cds_service.ledger.errors import LedgerUnavailableError
from cds_service.ledger.records import CARD_KINDS, Feedback, Outcome
from cds_service.ledger.schema import chains, jtis, probes, records, to_micros
from cds_service.ledger.statements import Cursor
from cds_service.ledger.writer import JobFailedError, Writer
from scoring.care import Reason

T = TypeVar("T")

# More than an assessment takes, so that a disk with room for the probe has room for a call.
_PROBE_BYTES = 64 * 1024
_JTI_SWEEP = dt.timedelta(minutes=1)
# A replica whose clock is behind ours must still find the ids that it takes to be unexpired.
_JTI_GRACE = dt.timedelta(minutes=5)

_CLAIM_JTI = text(
    "INSERT INTO jtis (digest, expires_at) VALUES (:digest, :expires_at) ON CONFLICT DO NOTHING"
)
_FORGET_JTIS = delete(jtis).where(jtis.c.expires_at < bindparam("before"))
_FORGET_PROBES = delete(probes).where(probes.c.at != bindparam("now"))
_CARD_PATIENT = (
    select(chains.c.patient)
    .join_from(records, chains, chains.c.id == records.c.chain)
    .where(records.c.key == bindparam("uuid"), or_(*(records.c.kind == it for it in CARD_KINDS)))
    .where(chains.c.site == bindparam("site"))
)


class Ledger:
    """Every method raises LedgerUnavailableError if the database fails it. Timeouts are seconds."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self._writer = Writer(database)
        self._readers = ThreadPoolExecutor(READERS, "ledger-reader")
        self._jtis_swept_at = dt.datetime.now(dt.UTC)

    @classmethod
    def open(cls, url: str) -> Self:
        """Creates the tables, or migrates them."""
        database = Database(url)
        try:
            database.migrate()
        except BaseException:
            database.engine.dispose()
            raise
        return cls(database)

    def close(self) -> None:
        self._writer.close()
        self._readers.shutdown(cancel_futures=True)  # A read outlives a caller who is cancelled.
        self.database.engine.dispose()

    async def for_patient(
        self, site_id: str, patient_id: str, job: Callable[[Book], T], *, timeout: float
    ) -> T:
        """Runs `job` on a writer thread, alone for this patient, and returns once it is durable."""
        deadline = time.monotonic() + timeout
        if "\0" in patient_id:
            raise ValueError("A patient's id cannot hold NUL")

        def work(cursor: Cursor) -> T:
            book = Book(Chain(cursor, site_id, patient_id))
            try:
                result = job(book)
                if time.monotonic() > deadline:  # Its card will not be shown, so do not say so.
                    raise LedgerUnavailableError("the database did not answer in time")
            except Exception as error:
                raise JobFailedError(error) from None
            book.save()
            return result

        return await self._writer.run(work, timeout)

    async def record_feedback(
        self,
        site_id: str,
        card_uuid: str,
        outcome: Outcome,
        reason: Reason | None,
        comment: str | None,
        accepted_suggestions: Sequence[str],
        at: dt.datetime,
        *,
        timeout: float = 2,
    ) -> bool:
        """False for a card that is unknown or another site's. A repeat is not stored again."""
        feedback = Feedback(
            card_uuid, outcome, at.astimezone(dt.UTC), reason, comment, tuple(accepted_suggestions)
        )

        def work(cursor: Cursor) -> bool:
            for (patient,) in cursor.rows(_CARD_PATIENT, site=site_id, uuid=card_uuid):
                book = Book(Chain(cursor, site_id, patient))
                known = book.record_feedback(feedback, dt.datetime.now(dt.UTC))
                book.save()
                return known
            return False

        return card_uuid.isprintable() and await self._writer.run(work, timeout)

    async def claim_jti(
        self, site: str, jti: str, expires_at: dt.datetime, *, timeout: float = 0.4
    ) -> bool:
        """True only the first time that any replica is shown this JWT id."""
        digest = hashlib.sha256(msgspec.json.encode((site, ascii(jti)))).hexdigest()[:32]
        now, expiry = dt.datetime.now(dt.UTC), to_micros(expires_at)
        sweep = now - self._jtis_swept_at > _JTI_SWEEP
        if sweep:
            self._jtis_swept_at = now

        def work(cursor: Cursor) -> bool:
            if sweep:
                cursor.run(_FORGET_JTIS, before=to_micros(now - _JTI_GRACE))
            return cursor.run(_CLAIM_JTI, digest=digest, expires_at=expiry) == 1

        return await self._writer.run(work, timeout)

    async def ready(self, *, timeout: float = 0.9) -> bool:
        """Whether a write can be committed now."""

        def work(cursor: Cursor) -> None:
            now = to_micros(dt.datetime.now(dt.UTC))
            cursor.insert(probes, [(now, secrets.token_hex(_PROBE_BYTES // 2))])
            cursor.run(_FORGET_PROBES, now=now)

        try:
            await self._writer.run(work, timeout)
        except LedgerUnavailableError:
            return False
        return True

    async def read(self, query: Callable[[Connection], T]) -> T:
        """Runs `query` on a snapshot, away from the event loop and from the writers."""

        def run() -> T:
            with self.database.snapshot() as connection:
                return query(connection)

        return await asyncio.get_running_loop().run_in_executor(self._readers, run)
