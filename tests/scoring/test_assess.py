"""The clinical policy, on whole patients."""

import datetime as dt

import pytest
from msgspec.structs import replace

from scoring import wording
from scoring.chart import Chart, Correction
from scoring.facts import recorded
from tests.scoring.cases import (
    BTS,
    FLEISCHNER,
    LUNG_RADS,
    NONE,
    PET,
    SMOKER,
    SPECIALIST,
    TODAY,
    WORK_UP,
    WORKED_UP,
    ct,
    nodule,
    nodules,
    optional,
    row,
    run,
    seen,
    since,
    step,
)  # fmt: skip

PART = {"composition": "part-solid"}
OLD_CANCER = {"cancer_extrathoracic": True, "years_since_cancer": 10}
SCREENING = {"setting": "screening"}


def test_the_example_of_the_contract():
    found = nodule(
        21, age=56, smoking="current", pack_years=42, spiculated=True, **PART,
        prior_long_axis_mm=17, days_since_prior=91.3,
    )  # fmt: skip
    advice = found.recommendation
    assert (found.headline, found.shown) == ("brock", ("brock", "lions-prey"))
    assert "cancer_history" in found.named("assumed")
    assert (advice.guideline, advice.category, advice.months) == (FLEISCHNER, None, None)
    assert (advice.actions, advice.due) == ((*WORK_UP, "mdt"), dt.date(2027, 2, 1))
    assert wording.nodule_name(found) == "21 mm part-solid RLL nodule"


def test_silence_is_assumed_only_where_clinicians_write_just_what_is_there():
    (found,) = run(Chart("p1", findings=(seen(0, 7),))).nodules
    assert found.named("unknown") == [
        "age", "lobe", "pack_years", "sex", "smoking", "years_since_quit"
    ]  # fmt: skip
    assert set(found.named("assumed")) >= {
        "cancer_history", "family_lung_cancer", "emphysema", "immunocompromised", "setting",
        "composition", "spiculated", "nodule_count", "mean_diameter_mm",
    }  # fmt: skip


def test_silence_of_a_source_that_was_not_all_read_is_unknown():
    chart = row(7)
    cut_short = replace(chart.findings[0], complete=False)
    result = run(replace(chart, findings=(cut_short,), unread=("conditions", "family")))
    assert not result.complete
    assert set(result.nodules[0].named("unknown")) >= {
        "cancer_history", "emphysema", "family_lung_cancer", "spiculated", "composition"
    }  # fmt: skip


def test_sources_that_contradict_give_unknown():
    found = nodule(7, cancer_history=False, cancer_extrathoracic=True)
    assert "cancer_history" in found.named("unknown")


def test_nothing_after_as_of_is_read():
    assert len(run(row(7), as_of=TODAY).nodules) == 1
    assert run(row(7), as_of=TODAY - dt.timedelta(days=1)).nodules == ()


@pytest.mark.parametrize(
    ("guideline", "values", "shown"),
    [
        (FLEISCHNER, {}, ("mayo", "lions-prey")), (BTS, {}, ("brock", "lions-prey")),
        (FLEISCHNER, SCREENING, ("brock", "lions-prey")),
        (FLEISCHNER, PART, ("brock", "lions-prey")),
        (FLEISCHNER, {"nodule_count": 2}, ("brock",)),
        (BTS, {"suv_max": 3}, ("herder", "lions-prey", "pet-ct")),
        (FLEISCHNER, PART | {"fdg_uptake": "faint"}, ("brock", "lions-prey")),
        (FLEISCHNER, {"cancer_history": True}, ("brock", "lions-prey")),
        (FLEISCHNER, {"size": 7.9}, ("mayo",)), (FLEISCHNER, {"size": 8}, ("mayo", "lions-prey")),
        (FLEISCHNER, {"size": (8, 10)}, ("mayo", "lions-prey")),
        (FLEISCHNER, {"size": 40}, ("lions-prey",)), (FLEISCHNER, {"size": 40.1}, ()),
    ],
)  # fmt: skip
def test_the_headline_and_the_models_beside_it(guideline, values, shown):
    assert nodule(guideline=guideline, **{"size": 12} | values).shown == shown


@pytest.mark.parametrize(
    ("companion", "headline"),
    [({"size": 5.9}, "mayo"), ({"size": 6}, "brock"), ({}, "brock"),
     ({"size": 9, "calcification": "benign"}, "mayo")],
)  # fmt: skip
def test_small_or_benign_companions_leave_a_nodule_solitary(companion, headline):
    first, _ = nodules(seen(0, 20, lobe="RUL"), seen(0, name="b", lobe="LLL", **companion))
    assert (first.headline, first.facts["nodule_count"].value) == (headline, 2)


def test_a_site_s_own_headline_never_lowers_the_advice():
    (found,) = run(row(30, age=80, lobe="RUL", spiculated=True), headline="lions-prey").nodules
    assert found.headline == "lions-prey"
    assert found.scores["lions-prey"].high < 0.65 < found.scores["mayo"].low
    assert found.recommendation.actions == ("biopsy", "resection")
    assert "disagree" in found.recommendation.notes[0]


