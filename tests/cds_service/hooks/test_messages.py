"""A usual call is decoded in a faster way, which must read the same pages as any other."""

import json
import random

from cds_service.hooks.messages import HookRequest, decode, decode_call
from mappings.fhir.bundle import Bundle, read_page
from mappings.fhir.searches import SEARCHES
from tests import charts

OUTCOME = {"resourceType": "OperationOutcome", "issue": [{"code": "timeout"}]}
NODULE = charts.nodule("p", "2026-01-01", 9)
VALUES = [
    None,
    charts.searchset(),
    charts.searchset(NODULE),
    charts.searchset(NODULE, next_url="https://ehr.example.invalid/next"),
    {"resourceType": "Bundle", "entry": [{"resource": OUTCOME}, {}, {"resource": {"id": 1}}]},
    {"resourceType": "Bundle", "link": 5},
    {"resourceType": "Bundle", "entry": 5},
    OUTCOME,
    NODULE,
    "text",
]


def pages(call):
    return {key: read_page(it) for key, it in call.prefetched().items()}


def test_both_ways_of_decoding_give_the_same_pages():
    chance, usual = random.Random(1), 0
    for _ in range(300):
        keys = chance.sample([*SEARCHES, "another"], chance.randint(0, 4))
        request = {
            "hook": "patient-view",
            "hookInstance": "1",
            "context": {"userId": "Practitioner/1", "patientId": "p"},
            "prefetch": {key: chance.choice(VALUES) for key in keys},
        }
        body = json.dumps(request).encode()
        call = decode_call(body)
        assert pages(call) == pages(decode(body, HookRequest))
        usual += any(isinstance(it, Bundle) for it in call.prefetched().values())
    assert usual > 30
