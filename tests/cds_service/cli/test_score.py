"""`nodule-cds score`, and what holds for the command as a whole."""

import csv
import io
import subprocess
import sys

import pytest

from tests.cds_service.cli.running import EXAMPLES, json_lines, run

TABLE = EXAMPLES / "nodules.csv"
COMMAND = [sys.executable, "-c", "from cds_service.cli import main; main()"]


@pytest.fixture
def score(tmp_path):
    def score(text, *options):
        (path := tmp_path / "table.csv").write_text(text, encoding="utf-8")
        return run("score", path, *options)

    return score


def test_the_lions_prey_papers_example():
    result = run("score", TABLE, "--format", "json")

    assert result.exit_code == 0
    first, *others = json_lines(result)
    (nodule,) = first["nodules"]
    assert (first["patient"]["id"], nodule["id"], len(others)) == ("synthetic-1", "n1", 3)
    assert round(nodule["scores"]["lions-prey"]["probability"], 3) == 0.816
    assert "cancer_history" in nodule["assumed"]
    assert nodule["recommendation"]["actions"] == ["pet-ct", "biopsy", "resection", "mdt"]
    assert nodule["recommendation"]["due"] == "2027-02-01"


def test_text_gives_the_nodule_the_step_the_models_and_the_question():
    text = " ".join(run("score", TABLE).stdout.split())

    assert "21 mm part-solid RUL nodule" in text
    assert "Next step PET/CT, biopsy, resection or tumour board; due by 2027-02-01" in text
    assert "LIONS PREY 81.6% its paper, above 80%: offer resection" in text
    assert "Question Has the patient ever smoked?" in text


def test_the_guideline_is_chosen_but_screening_stays_under_lung_rads():
    lines = json_lines(run("score", TABLE, "--format", "json", "--guideline", "bts-2015"))
    guidelines = [line["nodules"][0]["recommendation"]["guideline"] for line in lines]
    assert guidelines == ["bts-2015"] * 3 + ["lung-rads-2022"]


@pytest.mark.parametrize(("age", "size", "flag"), [(60, 45, "40"), (12, 10, "child")])
def test_a_model_asked_for_is_computed_where_excluded_and_flagged(score, age, size, flag):
    table = f"age,smoking,long_axis_mm\n{age},never,{size}"
    (usual,) = json_lines(score(table, "--format", "json"))[0]["nodules"]
    (asked,) = json_lines(score(table, "--format", "json", "--model", "lions-prey"))[0]["nodules"]

    odds = 2.718281828 ** (-6.964 + 0.028 * age + 0.046 * size + 1.141)  # the paper's Table 2
    assert usual["scores"]["lions-prey"]["probability"] is None
    assert asked["scores"]["lions-prey"]["probability"] == pytest.approx(odds / (1 + odds))
    assert flag in asked["scores"]["lions-prey"]["reason"]
    assert asked["recommendation"] == usual["recommendation"]
    assert "EXCLUDED" in score(table, "--model", "lions-prey").stdout


def test_a_bad_row_is_named_and_the_rest_are_scored(score):
    result = score("age,long_axis_mm\n50,9\nold,9\n52,9", "--format", "json")

    first, bad, last = json_lines(result)
    assert result.exit_code == 1
    assert (first["patient"]["facts"]["age"], last["patient"]["facts"]["age"]) == (50, 52)
    assert bad == {"row": 3, "error": "age: must be a number from 0 to 120 years (found 'old')"}
    assert "table.csv row 3: age" in result.stderr


def test_an_unusable_file_is_status_2(score, tmp_path):
    for result in (score("age,spiculatd\n50,y"), run("score", tmp_path / "no.csv")):
        assert (result.exit_code, result.stdout) == (2, "")
        assert ".csv: " in result.stderr


def test_csv_carries_other_columns_as_text(score):
    table = "id,age,resolved,=title,low\n@a,50,,=1+1,-3\n+b,old,,-x,\nc,50,yes,,"
    result = score(table, "--format", "csv")

    good, bad, gone = csv.DictReader(io.StringIO(result.stdout))
    assert (good["patient"], good["'=title"], good["input_low"]) == ("'@a", "'=1+1", "-3")
    assert (bad["patient"], bad["'=title"], bad["probability"]) == ("'+b", "'-x", "")
    assert bad["error"].startswith("age: ")
    assert gone["reason"] == "The nodule has resolved"


def test_csv_gives_the_probability_of_the_model_asked_for():
    result = run("score", TABLE, "--format", "csv", "--model", "lions-prey")
    row = next(csv.DictReader(io.StringIO(result.stdout)))
    assert (row["model"], round(float(row["probability"]), 3)) == ("lions-prey", 0.816)


def test_no_control_character_reaches_the_terminal(score):
    result = score("id,age,\x1b[2Jnote\na\x1b[2J\u202eb,50,\nc,\x07,")
    assert "Patient a [2J b" in result.stdout
    assert result.output.replace("\n", "").isprintable()


def test_a_closed_pipe_gives_no_traceback(tmp_path):
    (path := tmp_path / "long.csv").write_text("age,long_axis_mm\n" + "50,9\n" * 1000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "score", path], **pipes) as process:
        assert process.stdout.readline().startswith(b"Patient 2")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_help_lists_the_commands_without_importing_one():
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "assess" in done.stdout
    assert "scoring" not in done.stderr
