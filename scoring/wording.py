"""The words for steps and probabilities, shared by cards, pages and reports."""

from scoring.assessment import NoduleAssessment, Score
from scoring.facts import Fact, ends_of, value_of
from scoring.vocabulary import SPECS

_STEPS = {
    "none": "no follow-up",
    "optional-ct": "optional chest CT",
    "ct": "chest CT",
    "screening-ct": "screening CT",
    "pet-ct": "PET/CT",
    "biopsy": "biopsy",
    "resection": "resection",
    "mdt": "tumour board",
    "specialist": "specialist review",
}
CT_ACTIONS = ("optional-ct", "ct", "screening-ct")


def step(action: str, months: tuple[int, int] | None = None) -> str:
    if action not in CT_ACTIONS or months is None:
        return _STEPS[action]
    start, end = months
    if start == 0:
        return f"{_STEPS[action]} {'now' if end <= 1 else f'within {end} months'}"
    window = str(end) if start == end else f"{start}–{end}"
    return f"{_STEPS[action]} at {window} month{'s' * (end != 1)}"


def steps(actions: tuple[str, ...], months: tuple[int, int] | None = None) -> str:
    if not actions:
        return "measure the nodule"
    *first, last = (step(action, months) for action in actions)
    return f"{', '.join(first)} or {last}" if first else last


def percent(probability: float) -> str:
    """Never "0.0%" or "100.0%", which no model can mean."""
    if probability < 0.001:
        return "<0.1%"
    return ">99.9%" if probability > 0.999 else f"{probability:.1%}"


def risk(score: Score) -> str:
    """The probability, its range, or why there is neither."""
    if score.low is None or score.high is None:
        return score.reason or ""
    low, high = percent(score.low), percent(score.high)
    return low if low == high else f"{low} to {high}"


def fact_value(name: str, fact: Fact) -> str:
    spec = SPECS[name]
    if spec.kind == "flag":
        return "unknown" if fact.value is None else "yes" if fact.value else "no"
    if spec.kind == "choice":
        return str(fact.value or " or ".join(map(str, fact.within)) or "unknown")
    ends = ends_of(fact)
    if ends is None:
        return "unknown"
    return f"{'–'.join(dict.fromkeys(f'{round(end, 1):g}' for end in ends))} {spec.unit}".strip()


def nodule_name(nodule: NoduleAssessment) -> str:
    """Such as "21 mm part-solid RUL nodule"."""
    facts = nodule.facts
    size = ends_of(facts["long_axis_mm"])
    words = [
        fact_value("long_axis_mm", facts["long_axis_mm"]) if size else "Unmeasured",
        facts["composition"].value if facts["composition"].state == "recorded" else None,
        value_of(facts, "lobe") or "lung",
        "mass" if size and size[0] > 30 else "nodule",
    ]
    return " ".join(str(word) for word in words if word)
