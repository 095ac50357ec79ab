"""How long before this exam a lesion was last measured."""

import datetime as dt

from mappings.reports.dates import dates_in, days_before
from mappings.reports.terms import first, terms_of
from scoring.facts import Fact, Facts, Source, between, recorded, value_of
from scoring.vocabulary import INPUTS, SIZE

_DAYS_A_MONTH = 365.25 / 12
_PRIOR_SIZES = tuple(f"prior_{name}" for name in SIZE)


def add_interval(facts: Facts, date: dt.date | None, comparison: Source | None) -> None:
    """Date an earlier size by its own sentence, or else by the report's only comparison.

    "Stable since 2019" means an equal earlier size, at the shortest interval that it can mean.
    A bare "stable" is not dated by the comparison, since it measures nothing.
    """
    prior = next((facts[name] for name in _PRIOR_SIZES if name in facts), None)
    if prior:
        own = prior.sources[0]
        source = own if _states_a_time(own) else comparison
        if source and (days := _days(source, date)):
            facts["days_since_prior"] = between(*days, source)
    elif value_of(facts, "reported_change") == "unchanged":
        source = facts["reported_change"].sources[0]
        sizes = {name: facts[name] for name in SIZE if value_of(facts, name) is not None}
        if sizes and (days := _days(source, date)):
            note = "Reported as unchanged"
            for name, size in sizes.items():
                facts[f"prior_{name}"] = Fact(size.value, sources=(source,), note=note)
            facts["days_since_prior"] = recorded(days[0], source, note="At least")


def _states_a_time(source: Source) -> bool:
    quote = source.quote or ""
    return bool(dates_in(quote)) or _elapsed(quote) is not None


def _days(source: Source, date: dt.date | None) -> tuple[float, float] | None:
    quote = source.quote or ""
    if not any(map(str.isdigit, quote)):
        return None
    dates = set(dates_in(quote))
    if date:
        spans = [days for readings in dates if (days := days_before(readings, date))]
        days = spans[0] if len(spans) == 1 else None if dates else _elapsed(quote)
    else:
        days = None if dates else _elapsed(quote)
    least, most = INPUTS["days_since_prior"].limits
    return days if days and least <= days[0] and days[1] <= most else None


def _elapsed(quote: str) -> tuple[int, int] | None:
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
