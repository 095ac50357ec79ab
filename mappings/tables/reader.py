"""A file of facts, row by row. Text is read as a stream, so its size does not matter."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, lru_cache, partial
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import NamedTuple

from mappings.tables.cells import text_of
from mappings.tables.delimited import check_line, open_lines, text_grid
from mappings.tables.errors import RowError, TableError, shown
from mappings.tables.grids import HEAD_ROWS, Grid
from mappings.tables.header import Header, Wanted, known_as
from mappings.tables.layout import Layout
from mappings.tables.measured import measured_columns, with_measured
from mappings.tables.rows import pairs_of, read_row
from mappings.tables.workbooks import is_workbook, sheet_grid
from scoring.chart import Chart
from scoring.model_file import ModelFile

JSON_LINES = (".jsonl", ".ndjson", ".json")
_MOST_NOTES = 200
_MOST_HEADERS = 256  # the sets of keys in JSON Lines that are remembered
_PLAIN = Layout()


class Row(NamedTuple):
    """`cells` go with the table's `carried` titles. `patient` is known of a refused row too.

    `extra` holds the cells of the extra columns, in our words. Unless it `is_named`, the row
    gives no patient's id.
    """

    number: int
    chart: Chart | RowError
    patient: str = ""
    cells: Sequence[str] = ()
    extra: Mapping[str, object] = {}
    is_named: bool = False


class Table(NamedTuple):
    """`carried` are the titles of the columns that are not read as facts.

    `extra` are the extra columns that were found, each with its decimal mark, and `columns` the
    names of the others we read.
    """

    carried: list[str]
    rows: Iterator[Row]
    extra: dict[str, str]
    columns: list[str]


@contextmanager
def open_table(
    path: Path,
    as_of: dt.date,
    *,
    note: Callable[[str], object],
    layout: Layout = _PLAIN,
    extra: Sequence[str] = (),
    models: Sequence[ModelFile] = (),
) -> Iterator[Table]:
    """`note` is told, once each, of what is passed over. Raises TableError.

    `extra` names columns that the caller reads itself. With them, a row need not hold a fact.
    The measurements that `models` need are read into each chart.
    """
    reader = _Reader(as_of, layout, extra, models, note)
    if is_workbook(path):
        yield _with_rows(reader.grid(sheet_grid(path, layout.sheet, reader.known)))
    else:
        with open_lines(path, layout.encoding) as lines:
            yield _with_rows(reader.text(lines, path.suffix.lower()))


def _with_rows(table: Table) -> Table:
    first = next(table.rows, None)
    if first is None:
        raise TableError("has no row of facts")
    return table._replace(rows=chain([first], table.rows))


class _Reader:
    def __init__(
        self,
        as_of: dt.date,
        layout: Layout,
        extra: Sequence[str],
        models: Sequence[ModelFile],
        note: Callable[[str], object],
    ) -> None:
        self._as_of = as_of
        self._needs_facts = not extra
        wanted, measured = Wanted(extra), Wanted(measured_columns(models))
        header = partial(Header, layout=layout, extra=wanted, measured=measured)
        self._header = lru_cache(_MOST_HEADERS)(header)
        self.known = cache(partial(known_as, layout=layout, extra=wanted))
        self._note = note
        self._noted: set[str] = set()

    def text(self, lines: Iterator[str], suffix: str) -> Table:
        head = list(islice(lines, HEAD_ROWS))
        first = next(dropwhile(str.isspace, head)).strip()
        if suffix not in JSON_LINES and not first.startswith("{"):
            return self.grid(text_grid(chain(head, lines), self.known))
        if first == "{" or first.startswith("["):
            raise TableError("is not JSON Lines: put each object on a line of its own")
        headers = []
        for line in head:
            with suppress(RowError):  # it is reported when its turn comes
                headers.append(self._header(tuple(key for key, _ in pairs_of(line))))
        # A line may leave out a key, but a mapping must fit one line or another.
        faults = [set(it.mismatches()) for it in headers]
        if faults and (common := set.intersection(*faults)):
            raise TableError(min(common))
        table = _table(headers, iter(()))
        return table._replace(rows=self._json_rows(chain(head, lines), table.carried))

    def _json_rows(self, lines: Iterator[str], carried: list[str]) -> Iterator[Row]:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                check_line(line)
                pairs = pairs_of(line)
                header = self._header(tuple(key for key, _ in pairs))
            except RowError as error:
                yield Row(number, error)
                continue
            self._mention(header)
            values = dict(pairs)
            row = self._row(number, header, [value for _, value in pairs])
            yield row._replace(cells=[text_of(values.get(key)) for key in carried])

    def grid(self, grid: Grid) -> Table:
        try:
            header = self._header(tuple(grid.header), tuple(grid.marks))
        except RowError as error:
            raise TableError(f"header: {error} (rename, map or ignore the column)") from error
        for mismatch in header.mismatches():
            raise TableError(mismatch)
        self._mention(header)
        table = _table([header], self._grid_rows(grid, header))
        return table._replace(carried=[header.titles[it] for it in header.carried])

    def _grid_rows(self, grid: Grid, header: Header) -> Iterator[Row]:
        width = len(grid.header)
        untitled = [place for place, title in enumerate(grid.header) if not title]
        for number, cells in grid.rows:
            if isinstance(cells, RowError):
                yield Row(number, cells)
            elif not any(map(text_of, cells)):
                continue
            elif len(cells) > width:
                # Even an empty last cell may have been pushed there, by a decimal comma for one.
                yield Row(number, RowError(f"has {len(cells)} cells, and the header {width}"))
            else:
                if len(cells) < width:
                    self._once("short", f"row {number} is short; cells that a row lacks are empty")
                cells = [*cells, *[""] * (width - len(cells))]
                if any(text_of(cells[place]) for place in untitled):
                    self._once("untitled", "a column without a title is not read")
                yield self._row(number, header, cells)

    def _row(self, number: int, header: Header, cells: Sequence[object]) -> Row:
        carried = [text_of(cells[place]) for place in header.carried]
        cells = header.cells(cells)
        pairs = list(zip(header.columns, cells, strict=True))
        extra = {name: cells[place] for name, place in header.extra.items()}
        ids = (text_of(cell) for it, cell in pairs if it and it.name in ("patient", "id"))
        patient = next(ids, "")
        try:
            chart = read_row(pairs, number, self._as_of, needs_facts=self._needs_facts)
            if measured := {name: cells[place] for name, place in header.measured.items()}:
                chart = with_measured(chart, measured, header.marks)
        except RowError as error:
            return Row(number, error, patient, carried, is_named=bool(patient))
        return Row(number, chart, chart.patient, carried, extra, bool(patient))

    def _mention(self, header: Header) -> None:
        for title in header.unexpected:
            self._once(shown(title), f"{shown(title)} is not a fact, and is not read")

    def _once(self, topic: str, message: str) -> None:
        if topic not in self._noted and len(self._noted) < _MOST_NOTES:
            self._noted.add(topic)
            self._note(message)


def _table(headers: Sequence[Header], rows: Iterator[Row]) -> Table:
    return Table(
        list(dict.fromkeys(it.titles[place] for it in headers for place in it.carried)),
        rows,
        {name: it.marks[name] for it in headers for name in it.extra},
        list(dict.fromkeys(column.name for it in headers for column in it.columns if column)),
    )
