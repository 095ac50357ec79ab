"""Delimited text and workbooks as numbered rows of cells, and where their header is."""

import csv
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mappings.tables.cells import text_of
from mappings.tables.errors import RowError, TableError, shown

HEAD_ROWS = 100  # the header is among these
MOST_LINE_CHARACTERS = 100_000
MOST_WORKBOOK_BYTES = 20 * 2**20
_OFFERED = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
_DELIMITERS = ",;\t|"
_NO_HEADER = f"none of its first {HEAD_ROWS} rows names a fact, such as age or long_axis_mm"

Cells = Sequence[object] | RowError
# What a title stands for, if it is one that shows its row to be the header.
Known = Callable[[str], str | None]


class Grid(NamedTuple):
    """`rows` follow the header, numbered as a spreadsheet shows them."""

    header: list[str]
    rows: Iterator[tuple[int, Cells]]
    decimal_comma: bool = False


def lines_of(file: TextIO) -> Iterator[str]:
    """A line that is too long is cut, just long enough for `check_line` to refuse it."""
    while line := file.readline(MOST_LINE_CHARACTERS + 1):
        rest = line
        while len(rest) > MOST_LINE_CHARACTERS and rest[-1] not in "\r\n":
            rest = file.readline(MOST_LINE_CHARACTERS + 1)
        yield line


def check_line(line: str) -> None:
    if len(line) > MOST_LINE_CHARACTERS:
        raise RowError(f"is longer than {MOST_LINE_CHARACTERS:,} characters")
    if "\N{REPLACEMENT CHARACTER}" in line or "\0" in line:
        raise RowError("is not in the expected encoding; save it as UTF-8, or name its encoding")


def text_grid(lines: Iterator[str], known: Known) -> Grid:
    """The delimiter is the one that gives the best header."""
    head = list(islice(lines, HEAD_ROWS))
    named = partial(_named, known)
    delimiter = max(_DELIMITERS, key=lambda it: max(map(named, _records(iter(head), it))))
    grid = _grid(_records(chain(head, lines), delimiter), known)
    if grid is None:
        try:
            check_line(head[0])
        except RowError as error:
            raise TableError(str(error)) from error
        raise TableError(_NO_HEADER)
    return grid._replace(decimal_comma=delimiter == ";")


def _records(lines: Iterator[str], delimiter: str) -> Iterator[Cells]:
    """A quote that is never closed spoils its own line only: those it swallowed are read again."""
    waiting: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        try:
            cells = next(
                csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
            )
            check_line("".join(taken))
        except StopIteration:
            return
        except csv.Error:
            waiting.extendleft(reversed(taken[1:]))
            yield RowError("has a stray or unclosed quotation mark")
        except RowError as error:
            yield error
        else:
            yield cells
        taken.clear()


def sheet_grid(path: Path, sheet: str | None, known: Known) -> Grid:
    """The named sheet, or else the only visible one that has a header."""
    if path.stat().st_size > MOST_WORKBOOK_BYTES:
        raise TableError(f"is larger than {MOST_WORKBOOK_BYTES // 2**20} MiB; save it as CSV")
    grids = {}
    try:
        with CalamineWorkbook.from_path(path) as book:
            if sheet is not None and sheet not in book.sheet_names:
                raise TableError(f"has no sheet {shown(sheet)}, only {_listed(book.sheet_names)}")
            for it in book.sheets_metadata:
                is_offered = (it.typ, it.visible) == _OFFERED
                if it.name == sheet or (sheet is None and is_offered):
                    cells = book.get_sheet_by_name(it.name, load_merged_cells=True)
                    if cells.start and (grid := _grid(_sheet_rows(cells), known)):
                        grids[it.name] = grid
    except CalamineError as error:
        raise TableError(f"is not a readable workbook: {error}") from error
    if len(grids) > 1:
        raise TableError(f"has facts on the sheets {_listed(grids)}; name the one to read")
    if not grids:
        raise TableError(_NO_HEADER)
    return grids.popitem()[1]


def _sheet_rows(sheet: CalamineSheet) -> Iterator[Cells]:
    """A cell that is merged down, as a patient's facts over two nodules, holds in all its rows."""
    left = sheet.start[1] if sheet.start else 0
    merged: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        merged.setdefault(top, []).append((column - left, bottom))
    above: list[object] = []
    open_merges: list[tuple[int, int]] = []
    # Without `preserve_errors`, #DIV/0! would read as an empty cell.
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for number, row in enumerate(rows):
        cells: list[object] = [it.value if isinstance(it, CellError) else it for it in row]
        open_merges = [it for it in open_merges if number <= it[1] and 0 <= it[0] < len(cells)]
        for column, _ in open_merges:
            cells[column] = above[column]
        open_merges += merged.get(number, ())
        above = cells
        yield cells


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(shown, names))


def _named(known: Known, cells: Cells) -> int:
    titles = () if isinstance(cells, RowError) else (it for it in cells if isinstance(it, str))
    return len(set(map(known, titles)) - {None})


def _grid(rows: Iterator[Cells], known: Known) -> Grid | None:
    """The header is the first of the rows that name most facts."""
    head = list(islice(rows, HEAD_ROWS))
    header = max(head, key=partial(_named, known), default=())
    if isinstance(header, RowError) or not _named(known, header):
        return None
    above = head.index(header) + 1
    body = enumerate(chain(head[above:], rows), above + 1)
    # Files that were joined end to end repeat their header.
    return Grid([text_of(it) for it in header], (it for it in body if it[1] != header))
