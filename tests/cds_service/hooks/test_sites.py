"""Who gets a card, and what Epic and Oracle Health need of one."""

import pytest

from tests import charts
from tests.cds_service.hooks.clinic import COLLEAGUE, as_draft
from tests.cds_service.hooks.records import LARGE, MEDIUM, SMALL, draft, ordered, scan, smoker

pytestmark = pytest.mark.anyio

LIST = "urn:com.epic.cdshooks.action.code.system.preference-list-item"
ITEMS = {
    "ct": "CT0",
    "ct-3": "CT3",
    "ct-6": "CT6",
    "ct-12": "CT12",
    "ct-24": "CT24",
    "pet-ct": "PET",
}
EPIC = {
    "profile": "epic",
    "order_codes": {step: [LIST, item, step] for step, item in ITEMS.items()},
    "override_codes": {"45": "declined"},
}


def role(code):
    return {
        "resourceType": "PractitionerRole",
        "id": "r",
        "specialty": [charts.concept(charts.SNOMED, code)],
    }


@pytest.mark.parametrize(
    "user",
    ["Patient/jane-doe", "RelatedPerson/son", "https://ehr.example.invalid/fhir/Patient/jane-doe"],
)
async def test_patients_and_relatives_get_no_card(clinic_with, user):
    assert await (await clinic_with(LARGE)).view(user) is None


@pytest.mark.parametrize("user", ["Practitioner/gp", "PractitionerRole/r"])
@pytest.mark.parametrize(
    ("held", "shown"), [([role("418112009")], True), ([role("394582007")], False), ([], True)]
)
async def test_a_site_limits_cards_to_roles_where_it_can_read_them(clinic_with, user, held, shown):
    clinic = await clinic_with(MEDIUM + held, roles=["418112009"])
    assert bool(await clinic.view(user)) == shown


async def test_roles_also_hold_for_a_card_from_the_ledger(clinic_with):
    clinic = await clinic_with([*MEDIUM, role("394582007")], roles=["418112009"])
    await clinic.view()
    clinic.ehr.fail("Observation|Report", 403)
    assert await clinic.card_for(clinic.request() | {"prefetch": {}}) is None


@pytest.mark.parametrize(
    ("found", "item", "words"),
    [
        (scan(-10, 7), "CT6", "in 6 months"),
        (scan(-10, 7, 7), "CT3", "in 3 months"),
        (scan(-100, 7), "CT3", "in 3 months"),
        (scan(-10, 4), "CT12", "in 12 months"),
        (scan(-25, 4), "CT12", "in 12 months"),
        (scan(-250, 7), "CT0", "by 8 Oct 2026"),
        (scan(-10, 12), "PET", "by 5 Jul 2026"),
    ],
)
async def test_epic_orders_by_the_code_for_the_time_left(clinic_with, found, item, words):
    clinic = await clinic_with(smoker() + found, **EPIC)
    card = await clinic.view()
    assert card["selectionBehavior"] == "any"
    assert card["source"]["topic"]["code"].isalnum()
    (action,) = card["suggestions"][0]["actions"]
    assert action["resource"]["code"]["coding"] == [{"system": LIST, "code": item}]
    assert words in action["description"]
    undated = as_draft(card["suggestions"][0])
    del undated["occurrencePeriod"]  # Epic drops it
    assert await clinic.order(undated) is None


@pytest.mark.parametrize(("item", "verdict"), [("CT3", "too early"), ("CT24", "too late")])
async def test_an_epic_code_says_when_its_order_is_for(clinic_with, item, verdict):
    clinic = await clinic_with(SMALL, **EPIC)
    assert verdict in (await clinic.order(draft((LIST, item))))["summary"]


async def test_a_signed_epic_order_for_too_long_an_interval_is_not_the_step(clinic_with):
    assert await (await clinic_with(SMALL + ordered((LIST, "CT24"), -5), **EPIC)).view()


async def test_epic_is_offered_no_order_that_it_has_no_code_for(clinic_with):
    assert "suggestions" not in await (await clinic_with(LARGE, **EPIC)).view()


@pytest.mark.parametrize(
    ("given", "for_everyone"),
    [
        ({"reason": {"code": "45", "system": "urn:oid:1.2.3"}}, True),
        ({"userComment": "Seen", "extension": {"com.example.note": "1"}}, False),
    ],
)
async def test_epics_form_of_feedback(clinic_with, given, for_everyone):
    clinic = await clinic_with(MEDIUM, **EPIC)
    await clinic.override(await clinic.view(), overrideReasons=given)
    assert await clinic.view() is None
    assert (await clinic.view(COLLEAGUE) is None) == for_everyone


async def test_epic_without_prefetch_and_with_records_withheld(clinic_with):
    clinic = await clinic_with(MEDIUM, **EPIC)
    clinic.ehr.caveat = True
    card = await clinic.card_for(clinic.request() | {"prefetch": {}})
    assert "Mayo 24.2%" in card["summary"]
    assert "may have withheld records" in card["detail"]


async def test_oracle_has_one_hook_and_no_imaging_study(clinic_with):
    clinic = await clinic_with(MEDIUM, profile="oracle", write_back="note")
    found = await clinic.http.get("/cds-services", headers=clinic.signed("/cds-services"))
    assert [it["hook"] for it in found.json()["services"]] == ["patient-view"]
    card = await clinic.card_for(clinic.request() | {"prefetch": {}})
    await clinic.app.state.runtime.write_back.drain()
    assert "PET/CT, by 5 Jul 2026" in card["summary"]
    assert clinic.ehr.count("ImagingStudy|RiskAssessment") == 0
    assert len(clinic.ehr.all("DocumentReference")) == 1
