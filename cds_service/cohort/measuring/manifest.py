"""A table of scans and masks, one nodule a row."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mappings.imaging.measurement import Refusal, Request, read_point
from mappings.tables import grids
from mappings.tables.cells import text_of
from mappings.tables.errors import RowError, TableError, shown
from mappings.tables.reader import WORKBOOKS
from mappings.tables.spellings import squeezed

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
        if path.suffix.lower() in WORKBOOKS:
            return _manifest(grids.sheet_grid(path, sheet, _column), path.parent)
        with path.open(encoding=encoding, errors="replace", newline="") as file:
            if not (lines := list(grids.lines_of(file))):
                raise TableError("is empty")
        return _manifest(grids.text_grid(iter(lines), _column), path.parent)
    except OSError as error:
        raise TableError(error.strerror or "cannot be read") from error
    except UnicodeError as error:
        raise TableError(f"is not in the encoding {encoding}") from error
    except TableError as error:
        raise TableError(_NEEDED) if "names a fact" in str(error) else error from None


def _column(title: str) -> str | None:
    return COLUMNS.get(squeezed(title))


def _manifest(grid: grids.Grid, folder: Path) -> Manifest:
    columns = [_column(it) for it in grid.header]
    named = [it for it in columns if it]
    if not {"ct", "mask"} <= {*named} or len(named) > len({*named}):
        raise TableError(f"{_NEEDED}, and no column twice")
    rows, width = [], len(columns)
    for number, found in grid.rows:
        if isinstance(found, RowError):
            rows.append(Row(number, [""] * width, Refusal(f"the row {found}")))
        elif any(cells := [text_of(it) for it in found]):
            cells += [""] * (width - len(cells))
            request = _request(columns, cells, folder, grid.decimal_comma)
            if grid.decimal_comma:  # The table that we write has decimal points.
                cells = [re.sub(r"\A(-?\d+),(\d+)\Z", r"\1.\2", it) for it in cells]
            rows.append(Row(number, cells[:width], request))
    if not rows:
        raise TableError("has no rows")
    return Manifest(grid.header, rows)


def _request(
    columns: Sequence[str | None], cells: list[str], folder: Path, decimal_comma: bool
) -> Request | Refusal:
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
        point = re.sub(r"(?<=\d),(?=\d)", ".", point) if decimal_comma and " " in point else point
        carina = read_point(point) if point else None
    except ValueError as error:
        return Refusal(f"carina: {error}")
    ct, mask = (str((folder / said[it].replace("\\", "/")).absolute()) for it in ("ct", "mask"))
    number = int(segment[1]) if segment else None
    return Request(ct=ct, mask=mask, series=said.get("series"), segment=number, carina=carina)
