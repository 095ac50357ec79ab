"""One row of facts, read as the chart of a patient with one nodule."""

import datetime as dt
import json
from collections.abc import Iterable

import msgspec

from mappings.tables.cells import read_date, read_fact, text_of
from mappings.tables.columns import IDENTIFIERS, Column, columns_of
from mappings.tables.errors import RowError, shown
from scoring.chart import Chart, Finding
from scoring.facts import Facts, Source, ends_of
from scoring.vocabulary import NODULE, PATIENT, ImplausibleValueError, check_sizes

Cells = Iterable[tuple[Column | None, object]]


def read_row(cells: Cells, number: int, as_of: dt.date, *, needs_facts: bool = True) -> Chart:
    """Raises RowError."""
    source = Source(f"row {number}")
    facts: Facts = {}
    ids: dict[str, str] = {}
    scanned = as_of
    for column, cell in cells:
        if column is None:
            continue
        if column.name in IDENTIFIERS:
            if isinstance(cell, list):
                raise RowError(f"{column.name}: must be text or a number")
            ids[column.name] = text_of(cell)
        elif column.name == "scan_date":
            scanned = read_date(column.name, cell) or as_of
            if scanned > as_of:
                raise RowError("scan_date: is after the as-of date", cell)
        elif fact := read_fact(column, cell, source):
            facts[column.name] = fact
    if needs_facts and not facts:
        raise RowError("no fact is given")
    nodule = {name: fact for name, fact in facts.items() if name in NODULE}
    _check_sizes(nodule)
    at = dt.datetime.combine(scanned, dt.time(), dt.UTC)
    return Chart(
        ids.get("patient") or ids.get("id") or str(number),
        {name: fact for name, fact in facts.items() if name in PATIENT},
        findings=(Finding(ids.get("nodule") or "n1", source.reference, at, nodule),),
    )


def _check_sizes(facts: Facts) -> None:
    """Bounds contradict each other only if the least part exceeds the largest whole."""
    sizes = {
        name: ends[-1] if "long_axis" in name else ends[0]
        for name, fact in facts.items()
        if name.endswith("_mm") and (ends := ends_of(fact))
    }
    for prefix in ("", "prior_"):
        mean = ends_of(facts.get(f"{prefix}mean_diameter_mm"))
        if mean and f"{prefix}long_axis_mm" not in sizes:  # it is then the whole
            sizes[f"{prefix}mean_diameter_mm"] = mean[-1]
    try:
        check_sizes(sizes)
    except ImplausibleValueError as error:
        name = str(error).partition(":")[0]
        raise RowError(f"{name}: is more than the nodule's size", f"{sizes[name]:g}") from error


def pairs_of(text: str | bytes) -> list[tuple[str, object]]:
    """The members of one JSON object, a repeated key included. Raises RowError."""
    try:
        msgspec.json.decode(text, type=dict)  # stricter than `json`, which hides no repeat
        pairs: list[tuple[str, object]] = json.loads(text, object_pairs_hook=list)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise RowError("must be one well-formed JSON object") from error
    return pairs


def read_object(text: bytes, as_of: dt.date) -> Chart:
    """A JSON object that holds nothing but a row's facts. Raises RowError."""
    pairs = pairs_of(text)
    keys = [key for key, _ in pairs]
    for key in keys:
        if columns_of([key]) == [None]:
            raise RowError(f"{shown(key)}: is not a fact")
    return read_row(zip(columns_of(keys), dict(pairs).values(), strict=True), 1, as_of)
