"""What holds for any chart."""

import copy
import json
import random

import pytest

from mappings.fhir.bundle import read_page
from mappings.fhir.searches import SEARCHES
from tests import charts as c
from tests.mappings.fhir.reading import TODAY, P, attachment, record, resource

ODD = [None, "", "x", 0, -1, 1e308, True, [], {}, [{}], [[]], "0001-01-01", "2026-13-45", "#", "/"]


def full_chart():
    scan = c.study(P, "2025-03-01T09:00:00Z", screening=True)
    words = attachment("There is a 6 mm ground-glass nodule in the left lower lobe.")
    ct = c.concept(c.LOINC, "29252-4")
    found = c.nodule(P, scan, 5, shape="A", tracking="n2", lobe="RLL")
    note = {"type": c.concept(c.LOINC, "18748-4"), "content": [{"attachment": words}]}
    return [
        *c.lions_prey_patient(P, TODAY),
        c.condition(P, "C50.911", "2013"),
        c.condition(P, "J43.9"),
        c.family(P),
        scan,
        found,
        c.lung_rads(P, scan, "2", found),
        c.report(P, scan, screening=True, presentedForm=[words]),
        resource("DocumentReference", "d", status="current", date="2024-01-01T09:00:00Z", **note),
        resource("ServiceRequest", "o", status="active", intent="order", code=ct),
        resource("Procedure", "b", status="completed", code=c.concept(c.SNOMED, "78603008")),
    ]


def unrelated(rng):
    day, name = rng.choice(["2025-03-01", "2026-05-25", "2024-01-01"]), f"x{rng.random()}"
    knee = c.study(P, day, id=name, procedureCode=None, description="Knee")
    return rng.choice(
        [
            c.observation(P, name, c.concept(c.LOINC, "2345-7"), day, valueString="9 mm"),
            c.condition(P, "I10", day, id=name),
            knee,
            c.report(P, knee, id=name, code={"text": "XR knee"}, conclusion="9 mm nodule."),
            c.nodule("q", day, 25),
            c.nodule(P, day, 25, id=name, status="entered-in-error"),
            resource("Encounter", name),
        ]
    )


def read(resources):
    found = record(*resources)
    return found.chart(), found.care(), found.documents(), found.missing_references()


@pytest.mark.parametrize("seed", range(30))
def test_order_repeats_and_unrelated_resources_change_nothing(seed):
    rng = random.Random(seed)
    resources = full_chart()
    noisy = resources + rng.choices(resources, k=8) + [unrelated(rng) for _ in range(15)]
    rng.shuffle(noisy)
    assert read(noisy) == read(resources)


def places(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("seed", range(10))
def test_damage_to_one_resource_loses_no_other(seed):
    rng = random.Random(seed)
    for _ in range(100):
        resources = json.loads(json.dumps(full_chart()))  # so that no two share an element
        holder, key = rng.choice(list(places(rng.choice(resources))))
        holder[key] = copy.deepcopy(rng.choice(ODD))
        found = read([*resources, c.condition(P, "J84.112")])[0]
        assert found.facts["fibrosis"].value is True
        assert len(found.findings) >= 4


def test_the_searches_find_the_whole_chart_on_a_real_server(medplum):
    resources = full_chart()
    medplum.store(*resources, c.observation(P, "lab", c.concept(c.LOINC, "2345-7"), "2026-01-01"))
    medplum.store(*c.lions_prey_patient("q", TODAY))
    pages = [read_page(medplum.client.get(it.query(P)).content) for it in SEARCHES.values()]
    assert {(page.state, page.next) for page in pages} == {("read", None)}
    fetched = [raw for page in pages for raw in page.resources]
    assert len({bytes(raw) for raw in fetched}) == len(resources)
    assert [it.id for it in read(fetched)[0].findings] == [
        it.id for it in read(resources)[0].findings
    ]
