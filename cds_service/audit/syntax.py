"""The values of FHIR R4 search parameters. A ValueError says what is allowed, quoting nothing."""

import datetime as dt
import re
from decimal import Decimal
from typing import NamedTuple

from sqlalchemy import ColumnElement, and_, not_

from mappings.fhir.dates import When

_PREFIXED = re.compile(r"(eq|ne|gt|ge|lt|le|sa|eb)?(.*)")
_TIME = re.compile(r"T\d\d:\d\d(:\d\d(?:\.(\d{1,6}))?)?(Z|[+-]\d\d:\d\d)?")
_NUMBER = re.compile(r"-?\d{1,9}(\.\d{1,9})?([eE][+-]?\d{1,2})?", re.ASCII)


class Period(NamedTuple):
    """`since` is included and `until` is not. None is no limit."""

    since: dt.datetime | None
    until: dt.datetime | None


def alternatives(value: str) -> list[str]:
    """The values between commas, any of which may match."""
    parts = _split(value, ",")
    if not all(parts) or not value.isprintable():
        raise ValueError("must not be empty, or hold a control character")
    return parts


def unescaped(value: str) -> str:
    return re.sub(r"\\([\\,|$])", r"\1", value)


def token(value: str) -> tuple[str | None, str]:
    """The system and the code. No system is None, and an empty code stands for any."""
    *system, code = map(unescaped, _split(value, "|"))
    if len(system) > 1:
        raise ValueError("must be CODE or SYSTEM|CODE")
    return (system[0] if system else None), code


def reference(value: str, kind: str) -> str:
    """The id, from `ID` or `Kind/ID`."""
    name = unescaped(value).removeprefix(f"{kind}/")
    if not name or "/" in name:
        raise ValueError(f"must be an id, or {kind}/ and an id")
    return name


def periods(value: str) -> list[Period]:
    """The instants that match. A date stands for its whole year, month, day, minute or second."""
    # An offset's plus sign arrives as a space from a client that has not encoded it.
    prefix, text = _prefixed(value.replace(" ", "+"))
    try:
        when = When(text)
        start, end = when.at, when.at + _length(when, text)
    except ValueError:
        raise ValueError("must be a date such as 2027-01, or ge2027-01-02T10:00:00Z") from None
    before, after = Period(None, start), Period(end, None)
    return {
        "eq": [Period(start, end)],
        "ne": [before, after],
        "gt": [after],
        "sa": [after],
        "ge": [Period(start, None)],
        "lt": [before],
        "eb": [before],
        "le": [Period(None, end)],
    }[prefix]


def compare(
    value: str, low: ColumnElement[float], high: ColumnElement[float]
) -> ColumnElement[bool]:
    """A range equals a number if all of it rounds to that, and is greater if any of it is."""
    prefix, text = _prefixed(value)
    if not _NUMBER.fullmatch(text):
        raise ValueError("must be a number such as 12.5, or gt65")
    exact = Decimal(text)
    number, half = float(exact), Decimal(5).scaleb(int(exact.as_tuple().exponent) - 1)
    equal = and_(low >= float(exact - half), high < float(exact + half))
    return {
        "eq": equal,
        "ne": not_(equal),
        "gt": high > number,
        "ge": high >= number,
        "sa": low > number,
        "lt": low < number,
        "le": low <= number,
        "eb": high < number,
    }[prefix]


def _split(value: str, separator: str) -> list[str]:
    """At each separator that has no backslash. The parts keep their escapes."""
    parts = [""]
    for piece in re.findall(r"\\.|.", value, re.DOTALL):
        if piece == separator:
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def _prefixed(value: str) -> tuple[str, str]:
    [(prefix, rest), *_] = _PREFIXED.findall(value)
    return prefix or "eq", rest


def _length(when: When, text: str) -> dt.timedelta:
    if not when.timed:
        return when.span.last - when.span.first + dt.timedelta(days=1)
    time = _TIME.fullmatch(text, len("YYYY-MM-DD"))
    if not time:
        raise ValueError("Not a FHIR time")
    return dt.timedelta(seconds=10 ** -len(time[2] or "") if time[1] else 60)
