"""`validate` and `fit recalibrate` on tables."""

import csv
import hashlib
import json
import re

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from pytest import approx
from sklearn.metrics import roc_auc_score

from cds_service.cli import main
from cds_service.cohort.validation.recalibrating import recalibrated
from cds_service.cohort.validation.report import write_report
from cds_service.cohort.validation.study import Prediction, Section, Study
from tests.cds_service.cli.running import EXAMPLES, json_lines, run

EXAMPLE = (EXAMPLES / "outcomes.csv", "--mapping", EXAMPLES / "outcomes.toml")
UK_MAPPING = """
ignore = ["num.annotated"]
[columns]
location = "lobe"
spiculate = "spiculated"
"smoke.status" = "smoking"
[values.smoking]
exsmoke = "former"
NR = "unknown"
"""


def study(command, out, *arguments):
    words = [*command.split(), "--outcome", "malignant", "--out", out, *arguments]
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    written = out / "report.json"
    return result, json.loads(written.read_text()) if written.exists() else None


@pytest.fixture
def small(tmp_path):
    def small(text, *arguments, command="validate"):
        (tmp_path / "table.csv").write_text(text)
        return study(command, tmp_path / "out", tmp_path / "table.csv", *arguments)

    return small


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    out = tmp_path_factory.mktemp("example")
    result, report = study("validate", out, *EXAMPLE)
    assert (result.exit_code, result.stderr) == (0, "")
    return report, out / "report.html"


def test_the_report_judges_the_very_numbers_that_score_gives(example):
    report, _ = example
    rows = list(csv.DictReader(run("score", *EXAMPLE, "--format", "csv").stdout.splitlines()))
    known = [it for it in rows if it["Final diagnosis"] != "lost"]

    assert report["left_out"] == {"The outcome is not known": len(rows) - len(known)}
    for model in ("lions-prey", "mayo", "brock"):
        scored = [it for it in known if it[model]]
        cancer = [it["Final diagnosis"] in ("adenocarcinoma", "squamous") for it in scored]
        auc = roc_auc_score(cancer, [float(it[model]) for it in scored])
        ours = report["models"][model]
        assert (ours["n"], ours["unscored"]) == (len(scored), len(known) - len(scored))
        assert ours["auc"] == approx(auc, abs=1e-4)
        for groups in ours["subgroups"].values():
            assert sum(it["events"] for it in groups) == sum(cancer)
    assert list(report["models"]["brock"]["subgroups"]) == ["sex", "size", "centre"]
    assert [it["threshold"] for it in report["models"]["lions-prey"]["thresholds"]] == [0.65, 0.8]


def test_the_page_needs_nothing_else_and_fits_a_phone(example, browser_page):
    report, page = example
    requests = []
    browser_page.on("request", lambda request: requests.append(request.url))
    browser_page.set_viewport_size({"width": 375, "height": 700})

    browser_page.goto(page.as_uri())

    assert requests == [page.as_uri()]
    assert browser_page.evaluate("document.documentElement.scrollWidth") <= 375
    brock = browser_page.locator("#model-brock")
    assert f"{report['models']['brock']['auc']:.3f}" in brock.inner_text()
    assert brock.get_by_role("img").count() == 3


def test_a_range_is_unscored_and_a_bad_row_is_named(small, tmp_path):
    result, report = small(
        "age,sex,lobe,size,malignant\n60,f,RUL,12,Malignant\n60,f,RUL,7,0\n60,f,RUL,<6,no\n"
        ",f,RUL,9,no\n60,f,RUL,9,perhaps\n60,f,RUL,9,\n600,f,RUL,9,no\n"
    )

    assert result.exit_code == 1
    assert re.findall(r"row \d: \w+", result.stderr) == ["row 6: malignant", "row 8: age"]
    assert report["left_out"] == {"The row could not be read": 2, "The outcome is not known": 1}
    assert report["models"]["brock"]["unscored_reasons"] == {
        "Only a range, with long axis unknown": 1,
        "Only a range, with age unknown": 1,
    }
    assert (report["models"]["size"]["n"], report["models"]["brock"]["n"]) == (3, 2)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "Too few to conclude anything" in page
    assert not re.search("Better than|Worse than|-predicts", page)


def test_an_old_scan_is_scored_as_on_its_day(small):
    _, report = small("scan_date,sex,lobe,size,malignant\n2015-03-01,f,RUL,12,1\n")

    assert report["models"]["brock-parsimonious"]["n"] == 1
    assert report["models"]["brock-parsimonious"]["auc"] is None


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("size,histology\n9,1\n", (), "no column 'malignant'; besides facts it has 'histology'"),
        ("size,malignant\n9,?\n", (), "no nodule with a known outcome"),
        ("size,malignant,Malignant\n9,1,0\n", (), "given twice"),
        ("size,cancer_lung\n9,1\n", ("--outcome", "cancer_lung"), "is a fact's name"),
        ("size,malignant\n9,1\n", ("--complete-to", "2020-01-01"), "needs --ledger"),
        ("size,malignant\n9,1\n", ("--mapping", "absent.toml"), "absent.toml: No such file"),
    ],
)
def test_what_is_unusable_writes_nothing(small, text, arguments, cause):
    result, report = small(text, *arguments)

    assert (result.exit_code, report) == (2, None)
    assert cause in result.stderr


