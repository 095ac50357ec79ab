"""Numbered rows of cells, and where their header is."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from mappings.tables.cells import text_of
from mappings.tables.errors import RowError
from mappings.tables.marks import marks_of

HEAD_ROWS = 100  # the header is among these, and they settle the decimal marks
NO_HEADER = f"none of its first {HEAD_ROWS} rows names a fact, such as age or long_axis_mm"

Cells = Sequence[object] | RowError
# What a title stands for, if it is one that shows its row to be the header.
Known = Callable[[str], str | None]


class Grid(NamedTuple):
    """`rows` follow the header, numbered as a spreadsheet shows them. `marks` are decimal ones."""

    header: list[str]
    rows: Iterator[tuple[int, Cells]]
    marks: list[str]


def count_known(known: Known, cells: Cells) -> int:
    titles = () if isinstance(cells, RowError) else (it for it in cells if isinstance(it, str))
    return len(set(map(known, titles)) - {None})


def grid_of(rows: Iterator[Cells], known: Known, *, semicolons: bool = False) -> Grid | None:
    """The header is the first of the rows that name most facts."""
    head = list(islice(rows, HEAD_ROWS))
    header = max(head, key=partial(count_known, known), default=())
    if isinstance(header, RowError) or not count_known(known, header):
        return None
    above = head.index(header) + 1
    body = enumerate(chain(head[above:], rows), above + 1)
    readable = (it for it in head[above:] if not isinstance(it, RowError))
    return Grid(
        [text_of(it) for it in header],
        (it for it in body if it[1] != header),  # files that were joined end to end repeat it
        marks_of(readable, len(header), semicolons=semicolons),
    )
