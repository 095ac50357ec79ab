"""Which patients a page of the list shows, and the site's totals."""

from collections import Counter
from typing import NamedTuple

from msgspec import Struct
from sqlalchemy import Connection, func, select

from cds_service.ledger.schema import chains
from cds_service.ledger.worklist import worklist
from cds_service.worklist.entry import State
from cds_service.worklist.index import folded

ROWS = 25
MOST_WORDS = 8


class Tab(NamedTuple):
    title: str
    states: tuple[State, ...]


TABS = {
    "open": Tab("Open", ("overdue", "needs-order", "unread", "ordered")),
    "overdue": Tab("Overdue", ("overdue",)),
    "needs-order": Tab("Needs an order", ("needs-order",)),
    "ordered": Tab("Ordered", ("ordered",)),
    "snoozed": Tab("Snoozed", ("snoozed",)),
    "finished": Tab("Finished", ("done", "closed")),
}
OWNERS = {"": "Anyone", "me": "Me", "nobody": "Nobody"}
STEPS = {"": "Any", "work-up": "Work-up", "ct": "CT only"}


class Filter(Struct, frozen=True, omit_defaults=True):
    """Each word of `text` must be in the name, record number, id or clinician."""

    text: str = ""
    owner: str = ""
    step: str = ""


class Found(NamedTuple):
    """`tabs` count the site's patients, and `matching` the tab's under the filter.

    `on_time` of the `counted` steps were taken in time.
    """

    patients: list[str]
    page: int
    matching: int
    tabs: dict[str, int]
    on_time: int
    counted: int


def find(connection: Connection, site: str, user: str, tab: str, only: Filter, page: int) -> Found:
    """Pages count from 1. One past the end is the last."""
    row = worklist.c
    totals = select(row.state, func.count(), func.sum(row.on_time), func.sum(row.counted))
    by_state = connection.execute(totals.where(row.site == site).group_by(row.state)).all()
    counts = Counter({it[0]: it[1] for it in by_state})
    tabs = {name: sum(counts[state] for state in it.states) for name, it in TABS.items()}

    words = folded(only.text).replace(",", " ").split()[:MOST_WORDS]
    narrowing = [row.words.contains(it, autoescape=True) for it in words]
    narrowing += [row.owner == (user if only.owner == "me" else None)] if only.owner else []
    narrowing += [row.step == only.step] if only.step else []
    # As an expression, so that SQLite reads the index by rank, which holds all that is asked.
    wanted = [row.site == site, row.state.concat("").in_(TABS[tab].states), *narrowing]
    matching = tabs[tab]
    if narrowing:
        matching = connection.scalar(select(func.count()).where(*wanted)) or 0
    page = max(1, min(page, -(-matching // ROWS)))
    patient = select(chains.c.patient).where(chains.c.id == row.chain).scalar_subquery()
    query = select(patient).select_from(worklist).where(*wanted).order_by(row.rank, row.chain)
    patients = connection.scalars(query.limit(ROWS).offset((page - 1) * ROWS)) if matching else ()
    on_time, counted = (sum(it[column] or 0 for it in by_state) for column in (2, 3))
    return Found(list(patients), page, matching, tabs, on_time, counted)
