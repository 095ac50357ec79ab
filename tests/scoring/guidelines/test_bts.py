"""Callister et al., Thorax 2015;70 Suppl 2:ii1, and its correction."""

import pytest

from scoring.guidelines import GUIDELINES
from tests.scoring.cases import (
    BTS,
    MONTH,
    NONE,
    PET,
    SAMPLED,
    WORKED_UP,
    advice,
    case,
    ct,
    nodule,
    optional,
    since,
    step,
)  # fmt: skip

GLASS, PART = {"composition": "ground-glass"}, {"composition": "part-solid"}
RESECTED = ("resection",), None
BIOPSY_FIRST = ("biopsy", "resection", "ct"), (3, 3)
AFTER_PET = {"brock": 0.2, "fdg_uptake": "faint"}


@pytest.mark.parametrize(
    ("size", "values", "expected"),
    [
        (4.9, {}, NONE), (5, {}, ct(12)), (5.9, {}, ct(12)), (6, {}, ct(3)),
        (6, {"short_axis_mm": 3}, ct(3)), (7.9, {"brock": 0.5}, ct(3)),
        (8, {"brock": 0.099}, ct(3)), (8, {"brock": 0.1}, PET), (8, {}, PET),
        (6, {"volume_mm3": 79}, NONE), (4.5, {"volume_mm3": 80}, ct(3)),
        (9, {"volume_mm3": 299, "brock": 0.15}, ct(3)),
        (7, {"volume_mm3": 300, "brock": 0.15}, PET),
        (4, {"cancer_history": True}, optional(12)), (4, {"new": True}, ct(3, 12)),
        (9.9, {"perifissural": True}, NONE), (10, {"perifissural": True, "brock": 0.2}, PET),
        (20, {"calcification": "benign"}, NONE), (20, {"fat": True}, NONE),
        (12, AFTER_PET | {"herder": 0.099}, ct(3)), (12, AFTER_PET | {"herder": 0.1}, BIOPSY_FIRST),
        (12, AFTER_PET | {"herder": 0.7}, BIOPSY_FIRST),
        (12, AFTER_PET | {"herder": 0.701}, RESECTED),
        (12, AFTER_PET, ct(3)), (12, {"fdg_uptake": "moderate"}, SAMPLED),
        (4.9, GLASS, NONE), (5, GLASS, ct(3)), (4.9, PART, NONE),
        (20, PART | {"brock": 0.5}, ct(3)),
    ],
)  # fmt: skip
def test_a_first_scan(size, values, expected):
    assert advice(BTS, size, **values) == expected


@pytest.mark.parametrize(
    ("before", "now", "days", "expected"),
    [
        (200, 260, 90, WORKED_UP), (200, 250, 90, WORKED_UP), (200, 249, 91, ct(9)),
        (200, 249, 365, NONE), (162, 146, 365, NONE), (200, 250, 365, optional(12)),
        (100, 200, 400, WORKED_UP), (100, 200, 401, (("ct", "biopsy"), (12, 12))),
        (100, 200, 600, (("ct", "biopsy"), (12, 12))), (100, 200, 601, optional(12)),
        (40, 70, 90, ct(3)), (60, 70, 90, NONE), (50, 70, 700, NONE),
    ],
)  # fmt: skip
def test_volumetry(before, now, days, expected):
    found = nodule(None, BTS, volume_mm3=now, prior_volume_mm3=before, days_since_prior=days)
    assert step(found) == expected


@pytest.mark.parametrize(
    ("size", "before", "months", "expected"),
    [
        (7, 7, 3, ct(9)), (7, 7, 10.9, ct(1)), (7, 7, 11.1, ct(13)), (7, 7, 22.9, ct(1)),
        (7, 7, 23.1, NONE), (5, 5, 12, ct(12)), (7, 5.1, 3, ct(9)), (7, 5, 3, WORKED_UP),
        (4.5, 2.5, 12, ct(3)), (25, 25, 1.9, PET), (25, 25, 3, (("ct", "pet-ct"), (9, 9))),
        (25, 25, 12, ct(12)), (25, 25, 24, NONE),
    ],
)  # fmt: skip
def test_surveillance_by_diameter(size, before, months, expected):
    assert step(nodule(size, BTS, **since(before, months))) == expected


@pytest.mark.parametrize(
    ("months", "values", "expected"),
    [
        (1.9, GLASS, ct(1)), (3, GLASS, ct(9)), (12, GLASS, ct(12)), (24, PART, ct(24)),
        (48, GLASS | {"brock": 0.5}, NONE),
        (3, GLASS | {"brock": 0.1}, (("ct", "biopsy", "resection"), (9, 9))),
        (3, GLASS | {"growth_mm": 1.9}, ct(9)),
        (3, GLASS | {"growth_mm": 2}, (("ct", "resection"), (0, 6))),
        (3, PART | {"growth_mm": 2}, SAMPLED), (3, PART | {"solid_growth_mm": 2}, RESECTED),
        (3, PART | {"solid_part_appeared": True}, RESECTED),
    ],
)  # fmt: skip
def test_subsolid_surveillance(months, values, expected):
    assert advice(BTS, 8, **{"brock": 0.099, "days_followed": months * MONTH} | values) == expected


@pytest.mark.parametrize(
    ("size", "months", "values", "expected"),
    [
        (25, 10.9, {}, (("ct", "pet-ct"), (1, 1))), (25, 11, {}, ct(13)),
        (8, 2, GLASS | {"brock": 0.099}, ct(10)),
        (4.9, 6, GLASS | {"growth_mm": 1.9}, NONE), (4.9, 6, GLASS | {"growth_mm": 2}, ct(3)),
        (4.9, 6, PART | {"solid_part_appeared": True}, ct(3)),
        (9, 12, {"volume_growth_percent": 20, "growth_mm": 1.9}, NONE),
        (9, 12, {"volume_growth_percent": 20, "growth_mm": 2}, ct(3)),
        (7, 6, {"perifissural": True, "reported_change": "larger"}, ct(12)),
    ],
)  # fmt: skip
def test_our_conventions_for_early_scans_and_for_growth(size, months, values, expected):
    assert advice(BTS, size, days_followed=months * MONTH, **values) == expected


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({}, "Brock does not apply"), ({"brock": 0.2}, "Brock 10% or more"),
        (AFTER_PET, "Negative PET"), (AFTER_PET | {"herder": 0.05}, "Herder under 10%"),
    ],
)  # fmt: skip
def test_the_rule_names_a_model_only_if_it_gave_a_number(values, words):
    assert words in GUIDELINES[BTS].advise(case(12, **values)).rule
