"""Writes a small ledger, with every kind of record, as REVISION.sql in this folder.

Run it after adding a migration: python -m tests.cds_service.ledger.versions.make
"""

import asyncio
import datetime as dt
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from cds_service.ledger import Ledger, outbox
from cds_service.ledger.records import Delivery, Navigation
from cds_service.ledger.retention import erase
from scoring.chart import Correction
from scoring.facts import recorded
from tests.visits import NOW, SITE, USER, ask, chart_of, show_card, visit


async def fill(ledger: Ledger) -> None:
    first = await visit(ledger, chart_of())
    card = await show_card(ledger, assessment=first)
    await ledger.record_feedback(SITE, card, "overridden", "later", "After the holiday", [], NOW)
    lease = await ask(ledger, lambda book: outbox.claim(book.chain, NOW, NOW))
    sent = [Delivery(first, "mayo", "written", "RiskAssessment/r1/_history/1")]
    await ask(ledger, lambda book: outbox.release(book.chain, lease, sent, outbox.Retry(NOW), NOW))

    later = NOW + dt.timedelta(hours=1)
    correction = Correction("emphysema", recorded(True))
    await ask(ledger, lambda book: book.record_correction(correction, USER, later))
    note = Navigation("contact", USER, "no-answer")
    await ask(ledger, lambda book: book.chain.append(note, later, actor=USER))
    for _ in range(2):
        await show_card(ledger, "p3", now=later, indicator="info")
    await visit(ledger, chart_of(rescan_mm=15), now=later)
    await visit(ledger, chart_of(rescan_mm=15, unread=["family"]), now=later)
    await visit(ledger, chart_of("p2", size_mm=None), now=later)
    erase(ledger.database, SITE, "p2", USER, later)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "ledger.db"
        with closing(Ledger.open(f"sqlite:///{file}")) as ledger:
            asyncio.run(fill(ledger))
        with closing(sqlite3.connect(file)) as connection:
            [(revision,)] = connection.execute("SELECT version_num FROM alembic_version")
            rows = [it for it in connection.iterdump() if it.startswith("INSERT")]
    with Path(__file__).with_name(f"{revision}.sql").open("x", encoding="utf-8") as dump:
        dump.writelines(f"{row}\n" for row in rows if '"alembic_version"' not in row)


if __name__ == "__main__":
    main()
