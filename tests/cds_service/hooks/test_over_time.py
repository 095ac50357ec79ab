"""Several calls for one patient: interruptions, overrides, and follow-up across years."""

import pytest

from tests import charts
from tests.cds_service.hooks.clinic import COLLEAGUE, PATIENT, VIEW, as_draft
from tests.cds_service.hooks.records import (
    COLON_CANCER,
    LARGE,
    MEDIUM,
    SMALL,
    SPECK,
    diagnosis,
    dictated,
    draft,
    never_smoker,
    ordered,
    scan,
    smoker,
)  # fmt: skip

pytestmark = pytest.mark.anyio


async def test_a_user_is_interrupted_once_in_thirty_days(clinic_with):
    clinic = await clinic_with(SMALL)
    seen = []
    for days in (0, 0, 29, 2, 1):
        clinic.wait(days)
        seen.append((await clinic.view())["indicator"])
    assert seen == ["warning", "info", "info", "warning", "info"]
    assert (await clinic.view(COLLEAGUE))["indicator"] == "warning"


async def test_changed_advice_interrupts_again(clinic_with):
    clinic = await clinic_with(SMALL)
    await clinic.view()
    clinic.ehr.add(*scan(-1, 10))
    assert (await clinic.view())["indicator"] == "warning"


@pytest.mark.parametrize(
    ("reason", "days", "for_everyone"),
    [
        ("inhand", 30, True),
        ("declined", 180, True),
        ("lifeexpectancy", 365, True),
        ("datawrong", 90, True),
        ("later", 7, False),
        (None, 30, False),
    ],
)
async def test_an_override_holds_for_its_time_and_its_users(
    clinic_with, reason, days, for_everyone
):
    clinic = await clinic_with(MEDIUM)
    await clinic.override(await clinic.view(), reason)
    clinic.wait(days - 1)
    assert await clinic.view() is None
    assert (await clinic.view(COLLEAGUE) is None) == for_everyone
    clinic.wait(1)
    assert await clinic.view()


@pytest.mark.parametrize("reason", ["inhand", "declined", "lifeexpectancy", "datawrong", "later"])
async def test_growth_ends_any_override(clinic_with, reason):
    clinic = await clinic_with(SMALL)
    await clinic.override(await clinic.view(), reason)
    clinic.ehr.add(*scan(-1, 10))
    assert "PET/CT" in (await clinic.view())["summary"]


async def test_in_hand_holds_until_the_step_is_due(clinic_with):
    clinic = await clinic_with(SMALL)
    await clinic.override(await clinic.view(), "inhand")
    clinic.wait(355)
    assert await clinic.view() is None
    clinic.wait(1)
    assert await clinic.view()


async def test_in_hand_does_not_cover_the_next_ct_of_the_series(clinic_with):
    clinic = await clinic_with(SMALL)
    await clinic.override(await clinic.view(), "inhand")
    clinic.wait(200)
    clinic.ehr.add(*scan(190, 7))
    assert "Chest CT" in (await clinic.view())["summary"]


async def test_corrected_data_bring_the_card_back(clinic_with):
    clinic = await clinic_with(MEDIUM)
    await clinic.override(await clinic.view(), "datawrong")
    clinic.ehr.add(*scan(-10, 11))
    assert "11 mm" in (await clinic.view())["summary"]


async def test_wrong_data_on_one_nodule_do_not_bury_another(clinic_with):
    clinic = await clinic_with(smoker() + scan(-500, None, 7) + scan(-10, 12))
    await clinic.override(await clinic.view(), "datawrong")
    assert "LLL" in (await clinic.view())["summary"]


async def test_limited_life_expectancy_covers_a_second_nodule(clinic_with):
    clinic = await clinic_with(MEDIUM)
    await clinic.override(await clinic.view(), "lifeexpectancy")
    clinic.ehr.add(*scan(-1, None, 20, composition="ground-glass"), *scan(-10, 7))
    assert await clinic.view() is None


@pytest.mark.parametrize("stamp", ["2020-01-01T00:00:00Z", "2090-01-01T00:00:00Z"])
async def test_an_ehrs_wrong_clock_neither_voids_nor_stretches_an_override(clinic_with, stamp):
    clinic = await clinic_with(SMALL)
    await clinic.override(await clinic.view(), "later", outcomeTimestamp=stamp)
    assert await clinic.view() is None
    clinic.wait(8)
    assert await clinic.view()


async def test_a_timeout_after_an_override_does_not_bring_the_card_back(clinic_with):
    clinic = await clinic_with(MEDIUM)
    await clinic.override(await clinic.view(), "datawrong")
    clinic.ehr.fail("Observation", 504)
    assert await clinic.card_for(clinic.request() | {"prefetch": {}}) is None


