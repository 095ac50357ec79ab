"""`validate --ledger`: stored assessments, joined with later diagnoses."""

import asyncio
import datetime as dt
import json
from contextlib import closing

import pytest

from cds_service.cohort.validation.ledger import Diagnosis, FollowUp, verdict
from cds_service.ledger import Ledger
from tests import visits
from tests.cds_service.cli.running import run

DAY = dt.date(2025, 3, 1)
HEADER = "patient,cancer,outcome_date\n"


def after(days):
    return DAY + dt.timedelta(days)


@pytest.mark.parametrize(
    ("diagnoses", "expected"),
    [
        ([Diagnosis(True, after(1))], True),
        ([Diagnosis(True, after(730), "lingula")], True),
        ([Diagnosis(False, after(100)), Diagnosis(True, after(400))], True),
        ([Diagnosis(True, after(731))], False),
        ([Diagnosis(False, after(730))], False),
        ([Diagnosis(False, after(30), proven_benign=True)], False),
        ([Diagnosis(False, after(-3), proven_benign=True)], "Proven benign before"),
        ([Diagnosis(False, after(729))], "Followed for less"),
        ([Diagnosis(True, DAY)], "diagnosed before"),
        ([Diagnosis(True, after(-900)), Diagnosis(True, after(9))], "diagnosed before"),
        ([Diagnosis(True, after(9), "RLL")], "another lobe"),
        ([Diagnosis(None), Diagnosis(False, after(800))], "not known"),
        ([], "not in the table"),
    ],
)
def test_a_verdict(diagnoses, expected):
    found = verdict(diagnoses, DAY, "LUL", FollowUp(730, after(900), complete=False))

    assert found is expected if isinstance(expected, bool) else expected in found


def test_an_early_cancer_counts_only_when_its_benign_peers_can():
    for diagnoses in ([], [Diagnosis(True, after(9))]):
        assert "too recently" in verdict(diagnoses, DAY, None, FollowUp(730, after(729), True))


@pytest.fixture
def url(tmp_path):
    """The nodule of `grown` is the smallest at first, and the largest on its second scan."""
    url = f"sqlite:///{tmp_path}/ledger.db"
    later = visits.NOW + dt.timedelta(days=60)

    async def fill(ledger):
        for patient, size_mm in (("grown", 9), ("a", 12), ("b", 14), ("clear", None)):
            await visits.visit(ledger, visits.chart_of(patient, size_mm))
        await visits.visit(ledger, visits.chart_of("grown", 9, rescan_mm=25), now=later)
        await visits.visit(ledger, visits.chart_of("late", 20), now=later)
        await visits.visit(ledger, visits.chart_of("partial", 20, unread=("conditions",)))
        await visits.visit(ledger, visits.chart_of("a", 28), site="other")

    with closing(Ledger.open(url)) as ledger:
        asyncio.run(fill(ledger))
    return url


@pytest.fixture
def validate(url, tmp_path):
    def validate(text, *options):
        (tmp_path / "registry.csv").write_text(text)
        result = run(
            "validate", tmp_path / "registry.csv", "--outcome", "cancer", "--out", tmp_path,
            "--ledger", "--database", url, "--site", visits.SITE, "--follow-up-days", 365, *options,
        )  # fmt: skip
        written = tmp_path / "report.json"
        return result, json.loads(written.read_text()) if written.exists() else None

    return validate


def test_only_the_first_assessment_counts_and_only_before_the_diagnosis(validate, url):
    rows = "Patient/grown,yes,2025-09-01\nlate,yes,2025-04-01\npartial,yes,2025-09-01\n"

    result, report = validate(HEADER + rows, "--complete-to", "2026-12-31")

    assert result.exit_code == 0
    assert (report["n"], report["events"], report["models"]["size"]["auc"]) == (3, 1, 0)
    assert report["left_out"] == {
        "The cancer was diagnosed before the first assessment, or on its day": 1,
        "In the table, but with no assessed nodule in the ledger": 1,
    }
    with closing(Ledger.open(url)) as ledger:
        accesses = visits.stored(ledger, "access")
    used = {it.patient for it in accesses if it.summary.action == "validate"}
    assert used - {""} == {"grown", "a", "b"}


def test_the_unlisted_are_not_benign_unless_the_table_is_complete(validate):
    _, report = validate(f"{HEADER}grown,yes,2025-09-01\na,no,2026-06-01\n")

    assert report["n"] == 2
    assert report["left_out"] == {"The patient is not in the table of diagnoses": 2}


def test_a_row_that_cannot_be_read_never_makes_its_patient_benign(validate):
    result, report = validate(f"{HEADER}grown,yes,03/04/2026\n", "--complete-to", "2026-12-31")

    assert (result.exit_code, report["n"]) == (1, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{HEADER}MRN-1,yes,2025-09-01\n", "use their FHIR ids"),
        (f"{HEADER}a,yes,2025-09-01\n,yes,2025-09-01\n", "row 3: names no patient"),
        (f"{HEADER}a,yes,2025-09-01\nb,yes,2025-09-01,x\n", "row 3: has 4 cells"),
        ("patient,cancer\na,yes\n", "no column 'outcome_date'"),
        ("mrn,cancer,outcome_date\na,yes,2025-09-01\n", "no column 'patient'"),
    ],
)
def test_a_table_that_could_hide_a_cancer_is_refused(validate, text, cause):
    result, report = validate(text, "--complete-to", "2026-12-31")

    assert (result.exit_code, report) == (2, None)
    assert cause in result.stderr
