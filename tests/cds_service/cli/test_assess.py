"""`nodule-cds assess`."""

import datetime as dt
import json

import pytest

from tests import charts
from tests.cds_service.cli.running import EXAMPLES, json_lines, run

BUNDLE, REPORT = EXAMPLES / "bundle.json", EXAMPLES / "report.txt"
SENTENCE = "There is a 9 mm solid nodule in the left lower lobe."


def ndjson(path, *resources):
    path.write_text("".join(f"{json.dumps(it)}\n" for it in resources))
    return path


def test_the_lions_prey_papers_example_as_a_bundle():
    result = run("assess", BUNDLE, "--format", "json")

    (line,) = json_lines(result)
    assert (result.exit_code, result.stderr) == (0, "")
    assert round(line["nodules"][0]["scores"]["lions-prey"]["probability"], 3) == 0.816


def test_fhir_output_is_one_bundle_in_percent():
    bundle = json.loads(run("assess", BUNDLE, "--format", "fhir").stdout)

    resources = [entry["resource"] for entry in bundle["entry"]]
    (ours,) = (it for it in resources if it["method"]["coding"][0]["code"] == "lions-prey")
    assert round(ours["prediction"][0]["probabilityDecimal"], 1) == 81.6


def test_patients_are_grouped_across_files_with_or_without_a_nodule(tmp_path):
    patient, *rest = charts.lions_prey_patient("a", dt.date(2027, 1, 2))
    patients = ndjson(tmp_path / "Patient.ndjson", patient, charts.patient("b"))
    others = ndjson(tmp_path / "other.ndjson", *rest)

    lines = json_lines(run("assess", patients, others, "--format", "json"))

    assert [(it["patient"]["id"], len(it["nodules"])) for it in lines] == [("a", 1), ("b", 0)]
    assert lines[0]["patient"]["facts"]["age"] == 56


def test_a_bad_file_is_named_and_loses_no_other(tmp_path):
    (bad := tmp_path / "cut.json").write_text('{"resourceType": "Bun')

    alone, together = run("assess", bad), run("assess", bad, BUNDLE)

    assert (alone.exit_code, alone.stdout, together.exit_code) == (2, "", 1)
    assert "cut.json: " in together.stderr
    assert "81.6%" in together.stdout


def test_a_refused_resource_is_named_with_its_file_and_line(tmp_path):
    nodule = charts.nodule("a", "2026-12-01", 6705)
    result = run("assess", ndjson(tmp_path / "a.ndjson", charts.patient("a"), nodule))

    assert result.exit_code == 1
    assert "a.ndjson line 2, Observation/a-nodule-20261201: long_axis_mm" in result.stderr


def test_unmapped_codes_are_listed_until_local_codes_map_them(tmp_path):
    status = charts.smoking("a") | {"code": charts.concept("urn:site", "S1", "Smoking status")}
    path = ndjson(tmp_path / "a.ndjson", charts.patient("a"), status)
    (codes := tmp_path / "codes.csv").write_text(
        f"system,code,standard_system,standard_code\nurn:site,S1,{charts.LOINC},72166-2\n"
    )

    before = run("assess", path, "--unmapped")
    after = run("assess", path, "--unmapped", "--local-codes", codes, "--format", "json")

    assert "1 × urn:site|S1" in before.stderr
    assert after.stderr == "unmapped: none\n"
    assert json_lines(after)[0]["patient"]["facts"]["smoking"] == "current"
    assert run("assess", path, "--local-codes", tmp_path / "none.csv").exit_code == 2


def test_a_report_takes_the_patients_facts_as_options():
    options = ["--age", 64, "--sex", "F", "--pack-years", 30, "--fibrosis", "--emphysema", "no"]
    result = run("assess", REPORT, *options, "--scan-date", "2026-12-20", "--format", "json")

    (line,) = json_lines(result)
    (nodule,) = line["nodules"]
    expected = {"age": 64, "sex": "female", "smoking": "ever", "fibrosis": True, "emphysema": False}
    assert line["patient"]["facts"].items() >= expected.items()
    assert (nodule["facts"]["long_axis_mm"], nodule["facts"]["lobe"]) == (14, "RUL")
    assert nodule["recommendation"]["due"] == "2027-01-19"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("r.TXT", SENTENCE),
        ("r.html", f"<html><p>{SENTENCE}</p></html>"),
        ("r.rtf", rf"{{\rtf1\ansi {SENTENCE}\par}}"),
    ],
)
def test_a_report_is_quoted(tmp_path, name, content):
    (path := tmp_path / name).write_text(content)
    result = run("assess", path)
    assert result.exit_code == 0
    assert "9 mm solid LLL nodule" in result.stdout
    assert f'"{SENTENCE}"' in result.stdout


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("empty.txt", b""),
        ("missing.txt", None),
        ("scan.pdf", b"%PDF-1.4 damaged"),
        ("wide.txt", SENTENCE.encode("utf-16")),
        ("future.txt", f"EXAM DATE: 2027-06-01\nFINDINGS: {SENTENCE}".encode()),
        ("fhir.txt", b'{"resourceType": "Patient"}'),
    ],
)
def test_an_unreadable_report_is_unread_and_never_clear(tmp_path, name, content):
    path = tmp_path / name
    if content is not None:
        path.write_bytes(content)
    result = run("assess", path)

    assert result.exit_code == 2
    assert f"{name}: not read: " in result.stderr
    assert "a nodule is not ruled out" in result.stdout


def test_a_clear_report_is_clear(tmp_path):
    (path := tmp_path / "clear.txt").write_text("FINDINGS: The lungs are clear. No nodules.")
    result = run("assess", path)
    assert result.exit_code == 0
    assert "No lung nodule was found" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((REPORT, "--age", 200), "--age"), ((BUNDLE, "--age", 50), "one report file only")],
)
def test_a_fact_that_cannot_be_used_is_refused(arguments, message):
    result = run("assess", *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.data
def test_every_public_file_is_read_or_refused_by_name(shared_data):
    paths = [it for it in (shared_data / "fhir").rglob("*") if it.is_file()]
    assert paths
    for path in paths:
        result = run("assess", path, "--format", "json")
        assert bool(json_lines(result)) == (result.exit_code != 2), path
        assert result.exit_code == 0 or path.name in result.stderr, path
