"""Fleischner rounds a size, but a radiologist's "under 6 mm" is already in its units."""

import pytest

from tests.scoring.cases import NONE, ct, nodule, step


@pytest.mark.parametrize(("size", "expected"), [((0.5, 5.9), NONE), (5.9, ct(6, 12))])
def test_under_6_mm_is_not_rounded_up_to_6(size, expected):
    assessed = nodule(size)
    assert (step(assessed), assessed.recommendation.alternatives) == (expected, ())


def test_over_8_mm_is_not_rounded_down_to_8():
    assert step(nodule(8.1)) == ct(6, 12)
    assessed = nodule((8.1, 10))
    assert (step(assessed), assessed.recommendation.alternatives) == (ct(3), ())
