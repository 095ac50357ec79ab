"""Fleischner 2017, with the ACCP 2013 bands and growth rules for solid nodules above 8 mm."""

from typing import Literal

from scoring.case import Case
from scoring.guidelines.advice import (
    INVASIVE,
    Advice,
    Guideline,
    benign,
    doubles_fast,
    finished,
    followed_for,
    had_pet,
    has_grown,
    like_a_lymph_node,
    months_followed,
    next_ct,
    nothing,
    pet_negative,
    solid_part_has_grown,
    stable_for_two_years,
    work_up,
)
from scoring.measures import exact, round_half_up

LOW_RISK, HIGH_RISK = 0.05, 0.65
# The ACCP allows surveillance after a negative PET below "30 to 40%". We take the lower end.
LOW_RISK_AFTER_PET = 0.30
_INSIDE_A_BOUND_MM = 0.1
# Ours: a nodule of 6 mm doubles its volume before it has grown by 2 mm.
_DOUBLING = Advice(("ct",), "Volume doubling time of 400 days or less: CT at 3 months", (3, 3))
_RISK_FACTORS = ("spiculated", "emphysema", "fibrosis", "family_lung_cancer", "carcinogen_exposure")


def advise(case: Case) -> Advice:
    if sign := benign(case):
        return nothing(f"{sign}: no follow-up")
    if group := _not_covered(case):
        rule = f"Fleischner does not cover {group}: specialist review"
        return Advice(("specialist",), rule, covered=False)
    if case["composition"] != "solid":
        return _subsolid(case)
    advice = _solid(case)
    return max(advice, _DOUBLING, key=lambda it: it.urgency) if doubles_fast(case) else advice


def _not_covered(case: Case) -> str | None:
    if case["cancer_active"]:
        return "patients with an active cancer"
    if case["immunocompromised"]:
        return "immunocompromised patients"
    return "patients under 35" if case["age"] < 35 else None


def _band(case: Case) -> Literal["small", "medium", "large"]:
    """Under 6 mm, 6 to 8 mm, or above."""
    if case["volume_only"]:
        volume = case["volume_mm3"]
        return "small" if volume < 100 else "medium" if volume <= 250 else "large"
    size = _whole_mm(case, "mean_diameter_mm")
    return "small" if size < 6 else "medium" if size <= 8 else "large"


def _whole_mm(case: Case, name: str) -> float:
    """Rounded, but never onto a stated bound: "under 6 mm" is read as up to 5.9, and is not 6."""
    size, ends = case[name], case.facts[name].within
    whole = round_half_up(size)
    if ends and size == ends[-1] and exact(whole - size) == _INSIDE_A_BOUND_MM:
        return whole - 1
    if ends and size == ends[0] and exact(size - whole) == _INSIDE_A_BOUND_MM:
        return whole + 1
    return whole


def _high_risk(case: Case) -> bool:
    if any(case[factor] for factor in _RISK_FACTORS):
        return True
    heavy = case["smoking"] != "never" and case["pack_years"] >= 30
    return bool(heavy and (case["smoking"] == "current" or case["years_since_quit"] <= 15))


def _solid(case: Case) -> Advice:
    band = _band(case)
    if has_grown(case):
        return work_up(case, "Solid nodule that has grown by 2 mm or more: work-up")
    if case["solid_part_appeared"]:
        return work_up(case, "Subsolid nodule that has become solid: work-up")
    if stable_for_two_years(case):
        return nothing("Solid nodule, stable for two years: no more follow-up")
    if like_a_lymph_node(case, case["mean_diameter_mm"]):
        if case["cancer_history"]:
            rule = "Perifissural nodule after a cancer: consider CT at 6–12 months"
            return next_ct(case, rule, optional=((6, 12),))
        return finished(case, "Typical perifissural nodule: no follow-up")
    if case["partial_scan"] and not case["days_followed"] and not had_pet(case):
        return _on_a_partial_scan(band)
    if band == "large":
        return _by_probability(case)
    return _small_solid(case) if band == "small" else _medium_solid(case)


def _on_a_partial_scan(band: str) -> Advice:
    seen = "on a scan of part of the chest"
    if band == "small":
        return nothing(f"Under 6 mm {seen}: no follow-up")
    if band == "medium":
        return Advice(("ct",), f"6–8 mm {seen}: full chest CT at 3–12 months", (3, 12))
    return Advice(("ct",), f"Above 8 mm {seen}: full chest CT now", (0, 1))


def _small_solid(case: Case) -> Advice:
    if _high_risk(case):
        rule = "Solid, under 6 mm, high risk: optional CT at 12 months"
        return next_ct(case, rule, optional=((12, 12),))
    return finished(case, "Solid, under 6 mm, low risk: no routine follow-up")


