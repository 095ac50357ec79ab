"""The ACR's Lung-RADS v2022 table and notes."""

import pytest

from scoring.guidelines.lung_rads import classify
from tests.scoring.cases import MONTH, case, ct, nodule, nodules, seen, since, step

GLASS, NEW = {"composition": "ground-glass"}, {"new": True}
SPICULATED, JUXTA = {"spiculated": True}, {"perifissural": True}
THICK, LOCULES = {"cyst": "thick-walled"}, {"cyst": "multilocular"}
CENTRAL = {"airway": "segmental"}


def part(solid_mm):
    return {"composition": "part-solid", "solid_part_mm": solid_mm}


def was(size, months, category):
    return since(size, months) | {"prior_category": category}


def screened(size, **values):
    return nodule(size, setting="screening", **values)


@pytest.mark.parametrize(
    ("size", "values", "category"),
    [
        (5.9, {}, "2"), (5.95, {}, "3"), (7.9, {}, "3"), (8, {}, "4A"), (14.9, {}, "4A"),
        (15, {}, "4B"), (9, {"short_axis_mm": 6.8}, "3"),
        *((None, {"volume_mm3": volume}, category) for volume, category in (
            (112, "2"), (113, "3"), (267, "3"), (268, "4A"), (1766, "4A"), (1767, "4B"))),
        (3.9, NEW, "2"), (4, NEW, "3"), (5.9, NEW, "3"), (6, NEW, "4A"), (7.9, NEW, "4A"),
        (8, NEW, "4B"), (None, NEW | {"volume_mm3": 33}, "2"),
        (None, NEW | {"volume_mm3": 34}, "3"),
        (5.9, part(2), "2"), (6, part(2), "3"), (12, part(5.9), "3"), (12, part(6), "4A"),
        (12, part(7.9), "4A"), (12, part(8), "4B"),
        (5.9, NEW | part(2), "3"), (6, NEW | part(3.9), "4A"), (10, NEW | part(4), "4B"),
        (29.9, GLASS, "2"), (30, GLASS, "3"), (29.9, GLASS | NEW, "2"), (35, GLASS | NEW, "3"),
        (9.9, JUXTA, "2"), (9.9, JUXTA | NEW, "2"), (10, JUXTA, "4A"),
        (12, {"calcification": "benign"}, "1"), (12, {"fat": True}, "1"),
        (20, {"proven_benign": True}, "2"),
        (5, SPICULATED, "2"), (6, SPICULATED, "4X"), (8, SPICULATED, "4X"),
        (15, {"adenopathy": True}, "4X"), (4, {"significant_finding": True}, "2S"),
        (None, {"airway": "subsegmental"}, "2"), (None, CENTRAL, "4A"),
        (5, CENTRAL | since(5, 1.9), "4A"), (5, CENTRAL | since(5, 2.1), "4B"),
        (7, CENTRAL | since(5, 1), "4B"),
        (12, {"cyst": "thin-walled"}, None), (12, THICK, "4A"), (12, LOCULES, "4A"),
        (12, THICK | {"cyst_growth": "cystic"}, "3"), (12, THICK | {"cyst_growth": "wall"}, "4B"),
        (12, LOCULES | {"cyst_growth": "locules"}, "4B"), (12, LOCULES | since(10, 12), "4B"),
        (12, THICK | was(12, 3, "4A"), "3"),
        # Growth is more than 1.5 mm within a year.
        (5.5, was(4, 12, "2"), "2"), (5.6, was(4, 12, "2"), "4A"), (7.9, was(6, 6, "3"), "4A"),
        (8, was(6, 6, "3"), "4B"), (8.3, was(6.8, 12, "2"), "4A"), (6.1, was(5.9, 12, "2"), "3"),
        (5.6, was(4, 12.9, "2"), "4A"), (5.6, was(4, 13.1, "2"), "2"),
        (12, part(3.9) | since(12, 6) | {"prior_solid_part_mm": 2}, "4A"),
        (12, part(4) | since(12, 6) | {"prior_solid_part_mm": 2}, "4B"),
        (12, part(4) | since(12, 6) | {"prior_solid_part_mm": 2.5}, "2"),
        (20, GLASS | since(15, 12), "2"), (32, GLASS | since(28, 12), "3"),
        (32, GLASS | since(30, 24), "2"), (32, GLASS | since(16, 12), "4X"),
        (32, GLASS | since(16.1, 12), "3"),
        # Stepped management.
        (7, since(7, 5.1), "2"), (7, since(7, 4.9), "3"), (10, since(10, 2.1), "3"),
        (10, since(10, 1.9), "4A"), (10, was(10, 6, "3"), "2"), (10, was(10, 12, "2"), "2"),
        (16, since(16, 12), "4B"), (10, since(16, 3), "4A"), (14.5, since(16, 3), "4B"),
        (10, was(10, 2, "0"), "4A"),
    ],
)  # fmt: skip
def test_category(size, values, category):
    assert screened(size, **values).recommendation.category == category


@pytest.mark.parametrize(
    ("size", "values", "expected"),
    [
        (4, {"reported_category": "0"}, ct(1, 3)), (4, {}, (("screening-ct",), (12, 12))),
        (4, {"fat": True}, (("screening-ct",), (12, 12))), (6, {}, ct(6)), (7.9, NEW, ct(3)),
        (8, {}, (("ct", "pet-ct"), (3, 3))), (8, {"fdg_uptake": "faint"}, ct(3)),
        (12, part(7.9), ct(3)), (12, part(8), (("pet-ct", "biopsy", "ct", "specialist"), (0, 1))),
        (7, SPICULATED, (("specialist", "ct", "biopsy"), (0, 1))),
        (15, {"fdg_uptake": "intense"}, (("biopsy", "specialist"), None)),
        (5, CENTRAL | since(5, 3), (("specialist", "biopsy"), None)),
    ],
)  # fmt: skip
def test_management(size, values, expected):
    assert step(screened(size, **values)) == expected


