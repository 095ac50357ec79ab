"""A file of facts, row by row. Text is read as a stream, so its size does not matter."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from mappings.tables import grids
from mappings.tables.cells import text_of
from mappings.tables.columns import Column, columns_of
from mappings.tables.errors import RowError, TableError, shown
from mappings.tables.rows import pairs_of, read_row
from mappings.tables.spellings import squeezed
from scoring.chart import Chart

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
JSON_LINES = (".jsonl", ".ndjson", ".json")
_MOST_NOTES = 200


class Row(NamedTuple):
    """`cells` go with the table's `carried` titles. `patient` is known of a refused row too."""

    number: int
    chart: Chart | RowError
    patient: str = ""
    cells: Sequence[str] = ()


class Table(NamedTuple):
    """`carried` are the titles of the columns that are not read."""

    carried: list[str]
    rows: Iterator[Row]


@contextmanager
def open_table(
    path: Path,
    as_of: dt.date,
    *,
    note: Callable[[str], object],
    ignore: Iterable[str] = (),
    sheet: str | None = None,
    encoding: str = "utf-8-sig",
) -> Iterator[Table]:
    """`note` is told, once each, of what is passed over. Raises TableError."""
    reader = _Reader(as_of, {squeezed(title) for title in ignore}, note)
    with ExitStack() as stack:
        try:
            if path.suffix.lower() in WORKBOOKS:
                table = reader.grid(grids.sheet_grid(path, sheet))
            else:
                file = path.open(encoding=encoding, errors="replace", newline="")
                table = reader.text(grids.lines_of(stack.enter_context(file)), path.suffix.lower())
        except OSError as error:
            raise TableError(error.strerror or "cannot be read") from error
        except UnicodeError as error:
            raise TableError(f"is not in the encoding {encoding}") from error
        first = next(table.rows, None)
        if first is None:
            raise TableError("has no row of facts")
        yield Table(table.carried, chain([first], table.rows))


class _Reader:
    def __init__(self, as_of: dt.date, ignored: set[str], note: Callable[[str], object]) -> None:
        self._as_of = as_of
        self._ignored = ignored
        self._note = note
        self._noted: set[str] = set()

    def text(self, lines: Iterator[str], suffix: str) -> Table:
        head = list(islice(lines, grids.HEAD_ROWS))
        first = next(dropwhile(str.isspace, head), "").strip()
        if not first:
            raise TableError("is empty")
        if suffix not in JSON_LINES and not first.startswith("{"):
            return self.grid(grids.text_grid(chain(head, lines)))
        if first == "{" or first.startswith("["):
            raise TableError("is not JSON Lines: put each object on a line of its own")
        carried: dict[str, None] = {}
        for line in head:
            with suppress(RowError):  # it is reported when its turn comes
                keys = [key for key, _ in pairs_of(line)]
                carried |= dict.fromkeys(_unread(columns_of(keys, self._ignored), keys))
        return Table(list(carried), self._json_rows(chain(head, lines), list(carried)))

    def _json_rows(self, lines: Iterator[str], carried: list[str]) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                grids.check_line(line)
                pairs = pairs_of(line)
                keys = [key for key, _ in pairs]
                columns = columns_of(keys, self._ignored)
            except RowError as error:
                yield Row(number, error)
                continue
            self._mention(_unread(columns, keys))
            values = dict(pairs)
            row = self._row(number, columns, [value for _, value in pairs])
            yield row._replace(cells=[text_of(values.get(key)) for key in carried])

    def grid(self, grid: grids.Grid) -> Table:
        try:
            columns = columns_of(grid.header, self._ignored)
        except RowError as error:
            raise TableError(f"header: {error} (rename the column, or ignore it)") from error
        carried = _unread(columns, grid.header)
        self._mention(filter(None, carried))
        return Table(carried, self._grid_rows(grid, columns))

    def _grid_rows(self, grid: grids.Grid, columns: list[Column | None]) -> Iterator[Row]:
        for number, cells in grid.rows:
            if isinstance(cells, RowError):
                yield Row(number, cells)
            elif not any(map(text_of, cells)):
                continue
            elif len(cells) > len(columns):
                # Even an empty last cell may have been pushed there, by a decimal comma for one.
                yield Row(
                    number, RowError(f"has {len(cells)} cells, and the header {len(columns)}")
                )
            else:
                if len(cells) < len(columns):
                    self._once("short", f"row {number} is short; cells that a row lacks are empty")
                cells = [*cells, *[""] * (len(columns) - len(cells))]
                if any(
                    not title and text_of(it) for title, it in zip(grid.header, cells, strict=True)
                ):
                    self._once("untitled", "a column without a title is not read")
                yield self._row(number, columns, cells, grid.decimal_comma)

    def _row(
        self,
        number: int,
        columns: list[Column | None],
        cells: Sequence[object],
        decimal_comma: bool = False,
    ) -> Row:
        pairs = list(zip(columns, cells, strict=True))
        carried = _unread(columns, cells)
        try:
            chart = read_row(pairs, number, self._as_of, decimal_comma=decimal_comma)
        except RowError as error:
            ids = (text_of(cell) for it, cell in pairs if it and it.name in ("patient", "id"))
            return Row(number, error, next(ids, ""), carried)
        return Row(number, chart, chart.patient, carried)

    def _mention(self, titles: Iterable[str]) -> None:
        for title in titles:
            if squeezed(title) not in self._ignored:
                self._once(shown(title), f"{shown(title)} is not a fact, and is not read")

    def _once(self, topic: str, message: str) -> None:
        if topic not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(topic)
            self._note(message)


def _unread(columns: list[Column | None], cells: Sequence[object]) -> list[str]:
    return [text_of(cell) for column, cell in zip(columns, cells, strict=True) if column is None]
