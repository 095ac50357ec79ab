"""Which models speak for a nodule, where its facts are ranges."""

import pytest

from scoring.advising.risk import Risk, guideline_inputs
from scoring.assessment import Score
from tests.scoring.cases import nodule


def test_someone_who_may_be_18_is_not_taken_for_a_child():
    assert nodule(12, age=(17, 18)).headline == "mayo"


@pytest.mark.parametrize("bound", [(7, 9), (39, 41)])
def test_lions_prey_is_not_shown_where_the_size_may_be_outside_8_to_40_mm(bound):
    assert "lions-prey" not in nodule(bound).shown


def test_the_question_comes_from_the_model_that_can_go_highest():
    scores = {
        "mayo": Score("1", low=0.3, high=0.4, unknown=("lobe",)),
        "lions-prey": Score("1", low=0.2, high=0.7, unknown=("pack_years",)),
    } | dict.fromkeys(("brock", "herder"), Score("1", reason="Excluded"))
    facts, behind = guideline_inputs(Risk(scores, "mayo", "lions-prey", ()))
    assert (facts["risk"].within, behind["risk"]) == ((0.3, 0.7), ("pack_years",))
