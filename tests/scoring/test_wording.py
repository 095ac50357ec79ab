"""A probability in words."""

import random

import pytest

from scoring.wording import percent


@pytest.mark.parametrize(
    ("probability", "text"),
    [
        (0.0494, "4.9%"), (0.0496, "4.96%"), (0.049999, "4.99%"), (0.05, "5.0%"),
        (0.0996, "9.96%"), (0.2996, "29.96%"), (0.65, "65.0%"), (0.650001, "65.01%"),
        (0.7004, "70.04%"), (0.8004, "80.04%"), (0.5004, "50.0%"), (0.816, "81.6%"),
        (0.0009, "<0.1%"), (0.9991, ">99.9%"),
    ],
)  # fmt: skip
def test_percent(probability, text):
    assert percent(probability) == text


@pytest.mark.parametrize("threshold", [5, 10, 30, 65, 70, 80])
def test_what_is_shown_lies_on_the_same_side_of_a_threshold(threshold):
    chance = random.Random(threshold)
    for _ in range(200):
        value = threshold + chance.uniform(-0.1, 0.1)
        shown = float(percent(value / 100).removesuffix("%"))
        assert (shown - threshold) * (value - threshold) > 0
        assert shown == pytest.approx(value, abs=0.05)
