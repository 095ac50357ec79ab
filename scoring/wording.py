"""The words for steps and probabilities, shared by cards, pages and reports."""

import math
from functools import lru_cache

from scoring.assessment import NoduleAssessment, Score
from scoring.care import day_in_words
from scoring.chart import Correction
from scoring.facts import Fact, Source, ends_of, value_of
from scoring.guidelines import GUIDELINES
from scoring.guidelines.advice import MASS_ABOVE_MM
from scoring.guidelines.fleischner import LOW_RISK_AFTER_PET
from scoring.measures import exact
from scoring.models.lions_prey import LIONS_PREY
from scoring.vocabulary import CLOSURES, SPECS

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
_THRESHOLDS = {
    f"{threshold:.1%}": threshold
    for threshold in (
        *(threshold for guideline in GUIDELINES.values() for threshold in guideline.thresholds),
        *(threshold for threshold, _ in LIONS_PREY.thresholds),
        LOW_RISK_AFTER_PET,
    )
}
_SOURCES = {
    "Condition": "problem list",
    "DiagnosticReport": "report",
    "DocumentReference": "report",
    "FamilyMemberHistory": "family history",
    "ImagingStudy": "scan",
    "Observation": "result",
    "Patient": "demographics",
    "Procedure": "procedure",
}
_TOPICS = {
    "patient": "age and sex",
    "smoking": "smoking history",
    "conditions": "the problem list",
    "family": "family history",
    "findings": "imaging results",
}
_ACTS = {
    "confirm": "The reading of the report was confirmed",
    "reject": "A nodule was rejected",
    "link": "Scans were linked as one nodule",
    "unlink": "Scans were unlinked into two nodules",
}


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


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
    *first, last = [step(action, months) for action in actions]
    return f"{', '.join(first)} or {last}" if first else last


def percent(probability: float) -> str:
    """Never "0.0%" or "100.0%", which no model can mean. Never rounded onto a threshold:
    4.96% is "under 5%", so it gets a second decimal.
    """
    if probability < 0.001:
        return "<0.1%"
    if probability > 0.999:
        return ">99.9%"
    text = f"{probability:.1%}"
    if (threshold := _THRESHOLDS.get(text)) and (gap := exact(probability - threshold)):
        return f"{threshold + math.copysign(max(abs(gap), 0.0001), gap):.2%}"
    return text


def risk(score: Score) -> str:
    """The probability, its range, or why there is neither."""
    if score.low is None or score.high is None:
        return score.reason or ""
    low = percent(score.low)
    high = low if score.low == score.high else percent(score.high)
    return low if low == high else f"{low} to {high}"


def fact_value(name: str, fact: Fact) -> str:
    spec = SPECS[name]
    if spec.kind == "flag":
        return "unknown" if fact.value is None else "yes" if fact.value else "no"
    if name == "reported_action" and fact.value:
        return step(str(fact.value))
    if spec.kind == "choice":
        return str(fact.value or " or ".join(map(str, fact.within)) or "unknown")
    ends = ends_of(fact)
    if ends is None:
        return "unknown"
    low, high = map(_to_a_tenth, ends)
    return f"{low if low == high else f'{low}–{high}'} {spec.unit}".strip()


@lru_cache(maxsize=1024)
def _to_a_tenth(number: float) -> str:
    return f"{round(number, 1) + 0.0:g}"


def nodule_name(nodule: NoduleAssessment) -> str:
    """Such as "21 mm part-solid RUL nodule"."""
    facts = nodule.facts
    size = ends_of(facts["long_axis_mm"])
    words = [
        fact_value("long_axis_mm", facts["long_axis_mm"]) if size else "Unmeasured",
        facts["composition"].value if facts["composition"].state == "recorded" else None,
        value_of(facts, "lobe") or "lung",
        "mass" if size and size[0] > MASS_ABOVE_MM else "nodule",
    ]
    return " ".join(map(str, filter(None, words)))


def source_name(source: Source) -> str:
    """Such as "report, 1 Feb 2027"."""
    kind = source.reference.partition("/")[0]
    return _SOURCES.get(kind, kind) + (f", {day_in_words(source.date)}" if source.date else "")


def topics(unread: tuple[str, ...]) -> str:
    return ", ".join(_TOPICS[topic] for topic in unread)


@lru_cache(maxsize=1024)  # Most terms add a constant, or nothing.
def log_odds(low: float, high: float) -> str:
    low, high = low + 0.0, high + 0.0  # no "-0.00"
    return f"{low:+.2f}" if low == high else f"{low:+.2f} to {high:+.2f}"


def correction(it: Correction) -> str:
    """What was done, without its author's comment."""
    if it.act == "fact":
        done = f"set to {fact_value(it.name, it.fact)}" if it.fact else "struck out"
        return f"{SPECS[it.name].label} was {done}"
    if it.act == "close" and it.fact:
        return f"Follow-up was closed: {CLOSURES[str(it.fact.value)]}"
    if it.added:
        what = "A scan done elsewhere" if len(it.links) > 1 else "A nodule"
        size = fact_value("long_axis_mm", it.added.facts["long_axis_mm"])
        return f"{what} was added: {size} on {day_in_words(it.added.at and it.added.at.date())}"
    return _ACTS.get(it.act) or f"Correction {it.withdraws} was withdrawn"
