"""Text to sentences: wrapped lines are joined, and list items and table rows stand alone."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from mappings.reports import tables
from mappings.reports.phrases import load
from mappings.reports.terms import Term

# A longer run without a full stop is cut, which bounds the work of every later stage.
LONGEST_SENTENCE = 1200

_UNFINISHED = frozenset(load("languages")["unfinished"].split())
_TAILS = frozenset(load("languages")["tails"].split())
_FIELDS = frozenset(load("languages")["fields"].split())
_BULLET = re.compile(
    r"(?:[-*•·–>]+\s|[•·]|-(?=[A-Za-z])|\(?(?:\d\d?|[a-h])[.)](?:\s|(?=[A-Z])))\s*"
)
_LABELLED = re.compile(r"[A-Za-z][A-Za-z /&,()-]{1,40}+(?: #?\d\d?)?:")
_END = re.compile(
    r"""[.!?](?=[\sA-Z])(?<!\bvs\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bapprox\.)(?<!\bDr\.)(?<!\bim\.)(?<!\bca\.)
        (?!(?<=\b[Nn]o\.)\s\d)(?!(?<=\bmax\.)\s)(?!(?<=\b[mc]m\.)\s{1,3}[a-z])
        (?!(?<=\b[RrLl][Tt]\.))
        (?!(?<=\ \d\.)\ \d\ ?cm)
        (?:\s++|(?<=[a-z]{2}\.))""",
    re.VERBOSE,
)
# In text that has lost its line breaks, a heading in capitals still starts a sentence.
_RUN_IN_HEADING = re.compile(
    r" (?<=[a-z0-9)] )(?=(?:[A-Z]{5,20}+(?: [A-Z]{2,20}+){0,2}|Findings|Impression|Conclusion):)"
)
# Some systems export a line break as two spaces.
_LOST_BREAK = re.compile(
    r"  (?=[A-Z][\w/&#()-]{0,20}+(?: [\w/&#()-]{1,20}+){0,4}+:|[-*•] |\d\d?[.)] |(?<=\.  ) )"
)
_NUMBER_COLUMN = re.compile(r" {0,9}#(?: ?\||\t|  )")
_WRAP_WIDTHS = range(40, 133)
_RAGGED_EDGE = 10


class Sentence(Struct, gc=False):
    """`text` is what is read. It is the `quote` too, except in a table and after a heading."""

    text: str
    quote: str
    opens_line: bool = False
    is_item: bool = False
    terms: list[Term] = []  # filled in once its section is known to be worth reading
    kinds: set[str] = set()  # of those terms


def sentences_of(text: str) -> list[Sentence]:
    sentences = []
    for line, reworded, is_item in _whole_lines(text):
        if reworded:
            sentences.append(Sentence(reworded[:LONGEST_SENTENCE], line, True, True))
            continue
        opens = True
        if line.count(":") > 1:
            line = _RUN_IN_HEADING.sub(". ", line)
        for part in _split(line):
            sentences.append(Sentence(part, part, opens, is_item and opens))
            opens = False
    return sentences


def _split(line: str) -> Iterator[str]:
    start = 0
    for end in (*map(re.Match.end, _END.finditer(line)), len(line)):
        while start < end:
            stop = end
            if end - start > LONGEST_SENTENCE:
                most = start + LONGEST_SENTENCE
                stop = line.rfind(", ", start + LONGEST_SENTENCE // 2, most) + 1 or most
            part = line[start:stop].strip()
            if len(part) > 3 or part[:1].isalpha():  # not the number of a run-in list
                yield part
            start = stop


def _whole_lines(text: str) -> Iterator[tuple[str, str, bool]]:
    """Each line as its writer meant it, its rewording if it is a table row, and if it is listed."""
    lines = text.replace("**", "").replace("\xa0", " ").splitlines()
    width = max(map(len, lines), default=0)
    lines = _as_written(lines)
    held: list[str] = []
    header: list[str] = []
    is_item = False
    for raw in (*lines, ""):
        line = raw.strip(" \t=_" if "#" in raw and _NUMBER_COLUMN.match(raw) else " \t#=_")
        cells = tables.cells_of(line)
        is_row = len(cells) > 1 and bool(header)
        is_header = len(cells) > 1 and not header and tables.is_header(cells)
        bullet = _BULLET.match(line)
        if held and (
            is_row or is_header or not line or not _goes_on(held[-1], line, bullet, width)
        ):
            yield _joined(held, width), "", is_item
            held = []
        if not line.strip("-|+: "):
            header = header if line else []
        elif is_header:
            header = cells
        elif is_row:
            yield line, tables.sentence_of(header, cells), True
        else:
            header = []
            if not held:
                is_item = bool(bullet)
                line = line[bullet.end() :] if bullet else line
            held += [line] if line else []


def _as_written(lines: list[str]) -> list[str]:
    """Put back the breaks that became spaces, and drop blank lines from within a sentence."""
    kept: list[str] = []
    for line in lines:
        if len(kept) > 1 and not kept[-1] and kept[-2] and line:
            before = kept[-2].rstrip()
            is_cut = line[0].islower() or (line[0].isdigit() and _is_unfinished(before))
            if is_cut and before[-1:].isalnum() and not _BULLET.match(line):
                kept.pop()
        is_run_together = len(line) >= _WRAP_WIDTHS.stop and "  " in line
        kept += _LOST_BREAK.split(line) if is_run_together else (line,)
    return kept


def _is_unfinished(line: str) -> bool:
    return line.rpartition(" ")[2].lower() in _UNFINISHED


def _is_a_tail(line: str) -> bool:
    return line[0].islower() or line.partition(" ")[0].lower() in _TAILS


def _is_full(before: str, line: str, width: int) -> bool:
    word = line.partition(" ")[0]
    return width in _WRAP_WIDTHS and len(before) + len(word) + _RAGGED_EDGE > width


def _joined(lines: list[str], width: int) -> str:
    """A break stays where it may part two items, and is a space where it only wraps the text."""
    if len(lines) == 1:
        return lines[0]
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
