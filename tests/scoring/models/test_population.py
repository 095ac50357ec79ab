"""Whom each model scores, and its range over what is unknown."""

import pytest

from scoring.assessment import Score
from scoring.models import MODELS, about
from scoring.models.herder import HERDER_ANY_CANCER
from tests.scoring.cases import BTS, case, nodule, row, run, score

BROCKS = [name for name in MODELS if name.startswith("brock")]


@pytest.mark.parametrize(
    ("model", "least", "most"),
    [
        ("mayo", 4, 30), ("herder", 4, 30), ("va", 7, 30), ("pet-ct", 5, 30),
        ("lions-prey", None, 40), ("pkuph", None, 30), *((name, 1, 30) for name in BROCKS),
    ],
)  # fmt: skip
def test_sizes(model, least, most):
    def scored(size):
        return score(model, size, suv_max=3).probability is not None

    assert (scored(most), scored(most + 0.1)) == (True, False)
    assert (scored(least), scored(least - 0.1)) == (True, False) if least else scored(0.5)
    missing = score(model, suv_max=3)
    assert (missing.reason, missing.low, missing.high) == ("No size", None, None)


@pytest.mark.parametrize(
    ("values", "excluded"),
    [
        ({}, []),
        ({"calcification": "other"}, []),
        ({"calcification": "benign"}, ["mayo", "herder", *BROCKS]),
        ({"cancer_lung": True, "years_since_cancer": 9}, ["mayo", "herder", "pet-ct", *BROCKS]),
        ({"cancer_extrathoracic": True, "years_since_cancer": 5}, ["pet-ct"]),
        ({"cancer_extrathoracic": True, "years_since_cancer": 4.9}, ["mayo", "herder", "pet-ct"]),
        ({"cancer_extrathoracic": True}, ["mayo", "herder", "pet-ct"]),
        ({"age": 18}, []),
        ({"age": 17}, MODELS),
        ({"lung_metastases": True}, MODELS),
    ],
)
def test_an_excluded_case_gets_a_reason_and_no_number(values, excluded):
    scores = nodule(12, suv_max=3, **values).scores
    assert {name for name, it in scores.items() if it.reason} == set(excluded)
    assert {name for name, it in scores.items() if it.high is None} == set(excluded)


@pytest.mark.parametrize(
    ("model", "inside", "beyond", "word"),
    [
        ("brock", {"smoking": "former"}, {}, "ever-smokers"),
        ("brock", {"age": 50}, {"age": 49}, "ages"),
        ("brock", {"age": 75}, {"age": 76}, "ages"),
        ("brock", {}, {"adenopathy": True}, "adenopathy"),
        ("brock", {}, {"perifissural": True}, "perifissural"),
        ("pet-ct", {"age": 22}, {"age": 21}, "ages"),
        ("pet-ct", {"age": 88}, {"age": 89}, "ages"),
        ("va", {}, {"sex": "female"}, "men"),
        ("mayo", {}, {"composition": "part-solid"}, "subsolid"),
        ("mayo", {}, {"solitary": False}, "solitary"),
        ("herder", {"fdg_uptake": "faint"}, {}, "SUVmax"),
        ("lions-prey", {"growth_mm_per_3_months": 0}, {}, "Growth is left out"),
        ("lions-prey", {"size": 8}, {"size": 7.9}, "under 8"),
    ],
)
def test_a_case_beyond_the_sample_gets_the_number_and_a_caveat(model, inside, beyond, word):
    usual, odd = (score(model, **{"size": 12, "suv_max": 3} | it) for it in (inside, beyond))
    assert word not in " ".join(usual.caveats)
    assert word in " ".join(odd.caveats)
    assert odd.probability


def test_no_pet_is_not_absent_uptake():
    assert score("herder", 12).reason == score("pet-ct", 12).reason == "No PET/CT"
    assert "SUVmax" in score("pet-ct", 12, fdg_uptake="intense").reason


