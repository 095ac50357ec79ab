"""999 real patients with known outcomes, from Medplum's server through a BTS site and back.

The table is `Nodules` of the R package R4HCR (Jason Oke, MIT licence).
"""

import csv
import datetime as dt
from statistics import fmean
from typing import NamedTuple

import pytest

from scoring.assessment import NoduleAssessment
from tests import charts
from tests.end_to_end.hospital import model_of, percent_of, run_hospital

pytestmark = pytest.mark.data

SEXES = {"F": "female", "M": "male"}
SMOKING = {"current": "current", "exsmoke": "former", "never": "never", "unknown": None, "NR": None}
LOBES = {
    "Right Upper Lobe": "RUL",
    "Right Middle Lobe": "RML",
    "Right Lower Lobe": "RLL",
    "Left Upper Lobe": "LUL",
    "Lingular Segment": "lingula",
    "Left Lower Lobe": "LLL",
}
# The in-memory server reads all that it holds for each search, so it holds a few charts at a time.
PATIENTS_AT_A_TIME = 3


class Result(NamedTuple):
    row: dict[str, str]
    cards: list[charts.Json]
    risks: dict[str, charts.Json]
    nodule: NoduleAssessment


def chart_of(patient: str, row: dict[str, str]) -> list[charts.Json]:
    """One solid nodule and no history. `num.annotated` is mostly 0, so it is no nodule count."""
    scanned = dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7)
    born = scanned - dt.timedelta(days=round(float(row["age"]) * 365.25) + 1)
    scan = charts.study(patient, scanned)
    margin = {"Yes": "spiculated", "No": None}[row["spiculate"]]
    size_mm, lobe = float(row["diameter"]), LOBES[row["location"]]
    smoking = SMOKING[row["smoke.status"]]
    return [
        charts.patient(patient, born, SEXES[row["sex"]]),
        scan,
        charts.nodule(patient, scan, size_mm, lobe=lobe, margin=margin),
        *([charts.smoking(patient, smoking, scanned)] if smoking else []),
    ]


def run_through(hospital, patients: dict[str, dict[str, str]]) -> list[Result]:
    results = []
    resources = [it for patient, row in patients.items() for it in chart_of(patient, row)]
    hospital.ehr.store(*resources)
    cards = {patient: hospital.view(patient) for patient in patients}
    for patient, row in patients.items():
        (assessment,) = hospital.assessments(patient)
        assert assessment.complete and not assessment.problems, row
        (nodule,) = assessment.nodules
        risks = {model_of(it): it for it in hospital.risks(patient)}
        results.append(Result(row, cards[patient], risks, nodule))
    hospital.remove(*resources, *hospital.written())
    return results


@pytest.fixture(scope="module")
def cohort(shared_data, tmp_path_factory) -> list[Result]:
    with (shared_data / "imaging/uk_nodules_r4hcr.csv").open(newline="") as file:
        rows = [(f"uk{number}", row) for number, row in enumerate(csv.DictReader(file))]
    results = []
    with run_hospital(tmp_path_factory.mktemp("uk"), "bts-2015") as hospital:
        for start in range(0, len(rows), PATIENTS_AT_A_TIME):
            results += run_through(hospital, dict(rows[start : start + PATIENTS_AT_A_TIME]))
    assert len(results) == 999
    return results


def test_each_patient_gets_a_recommendation(cohort):
    for it in cohort:
        recommendation = it.nodule.recommendation
        assert recommendation.guideline == "bts-2015" and recommendation.actions, it.row
        assert "BTS" in it.risks["brock"]["mitigation"], it.row


def test_each_patient_who_needs_a_step_gets_one_card(cohort):
    for it in cohort:
        assert len(it.cards) == (it.nodule.recommendation.actions != ("none",)), it.row


def test_brock_read_back_from_the_server_has_the_reference_auc(cohort):
    malignant, benign = (
        [percent_of(it.risks["brock"]) for it in cohort if float(it.row["malignant"]) == outcome]
        for outcome in (1, 0)
    )

    auc = fmean((ill > well) + (ill == well) / 2 for ill in malignant for well in benign)

    assert auc == pytest.approx(0.878, abs=0.003)


def test_without_a_smoking_status_mayo_is_a_range_and_never_a_point(cohort):
    scores = [it.nodule.scores["mayo"] for it in cohort if not SMOKING[it.row["smoke.status"]]]

    assert len(scores) == 304
    assert all(it.probability is None and it.low < it.high for it in scores)


def test_with_a_smoking_status_mayo_is_a_point(cohort):
    scores = [it.nodule.scores["mayo"] for it in cohort if SMOKING[it.row["smoke.status"]]]

    assert len(scores) == 695
    assert all(it.probability is not None for it in scores)