def _medium_solid(case: Case) -> Advice:
    kind, first = ("Multiple", (3, 6)) if case["multiple"] else ("Single", (6, 12))
    rule = f"{kind} solid, 6–8 mm, {{}} risk: CT at {first[0]}–{first[1]} months, then {{}}"
    if _high_risk(case):
        return next_ct(case, rule.format("high", "CT at 18–24"), first, (18, 24))
    rule = rule.format("low", "consider CT at 18–24")
    return next_ct(case, rule, first, optional=((18, 24),))


def _by_probability(case: Case) -> Advice:
    risk = case["risk"]
    if risk is not None and risk > HIGH_RISK:
        return Advice(INVASIVE, "Solid, above 8 mm, risk above 65%: biopsy or resection")
    if had_pet(case):
        if pet_negative(case) and risk is not None and risk < LOW_RISK_AFTER_PET:
            return _surveillance(case, "negative PET and risk under 30%")
        return Advice(("biopsy",), "Solid, above 8 mm, not cleared by PET: biopsy")
    if risk is None:
        return Advice(("pet-ct",), "Solid, above 8 mm, and no model applies: PET/CT")
    if risk < LOW_RISK:
        return _surveillance(case, "risk under 5%")
    return Advice(("pet-ct",), "Solid, above 8 mm, risk 5–65%: PET/CT")


def _surveillance(case: Case, why: str) -> Advice:
    rule = f"Solid, above 8 mm, {why}: CT at 3, 9–12 and 18–24 months"
    return next_ct(case, rule, (3, 3), (9, 12), (18, 24))


def _subsolid(case: Case) -> Advice:
    part_solid = case["composition"] == "part-solid"
    small = _band(case) == "small"
    if part_solid and solid_part_has_grown(case):
        return work_up(case, "Solid part that is new or growing: work-up")
    if has_grown(case):
        if part_solid:
            return work_up(case, "Part-solid nodule that has grown by 2 mm or more: work-up")
        if small:  # ours: too small to operate on without another look
            rule = "Ground-glass that has grown but is under 6 mm: CT, or consider resection"
            return Advice(("ct", "resection"), rule, (6, 12))
        return Advice(("resection",), "Ground-glass nodule that has grown: consider resection")
    if followed_for(case, 60):
        return finished(case, "Subsolid nodule, stable for five years: no more follow-up")
    if small:
        return _small_subsolid(case)
    return _part_solid(case) if part_solid else _ground_glass(case)


def _small_subsolid(case: Case) -> Advice:
    later = (24, 24), (48, 48)
    if case["multiple"]:
        rule = "Multiple subsolid, under 6 mm: CT at 3–6 months, then consider CT at 2 and 4 years"
        return next_ct(case, rule, (3, 6), optional=later)
    if case["composition"] == "ground-glass" and (case["spiculated"] or case["vacuole"]):
        rule = "Suspicious ground-glass, under 6 mm: consider CT at 2 and 4 years"
        return next_ct(case, rule, optional=later)
    return finished(case, "Single subsolid, under 6 mm: no routine follow-up")


def _ground_glass(case: Case) -> Advice:
    kind, first = ("Multiple", (3, 6)) if case["multiple"] else ("Single", (6, 12))
    rule = (
        f"{kind} ground-glass, 6 mm or more: CT at {first[0]}–{first[1]} months, "
        "then every 2 years to year 5"
    )
    return _to_year_five(case, rule, first, every=24)


def _part_solid(case: Case) -> Advice:
    if case["lobulated"] or case["cyst"]:
        return work_up(case, "Part-solid with a lobulated or cystic form: work-up")
    solid_mm = _whole_mm(case, "solid_part_mm")
    if solid_mm > 8:
        return work_up(case, "Part-solid with a solid part above 8 mm: work-up")
    if solid_mm < 6:
        rule = "Part-solid, solid part under 6 mm: CT at 3–6 months, then yearly to year 5"
        return _to_year_five(case, rule, (3, 6), every=12)
    if followed_for(case, 3):
        return work_up(case, "Persistent solid part of 6 mm or more is highly suspicious: work-up")
    rule = "Part-solid, solid part 6–8 mm: CT at 3–6 months; highly suspicious if it persists"
    return next_ct(case, rule, (3, 6))


def _to_year_five(case: Case, rule: str, first: tuple[int, int], every: int) -> Advice:
    if not followed_for(case, first[0]):
        return next_ct(case, rule, first)
    months = min(every, int(round_half_up(60 - months_followed(case))))
    return Advice(("ct",), rule, (months, months))


FLEISCHNER = Guideline(
    "fleischner-2017",
    "Fleischner 2017",
    "2",
    "MacMahon et al., Radiology 2017;284:228; Gould et al., Chest 2013;143:e93S",
    advise,
    (LOW_RISK, HIGH_RISK),
)
