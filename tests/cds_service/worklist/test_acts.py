"""What a navigator does, and what the ledger keeps of it."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from cds_service.ledger.records import Navigation
from cds_service.ledger.retention import erase
from cds_service.ledger.verify import verify
from cds_service.ledger.worklist import worklist
from tests.cds_service.hooks.clinic import PATIENT
from tests.cds_service.hooks.records import MEDIUM, SMALL, on, scan, smoker
from tests.cds_service.worklist.desk import NURSE, OTHER, Desk, sign_in, view
from tests.visits import stored


def acts(ward):
    return stored(ward.runtime.ledger, "navigation", site="north")


def test_acts_are_chained_records_in_the_story_until_retention_removes_them(seen):
    ward, desk = seen(MEDIUM)
    desk.first().press("take").act("contact", choice="no-answer", comment="<b>Twice</b>")
    desk.act("appointment", day=on(9)).act("informed").press("release")
    told = ["Taken", "Contact: no answer", "<b>Twice</b>", "on 24 Jun 2026", "informed", "Released"]
    assert all(it in desk.words(".history") for it in told)
    assert [it.actor for it in acts(ward)] == [NURSE] * 5

    [assessed] = stored(ward.runtime.ledger, "assessment", site="north")
    desk.entry.headers = {"cookie": f"auditor={sign_in(ward, role='auditor')}"}
    story = desk.go(f"/staff/north/audit/story/{assessed.summary.id}").words(".story")
    assert all(it in story for it in [*told, "The worklist was read"])

    database = ward.runtime.ledger.database
    with database.snapshot() as connection:
        assert list(verify(connection)) == []
    assert erase(database, "north", PATIENT, NURSE, ward.now)
    with database.snapshot() as connection:
        assert (acts(ward), connection.execute(select(worklist)).all()) == ([], [])


def test_of_two_who_take_one_row_the_second_is_told(seen):
    ward, desk = seen(MEDIUM)
    desks = [desk, Desk(ward, OTHER)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda it: it.submit(".navigator form", act="take"), desks))
    first, second = sorted(desks, key=lambda it: it.status)
    assert (first.status, second.status, len(acts(ward))) == (200, 409, 1)
    assert f"{acts(ward)[0].actor} has taken" in second.words(".notice")
    assert "Take over" in second.words("#owning")
    assert second.press("take").status == 200
    assert first.press("release").status == 409


def test_a_form_sent_twice_is_recorded_once(seen):
    ward, desk = seen(MEDIUM)
    path, values = desk.first().form("#act-contact form")
    for _ in range(2):
        ward.http.post(path, data=values | {"choice": "message"}, headers=desk.entry.headers)
    assert len(acts(ward)) == 1
    desk.first().act("contact", choice="message")
    assert len(acts(ward)) == 2


def test_a_snooze_silences_cards_until_it_ends(seen):
    ward, desk = seen(MEDIUM)
    desk.first().act("snooze", choice="booked", day=on(30))
    assert "snoozed it until 15 Jul 2026" in ward.tab().words("main")
    ward.wait(29)
    assert (view(ward), desk.states(), desk.states("snoozed")) == ([], [], ["Snoozed"])
    ward.wait(1)
    assert (desk.states(), len(view(ward))) == (["Overdue"], 1)

    desk.first().act("snooze", choice="booked", day=on(60)).press("wake")
    assert (desk.states(), len(view(ward))) == (["Overdue"], 1)


def test_a_snooze_gives_way_when_the_advice_escalates(seen):
    ward, desk = seen(SMALL)
    desk.first().act("snooze", choice="patient", day=on(90))
    ward.wait(60)
    ward.ehr.add(*scan(59, 12))
    assert (len(view(ward)), desk.states()) == (1, ["Needs an order"])


def test_closing_silences_cards_and_can_be_undone(seen):
    ward, desk = seen(smoker() + scan(-10, 12, 9))
    desk.first().act("close", nodule="all", choice="elsewhere")
    assert (desk.states(), desk.states("finished")) == ([], ["Closed"])
    assert [(it.act, it.by) for it in ward.corrections()] == [("close", NURSE)] * 2
    fault = ward.ehr.fail("Observation", 403)
    assert view(ward) == []
    fault.release()
    assert view(ward) == []
    desk.first("finished").submit(".reopen", act="reopen")
    assert (desk.states(), len(view(ward))) == (["Needs an order"], 1)


@pytest.mark.parametrize("act", ["close", "snooze"])
def test_nobody_closes_or_snoozes_a_scan_that_they_have_not_seen(seen, act):
    ward, desk = seen(SMALL)
    desk.first()
    ward.ehr.add(*scan(-1, 12))
    view(ward)
    desk.act(act, choice="other", comment="Kept", day=on(9))
    assert (desk.status, desk.form(f"#act-{act} form")[1]["comment"]) == (409, "Kept")
    assert desk.states() == ["Needs an order"]


def test_bad_forms_save_nothing(seen):
    ward, desk = seen(MEDIUM)
    desk.first()
    for act, typed, status, problem in [
        ("contact", {}, 422, "Choose from the list"),
        ("informed", {"comment": "x" * 301}, 422, "300 characters"),
        ("appointment", {"day": "0026-07-01"}, 422, "check its year"),
        ("snooze", {"choice": "booked", "day": on(0)}, 422, "next 90 days"),
        ("snooze", {"choice": "booked", "day": on(91)}, 422, "next 90 days"),
        ("snooze", {"choice": "other", "day": on(9)}, 422, "reason in the comment"),
        ("close", {"choice": "other"}, 422, "reason in the comment"),
        ("close", {"choice": "benign", "nodule": "none"}, 422, "Choose the nodule"),
        ("informed", {"act": "reject"}, 422, "names nothing"),
        ("informed", {"csrf": "guessed"}, 403, "did not come from this page"),
    ]:
        desk.submit(f"#act-{act} form", **typed)
        assert (desk.status, problem in desk.words("main")) == (status, True)
    assert (ward.ledger(lambda it: it.chain.all(Navigation)), ward.corrections()) == ([], ())


def test_each_look_is_recorded_and_no_detail_reaches_an_address_or_a_log(seen, caplog):
    caplog.set_level(logging.INFO)
    ward, desk = seen(MEDIUM)
    desk.submit(".filter", text="MRN77042").follow("Zoë")
    addresses = [it.attrs.get("href") or it.attrs["action"] for it in desk.page.css("a, form")]
    looks = stored(ward.runtime.ledger, "access", site="north", patient=PATIENT)
    assert [it.summary.action for it in looks if it.actor == NURSE] == ["worklist"] * 3
    told = " ".join([*addresses, caplog.text, repr(stored(ward.runtime.ledger, site="north"))])
    assert not any(it in told for it in ("MRN77042", "555-0142", "Synthetic", "Dr Example"))


def test_the_patients_page_opens_and_an_auditor_gets_nothing(seen):
    ward, desk = seen(MEDIUM)
    path, values = desk.first().form("#owning")
    opened = ward.http.post(path, data=values | {"act": "open"}, headers=desk.entry.headers)
    cookie = {"cookie": opened.headers["set-cookie"].partition(";")[0]}
    assert "24.2%" in ward.http.get(opened.headers["location"], headers=cookie).text
    cookie = {"cookie": f"navigator={sign_in(ward, role='auditor')}"}
    assert ward.http.post(path, data=values | {"act": "take"}, headers=cookie).status_code == 403
    assert "Zoë" not in ward.http.get(desk.entry.path, headers=cookie).text
