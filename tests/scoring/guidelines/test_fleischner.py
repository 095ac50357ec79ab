"""MacMahon et al., Radiology 2017;284:228, with the bands of Gould et al., Chest 2013;143:e93S."""

import pytest

from tests.scoring.cases import (
    FLEISCHNER,
    NONE,
    PET,
    SAMPLED,
    SPECIALIST,
    WORKED_UP,
    advice,
    ct,
    nodule,
    optional,
    since,
    step,
)  # fmt: skip

HIGH, SEVERAL = {"emphysema": True}, {"nodule_count": 3}
GLASS, PART = {"composition": "ground-glass"}, {"composition": "part-solid"}
BIOPSY = ("biopsy",), None


def part(solid_mm):
    return PART | {"solid_part_mm": solid_mm}


@pytest.mark.parametrize(
    ("size", "values", "expected"),
    [
        (5.4, {}, NONE), (5.5, {}, ct(6, 12)), (8.4, {}, ct(6, 12)), (8.5, {}, ct(3)),
        (6, {"short_axis_mm": 4}, NONE), (7, {"short_axis_mm": 4}, ct(6, 12)),
        (5.4, HIGH, optional(12)), (6, HIGH, ct(6, 12)),
        (5.4, SEVERAL, NONE), (6, SEVERAL, ct(3, 6)),
        (5.4, SEVERAL | HIGH, optional(12)), (8, SEVERAL | HIGH, ct(3, 6)),
        (20, SEVERAL | HIGH, PET),
        (None, {"volume_mm3": 99}, NONE), (None, {"volume_mm3": 100}, ct(6, 12)),
        (None, {"volume_mm3": 250}, ct(6, 12)), (None, {"volume_mm3": 251}, ct(3)),
        (5.4, GLASS | HIGH, NONE), (5.5, GLASS, ct(6, 12)), (25, GLASS, ct(6, 12)),
        (5, GLASS | {"spiculated": True}, optional(24)),
        (5, GLASS | {"vacuole": True}, optional(24)),
        (5, GLASS | SEVERAL, ct(3, 6)), (7, GLASS | SEVERAL, ct(3, 6)),
        (None, GLASS | {"volume_mm3": 100}, ct(6, 12)),
        (5.4, PART, NONE), (5, PART | SEVERAL, ct(3, 6)), (6, part(2), ct(3, 6)),
        (12, part(6), ct(3, 6)), (12, part(8.4), ct(3, 6)), (12, part(8.5), WORKED_UP),
        (12, part(3) | {"lobulated": True}, WORKED_UP), (12, part(3) | {"vacuole": True}, ct(3, 6)),
        (12, part(3) | {"cyst": "multilocular"}, WORKED_UP),
        (12, {"calcification": "benign"}, NONE), (7, {"calcification": "other"}, ct(6, 12)),
        (12, {"fat": True}, NONE), (12, {"proven_benign": True}, NONE),
        (9.9, {"perifissural": True}, NONE), (10, {"perifissural": True}, ct(3)),
        (7, {"perifissural": True, "spiculated": True}, ct(6, 12)),
        (7, {"perifissural": True, "cancer_history": True, "years_since_cancer": 9},
         optional(6, 12)),
        (5, HIGH | {"partial_scan": True}, NONE), (6, {"partial_scan": True}, ct(3, 12)),
        (9, {"partial_scan": True}, ct(0, 1)),
        (7, {"age": 35}, ct(6, 12)), (7, {"age": 34}, SPECIALIST),
        (7, {"cancer_active": True}, SPECIALIST), (7, {"immunocompromised": True}, SPECIALIST),
    ],
)  # fmt: skip
def test_a_first_scan(size, values, expected):
    assert step(nodule(size, **values)) == expected


@pytest.mark.parametrize(
    ("values", "high"),
    [
        ({"age": 90, "lobe": "RUL"}, False), ({"family_cancer": True}, False),
        *(({name: True}, True) for name in (
            "spiculated", "emphysema", "fibrosis", "family_lung_cancer", "carcinogen_exposure")),
        ({"smoking": "current", "pack_years": 30}, True),
        ({"smoking": "current", "pack_years": 29.9}, False),
        ({"smoking": "former", "pack_years": 30, "years_since_quit": 15}, True),
        ({"smoking": "former", "pack_years": 30, "years_since_quit": 15.1}, False),
    ],
)  # fmt: skip
def test_risk_factors(values, high):
    assert step(nodule(5, **values)) == (optional(12) if high else NONE)