def test_a_surgical_model_does_not_drive_a_small_nodule():
    found = nodule(5, **SMOKER, **OLD_CANCER, **since(5, 3))
    assert round(found.scores["lions-prey"].probability, 2) == 0.53
    assert step(found) == optional(9)


@pytest.mark.parametrize(
    ("values", "added"),
    [
        ({"size": 16.8}, False), ({"size": 16.9}, True),  # 65% lies between them
        ({"size": 20, "pack_years": None}, False),
        ({"size": 20, **since(20, 23)}, True), ({"size": 20, **since(20, 24)}, False),
        ({"size": 12, **since(10.1, 3)}, False), ({"size": 12, **since(10, 3)}, True),
        ({"size": 12, **since((10.1, 10.5), 3)}, False), ({"size": 20, **since(19, 3)}, True),
        ({"size": 20, "calcification": "benign"}, False),
    ],
)  # fmt: skip
def test_lions_prey_adds_the_tumour_board_above_65_percent(values, added):
    # By the paper's equation, this patient reaches 65% at 16.84 mm.
    found = nodule(**SMOKER | OLD_CANCER | {"age": 69, "pack_years": 49.8} | values)
    assert ("mdt" in found.recommendation.actions) is added


def test_the_tumour_board_is_added_to_the_next_screen_and_does_not_replace_it():
    stable = since(12, 12) | {"prior_category": "2"}
    found = nodule(12, **SMOKER | OLD_CANCER | SCREENING | stable | {"pack_years": 90})
    assert found.recommendation.actions == ("mdt", "screening-ct")


@pytest.mark.parametrize(
    ("size", "values", "fact"),
    [
        (7, {}, None), (7, {"smoking": None}, None), (5, {"smoking": None}, None),
        (7, {"age": None, "smoking": None}, "age"), (10, {"smoking": None}, "smoking"),
        (9, {}, "spiculated"), (12, PART, "solid_part_mm"), (None, {}, "long_axis_mm"),
        (12, PART | {"solid_part_mm": 3}, "lobulated"), ((4, 7), {}, "long_axis_mm"),
        (7, {"cancer_history": True}, "years_since_cancer"), ((1, 5.4), {}, None),
        (7, {"reported_change": "larger"}, "prior_long_axis_mm"),
        (None, {"calcification": "benign"}, None),
        (None, {"new": True, "cancer_active": True}, "long_axis_mm"),
        (None, {"new": True, "deceased": True}, None),
    ],
)  # fmt: skip
def test_it_asks_only_what_could_change_a_required_step(size, values, fact):
    question = nodule(size, **values).question
    assert (question and question.fact) == fact


def test_it_asks_the_date_of_a_cancer_that_keeps_herder_out():
    found = nodule(25, BTS, fdg_uptake="intense", cancer_extrathoracic=True, **SMOKER)
    assert (found.headline, found.question.fact) == ("brock", "years_since_cancer")


def test_where_nearly_everything_is_unknown_it_asks_for_the_size_first():
    cut_short = replace(seen(0, (1, 30)), complete=False)
    (found,) = run(Chart("p1", findings=(cut_short,), unread=("conditions", "family"))).nodules
    assert found.question.fact == "long_axis_mm"


def test_an_undated_cancer_follows_the_guideline_meanwhile():
    found = nodule(7, cancer_history=True)
    assert (step(found), found.recommendation.alternatives) == (ct(6, 12), ("specialist review",))


def test_while_answers_are_open_it_prefers_earlier_imaging_and_nothing_invasive():
    assert step(nodule(7, multiple=None)) == ct(3, 6)
    assert step(nodule(7, reported_change="larger")) == ct(3)
    assert step(nodule(8, reported_change="larger")) == PET
    found = nodule(22, spiculated=True, lobe="RUL", smoking=None)
    assert found.scores["mayo"].low < 0.65 < found.scores["mayo"].high
    assert (step(found), found.recommendation.alternatives) == (PET, ("biopsy or resection",))


def test_an_unknown_solid_part_is_no_larger_than_its_nodule():
    assert step(nodule(7, solid_part_mm=None, **PART)) == ct(3, 6)


def test_ground_glass_with_a_solid_part_is_part_solid():
    assert step(nodule(15, composition="ground-glass", solid_part_mm=9)) == WORKED_UP


@pytest.mark.parametrize("guideline", [FLEISCHNER, LUNG_RADS, BTS])
def test_what_no_guideline_covers(guideline):
    assert step(nodule(30.1, guideline)) == step(nodule(7, guideline, age=17)) == SPECIALIST
    assert step(nodule(30, guideline)) != SPECIALIST
    assert step(nodule(35, guideline, proven_benign=True)) != SPECIALIST
    assert step(nodule(20, guideline, lung_metastases=True)) == NONE
    assert step(nodule(20, guideline, deceased=True, reported_action="biopsy")) == NONE


