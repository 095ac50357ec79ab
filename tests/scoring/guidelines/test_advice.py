"""What the three guidelines share."""

import pytest

from scoring.guidelines.advice import Advice, months_followed, stable_for_two_years
from tests.scoring.cases import case


@pytest.mark.parametrize(
    ("actions", "months", "urgency"),
    [
        (("none",), None, 0), (("optional-ct",), (3, 3), 10), (("screening-ct",), (12, 12), 20),
        (("ct",), (6, 12), 188), (("ct", "biopsy"), (3, 3), 197), (("ct",), None, 200),
        (("specialist",), None, 301), (("mdt", "ct"), (3, 3), 301), (("pet-ct",), None, 302),
        (("specialist", "ct", "biopsy"), (0, 1), 303), (("pet-ct", "resection"), None, 304),
    ],
)  # fmt: skip
def test_the_scale_of_urgency_is_fixed_because_the_ledger_stores_it(actions, months, urgency):
    assert Advice(actions, "", months).urgency == urgency


def test_the_first_action_says_whether_a_step_is_required():
    assert Advice(("screening-ct",), "", (12, 12)).required_step == ((), None)
    step = ("mdt", "screening-ct"), (12, 12)
    assert Advice(step[0], "", step[1]).required_step == step


def test_a_first_scan_has_been_followed_for_no_time():
    assert months_followed(case(7)) == 0


@pytest.mark.parametrize(
    ("change", "stable"), [({}, True), ({"growth_mm": 2}, False), ({"solid_growth_mm": 2}, False)]
)
def test_any_one_kind_of_growth_ends_stability(change, stable):
    assert stable_for_two_years(case(12, days_followed=730, **change)) is stable
