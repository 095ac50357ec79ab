"""FHIR's dates: a year, a month, a day, or a time with its zone."""

import calendar
import datetime as dt
import re

from scoring.chart import Span

DAYS_PER_YEAR = 365.25
_FORM = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(T.+)?)?)?")


class When:
    """`span` is the days that a date can mean, and `at` its first moment.

    `timed` says whether it had a time of day. Without a zone it is taken as UTC.
    """

    __slots__ = ("at", "span", "timed")

    def __init__(self, text: object) -> None:
        parts = _FORM.fullmatch(text) if isinstance(text, str) else None
        # The years keep arithmetic on dates clear of the calendar's ends.
        if not parts or not "1800" < parts[1] < "2200":
            raise ValueError("Not a FHIR date")
        year, month, day, time = parts.groups()
        first = last = dt.date(int(year), int(month or 1), int(day or 1))
        if not day:
            last_month = int(month or 12)
            last = first.replace(
                month=last_month, day=calendar.monthrange(first.year, last_month)[1]
            )
        self.span = Span(first, last)
        self.timed = bool(time)
        at = dt.datetime.fromisoformat(f"{first}{time or 'T00:00'}")
        self.at = at if at.tzinfo else at.replace(tzinfo=dt.UTC)

    @property
    def day(self) -> dt.date:
        return self.span.first


def add_years(day: dt.date, years: float) -> dt.date:
    return day + dt.timedelta(days=round(years * DAYS_PER_YEAR))
