"""The edges of what docs/guidelines.md says of the radiologist, LIONS PREY and due dates."""

import datetime as dt

import pytest

from scoring.advising.decision import Decision
from scoring.advising.recommendation import recommend
from scoring.advising.risk import Risk
from scoring.assessment import Score
from scoring.guidelines.advice import Advice
from scoring.policy import Policy
from tests.scoring.cases import (
    FLEISCHNER,
    LUNG_RADS,
    PET,
    SMOKER,
    TODAY,
    case,
    ct,
    nodule,
    optional,
    since,
    step,
)  # fmt: skip

SCREENING = {"setting": "screening"}


def given(*advice, scores=None, guideline=FLEISCHNER, **values):
    """The recommendation for made-up advice and scores, so that they can lie on a threshold."""
    outcomes = tuple(Advice(actions, "Rule", *rest) for actions, *rest in advice)
    risk = Risk(scores or {}, None, None, tuple(scores or ()))
    decision = Decision(case(12, **values), risk, outcomes[0], outcomes)
    return recommend(decision, guideline, Policy(), TODAY)


def at(probability, **fields):
    return Score("1", probability, probability, probability, **fields)


@pytest.mark.parametrize(
    ("size", "values", "urgency"),
    [
        (None, {}, 30), (None, {"new": True}, 200), (31, {}, 400), (7, {"age": 30}, 301),
        (31, {"proven_benign": True}, 0),
    ],
)  # fmt: skip
def test_the_stored_urgency_of_what_no_guideline_ranks(size, values, urgency):
    assert nodule(size, **values).recommendation.urgency == urgency


@pytest.mark.parametrize(
    ("actions", "due"),
    [(("ct", "pet-ct"), dt.date(2027, 4, 2)), (("pet-ct", "ct"), dt.date(2027, 2, 1))],
)
def test_the_first_action_sets_the_due_date(actions, due):
    assert given((actions, (3, 3))).due == due


@pytest.mark.parametrize(
    ("actions", "expected"),
    [(("ct", "biopsy"), ("mdt", "ct", "biopsy")), (("biopsy", "ct"), ("biopsy", "ct"))],
)
def test_an_avid_nodule_goes_to_the_board_only_if_it_would_otherwise_wait(actions, expected):
    assert given((actions, (3, 3)), fdg_uptake="intense").actions == expected


def test_a_nodule_that_only_may_be_benign_is_not_harmless():
    assert "mdt" in given(ct(3), fdg_uptake="intense", calcification=None).actions


def test_our_own_advice_is_no_alternative_to_the_radiologist_s():
    assert nodule(7, reported_action="pet-ct").recommendation.alternatives == ()


@pytest.mark.parametrize(
    ("size", "action", "values", "expected", "noted"),
    [
        (4, "optional-ct", {}, optional(12), True),
        (7, "ct", {"reported_months": (3, 6)}, ct(3, 6), True),
        (7, "ct", {"reported_months": (6, 18)}, ct(6, 12), False),
        (20, "pet-ct", {}, PET, False),
        (4, "none", SCREENING, (("screening-ct",), (12, 12)), False),
        (None, "none", {}, (("none",), None), False),
        (None, "none", {"new": True}, ((), None), False),
        (None, "ct", {"new": True, "reported_months": 3}, ct(3), False),
    ],
)  # fmt: skip
def test_the_radiologist_s_advice(size, action, values, expected, noted):
    found = nodule(size, reported_action=action, **values)
    assert (step(found), bool(found.recommendation.notes)) == (expected, noted)


def test_where_the_radiologist_asks_as_much_in_another_way_ours_stands_with_a_note():
    found = given((("mdt",),), reported_action="specialist")
    assert (found.actions, found.notes) == (
        ("mdt",),
        ("The radiologist advised specialist review",),
    )


@pytest.mark.parametrize(
    ("ours", "theirs", "rule", "notes"),
    [
        (["3"], "3", "Rule", ()),
        (["3", "4A"], "3", "The radiologist's category 3: low-dose CT in 6 months", ()),
        (["4B", "2"], "3", "Rule", ("The radiologist gave Lung-RADS 3",)),
        (["1", "2"], "3", "The radiologist's category 3: low-dose CT in 6 months",
         ("We follow the radiologist's Lung-RADS 3; ours is 1 or 2",)),
    ],
)  # fmt: skip
def test_the_radiologist_s_category(ours, theirs, rule, notes):
    found = given(*((*ct(6), it) for it in ours), guideline=LUNG_RADS, reported_category=theirs)
    assert (found.rule, found.notes) == (rule, notes)


@pytest.mark.parametrize(
    ("score", "values", "why"),
    [
        (at(0.65), {}, None), (at(0.651), {}, "LIONS PREY is above 65%"),
        (at(0.9), {"deceased": True}, None),
        # This patient is at 80% without growth, so a second look would call for the board.
        (at(0.65), SMOKER | {"pack_years": 150, "growth_mm_behind_rate": 1}, None),
        (at(0.651, published=(0.1, 0.1)), {}, "LIONS PREY, recalibrated, is above 65%"),
        (at(0.65, published=(0.7, 0.7)), {}, "LIONS PREY, as published, is above 65%"),
        (at(0.0, published=(0.7, 0.7)), {}, "LIONS PREY, as published, is above 65%"),
    ],
)  # fmt: skip
def test_lions_prey_calls_for_the_board_above_65_percent(score, values, why):
    found = given(ct(3), scores={"lions-prey": score}, **values)
    assert found.rule == (f"Rule. {why}: tumour board" if why else "Rule")


def test_a_change_that_may_be_under_2_mm_does_not_call_for_the_board():
    found = nodule(12, **SMOKER | {"pack_years": 60}, **since((9, 10.1), 2))
    assert found.scores["lions-prey"].low > 0.65
    assert "mdt" not in found.recommendation.actions


@pytest.mark.parametrize(
    ("risks", "named"),
    [
        ((0.65, 0.65), None), ((0.651, 0.9), None), ((0.0, 0.0), None),
        ((0.651, 0.65), "Mayo (65.1%) is above 65%, and Brock (65.0%)"),
        ((0.9, 0.0), "Mayo (90.0%) is above 65%, and Brock (<0.1%)"),
        ((0.7, 0.2, 0.9, 0.1), "Mayo (70.0%) is above 65%, and Brock (20.0%)"),
    ],
)  # fmt: skip
def test_one_line_names_the_first_model_on_each_side_of_65_percent(risks, named):
    scores = dict(zip(("mayo", "brock", "herder", "pet-ct"), map(at, risks), strict=False))
    notes = (f"The models disagree: {named} is not",) if named else ()
    assert given(ct(3), scores=scores).notes == notes
