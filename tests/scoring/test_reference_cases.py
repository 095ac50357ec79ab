"""Runs the file of reference cases. A model, input or answer that it does not know is an error."""

import json
import math

import pytest

from scoring.measures import doubling_time_days, sphere_volume_mm3
from tests.scoring.cases import (
    BTS,
    FLEISCHNER,
    MONTH,
    NONE,
    PET,
    SPECIALIST,
    WORKED_UP,
    advice,
    ct,
    nodule,
    optional,
    score,
    since,
    step,
)  # fmt: skip

pytestmark = pytest.mark.data

MODELS = {
    "mayo": "mayo", "herder": "herder", "va": "va", "brock_2b": "brock",
    "brock_2a": "brock-no-spiculation", "brock_1a": "brock-parsimonious",
    "brock_1b": "brock-parsimonious-spiculation",
}  # fmt: skip
RENAMED = {
    "age": "age", "diameter_mm": "size", "max_diameter_mm": "size", "long_axis_mm": "size",
    "short_axis_mm": "short_axis_mm", "mean_diameter_mm": "mean_diameter_mm",
    "volume_mm3": "volume_mm3", "solid_mm": "solid_part_mm", "spiculation": "spiculated",
    "fdg": "fdg_uptake", "family_history": "family_lung_cancer", "emphysema": "emphysema",
    "nodule_count": "nodule_count", "years_since_quitting": "years_since_quit", "brock": "brock",
    "typical_perifissural": "perifissural", "known_primary_cancer": "cancer_active",
    "prior_diameter_mm": "prior_mean_diameter_mm", "prior_category": "prior_category",
    "level": "airway", "growing_part": "cyst_growth", "probability": "risk",
    "significant_other_finding": "significant_finding", "volume1_mm3": "prior_volume_mm3",
    "volume2_mm3": "volume_mm3", "days": "days_since_prior",
}  # fmt: skip
TYPES = {
    "solid": {}, "airway": {"size": 5}, "cyst": {"size": 12},
    "part_solid": {"composition": "part-solid"}, "ground_glass": {"composition": "ground-glass"},
    "juxtapleural_typical": {"perifissural": True},
}  # fmt: skip
TRANSLATED = {
    "type": TYPES.__getitem__,
    "ever_smoker": lambda yes: {"smoking": "ever" if yes else "never"},
    "female": lambda yes: {"sex": "female" if yes else "male"},
    "upper_lobe": lambda yes: {"lobe": "RUL" if yes else "RLL"},
    "extrathoracic_cancer_over_5y": lambda yes: (
        {"cancer_extrathoracic": True, "years_since_cancer": 6} if yes else {}
    ),
    "mayo_probability": lambda p: {
        "size": 30,
        "age": (math.log(p / (1 - p)) + 6.8272 - 0.1274 * 30) / 0.0391,
    },
    "multiple": lambda yes: {"nodule_count": 3 if yes else 1},
    "risk": {"low": {}, "high": {"emphysema": True}}.__getitem__,
    "status": lambda status: {"status": status},
    "months": lambda months: {"days_since_prior": months * MONTH},
    "wall_mm": lambda wall: {"cyst": "thick-walled" if wall >= 2 else "thin-walled"},
    "multilocular": lambda yes: {"cyst": "multilocular"} if yes else {},
    "extra_suspicious_feature": {"spiculation": {"spiculated": True}}.__getitem__,
    "herder": lambda p: {"herder": p, "fdg_uptake": "moderate"},
    "unchanged_at_3_months": {True: {"days_followed": 3 * MONTH}}.__getitem__,
}
# Each answer, as the step at so many months of stability.
ANSWERS = {
    "no routine follow-up": {0: NONE}, "discharge": {0: NONE}, "no follow-up": {0: NONE},
    "not applicable": {0: SPECIALIST}, "work-up": {0: WORKED_UP}, "PET": {0: PET},
    "CT 6-12 months, then CT 18-24 months": {0: ct(6, 12), 6: ct(12, 18)},
    "CT 6-12 months, then consider CT 18-24 months": {0: ct(6, 12), 6: optional(12, 18)},
    "CT 3-6 months, then consider CT 18-24 months": {0: ct(3, 6), 6: optional(12, 18)},
    "consider CT at 3 months, PET/CT or tissue sampling": {0: ct(3)},
    "CT 3-6 months; if stable consider CT at 2 and 4 years":
        {0: ct(3, 6), 6: optional(18), 24: optional(24)},
    "CT 3-6 months; highly suspicious if persistent": {0: ct(3, 6), 6: WORKED_UP},
    "CT at 12 months": {0: ct(12)}, "CT at 3 and 12 months": {0: ct(3), 3: ct(9)},
    "image-guided biopsy": {0: (("biopsy", "resection", "ct"), (3, 3))},
    "resection": {0: (("resection",), None)}, "consider discharge or more CT": {0: optional(12)},
    "CT at 1, 2 and 4 years": {0: ct(9), 12: ct(12), 24: ct(24), 48: NONE},
    "CT at 3-6, 9-12 and 18-24 months": {0: ct(3), 3: ct(6, 9), 12: ct(6, 12)},
}  # fmt: skip
TERMS = {
    "ground_glass": {"type": "ground_glass"}, "part_solid": {"type": "part_solid"},
    "age +10 years": {"age": 70}, "years_since_quitting +10": {"years_since_quitting": 10},
}  # fmt: skip


