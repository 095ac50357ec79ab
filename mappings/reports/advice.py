"""The radiologist's verdict: the Lung-RADS category and the next step."""

import re
from itertools import pairwise

from mappings.reports.assertion import stance_on_sign
from mappings.reports.terms import Term, first
from scoring.facts import Fact, Facts, Source, between, recorded, unknown
from scoring.vocabulary import ACTIONS, CATEGORIES, INPUTS

_CATEGORY = re.compile(
    r"""(?P<earlier>(?:previous(?:ly)?|prior|was|from)\s(?:\w{1,12}\s)?)?
        (?:lung[\s–-]{0,3}rads|\bl-?rads)
        (?:[\s:®™(),=-]|v(?:ersion)?\.?\s?(?:1\.[01]|20\d\d)|1\.[01]|20\d\d
           |category|cat\b\.?|assessment|score|classification|overall|final|code|of|is|now
           |negative|probably|benign|very|suspicious|incomplete
           |(?:up|down)graded(?:\sfrom\s\d[abx]?)?\sto){0,16}+
        (?P<category>[0-3]|4\s?[abx]|4)(?P<modifier>[\s/-]?s)?(?![a-z\d]|\.\d|\s?[mc]m)""",
    re.VERBOSE,
)
_LEGEND = 4  # a report that lists this many categories is quoting the table
# From the least to the most demanding.
_DEMAND = ("none", "screening-ct", "optional-ct", "ct", "specialist", "mdt", *ACTIONS[4:7])


def categories_in(text: str, source: Source) -> list[Facts]:
    found = []
    for match in _CATEGORY.finditer(text.lower()):
        if not match["earlier"]:
            category = "".join(match["category"].upper().split())
            is_open = category == "4"
            fact = unknown(source, within=CATEGORIES[4:]) if is_open else recorded(category, source)
            modifier = {"significant_finding": recorded(True, source)} if match["modifier"] else {}
            found.append({"reported_category": fact} | modifier)
    return found


def overall_category(found: list[Facts]) -> Facts:
    """An exam takes the category of its most suspicious nodule."""

    def rank(facts: Facts) -> tuple[float, int]:
        value = facts["reported_category"].value
        return (CATEGORIES.index(str(value)) if value else 3.5), len(facts)

    if not found or len({rank(facts)[0] for facts in found}) > _LEGEND:
        return {}
    return max(found, key=rank)


def step_in(terms: list[Term], source: Source, *, is_advice: bool) -> Facts:
    """The first step that a sentence advises. `is_advice` says that its heading does so."""
    period = first(terms, "months")
    actions = [
        term
        for index, term in enumerate(terms)
        if term.kind == "action"
        and stance_on_sign(terms, index) != "denied"
        and not first(terms[max(0, index - 2) : index], "time", "against", "then")
    ]
    names = [term.value for term in actions]
    is_plain = "none" in names or "screening-ct" in names or first(terms, "advice", "optional")
    if not (is_advice or is_plain or first(terms, "advice", "yes") or _is_terse(terms, names)):
        return {}
    if names[:1] == ["none"] and len(names) > 1 and period:
        names = names[1:]  # one answer for each risk: never ask for less than either
    action = names[0] if names else "ct" if period else None
    if action is None or _is_declined(terms, action):
        return {}
    if action == "ct" and "screening-ct" in names:
        action = "screening-ct"
    if action == "ct" and first(terms, "advice", "optional"):
        action = "optional-ct"
    facts = {"reported_action": recorded(action, source)}
    if action.endswith("ct") and action != "pet-ct" and (months := _months(terms, action, source)):
        facts["reported_months"] = months
    return facts


def _is_terse(terms: list[Term], names: list[str]) -> bool:
    """True for "CT in 3 months" and "for MDT", and not for "the CT of 3 months ago"."""
    if not ("mdt" in names or ("ct" in names and first(terms, "months"))):
        return False
    is_past = first(terms, "time", "against", "then", "earlier", "known") or first(terms, "date")
    is_finding = first(terms, "verb") or (
        first(terms, "reported_change") and not first(terms, "aim")
    )
    return not (is_past or is_finding)


def _is_declined(terms: list[Term], action: str) -> bool:
    """True in "biopsy is not recommended"."""
    if action == "none":  # "if it is stable, no follow-up"
        return bool(first(terms, "doubt", "supposed") and first(terms, "reported_change"))
    return any(
        one.kind == "negation" and two.kind == "advice" and one.end == two.at
        for one, two in pairwise(terms)
    )


def _months(terms: list[Term], action: str, source: Source) -> Fact | None:
    """In "annual CT for 5 years", the period is how long it goes on."""
    cue = next((it.at for it in terms if it.kind in ("advice", "action")), 0)
    periods = [it for it in terms if it.kind == "months"]
    # The first of "stable for 2 years, CT in 6 months" is no interval.
    if len(periods) > 1 and any(periods[0].at < it.at < cue for it in terms if it.kind == "joint"):
        periods = periods[1:]
    index = terms.index(periods[0]) if periods else len(terms)
    is_yearly = action == "screening-ct" or first(terms[:index], "yearly")
    if is_yearly and (not periods or periods[0].value[0] > 12):
        return recorded(12, source)
    if not periods:
        return None
    low, high = periods[0].value
    while index > 1 and (terms[index - 2].kind, terms[index - 1].kind) == ("number", "joint"):
        index -= 2  # the first of "3, 12 and 24 months"
        if terms[index + 2].at - terms[index].at == 2 and 1 <= terms[index].value < low:
            low = high = terms[index].value
    return between(low, high, source) if high <= INPUTS["reported_months"].limits[1] else None


def overall_step(found: list[Facts]) -> Facts:
    """The most demanding step, and of two CTs the sooner."""

    def demand(facts: Facts) -> tuple[int, float]:
        months = facts.get("reported_months")
        soonest = float(months.value or (months.within or (0,))[0]) if months else 1000
        return _DEMAND.index(str(facts["reported_action"].value)), -soonest

    return max(found, key=demand, default={})