@pytest.mark.parametrize(
    ("size", "months", "values", "expected"),
    [
        (7, 2, {}, ct(4, 10)), (7, 4.9, {}, ct(1, 7)), (7, 5.1, {}, optional(13, 19)),
        (7, 6, HIGH, ct(12, 18)), (7, 16.9, HIGH, ct(1, 7)), (7, 17.1, HIGH, NONE),
        (7, 3, SEVERAL, optional(15, 21)), (7, 3, SEVERAL | HIGH, ct(15, 21)), (5, 12, HIGH, NONE),
        (9, 3, {}, ct(6, 9)), (9, 12, {}, ct(6, 12)), (9, 18, {}, NONE),
        (7, 6, {"partial_scan": True}, optional(12, 18)),
        (8, 3, GLASS, ct(3, 9)), (8, 6, GLASS, ct(24)), (8, 48, GLASS, ct(12)),
        (8, 58.9, GLASS, ct(1)), (8, 59.1, GLASS, NONE),
        (5, 3, GLASS | SEVERAL, optional(21)), (5, 24, GLASS | SEVERAL, optional(24)),
        (5, 48, GLASS | SEVERAL, NONE),
        (9, 3, part(5.4), ct(12)), (9, 60, part(5), NONE),
        (9, 1.9, part(5.5), ct(1, 4)), (9, 2.1, part(5.5), WORKED_UP),
    ],
)  # fmt: skip
def test_an_unchanged_nodule_moves_through_its_schedule(size, months, values, expected):
    assert step(nodule(size, **since(size, months), **values)) == expected


@pytest.mark.parametrize(
    ("size", "before", "values", "expected"),
    [
        (7, 5.1, {}, optional(6, 12)), (7, 5, {}, WORKED_UP), (8.2, 6.2, {}, WORKED_UP),
        (7, 10, {}, optional(6, 12)), (12, 9, {"fdg_uptake": "absent"}, SAMPLED),
        (12, 10.1, GLASS, ct(24)), (12, 10, GLASS, (("resection",), None)),
        (5, 3, GLASS, (("ct", "resection"), (6, 12))), (12, 10, part(3), WORKED_UP),
        (12, 12, part(5) | {"prior_solid_part_mm": 3}, WORKED_UP),
        (12, 12, part(5) | {"prior_solid_part_mm": 3.1}, ct(12)),
        (12, 12, part(1) | {"prior_solid_part_mm": 0}, WORKED_UP),
    ],
)  # fmt: skip
def test_growth_over_a_year(size, before, values, expected):
    assert step(nodule(size, **since(before, 12), **values)) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"risk": 0.049}, ct(3)), ({"risk": 0.05}, PET), ({"risk": 0.65}, PET),
        ({"risk": 0.651}, SAMPLED), ({}, PET),
        ({"risk": 0.299, "fdg_uptake": "faint"}, ct(3)),
        ({"risk": 0.01, "fdg_uptake": "absent"}, ct(3)),
        ({"risk": 0.3, "fdg_uptake": "faint"}, BIOPSY), ({"fdg_uptake": "absent"}, BIOPSY),
        ({"risk": 0.1, "fdg_uptake": "moderate"}, BIOPSY),
        ({"risk": 0.7, "fdg_uptake": "intense"}, SAMPLED),
        ({"risk": 0.9, "days_followed": 729}, SAMPLED), ({"risk": 0.9, "days_followed": 730}, NONE),
        ({"risk": 0.01, "days_followed": 900, "growth_mm": 2}, WORKED_UP),
    ],
)  # fmt: skip
def test_the_accp_bands(values, expected):
    assert advice(FLEISCHNER, 12, **values) == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"volume_mm3": 124, "prior_volume_mm3": 100}, NONE),
        ({"volume_mm3": 125, "prior_volume_mm3": 100}, ct(12)),
        ({"reported_change": "larger"}, ct(12)),
    ],
)
def test_a_nodule_that_creeps_is_not_discharged_as_stable(values, expected):
    assert step(nodule(7, **since(6, 25), **values)) == expected


LARGER, NODE = {"reported_change": "larger"}, {"perifissural": True}


@pytest.mark.parametrize(
    ("size", "values", "expected"),
    [
        (7, LARGER, ct(12, 18)), (7, NODE, NONE), (7, NODE | LARGER, ct(12)),
        (5, LARGER, ct(12)), (5, HIGH | LARGER, ct(6)), (5, GLASS | LARGER, ct(12)),
    ],
)  # fmt: skip
def test_a_nodule_called_larger_keeps_a_ct_that_is_not_optional(size, values, expected):
    assert step(nodule(size, **since(size - 1, 6), **values)) == expected


@pytest.mark.parametrize(
    ("size", "days", "values", "expected"),
    [
        (7.5, 400, {}, ct(3)), (7.5, 401, {}, ct(5, 11)), (7.5, 180, NODE, ct(3)),
        (7.5, 180, {"fat": True}, NONE), (7.9, 180, {"prior_long_axis_mm": 5.9}, WORKED_UP),
    ],
)  # fmt: skip
def test_a_volume_that_doubles_in_400_days_does_not_wait_for_2_mm(size, days, values, expected):
    doubled = {"volume_mm3": 220, "prior_volume_mm3": 110, "prior_long_axis_mm": 6}
    assert step(nodule(size, days_since_prior=days, **doubled | values)) == expected


@pytest.mark.parametrize("bound", [(6.5, 6.9), (7.1, 8)])
def test_a_bound_inside_the_6_to_8_mm_row_stays_in_it(bound):
    found = nodule(bound)
    assert (step(found), found.recommendation.alternatives) == (ct(6, 12), ())


@pytest.mark.parametrize("kind", [{}, GLASS])
def test_the_rule_quotes_the_window_that_it_gives(kind):
    assert "CT at 6–12 months" in nodule(7, **kind).recommendation.rule