async def test_an_outage_shows_the_last_assessment_and_does_not_interrupt(clinic_with):
    clinic = await clinic_with(MEDIUM + ordered("pet", -5))
    assert await clinic.view() is None
    clinic.wait(3)
    clinic.ehr.fail("GET", 403)
    card = await clinic.card_for(clinic.request() | {"prefetch": {}})
    assert card["summary"].startswith("As of 15 Jun 2026: 12 mm")
    assert "the step may be in hand" in card["detail"]
    assert card["indicator"] == "info"


async def test_order_sign_does_not_repeat_a_card_dismissed_at_order_select(clinic_with):
    clinic = await clinic_with(SMALL)
    await clinic.override(await clinic.order(draft("pet"), hook="order-select"))
    assert await clinic.order(draft("pet")) is None
    assert await clinic.order(draft("biopsy"))
    assert await clinic.view()


async def test_order_select_reacts_only_to_the_order_just_chosen(clinic_with):
    clinic = await clinic_with(SPECK)
    drafts = draft("blood count"), draft("pet")
    assert await clinic.order(*drafts, hook="order-select") is None
    card = await clinic.order(*drafts)
    assert card["suggestions"][0]["actions"][0]["resourceId"] == "ServiceRequest/draft-81554-8"


async def test_a_case_outside_the_guideline_is_told_once_until_it_grows(clinic_with):
    clinic = await clinic_with(MEDIUM + diagnosis(COLON_CANCER, -400))
    assert await clinic.view()
    clinic.wait(100)
    assert await clinic.view(COLLEAGUE) is None
    clinic.ehr.add(*scan(50, 12))
    assert await clinic.view() is None
    clinic.ehr.add(*scan(95, 16))
    assert await clinic.view()
    assert await clinic.view() is None


REFERRED = "FINDINGS: 7 mm solid nodule in the right upper lobe.\nIMPRESSION: Recommend pulmonary consultation."  # noqa: E501


@pytest.mark.parametrize("found", [scan(-10, 45), dictated(-10, REFERRED)], ids=["mass", "advised"])
async def test_a_referral_that_is_owed_does_not_rest_on_one_card(clinic_with, found):
    clinic = await clinic_with(never_smoker() + found)
    await clinic.view()
    clinic.wait(40)
    assert "Specialist review overdue" in (await clinic.view())["summary"]


async def test_a_patient_followed_across_three_years(clinic_with):
    clinic = await clinic_with(smoker() + scan(-10, 9, composition="ground-glass"))
    card = await clinic.view()
    assert "Chest CT at 6–12 months" in card["summary"]
    (suggestion,) = card["suggestions"]
    accepted = [{"id": suggestion["uuid"]}]
    assert (await clinic.feedback(card, "accepted", acceptedSuggestions=accepted)).is_success
    order = clinic.accept(suggestion)
    assert await clinic.view() is None

    clinic.wait(200)
    clinic.ehr.add(order | {"status": "completed"}, *scan(195, 9, composition="ground-glass"))
    card = await clinic.view()
    assert "Chest CT at 24 months, by 27 Dec 2028" in card["summary"]
    clinic.accept(card["suggestions"][0])
    clinic.wait(700)
    assert await clinic.view() is None

    clinic.wait(100)  # the appointment was missed
    assert "overdue" in (await clinic.view())["summary"]

    clinic.wait(80)
    clinic.ehr.add(*scan(1075, 14, composition="part-solid", solid_part_mm=7))
    card = await clinic.view()
    assert (card["indicator"], "PET/CT" in card["summary"]) == ("warning", True)
    clinic.wait(25)
    clinic.ehr.add(*diagnosis("C34.11", 1100))
    assert await clinic.view() is None


@pytest.mark.parametrize(
    "chart",
    [SMALL, MEDIUM, LARGE, smoker() + scan(-2200, 12), smoker() + scan(-10, 45),
     smoker() + scan(-10, 4, screening=True), smoker() + scan(-10, 10, screening=True)],
    ids=["ct", "pet", "biopsy", "outdated", "mass", "screening", "4A"],
)  # fmt: skip
async def test_each_suggestion_is_valid_unchallenged_and_ends_the_card(
    clinic_with, chart, validate_fhir
):
    clinic = await clinic_with(chart)
    for suggestion in (await clinic.view())["suggestions"]:
        validate_fhir(suggestion["actions"][0]["resource"])
        assert await clinic.order(as_draft(suggestion)) is None
        order = clinic.accept(suggestion)
        assert await clinic.view() is None
        clinic.ehr.add(order | {"status": "revoked"})