@pytest.mark.parametrize("guideline", [FLEISCHNER, BTS])
def test_a_nodule_in_a_central_airway_is_not_discharged(guideline):
    assert step(nodule(4, guideline, airway="segmental")) == SPECIALIST


@pytest.mark.parametrize("guideline", [FLEISCHNER, LUNG_RADS, BTS])
def test_an_avid_nodule_is_not_left_to_wait_for_a_ct(guideline):
    assert nodule(7, guideline, suv_max=2.6).recommendation.actions == ("mdt", "ct")
    assert nodule(7, guideline, suv_max=2.5).recommendation.actions == ("ct",)


def test_two_stable_years_end_follow_up_even_if_avid_but_it_says_so():
    found = nodule(12, fdg_uptake="moderate", **since(12, 25))
    assert (step(found), found.recommendation.notes) == (NONE, ("The nodule is avid on PET",))


def test_the_most_suspicious_nodule_comes_first_and_need_not_be_the_largest():
    found = nodules(seen(0, 25, composition="ground-glass"), seen(0, 7, name="b", **since(4, 6)))
    assert [it.id for it in found] == ["b0", "a0"]


@pytest.mark.parametrize(
    ("size", "action", "months", "expected", "noted"),
    [
        (7, "ct", (6, 12), ct(6, 12), False), (7, "ct", 12, ct(6, 12), False),
        (7, "ct", None, ct(6, 12), False), (7, "ct", 3, ct(3), True),
        (7, "ct", 24, ct(6, 12), True), (7, "none", None, ct(6, 12), True),
        (7, "pet-ct", None, PET, True), (4, "ct", None, ct(0, 12), True),
        (4, "optional-ct", 12, optional(12), True), (4, "none", None, NONE, False),
        (20, "ct", 3, PET, True), (None, "ct", 6, ct(6), False),
    ],
)  # fmt: skip
def test_never_quietly_less_than_the_radiologist(size, action, months, expected, noted):
    found = nodule(size, reported_action=action, reported_months=months)
    assert (step(found), bool(found.recommendation.notes)) == (expected, noted)


def test_the_radiologist_s_pet_does_not_wait_for_our_ct():
    assert step(nodule(10, reported_action="pet-ct", **SCREENING)) == PET


@pytest.mark.parametrize(
    ("theirs", "category", "noted"), [("4A", "4A", True), ("3", "3", False), ("2", "3", True)]
)
def test_the_higher_category_stands_and_a_category_means_screening(theirs, category, noted):
    advice = nodule(7, reported_category=theirs).recommendation
    assert (advice.guideline, advice.category, bool(advice.notes)) == (LUNG_RADS, category, noted)


def test_the_verdict_on_an_exam_belongs_to_its_most_suspicious_nodule_only():
    verdict = {"reported_action": "biopsy"}
    exam = seen(90, 15, lobe="RUL", verdict=verdict), seen(90, 3, name="b", lobe="LLL")
    assert [step(it) for it in nodules(*exam)] == [(("biopsy",), None), NONE]
    rescanned = nodules(*exam, seen(0, 15, lobe="RUL"))
    assert [step(it) for it in rescanned] == [PET, NONE]
    assert nodules(*exam, seen(0, 3, lobe="LLL"))[0].recommendation.actions == ("biopsy",)


@pytest.mark.parametrize(
    ("size", "opens", "due"),
    [(7, dt.date(2027, 6, 23), dt.date(2027, 12, 23)), (4, None, None),
     (20, dt.date(2026, 12, 23), dt.date(2027, 1, 22))],
)  # fmt: skip
def test_a_step_is_due_from_the_date_of_the_scan(size, opens, due):
    advice = nodule(size, days_ago=10).recommendation
    assert (advice.opens, advice.due) == (opens, due)


def test_an_old_scan_with_unfinished_follow_up_asks_for_a_ct_now_without_a_probability():
    assert step(nodule(20, days_ago=730)) == PET
    found = nodule(20, days_ago=731)
    assert (step(found), found.headline) == ((("ct",), (0, 0)), None)
    assert {it.high for it in found.scores.values()} == {None}
    assert step(nodule(4, days_ago=731, emphysema=True)) == optional(12)


def test_a_correction_beats_the_chart():
    corrections = [Correction("age", recorded(30))]
    assert step(nodules(seen(0, 7), corrections=corrections)[0]) == SPECIALIST


@pytest.mark.parametrize("finding", ["a0", "text0"])
def test_a_corrected_size_replaces_every_size_of_either_source(finding):
    (found,) = nodules(
        seen(0, 21, mean_diameter_mm=20, volume_mm3=4000),
        seen(0, 21, name="text", origin="text"),
        corrections=[Correction("long_axis_mm", recorded(7), (finding,))],
    )
    assert step(found) == ct(6, 12)
    assert "volume_mm3" not in found.facts
