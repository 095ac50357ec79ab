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


@pytest.mark.parametrize("text", TRAPS["worrying"])
def test_nothing_reassures(text):
    test_the_nodule_is_there_and_is_not_called_benign(text)
    index = read(text, "long_axis_mm").index(12)
    assert read(text, "reported_change")[index] in (None, "larger")


@pytest.mark.parametrize("text", TRAPS["clear"])
def test_there_is_no_nodule(text):
    reading = read_report(text, Source("report"))
    assert (reading.nodules, reading.unread) == ((), None)


@pytest.mark.parametrize("text", TRAPS["doubtful"])
def test_a_doubtful_nodule_is_kept_with_an_unknown_size(text):
    (facts,) = read_report(text, Source("report")).nodules
    assert facts["long_axis_mm"].within == (0.5, 12)


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("Unchanged 4 mm RUL nodule and 5 mm LLL nodule.", ["unchanged", "unchanged"]),
        ("The 4 mm RUL nodule and the 5 mm LLL nodule are stable.", ["unchanged", "unchanged"]),
        ("Unchanged 4 mm RUL nodule and a 5 mm LLL nodule.", ["unchanged", None]),
        ("Unchanged 4 mm RUL nodule and enlarging 5 mm LLL nodule.", ["unchanged", "larger"]),
        ("9 mm RUL nodule, and the 3 mm LLL nodules are stable.", [None, "unchanged"]),
    ],
)
def test_stability_is_shared_along_a_list(text, changes):
    assert read(text, "reported_change") == changes


@pytest.mark.parametrize(
    "text",
    [
        "Lung nodule\nLocation:\nRLL\nSize:\n12 mm",
        "There is a nodule in the right\n\nlower lobe that measures\n\n12 mm.",
        "EXAM: CT of the chest without contrast, low dose  HISTORY: Cough in a former smoker  "
        "FINDINGS: 12 mm nodule in the RLL.  IMPRESSION: As above.",
        "A NODULE IN THE RT. LOWER LOBE MEASURES 12 MM.",
        "Right lung:\nUpper lobe: Clear.\nLower lobe: 12 mm nodule.",
        "Left upper lobe\nClear.\nRight lower lobe\nThere is a 12 mm nodule.",
        "Nodule 1\nRLL\n12 mm",
        "A 12 mm nodule in the right S6.",
    ],
)
def test_layouts(text):
    assert (read(text, "long_axis_mm"), read(text, "lobe")) == ([12], ["RLL"])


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


@pytest.mark.parametrize("denial", ["No such nodule is seen today.", "This is not visualized."])
def test_a_recalled_nodule_that_is_denied_keeps_only_its_earlier_size(denial):
    text = f"The outside report described a 12 mm RLL nodule. {denial}"
    (facts,) = read_report(text, Source("report")).nodules
    assert (facts["resolved"].value, facts["resolved"].sources[0].quote) == (None, denial)
    assert (facts["prior_long_axis_mm"].value, "long_axis_mm" in facts) == (12, False)


def test_each_nodule_of_a_list_resolves():
    assert read("Resolution of the 6 mm and 9 mm LLL nodules.", "resolved") == [True, True]


@pytest.mark.parametrize(
    ("title", "is_partial"), [("Breast cancer staging CT", None), ("CT abdomen for cancer", True)]
)
def test_a_cancer_in_the_title_is_not_the_part_scanned(title, is_partial):
    assert read(f"{title}\nFindings: 12 mm RLL nodule.", "partial_scan") == [is_partial]
