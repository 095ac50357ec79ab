"""A workbook's sheet as a grid of cells."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mappings.tables.errors import NoHeaderError, TableError, shown
from mappings.tables.grids import NO_HEADER, Cells, Grid, Known, grid_of

MOST_BYTES = 20 * 2**20
# calamine holds 32 bytes for every cell up to the last filled row and column, even an empty one.
MOST_EMPTY_CELLS, MORE_FOR_EACH_FILLED = 2_000_000, 20
_OFFERED = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^<>]*? r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>\s*<(?!/)')
# What calamine goes on to refuse in its own words; and an .xls file, which is no ZIP archive.
_NOT_XLSX = (
    BadZipFile, ElementTree.ParseError, EOFError, LookupError, RuntimeError, ValueError, zlib.error,
)  # fmt: skip


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm", ".xls")


def sheet_grid(path: Path, sheet: str | None, known: Known) -> Grid:
    """The named sheet, or else the only visible one that has a header. Raises TableError."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise TableError(f"is larger than {MOST_BYTES // 2**20} MiB; save it as CSV")
        grids = {
            it.name: grid
            for it in _sheets(path, sheet)
            if it.start and (grid := grid_of(_rows(it), known))
        }
    except OSError as error:
        raise TableError(error.strerror or "cannot be read") from error
    except CalamineError as error:
        raise TableError(f"is not a readable workbook: {error}") from error
    if len(grids) > 1:
        raise TableError(f"has facts on the sheets {_listed(grids)}; name the one to read")
    if not grids:
        raise NoHeaderError(NO_HEADER)
    return grids.popitem()[1]


def _sheets(path: Path, sheet: str | None) -> Iterator[CalamineSheet]:
    with CalamineWorkbook.from_path(path) as book:
        if sheet is not None and sheet not in book.sheet_names:
            raise TableError(f"has no sheet {shown(sheet)}, only {_listed(book.sheet_names)}")
        for it in book.sheets_metadata:
            if it.name == sheet or (sheet is None and (it.typ, it.visible) == _OFFERED):
                _check_extent(path, it.name)
                yield book.get_sheet_by_name(it.name, load_merged_cells=True)


def _check_extent(path: Path, sheet: str) -> None:
    """calamine tells a sheet's extent only once it has paid for it.

    The sheet's own `dimension` will not do, since it counts cells that are merely formatted.
    """
    filled, last_row, columns, text = 0, 0, {b"A"}, b""
    with suppress(*_NOT_XLSX), ZipFile(path) as book, book.open(_part_of(book, sheet)) as part:
        while more := part.read(2**20):
            text = text[-200:] + more  # a cell may lie across the cut
            for column, row in _FILLED.findall(text):
                filled, last_row = filled + 1, max(last_row, int(row))
                columns.add(column)
    last_column = max(columns, key=_column_number)
    empty = last_row * _column_number(last_column) - filled
    if empty > MOST_EMPTY_CELLS + MORE_FOR_EACH_FILLED * filled:
        raise TableError(
            f"the sheet {shown(sheet)} is nearly empty, yet reaches row {last_row:,} and column "
            f"{last_column.decode()}; delete the stray cells far from the table"
        )


def _part_of(archive: ZipFile, sheet: str) -> str:
    book, links = (
        ElementTree.fromstring(archive.read(it))  # noqa: S314 - expat limits entities itself
        for it in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    sheets = {it.get("name"): it.attrib for it in book.iterfind(".//{*}sheet")}
    ids = [value for key, value in sheets[sheet].items() if key.endswith("}id")]
    target = {it.get("Id"): it.attrib["Target"] for it in links}[ids[0]]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _column_number(letters: bytes) -> int:
    return sum((it - ord("A") + 1) * 26**place for place, it in enumerate(reversed(letters)))


def _rows(sheet: CalamineSheet) -> Iterator[Cells]:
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
