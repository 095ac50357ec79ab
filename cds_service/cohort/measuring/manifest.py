"""A table of scans and masks, one nodule a row."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mappings.imaging.measurement import Refusal, Request, read_point
from mappings.tables.cells import text_of
from mappings.tables.columns import column_of
from mappings.tables.delimited import open_lines, text_grid
from mappings.tables.errors import NoHeaderError, RowError, TableError, shown
from mappings.tables.grids import Grid
from mappings.tables.marks import has_two_readings
from mappings.tables.spellings import squeezed
from mappings.tables.workbooks import is_workbook, sheet_grid
from scoring.vocabulary import INPUTS

# `image` is the title in PyRadiomics' own batch files.
COLUMNS = {"image": "ct", **{it: it for it in ("ct", "mask", "series", "segment", "carina")}}
_NEEDED = "needs one column `ct` and one column `mask`"


class Row(NamedTuple):
    number: int
    cells: list[str]
    request: Request | Refusal


class Manifest(NamedTuple):
    titles: list[str]
    rows: list[Row]


def read_manifest(path: Path, encoding: str = "utf-8-sig", sheet: str | None = None) -> Manifest:
    """Its paths are relative to its own folder. Raises TableError."""
    try:
        if is_workbook(path):
            return _manifest(sheet_grid(path, sheet, _column), path.parent)
        with open_lines(path, encoding) as lines:
            return _manifest(text_grid(lines, _column), path.parent)
    except NoHeaderError:
        raise TableError(_NEEDED) from None


def _column(title: str) -> str | None:
    return COLUMNS.get(squeezed(title))


def _manifest(grid: Grid, folder: Path) -> Manifest:
    columns = [_column(it) for it in grid.header]
    named = [it for it in columns if it]
    if not {"ct", "mask"} <= {*named} or len(named) > len({*named}):
        raise TableError(f"{_NEEDED}, and no column twice")
    rows, width = [], len(columns)
    are_facts = [bool(it and it.name in INPUTS) for it in map(column_of, grid.header)]
    for number, found in grid.rows:
        if isinstance(found, RowError):
            rows.append(Row(number, [""] * width, Refusal(f"the row {found}")))
        elif any(cells := [text_of(it) for it in found]):
            cells += [""] * (width - len(cells))
            carried = list(map(_carried, cells, grid.marks, are_facts))
            rows.append(Row(number, carried, _request(columns, cells, folder)))
    if not rows:
        raise TableError("has no rows")
    return Manifest(grid.header, rows)


def _carried(text: str, mark: str, is_fact: bool) -> str:
    """For the table that we write, which has decimal points."""
    if is_fact and has_two_readings(text, mark):
        return text.replace(".", ",")  # so that it is refused there too, and not read as a decimal
    return re.sub(r"\A(-?\d+),(\d+)\Z", r"\1.\2", text) if mark == "," else text


def _request(columns: Sequence[str | None], cells: list[str], folder: Path) -> Request | Refusal:
    if any(cells[len(columns) :]):
        return Refusal("the row has more cells than the header: quote a cell that has commas")
    said = {name: cell for name, cell in zip(columns, cells, strict=False) if name and cell}
    if "ct" not in said or "mask" not in said:
        return Refusal("the row names no `ct`, or no `mask`")
    segment = re.fullmatch(r"([1-9][0-9]{0,8})([.,]0+)?", said.get("segment", ""))
    if "segment" in said and not segment:
        return Refusal(f"segment: must be a whole number above 0 (found {shown(said['segment'])})")
    point = said.get("carina", "")
    try:
        point = re.sub(r"(?<=\d),(?=\d)", ".", point) if " " in point else point
        carina = read_point(point) if point else None
    except ValueError as error:
        return Refusal(f"carina: {error}")
    ct, mask = (str((folder / said[it].replace("\\", "/")).absolute()) for it in ("ct", "mask"))
    number = int(segment[1]) if segment else None
    return Request(ct=ct, mask=mask, series=said.get("series"), segment=number, carina=carina)
