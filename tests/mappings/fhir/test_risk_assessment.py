"""The resources that we write: RiskAssessment, its Provenance and the note."""

import base64
import re

import pytest
from msgspec.structs import replace

from mappings.fhir.note import note, retire_note
from mappings.fhir.provenance import provenance
from mappings.fhir.reader import Record
from mappings.fhir.risk_assessment import (
    Issued,
    band,
    basis,
    identifier,
    in_percent,
    retire,
    risk_assessment,
    risk_assessments,
    without_links,
)
from scoring.assess import assess
from scoring.assessment import Score
from scoring.facts import Source, recorded
from scoring.models import MODELS
from scoring.policy import Policy
from tests import charts
from tests.visits import NOW, TODAY, chart_of


def by_model(chart):
    resources = risk_assessments(assess(chart, (), Policy(), TODAY), Policy())
    return {it["method"]["coding"][0]["code"]: it for it in resources}


def issued(chart=None, **changes):
    nodule = assess(chart or chart_of(), (), Policy(), TODAY).nodules[0]
    return Issued("a" * 24, "p1", replace(nodule, **changes), NOW)


def test_the_lions_prey_papers_patient_is_written_in_percent(validate_fhir):
    found = by_model(Record("p1", charts.lions_prey_patient("p1", TODAY), as_of=TODAY).chart())
    resource = found["lions-prey"]
    [prediction] = resource["prediction"]
    assert prediction["probabilityDecimal"] == 81.6
    assert "81.6%" in prediction["rationale"]
    assert prediction["qualitativeRisk"]["coding"][0]["code"] == "high"
    assert prediction["whenPeriod"] == {"start": "2025-02-22", "end": "2025-02-22"}
    assert resource["method"]["coding"][0]["version"] == MODELS["lions-prey"].version
    assert resource["status"] == "final"
    assert {"reference": "Observation/p1-nodule-20250222"} in resource["basis"]
    assert "PET/CT" in resource["mitigation"]
    assert next(iter(found)) == "brock"
    for each in found.values():
        validate_fhir(each)


def test_an_unknown_input_gives_a_range_and_no_point(validate_fhir):
    resource = by_model(chart_of(pack_years=None))["lions-prey"]
    [prediction] = resource["prediction"]
    low, high = prediction["probabilityRange"].values()
    assert low["value"] < high["value"]
    assert low["code"] == high["code"] == "%"
    assert "probabilityDecimal" not in prediction
    assert "Unknown: Pack-years" in prediction["rationale"]
    validate_fhir(resource)


def test_a_model_with_only_a_reason_has_no_resource():
    assert "pet-ct" not in by_model(chart_of())
    assert by_model(chart_of(size_mm=None)) == {}


def test_text_and_incomplete_reads_are_preliminary():
    assert risk_assessment(issued(from_text=True), "mayo")["status"] == "preliminary"
    assert by_model(chart_of(unread=["family"]))["mayo"]["status"] == "preliminary"


@pytest.mark.parametrize("model", MODELS)
def test_every_models_identifier_is_a_fhir_id(model):
    assert re.fullmatch(r"[A-Za-z0-9.-]{1,64}", identifier(issued().id, model)["value"])


@pytest.mark.parametrize(
    ("fraction", "percent"), [(0.8157, 81.6), (0.000412, 0.0412), (0.99999, 99.9), (0, 0)]
)
def test_a_percentage_keeps_three_figures(fraction, percent):
    assert in_percent(fraction) == percent


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.01, 0.049, "low"), (0.05, 0.65, "moderate"), (0.66, 0.9, "high"), (0.04, 0.06, None)],
)
def test_a_range_has_a_band_only_if_it_lies_in_one(low, high, expected):
    assert band(Score("1", low=low, high=high)) == expected


@pytest.mark.parametrize("why", ["rescanned", "revised", "withdrawn"])
def test_a_retired_assessment_says_not_to_act_on_it(validate_fhir, why):
    resource = risk_assessment(replace(issued(), retired=why), "mayo")
    assert resource["status"] == ("cancelled" if why == "rescanned" else "entered-in-error")
    assert "Do not act on it" in resource["note"][0]["text"]
    assert retire(resource, why) == resource
    validate_fhir(resource)


def test_a_source_that_is_no_fhir_resource_is_only_named():
    sources = (Source("row 3"), Source("Observation/a_b"), Source("Observation/o1", "2"))
    nodule = issued(facts={"lobe": recorded("RUL", *sources)}, patient_facts={}).nodule
    assert basis(nodule, versioned=True) == [
        {"display": "Observation/a_b"},
        {"reference": "Observation/o1/_history/2"},
        {"display": "row 3"},
    ]


def test_a_provenance_names_its_targets_and_sources(validate_fhir):
    resource = provenance(issued(), ["RiskAssessment/r1/_history/1"])
    assert resource["target"] == [{"reference": "RiskAssessment/r1/_history/1"}]
    assert {"role": "source", "what": {"reference": "Patient/p1"}} in resource["entity"]
    for each in (resource, without_links(resource), without_links(by_model(chart_of())["mayo"])):
        validate_fhir(each)


@pytest.mark.parametrize(("size_mm", "words"), [(12, r"Mayo: \d+\.\d%"), (55, "No model gives")])
def test_a_note_tells_the_risk_and_the_advice(validate_fhir, size_mm, words):
    resource = note(issued(chart_of(size_mm=size_mm)), "e1")
    text = base64.b64decode(resource["content"][0]["attachment"]["data"]).decode()
    assert re.search(words, text)
    assert f"{size_mm} mm solid RUL" in text
    assert "Fleischner 2017" in text
    assert resource["context"]["encounter"] == [{"reference": "Encounter/e1"}]
    validate_fhir(resource)
    validate_fhir(retire_note(resource, "revised"))
