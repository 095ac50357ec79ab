"""A folder of bulk NDJSON, without a site."""

import csv
import gzip
import io
import json
import random

import duckdb
import openpyxl
import pytest

from cds_service.cohort.sweep import charts as reading
from cds_service.cohort.sweep import files, output
from cds_service.cohort.sweep.work import claimed
from tests import charts
from tests.cds_service.cohort.sweep.sweeping import named, sweep, write_export
from tests.cds_service.hooks.records import (
    LARGE,
    MEDIUM,
    SMALL,
    SPECK,
    dictated,
    done,
    ordered,
    scan,
    smoker,
)
from tests.rigs.bulk_ehr import ndjson

SEEN = "FINDINGS: There is a 12 mm solid nodule in the right upper lobe."


def test_the_most_pressing_come_first(tmp_path):
    cases = {
        "late-pet": (smoker() + scan(-100, 12), "overdue"),
        "large": (LARGE, "needs-order"),
        "medium": (MEDIUM, "needs-order"),
        "late-ct": (smoker() + scan(-500, 7), "overdue"),
        "small": (SMALL, "needs-order"),
        "in-hand": (MEDIUM + ordered("pet", -5), "ordered"),
        "speck": (SPECK, "done"),
        "resected": (LARGE + done("resection", -2, "RUL"), "closed"),
    }
    resources = [it for name, (chart, _) in cases.items() for it in named(name, chart)]
    resources += named("clear", smoker() + dictated(-10, "FINDINGS: The lungs are clear."))
    swept = sweep(tmp_path, write_export(tmp_path / "export", resources))

    assert (swept.status, "PARTIAL" in swept.said) == (0, False)
    assert [(it["patient"], it["state"]) for it in swept.rows] == [
        (name, state) for name, (_, state) in cases.items()
    ]
    late, large, medium = swept.rows[:3]
    assert (late["due"], late["days_overdue"]) == ("2026-04-06", 70)
    assert (round(large["probability"], 3), round(medium["probability"], 3)) == (0.826, 0.242)
    assert sorted(it.name for it in tmp_path.iterdir()) == ["export", "list.ndjson"]
    assert swept.out.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: gzip.compress(b"\xef\xbb\xbf" + data),
        lambda data: b"\n" + data.replace(b"\n", b"\n \n").rstrip(),
        lambda data: data + data,
    ],
)
def test_files_as_they_are_really_saved_give_the_same_rows(tmp_path, saved):
    chart = [it | {"language": "\u2028\x85"} for it in MEDIUM]
    folder = write_export(tmp_path / "export [1]", chart)
    expected = sweep(tmp_path, folder).row
    (folder / "more").mkdir()
    for path in list(folder.glob("*.ndjson")):
        path.rename(folder / "more" / path.name).write_bytes(saved(ndjson(
            it for it in chart if it["resourceType"] == path.stem
        )))  # fmt: skip
    (folder / "log.ndjson").write_text('{"eventId": "kickoff"}\n')
    place = tmp_path / "it's [here]*"
    place.mkdir()
    assert sweep(place, folder).row == expected