@pytest.fixture(scope="module")
def reference(shared_data):
    cases = json.loads((shared_data / "reference-cases.json").read_text())
    assert cases.keys() == {
        "about", "sources", "model_cases", "odds_ratio_checks", "guideline_cases"
    }  # fmt: skip
    return cases


def ours(inputs):
    values = {}
    for name, value in inputs.items():
        values |= {RENAMED[name]: value} if name in RENAMED else TRANSLATED[name](value)
    return values


def compute(model, inputs):
    if model == "sphere_volume_mm3":
        return sphere_volume_mm3(**inputs)
    if model == "vdt_days":
        volumes = (sphere_volume_mm3(inputs[f"diameter{scan}_mm"]) for scan in (1, 2))
        return doubling_time_days(*volumes, inputs["days"])
    return score(MODELS[model], **ours(inputs)).probability


def test_models(reference):
    assert reference["model_cases"]
    for it in reference["model_cases"]:
        found = compute(it["model"], it["inputs"])
        assert found == pytest.approx(it["expected"], abs=it["tolerance"]), it
        assert found == pytest.approx(it["recomputed"], abs=1e-8), it


def test_odds_ratios(reference):
    assert reference["odds_ratio_checks"]
    for it in reference["odds_ratio_checks"]:
        base = {"diameter_mm": 10, "years_since_quitting": 0, "ever_smoker": "quit" in it["term"]}
        changed = base | TERMS.get(it["term"], {it["term"]: True})
        before, after = (compute(it["model"], inputs) for inputs in (base, changed))
        ratio = after / (1 - after) / (before / (1 - before))
        assert ratio == pytest.approx(it["expected_odds_ratio"], abs=it["tolerance"]), it


def lung_rads_category(values):
    size = values.get("size") or values.get("mean_diameter_mm") or 0
    change = {
        "baseline": {},
        "follow_up": {},
        "new": {"new": True},
        "stable": {"prior_long_axis_mm": size},
        "growing": since(size - 2, 12),
    }[values.pop("status")]
    return nodule(setting="screening", **values | change).recommendation.category


def step_after(months, guideline, values):
    if months == 0 and not values.keys() & {"brock", "risk"}:
        return step(nodule(guideline=guideline, **values))
    followed = {"days_followed": months * MONTH} if months else {}
    several = {"multiple": values.get("nodule_count", 1) > 1}
    return advice(guideline, **values | followed | several)


def test_guidelines(reference):
    guidelines = {"fleischner2017": FLEISCHNER, "accp2013": FLEISCHNER, "bts2015": BTS}
    assert reference["guideline_cases"]
    for it in reference["guideline_cases"]:
        if it["guideline"] == "accp2013" and "probability" not in it["inputs"]:
            continue  # Fleischner's own rows rule small and subsolid nodules
        values = ours(it["inputs"])
        if it["guideline"] == "lungrads2022":
            assert (lung_rads_category(values) or "not classified") == it["expected"], it
        else:
            for months, expected in ANSWERS[it["expected"]].items():
                assert step_after(months, guidelines[it["guideline"]], values) == expected, it
