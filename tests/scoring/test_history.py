"""Age, smoking and cancer as they stood at the scan."""

import datetime as dt

import pytest

from scoring.chart import Cancer, Chart, SmokingRecord, Span
from scoring.facts import Source, recorded
from tests.scoring.cases import TODAY, run, seen

SCANNED = dt.date(2026, 6, 1)


def day(text):
    return dt.date.fromisoformat(text)


def on(text):
    return Span(day(text), day(text))


def year(number):
    return Span(dt.date(number, 1, 1), dt.date(number, 12, 31))


def smoked(date, status=None, pack_years=None, stopped=None):
    count = None if pack_years is None else recorded(pack_years)
    return SmokingRecord(
        Source(f"Observation/{date}-{status}", date=day(date)), status, count, stopped
    )


def cancer(diagnosed=None, site="extrathoracic", noted=None, **more):
    return Cancer(Source(f"Condition/{site}", date=noted and day(noted)), site, diagnosed, **more)


def at_scan(name, **parts):
    chart = Chart("p1", findings=(seen((TODAY - SCANNED).days, 7),), **parts)
    fact = run(chart).facts[name]
    return fact.within or fact.value


@pytest.mark.parametrize(
    ("born", "age"), [(on("1966-06-01"), 60), (on("1966-06-02"), 59), (year(1966), (59, 60))]
)
def test_age_is_completed_years_at_the_scan(born, age):
    assert at_scan("age", born=born) == age


@pytest.mark.parametrize(
    ("records", "name", "expected"),
    [
        ([smoked("2020-01-01", "current"), smoked("2025-01-01", "former")], "smoking", "former"),
        ([smoked("2020-01-01", "current"), smoked("2026-06-02", "former")], "smoking", "current"),
        ([smoked("2026-09-01", "former")], "smoking", "former"),
        ([smoked("2010-01-01", "current"), smoked("2025-01-01", "never")], "smoking", "ever"),
        ([smoked("2025-01-01", "current"), smoked("2025-01-01", "former")], "smoking", "ever"),
        ([smoked("2025-01-01", "never", 20)], "smoking", "ever"),
        ([smoked("2025-01-01", None, 20)], "smoking", "ever"),
        ([smoked("2025-01-01", None, 0)], "smoking", None),
        ([smoked("2025-01-01", "never"), smoked("2027-01-03", "current")], "smoking", "never"),
        ([smoked("2027-01-02", "current")], "smoking", "current"),
        ([smoked("2025-01-01", "never")], "pack_years", 0),
        ([smoked("2025-01-01", "current")], "pack_years", None),
        ([smoked("2020-01-01", None, 30), smoked("2025-01-01", None, 0)], "pack_years", 30),
        ([smoked("2025-01-01", None, 20), smoked("2025-01-01", "ever", 40)], "pack_years",
         (20, 40)),
        ([smoked("2025-01-01", "former", 9, on("2011-06-01"))], "years_since_quit", 15),
        ([smoked("2025-01-01", "current", 9, on("2011-06-01"))], "years_since_quit", 0),
        ([smoked("2001-01-01", "former", 9, year(2000)), smoked("2020-06-01", "current"),
          smoked("2025-01-01", "former")], "years_since_quit", (0, 6)),
    ],
)  # fmt: skip
def test_smoking(records, name, expected):
    assert at_scan(name, smoking=tuple(records)) == expected


def test_never_is_unknown_if_some_smoking_records_were_not_read():
    assert at_scan("smoking", smoking=(smoked("2025-01-01", "never"),), unread=("smoking",)) is None


@pytest.mark.parametrize(
    ("record", "history", "active"),
    [
        (cancer(on("2021-06-01")), True, False), (cancer(on("2021-06-02")), True, True),
        (cancer(year(2021)), True, None), (cancer(), True, None),
        (cancer(year(2000), metastatic=True), True, True),
        (cancer(year(2000), under_treatment=True), True, True),
        (cancer(noted="2015-01-01", history_only=True), True, False),
        (cancer(noted="2025-01-01", history_only=True), True, None),
        (cancer(on("2026-09-01"), history_only=True), True, None),
        (cancer(on("2026-06-01")), True, True), (cancer(on("2026-06-02")), False, False),
        (cancer(noted="2027-01-03"), False, False),
    ],
)  # fmt: skip
def test_cancer(record, history, active):
    assert at_scan("cancer_history", cancers=(record,)) is history
    assert at_scan("cancer_active", cancers=(record,)) is active


def test_the_most_recent_cancer_decides():
    assert at_scan("cancer_active", cancers=(cancer(year(2000)), cancer(year(2025), "lung")))


@pytest.mark.parametrize(
    ("site", "lung", "outside"),
    [("lung", True, False), ("thoracic", False, False), ("extrathoracic", False, True),
     ("unstated", False, None)],
)  # fmt: skip
def test_the_site_of_a_cancer(site, lung, outside):
    cancers = (cancer(year(2000), site),)
    assert at_scan("cancer_lung", cancers=cancers) is lung
    assert at_scan("cancer_extrathoracic", cancers=cancers) is outside
