"""Lung-RADS v2022: a nodule's category, and what each category asks for."""

import math

from scoring.case import Case
from scoring.guidelines.advice import (
    EARLY_MONTHS,
    Advice,
    Guideline,
    amount,
    benign,
    had_pet,
    like_a_lymph_node,
)
from scoring.measures import DAYS_PER_MONTH, exact, round_half_up, sphere_volume_mm3
from scoring.vocabulary import CATEGORIES

GROWTH_ABOVE_MM = 1.5
Verdict = tuple[str | None, str]  # the category, if there is one, and why
# A stable nodule steps down after so many months.
_STEPS = {"3": (6, "2"), "4A": (3, "3")}


def advise(case: Case) -> Advice:
    if case.get("cancer_lung") and case.get("cancer_active") and not benign(case):
        rule = "Lung-RADS does not apply once lung cancer is diagnosed: specialist review"
        return Advice(("specialist",), rule, covered=False)
    return manage(case, *classify(case))


def classify(case: Case) -> Verdict:
    if sign := benign(case):
        return "2" if case["proven_benign"] else "1", sign
    if case["airway"]:
        return _airway(case)
    category, why = _cyst(case) if case["cyst"] else _nodule(case)
    if category in ("3", "4A", "4B") and (sign := _extra_sign(case)):
        return "4X", f"{why}, with {sign}"
    return category, why


def manage(case: Case, category: str | None, why: str) -> Advice:
    label = f"{category}S" if category and case.get("significant_finding") else category
    if category == "0":
        return Advice(("ct",), f"{why}: low-dose CT in 1–3 months", (1, 3), label)
    if category == "3":
        return Advice(("ct",), f"{why}: low-dose CT in 6 months", (6, 6), label)
    if category not in ("4A", "4B", "4X"):
        return Advice(("screening-ct",), f"{why}: screen again in 12 months", (12, 12), label)
    pet = ("pet-ct",) if _pet_can_see(case) and not had_pet(case) else ()
    if category == "4A":
        return Advice(("ct", *pet), f"{why}: low-dose CT in 3 months", (3, 3), label)
    if case.get("airway"):
        return Advice(("specialist", "biopsy"), f"{why}: referral for bronchoscopy", None, label)
    if had_pet(case):
        return Advice(("biopsy", "specialist"), f"{why}: sampling or referral", None, label)
    actions = (*pet, "biopsy", "ct", "specialist") if pet else ("specialist", "ct", "biopsy")
    return Advice(actions, f"{why}: diagnostic work-up", (0, 1), label)


def _pet_can_see(case: Case) -> bool:
    if case.get("airway") or case.get("cyst") or case["composition"] == "ground-glass":
        return False
    if case["composition"] == "part-solid":
        return _mm(case, "solid_part_mm") >= 8
    return _reaches(case, 8)


def _mm(case: Case, name: str) -> float:
    return round_half_up(case[name], 1)


def _reaches(case: Case, size_mm: float, prefix: str = "") -> bool:
    """The table prints each threshold as a diameter and as a volume to the whole mm³."""
    if case["volume_only"] and (volume := case.get(f"{prefix}volume_mm3")):
        return round_half_up(volume) >= round_half_up(sphere_volume_mm3(size_mm))
    return _mm(case, f"{prefix}mean_diameter_mm") >= size_mm


def _band(case: Case, limits: dict[float, str], prefix: str = "") -> str:
    """The category of the largest size reached."""
    return next((it for size, it in limits.items() if _reaches(case, size, prefix)), "2")


def _by_size(case: Case, prefix: str = "") -> str:
    """The baseline rows."""
    if case["composition"] == "solid":
        return _band(case, {15: "4B", 8: "4A", 6: "3"}, prefix)
    if case["composition"] == "ground-glass":
        return _band(case, {30: "3"}, prefix)
    if not _reaches(case, 6, prefix):
        return "2"
    solid = f"{prefix}solid_part_mm"
    solid_mm = _mm(case, solid if case.get(solid) else "solid_part_mm")
    return "4B" if solid_mm >= 8 else "4A" if solid_mm >= 6 else "3"


def _nodule(case: Case) -> Verdict:
    kind = case["composition"].capitalize()
    settled = _no_larger_than_last_time(case)
    # Growth that has already raised the category does not count again.
    if not (settled and case["prior_category"] not in ("1", "2")) and (growing := _growing(case)):
        return growing, f"{kind} nodule, growing"
    larger = not settled and _has_grown(case)
    if kind == "Solid" and not larger and like_a_lymph_node(case, _mm(case, "mean_diameter_mm")):
        return "2", "Typical juxtapleural nodule under 10 mm"
    if case["new"]:
        return _new(case), f"{kind} nodule, new"
    by_size = _by_size(case)
    if larger:
        if kind == "Ground-glass":
            return "2", "Ground-glass nodule, growing slowly"
        category = max(by_size, _stepped(case), key=_rank) if _compared(case) else by_size
        how = "outside its solid part" if _has_grown(case, "growth_mm_in_year") else "slowly"
        return category, f"{kind} nodule, growing {how} (it may be classed 4B)"
    if not _compared(case):
        return by_size, f"{kind} nodule, by size at baseline"
    return _not_growing(case, by_size, kind)


