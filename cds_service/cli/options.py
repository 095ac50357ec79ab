"""The options that the commands which read files share."""

import datetime as dt
import io
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from msgspec.structs import replace

from mappings.tables.cells import read_date
from mappings.tables.errors import RowError, TableError
from mappings.tables.layout import Layout, load_layout
from scoring.guidelines import GUIDELINES
from scoring.policy import Policy


def date(_context: click.Context, option: click.Parameter, text: str | None) -> dt.date | None:
    try:
        return read_date(str(option.name), text or "")
    except RowError as error:
        raise click.BadParameter(str(error)) from error


def _date_or_today(context: click.Context, option: click.Parameter, text: str | None) -> dt.date:
    return date(context, option, text) or dt.datetime.now(dt.UTC).astimezone().date()


def _encoding(_context: click.Context, _option: click.Parameter, value: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), value)
    except LookupError as error:
        raise click.BadParameter("is not a text encoding; try cp1252 or utf-16") from error
    return value


as_of = click.option(
    "--as-of",
    metavar="YYYY-MM-DD",
    callback=_date_or_today,
    help="The day of the assessment.  [default: today]",
)
guideline = click.option(
    "--guideline",
    type=click.Choice(list(GUIDELINES)),
    default=Policy().guideline,
    show_default=True,
    help="For nodules that screening did not find.",
)
encoding = click.option(
    "--encoding",
    default="utf-8-sig",
    metavar="NAME",
    callback=_encoding,
    help="Of a text file that is not UTF-8, such as cp1252 or utf-16.",
)


def _layout(_context: click.Context, _option: click.Parameter, path: Path | None) -> Layout:
    try:
        return load_layout(path) if path else Layout()
    except TableError as error:
        raise click.BadParameter(f"{path}: {error}") from error


def table(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that say how to read a table, and passes them on as `layout`."""

    @click.option(
        "--mapping",
        type=Path,
        metavar="FILE",
        callback=_layout,
        help="A TOML file that gives our names for your columns and values.",
    )
    @click.option("--sheet", metavar="NAME", help="The sheet to read, if several hold facts.")
    @click.option("--ignore", metavar="COLUMN", multiple=True, help="Do not read it. Repeatable.")
    @encoding
    @wraps(command)
    def run(
        mapping: Layout, sheet: str | None, ignore: tuple[str, ...], encoding: str, **others: Any
    ) -> None:
        if click.get_current_context().get_parameter_source("encoding") != ParameterSource.DEFAULT:
            mapping = replace(mapping, encoding=encoding)
        layout = replace(mapping, sheet=sheet or mapping.sheet, ignore=(*mapping.ignore, *ignore))
        command(layout=layout, **others)

    return run
