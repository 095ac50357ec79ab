"""What a hook call does to the ledger, without the hook."""

import datetime as dt
import uuid

from cds_service.ledger import Ledger
from cds_service.ledger.search import Scope, find_records, find_risks
from mappings.fhir.reader import Record
from scoring.assess import assess
from scoring.care import Shown
from scoring.chart import Chart
from scoring.policy import Policy
from tests import charts

SITE = "general"
USER = "Practitioner/u1"
TODAY = dt.date(2025, 3, 1)
NOW = dt.datetime(2025, 3, 1, 9, tzinfo=dt.UTC)


def resources_of(patient="p1", size_mm=12, *, pack_years=30, rescan_mm=None) -> list[dict]:
    """A smoker with one solid nodule, for whom Mayo and LIONS PREY are shown; or with none."""
    found = [charts.patient(patient), charts.smoking(patient)]
    found += [charts.pack_years(patient, pack_years)] if pack_years else []
    for day, size in (("2024-11-01", size_mm), ("2025-02-01", rescan_mm)):
        if size:
            scan = charts.study(patient, day)
            found += [scan, charts.nodule(patient, scan, size)]
    return found


def chart_of(patient="p1", size_mm=12, *, unread=(), **more) -> Chart:
    return Record(patient, resources_of(patient, size_mm, **more), as_of=TODAY).chart(unread=unread)


def record(book, chart, *, now=NOW, write_back="risk-assessment", encounter=None) -> dict[str, str]:
    corrections = book.corrections()
    return book.record_assessment(
        chart,
        corrections,
        Policy(),
        assess(chart, corrections, Policy(), TODAY),
        terminology_version="test",
        write_back=write_back,
        now=now,
        encounter=encounter,
    )


async def visit(ledger: Ledger, chart: Chart, *, site=SITE, now=NOW, timeout=10, **more):  # noqa: ASYNC109
    """Records an assessment and an access. Gives the id of the first nodule's assessment."""

    def job(book):
        ids = record(book, chart, now=now, **more)
        book.record_access(USER, "patient-view", "ok", now)
        return next(iter(ids.values()), None)

    return await ledger.for_patient(site, chart.patient, job, timeout=timeout)


async def show_card(
    ledger: Ledger, patient="p1", assessment="a1", *, now=NOW, indicator="warning"
) -> str:
    name = str(uuid.uuid4())
    shown = Shown("n1", USER, now, indicator, assessment, "pet-ct", 302)
    card = {"uuid": name, "summary": "A nodule"}
    await ledger.for_patient(
        SITE,
        patient,
        lambda book: book.record_card(
            name, shown, hook="patient-view", hook_instance="h1", card=card, suggestions=["s1"]
        ),
        timeout=10,
    )
    return name


async def ask(ledger: Ledger, question, patient="p1", site=SITE):
    return await ledger.for_patient(site, patient, question, timeout=10)


def stored(ledger: Ledger, *kinds: str, site=SITE, patient=None) -> list:
    with ledger.database.snapshot() as connection:
        return find_records(connection, Scope(site=site, patient=patient), kinds, count=9999).items


def standing(ledger: Ledger, patient="p1") -> dict[str, str | None]:
    """Each of a patient's assessments, and why it was retired."""
    with ledger.database.snapshot() as connection:
        page = find_risks(connection, Scope(site=SITE, patient=patient), count=9999)
    return {it.issued.id: it.issued.retired for it in page.items}
