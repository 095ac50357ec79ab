"""What a browser's cookie stands for, kept in the ledger's database for every replica to find.

A row is encrypted under a secret that only the cookie holds, so a dump or a backup gives no token.
"""

import base64
import datetime as dt
import hmac
import secrets
from typing import Generic, TypeVar

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from sqlalchemy import Executable, delete, func, insert, select, update
from starlette.concurrency import run_in_threadpool

from cds_service.ledger.schema import sessions, to_micros
from cds_service.runtime import Runtime

T = TypeVar("T")


def new_secret() -> str:
    return secrets.token_urlsafe(32)


def cipher(secret: str, purpose: str) -> Fernet:
    return Fernet(base64.urlsafe_b64encode(_derive(secret, f"key {purpose}")))


def _derive(secret: str, purpose: str) -> bytes:
    return hmac.digest(secret.encode(), purpose.encode(), "sha256")


class Locker(Generic[T]):
    """The place of one value. Another kind, name or secret leads to another, which is empty.

    Every method raises LedgerUnavailableError if the database fails it.
    """

    def __init__(self, runtime: Runtime, kind: type[T], name: str, secret: str) -> None:
        self.secret = secret
        self.digest = _derive(secret, f"row {kind.__name__} {name}").hex()
        self._runtime, self._kind = runtime, kind
        self._cipher = cipher(secret, self.digest)
        self._row = sessions.c.digest == self.digest

    async def put(self, value: T, until: dt.datetime, parent: str | None = None) -> None:
        """Also removes every row that has expired."""
        row = insert(sessions).values(
            digest=self.digest,
            kind=self._kind.__name__,
            parent=parent,
            expires_at=to_micros(until),
            busy_until=0,
            sealed=self._seal(value),
        )
        await self._write(delete(sessions).where(sessions.c.expires_at <= self._now()), row)

    async def get(self) -> T | None:
        query = select(sessions.c.sealed).where(self._row, sessions.c.expires_at > self._now())
        sealed = await self._runtime.ledger.read(lambda connection: connection.scalar(query))
        try:
            plain = self._cipher.decrypt(sealed or "")
            return msgspec.json.decode(plain, type=self._kind)
        except (InvalidToken, msgspec.ValidationError):  # none, or another version's
            return None

    async def take(self) -> T | None:
        """Of all who try, on any replica, one gets the value."""
        value = await self.get()
        return value if value is not None and await self.empty() else None

    async def empty(self) -> bool:
        """With the rows whose parent it is. False if it was empty already."""
        return await self._write(
            delete(sessions).where(self._row | (sessions.c.parent == self.digest))
        )

    async def claim(self, until: dt.datetime) -> bool:
        """True for one caller, until that time or until `release`."""
        free = sessions.c.busy_until <= self._now()
        return await self._write(
            update(sessions).where(self._row, free).values(busy_until=to_micros(until))
        )

    async def release(self, value: T) -> None:
        await self._write(
            update(sessions).where(self._row).values(busy_until=0, sealed=self._seal(value))
        )

    async def count_of_its_kind(self) -> int:
        live = sessions.c.expires_at > self._now(), sessions.c.kind == self._kind.__name__
        query = select(func.count()).where(*live)
        return await self._runtime.ledger.read(lambda connection: connection.scalar(query) or 0)

    def _now(self) -> int:
        return to_micros(self._runtime.clock())

    def _seal(self, value: T) -> str:
        return self._cipher.encrypt(msgspec.json.encode(value)).decode()

    async def _write(self, *statements: Executable) -> bool:
        """Whether the last of them changed a row."""

        def run() -> bool:
            with self._runtime.ledger.database.transaction() as connection:
                return [connection.execute(it).rowcount for it in statements][-1] > 0

        return await run_in_threadpool(run)