@pytest.mark.parametrize(
    ("suv_max", "uptake"), [(2.5, "faint"), (2.6, "moderate"), (10, "moderate"), (10.1, "intense")]
)
def test_suvmax_bands_stand_in_for_visual_uptake_but_never_replace_it(suv_max, uptake):
    assert case(12, suv_max=suv_max)["fdg_uptake"] == uptake
    assert case(12, suv_max=suv_max, fdg_uptake="absent")["fdg_uptake"] == "absent"


def test_a_site_may_give_herder_a_recent_cancer():
    chart = row(12, suv_max=3, cancer_extrathoracic=True, years_since_cancer=1)
    found = run(chart, BTS, herder_any_cancer=True).nodules[0].scores["herder"]
    old = score("herder", 12, suv_max=3, cancer_extrathoracic=True, years_since_cancer=9)
    assert found.probability == old.probability
    assert found.version != old.version


def test_an_excluded_case_is_scored_on_request_and_flagged():
    found = MODELS["mayo"].score(case(35), even_if_excluded=True)
    assert found.probability
    assert "30 mm" in found.reason


@pytest.mark.parametrize(
    ("model", "name", "given", "least", "most"),
    [
        ("mayo", "age", {}, 18, 100), ("herder", "age", {}, 18, 100),
        ("mayo", "smoking", {}, "never", "current"), ("brock", "sex", {}, "male", "female"),
        ("brock", "lobe", {}, "RLL", "RUL"), ("brock", "nodule_count", {}, 10, 1),
        ("lions-prey", "pack_years", {"smoking": "current"}, 0, 100),
        ("lions-prey", "growth_mm_per_3_months", {}, 0, 10), ("pet-ct", "suv_max", {}, 0, 20),
        ("va", "years_since_quit", {"smoking": "former"}, 50, 0),
    ],
)  # fmt: skip
def test_an_unknown_input_gives_the_range_over_its_bounds(model, name, given, least, most):
    found, low, high = (
        score(model, 12, **{"suv_max": 3} | given | {name: it}) for it in (None, least, most)
    )
    assert (found.probability, found.unknown) == (None, (name,))
    assert (found.low, found.high) == pytest.approx((low.probability, high.probability))


def test_a_bound_is_a_range():
    found = score("brock", (1, 5))
    ends = score("brock", 1).probability, score("brock", 5).probability
    assert (found.probability, found.low, found.high) == (None, *ends)


@pytest.mark.parametrize("bound", [(3, 5), (29, 31)])
def test_a_bound_that_reaches_into_the_population_does_not_exclude(bound):
    assert score("mayo", bound).reason is None


def test_herder_with_any_cancer_keeps_its_range_and_says_when_it_departs_from_the_paper():
    recent = {"cancer_extrathoracic": True, "years_since_cancer": 1}
    found = HERDER_ANY_CANCER.score(case(12, fdg_uptake="faint", age=None, **recent))
    old = score("herder", 12, fdg_uptake="faint", age=None, **recent | {"years_since_cancer": 9})
    assert (found.low, found.high) == (old.low, old.high)
    assert found.caveats == ("A recent cancer is entered as the BTS does",)
    assert HERDER_ANY_CANCER.score(case(12, fdg_uptake="faint")).caveats == ()


@pytest.mark.parametrize("model", BROCKS)
@pytest.mark.parametrize(("count", "many"), [(10, False), (11, True), ((2, 40), True)])
def test_brock_warns_of_many_nodules_where_it_counts_them(model, count, many):
    warned = "far too low" in " ".join(score(model, 13, nodule_count=count).caveats)
    assert warned is (many and "parsimonious" not in model)


def test_a_stored_score_of_a_model_that_is_gone_keeps_its_name():
    assert [about(it, Score("1")).name for it in ("mayo", "gone")] == ["Mayo", "gone"]