def _has_grown(case: Case, name: str = "growth_mm") -> bool:
    return amount(case, name) > GROWTH_ABOVE_MM


def _new(case: Case) -> str:
    if case["composition"] == "solid":
        return _band(case, {8: "4B", 6: "4A", 4: "3"})
    if case["composition"] == "ground-glass":
        return _by_size(case)
    return _by_active_solid_part(case) if _reaches(case, 6) else "3"


def _by_active_solid_part(case: Case) -> str:
    return "4B" if _mm(case, "solid_part_mm") >= 4 else "4A"


def _growing(case: Case) -> str | None:
    grown = _has_grown(case, "growth_mm_in_year")
    if case["composition"] == "solid":
        grown = grown or case["solid_part_appeared"]
        return ("4B" if _reaches(case, 8) else "4A") if grown else None
    if case["composition"] == "ground-glass":
        return _by_size(case) if grown else None
    # Ours: without two sizes of the solid part, growth of the whole stands for it.
    if case["solid_growth_mm"] is not None:
        grown = _has_grown(case, "solid_growth_mm")
    return _by_active_solid_part(case) if grown or case["solid_part_appeared"] else None


def _compared(case: Case) -> bool:
    """Whether it is known not to have grown since a dated scan with a category."""
    measured = case["growth_mm"] is not None or case["reported_change"] is not None
    return measured and case["prior_category"] not in (None, "0") and "days_since_prior" in case


def _no_larger_than_last_time(case: Case) -> bool:
    sizes = ["long_axis_mm", "mean_diameter_mm"]
    if case["composition"] == "part-solid" or case.get("solid_part_appeared"):
        sizes.append("solid_part_mm")
    return (
        all(case.get(name, math.inf) <= case.get(f"prior_{name}", -math.inf) for name in sizes)
        and _compared(case)
        and case["reported_change"] != "larger"
    )


def _months_since_prior(case: Case) -> float:
    days: float = case.get("days_since_prior", 0)
    return days / DAYS_PER_MONTH


def _not_growing(case: Case, by_size: str, kind: str) -> Verdict:
    prior = case["prior_category"]
    if prior_mm := case.get("prior_mean_diameter_mm"):
        if _rank(by_size) > _rank(_by_size(case, "prior_")):
            return max(by_size, prior, key=_rank), f"{kind} nodule that crossed a size threshold"
        shrunk = exact(prior_mm - case["mean_diameter_mm"]) > GROWTH_ABOVE_MM
        if shrunk and prior in ("4B", "4X"):
            return by_size, f"{kind} nodule, smaller, by size"
    return _stepped(case), f"{kind} nodule, stable since it was category {prior}"


def _stepped(case: Case) -> str:
    prior: str = case["prior_category"]
    if prior not in _STEPS:
        return max(prior, "2", key=_rank)
    months, lower = _STEPS[prior]
    return lower if _months_since_prior(case) >= months - EARLY_MONTHS else prior


def _airway(case: Case) -> Verdict:
    if case["airway"] == "subsegmental":
        return "2", "Subsegmental airway nodule"
    if _has_grown(case) or _months_since_prior(case) >= 3 - EARLY_MONTHS:
        return "4B", "Segmental or more central airway nodule, persisting or growing"
    return "4A", "Segmental or more central airway nodule, first seen"


def _cyst(case: Case) -> Verdict:
    if case["cyst"] == "thin-walled":
        return None, "Thin-walled cyst, not classified"
    name = f"{case['cyst'].capitalize()} cyst"
    grown = _has_grown(case)
    if case["cyst"] == "multilocular" and (grown or case["cyst_growth"]):
        return "4B", f"{name}, growing"
    if case["cyst_growth"] == "wall":
        return "4B", f"{name} with a growing wall"
    if case["cyst_growth"] == "cystic":
        return "3", f"{name} with a growing cystic part"
    if not (grown or case["cyst_growth"]) and _compared(case):
        return _stepped(case), f"{name}, stable"
    return "4A", name


def _extra_sign(case: Case) -> str | None:
    if case["spiculated"]:
        return "spiculation"
    if case["adenopathy"]:
        return "adenopathy"
    if case["composition"] == "ground-glass" and case["growth_mm_in_year"]:
        doubled = 2 * case["growth_mm_in_year"] >= case["mean_diameter_mm"]
        return "doubling in a year" if doubled else None
    return None


def _rank(category: str) -> int:
    return CATEGORIES.index(category)


LUNG_RADS = Guideline(
    "lung-rads-2022",
    "Lung-RADS v2022",
    "3",
    "American College of Radiology, Lung-RADS v2022: table, notes and summary of changes",
    advise,
)