@pytest.mark.parametrize("seed", range(20))
def test_pieces_hold_each_line_once(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(files, "PIECE_BYTES", rng.randint(1, 40))
    monkeypatch.setattr(files, "BLOCK_BYTES", rng.randint(1, 20))
    data = bytes(rng.choices(b"abcdefg\n", k=300))
    (tmp_path / "a").write_bytes(data)
    pieces = files.pieces_of(tmp_path / "a")
    read = [
        line for it in pieces for _, block in files.blocks(it) for line in files.lines_in(block)
    ]
    assert read == io.BytesIO(data).readlines()


def test_a_type_that_the_export_lacks_is_unknown_and_not_empty(tmp_path):
    chart = smoker() + scan(-10, 12, composition="part-solid")
    whole = sweep(tmp_path, write_export(tmp_path / "whole", chart)).row
    lacking = ("FamilyMemberHistory", "ServiceRequest")
    swept = sweep(tmp_path, write_export(tmp_path / "part", chart, without=lacking))
    row = swept.row
    assert (row["probability"], row["complete"], row["unread"]) == (None, False, "family orders")
    assert whole["probability"] == row["low"] < row["high"]
    assert "PARTIAL" in swept.said
    assert "FamilyMemberHistory, ServiceRequest" in swept.said


def test_a_patient_without_a_patient_resource_is_still_listed(tmp_path):
    folder = write_export(tmp_path / "export", [*MEDIUM[1:], charts.patient("other")])
    assert sweep(tmp_path, folder).row["unread"] == "patient"


def test_bad_lines_are_counted_and_listed_and_lose_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "PIECE_BYTES", 100)
    folder = write_export(tmp_path / "export", MEDIUM)
    nobodys = {name: it for name, it in charts.nodule("x", None, 9).items() if name != "subject"}
    bad = ndjson([[1], nobodys, charts.searchset(), charts.nodule("a\tb", None, 9)])
    with (folder / "Observation.ndjson").open("ab") as file:
        file.write(b"\xff\xfe\n" + bad + b"[" * 600 + b"\n")
    swept = sweep(tmp_path, folder)
    assert (swept.status, len(swept.rows)) == (1, 1)
    assert "refused: 6." in swept.said
    places = [it["place"].rpartition("/")[2] for it in csv.DictReader(swept.problems.splitlines())]
    assert places == [f"Observation.ndjson line {number}" for number in range(4, 10)]
    assert sweep(tmp_path, folder, "--allow-partial").status == 0

    write_export(folder, MEDIUM)
    assert "problems" not in sweep(tmp_path, folder).said
    assert not (tmp_path / "list.problems.csv").exists()


@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_a_file_that_is_cut_short_makes_its_type_unknown(tmp_path, packed):
    folder = write_export(tmp_path / "export", MEDIUM)
    conditions = ndjson(charts.condition(f"p{number}", "I10") for number in range(50))
    (folder / "Condition.ndjson").write_bytes(packed(conditions)[:-30])
    swept = sweep(tmp_path, folder)
    assert (swept.status, swept.rows[0]["unread"]) == (1, "conditions")


def test_text_behind_a_binary_is_read_or_else_listed_as_unread(tmp_path):
    study, report = dictated(-10, SEEN)
    binary = report["presentedForm"][0] | {"resourceType": "Binary", "id": "b1"}
    chart = [*smoker(), study, report | {"presentedForm": [{"url": "Binary/b1"}]}]
    row = sweep(tmp_path, write_export(tmp_path / "with", [*chart, binary])).row
    assert (row["from_text"], row["complete"]) == (True, True)
    assert "12 mm solid nodule" in row["evidence"]

    swept = sweep(tmp_path, write_export(tmp_path / "without", chart))
    assert (swept.status, swept.rows) == (1, [])
    assert "Reports not read: 1." in swept.said
    assert f"jane-doe,DiagnosticReport/{report['id']}," in swept.problems
    assert "jane-doe" not in swept.said


@pytest.mark.parametrize("step", ["Record", "assess"])
def test_a_fault_of_ours_on_one_chart_is_listed_and_costs_no_other(tmp_path, monkeypatch, step):
    real = getattr(reading, step)

    def faulty(first, *others, **options):
        if getattr(first, "patient", first) == "odd":
            raise KeyError("words of the chart")
        return real(first, *others, **options)

    monkeypatch.setattr(reading, step, faulty)
    swept = sweep(tmp_path, write_export(tmp_path / "export", MEDIUM + named("odd", MEDIUM)))
    assert (swept.status, [it["patient"] for it in swept.rows]) == (1, ["jane-doe"])
    assert "odd,Patient/odd,Not assessed: KeyError" in swept.problems


def test_local_codes_reach_the_filter(tmp_path):
    chart = [*smoker(), charts.nodule("jane-doe", "2026-06-05", 12)]
    (standard,) = chart[-1]["code"]["coding"]
    chart[-1]["code"] = charts.concept("urn:north", "N7")
    folder = write_export(tmp_path / "export", chart)
    assert sweep(tmp_path, folder).rows == []
    (tmp_path / "codes.csv").write_text(
        "system,code,standard_system,standard_code\n"
        f"urn:north,N7,{standard['system']},{standard['code']}\n"
    )
    assert sweep(tmp_path, folder, "--local-codes", tmp_path / "codes.csv").row["state"]


