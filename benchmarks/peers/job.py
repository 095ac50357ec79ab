"""The least that a nodule service must do: read four facts, compute one score, word one card.

The peers share this, so that they differ only in how they take in a request.
"""

from math import exp

NODULE = "786838002"
LONG_AXIS = "103339001"
SMOKING_STATUS = "72166-2"
PACK_YEARS = "401201003"
NEVER_SMOKED = "266919005"
THIS_YEAR = 2026


def card(*, birth_year: int, smoking_code: str, pack_years: float, size_mm: float) -> dict:
    # Four terms of LIONS PREY stand for any logistic model. This is not a clinical score.
    x = -6.964 + 0.028 * (THIS_YEAR - birth_year) + 0.017 * pack_years + 0.046 * size_mm
    x += 2.163 * (smoking_code != NEVER_SMOKED)
    return {
        "summary": f"{size_mm:g} mm nodule: {1 / (1 + exp(-x)):.1%} risk of cancer",
        "indicator": "warning",
        "source": {"label": "Benchmark"},
    }
