"""The states that the worklist shows. Their cards are tested with the hooks."""

import datetime as dt

import pytest

from mappings.fhir.reader import Record
from scoring.assess import assess
from scoring.care import Shown
from scoring.follow_up import follow_up
from scoring.policy import Policy
from tests.cds_service.hooks.clinic import PATIENT, START
from tests.cds_service.hooks.records import (
    MEDIUM,
    SMALL,
    SPECK,
    diagnosis,
    done,
    ordered,
    scan,
    smoker,
)


def statuses(resources, days=0, feedback=(), **limits):
    now, policy = START + dt.timedelta(days=days), Policy(**limits)
    record = Record(PATIENT, resources, as_of=now.date())
    assessment = assess(record.chart(), (), policy, now.date())
    return follow_up(assessment, record.care(), feedback, now, policy)


@pytest.mark.parametrize(
    ("resources", "days", "state"),
    [
        (SPECK, 0, "done"),
        (MEDIUM, 20, "needs-order"),
        (MEDIUM, 21, "overdue"),
        (MEDIUM + ordered("pet", 0), 50, "ordered"),
        (MEDIUM + ordered("pet", 0), 51, "overdue"),
        (MEDIUM + ordered("pet", 100), 130, "ordered"),
        (MEDIUM + ordered("pet", 100), 131, "overdue"),
        (MEDIUM + done("biopsy", 0), 13, "ordered"),
        (MEDIUM + done("biopsy", 0), 14, "needs-order"),
        (MEDIUM + done("biopsy", 0, status="not-done"), 21, "overdue"),
        (MEDIUM + done("resection", 0), 0, "closed"),
        (MEDIUM + done("resection", -300), 0, "needs-order"),
        (smoker() + scan(-10, 45) + done("referral", 0), 100, "done"),
    ],
)
def test_states(resources, days, state):
    assert [it.state for it in statuses(resources, days)] == [state]


def test_a_site_sets_the_grace():
    assert statuses(SMALL, 356)[0].state == "needs-order"
    assert statuses(SMALL, 356, grace_days=0)[0].state == "overdue"


def test_a_cancer_closes_one_nodule_and_the_open_one_comes_first():
    found = statuses(smoker() + scan(-10, 25, 7) + diagnosis("C34.11", -1))
    lobes = [(it.nodule.facts["lobe"].value, it.state) for it in found]
    assert lobes == [("LLL", "needs-order"), ("RUL", "closed")]


@pytest.mark.parametrize("record", [done("resection", -1), diagnosis("C34.90", -1)])
@pytest.mark.parametrize(
    ("sizes", "closed"), [((25, 7), ["RUL"]), ((7, 25), ["LLL"]), ((25, 14), []), ((7, 6), [])]
)
def test_what_names_no_lobe_closes_only_a_nodule_that_stands_out(record, sizes, closed):
    found = statuses(smoker() + scan(-10, *sizes) + record)
    assert [it.nodule.facts["lobe"].value for it in found if it.state == "closed"] == closed
    assert {"names no lobe" in (it.why or "") for it in found} == {not closed}


def test_a_biopsy_with_no_lobe_leaves_two_suspects_to_be_worked_up():
    found = statuses(smoker() + scan(-10, 25, 14) + done("biopsy", -1))
    assert [(it.state, it.wants_ct) for it in found] == [("needs-order", False)] * 2


@pytest.mark.parametrize(("reason", "carried"), [("declined", True), ("later", False)])
def test_only_an_override_for_everyone_is_part_of_the_status(reason, carried):
    (it,) = statuses(MEDIUM)
    card = Shown(
        it.nodule.id, "u", START, "warning", "a", it.advice, it.urgency, None, "overridden", reason
    )
    assert statuses(MEDIUM, 1, [card])[0].override == (card if carried else None)
