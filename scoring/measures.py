"""Arithmetic on sizes and times."""

import math

DAYS_PER_YEAR = 365.25
DAYS_PER_MONTH = DAYS_PER_YEAR / 12
THREE_MONTHS_DAYS = 91.3
# Under this size a companion leaves a nodule solitary, and a vague size shows no growth.
SMALL_MM = 6


def exact(number: float) -> float:
    """Without binary noise: 8.3 − 6.8 is 1.5, not just above it."""
    return round(number, 9)


def round_half_up(number: float, digits: int = 0) -> float:
    """As guidelines round. Python's own `round(8.5)` is 8."""
    scale = 10.0**digits
    return math.floor(exact(number * scale) + 0.5) / scale


def sphere_volume_mm3(diameter_mm: float) -> float:
    return math.pi * diameter_mm**3 / 6


def sphere_diameter_mm(volume_mm3: float) -> float:
    return math.cbrt(6 * volume_mm3 / math.pi)


def doubling_time_days(earlier_mm3: float, later_mm3: float, days: float) -> float | None:
    """None without growth: a shrinking nodule's negative time would pass for a short one."""
    if days <= 0 or later_mm3 <= earlier_mm3:
        return None
    return days * math.log(2) / math.log(later_mm3 / earlier_mm3)
