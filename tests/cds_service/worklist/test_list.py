"""What the list shows, as charts change and days pass. Days count from 15 June 2026."""

import pytest

from cds_service.ledger.statements import Cursor
from cds_service.worklist import pages
from tests.cds_service.hooks.records import (
    LARGE,
    MEDIUM,
    SMALL,
    SPECK,
    dictated,
    done,
    on,
    ordered,
    scan,
    smoker,
)
from tests.cds_service.pages.ward import REPORT
from tests.cds_service.worklist.desk import Desk, named, view


def test_a_hook_call_puts_the_patient_on_the_list(seen):
    _, desk = seen(MEDIUM)
    row = desk.words("tbody tr")
    for it in ("Zoë Synthetic", "MRN77042", "202-555-0142", "Dr Example", "24.2%", "5 Jul 2026"):
        assert it in row


@pytest.mark.parametrize(
    ("chart", "last_day", "before"),
    [
        (MEDIUM, 20, "Needs an order"),  # 30 days from the scan
        (SMALL, 385, "Needs an order"),  # 12 months, and 30 days
        (MEDIUM + ordered("pet", -1), 50, "Ordered"),  # 30 days past due
    ],
)
def test_a_row_turns_overdue_with_no_call(seen, chart, last_day, before):
    ward, desk = seen(chart)
    ward.wait(last_day)
    assert (desk.states(), desk.states("overdue")) == ([before], [])
    ward.wait(1)
    assert desk.states("overdue") == ["Overdue"]


def test_other_day_limits_apply_without_a_call(seen):
    ward, desk = seen(SMALL)
    ward.wait(370)
    assert desk.states("overdue") == []
    strict, desk = seen([], policy={"grace_days": 7})
    strict.wait(370)
    assert desk.states("overdue") == ["Overdue"]


def test_later_calls_keep_the_row_current(seen):
    ward, desk = seen(MEDIUM)
    ward.ehr.add(*ordered("pet", -1), *named(smoker(), telecom=[]))
    view(ward)
    assert (desk.states("ordered"), "No phone" in desk.words("tbody")) == (["Ordered"], True)
    ward.ehr.add(*done("resection", -1))
    view(ward)
    assert (desk.states(), desk.states("finished")) == ([], ["Closed"])


@pytest.mark.parametrize(
    ("act", "typed"), [("reject", {"comment": "A vessel"}), ("close", {"choice": "benign"})]
)
def test_a_save_on_the_patients_page_takes_the_row_off(seen, act, typed):
    ward, desk = seen(MEDIUM)
    ward.tab().act(act, **typed)
    assert (desk.states(), desk.states("finished")) == ([], ["Closed"])


def test_a_resolved_nodule_leaves_the_open_list(seen):
    ward, desk = seen(MEDIUM)
    ward.ehr.add(*dictated(-1, "CT CHEST\nFINDINGS: The right upper lobe nodule has resolved."))
    view(ward)
    assert (desk.states(), desk.states("finished")) == ([], ["Closed"])


@pytest.mark.parametrize("failing", ["Observation", "ServiceRequest", "Patient", "Condition", ""])
def test_an_incomplete_read_changes_no_state_and_loses_no_phone(seen, failing):
    ward, desk = seen(MEDIUM + ordered("pet", -1))
    fault = ward.ehr.fail(failing, 403)
    view(ward)
    assert desk.states() == ["Ordered"]
    assert all(it in desk.words("tbody") for it in ("read in part", "202-555-0142", "24.2%"))
    fault.release()
    view(ward)
    assert "read in part" not in desk.home().words("tbody")


def test_part_of_a_chart_can_raise_a_step_but_not_end_it(seen):
    ward, desk = seen(SMALL)
    ward.ehr.fail("FamilyMemberHistory", 403)
    ward.wait(800)
    ward.ehr.add(*scan(790, 7))  # two stable years
    view(ward)
    assert desk.states() == ["Overdue"]
    ward.ehr.add(*scan(799, 15))
    view(ward)
    assert (desk.states(), "15 mm" in desk.words("tbody")) == (["Needs an order"], True)


def test_a_chart_never_read_completely_is_not_done(seen):
    ward, desk = seen([])
    ward.ehr.add(*SPECK)
    fault = ward.ehr.fail("Condition", 403)
    view(ward)
    assert desk.states("finished") == []
    assert len(desk.states()) == 1
    fault.release()
    view(ward)
    assert (desk.states(), desk.states("finished")) == ([], ["Done"])


def test_a_report_that_can_no_longer_be_read_keeps_its_row(seen):
    study, report = dictated(-10, REPORT)
    ward, desk = seen([*smoker(), study, report])
    ward.ehr.add(report | {"presentedForm": [{"contentType": "application/pdf", "data": "AAAA"}]})
    view(ward)
    assert desk.states() == ["Needs an order"]
    desk.first().act("close", choice="elsewhere")
    assert desk.states() == []


