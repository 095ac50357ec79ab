"""A site's model files, from a chart to a score. Expected values are worked by hand."""

import math
import random

import msgspec
import pytest
from msgspec.structs import replace

from scoring.chart import Chart
from scoring.facts import Source
from scoring.identity import digest
from scoring.models import MODELS, about
from scoring.policy import Policy
from scoring.unfitted import measurements, unfitted
from tests.scoring import cases
from tests.scoring.cases import BTS, FLEISCHNER, LOW_RISK, LUNG_RADS, facts, row, run, seen
from tests.scoring.fitted import FILES, LIBRA_LOG_ODDS, MASK, changed, risk

ALL = tuple(FILES.values())


def mask(size=14.6, *, name="m", days_ago=0, **fields):
    source = Source(f"Observation/{name}", date=seen(days_ago).at.date())
    values = MASK.values | {"measured_long_axis_mm": size}
    return replace(MASK, **{"values": values, "source": source} | fields)


def scored(measured=None, models=ALL, size=14, **values):
    chart = replace(row(size, **values), measured=(measured or mask(),))
    return run(chart, models=models).nodules[0]


@pytest.mark.parametrize(
    ("model", "log_odds"),
    [
        ("libra", LIBRA_LOG_ODDS),
        ("nomogram", -5 + 4 * 0.6 - 1 + 0.05 * 60),
        ("nomogram-clinical", -3 - 0.8 + 0.04 * 60 + 0.7),
        ("geospatial", -2 + 0.15 * 14 + 0.02 * 20 - 0.04 * 50),
        ("mayo", -1 + 0.8 * (-6.8272 + 0.0391 * 60 + 0.1274 * 14)),
    ],
)
def test_a_file_of_format_1_gives_the_same_score_for_ever(model, log_odds):
    nodule = scored(irregular=True, enhancing=False)
    score = nodule.scores[model]
    assert score.probability == pytest.approx(risk(log_odds))
    assert model in nodule.shown
    total = score.about.intercept + sum(it.low for it in score.contributions)
    assert total == pytest.approx(log_odds)
    assert "synthetic.csv" in score.about.population
    assert "made up for tests" in score.about.population


def test_a_mask_never_replaces_the_radiologists_size():
    measured, plain = scored(mask(16.9), ()), cases.nodule(14)
    assert measured.facts["long_axis_mm"].value == 14
    assert (measured.scores, measured.recommendation) == (plain.scores, plain.recommendation)
    assert ("Long axis of the mask", "16.9 mm") in measurements(measured)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"extraction": "bin10"}, "other settings (bin10)"),
        ({"extraction": None}, "other settings (unstated)"),
        ({"features": {}}, "no radiomic features"),
        ({"features": {"original_glcm_Idm": 0.3}}, "such as original_shape_MeshVolume"),
        ({"features": MASK.features | {"original_glcm_Idm": math.inf}}, "implausible"),
    ],
)
@pytest.mark.parametrize("model", ["libra", "nomogram"])
def test_features_that_the_model_was_not_fitted_on_are_refused(model, fields, reason):
    nodule = scored(mask(**fields))
    assert reason in nodule.scores[model].reason
    assert nodule.scores[model].high is None
    assert model not in nodule.shown


def test_a_file_that_names_no_settings_scores_nothing():
    file = replace(FILES["libra"], extraction=None)
    assert "which settings" in scored(mask(extraction=None), (file,)).scores["libra"].reason


@pytest.mark.parametrize("centre", ["East", None])
def test_an_unseen_centre_gets_only_a_range(centre):
    # With LIBRA's SD, 10% at an average centre is 0.2% to 87%.
    file = changed("libra", intercept=math.log(1 / 9) - 2)
    score = scored(mask(centre=centre), (file,)).scores["libra"]
    assert score.probability is None
    assert (round(score.low, 3), round(score.high, 2)) == (0.002, 0.87)
    assert "95% of centres, and an average one would have 10.0%" in score.caveats[0]


