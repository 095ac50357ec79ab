"""The same nodule in several descriptions and over time."""

import pytest

from scoring.facts import ends_of
from tests.scoring.cases import (
    BTS,
    FLEISCHNER,
    LUNG_RADS,
    NONE,
    PET,
    WORKED_UP,
    ct,
    nodule,
    nodules,
    seen,
    since,
    step,
)  # fmt: skip


def rul(days_ago, size=None, **values):
    return seen(days_ago, size, lobe="RUL", **values)


def growth(found):
    return {it.id: ends_of(it.facts.get("growth_mm")) for it in found}


def test_a_tracking_identifier_beats_size():
    found = nodules(
        rul(90, 6, tracking=("x",)), rul(90, 9, name="b", tracking=("y",)),
        rul(0, 9, tracking=("x",)), rul(0, 6, name="b", tracking=("y",)),
    )  # fmt: skip
    assert growth(found) == {"a90": (3, 3), "b90": (0, 0)}


def test_the_only_one_in_its_lobe_keeps_its_first_id():
    (found,) = nodules(rul(400, 5), rul(90, 6), rul(0, 12))
    assert (found.id, found.findings) == ("a400", ("a400", "a90", "a0"))
    assert [it.long_axis_mm for it in found.series] == [5, 6, 12]
    assert growth([found]) == {"a400": (7, 7)}


@pytest.mark.parametrize(
    ("earlier", "later", "count"),
    [
        ({}, {"lobe": "RLL"}, 2), ({"lobe": "LUL"}, {"lobe": "lingula"}, 1),
        ({}, {"lobe": None}, 1),
        ({}, {"new": True}, 2), ({"composition": "solid"}, {"composition": "ground-glass"}, 2),
        ({}, {"size": 14, "prior_long_axis_mm": 12}, 2),
        ({"tracking": ("x",)}, {"tracking": ("y",)}, 2),
    ],
)  # fmt: skip
def test_what_tells_two_nodules_apart(earlier, later, count):
    usual = {"size": 7, "lobe": "RUL"}
    assert len(nodules(seen(90, **usual | earlier), seen(0, **usual | later))) == count


def test_size_pairs_several_in_one_lobe():
    found = nodules(rul(90, 4), rul(90, 12, name="b"), rul(0, 13), rul(0, 4, name="b"))
    assert growth(found) == {"a90": (0, 0), "b90": (1, 1)}


def test_the_report_s_own_comparison_beats_size():
    found = nodules(
        rul(90, 6), rul(90, 9, name="b"),
        rul(0, 10, prior_long_axis_mm=6), rul(0, 7, name="b", prior_long_axis_mm=9),
    )  # fmt: skip
    assert growth(found) == {"a90": (4, 4), "b90": (0, 0)}


def test_an_ambiguous_match_gives_unknown_growth_and_asks():
    found = nodules(rul(90, 6), rul(90, 9, name="b"), rul(0, 9), rul(0, 12, name="b"))
    assert growth(found) == {"a90": (0, 3), "b90": (3, 6)}
    unsure = next(it for it in found if it.id == "a90")
    assert (step(unsure), unsure.question.fact) == (PET, "prior_long_axis_mm")


def test_an_ambiguous_match_does_not_forget_spiculation():
    found = nodules(rul(180, 10, spiculated=True), rul(180, 9, name="b"), rul(90, 10), rul(0, 10))
    assert "spiculated" in next(it for it in found if "a0" in it.findings).named("unknown")


def test_an_ambiguous_mention_erases_no_size():
    found = nodules(rul(90, 15), rul(90, 7, name="b"), rul(0, reported_change="unchanged"))
    assert [it.facts["long_axis_mm"].value for it in found] == [15, 7]


@pytest.mark.parametrize("days_ago", [0, 30])
def test_uptake_joins_the_nodule_of_the_ct(days_ago):
    (found,) = nodules(
        rul(30, 15, spiculated=True), rul(days_ago, name="pet", origin="text", suv_max=8)
    )
    assert (found.headline, found.facts["long_axis_mm"].value) == ("herder", 15)
    assert found.facts["spiculated"].value


