"""Figures that others have published, and each paper's equation written out in full."""

import math

import pytest

from scoring.models import MODELS
from tests.scoring.cases import nodule, score

OLD_CANCER = {"cancer_extrathoracic": True, "years_since_cancer": 10}


def log_odds(model, size, **values):
    probability = score(model, size, **values).probability
    return math.log(probability / (1 - probability))


def mayo_inputs(age, signs):
    """s: smoker, c: old cancer, p: spiculated, u: upper lobe."""
    return {
        "age": age,
        "smoking": "former" if "s" in signs else "never",
        "spiculated": "p" in signs,
        "lobe": "RUL" if "u" in signs else "RLL",
    } | (OLD_CANCER if "c" in signs else {})


@pytest.mark.parametrize(
    ("age", "size", "signs", "expected", "tolerance"),
    [
        # Swensen et al., Arch Intern Med 1997;157:849, Table 3
        (35, 10, "", 0.02, 0.006), (55, 20, "u", 0.21, 0.006), (55, 10, "pu", 0.17, 0.006),
        (35, 30, "cu", 0.62, 0.006), (35, 20, "cpu", 0.56, 0.006), (35, 10, "su", 0.07, 0.006),
        (75, 30, "spu", 0.93, 0.006), (75, 20, "scu", 0.83, 0.006), (75, 10, "scpu", 0.79, 0.006),
        (65, 9, "spu", 0.37, 0.005),  # doi:10.21037/jtd-20-3093
        (45, 6, "", 0.013, 0.0005),  # the tests of clay-good/sophiewell.com
        # Recomputed from the paper in Mindbreaker81/lungnodules
        (65, 16, "scpu", 0.8465377256, 1e-8), (60, 10, "su", 0.1635976113, 1e-8),
        (74, 7, "su", 0.1874751797, 1e-8),
    ],
)  # fmt: skip
def test_mayo(age, size, signs, expected, tolerance):
    found = score("mayo", size, **mayo_inputs(age, signs)).probability
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("age", "size", "signs", "uptake", "expected", "tolerance"),
    [
        # The tests of gdl-lang/common-clinical-models
        (50, 4, "u", "faint", 0.09, 0.0005), (50, 4, "u", "intense", 0.533, 0.0005),
        # Mindbreaker81/lungnodules
        (60, 10, "su", "moderate", 0.6181819826, 1e-8),
        (74, 7, "su", "intense", 0.6734808337, 1e-8),
    ],
)  # fmt: skip
def test_herder(age, size, signs, uptake, expected, tolerance):
    found = score("herder", size, fdg_uptake=uptake, **mayo_inputs(age, signs)).probability
    assert found == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("uptake", "weight"), [("absent", 0), ("faint", 2.322), ("moderate", 4.617), ("intense", 4.771)]
)
def test_herder_takes_mayo_as_a_fraction(uptake, weight):
    even = (6.8272 - 0.1274 * 30) / 0.0391  # the age at which Mayo is one half
    assert log_odds("herder", 30, age=even, fdg_uptake=uptake) == pytest.approx(
        -4.739 + 3.691 * 0.5 + weight
    )


@pytest.mark.parametrize(
    ("model", "size", "values", "expected", "tolerance"),
    [
        # clay-good/sophiewell.com
        ("brock", 15, {"emphysema": True, "nodule_count": 2, "spiculated": True}, 0.477, 0.0005),
        ("brock", 20, {"age": 70, "family_lung_cancer": True, "emphysema": True,
                       "composition": "part-solid", "spiculated": True}, 0.801, 0.0005),
        # Mindbreaker81/lungnodules
        ("brock", 15, {"spiculated": True}, 0.4241168834, 1e-8),
        ("brock", 4, {}, 0.0055043338, 1e-8), ("brock", 8, {}, 0.0628145064, 1e-8),
        ("brock", 10, {}, 0.1123423788, 1e-8), ("brock", 20, {}, 0.3799671157, 1e-8),
        ("brock-no-spiculation", 15, {}, 0.2973782711, 1e-8),
        # doi:10.21037/jtd-20-3093
        ("brock-parsimonious-spiculation", 9, {"sex": "male", "spiculated": True}, 0.1, 0.005),
        ("va", 10, {"age": 62}, 0.079, 0.0005),  # Eur Radiol 2019;29:5367
    ],
)  # fmt: skip
def test_brock_and_va(model, size, values, expected, tolerance):
    found = score(model, size, **{"age": 65, "sex": "female", "lobe": "RUL"} | values)
    assert found.probability == pytest.approx(expected, abs=tolerance)


def test_the_example_of_the_lions_prey_paper():
    found = nodule(
        21, age=56, smoking="current", pack_years=42, spiculated=True, composition="part-solid",
        prior_long_axis_mm=17, days_since_prior=91.3,
    )  # fmt: skip
    assert round(found.scores["lions-prey"].probability, 3) == 0.816


SIZE_TERM = 1 - 1.58113883  # of Brock, at 10 mm
FEMALE, FAMILY, EMPHYSEMA = {"sex": "female"}, {"family_lung_cancer": True}, {"emphysema": True}
GLASS, PART = {"composition": "ground-glass"}, {"composition": "part-solid"}
UPPER, SPICULATED, OLDER = {"lobe": "LUL"}, {"spiculated": True}, {"age": 61}
LARGER, EVER = {"size": 11}, {"smoking": "ever", "pack_years": 0, "years_since_quit": 0}
BASE = {"size": 10, "suv_max": 2, "growth_mm_per_3_months": 0}

