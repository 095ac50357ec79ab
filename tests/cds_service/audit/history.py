"""A small ledger with every kind of record."""

import datetime as dt

from cds_service.ledger import Ledger, outbox, retention
from cds_service.ledger.records import Delivery
from scoring.chart import Correction
from scoring.facts import recorded
from tests.rigs.deployment import OTHER_SITE
from tests.visits import NOW, SITE, USER, ask, chart_of, show_card, visit

DAY = dt.timedelta(days=1)
COMMENT = '=HYPERLINK("x")\n"outcome":"ok", \x1b[2J café'


async def write_history(ledger: Ledger) -> dict[str, str]:
    """From 1 March 2025, a day apart: p1, p2 with a range, p1 revised, and p3 with a large nodule.

    The other site has a p1 of its own, and a p9.
    """
    ids = {
        "first": await visit(ledger, chart_of("p1")),
        "range": await visit(ledger, chart_of("p2", pack_years=None), now=NOW + DAY),
        "revised": await visit(ledger, chart_of("p1", 20), now=NOW + 2 * DAY),
        "large": await visit(ledger, chart_of("p3", 29), now=NOW + 3 * DAY),
        "other": await visit(ledger, chart_of("p1"), site=OTHER_SITE),
        "stranger": await visit(ledger, chart_of("p9"), site=OTHER_SITE),
    }
    later = NOW + 4 * DAY
    ids["card"] = await show_card(ledger, "p1", ids["revised"], now=later)
    await ledger.record_feedback(
        SITE, ids["card"], "overridden", "declined", COMMENT, (), later, timeout=10
    )

    def the_rest(book):
        book.record_access("Practitioner/u2", "order-sign", "incomplete", later)
        book.record_correction(Correction("emphysema", recorded(True)), USER, later)
        lease = outbox.claim(book.chain, later, later)
        sent = Delivery(ids["revised"], "mayo", "written", "RiskAssessment/r1/_history/1")
        outbox.release(book.chain, lease, [sent], outbox.Retry(None, 1, error="HTTP 422"), later)

    await ask(ledger, the_rest)
    await visit(ledger, chart_of("gone"))
    retention.erase(ledger.database, SITE, "gone", "cli:operator", later)
    return ids