def test_an_override_is_shown_and_hides_nobody(seen):
    ward, desk = seen(MEDIUM)
    [card] = view(ward)
    feedback = ("north", card["uuid"], "overridden", "inhand", None, [], ward.now)
    ward.portal.call(ward.runtime.ledger.record_feedback, *feedback)
    assert desk.states() == ["Needs an order"]
    assert "already in hand" in desk.words("tbody")


def test_order_filters_and_pages(seen, monkeypatch):
    ward, desk = seen([])
    people = {"Small": SMALL, "Médium": MEDIUM, "Large": LARGE, "Speck": SPECK}
    for number, (name, chart) in enumerate(people.items()):
        ward.ehr.add(*named(chart, f"other{number}", name=[{"text": name}]))
        view(ward, f"other{number}")
    assert desk.home().names() == ["Large", "Médium", "Small"]
    desk.first().press("take")
    for typed, names in [
        ({"text": "MEDIUM, mrn77042"}, ["Médium"]),
        ({"text": "%"}, []),
        ({"text": "\0"}, ["Large", "Médium", "Small"]),
        ({"owner": "me"}, ["Large"]),
        ({"owner": "nobody", "step": "work-up"}, ["Médium"]),
        ({"step": "ct"}, ["Small"]),
    ]:
        assert desk.home().submit(".filter", **typed).names() == names
    monkeypatch.setattr(pages.listing, "ROWS", 2)
    assert desk.home().follow("Next").names() == ["Small"]
    for page, names in (("99", ["Small"]), ("-1", ["Large", "Médium"]), ("²", ["Large", "Médium"])):
        assert desk.go(f"{desk.entry.path}?page={page}&tab=none").names() == names


def test_rows_that_wait_to_be_sorted_are_shown_and_said_to(seen, monkeypatch):
    monkeypatch.setattr(pages, "CATCH_UP_SECONDS", -1)
    _, desk = seen(MEDIUM)
    assert desk.names() == ["Zoë Synthetic"]
    assert "not final" in desk.words(".notice")


def test_sites_are_kept_apart(seen):
    north, ours = seen(MEDIUM)
    south, theirs = seen([], id="south")
    assert theirs.names() == []
    address = ours.page.css_first("tbody th a").attrs["href"].replace("north", "south")
    assert theirs.go(address).status == 404
    assert south.http.post(address, headers=ours.entry.headers).status_code == 403
    assert Desk(north).names() == ["Zoë Synthetic"]


@pytest.mark.parametrize(("chart", "statements"), [(smoker(), 0), (MEDIUM, 1)])
def test_what_a_hook_call_pays(seen, monkeypatch, chart, statements):
    (ward, _), run, changed = seen(chart), Cursor.run, []

    def counting(cursor, statement, **values):
        rows = run(cursor, statement, **values)
        changed.extend([rows] * ("worklist" in str(statement)))
        return rows

    monkeypatch.setattr(Cursor, "run", counting)
    view(ward)
    assert changed == [0] * statements


@pytest.mark.parametrize(
    ("chart", "share"),
    [
        # PET/CT is due 30 days after the scan.
        (scan(-100, 12) + done("biopsy", -70), "1 of 1"),
        (scan(-100, 12) + done("biopsy", -69), "0 of 1"),
        (scan(-100, 12) + ordered("pet", -99, 5), "0 of 1"),
        (scan(-100, 12) + scan(-90, 12), "0 of 2"),  # a CT is no PET
        (scan(-20, 12) + done("biopsy", -10), "No step"),  # its time has not run out
        (scan(-395, 12), "0 of 1"),
        (scan(-396, 12), "No step"),
        # A CT at 12 months, on 2 March 2026 (day -105), is overdue after 30 more days.
        (scan(-470, 7) + scan(-75, 7), "1 of 1"),
        (scan(-470, 7) + scan(-74, 7), "0 of 1"),
        (scan(-470, 7) + dictated(-100, "CT CHEST\nFINDINGS: No pulmonary embolism."), "0 of 1"),
        (scan(-300, 7, 6) + scan(-150, 7, 6), "1 of 1"),  # two nodules, one CT at 3 to 6 months
        (scan(-470, 4), "No step"),  # optional
    ],
)
def test_the_share_followed_up_on_time(seen, chart, share):
    _, desk = seen(smoker() + chart)
    assert share in desk.share()


def test_the_share_moves_with_the_days_and_a_snooze_does_not_help_it(seen):
    ward, desk = seen(MEDIUM)
    desk.first().act("snooze", choice="booked", day=on(60))
    for days, share in ((20, "No step"), (1, "0% followed"), (364, "0 of 1"), (1, "No step")):
        ward.wait(days)
        assert share in desk.share()


@pytest.mark.parametrize(
    ("chart", "share"),
    [
        (scan(-100, 12) + done("biopsy", -80), "1 of 1"),
        (scan(-31, 12), "0 of 1"),
        (scan(-30, 12), "No step"),
    ],
)
def test_closing_leaves_out_only_a_step_that_was_neither_done_nor_overdue(seen, chart, share):
    ward, desk = seen(smoker() + chart)
    desk.first().act("close", choice="benign")
    ward.wait(5)
    assert share in desk.share()