@pytest.mark.parametrize("days_ago", [0, 30])
def test_uptake_that_fits_two_nodules_is_neither_guessed_nor_lost(days_ago):
    pet = rul(days_ago, name="pet", origin="text", suv_max=8)
    found = {it.id: it for it in nodules(rul(30, 7), rul(30, 6, name="b"), pet)}
    assert found[pet.id].recommendation.actions == ("mdt",)
    assert "suv_max" not in found["a30"].facts | found["b30"].facts


def test_the_radiologist_s_category_stands_through_a_pet():
    (found,) = nodules(rul(30, 10, reported_category="4X"), rul(0, suv_max=1))
    assert found.recommendation.category == "4X"


@pytest.mark.parametrize(
    "later",
    [
        seen(0, 3, name="b", lobe="LLL"), rul(0), rul(0, resolved=True, partial_scan=True),
        rul(0, 4, resolved=True), rul(0, calcification="benign"),
        rul(0, (1, 4), origin="text", nodule_count=(2, 10)), rul(None, 4),
    ],
)  # fmt: skip
def test_a_later_exam_that_is_not_about_the_nodule_leaves_it_open(later):
    first = nodules(rul(200, 15), later)[0]
    assert (first.id, step(first), first.scanned) == ("a200", PET, rul(200).at.date())


def test_a_resolved_nodule_needs_nothing_and_a_later_one_is_another():
    gone = rul(400, 15), rul(200, resolved=True)
    (found,) = nodules(*gone)
    assert (step(found), found.headline) == (NONE, None)
    assert [it.id for it in nodules(*gone, rul(0, 15))] == ["a0", "a400"]


def test_resolution_that_fits_two_nodules_resolves_neither():
    found = nodules(rul(90, 7), rul(90, 7, name="b"), rul(0, resolved=True))
    assert [step(it) for it in found] == [ct(3, 6), ct(3, 6)]


@pytest.mark.parametrize("days_ago", [0, 400])
@pytest.mark.parametrize("sign", [{"calcification": "benign"}, {"fat": True}])
def test_a_granuloma_does_not_make_its_neighbour_benign(days_ago, sign):
    found = nodules(rul(days_ago, 3, name="b", origin="text", **sign), rul(0, 15))
    assert [step(it) for it in found] == [PET, NONE]


@pytest.mark.parametrize(
    "sign", [{"calcification": "benign"}, {"proven_benign": True}, {"fdg_uptake": "absent"}]
)
def test_reassurance_lapses_when_the_nodule_grows(sign):
    first = rul(400, 10, tracking=("x",), **sign)
    assert step(nodules(first, rul(0, 12, tracking=("x",)))[0]) == WORKED_UP
    assert sign.keys() <= set(nodules(first, rul(0, 11.9, tracking=("x",)))[0].named("recorded"))


def test_coded_beats_text_which_only_fills_gaps():
    text = rul(0, 13, name="text", origin="text", short_axis_mm=9, spiculated=True)
    (found,) = nodules(text, rul(0, 12))
    assert (found.id, found.from_text) == ("a0", False)
    assert (found.facts["mean_diameter_mm"].value, found.facts["spiculated"].value) == (12, True)
    assert nodules(text)[0].from_text


def test_a_mention_counts_only_where_nothing_is_described():
    mention = seen(30, name="problem", origin="mention")
    assert [it.question.fact for it in nodules(mention)] == ["long_axis_mm"]
    assert [it.id for it in nodules(mention, rul(0, 7))] == ["a0"]


def test_a_group_of_small_nodules_beside_a_dominant_one():
    def exam(days_ago, size):
        group = seen(days_ago, (1, 4), name="group", origin="text", nodule_count=(2, 10))
        return rul(days_ago, size, origin="text"), group

    dominant, group = nodules(*exam(90, 12), *exam(0, 15))
    assert (dominant.id, dominant.headline, step(dominant)) == ("a90", "mayo", WORKED_UP)
    assert dominant.facts["nodule_count"].within == (3, 11)
    assert (group.id, step(group)) == ("group90", NONE)


def test_a_screened_nodule_stays_under_lung_rads():
    (found,) = nodules(rul(90, 9, setting="screening"), rul(0, 9, setting="incidental"))
    assert found.recommendation.guideline == LUNG_RADS