def test_centres_sections_and_text_that_stays_text(tmp_path):
    chance = np.random.default_rng(0)
    centre = np.repeat(["<b>one", "two"], 400)
    rate = np.where(centre == "two", 0.8, 0.1)
    outcome = chance.random(800) < rate
    risk = rate + chance.random(800) / 100  # it knows the hospital, and nothing else
    figure = Figure()
    figure.subplots().plot([0, 1])
    section = Section("<b>", "<b>", [["<b>"], [np.float64(1)]], figure, {"x": np.arange(2)})

    report = write_report(
        Study(
            **dict.fromkeys(("title", "source", "label"), "<b>x"),
            outcome=outcome,
            predictions=[Prediction("m", "<b>m", risk, ((0.5, "<b>"),))],
            size=chance.random(800),
            centre=centre,
            sections=[section],
        ),
        tmp_path,
    )

    assert report["centres"]["auc"] == approx(roc_auc_score(outcome, rate))
    assert report["models"]["m"]["auc"] > 0.8
    assert report["models"]["m"]["within_centre_auc"] == approx(0.5, abs=0.07)
    assert report["sections"] == {"<b>": {"x": [0, 1]}}
    page = (tmp_path / "report.html").read_text()
    assert not re.search("<b>(x|m|one|<)", page)
    assert "data:image/svg+xml" in page


def test_a_recalibration_is_served_as_it_was_fitted(tmp_path):
    result, report = study("fit recalibrate", tmp_path, *EXAMPLE, "--model", "brock", "--slope")
    file = json.loads((tmp_path / "model.json").read_text())
    own = ("--model-file", tmp_path / "model.json")

    again, refit = study("validate", tmp_path / "again", *EXAMPLE, *own)
    before, after = (
        json_lines(run("score", *EXAMPLE, "--format", "json", *it))[0]["nodules"][0]["scores"]
        for it in ((), own)
    )

    assert result.exit_code == 0
    assert file["data"]["sha256"] == hashlib.sha256(EXAMPLE[0].read_bytes()).hexdigest()
    assert file["performance"]["auc"] == report["models"]["brock"]["auc"]
    # A maximum-likelihood fit is perfectly calibrated on its own rows.
    calibration = refit["models"]["brock"]["calibration"]
    assert calibration["slope"]["value"] == approx(1)
    assert calibration["observed_expected"]["value"] == approx(1)
    assert "fitted on this very table" in again.stderr
    old, new = (np.log(1 / (1 / it["brock"]["probability"] - 1)) for it in (before, after))
    assert new == approx(file["model"]["intercept"] + file["model"]["slope"] * old, abs=1e-3)


def test_no_row_is_scored_by_a_line_that_saw_its_patient():
    chance = np.random.default_rng(0)
    risk = chance.random(300)
    outcome, patient = chance.random(300) < risk, [str(it // 2) for it in range(300)]
    outcome[:2] = True, False

    def held_out(outcome):
        named = dict.fromkeys(("title", "source", "label"), "")
        brock = [Prediction("brock", "Brock", risk)]
        it = Study(**named, outcome=outcome, predictions=brock, size=risk, patient=patient)
        return recalibrated(it, slope=True)[0].predictions[-1].risk

    changed = held_out(outcome) != held_out(np.r_[True, True, outcome[2:]])

    assert not changed[:2].any()
    assert changed.sum() == 270


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("f,RUL,20,1\n" * 19 + "f,RUL,6,0\n" * 50, "19 cancers and 50 benign"),
        (("f,RUL,20,0\n" * 3 + "f,RUL,6,1\n" * 3 + "f,RUL,20,1\nf,RUL,6,0\n") * 9, "not rank"),
    ],
    ids=["too few", "the wrong way round"],
)
def test_no_model_file_comes_of_data_that_cannot_bear_one(small, tmp_path, rows, cause):
    options = ("--model", "brock-parsimonious", "--slope")

    result, _ = small(f"sex,lobe,size,malignant\n{rows}", *options, command="fit recalibrate")

    assert result.exit_code == 2
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_a_label_that_no_model_file_can_hold_is_refused_before_the_fit(small):
    result, _ = small("", "--model", "brock", "--label", "x" * 201, command="fit recalibrate")

    assert (result.exit_code, "1 to 200 characters" in result.stderr) == (2, True)


@pytest.mark.data
def test_the_uk_cohort(shared_data, tmp_path):
    """The AUCs were computed apart from this project, from the papers' coefficients."""
    (tmp_path / "uk.toml").write_text(UK_MAPPING)
    table = (shared_data / "imaging/uk_nodules_r4hcr.csv", "--mapping", tmp_path / "uk.toml")
    expected = {
        "size": (999, 0.840),
        "brock": (999, 0.878),
        "brock-parsimonious-spiculation": (999, 0.881),
        "mayo": (695, 0.843),
    }

    result, report = study("validate", tmp_path / "check", *table)
    _, mended = study("fit recalibrate", tmp_path / "fit", *table, "--model", "brock")

    assert result.exit_code == 0
    models = report["models"]
    assert {it: (models[it]["n"], round(models[it]["auc"], 3)) for it in expected} == expected
    assert models["lions-prey"]["n"] == 151  # the never-smokers
    assert all("pack-years" in it for it in models["lions-prey"]["unscored_reasons"])
    assert models["brock"]["calibration"]["observed_expected"]["low"] > 2
    assert "Under-predicts" in (tmp_path / "check" / "report.html").read_text()
    held_out = mended["models"]["brock"]
    assert held_out["calibration"]["observed_expected"]["value"] == approx(1, abs=0.02)
    assert held_out["brier"] < models["brock"]["brier"]
