"""Rows of a table of nodules, reworded as the sentences that they stand for."""

import re

from mappings.reports.dates import dates_in
from mappings.reports.terms import first, terms_of

_CELL_BREAK = re.compile(r"\||\t| {2,}+")
_UNIT = re.compile(r"[(\[]?\b(mm3|mm³|mm|cm)(?!\w)[)\]]?", re.IGNORECASE)
_ENDS_IN_NUMBER = re.compile(r"\d$")
_NUMBERING = re.compile(r"^(?:#|no\.?|id|n|(?:nodule|lesion)(?: ?#| no\.?| id| number)?)$", re.I)
_ENDS_SENTENCE = re.compile(r"(?:[mc]m|[a-z]{5})\.$")
_EMPTY = frozenset(("", "-", "--", "–", "—", "n/a", "na"))
_MOST_COLUMNS = 20


def cells_of(line: str) -> list[str]:
    if "|" in line:
        return [cell.strip() for cell in line.strip("| ").split("|")]
    if "\t" in line:
        return [cell.strip() for cell in line.split("\t")]
    return _CELL_BREAK.split(line)


def is_header(cells: list[str]) -> bool:
    """A header names a column of sizes, and holds none."""
    if not 2 <= len(cells) <= _MOST_COLUMNS or any(len(cell) > 40 for cell in cells):
        return False
    if any(_ENDS_SENTENCE.search(cell) for cell in cells[:-1]):
        return False  # prose with two spaces after its full stops
    line = " ; ".join(cells)
    terms = terms_of(line)
    names_size = first(terms, "measure") or first(terms, "time", "now") or _UNIT.search(line)
    has_sizes = bool(names_size) or len(_dated(cells)) > 1
    return has_sizes and not first(terms, "size") and not first(terms, "lobe")


def _dated(header: list[str]) -> list[str]:
    """The titles that hold a date, the latest last. Of two readings, the month comes first."""
    dates = {title: found[0][0].first for title in header if (found := dates_in(title))}
    return sorted(dates, key=lambda title: dates[title])


def sentence_of(header: list[str], cells: list[str]) -> str:
    """Under "Lobe | Size (mm)", the row "RUL | 6" says "a nodule, Lobe: RUL, Size: 6 mm"."""
    parts = []
    dated = _dated(header)
    for title, cell in zip(header, cells, strict=False):
        if cell.lower() in _EMPTY or (_NUMBERING.match(title) and len(cell) <= 3):
            continue
        unit = _UNIT.search(title)
        suffix = f" {unit[1]}" if unit and _ENDS_IN_NUMBER.search(cell) else ""
        label = "" if _NUMBERING.match(title) else _UNIT.sub("", title).strip()
        if len(dated) > 1 and title in dated:
            label = "now" if title == dated[-1] else f"previously {label}"
        parts.append(f"{label}: {cell}{suffix}")
    row = ", ".join(parts)
    terms = terms_of(" ; ".join(cells))
    is_elsewhere = first(terms, "organ") and not (first(terms, "lobe") or first(terms, "lung"))
    return (
        row
        if first(terms, "lesion") or first(terms, "other") or is_elsewhere
        else f"a nodule, {row}"
    )
