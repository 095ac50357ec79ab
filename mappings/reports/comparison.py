"""How long before this exam a lesion was last measured."""

import datetime as dt
import re

from mappings.reports.dates import dates_in, days_before
from mappings.reports.measurements import measurements_of
from mappings.reports.terms import first, terms_of
from scoring.chart import Span
from scoring.facts import Fact, Facts, Source, between, recorded, value_of
from scoring.vocabulary import INPUTS, SIZE

Days = tuple[int, int]  # the fewest and the most

_DAYS_A_MONTH = 365.25 / 12
_PERIOD = re.compile("month|year|week")
_PRIOR_SIZES = tuple(f"prior_{name}" for name in SIZE)


def add_interval(facts: Facts, date: dt.date | None, comparison: Source | None) -> None:
    """Date an earlier size by its own sentence, or else by the report's only comparison.

    "Stable since 2019" means an equal earlier size, at the shortest interval that it can mean.
    A bare "stable" is not dated by the comparison, since it measures nothing.
    """
    prior = next((facts[name] for name in _PRIOR_SIZES if name in facts), None)
    if prior:
        own = prior.sources[0]
        intervals = _intervals(own, date)
        source = own if intervals else comparison
        intervals = _of_first_size(own, intervals) if intervals else _intervals(comparison, date)
        if source and len(intervals) == 1 and intervals[0]:
            facts["days_since_prior"] = between(*intervals[0], source)
    elif value_of(facts, "reported_change") == "unchanged":
        _add_stability(facts, date)


def _of_first_size(source: Source, intervals: list[Days | None]) -> list[Days | None]:
    """Of several earlier sizes the first was read. Its date is known only if each has one."""
    sizes = measurements_of(terms_of(source.quote or ""), follows_size=True)
    earlier = sum(it.when == "earlier" and it.part == "whole" for it in sizes)
    if earlier <= 1:
        return intervals
    return intervals[:1] if len(intervals) == earlier else []


def _add_stability(facts: Facts, date: dt.date | None) -> None:
    source = facts["reported_change"].sources[0]
    intervals = _intervals(source, date)
    sizes = {name: facts[name] for name in SIZE if intervals and value_of(facts, name) is not None}
    if sizes and len(intervals) == 1 and intervals[0]:
        for name, size in sizes.items():
            facts[f"prior_{name}"] = Fact(
                size.value, sources=(source,), note="Reported as unchanged"
            )
        facts["days_since_prior"] = recorded(intervals[0][0], source, note="At least")


def _intervals(source: Source | None, date: dt.date | None) -> list[Days | None]:
    """The days back to each time that a quote names, or None where they cannot be told."""
    quote = (source and source.quote) or ""
    dates = dict.fromkeys(dates_in(quote)) if date else {}
    intervals = [days_before(it, date) for it in dates if date and Span(date, date) not in it]
    if not intervals and _PERIOD.search(quote.lower()) and (elapsed := _elapsed(quote)):
        intervals = [elapsed]
    least, most = INPUTS["days_since_prior"].limits
    return [days if days and least <= days[0] and days[1] <= most else None for days in intervals]


def _elapsed(quote: str) -> Days | None:
    """The days in "6 months ago" or "stable for 2 years", but not in "follow up in 6 months"."""
    terms = terms_of(quote)
    period = first(terms, "months")
    if period is None or first(terms[: terms.index(period)], "advice"):
        return None
    if not (first(terms, "time", "then") or first(terms[: terms.index(period)], "reported_change")):
        return None
    if first(terms, "advice") and not first(terms, "time", "then"):
        return None
    low, high = period.value
    return round(low * _DAYS_A_MONTH), round(high * _DAYS_A_MONTH)
