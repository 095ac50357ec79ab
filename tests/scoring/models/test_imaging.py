"""What the imaging papers print: whom they studied, and their odds ratios."""

import pytest

from scoring.models.imaging import ODDS_RATIOS, UNFITTED
from tests.scoring.cases import case


def objects(checks, size=10, **values):
    return any(check(case(size, **values)) for check in checks)


@pytest.mark.parametrize(
    ("model", "least", "most"),
    [("geospatial", 4, 20), ("nomogram-clinical", 5, 20), ("nomogram", 5, 20), ("libra", 5, 30)],
)
def test_sizes(model, least, most):
    sizes = least - 0.1, least, most, most + 0.1
    assert [objects(UNFITTED[model].excludes, it) for it in sizes] == [True, False, False, True]


@pytest.mark.parametrize(("model", "most"), [("nomogram", 1.25), ("libra", 2.5)])
def test_slices_to_a_hundredth_of_a_millimetre(model, most):
    slices = most, most + 0.004, most + 0.01
    excluded = [objects(UNFITTED[model].excludes, slice_mm=it) for it in slices]
    assert excluded == [False, False, True]


@pytest.mark.parametrize(
    ("model", "studied", "other"),
    [("geospatial", "screening", "incidental"), ("libra", "incidental", "screening")],
)
def test_setting(model, studied, other):
    caveats = UNFITTED[model].caveats
    assert [objects(caveats, setting=it) for it in (studied, other)] == [False, True]


@pytest.mark.parametrize("model", UNFITTED)
def test_no_number_and_no_invented_intercept(model):
    paper = UNFITTED[model]
    assert paper.score(case(10), even_if_excluded=True).high is None
    assert paper.about.intercept == 0


@pytest.mark.parametrize(
    ("model", "printed"),
    [
        ("geospatial", {"long_axis_mm": "1.16 1.13 1.19", "carina_height_mm": "1.02 1.01 1.02",
                        "carina_radial_mm": "0.96 0.95 0.97"}),
        ("nomogram-clinical", {"sex": "0.46 0.27 0.81", "irregular": "2.07 1.23 3.49",
                               "age": "1.04 1.01 1.07", "pleural_indentation": "3.16 1.86 5.39",
                               "emphysema": "2.63 1.07 6.48", "enhancing": "2.11 1.25 3.57"}),
        ("nomogram", {"sex": "0.23 0.10 0.49", "age": "1.05 1.02 1.09",
                      "pleural_indentation": "2.42 1.20 4.87"}),
        ("libra", {"contrast": "1.66 1.25 2.20", "composition": "0.87 0.44 1.75 1.94 1.01 3.72"}),
    ],
)  # fmt: skip
def test_odds_ratios_and_their_intervals(model, printed):
    ours = {}
    for it in ODDS_RATIOS[model]:
        ours.setdefault(it.fact, []).extend((it.ratio, it.low, it.high))
    assert ours == {fact: [float(it) for it in text.split()] for fact, text in printed.items()}
