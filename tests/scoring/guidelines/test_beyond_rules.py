"""Cases that a guideline's table or a model's formula would get wrong if applied blindly."""

import pytest

from scoring import wording
from tests.scoring.cases import (
    BTS,
    FLEISCHNER,
    NONE,
    PET,
    SMOKER,
    SPECIALIST,
    ct,
    nodule,
    since,
    step,
)


@pytest.mark.parametrize("guideline", [FLEISCHNER, BTS])
@pytest.mark.parametrize("count", [40, (30, 60)])
def test_many_nodules_do_not_talk_the_advice_down(guideline, count):
    facts = {"spiculated": True, "solitary": False, "multiple": True}
    many = nodule(25, guideline, nodule_count=count, **facts)
    ten = nodule(25, guideline, nodule_count=10, **facts)
    assert many.scores["brock"].low < 0.05
    assert step(many) == step(ten) == PET
    assert any("only 10 nodules" in it for it in many.recommendation.notes)
    assert not ten.recommendation.notes


def test_lung_rads_stops_at_a_diagnosis_of_lung_cancer():
    facts = {"setting": "screening", "cancer_lung": True, "reported_category": "3"}
    recent = nodule(7, years_since_cancer=1, **facts)
    assert (step(recent), recent.recommendation.category) == (SPECIALIST, None)
    assert nodule(7, years_since_cancer=1, fat=True, **facts).recommendation.category
    assert nodule(7, setting="screening", cancer_active=True).recommendation.category == "3"
    assert nodule(7, years_since_cancer=9, **facts).recommendation.category == "3"


@pytest.mark.parametrize("guideline", [FLEISCHNER, BTS])
def test_adenopathy_is_named(guideline):
    assert "adenopathy" in nodule(4, guideline, adenopathy=True).recommendation.notes[0]
    assert not nodule(4, guideline, adenopathy=False).recommendation.notes


@pytest.mark.parametrize("guideline", [FLEISCHNER, BTS])
@pytest.mark.parametrize(
    "more",
    [{"solid_part_mm": 9}, {"new": True}, {"spiculated": True}, since(18, 6), {"suv_max": 9}],
)
def test_only_a_plain_thin_walled_cyst_needs_nothing(guideline, more):
    assert step(nodule(20, guideline, cyst="thin-walled")) == NONE
    assert step(nodule(20, guideline, cyst="thin-walled", **more)) != NONE
    assert step(nodule(20, guideline, cyst="thick-walled")) != NONE


def test_a_count_that_may_be_above_ten_is_capped_at_its_upper_end():
    facts = {"solitary": False, "multiple": True}
    upto_ten = nodule(25, nodule_count=(2, 10), **facts).scores["brock"]
    (note,) = nodule(25, nodule_count=(2, 40), **facts).recommendation.notes
    assert wording.risk(upto_ten) in note


@pytest.mark.parametrize("outside", [{"cancer_active": True}, {"age": 25}])
def test_that_it_may_be_benign_does_not_discharge_a_case_outside_the_guideline(outside):
    assert step(nodule(12, calcification=None, **outside)) == SPECIALIST
    assert step(nodule(12, calcification="benign", **outside)) == NONE


def test_a_doubtful_lesion_gets_the_ct_that_its_radiologist_asked_for():
    asked = {"reported_action": "ct", "reported_months": 3}
    assert step(nodule((0.5, 14), **SMOKER | asked)) == ct(3)
    assert step(nodule((0.5, 14), **SMOKER)) == step(nodule(14, **SMOKER | asked)) == PET


def test_the_radiologists_tumour_board_stands_beside_our_work_up():
    assert nodule(14, reported_action="mdt").recommendation.actions == ("pet-ct", "mdt")
