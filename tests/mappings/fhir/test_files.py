import json

import pytest

from mappings.fhir.files import read_files
from tests import charts as c
from tests.mappings.fhir.reading import P, attachment, chart


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "chart.json"
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return read_files([path])

    return read


def test_every_form_of_reference_names_the_same_patient(read):
    forms = ["Patient/p", "https://example.invalid/fhir/Patient/p/_history/2", "urn:uuid:1"]
    entries = [
        {"resource": c.smoking(P, id=str(n), subject={"reference": it})}
        for n, it in enumerate(forms)
    ]
    entries += [{"fullUrl": "urn:uuid:1", "resource": c.patient(P)}, {"resource": c.smoking("q")}]
    files = read({"resourceType": "Bundle", "entry": entries})
    assert {name: len(found) for name, found in files.patients.items()} == {"p": 4, "q": 1}
    assert len(chart(*files.patients[P]).smoking) == 3


def test_entries_of_a_transaction_need_no_ids(read):
    scan = c.study(P, "2026-01-10", id=None)
    found = c.nodule(P, None, 8, id=None, derivedFrom=[{"reference": "urn:uuid:0"}])
    entries = [{"fullUrl": f"urn:uuid:{n}", "resource": it} for n, it in enumerate((scan, found))]
    (finding,) = chart(*read({"resourceType": "Bundle", "entry": entries}).patients[P]).findings
    assert (finding.id, finding.at.day) == ("Observation/1", 10)


def test_a_bad_line_or_entry_is_named_and_loses_no_other(read):
    files = read(
        "\n".join([json.dumps(c.patient(P)), '{"resourceType":', json.dumps(c.smoking(P))])
    )
    assert len(files.patients[P]) == 2
    assert [it.reference.rpartition("/")[2] for it in files.problems] == ["chart.json line 2"]
    files = read(c.searchset(c.smoking(P, subject="p"), c.patient(P)))
    (problem,) = files.problems
    assert problem.reference.endswith("chart.json entry 1")
    assert "subject" in problem.message
    assert len(files.patients[P]) == 1


def test_a_chart_s_problem_is_placed_in_its_file(read):
    files = read(c.searchset(c.patient(P), c.nodule(P, "2026-01-10", 900)))
    problem = files.locate(chart(*files.patients[P]).problems[0])
    assert problem.reference.endswith("chart.json entry 2, Observation/p-nodule-20260110")


def test_a_hook_request_s_failed_search_is_a_problem(read):
    failed = {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]}
    prefetch = {"patient": c.patient(P), "family": None, "conditions": failed}
    files = read({"hook": "patient-view", "prefetch": prefetch})
    assert list(files.patients) == [P]
    assert [it.reference.split()[-1] for it in files.problems] == ["conditions"]


def test_a_binary_goes_with_the_report_that_names_it(read):
    binary = {"resourceType": "Binary", "id": "b"} | attachment("There is a 9 mm lung nodule.")
    report = c.report(P, c.study(P, "2026-01-10"), presentedForm=[{"url": "Binary/b"}])
    files = read(c.searchset(report, c.patient("q"), binary))
    assert (len(chart(*files.patients[P]).findings), len(files.patients["q"])) == (1, 1)


def test_a_resource_without_a_patient_is_not_given_to_one_of_several(read):
    files = read(c.searchset(c.patient(P), c.patient("q"), c.smoking(P, subject=None)))
    assert [it.message for it in files.problems] == ["subject: names no patient"]


@pytest.mark.parametrize("content", ["", "<Patient/>", "[1]", '{"a": 1}', "[" * 5000], ids=range(5))
def test_a_file_that_is_not_fhir_is_refused_by_name(read, content):
    files = read(content)
    assert files.patients == {}
    assert ["chart.json" in it.reference for it in files.problems] == [True]


def test_a_missing_file_is_a_problem(tmp_path):
    assert "No such file" in read_files([tmp_path / "gone.json"]).problems[0].message


def test_an_array_of_resources_and_any_line_end(tmp_path):
    lines = [json.dumps({"resourceType": "Patient", "id": it}) for it in "ab"]
    for text in (f" [{','.join(lines)}]", *(end.join(lines) for end in ("\r", "\r\n"))):
        (tmp_path / "chart").write_bytes(text.encode())
        files = read_files([tmp_path / "chart"])
        assert (list(files.patients), files.problems) == (["a", "b"], [])
