"""The options that `score` and `assess` share."""

import datetime as dt
import io

import click

from mappings.tables.cells import read_date
from mappings.tables.errors import RowError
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
