"""Finding the text of reports."""

import json

import pytest

from mappings.fhir.report_text import read_document
from tests import charts as c
from tests.mappings.fhir.reading import P, attachment, chart, record, resource

SCAN = c.study(P, "2026-01-10T10:00:00Z")
LINK = {"contentType": "text/plain", "url": "Binary/b"}


def text(size_mm=9):
    return f"There is a {size_mm} mm solid nodule in the right upper lobe."


def sizes(found):
    return [it.facts["long_axis_mm"].value for it in found.findings]


def note(name="d", content=None, **more):
    fields = {
        "status": "current",
        "type": c.concept(c.LOINC, "18748-4"),
        "date": "2026-01-10T12:00:00Z",
        "content": [{"attachment": content or attachment(text())}],
    }
    return resource("DocumentReference", name, **fields | more)


def said(words):
    return c.observation(P, "text", {"text": "Narrative"}, None, valueString=words)


@pytest.mark.parametrize(
    "resources",
    [
        [c.report(P, SCAN, presentedForm=[attachment(text())])],
        [c.report(P, SCAN, presentedForm=[attachment(f"<p>{text()}</p>", "text/html")])],
        [c.report(P, SCAN, presentedForm=[attachment("?", "application/pdf"), attachment(text())])],
        [c.report(P, SCAN, presentedForm=[LINK]), resource("Binary", "b", **attachment(text()))],
        [c.report(P, SCAN, said(text())), said(text())],
        [c.report(P, SCAN, text={"div": f"<div>{text()}</div>"}, conclusion=text())],
        [c.report(P, SCAN, conclusion=text())],
        [note()],
        [note(), c.report(P, SCAN, presentedForm=[attachment(text())])],
        [note(), c.report(P, SCAN, conclusion="See the full report.")],
    ],
)
def test_the_text_is_found_and_read_once(resources):
    found = chart(SCAN, *resources)
    assert (sizes(found), found.unread_reports) == ([9], ())
    assert (found.findings[0].origin, found.findings[0].at.hour) == ("text", 10)


def test_coded_and_text_findings_share_their_exam():
    coded = c.nodule(P, "2026-01-10", 9)
    report = c.report(P, SCAN, conclusion=text(), imagingStudy=None)
    first, second = chart(coded, report).findings
    assert first.exam == second.exam


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("CT CHEST W/O CONTRAST", set()),
        ("CTA Chest PE protocol", set()),
        ("PET/CT skull to thigh", set()),
        ("Imaging 4411", set()),
        ("CT Abdomen Pelvis", {"partial_scan"}),
        ("CT cardiac calcium score", {"partial_scan"}),
        ("CT Lung Screening", {"setting"}),
        ("XR Chest 2 views", None),
        ("US thyroid", None),
        ("CT Head", None),
        ("CT guided lung biopsy", None),
    ],
)
def test_a_locally_coded_exam_is_known_by_its_name(name, facts):
    found = chart(c.report(P, SCAN, code=c.concept("urn:site", "1", name), conclusion=text()))
    told = [it.facts.keys() & {"partial_scan", "setting"} for it in found.findings]
    assert told == ([] if facts is None else [facts])


def test_a_chest_report_is_read_though_its_first_study_is_of_the_head():
    head = c.study(P, "2026-01-10T10:00:00Z", procedureCode=None, description="Head")
    assert sizes(chart(head, c.report(P, head, conclusion=text()))) == [9]


def test_a_laboratory_report_and_a_clinic_note_are_not_read():
    lab = [c.concept(f"{c.HL7}/v2-0074", "LAB")]
    report = c.report(P, SCAN, category=lab, code={"text": "CT/NG urogenital"}, conclusion=text())
    letter = note(type={"text": "Progress note"}, description="Chest CT results")
    assert record(report, letter).documents() == []


def test_a_later_version_replaces_a_report():
    def version(name, status, size_mm):
        return c.report(P, SCAN, id=name, status=status, conclusion=text(size_mm))

    assert sizes(chart(version("a", "preliminary", 7), version("b", "final", 9))) == [9]
    assert sizes(chart(version("a", "corrected", 7), version("b", "final", 9))) == [7]
    replaces = [{"code": "replaces", "target": {"reference": "DocumentReference/d"}}]
    newer = note("e", attachment(text(12)), date="2026-01-20T09:00:00Z", relatesTo=replaces)
    found = chart(note(), newer)
    assert (sizes(found), found.findings[0].at.day) == ([12], 10)


def test_an_addendum_is_read_with_its_report():
    appends = [{"code": "appends", "target": {"reference": "DocumentReference/d"}}]
    more = attachment("ADDENDUM: There is also a 4 mm nodule in the left lower lobe.")
    assert sizes(chart(note(), note("e", more, date="2026-02-01", relatesTo=appends))) == [9, 4]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ([attachment("?", "image/tiff")], "not plain text"),
        ([{"contentType": "text/plain", "data": "%%%"}], "base64"),
        ([LINK], "not available"),
        ("text", "malformed"),
        (None, "no text"),
    ],
)
def test_a_report_that_cannot_be_read_is_never_clear(form, cause):
    (source,) = chart(c.report(P, SCAN, presentedForm=form)).unread_reports
    assert cause in source.quote


def test_the_conclusion_of_an_unreadable_report_is_an_incomplete_description():
    found = chart(c.report(P, SCAN, presentedForm=[LINK], conclusion=text()))
    assert (sizes(found), found.findings[0].complete, len(found.unread_reports)) == ([9], False, 1)


def test_results_that_hold_the_text_are_to_be_fetched():
    found = record(c.report(P, SCAN, said(text())))
    assert found.missing_references() == ["Observation/p-text"]
    assert "not available" in found.chart().unread_reports[0].quote


@pytest.mark.parametrize(
    "reply",
    [
        (text().encode(), "text/plain; charset=utf-8"),
        (json.dumps(attachment(text())).encode(), "application/fhir+json"),
    ],
)
def test_a_service_fetches_and_parses_a_document_itself(reply):
    found = record(c.report(P, SCAN, presentedForm=[LINK]))
    (document,) = found.documents()
    assert document.urls == ("Binary/b",)
    assert found.chart(readings={}).unread == ("findings",)
    read = found.chart(readings={document.key: read_document(document, {"Binary/b": reply})})
    assert (sizes(read), read.unread) == ([9], ())


def test_a_document_s_key_changes_with_its_version_or_content():
    changes = [{}, {}, {"meta": {"versionId": "2"}}, {"status": "amended"}, {"conclusion": "New."}]
    reports = [c.report(P, SCAN, presentedForm=[LINK], **it) for it in changes]
    assert len({record(it).documents()[0].key for it in reports}) == 4


def test_a_clear_scan_does_not_undo_a_diagnosis():
    clear = c.report(P, SCAN, conclusion="There is no emphysema.")
    assert chart(clear).facts["emphysema"].value is False
    assert chart(clear, c.condition(P, "J43.9")).facts["emphysema"].value is True


def test_a_coded_nodule_with_only_a_lobe_gives_way_to_the_text():
    bare = c.nodule(P, SCAN, composition=None)
    assert sizes(chart(SCAN, bare, c.report(P, SCAN, bare, conclusion=text()))) == [9]
