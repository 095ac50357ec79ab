"""The rigs must be able to say no, or the tests that rest on them prove nothing."""

import pytest

RISK = {
    "resourceType": "RiskAssessment",
    "status": "final",
    "subject": {"reference": "Patient/p"},
    "prediction": [{"probabilityDecimal": 12.5}],
}


@pytest.mark.parametrize(
    ("fault", "validator"),
    [
        ({"prediction": [{"probabilityDecimal": 150}]}, "Medplum"),
        ({"subject": {"reference": "Device/d"}}, "Medplum"),  # only a warning there
        ({"status": "banana"}, "FHIR.js"),
        ({"occurrenceDateTime": "2026-01-01T10:00:00"}, "fhir.resources"),
    ],
)
def test_each_validator_is_heard(validate_fhir, fault, validator):
    validate_fhir(RISK)
    with pytest.raises(AssertionError, match=validator):
        validate_fhir(RISK | fault)


def test_the_server_refuses_an_invalid_resource(medplum):
    assert medplum.client.post("RiskAssessment", json=RISK).status_code == 201
    assert medplum.client.post("RiskAssessment", json=RISK | {"colour": "red"}).status_code == 400


def test_the_server_pages(medplum):
    medplum.store(*({"resourceType": "Patient", "id": name} for name in "abc"))

    first = medplum.get("Patient?_count=2")
    last = medplum.get(first["link"][0]["url"])

    assert [it["resource"]["id"] for it in first["entry"] + last["entry"]] == ["a", "b", "c"]
    assert not last.get("link")
