"""Arithmetic on sizes and times."""

import pytest

from scoring.measures import (
    DAYS_PER_MONTH,
    THREE_MONTHS_DAYS,
    doubling_time_days,
    exact,
    round_half_up,
    sphere_diameter_mm,
    sphere_volume_mm3,
)


def test_one_doubling_is_a_rise_of_26_percent_in_diameter():
    days = doubling_time_days(sphere_volume_mm3(10), sphere_volume_mm3(12.6), 365)
    assert days == pytest.approx(365, abs=1)


@pytest.mark.parametrize("change", [(200, 200, 90), (162, 146, 365), (100, 200, 0)])
def test_no_doubling_time_without_growth_or_time(change):
    assert doubling_time_days(*change) is None


def test_the_volumes_that_lung_rads_prints():
    volumes = [round_half_up(sphere_volume_mm3(size)) for size in (4, 6, 8, 10, 15, 30)]
    assert volumes == [34, 113, 268, 524, 1767, 14137]


def test_the_diameters_of_those_volumes():
    sizes = [round_half_up(sphere_diameter_mm(it), 1) for it in (34, 113, 268, 524, 1767, 14137)]
    assert sizes == [4, 6, 8, 10, 15, 30]


def test_a_volume_that_doubles_in_a_day():
    assert doubling_time_days(100, 200, 1) == pytest.approx(1)


def test_months_are_those_of_the_calendar():
    assert 48 * DAYS_PER_MONTH == 3 * 365 + 366
    assert round(3 * DAYS_PER_MONTH, 1) == THREE_MONTHS_DAYS


def test_only_what_lies_beyond_nine_decimals_is_noise():
    assert exact(8.3 - 6.8) == exact(1.5000000001) == 1.5
    assert exact(1.500000001) > 1.5