def test_every_format_holds_the_same_rows_and_no_formula(tmp_path, monkeypatch):
    monkeypatch.setattr(output, "SHEET_ROWS", 2)
    names = ["=1+1", "@SUM(A1)", '+"é,', "007"]
    resources = [it for name in names for it in named(json.dumps(name)[1:-1], MEDIUM)]
    folder = write_export(tmp_path / "export", resources)
    rows = sweep(tmp_path, folder).rows
    assert sorted(it["patient"] for it in rows) == sorted(names)

    with duckdb.connect() as connection:
        table = connection.read_parquet(str(sweep(tmp_path, folder, suffix=".parquet").out))
        found = [dict(zip(table.columns, it, strict=True)) for it in table.fetchall()]
    assert json.loads(json.dumps(found, default=str)) == rows

    text = sweep(tmp_path, folder, suffix=".csv").out.read_text("utf-8")
    lines = list(csv.DictReader(text.splitlines()))
    assert [it["patient"] for it in lines] == ["'+\"é,", "007", "'=1+1", "'@SUM(A1)"]
    assert float(lines[0]["probability"]) == pytest.approx(rows[0]["probability"], abs=1e-6)

    book = openpyxl.load_workbook(sweep(tmp_path, folder, suffix=".xlsx").out)
    assert book.sheetnames == ["Worklist", "Worklist 2", "About"]
    cells = [row for sheet in book.worksheets[:2] for row in sheet.iter_rows(min_row=2)]
    assert [(it[0].value, it[0].data_type) for it in cells] == [(it["patient"], "s") for it in rows]
    assert cells[0][list(rows[0]).index("due")].value.date().isoformat() == rows[0]["due"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".ndjson"])
def test_a_population_without_nodules_gives_an_empty_list(tmp_path, suffix):
    swept = sweep(tmp_path, write_export(tmp_path / "export", smoker()), suffix=suffix)
    assert (swept.status, swept.out.exists()) == (0, True)
    assert "Patients with a nodule: 0." in swept.said


def test_what_cannot_be_swept_is_refused_with_its_cause(tmp_path):
    folder, junk = write_export(tmp_path / "export", MEDIUM), tmp_path / "junk"
    junk.mkdir()
    other = write_export(tmp_path / "other", ())
    refusals = {
        "is not a folder": sweep(tmp_path, tmp_path / "absent"),
        "holds no file": sweep(tmp_path, junk),
        "must end in": sweep(tmp_path, folder, suffix=".pdf"),
        "holds other files": sweep(tmp_path, folder, "--work", other),
        "inside --work": sweep(tmp_path, folder, "--work", tmp_path),
        "add --site": sweep(tmp_path, folder, "--write-back"),
    }
    (junk / "Patient.ndjson").write_bytes(ndjson(MEDIUM).decode().encode("utf-16"))
    refusals["line 1: is not a FHIR resource"] = sweep(tmp_path, junk)
    with claimed(tmp_path / "list.ndjson.work"):
        refusals["another sweep"] = sweep(tmp_path, folder)
    for cause, swept in refusals.items():
        assert (swept.status, cause in swept.said) == (2, True), swept.said
    assert sorted(it.name for it in tmp_path.iterdir()) == ["export", "junk", "other"]


def test_a_subject_is_found_however_it_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 1)  # so that no line's form hides another's
    forms = ("Patient/{}", "https://ehr.example/Patient/{}/_history/2", "urn:uuid:{}", "{}")
    resources = [
        it | {"subject": {"reference": form.format(f"p{number}")}} if "subject" in it else it
        for number, form in enumerate(forms)
        for it in named(f"p{number}", MEDIUM)
    ]
    rows = sweep(tmp_path, write_export(tmp_path / "export", resources)).rows
    assert [it["patient"] for it in rows] == ["p0", "p1", "p2", "p3"]
    assert len({it["probability"] for it in rows}) == 1


def test_a_binary_reaches_each_chart_that_cites_it_whatever_the_work_folders_name(tmp_path):
    study, report = dictated(-10, "FINDINGS: A 12 mm solid nodule in the right upper lobe.")
    binary = report["presentedForm"][0] | {"resourceType": "Binary", "id": "b1"}
    chart = [*smoker(), study, report | {"presentedForm": [{"url": "Binary/b1"}]}]
    folder = write_export(tmp_path / "export", [*named("a", chart), *named("b", chart), binary])
    swept = sweep(tmp_path, folder, "--work", tmp_path / "100% [wörk] #1? a=b")
    assert (swept.status, [it["patient"] for it in swept.rows]) == (0, ["a", "b"])
