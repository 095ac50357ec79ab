"""Whole reports against their labels."""

import pytest

from benchmarks.reports.accuracy import load, score
from tests.mappings.reports.texts import LABELLED, STYLES


@pytest.mark.parametrize("report", load(LABELLED) + load(STYLES), ids=lambda report: report["id"])
def test_synthetic_report(report):
    errors = score([report]).errors
    assert [error.split(": ")[1] for error in errors] == report.get("misread", []), errors


def test_the_scorer_counts_a_wrong_size_as_a_miss_and_a_false_lesion():
    labels = [{"size_mm": 5, "lobe": "RUL"}, {"size_mm": 9, "lobe": "LLL"}]
    text = "A 5 mm nodule in the lingula. A 7 mm nodule in the left lower lobe."
    scores = score([{"id": "wrong", "text": text, "nodules": labels}])
    rates = [scores.rate(it) for it in ("precision", "recall", "largest size", "lobe")]
    assert rates == [0.5, 0.5, 0, 0]


@pytest.mark.data
def test_public_reports(shared_data):
    scores = score(load(shared_data / "reports" / "reports.jsonl"))
    assert scores.rate("precision") >= 0.98
    assert scores.rate("recall") >= 0.97
    assert scores.rate("largest size") >= 0.98
    assert scores.rate("lobe") >= 0.97