def test_an_unseen_centre_is_flagged_even_where_centres_did_not_differ():
    score = scored(mask(centre="East"), (changed("libra", centre_sd=0.0),)).scores["libra"]
    assert score.probability is None
    assert "has not seen this centre" in score.caveats[0]


def test_what_is_not_stated_gives_a_range():
    scores = scored(mask(contrast=None)).scores
    assert scores["libra"].unknown == ("contrast",)
    assert scores["libra"].low == pytest.approx(risk(LIBRA_LOG_ODDS - 0.5))
    assert scores["nomogram-clinical"].unknown == ("irregular", "enhancing")


def test_features_beyond_the_fitted_range_are_flagged():
    far = mask(features=MASK.features | {"original_glcm_Idm": 0.9})
    assert any("1 of 2" in it for it in scored(far).scores["libra"].caveats)


def test_each_paper_keeps_its_population():
    scores = scored(mask(25), size=25).scores
    assert scores["libra"].probability
    assert "over 20 mm" in scores["geospatial"].reason
    assert "over 20 mm" in scores["nomogram"].reason
    assert "subsolid" in scored(composition="part-solid").scores["nomogram"].reason
    child = scored(age=12).scores["libra"]
    assert (child.reason, child.about.name) == ("No model scores a child", "LIBRA, site fit")


@pytest.mark.parametrize(
    ("slice_mm", "scoring"), [(1.2501, ["libra", "nomogram"]), (2.5, ["libra"]), (5, [])]
)
def test_radiomics_of_slices_thicker_than_the_papers_are_not_scored(slice_mm, scoring):
    scores = scored(mask(values=MASK.values | {"slice_mm": slice_mm})).scores
    assert [it for it in ("libra", "nomogram") if scores[it].probability] == scoring
    assert scores["geospatial"].probability


def test_without_a_file_there_are_only_the_printed_odds_ratios():
    nodule = scored(models=(FILES["libra"],))
    found = {it.id: it for it in unfitted(nodule)}
    assert list(found) == ["geospatial", "nomogram-clinical", "nomogram"]
    assert "intercept" in found["geospatial"].reason
    assert found["geospatial"].odds_ratios[0][1:] == ("1.16 (1.13 to 1.19)", "14 mm")


def joined(findings, *masks):
    """Each nodule's mask, by the size that it measured; and what was said of the others."""
    result = run(Chart("p1", facts(**LOW_RISK), findings=tuple(findings), measured=masks))
    sizes = {it.id: it.facts.get("measured_long_axis_mm") for it in result.nodules}
    return {name: it.value for name, it in sizes.items() if it}, [*result.problems]


def test_masks_join_by_size_lobe_or_tracking():
    sized = seen(0, 8, lobe="RUL"), seen(0, 20, name="b", lobe="RUL")
    assert joined(sized, mask(19), mask(9, name="n")) == ({"a0": 9, "b0": 19}, [])
    placed = seen(0, 12, lobe="RUL"), seen(0, 12, name="b", lobe="LLL")
    assert joined(placed, mask(13, lobes=("LUL", "lingula", "LLL"))) == ({"b0": 13}, [])
    tracked = seen(0, 12, tracking=("1.2.3",)), seen(0, 12, name="b")
    found = joined(tracked, mask(18, tracking=("1.2.3",)), mask(11, name="n"))
    assert found == ({"a0": 18, "b0": 11}, [])


@pytest.mark.parametrize(
    ("findings", "masks"),
    [
        ([], [mask()]),
        ([seen(0, 7)], [mask()]),
        ([seen(0, 14, lobe="RUL")], [mask(lobes=("LLL",))]),
        ([seen(0, 14)], [mask(days_ago=30)]),
        ([seen(0, 14, tracking=("1.2.3",))], [mask(tracking=("1.2.4",))]),
        ([seen(0, 14), seen(0, 15, name="b")], [mask()]),
        ([seen(0, 14), seen(0, name="b")], [mask()]),
        ([seen(0, 14)], [mask(), mask(13, name="n")]),
        ([seen(0)], [mask()]),
        ([seen(0, 14)], [mask(values={})]),
        ([seen(0, 14, origin="text", nodule_count=(2, 10))], [mask()]),
        ([seen(0, 14, nodule_count=3)], [mask()]),
        ([seen(0, 14, origin="mention")], [mask()]),
    ],
)
def test_a_mask_is_never_given_to_a_nodule_on_a_guess(findings, masks):
    found, problems = joined(findings, *masks)
    assert found == {}
    assert [(it.reference, it.refused) for it in problems] == [
        (it.source.reference, False) for it in masks
    ]