async def test_a_suggestion_is_a_whole_order_that_cites_the_risk_assessment(clinic_with):
    clinic = await clinic_with(SMALL, write_back="risk-assessment")
    order = (await clinic.view())["suggestions"][0]["actions"][0]["resource"]
    await clinic.app.state.runtime.write_back.drain()
    assert order["code"]["coding"][0]["code"] == "29252-4"
    assert order["reasonCode"][0]["coding"][0]["code"] == "786838002"
    assert order["occurrencePeriod"] == {"start": "2026-12-05", "end": "2027-06-05"}
    assert order["subject"] == {"reference": f"Patient/{PATIENT}"}
    (written,) = clinic.ehr.all("RiskAssessment")
    assert order["supportingInfo"][0]["identifier"] in written["identifier"]


async def test_a_card_names_the_record_behind_each_input(clinic_with):
    clinic = await clinic_with(MEDIUM + [charts.family(PATIENT)])  # noqa: RUF005
    detail = (await clinic.view())["detail"]
    assert f"Observation/{PATIENT}-RUL-20260605" in detail
    assert f"Observation/{PATIENT}-smoking-20150101" in detail
    assert "result, 5 Jun 2026" in detail
    assert "+1.53" in detail  # Mayo's 0.1274 for each of 12 mm
    assert "Derived on:" in detail


async def test_silent_mode_records_and_writes_nothing_back(clinic_with):
    clinic = await clinic_with(MEDIUM, silent=True, write_back="risk-assessment")
    assert await clinic.view() is None
    runtime = clinic.app.state.runtime
    await runtime.write_back.drain()
    assert clinic.ehr.count("POST") == 0
    last = await runtime.ledger.for_patient(
        "north", PATIENT, lambda it: it.last_complete(), timeout=30
    )
    assert last.assessment.nodules[0].recommendation.actions[0] == "pet-ct"


async def test_one_site_cannot_override_anothers_card(clinic_with):
    clinic = await clinic_with(MEDIUM)
    client = clinic.app.state.runtime.settings.sites[0].client
    south = {
        "id": "south",
        "client": {"issuer": client.issuer, "tenant": "south", "jwks": client.jwks},
    }
    clinic = await clinic_with(MEDIUM, other_sites=[south])
    card = await clinic.view()
    item = {
        "card": card["uuid"],
        "outcome": "overridden",
        "outcomeTimestamp": clinic.now.isoformat(),
    }
    path = f"{VIEW}/feedback"
    headers = clinic.signed(path, tenant="south")
    response = await clinic.http.post(path, json={"feedback": [item]}, headers=headers)
    assert response.status_code == 200
    assert await clinic.view()


async def test_a_card_that_was_shown_again_and_again_can_still_be_overridden(clinic_with):
    clinic = await clinic_with(MEDIUM)
    cards = [await clinic.view() for _ in range(4)]
    await clinic.override(cards[-1], "declined")
    assert await clinic.view(COLLEAGUE) is None


@pytest.mark.parametrize(
    "patient", [smoker("1993-01-01"), smoker() + diagnosis(COLON_CANCER, -900)]
)
async def test_a_biopsy_that_the_radiologist_advised_is_not_told_just_once(clinic_with, patient):
    text = "A 25 mm spiculated nodule in the right upper lobe. IMPRESSION: Recommend biopsy."
    clinic = await clinic_with(patient + dictated(-10, text))
    await clinic.view()
    clinic.wait(120)
    assert "overdue" in (await clinic.view(COLLEAGUE))["summary"]


async def test_a_nodule_that_is_told_once_hides_no_overdue_one(clinic_with):
    text = (
        "A 4 mm endobronchial nodule in the left main bronchus. "
        "A 7 mm solid nodule in the right upper lobe."
    )
    clinic = await clinic_with(smoker() + dictated(-10, text))
    assert "Specialist review" in (await clinic.view())["summary"]
    assert await clinic.view() is None
    clinic.wait(500)
    assert (await clinic.view())["summary"].startswith("7 mm solid RUL nodule")


@pytest.mark.parametrize("key", ["conditions", "procedures", "orders"])
async def test_no_card_is_critical_while_the_step_may_have_been_taken(clinic_with, key):
    clinic = await clinic_with(LARGE)
    clinic.wait(100)
    request = clinic.request()
    request["prefetch"][key] = {"resourceType": "OperationOutcome", "issue": [{"code": "timeout"}]}
    del request["fhirServer"], request["fhirAuthorization"]
    card = await clinic.card_for(request)
    assert card["indicator"] == "warning"
    assert "could not be read" in card["detail"].lower()
    assert (await clinic.view(COLLEAGUE))["indicator"] == "critical"


async def test_a_selection_can_name_its_version(clinic_with):
    clinic = await clinic_with(MEDIUM)
    request = clinic.request("order-select", [draft("ct")])
    request["context"]["selections"][0] += "/_history/1"
    assert (await clinic.card_for(request))["summary"].startswith("Chest CT is not enough")
