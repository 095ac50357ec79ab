"""Prints rows as they come, as a table, CSV or NDJSON."""

import datetime as dt
from collections.abc import Sequence

import click

from cds_service.cli.output import emit, emit_json
from mappings.assessment_text import printable
from mappings.tables.results import csv_line

form = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "ndjson"]),
    default="table",
    show_default=True,
)


class Printer:
    """A table takes its widths from its first rows. A wider cell further down is not cut."""

    def __init__(self, form: str, columns: Sequence[str]) -> None:
        self._form, self._columns = form, columns
        self._widths: list[int] = []
        if form == "csv":
            emit(csv_line(columns))

    def print(self, rows: Sequence[Sequence[object]]) -> None:
        if self._form == "ndjson":
            for row in rows:
                emit_json(dict(zip(self._columns, row, strict=True)))
        elif self._form == "csv":
            for row in rows:
                emit(csv_line(map(_text, row)))
        elif rows:
            lines = [[printable(_text(cell)) for cell in row] for row in rows]
            if not self._widths:
                lines.insert(0, list(self._columns))
                self._widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
            for line in lines:
                emit("  ".join(map(str.ljust, line, self._widths)).rstrip())


def _text(cell: object) -> str:
    return "" if cell is None else cell.isoformat() if isinstance(cell, dt.date) else str(cell)
