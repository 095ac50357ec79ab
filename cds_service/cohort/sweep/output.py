"""The worklist as a file, most pressing first, and the list of problems beside it."""

import datetime as dt
import shutil
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

import msgspec
import xlsxwriter

from cds_service.cohort.saving import published
from cds_service.cohort.sweep.grouping import database, streamed
from cds_service.cohort.sweep.results import Trouble
from mappings.tables.results import csv_line
from mappings.worklist import Row

SUFFIXES = (".csv", ".xlsx", ".parquet", ".ndjson", ".jsonl")
SHEET_ROWS = 1_048_575  # Excel's limit, less the header
_SQL_TYPES = {dt.date: "DATE", float: "DOUBLE", int: "INTEGER", bool: "BOOLEAN"}
COLUMNS = {
    field.name: _SQL_TYPES.get((get_args(field.type) or [field.type])[0], "VARCHAR")
    for field in msgspec.structs.fields(Row)
}
_SORTED = """
    SELECT * EXCLUDE (priority)
    FROM read_json(
        $files, format = 'newline_delimited', columns = $columns, maximum_object_size = 1048576
    )
    ORDER BY priority, patient, nodule
"""


def write_worklist(folder: Path, out: Path, notes: list[str]) -> None:
    """From the rows in `folder`. A workbook also gets `notes`, since it travels alone."""
    (folder / "none.rows").touch()
    files = [str(it) for it in folder.glob("*.rows")]
    arguments = {"files": files, "columns": COLUMNS | {"priority": "DOUBLE[]"}}
    suffix = out.suffix.lower()
    draft = folder / f"worklist{suffix}"
    with database(folder) as connection:
        if suffix == ".csv":
            _write_csv(draft, COLUMNS, streamed(connection.execute(_SORTED, arguments)))
        elif suffix == ".xlsx":
            _write_xlsx(draft, streamed(connection.execute(_SORTED, arguments)), notes)
        elif suffix == ".parquet":
            copy = f"COPY ({_SORTED}) TO $draft (FORMAT parquet, ROW_GROUP_SIZE 16384)"
            connection.execute(copy, arguments | {"draft": str(draft)})
        else:
            _write_ndjson(draft, streamed(connection.execute(_SORTED, arguments)))
    _publish(draft, out)


def problems_file(out: Path) -> Path:
    return out.with_name(f"{out.stem}.problems.csv")


def write_problems(folder: Path, out: Path, troubles: Iterable[Trouble]) -> None:
    """Without any there is no file, so that an earlier sweep's cannot mislead."""
    rows = map(msgspec.structs.astuple, troubles)
    if first := list(islice(rows, 1)):
        _write_csv(folder / "problems.csv", Trouble.__struct_fields__, chain(first, rows))
        _publish(folder / "problems.csv", problems_file(out))
    else:
        problems_file(out).unlink(missing_ok=True)


def _publish(draft: Path, out: Path) -> None:
    with draft.open("rb") as source, published(out) as file:
        shutil.copyfileobj(source, file)


def _write_csv(path: Path, header: Iterable[str], rows: Iterable[tuple[Any, ...]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(csv_line(row) + "\n" for row in chain([tuple(header)], rows))


def _write_ndjson(path: Path, rows: Iterable[tuple[Any, ...]]) -> None:
    """DuckDB's own JSON writer runs out of memory on a long list."""
    with path.open("wb") as file:
        for row in rows:
            file.write(msgspec.json.encode(dict(zip(COLUMNS, row, strict=True))) + b"\n")


def _write_xlsx(path: Path, rows: Iterable[tuple[Any, ...]], notes: list[str]) -> None:
    options = {"constant_memory": True, "tmpdir": path.parent, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options | {"use_zip64": True}) as book:
        sheet = _new_sheet(book, "Worklist")
        for number, row in enumerate(rows):
            sheets, line = divmod(number, SHEET_ROWS)
            if sheets and not line:
                sheet = _new_sheet(book, f"Worklist {sheets + 1}")
            for column, value in enumerate(row):
                # `write` would take some strings for formulas or links.
                write = sheet.write_string if isinstance(value, str) else sheet.write
                write(line + 1, column, value)
        about = book.add_worksheet("About")
        for line, note in enumerate(notes):
            about.write_string(line, 0, note)


def _new_sheet(book: Any, name: str) -> Any:
    sheet, percent = book.add_worksheet(name), book.add_format({"num_format": "0.0%"})
    for column, (title, kind) in enumerate(COLUMNS.items()):
        width = 32 if kind == "VARCHAR" and title not in ("state", "model", "category") else 13
        sheet.set_column(column, column, width, percent if kind == "DOUBLE" else None)
    sheet.write_row(0, 0, COLUMNS, book.add_format({"bold": True}))
    sheet.freeze_panes(1, 1)
    sheet.autofilter(0, 0, SHEET_ROWS, len(COLUMNS) - 1)
    return sheet
