"""Dates in a report, each as the span of days that it can mean."""

import calendar
import datetime as dt
import re
from contextlib import suppress

from scoring.chart import Span

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_YEAR = r"(?:19|20)\d\d"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"""\b(?:
        (?P<iso>{_YEAR}[/.-]\d\d?[/.-]\d\d?)
      | (?P<digits>\d\d?[/.-]\d\d?[/.-](?:{_YEAR}|\d\d))
      | (?P<named>(?:{_DAY}[\s-])?(?P<month>{MONTH})\.?[\s-](?:{_DAY},?\s)?{_YEAR})
      | (?P<monthly>\d\d?/{_YEAR})
      | (?<![:/\#])(?<!image\s)(?<!series\s)(?P<year>{_YEAR})(?!\s(?:fleischner|guideline))
    )(?!\d|\s?[mc]m)""",
    re.VERBOSE,
)
_MAY_HOLD_DATE = re.compile(r"\d(?:\d{3}|[/.-]\d\d?[/.-])")
_DIGITS = re.compile(r"\d+")


def dates_in(text: str) -> list[tuple[Span, ...]]:
    """Each date with its readings: 03/04/2021 has two, and 23/04/2021 one."""
    if not _MAY_HOLD_DATE.search(text):
        return []
    dates = (_readings(match) for match in _DATE.finditer(text.lower()))
    return [readings for readings in dates if readings]


def _readings(match: re.Match[str]) -> tuple[Span, ...]:
    numbers = [int(digits) for digits in _DIGITS.findall(match[0])]
    year = numbers[-1]
    if match["iso"]:
        return _span(*numbers)
    if match["digits"]:
        year += 2000 if year < 100 else 0
        one, two = numbers[:2]
        return tuple(dict.fromkeys(_span(year, one, two) + _span(year, two, one)))
    if match["named"]:
        return _span(year, _MONTHS.index(match["month"][:3]) + 1, *numbers[:-1][:1])
    if match["monthly"]:
        return _span(year, numbers[0])
    return (Span(dt.date(year, 1, 1), dt.date(year, 12, 31)),)


def _span(year: int, month: int, day: int | None = None) -> tuple[Span, ...]:
    with suppress(ValueError):  # no such day
        first, last = (1, calendar.monthrange(year, month)[1]) if day is None else (day, day)
        return (Span(dt.date(year, month, first), dt.date(year, month, last)),)
    return ()


def days_before(readings: tuple[Span, ...], exam: dt.date) -> tuple[int, int] | None:
    """The fewest and the most days from a date to the exam, over the readings that precede it."""
    earlier = [span for span in readings if span.first < exam]
    if not earlier:
        return None
    fewest = min((exam - span.last).days for span in earlier)
    return max(fewest, 1), max((exam - span.first).days for span in earlier)
