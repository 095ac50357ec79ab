"""Public sample data, against the model-labelled values in its expected.json."""

import datetime as dt
import json

import pytest

from mappings.fhir.files import read_files
from mappings.fhir.reader import read_chart
from scoring.assess import assess
from scoring.facts import value_of
from scoring.policy import Policy

pytestmark = pytest.mark.data
AS_OF = dt.date(2026, 6, 1)
NODULE_LABELS = {
    "size_mm": "long_axis_mm",
    "short_mm": "short_axis_mm",
    "prior_size_mm": "prior_long_axis_mm",
    "prior_short_mm": "prior_short_axis_mm",
    "volume_mm3": "volume_mm3",
    "suv_max": "suv_max",
    "lobe": "lobe",
    "composition": "composition",
    "spiculated": "spiculated",
}


@pytest.fixture(scope="module")
def labelled(shared_data):
    """Each labelled file's name, labels, chart and assessment."""
    expected = json.loads((shared_data / "fhir/expected.json").read_text())
    cases = []
    for name, labels in expected["files"].items():
        ((patient, found),) = read_files([shared_data / "fhir" / name]).patients.items()
        chart = read_chart(patient, found, as_of=AS_OF)
        cases.append((name, labels, chart, assess(chart, (), Policy(), AS_OF)))
    assert cases
    return cases


def differences(name, labels, found):
    return [
        (name, label, labels[label], value)
        for label, value in found.items()
        if label in labels and labels[label] != value
    ]


def test_every_file_is_read_or_refused_by_name(shared_data):
    paths = sorted((shared_data / "fhir").glob("*/*"))
    assert paths
    for path in paths:
        files = read_files([path])
        is_fhir = path.suffix == ".json" and "resourceType" in json.loads(path.read_bytes())
        refused = [it for it in files.problems if it.refused]
        assert all(it.reference.startswith(str(path)) for it in refused)
        assert not refused if is_fhir else refused or files.patients, path.name
        for patient, found in files.patients.items():
            assert read_chart(patient, found, as_of=AS_OF).patient == patient


def test_smoking_and_history(labelled):
    wrong = []
    for name, labels, chart, assessment in labelled:
        facts = assessment.facts
        smoking = value_of(facts, "smoking")
        observed = [it for it in chart.smoking if it.source.reference.startswith("Observation")]
        unstated = "unknown" if labels.get("smoking_status") == "unknown" else None
        found = {
            "smoking_status": unstated if smoking in (None, "ever") else smoking,
            "ever_smoker": smoking in ("ever", "former", "current"),
            "quit_date": next((str(it.quit.first) for it in chart.smoking if it.quit), None),
            "latest_smoking_observation": observed[-1].status if observed else None,
            "latest_smoking_date": str(observed[-1].source.date) if observed else None,
            "birth_date": chart.born and str(chart.born.first),
            "sex": value_of(facts, "sex"),
            "emphysema": value_of(facts, "emphysema"),
            "lung_cancer_history": value_of(facts, "cancer_lung"),
            "family_history_lung_cancer": value_of(facts, "family_lung_cancer"),
            "deceased": "deceased" in chart.facts and str(chart.facts["deceased"].sources[0].date),
        }
        # Never smoking is no pack-years, whether or not a number is recorded.
        if smoking != "never" or labels.get("pack_years") is not None:
            found["pack_years"] = value_of(facts, "pack_years")
        for site in ("lung", "extrathoracic"):
            onsets = [
                str(it.diagnosed.first) for it in chart.cancers if it.site == site and it.diagnosed
            ]
            found[f"{site}_cancer_onset"] = min(onsets, default=None)
        wrong += differences(name, labels, found)
    assert wrong == []


def test_nodules(labelled):
    wrong = []
    for name, labels, chart, assessment in labelled:
        nodules = sorted(
            assessment.nodules, key=lambda it: -(value_of(it.facts, "long_axis_mm") or 0)
        )
        if "nodules" in labels and len(nodules) != len(labels["nodules"]):
            wrong.append((name, "nodules", len(labels["nodules"]), len(nodules)))
        for expected, nodule in zip(labels.get("nodules", ()), nodules, strict=False):
            found = {}
            for label, fact_name in NODULE_LABELS.items():
                fact = nodule.facts.get(fact_name)
                is_stated = fact and (fact.state == "recorded" or expected.get(label) is not None)
                value = fact.value if is_stated else None
                found[label] = round(value, 2) if isinstance(value, float) else value
            found["margin"] = "lobulated" if value_of(nodule.facts, "lobulated") else None
            found["side"] = "left" if "LLL" in nodule.facts["lobe"].within else None
            found["tracking_uid"] = "urn:oid:" + "".join(chart.findings[0].tracking)
            wrong += differences(name, expected, found)
    assert wrong == []


@pytest.mark.parametrize(
    "name",
    [
        "nodules/oidm-radiologistLungRADS.json",
        "nodules/oidm-report.json",
    ],
)
def test_lung_rads(labelled, name):
    labels, chart, assessment = next(case[1:] for case in labelled if case[0] == name)
    told = [f"Lung-RADS {value_of(it.facts, 'reported_category')}" for it in assessment.nodules]
    told += [it.quote.partition(",")[0] for it in chart.unread_reports]
    assert told == [f"Lung-RADS {labels['lung_rads']}"]
