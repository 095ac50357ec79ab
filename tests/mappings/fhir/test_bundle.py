import json

import pytest

from mappings.fhir.bundle import read_page
from tests.charts import patient, searchset, smoking


def page(value):
    return read_page(json.dumps(value).encode())


def outcome(severity, code="processing", epic=None):
    issue = {"severity": severity, "code": code, "diagnostics": "Jane Doe"}
    if epic:
        issue["details"] = {"coding": [{"code": epic}]}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def test_absent_null_and_an_outcome_stay_distinct():
    assert read_page(None).state == "absent"
    assert (page(None).state, page(None).resources) == ("read", ())
    assert page(searchset()) == page(None)
    assert page(outcome("warning")).state == "failed"


def test_a_single_resource_is_a_page_whatever_its_link():
    linked = patient("p", link=[{"other": {"reference": "Patient/q"}, "type": "seealso"}])
    assert [json.loads(bytes(it)) for it in page(linked).resources] == [linked]


def test_the_next_link_is_kept():
    assert page(searchset(next_url="?page=2")).next == "?page=2"


@pytest.mark.parametrize(
    ("entry", "state", "caveat"),
    [
        (outcome("warning", epic="4101"), "read", False),
        (outcome("warning", epic="4119"), "read", True),
        (outcome("warning", "suppressed"), "read", True),
        (outcome("warning", epic="4118"), "failed", False),
        (outcome("fatal"), "failed", False),
    ],
)
def test_an_outcome_in_a_bundle_is_no_resource(entry, state, caveat):
    found = page(searchset(smoking("p"), entry))
    assert (found.state, found.caveat, len(found.resources)) == (state, caveat, 1)
    assert "Jane" not in (found.reason or "")


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>",
        b"[]",
        b"{}",
        b'{"resourceType": "Bundle", "entry": 3}',
        b'{"resourceType": "\xff"}',
        b'{"resourceType": "Bundle", "a":' + b"[" * 100_000,
    ],
    ids=lambda body: repr(body[:30]),
)
def test_a_reply_that_is_not_fhir_has_failed(body):
    assert read_page(body).state == "failed"
