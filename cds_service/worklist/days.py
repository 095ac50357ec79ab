"""Finds when something next changes by asking it, so that no rule's period is repeated here."""

import datetime as dt
from bisect import bisect_left
from collections.abc import Callable

# Beyond any guideline's interval.
_HORIZON_DAYS = 4096


def start_of(day: dt.date) -> dt.datetime:
    return dt.datetime.combine(day, dt.time.min, dt.UTC)


def first_day(is_so: Callable[[dt.datetime], bool], after: dt.date) -> dt.date:
    """The first later day at whose start it is so, or the horizon. Once so, it must stay so."""

    def is_so_in(days: int) -> bool:
        return is_so(start_of(after + dt.timedelta(days)))

    days = _HORIZON_DAYS
    if is_so_in(days):
        days = bisect_left(range(days), True, lo=1, key=is_so_in)
    return after + dt.timedelta(days)