# The log-odds of a man of 60 who never smoked, with one solid 10 mm nodule in a lower lobe. Then
# each change to him, its coefficient, and the odds ratio where the paper prints one.
EQUATIONS = {
    "lions-prey": (-6.964 + 0.028 * 60 + 0.046 * 10 + 1.141, [
        (OLDER, 0.028, 1.029), (LARGER, 0.046, 1.047), (SPICULATED, 0.818, 2.267),
        (PART, -1.141, 1 / 3.130), (GLASS, -1.141, 1 / 3.130), (EVER, 2.163, 8.695),
        ({"growth_mm_per_3_months": 1}, 0.556, 1.744), (OLD_CANCER, 0.726, 2.068),
        (EVER | {"pack_years": 1}, 2.163 + 0.017, 8.695 * 1.017),
    ]),
    "pet-ct": (-5.583 + 0.039 * 60 + 0.477 * 2 + 0.139 * 10, [
        (OLDER, 0.039, 1.040), ({"suv_max": 3}, 0.477, 1.612), (LARGER, 0.139, 1.149),
        ({"lobulated": True}, 1.537, 4.650), ({"vacuole": True}, 1.113, 3.043),
        ({"calcification": "other"}, -1.532, 0.216), ({"calcification": "benign"}, -1.532, 0.216),
    ]),
    "mayo": (-6.8272 + 0.0391 * 60 + 0.1274 * 10, [
        (EVER, 0.7917, None), ({"smoking": "current"}, 0.7917, None), (OLD_CANCER, 1.3388, None),
        (SPICULATED, 1.0407, None), (UPPER, 0.7838, None), ({"lobe": "lingula"}, 0, None),
        ({"lobe": "RML"}, 0, None), ({"short_axis_mm": 8}, -0.1274, None),
    ]),
    "brock-parsimonious": (-6.5929 - 5.8616 * SIZE_TERM, [
        (FEMALE, 0.5806, 1.79), (UPPER, 0.6439, 1.90), (SPICULATED, 0, None),
    ]),
    "brock-parsimonious-spiculation": (-6.6144 - 5.5537 * SIZE_TERM, [
        (FEMALE, 0.6467, 1.91), (UPPER, 0.6009, 1.82), (SPICULATED, 0.9309, 2.54),
    ]),
    "brock-no-spiculation": (-6.8071 - 0.0321 * 2 - 5.6693 * SIZE_TERM + 0.0803 * 3, [
        (OLDER, 0.0321, None), (FEMALE, 0.5635, None), (FAMILY, 0.3013, 1.35),
        (EMPHYSEMA, 0.3462, 1.41), (GLASS, -0.3005, 0.74), (PART, 0.3395, 1.40),
        (UPPER, 0.7116, None), ({"nodule_count": 2}, -0.0803, None), (SPICULATED, 0, None),
    ]),
    "brock": (-6.7892 - 0.0287 * 2 - 5.3854 * SIZE_TERM + 0.0824 * 3, [
        (OLDER, 0.0287, None), (FEMALE, 0.6011, None), (FAMILY, 0.2961, None),
        (EMPHYSEMA, 0.2953, None), (GLASS, -0.1276, 0.88), (PART, 0.3770, None),
        (UPPER, 0.6581, None), ({"lobe": "lingula"}, 0.6581, None), (SPICULATED, 0.7729, None),
        ({"nodule_count": 2}, -0.0824, None), ({"short_axis_mm": 6}, 0, None),
    ]),
    "va": (-8.404 + 0.779 * 6 + 0.112 * 10, [
        (EVER, 2.061, None), ({"smoking": "current"}, 2.061, None), ({"age": 70}, 0.779, None),
        (LARGER, 0.112, None), ({"smoking": "former", "years_since_quit": 10}, 2.061 - 0.567, None),
    ]),
    "pkuph": (-4.496 + 0.07 * 60 + 0.676, [
        (OLDER, 0.07, None), ({"size": 20}, 0.676, None), (SPICULATED, 0.736, None),
        ({"family_cancer": True}, 1.267, None), (FAMILY, 1.267, None),
        ({"calcification": "other"}, -1.615, None), ({"calcification": "benign"}, -1.615, None),
        ({"clear_border": True}, -1.408, None),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("model", EQUATIONS)
def test_every_coefficient_and_printed_odds_ratio(model):
    base, changes = EQUATIONS[model]
    assert log_odds(model, **BASE) == pytest.approx(base, abs=1e-9)
    for change, weight, odds_ratio in changes:
        rise = log_odds(model, **BASE | change) - base
        assert rise == pytest.approx(weight, abs=1e-9), change
        if odds_ratio:
            assert math.exp(rise) == pytest.approx(odds_ratio, abs=0.006, rel=0.001), change


def test_the_thresholds_of_the_lions_prey_paper():
    assert MODELS["lions-prey"].thresholds == ((0.65, "obtain histology"), (0.8, "offer resection"))
