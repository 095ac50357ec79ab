"""Charts in which an old record could silence the card for a nodule that needs a step."""

import pytest

from tests import charts
from tests.cds_service.hooks.clinic import COLLEAGUE
from tests.cds_service.hooks.records import (
    LARGE,
    MEDIUM,
    SMALL,
    SPECK,
    diagnosis,
    dictated,
    done,
    draft,
    never_smoker,
    on,
    ordered,
    scan,
    smoker,
)

pytestmark = pytest.mark.anyio


def coded_at_a_visit(code, day):
    (condition,) = diagnosis(code, day)
    del condition["onsetDateTime"]
    return [condition | {"id": f"visit{day}", "recordedDate": on(day)}]


@pytest.mark.parametrize(
    ("old", "again", "is_closed"),
    [
        (diagnosis("C34.90", -2500), "C34.90", False),
        (diagnosis("C34.11", -2500), "C34.11", False),
        (coded_at_a_visit("Z85.118", -2000), "C34.90", False),
        (diagnosis("C34.32", -2500), "C34.11", True),
        ([], "C34.90", True),
    ],
)
async def test_a_survivors_cancer_coded_again_closes_no_new_nodule(
    clinic_with, old, again, is_closed
):
    clinic = await clinic_with(MEDIUM + old + coded_at_a_visit(again, -2))
    assert (await clinic.view() is None) == is_closed


@pytest.mark.parametrize("lobe", ["RUL", None])
@pytest.mark.parametrize("pathology", [[], diagnosis("C34.11", -2350)])
async def test_a_nodule_where_one_was_resected_is_another(clinic_with, lobe, pathology):
    past = scan(-2400, 14) + done("resection", -2350, lobe) + pathology
    clinic = await clinic_with(smoker() + past + scan(-100, 12) + scan(-10, 12))
    assert "12 mm solid RUL nodule" in (await clinic.view())["summary"]


async def test_a_nodule_that_its_report_compares_keeps_its_past_through_a_resection(clinic_with):
    text = "FINDINGS: The solid nodule in the right upper lobe measures 7 mm, previously 5 mm."
    past = scan(-200, 5) + done("resection", -100, "RUL")
    clinic = await clinic_with(never_smoker() + past + dictated(-10, text))
    card = await clinic.view()
    assert "grown" in card["detail"]
    assert "Also seen" not in card["detail"]


@pytest.mark.parametrize(("day", "is_told"), [(-10, True), (-1290, False), (-1400, False)])
async def test_a_nodule_on_the_problem_list_long_after_the_last_resolved(clinic_with, day, is_told):
    gone = dictated(-1300, "FINDINGS: The right upper lobe nodule has resolved.")
    clinic = await clinic_with(smoker() + scan(-1500, 7) + gone + diagnosis("R91.1", day))
    assert (await clinic.view() is not None) == is_told


@pytest.mark.parametrize(
    ("more", "written", "is_told"),
    [
        ({"occurrencePeriod": {"start": on(-200), "end": on(-50)}}, -200, True),
        ({}, -800, True),
        ({"occurrencePeriod": {"start": on(-800), "end": on(50)}}, -800, False),
        ({}, -100, False),
    ],
)
async def test_a_hospice_order_left_open_does_not_silence_for_ever(
    clinic_with, more, written, is_told
):
    clinic = await clinic_with(MEDIUM + ordered("hospice", written, reason=None, **more))
    assert (await clinic.view() is not None) == is_told


@pytest.mark.parametrize(("reason", "is_told"), [("declined", True), ("lifeexpectancy", False)])
async def test_an_override_is_no_answer_to_a_nodule_found_since(clinic_with, reason, is_told):
    clinic = await clinic_with(MEDIUM)
    await clinic.override(await clinic.view(), reason)
    clinic.wait(40)
    clinic.ehr.add(*scan(35, None, 7))
    card = await clinic.view()
    assert (card is not None and "LLL" in card["summary"]) == is_told


async def test_an_unreadable_report_after_a_harmless_nodule_is_told_once_to_each(clinic_with):
    study, report = scan(-3)
    picture = {"presentedForm": [{"contentType": "image/tiff", "data": "AAAA"}]}
    clinic = await clinic_with([*SPECK, study, report | picture])
    card = await clinic.view()
    assert (card["indicator"], card["summary"][:27]) == ("info", "A later scan may be unread.")
    assert await clinic.view() is None
    assert await clinic.view(COLLEAGUE)


@pytest.mark.parametrize("was_read_before", [False, True])
async def test_a_failed_read_beside_a_harmless_nodule_is_no_empty_answer(
    clinic_with, was_read_before
):
    clinic = await clinic_with(SPECK)
    if was_read_before:
        assert await clinic.view() is None
    request = clinic.request()
    del request["fhirServer"], request["fhirAuthorization"], request["prefetch"]["reports"]
    assert "A later scan may be unread" in (await clinic.card_for(request))["summary"]


async def test_a_bronchoscopy_without_a_biopsy_does_not_end_the_work_up(clinic_with):
    clinic = await clinic_with(LARGE + done("bronchoscopy", -5))
    assert await clinic.view() is None
    clinic.wait(10)
    assert "Biopsy, by" in (await clinic.view())["summary"]


async def test_a_pet_ordered_on_the_day_of_the_ct_is_not_the_order_behind_it(clinic_with):
    clinic = await clinic_with(MEDIUM + ordered("pet", -10))
    assert await clinic.view() is None


async def test_an_undated_order_for_the_nodule_holds_until_the_step_is_late(clinic_with):
    clinic = await clinic_with([*SMALL, draft("ct") | {"status": "active"}])
    assert await clinic.view() is None
    clinic.wait(400)
    assert "overdue" in (await clinic.view())["summary"]


async def test_no_card_offers_to_remove_a_draft_that_has_no_id(clinic_with):
    clinic = await clinic_with(SPECK)
    request = clinic.request("order-sign", [draft("pet")])
    nameless = {name: it for name, it in draft("pet").items() if name != "id"}
    request["context"]["draftOrders"] = charts.searchset() | {"entry": [{"resource": nameless}]}
    card = await clinic.card_for(request)
    assert "is not needed" in card["summary"]
    assert "suggestions" not in card
