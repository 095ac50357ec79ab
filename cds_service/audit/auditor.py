"""A user at one site. What they are given from the ledger is recorded before they get it."""

import asyncio
import datetime as dt
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from functools import partial

from sqlalchemy import Connection, select

from cds_service.audit.events import OK
from cds_service.audit.parameters import PARAMETERS
from cds_service.audit.searches import Match, Search, find
from cds_service.ledger import NO_PATIENT, Book, Ledger
from cds_service.ledger.schema import chains
from cds_service.ledger.search import Key, Page, Scope, Stored, find_records

PAGE_SIZE = 200
# Hook calls share the ledger's writers, and must not queue behind a whole page of patients.
_PATIENTS_AT_ONCE = 16
_TIMEOUT_SECONDS = 10


class Auditor:
    def __init__(
        self, ledger: Ledger, site: str, user: str, clock: Callable[[], dt.datetime]
    ) -> None:
        self.ledger, self.site, self.user, self.clock = ledger, site, user, clock

    async def page(
        self, search: Search, action: str, after: Key | None = None, count: int = PAGE_SIZE
    ) -> Page[Match]:
        """That there is nothing on a patient is also something learnt about them."""

        def read(connection: Connection) -> tuple[Page[Match], list[str]]:
            named = (chains.c.site == self.site, chains.c.patient.in_(search.patients))
            known = connection.scalars(select(chains.c.patient).where(*named)).all()
            return find(connection, search, after, count), list(known)

        page, asked_for = await self.ledger.read(read)
        await self.record(action, _in_words(search), [*asked_for, *(it[0] for it in page.items)])
        return page

    async def export(self, search: Search) -> AsyncIterator[list[Match]]:
        """Every page. Each is its own snapshot, so that a slow reader holds none open."""
        page = await self.page(search, "export")
        yield page.items
        while page.next:
            page = await self.page(search, "export", page.next)
            yield page.items

    async def history(self, scope: Scope, kinds: Sequence[str]) -> AsyncIterator[list[Stored]]:
        """Pages of records, oldest first. The caller must `record` what it discloses of them."""
        query = partial(find_records, scope=scope, kinds=kinds, count=PAGE_SIZE)
        page = await self.ledger.read(query)
        yield page.items
        while page.next:
            page = await self.ledger.read(partial(query, after=page.next))
            yield page.items

    async def record(
        self, action: str, detail: str, patients: Iterable[str] = (), outcome: str = OK
    ) -> None:
        """In the site's own chain, and in each patient's. Raises a 503 if it cannot."""
        now = self.clock()

        def job(book: Book) -> None:
            book.record_access(self.user, action, outcome, now, detail=detail)

        names = list(dict.fromkeys((NO_PATIENT, *patients)))
        for start in range(0, len(names), _PATIENTS_AT_ONCE):
            await asyncio.gather(
                *(
                    self.ledger.for_patient(self.site, it, job, timeout=_TIMEOUT_SECONDS)
                    for it in names[start : start + _PATIENTS_AT_ONCE]
                )
            )


def _in_words(search: Search) -> str:
    """Without a patient's id: the site's chain outlives their erasure."""
    known = PARAMETERS[search.kind]
    pairs = [
        f"{name}={'…' if known.get(name) == known['patient'] else value}"
        for name, value in search.pairs
    ]
    return f"{search.kind}?{'&'.join(pairs)}".removesuffix("?")
