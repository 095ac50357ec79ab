"""Orders, procedures and diagnoses."""

import datetime as dt

import pytest

from mappings.fhir.reader import read_order
from scoring.chart import Span
from tests import charts as c
from tests.mappings.fhir.reading import P, record, resource

CPT = "http://www.ama-assn.org/go/cpt"
NODULE = c.concept(c.ICD10, "R91.1")


def order(code="71250", system=CPT, **more):
    fields = {"status": "active", "intent": "order", "code": c.concept(system, code)}
    return resource("ServiceRequest", "o", **fields | more)


def procedure(code, system=CPT, **more):
    fields = {"status": "completed", "code": c.concept(system, code)}
    return resource("Procedure", code, **fields | {"performedDateTime": "2026-01-10"} | more)


@pytest.mark.parametrize(
    ("code", "kind"),
    [("71250", "ct"), ("71271", "screening-ct"), ("78815", "pet-ct"), ("32408", "biopsy")],
)
def test_the_kind_of_a_draft(code, kind):
    draft = read_order(order(code, status="draft"))
    assert (draft.kind, draft.codes) == (kind, ((CPT, code),))


def test_what_is_no_order_of_ours():
    others = [order("80053"), order(doNotPerform=True), procedure("71250"), b"[", b"{}"]
    assert [read_order(it) for it in others] == [None] * 5


@pytest.mark.parametrize(
    "timing",
    [
        {"occurrenceDateTime": "2026-09"},
        {"occurrencePeriod": {"start": "2026-09-01", "end": "2026-09-30"}},
        {"occurrenceTiming": {"event": ["2027-09", "2026-09"]}},
        {"occurrenceTiming": {"repeat": {"boundsPeriod": {"start": "2026-09"}}}},
    ],
)
def test_when_an_order_is_planned(timing):
    assert read_order(order(**timing)).planned == Span(dt.date(2026, 9, 1), dt.date(2026, 9, 30))


@pytest.mark.parametrize(
    ("reasons", "reason"),
    [
        ([], None),
        ([NODULE], "nodule"),
        ([{"text": "Follow-up of lung nodule"}], "nodule"),
        ([c.concept(c.ICD10, "R91.8") | {"text": "Pulmonary nodules"}], "nodule"),
        ([NODULE, c.concept(c.ICD10, "C18.9")], "other"),
        ([c.concept(c.ICD10, "Z12.2")], "other"),
        ([{"text": "Lung nodule, staging"}], "other"),
        ([{"text": "Rule out PE"}], "other"),
        ([{"text": "Thyroid nodule"}], "other"),
    ],
)
def test_why_an_order_was_placed(reasons, reason):
    assert read_order(order(reasonCode=reasons)).reason == reason


def test_a_reason_that_is_a_reference_needs_the_chart():
    problem = c.condition(P, "R91.1")
    draft = order(reasonReference=[c.reference(problem)])
    assert read_order(draft).reason is None
    assert record(problem).order(draft).reason == "nodule"
    assert record(problem).order(draft | {"subject": {"reference": "Patient/q"}}) is None


def test_only_open_orders_count():
    assert len(record(order()).care().orders) == 1
    closed = [{"status": it} for it in ("draft", "revoked", "completed", "on-hold")]
    for change in (*closed, {"intent": "proposal"}, {"authoredOn": "2026-06-02"}):
        assert record(order(**change)).care().orders == ()
    done = c.study(P, "2026-01-10", basedOn=[c.reference(order())])
    assert record(order(), done).care().orders == ()


def test_an_unreadable_order_leaves_care_incomplete():
    assert not record(order() | {"code": "CT"}).care().complete


def test_one_scan_is_one_event_in_all_its_records():
    scan = c.study(P, "2026-01-10T10:00:00Z")
    abdomen = c.study(P, "2026-02-01", procedureCode=[c.concept(c.LOINC, "36813-4")])
    (event,) = record(scan, c.report(P, scan), procedure("71250"), abdomen).care().events
    assert (event.kind, event.source.date) == ("ct", dt.date(2026, 1, 10))


@pytest.mark.parametrize(
    ("sites", "lobes"),
    [
        ([], ()),
        (["39607008"], ()),
        (["44714003"], ("LUL", "lingula")),
        (["3341006", "266005"], ("RLL",)),
        (["42400003", "72481006"], ("RUL", "RML")),
    ],
)
def test_the_lobes_of_a_resection(sites, lobes):
    lobectomy = procedure("32663", bodySite=[c.imaging_code(it) for it in sites])
    assert [(it.kind, it.lobes) for it in record(lobectomy).care().events] == [("resection", lobes)]


def test_a_lung_cancer_has_its_code_s_lobe_and_a_history_is_none():
    found = record(c.condition(P, "C34.31", "2026-02-01"), c.condition(P, "Z85.118")).care()
    assert [it.lobes for it in found.lung_cancers] == [("RLL",)]


@pytest.mark.parametrize(
    ("entry", "counts"),
    [
        (order("385763009", c.SNOMED), True),
        (procedure("133918004", c.SNOMED), True),
        (procedure("385763009", c.SNOMED, performedDateTime="2020-01-01"), False),
        (procedure("385763009", c.SNOMED, performedPeriod={"end": "2026-03-01"}), False),
        (c.condition(P, "Z51.5"), False),
    ],
)
def test_hospice_counts_while_it_lasts_and_palliative_care_is_not_hospice(entry, counts):
    assert (record(entry).care().comfort_care is not None) == counts