def test_small_companions_do_not_stand_in_the_way():
    text = {"origin": "text"}
    findings = seen(0, 14, **text), seen(0, 4, name="b", nodule_count=(2, 10), **text)
    assert joined(findings, mask()) == ({"a0": 14.6}, [])


def test_a_mask_stands_through_a_pet_and_falls_with_the_next_ct():
    first = seen(100, 14, lobe="RUL")
    assert joined([first, seen(0, suv_max=3, lobe="RUL")], mask(days_ago=100))[0] == {"a100": 14.6}
    assert joined([first, seen(0, 15, lobe="RUL")], mask(days_ago=100)) == ({}, [])


def recalibrations(intercept, slope):
    return tuple(
        changed("recalibration", base=name, intercept=intercept, slope=slope) for name in MODELS
    )


def test_a_recalibration_moves_both_ends_of_a_range():
    chart = row(14, smoking=None, fdg_uptake="moderate")
    before, after = (run(chart, models=it).nodules[0] for it in ((), recalibrations(0.5, 0.7)))
    for name in ("herder", "mayo", "lions-prey"):
        old, new = before.scores[name], after.scores[name]
        moved = [risk(0.5 + 0.7 * math.log(it / (1 - it))) for it in (old.low, old.high)]
        assert [new.low, new.high] == pytest.approx(moved)
        assert about(name, new).name == f"{MODELS[name].name}, recalibrated"
        assert new.version.startswith("1+")


def test_a_higher_recalibrated_risk_raises_the_advice():
    assert cases.nodule(10).recommendation.actions == ("ct",)
    assert "pet-ct" in scored(models=recalibrations(2, 1), size=10).recommendation.actions


def test_no_model_file_lowers_the_advice():
    pick = random.Random(9)
    for _ in range(300):
        size = pick.uniform(4, 30)
        values = {
            "age": pick.randint(36, 90),
            "smoking": pick.choice(["never", "current", None]),
            "spiculated": pick.random() < 0.5,
            "composition": pick.choice(["solid", "solid", "part-solid", "ground-glass"]),
        } | pick.choice([{}, {"fdg_uptake": "faint"}, {"fdg_uptake": "intense"}])
        chart = replace(row(size, **values), measured=(mask(size),))
        guideline = pick.choice([FLEISCHNER, BTS, LUNG_RADS])
        headline = pick.choice(["standard", "lions-prey"])
        lower = (*recalibrations(-pick.uniform(0, 4), 1), *ALL[1:])
        tilted = recalibrations(pick.uniform(-3, 3), pick.uniform(0.3, 2))
        plain, lowered, other = (
            run(chart, guideline, headline=headline, models=it).nodules[0].recommendation
            for it in ((), lower, tilted)
        )
        assert (lowered.actions, lowered.months) == (plain.actions, plain.months)
        assert other.urgency >= plain.urgency, (values, size, guideline)


def test_an_assessments_identity_follows_the_file_and_the_features():
    def identity(measured, file):
        return digest("s", "p1", scored(measured, (file,)), Policy(models=(file,)))

    file = FILES["libra"]
    copy = msgspec.json.decode(msgspec.json.encode(file), type=type(file))
    assert identity(mask(), file) == identity(mask(name="again"), copy)
    assert identity(mask(), file) != identity(mask(), changed("libra", intercept=-1.1))
    other = mask(features=MASK.features | {"original_glcm_Idm": 0.31})
    assert identity(mask(), file) != identity(other, file)
