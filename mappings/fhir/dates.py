"""FHIR's dates: a year, a month, a day, or a time with its zone."""

import calendar
import datetime as dt
import re

from scoring.chart import Span
from scoring.measures import DAYS_PER_YEAR

_FORM = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(T.+)?)?)?")


class When:
    """`span` is the days that a date can mean, `day` the first of them, and `at` its first moment.

    `timed` says whether it had a time of day. Without a zone it is taken as UTC.
    """

    __slots__ = ("at", "day", "span", "timed")

    def __init__(self, text: object) -> None:
        parts = _FORM.fullmatch(text) if isinstance(text, str) else None
        # The years keep arithmetic on dates clear of the calendar's ends.
        if not parts or not "1800" < parts[1] < "2200":
            raise ValueError("Not a FHIR date")
        year, month, day, time = parts.groups()
        at = dt.datetime.fromisoformat(
            parts[0] if time else f"{year}-{month or '01'}-{day or '01'}T00:00Z"
        )
        self.at = at if at.tzinfo else at.replace(tzinfo=dt.UTC)
        self.day = last = at.date()
        if not day:
            last_month = int(month or 12)
            last = dt.date(at.year, last_month, calendar.monthrange(at.year, last_month)[1])
        self.span = Span(self.day, last)
        self.timed = bool(time)


def add_years(day: dt.date, years: float) -> dt.date:
    return day + dt.timedelta(days=round(years * DAYS_PER_YEAR))