@pytest.mark.parametrize("guideline", [FLEISCHNER, BTS, LUNG_RADS])
@pytest.mark.parametrize("before", ["ground-glass", "part-solid"])
def test_a_subsolid_nodule_that_turns_solid_is_not_stable(guideline, before):
    scans = rul(800, 10, composition=before), rul(0, 10, composition="solid")
    assert "biopsy" in nodules(*scans, guideline=guideline)[0].recommendation.actions


def test_an_unchanged_part_solid_nodule_keeps_its_solid_part():
    first = rul(91, 12, composition="part-solid", solid_part_mm=3)
    assert step(nodules(first, rul(0, 12, reported_change="unchanged"))[0]) == ct(12)


def test_growth_of_the_solid_part_needs_no_other_earlier_size():
    found = nodule(12, composition="part-solid", solid_part_mm=5, prior_solid_part_mm=2)
    assert step(found) == WORKED_UP


def test_unchanged_proves_a_duration_only_with_a_date():
    assert step(nodule(15, reported_change="unchanged")) == PET
    assert step(nodule(15, prior_long_axis_mm=15)) == PET
    assert step(nodule(15, reported_change="unchanged", days_since_prior=800)) == NONE
    assert step(nodules(rul(800, 15), rul(0, reported_change="unchanged"))[0]) == NONE


def test_an_undated_scan_proves_no_growth():
    (found,) = nodules(rul(None, 9, tracking=("x",)), rul(0, 14, tracking=("x",)))
    assert (ends_of(found.facts["growth_mm"]), step(found)) == ((0, 5), PET)


def test_an_undated_row_keeps_its_interval():
    found = nodule(21, days_ago=None, prior_long_axis_mm=17, days_since_prior=91.3)
    assert found.facts["growth_mm_per_3_months"].value == 4


def test_like_sizes_are_compared():
    by_volume = nodule(11, volume_mm3=250, prior_volume_mm3=250, days_since_prior=90)
    by_long_axis = nodule(12, prior_short_axis_mm=6, **since(12, 3))
    assert by_volume.facts["growth_mm"].value == by_long_axis.facts["growth_mm"].value == 0


@pytest.mark.parametrize(
    ("earlier", "rate"),
    [
        ([(41, 10)], None), ([(42, 10)], 2 * 91.3 / 42), ([(90, 14)], 0),
        ([(365, 5), (100, 11), (45, 12)], 91.3 / 100),
    ],
)  # fmt: skip
def test_the_rate_is_taken_against_the_ct_nearest_to_three_months_back(earlier, rate):
    (found,) = nodules(*(rul(*scan) for scan in earlier), rul(0, 12))
    fact = found.facts.get("growth_mm_per_3_months")
    assert (fact and fact.value) == pytest.approx(rate)


def test_many_nodules_over_many_exams_are_not_doubled():
    lobes = ("RUL", "RML", "RLL", "LUL", "LLL")
    findings = [
        seen(90 * exam, 3 + number % 7, name=f"n{number}-", lobe=lobes[number % 5])
        for exam in range(20)
        for number in range(30)
    ]
    assert [len(it.findings) for it in nodules(*findings)] == [20] * 30


def test_a_report_that_is_copied_forward_does_not_double_a_new_nodule():
    assert len(nodules(rul(90, 7, new=True), rul(0, 7, new=True))) == 1


def test_a_size_that_only_the_text_gives_is_not_lost_among_unsized_coded_nodules():
    found = nodules(rul(0), rul(0, name="b"), rul(0, 14, name="c", origin="text"))
    assert (14, 14) in [ends_of(it.facts["long_axis_mm"]) for it in found]


def test_spiculation_of_one_of_two_alike_nodules_is_unknown_in_both():
    found = nodules(
        rul(0, 9), rul(0, 10, name="b"), rul(0, 9.5, name="c", origin="text", spiculated=True)
    )
    assert [it.facts["spiculated"].state for it in found] == ["unknown", "unknown"]


def test_an_unknown_earlier_size_gives_lions_prey_a_range():
    patient = {"age": 60, "smoking": "never", "lobe": "RUL"}
    score = nodule(12, prior_long_axis_mm=None, days_since_prior=90, **patient).scores["lions-prey"]
    assert score.probability is None
    assert score.low < score.high


def test_an_unknown_count_does_not_make_a_nodule_solitary():
    assert nodule(12, nodule_count=None).facts["solitary"].state == "unknown"
