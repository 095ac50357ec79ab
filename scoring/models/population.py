"""The checks from which models state whom they are for. Only a known fact excludes."""

from scoring.case import Case
from scoring.facts import ends_of
from scoring.models.model import Check


def no_size(case: Case) -> str | None:
    return None if ends_of(case.facts.get("long_axis_mm")) else "No size"


def size_outside(name: str, low_mm: float, high_mm: float) -> Check:
    def check(case: Case) -> str | None:
        ends = ends_of(case.facts.get(name))
        if ends and ends[1] < low_mm:
            return f"Not derived on nodules under {low_mm:g} mm"
        if ends and ends[0] > high_mm:
            return f"Not derived on lesions over {high_mm:g} mm"
        return None

    return check


def age_outside(low: int, high: int) -> Check:
    sentence = f"Derived on ages {low} to {high}"
    return lambda case: None if low <= case.get("age", low) < high + 1 else sentence


def where(name: str, value: object, sentence: str) -> Check:
    return lambda case: sentence if case.get(name) == value else None


def recent_cancer(case: Case) -> str | None:
    if case.get("cancer_active"):
        return "Excludes patients with a cancer in the last five years"
    if case.get("cancer_history") and case.get("cancer_active") is None:
        return "Needs the date of the earlier cancer: one in the last five years is excluded"
    return None


def subsolid(case: Case) -> str | None:
    solid = case.get("composition", "solid") == "solid"
    return None if solid else "Not derived on subsolid nodules"


earlier_lung_cancer = where("cancer_lung", True, "Excludes patients with an earlier lung cancer")
benign_calcification = where("calcification", "benign", "Excludes benign calcification")
not_solitary = where("solitary", False, "Derived on solitary nodules")
