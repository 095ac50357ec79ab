"""The states that the worklist shows. Their cards are tested with the hooks."""

import datetime as dt

import pytest

from mappings.fhir.reader import Record
from scoring.assess import assess
from scoring.care import Shown
from scoring.chart import Correction
from scoring.facts import recorded
from scoring.follow_up import follow_up
from scoring.policy import Policy
from tests import charts
from tests.cds_service.hooks.clinic import PATIENT, START
from tests.cds_service.hooks.records import (
    MEDIUM,
    SMALL,
    SPECK,
    diagnosis,
    done,
    on,
    ordered,
    scan,
    smoker,
)


def statuses(resources, days=0, feedback=(), corrections=(), **limits):
    now, policy = START + dt.timedelta(days=days), Policy(**limits)
    record = Record(PATIENT, resources, as_of=now.date())
    assessment = assess(record.chart(), corrections, policy, now.date())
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


def closed_sizes(resources, corrections=()):
    found = statuses(smoker() + resources, corrections=corrections)
    return [it.nodule.facts["long_axis_mm"].value for it in found if it.state == "closed"]


def tracked(day, *sizes, lobes=("RUL", "RUL")):
    return [
        charts.nodule(PATIENT, on(day), size, name=name, tracking=name, lobe=lobe)
        for size, name, lobe in zip(sizes, ("1.1", "1.2"), lobes, strict=True)
        if size
    ]


@pytest.mark.parametrize("record", [done("resection", -1), diagnosis("C34.90", -1)])
@pytest.mark.parametrize(
    ("sizes", "closed"),
    [((25, 8), [25]), ((7, 25), [25]), ((6, 5), [6]), ((25, 9), []), ((8, 6), [])],
)
def test_what_names_no_lobe_closes_only_a_nodule_that_stands_out(record, sizes, closed):
    assert closed_sizes(scan(-10, *sizes) + record) == closed
    found = statuses(smoker() + scan(-10, *sizes) + record)
    assert {"or of another" in (it.why or "") for it in found} == {not closed}


@pytest.mark.parametrize(
    ("resources", "closed"),
    [
        (tracked(-60, 25, 22, lobes=("RUL", "RLL")) + diagnosis("C34.91", -20), []),
        (tracked(-60, 25, 22, lobes=("RUL", "RLL")) + diagnosis("C34.31", -20), [22]),
        (tracked(-60, 25, 14, lobes=(None, "LLL")) + done("resection", -20, "LLL"), []),
        # The one that was 15 mm on the day, though the other has since outgrown it.
        (tracked(-400, 15, 7) + diagnosis("C34.11", -380) + tracked(-10, 8, 14), [8]),
        (tracked(-400, 12, 7) + done("resection", -380, "RUL") + tracked(-10, 0, 14), [12]),
        # What is advised today, for a patient with a cancer or an old scan, changes nothing.
        (scan(-300, 25, 7) + done("resection", -270) + diagnosis("C34.90", -265), [25]),
        (scan(-800, 25, 7) + done("resection", -770), [25]),
        (scan(-300, 25, 7) + done("resection", -270) + scan(-10, 25), []),
    ],
)
def test_a_record_goes_by_the_sites_and_sizes_of_its_day(resources, closed):
    assert closed_sizes(resources) == closed


def test_closing_one_of_two_suspects_leaves_the_other_open():
    resources = scan(-60, 25, 14) + done("resection", -20)
    [smaller] = (f"Observation/{it['id']}" for it in resources if "LLL" in it["id"])
    closing = Correction("closed", recorded("cancer"), (smaller,), "close", on=START.date())
    assert closed_sizes(resources, [closing]) == [14]


def test_a_biopsy_with_no_lobe_leaves_two_suspects_to_be_worked_up():
    found = statuses(smoker() + scan(-10, 25, 14) + done("biopsy", -1))
    assert [(it.state, it.wants_ct) for it in found] == [("needs-order", False)] * 2
    assert found[0].why == "The biopsy of 14 Jun 2026 may be of this nodule, or of another"


@pytest.mark.parametrize(("reason", "carried"), [("declined", True), ("later", False)])
def test_only_an_override_for_everyone_is_part_of_the_status(reason, carried):
    (it,) = statuses(MEDIUM)
    card = Shown(
        it.nodule.id, "u", START, "warning", "a", it.advice, it.urgency, None, "overridden", reason
    )
    assert statuses(MEDIUM, 1, [card])[0].override == (card if carried else None)
