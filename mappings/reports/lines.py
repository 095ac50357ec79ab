"""Text to lines as their writer meant them: unwrapped, with list items and table rows apart."""

import re
from collections.abc import Iterator
from itertools import pairwise

from mappings.reports import tables
from mappings.reports.phrases import load

_UNFINISHED = frozenset(load("languages")["unfinished"].split())
_TAILS = frozenset(load("languages")["tails"].split())
_FIELDS = frozenset(load("languages")["fields"].split())
_BULLET = re.compile(
    r"(?:[-*•·–>]+\s|[•·]|-(?=[A-Za-z])|\(?(?:\d\d?|[a-h])[.)](?:\s|(?=[A-Z])))\s*"
)
_LABELLED = re.compile(r"[A-Za-z][A-Za-z /&,()-]{1,40}+(?: #?\d\d?)?:")
# Some systems export a line break as two spaces.
_LOST_BREAK = re.compile(
    r"  (?=[A-Z][\w/&#()-]{0,20}+(?: [\w/&#()-]{1,20}+){0,4}+:|[-*•] |\d\d?[.)] |(?<=\.  ) )"
)
_NUMBER_COLUMN = re.compile(r" {0,9}#(?: ?\||\t|  )")
_WRAP_WIDTHS = range(40, 133)
_RAGGED_EDGE = 10


def whole_lines(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each line as its writer meant it, its rewording if it is a table row, and if it is listed."""
    lines = text.replace("**", "").replace("\xa0", " ").splitlines()
    width = max(map(len, lines), default=0)
    lines = _as_written(lines)
    held: list[str] = []
    header: list[str] = []
    is_item = False
    for raw in (*lines, ""):
        line = raw.strip(" \t=_" if "#" in raw and _NUMBER_COLUMN.match(raw) else " \t#=_")
        cells = tables.cells_of(line) if "|" in line or "\t" in line or "  " in line else []
        is_table = len(cells) > 1 and bool(header or tables.is_header(cells))
        bullet = _BULLET.match(line) if line else None
        if held and (is_table or not line or not _goes_on(held[-1], line, bullet, width)):
            yield held[0] if len(held) == 1 else _joined(held, width), "", is_item
            held = []
        if not line:
            header = []
        elif not line.strip("-|+: "):
            continue  # a rule
        elif is_table and header:
            yield line, tables.sentence_of(header, cells), True
        elif is_table:
            header = cells
        else:
            header = []
            if not held:
                is_item = bool(bullet)
                line = line[bullet.end() :] if bullet else line
            if line:
                held.append(line)


def _as_written(lines: list[str]) -> list[str]:
    """Put back the breaks that became spaces, and drop blank lines from within a sentence."""
    kept: list[str] = []
    for line in lines:
        if len(kept) > 1 and not kept[-1] and kept[-2] and line:
            before = kept[-2].rstrip()
            is_cut = line[0].islower() or (line[0].isdigit() and _is_unfinished(before))
            if is_cut and before[-1:].isalnum() and not _BULLET.match(line):
                kept.pop()
        if "  " in line and len(line) >= _WRAP_WIDTHS.stop:
            kept += _LOST_BREAK.split(line)
        else:
            kept.append(line)
    return kept


def _is_unfinished(line: str) -> bool:
    return line.rpartition(" ")[2].lower() in _UNFINISHED


def _is_a_tail(line: str) -> bool:
    return line[0].islower() or line.partition(" ")[0].rstrip(".,;)").lower() in _TAILS


def _is_full(before: str, line: str, width: int) -> bool:
    word = line.partition(" ")[0]
    return width in _WRAP_WIDTHS and len(before) + len(word) + _RAGGED_EDGE > width


def _joined(lines: list[str], width: int) -> str:
    """A break stays where it may part two items, and is a space where it only wraps the text."""
    parts = lines[:1]
    for before, line in pairwise(lines):
        is_wrap = _is_unfinished(before) or before[-1] == ":"
        is_wrap = is_wrap or (_is_a_tail(line) and _is_full(before, line, width))
        parts += (" " if is_wrap else "\n", line)
    return "".join(parts)


def _goes_on(before: str, line: str, bullet: re.Match[str] | None, width: int) -> bool:
    if before[-1] in ".!?":
        return line[0].islower() and before.lower().endswith(("mm.", "cm.", " rt.", " lt."))
    if before[-1] == ":":
        is_field = before[:-1].replace("/", " ").rpartition(" ")[2].lower() in _FIELDS
        is_value = is_field and not bullet and not _LABELLED.match(line)
        return is_value or line.lower().rstrip(".") in ("none", "no", "absent", "yes", "present")
    if _LABELLED.match(line):
        return line[0].islower() and _is_unfinished(before) and _is_full(before, line, width)
    if _is_unfinished(before) and not (bullet and line[0] in "-*•"):
        return True
    if bullet:
        return False
    if _is_a_tail(line) or before[-1] == ",":
        return True
    return _is_full(before, line, width) and not line.partition(" ")[0].istitle()
