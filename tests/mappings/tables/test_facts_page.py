"""docs/facts.md says what the vocabulary says, and what silence really does."""

import datetime as dt
import re
from pathlib import Path

import pytest

from mappings.tables.rows import read_object
from scoring.assess import assess
from scoring.policy import Policy
from scoring.vocabulary import DERIVED, INPUTS
from scoring.wording import fact_value

PAGE = (Path(__file__).parents[3] / "docs" / "facts.md").read_text(encoding="utf-8")
ROWS = {
    name: [cell.strip() for cell in cells.split("|")]
    for name, cells in re.findall(r"^\| `(\w+)` \|(.*)\|$", PAGE, re.MULTILINE)
}


def test_the_page_lists_every_fact_and_no_other():
    assert ROWS.keys() == INPUTS.keys() | DERIVED.keys()
    assert all(ROWS[name] == [spec.label, spec.unit] for name, spec in DERIVED.items())


@pytest.mark.parametrize("name", INPUTS)
def test_a_facts_row(name):
    spec, day = INPUTS[name], dt.date(2027, 1, 2)
    other = b'{"sex": "male"}' if name == "age" else b'{"age": 60}'
    (nodule,) = assess(read_object(other, day), (), Policy(), day).nodules
    fact = (nodule.patient_facts | nodule.facts).get(name)
    silence = fact.state if fact else "absent"
    if silence == "assumed":
        silence += f" {fact_value(name, fact)}"
    values = {"flag": "yes, no", "choice": ", ".join(f"`{it}`" for it in spec.choices)}
    limits = "{:,} to {:,}".format(*spec.limits)

    assert ROWS[name] == [spec.label, values.get(spec.kind, limits), spec.unit, silence]
