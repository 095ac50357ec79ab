"""Sentences whose wrong reading would lose a nodule, or ease its follow-up."""

import tomllib
from pathlib import Path

import pytest

from mappings.reports.reader import read_report
from scoring.facts import Source, value_of

TRAPS = tomllib.loads(Path(__file__).with_name("traps.toml").read_text("utf-8"))


def read(text, name):
    """The fact's value in each nodule, of which there must be one at least."""
    reading = read_report(text, Source("report"))
    assert reading.nodules
    return [value_of(facts | reading.exam_facts, name) for facts in reading.nodules]


@pytest.mark.parametrize("text", TRAPS["present"])
def test_the_nodule_is_there_and_is_not_called_benign(text):
    index = read(text, "long_axis_mm").index(12)
    assert not any(read(text, name)[index] for name in ("resolved", "fat", "perifissural"))
    assert read(text, "calcification")[index] != "benign"


@pytest.mark.parametrize(("text", "name", "value"), TRAPS["states"])
def test_states(text, name, value):
    assert read(text, name) == [value]


@pytest.mark.parametrize(("text", "name", "value"), TRAPS["does_not_state"])
def test_does_not_state(text, name, value):
    assert read(text, name)[0] != value


@pytest.mark.parametrize(("text", "name"), TRAPS["silent_on"])
def test_is_silent(text, name):
    assert read(text, name) == [None]


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("The nodule along the right major fissure has resolved.", "resolved", True),
        ("Interval resolution of the 9 mm RUL nodule.", "resolved", True),
        ("The 6 mm RUL nodule abutting the pleura is stable.", "reported_change", "unchanged"),
        ("Along the right major fissure is a calcified nodule.", "calcification", "benign"),
        ("7 mm triangular perifissural nodule in the RML.", "perifissural", True),
        ("7 mm round perifissural nodule in the RML.", "perifissural", None),
    ],
)
def test_a_reassuring_sign_of_the_nodule_itself(text, name, value):
    assert read(text, name) == [value]
