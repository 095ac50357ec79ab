"""The patient's facts as they stood on one day: age, smoking and cancer."""

import datetime as dt
from operator import attrgetter
from typing import TypeVar

from scoring.chart import Cancer, Chart, SmokingRecord, Span
from scoring.facts import Fact, Facts, Source, between, ends_of, recorded, unknown, value_of
from scoring.measures import DAYS_PER_YEAR

ACTIVE_YEARS = 5
_REFERENCE = attrgetter("source.reference")
_Record = TypeVar("_Record", SmokingRecord, Cancer)


def history_on(chart: Chart, day: dt.date, as_of: dt.date) -> Facts:
    """Only what the records up to `as_of` state. `complete_patient` fills in the rest."""
    facts: Facts = {}
    if chart.born:
        source = Source(f"Patient/{chart.patient}")
        youngest, oldest = _age(chart.born.last, day), _age(chart.born.first, day)
        facts["age"] = between(max(youngest, 0), max(oldest, 0), source)
    if chart.smoking:
        facts |= _smoking(_up_to(chart.smoking, as_of), day)
    if chart.cancers:
        facts |= _cancer(_up_to(chart.cancers, as_of), day)
    return facts


def _up_to(records: tuple[_Record, ...], as_of: dt.date) -> list[_Record]:
    """Each once, and in an order that does not depend on the chart's."""
    read = [it for it in records if (it.source.date or as_of) <= as_of]
    return sorted(dict.fromkeys(read), key=_REFERENCE)


def _age(born: dt.date, day: dt.date) -> int:
    return day.year - born.year - ((day.month, day.day) < (born.month, born.day))


def _years_since(span: Span, day: dt.date) -> tuple[float, float]:
    """Whole years count by the calendar, so that five years end on the anniversary."""

    def years(start: dt.date) -> float:
        whole = _age(start, day)
        return max(min(max(round((day - start).days / DAYS_PER_YEAR, 1), whole), whole + 0.9), 0)

    return years(span.last), years(span.first)


def _nearest(records: list[SmokingRecord], day: dt.date) -> list[SmokingRecord]:
    """Those of the last day up to the scan; failing that, of the first after it; or undated."""

    def distance(record: SmokingRecord) -> tuple[int, int]:
        date = record.source.date
        return (2, 0) if date is None else (date > day, abs((day - date).days))

    best = min(map(distance, records))
    return [it for it in records if distance(it) == best]


def _smoking(records: list[SmokingRecord], day: dt.date) -> Facts:
    facts: Facts = {}
    if stated := [record for record in records if record.status]:
        facts["smoking"] = _status(stated, day)
    if counted := [record for record in records if record.pack_years is not None]:
        facts["pack_years"] = _pack_years(counted, day)
    status = value_of(facts, "smoking")
    if status == "never" and (unclear := [it.source for it in records if it.unclear]):
        facts["smoking"] = unknown(*unclear, note='"Never", but another record may be of smoking')
    if status not in (None, "never") and value_of(facts, "pack_years") == 0:
        facts["pack_years"] = unknown(*facts["pack_years"].sources, note="Zero, for a smoker")
    if value_of(facts, "smoking") != "current":
        facts |= _quitting(records, day)
    return facts


def _quitting(records: list[SmokingRecord], day: dt.date) -> Facts:
    quits = [(it.quit, it.source) for it in records if it.quit]
    if not quits:
        return {}
    span, source = max(quits, key=lambda pair: pair[0].last)
    smoking_on = [it.source.date for it in records if it.status == "current" and it.source.date]
    relapse = max((date for date in smoking_on if span.last < date <= day), default=None)
    if relapse:
        years = _years_since(Span(relapse, day), day)
        return {"years_since_quit": between(*years, source, note="Smoked again after quitting")}
    return {"years_since_quit": between(*_years_since(span, day), source)}


def _status(records: list[SmokingRecord], day: dt.date) -> Fact:
    if len(records) == 1:
        return recorded(str(records[0].status), records[0].source)
    nearest = _nearest(records, day)
    smokers = [record for record in records if record.status != "never"]
    if smokers and any(record.status == "never" for record in nearest):
        sources = dict.fromkeys(it.source for it in nearest + _nearest(smokers, day))
        return recorded("ever", *sources, note='"Never" is contradicted by a record of smoking')
    statuses = {str(record.status) for record in nearest}
    statuses = statuses - {"ever"} or statuses
    status = statuses.pop() if len(statuses) == 1 else "ever"
    return recorded(status, *(record.source for record in nearest))


def _pack_years(records: list[SmokingRecord], day: dt.date) -> Fact:
    if len(records) == 1 and records[0].pack_years:
        return records[0].pack_years
    readable = [record for record in records if ends_of(record.pack_years)]
    # Pack-years never fall, so a zero does not undo an earlier count.
    smoked = [it for it in readable if ends_of(it.pack_years) != (0, 0)]
    facts = [it.pack_years for it in _nearest(smoked or readable or records, day) if it.pack_years]
    ends = sorted({end for fact in facts for end in ends_of(fact) or ()})
    if len(facts) == 1 or len(ends) < 2:
        return facts[0]
    sources = (source for fact in facts for source in fact.sources)
    return between(ends[0], ends[-1], *sources, note="Records of one day differ")


def _cancer(records: list[Cancer], day: dt.date) -> Facts:
    # A "history of" that was written down after the scan may well be of a cancer before it.
    cancers = [
        it for it in records if it.history_only or it.diagnosed is None or it.diagnosed.first <= day
    ]
    if not cancers:
        return {}
    sources = [cancer.source for cancer in cancers]
    facts = {"cancer_history": recorded(True, *sources)}
    for site in ("lung", "extrathoracic"):
        if at_site := [cancer.source for cancer in cancers if cancer.site == site]:
            facts[f"cancer_{site}"] = recorded(True, *at_site)
    if all(cancer.site in ("lung", "thoracic") for cancer in cancers):
        facts["cancer_extrathoracic"] = recorded(False, *sources)

    ranges = [_years_since_diagnosis(cancer, day) for cancer in cancers]
    low, high = min(ends[0] for ends in ranges), min(ends[1] for ends in ranges)
    facts["years_since_cancer"] = between(low, high, *sources)
    if active := [it.source for it in cancers if it.metastatic or it.under_treatment]:
        facts["cancer_active"] = recorded(True, *active, note="Metastatic or under treatment")
    return facts


def _years_since_diagnosis(cancer: Cancer, day: dt.date) -> tuple[float, float]:
    if cancer.diagnosed and not cancer.history_only:
        return _years_since(cancer.diagnosed, day)
    # The diagnosis came no later than the record of it.
    known = cancer.diagnosed.last if cancer.diagnosed else cancer.source.date
    return _years_since(Span(known, known), day)[0] if known else 0, 120
