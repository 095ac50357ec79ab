"""The patient, smoking, diseases and family."""

import datetime as dt

import pytest

from scoring.chart import Span
from tests import charts as c
from tests.mappings.fhir.reading import P, chart, record, resource, values


def asked(code, when="2020-01-01", system=c.LOINC, **value):
    return c.social_history(P, code, c.concept(system, code), when, **value)


def test_the_patient():
    found = chart(c.patient(P, "1960", "other", deceasedDateTime="2026-06-02"))
    assert found.born == Span(dt.date(1960, 1, 1), dt.date(1960, 12, 31))
    assert found.facts == {}
    assert values(chart(c.patient(P, deceasedDateTime="2026-06-01")).facts) == {
        "sex": "male",
        "deceased": True,
    }


def test_a_malformed_element_is_named_and_the_rest_is_kept():
    found = chart(c.patient(P, "15/06/1960", "female"))
    assert (found.born, values(found.facts)) == (None, {"sex": "female"})
    assert [(it.reference, it.message) for it in found.problems] == [
        ("Patient/p", "birthDate: Not a FHIR date")
    ]


@pytest.mark.parametrize(
    ("code", "statuses"),
    [("8517006", ["former"]), ("266927001", []), ("8392000", []), ("43381005", [])],
)
def test_only_a_smoking_status_gives_one(code, statuses):
    assert [it.status for it in chart(c.smoking(P, code)).smoking] == statuses


def test_pack_years_from_packs_and_years_of_one_day():
    packs = asked("8663-7", valueQuantity=c.quantity(30, "{cigarettes}/d"))
    years = asked("88029-4", valueQuantity=c.quantity(20, "a"))
    assert [it.pack_years.value for it in chart(packs, years).smoking] == [30]
    assert chart(years).smoking == ()
    assert chart(asked("8663-7", valueString="10"), years).smoking == ()


def test_no_packs_now_is_not_no_pack_years():
    packs = asked("8663-7", valueQuantity=c.quantity(0, "packs/day"))
    assert chart(packs, asked("88029-4", valueString="20")).smoking == ()


def test_implausible_pack_years_are_refused_by_name():
    found = chart(c.pack_years(P, 4200))
    assert found.smoking[0].pack_years.state == "unknown"
    assert found.problems[0].message.startswith("pack_years: 4200")


def test_a_quit_date_keeps_its_precision():
    (smoked,) = chart(asked("74010-0", valueDateTime="2013")).smoking
    assert smoked.quit == Span(dt.date(2013, 1, 1), dt.date(2013, 12, 31))


def test_a_panel_is_fetched_only_when_none_of_its_members_came():
    member = c.smoking(P, when=None)
    members = [c.reference(member), {"reference": "Observation/second-hand"}]
    panel = asked("88028-6", hasMember=members)
    assert len(record(panel).missing_references()) == 2
    assert record(panel, member).missing_references() == []
    assert chart(panel, member).smoking[0].source.date == dt.date(2020, 1, 1)


@pytest.mark.parametrize(
    ("code", "facts"),
    [
        ("J43.9", {"emphysema": True}),
        ("J44.9", {}),
        ("J84.112", {"fibrosis": True}),
        ("Z77.090", {"carcinogen_exposure": True}),
        ("Z94.0", {"immunocompromised": True}),
        ("C78.01", {"lung_metastases": True}),
        ("Z80.1", {"family_cancer": True, "family_lung_cancer": True}),
        ("Z80.2", {"family_cancer": True}),
    ],
)
def test_diseases(code, facts):
    assert values(chart(c.condition(P, code)).facts) == facts


def test_a_resolved_cancer_stays_and_a_resolved_immunodeficiency_goes():
    found = chart(*(c.condition(P, it, clinical="resolved") for it in ("C50.911", "D84.821")))
    assert ([it.site for it in found.cancers], found.facts) == (["extrathoracic"], {})


@pytest.mark.parametrize(
    "more",
    [
        {"verification": "refuted"},
        {"verification": "entered-in-error"},
        {"verification": "provisional"},
        {"onset": "2026-06-02"},
        {"subject": {"reference": "Patient/q"}},
    ],
)
def test_a_lung_cancer_that_is_no_fact(more):
    found = record(c.condition(P, "C34.11", **more))
    assert (found.chart().cancers, found.chart().facts, found.care().lung_cancers) == ((), {}, ())


def test_only_an_onset_dates_a_cancer():
    found = chart(
        c.patient(P, "1960-06-15"),
        c.condition(P, "C18.9", recordedDate="2025-01-01"),
        c.condition(P, "C50.911", onsetAge=c.quantity(50, "a")),
        c.condition(P, "Z85.46", "2024-01-01"),
    )
    colon, breast, prostate = found.cancers
    assert colon.diagnosed is None
    assert (breast.diagnosed.first.year, breast.diagnosed.last.year) == (2010, 2011)
    assert (prostate.diagnosed, prostate.history_only) == (None, True)


def test_a_cancer_that_no_table_lists_is_unknown_and_counted():
    def named(display):
        return record(c.condition(P, "77", system="urn:site", display=display))

    found = named("Adenocarcinoma of stomach")
    assert found.chart().facts["cancer_history"].state == "unknown"
    assert [(code.code, count) for code, count in found.unmapped.items()] == [("77", 1)]
    assert named("Screening for colon cancer").chart().facts == {}


@pytest.mark.parametrize(("when", "in_care"), [("2026-03-01", True), ("2024-03-01", False)])
def test_recent_therapy_is_specialist_care(when, in_care):
    code = c.concept(c.SNOMED, "703423002")
    therapy = resource("Procedure", "t", status="completed", code=code, performedDateTime=when)
    found = chart(therapy, c.condition(P, "C18.9", "2015"))
    assert ("specialist_care" in found.facts, found.cancers[0].under_treatment) == (in_care,) * 2


@pytest.mark.parametrize(
    ("relative", "code", "facts"),
    [
        ("MTH", "363358000", {"family_cancer": True, "family_lung_cancer": True}),
        ("SIS", "254837009", {"family_cancer": True}),
        ("SIS", "363346000", {"family_cancer": True, "family_lung_cancer": ()}),
        ("FAMMEMB", "363358000", {"family_cancer": (), "family_lung_cancer": ()}),
        ("HBRO", "363358000", {}),
        ("STPMTH", "363358000", {}),
    ],
)
def test_family_history_is_of_the_first_degree(relative, code, facts):
    assert values(chart(c.family(P, relative, code)).facts) == facts


def test_a_denied_disease_of_a_relative_does_not_count():
    mother = c.family(P)
    negative = c.concept(c.SNOMED, "260385009")
    mother["condition"][0]["modifierExtension"] = [
        {"url": "https://example.invalid/condition-result", "valueCodeableConcept": negative}
    ]
    assert chart(mother).facts == {}
