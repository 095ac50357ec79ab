import datetime as dt
import json

import pytest

from mappings.fhir.contact import Contact, read_contact

TODAY = dt.date(2026, 6, 15)


def test_phones_in_use_come_by_rank():
    telecom = [
        {"system": "email", "value": "a@example.invalid"},
        {"system": "phone", "value": "1", "use": "old", "rank": 1},
        {"system": "phone", "value": "2", "period": {"end": "2026-06-14"}},
        {"system": "phone", "value": "3", "period": {"end": "2026"}},
        {"system": "phone"},
        {"system": "sms", "value": "4", "use": "mobile", "rank": 2},
    ]
    doctors = [{"display": "Dr A", "reference": "Practitioner/a"}, {"reference": "Practitioner/b"}]
    resource = json.dumps({"telecom": telecom, "generalPractitioner": doctors}).encode()
    contact = read_contact("p1", resource, TODAY)
    assert (contact.phones, contact.clinicians) == (("4 (mobile)", "3"), ("Dr A", "Practitioner/b"))


@pytest.mark.parametrize(
    "resource", [b"", b"[]", b'{"telecom": 5}', b'{"telecom":[{"use":"\xff"}]}']
)
def test_what_cannot_be_read_is_left_out(resource):
    assert read_contact("p1", resource, TODAY) == Contact("Patient p1")