def categories(*sizes_by_month):
    """The category after each scan."""

    def after(count):
        now = sizes_by_month[count][0]
        scans = [
            seen((now - month) * MONTH, size, lobe="RLL", setting="screening")
            for month, size in sizes_by_month[: count + 1]
        ]
        return nodules(*scans)[0].recommendation.category

    return [after(count) for count in range(len(sizes_by_month))]


def test_a_stable_nodule_steps_down_one_category_at_a_time():
    assert categories((0, 10), (3, 10), (9, 10), (21, 10)) == ["4A", "3", "2", "2"]


@pytest.mark.parametrize("grown", [6, 12])
def test_growth_counts_once_and_then_steps_down(grown):
    later = [(grown + months, 5.8) for months in (0, 3, 9, 21)]
    assert categories((0, 4), *later) == ["2", "4A", "3", "2", "2"]


def test_a_4b_that_goes_on_creeping_does_not_step_down():
    assert categories((0, 6), (6, 9), (21, 9.5)) == ["3", "4B", "4B"]


def test_slow_growth_is_flagged_and_not_called_stable():
    assert "slowly" in screened(5.8, **since(4, 24)).recommendation.rule


def test_a_category_that_depends_on_an_unknown_is_unknown():
    found = screened(12, composition="part-solid")
    assert found.recommendation.category is None
    assert "biopsy" not in found.recommendation.actions
    assert found.question.fact == "solid_part_mm"


def test_an_earlier_category_that_is_unknown_supports_no_biopsy():
    usual = {"lobe": "RLL", "setting": "screening", "composition": "part-solid"}
    (found,) = nodules(seen(180, 12, **usual), seen(0, 12, solid_part_mm=3, **usual))
    assert found.facts["prior_category"].within == ("3", "4A", "4B")
    assert "biopsy" not in found.recommendation.actions


def test_the_radiologist_settles_a_category_that_we_cannot():
    found = screened(12, composition="part-solid", reported_category="3")
    assert (found.recommendation.category, step(found)) == ("3", ct(6))


@pytest.mark.parametrize(
    ("size", "values", "category"),
    [
        # Sizes are taken to 0.1 mm.
        (12, part(5.95), "4A"), (10, NEW | part(3.95), "4B"), (9.95, JUXTA, "4A"),
        # 1.5 mm is not growth.
        (6.5, CENTRAL | since(5, 1), "4A"), (6.6, CENTRAL | since(5, 1), "4B"),
        (11.5, LOCULES | since(10, 1), "4A"), (11.6, LOCULES | since(10, 1), "4B"),
        (9.5, was(8, 24, "2"), "2"), (9.6, was(8, 24, "2"), "4A"),
        # The juxtapleural row is for a nodule at baseline or new, not for one that grows.
        (8.5, JUXTA | was(7, 24, "2"), "2"), (9, JUXTA | was(7, 24, "2"), "4A"),
        # Only what is known to be stable steps down.
        (14, THICK | was(12, 3, "4A"), "4A"),
        (12, THICK | was(12, 3, "4A") | {"cyst_growth": "locules"}, "4A"),
        (10, {"prior_category": "4A", "days_since_prior": 92}, "4A"),
        (10, {"prior_category": "4A", "days_since_prior": 92, "reported_change": "unchanged"}, "3"),
        (10, {"prior_category": "2", "reported_change": "unchanged"}, "4A"),
    ],
)  # fmt: skip
def test_category_at_the_edges_of_the_notes(size, values, category):
    assert screened(size, **values).recommendation.category == category


@pytest.mark.parametrize(
    ("values", "category"),
    [({"growth_mm": 0, "prior_category": "4A"}, "3"), (CENTRAL, "4B")],
)
def test_a_scan_exactly_a_month_early_counts_as_the_one_at_3_months(values, category):
    assert classify(case(10, days_since_prior=2 * MONTH, **values))[0] == category


@pytest.mark.parametrize(
    ("size", "values", "offered"),
    [
        (12, part(7.94), False), (12, part(7.95), True), (12, THICK, False), (12, CENTRAL, False),
        (30, GLASS | SPICULATED, False),
    ],
)  # fmt: skip
def test_pet_needs_8_mm_that_are_solid(size, values, offered):
    assert ("pet-ct" in screened(size, **values).recommendation.actions) is offered


def test_fast_growth_around_a_stable_solid_part_is_not_called_slow():
    rule = screened(20, **part(3), **since(12, 6), prior_solid_part_mm=3).recommendation.rule
    assert "growing outside its solid part" in rule


@pytest.mark.parametrize(("earlier", "category"), [({}, "4A"), ({"prior_solid_part_mm": 3}, "3")])
def test_growth_has_stopped_only_if_the_solid_part_was_measured_last_time(earlier, category):
    grew = {"growth_mm": 2, "growth_mm_in_year": 2, "prior_mean_diameter_mm": 12}
    assert classify(case(12, **part(3), **was(12, 3, "4A"), **grew, **earlier))[0] == category
