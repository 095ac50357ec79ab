"""Samples from a table of facts with outcomes."""

import datetime as dt
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from cds_service.cohort.validation.samples import Sample, Tally
from mappings.tables.cells import read_flag, read_label, read_number
from mappings.tables.columns import column_of
from mappings.tables.errors import RowError, TableError, shown
from mappings.tables.header import Wanted
from mappings.tables.layout import Layout
from mappings.tables.measured import CENTRE, centre_of
from mappings.tables.reader import Row, Table, open_table
from scoring.assess import assess
from scoring.policy import Policy

_OUTCOMES = {"malignant": True, "cancer": True, "benign": False}
_PUBLISHED = Policy()


def read_samples(
    path: Path,
    layout: Layout,
    *,
    outcome: str | None,
    as_of: dt.date,
    tally: Tally,
    policy: Policy = _PUBLISHED,
    numbers: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Iterator[Sample]:
    """`numbers` and `labels` name further columns as the layout does; `*` stands for any letters.

    None of them need be there. Raises TableError.
    """
    outcome = outcome and layout.renamed(outcome)
    extra = [*numbers, *labels, *CENTRE]
    with open_outcomes(path, layout, outcome, as_of, tally, extra, (), policy) as table:
        numeric, textual = (_found(table, it) for it in (numbers, labels))
        for row in table.rows:
            try:
                if isinstance(row.chart, RowError):
                    raise row.chart
                malignant = outcome_of(row, outcome) if outcome else False
                values = {
                    key: read_number(it, row.extra.get(it), table.extra[it])
                    for it, key in numeric.items()
                }
            except RowError as error:
                tally.refuse(row.number, error)
                continue
            if malignant is None:
                tally.left_out["The outcome is not known"] += 1
                continue
            # A nodule is judged as on the day of its scan, however long ago that was.
            scanned = row.chart.findings[0].at
            nodules = assess(row.chart, (), policy, scanned.date() if scanned else as_of).nodules
            if not nodules:
                tally.left_out["The nodule had resolved"] += 1
                continue
            yield replace(
                Sample.of(row.patient, malignant, nodules[0]),
                centre=centre_of(row.extra),
                is_named=row.is_named,
                numbers=values,
                labels={key: read_label(row.extra.get(it)) for it, key in textual.items()},
            )


@contextmanager
def open_outcomes(
    path: Path,
    layout: Layout,
    outcome: str | None,
    as_of: dt.date,
    tally: Tally,
    extra: Sequence[str],
    needed: Sequence[str],
    policy: Policy = _PUBLISHED,
) -> Iterator[Table]:
    """`outcome` is a title after the mapping. Raises TableError."""
    if outcome:
        if column_of(outcome):  # The models would read the answer.
            raise TableError(f"the outcome {shown(outcome)} is a fact's name; map it to another")
        extra, needed = [outcome, *extra], [outcome, *needed]
    with open_table(
        path, as_of, note=tally.warn, layout=layout, extra=extra, models=policy.models
    ) as table:
        for name in needed:
            if not _found(table, [name]):
                others = ", ".join(map(shown, table.carried[:20])) or "none"
                raise TableError(f"has no column {shown(name)}; besides facts it has {others}")
        yield table


def outcome_of(row: Row, title: str) -> bool | None:
    """Raises RowError."""
    return read_flag(title, row.extra.get(title), _OUTCOMES)


def _found(table: Table, titles: Sequence[str]) -> dict[str, str]:
    """Those of the extra columns that are among the titles, each with the name to give it."""
    wanted = Wanted(titles)
    return {it: key for it in table.extra if (key := wanted.key(it))}
