"""Turns a decision into the recommendation: the radiologist's word, LIONS PREY's, and dates."""

import datetime as dt

from dateutil.relativedelta import relativedelta
from msgspec.structs import replace

from scoring import wording
from scoring.advising.decision import Decision, is_closed, is_mass
from scoring.advising.risk import models_of
from scoring.assessment import Recommendation
from scoring.case import Case, explore
from scoring.completion import is_avid
from scoring.facts import ends_of
from scoring.guidelines import lung_rads
from scoring.guidelines.advice import (
    GROWTH_MM,
    UNREQUIRED,
    Advice,
    benign,
    nothing,
    stable_for_two_years,
)
from scoring.measures import round_half_up
from scoring.models import about
from scoring.models.brock import MANY_NODULES
from scoring.models.lions_prey import HISTOLOGY_ABOVE, LIONS_PREY
from scoring.policy import Policy
from scoring.vocabulary import CATEGORIES

_MASS_URGENCY = 400
# Of a nodule without a size: below any CT that is needed, unless the nodule is new.
_UNSIZED_URGENCY, _NEW_UNSIZED_URGENCY = 30, 200


def recommend(
    decision: Decision, guideline: str, policy: Policy, scanned: dt.date | None
) -> Recommendation:
    case = decision.case
    advice = decision.advice
    notes: list[str] = []
    is_open = not is_closed(case)
    if is_open:
        advice = _with_radiologist(decision, guideline, notes)
        advice = _with_uptake(advice, case, notes)
    if advice is None:
        urgency = _NEW_UNSIZED_URGENCY if case.get("new") else _UNSIZED_URGENCY
        return Recommendation(guideline, (), "The guideline needs a size", urgency)

    if is_open and _lions_prey_calls_for_mdt(decision, policy) and "mdt" not in advice.actions:
        first = advice.actions[0] in UNREQUIRED
        advice = _with_mdt(advice, _why_mdt(decision), first=first)
    notes += _disagreements(decision)
    if is_open:
        notes += _beyond_the_rules(decision, guideline)
    opens, due = _window(advice, scanned, policy) if scanned else (None, None)
    alternatives = _alternatives(decision, advice)
    return Recommendation(
        guideline,
        advice.actions,
        advice.rule,
        _MASS_URGENCY if is_mass(case) and not advice.covered else advice.urgency,
        advice.category,
        advice.months,
        opens,
        due,
        tuple(alternatives),
        tuple(notes),
        tuple(dict.fromkeys(action for actions in alternatives.values() for action in actions)),
    )


def outdated(recommendation: Recommendation) -> Recommendation:
    """It keeps its date, so it is overdue."""
    advice = Advice(("ct",), "Follow-up is unfinished and the last scan is old: CT now", (0, 0))
    return replace(
        recommendation,
        actions=advice.actions,
        months=advice.months,
        rule=advice.rule,
        urgency=advice.urgency,
        alternatives=(),
        notes=(),
        alternative_actions=(),
    )


def _alternatives(decision: Decision, chosen: Advice) -> dict[str, tuple[str, ...]]:
    """Each one's words, and its actions."""
    steps = {wording.steps(it.actions, it.months): it.actions for it in decision.outcomes}
    if len(steps) < 2:
        return {}
    steps.pop(wording.steps(chosen.actions, chosen.months), None)
    return steps


def _window(advice: Advice, scanned: dt.date, policy: Policy) -> tuple[dt.date | None, ...]:
    if advice.actions == ("none",):
        return None, None
    if advice.actions[0] in wording.CT_ACTIONS and advice.months:
        return tuple(scanned + relativedelta(months=months) for months in advice.months)
    return scanned, scanned + dt.timedelta(days=policy.work_up_days)


def _with_mdt(advice: Advice, why: str, *, first: bool) -> Advice:
    others = tuple(action for action in advice.actions if action != "none")
    actions = ("mdt", *others) if first else (*others, "mdt")
    return replace(advice, actions=actions, rule=f"{advice.rule}. {why}: tumour board")


def _with_uptake(advice: Advice | None, case: Case, notes: list[str]) -> Advice | None:
    """Ours: the rows for small and subsolid nodules ignore PET, but an avid one cannot wait."""
    if not is_avid(case.facts) or (advice and advice.actions[0] not in ("ct", *UNREQUIRED)):
        return advice
    why = "The nodule is avid on PET"
    if _known_harmless(case):
        notes.append(why)
        return advice
    return _with_mdt(advice or nothing("The guideline needs a size"), why, first=True)


def _with_radiologist(decision: Decision, guideline: str, notes: list[str]) -> Advice | None:
    """Never less than the radiologist asked for, and never more without saying so."""
    ours, case = decision.advice, decision.case
    category = case.get("reported_category")
    if category and guideline == lung_rads.LUNG_RADS.id:
        ours = _with_category(decision, category, notes)
    action = case.get("reported_action")
    if action is None:
        return ours
    months = _reported_months(case) if action in wording.CT_ACTIONS else None
    theirs = Advice((action,), "The radiologist's advice", months, ours.category if ours else None)
    if ours and _agree(ours, theirs):
        return ours
    said = wording.step(action, months)
    if action in wording.CT_ACTIONS and months is None:
        theirs = replace(theirs, months=(0, 12) if action == "ct" else (12, 12))  # ours
    if ours is None:
        return None if case.get("new") and action in UNREQUIRED else theirs
    if theirs.urgency > ours.urgency and ours.covered:
        ours_said = wording.steps(ours.actions, ours.months)
        notes.append(f"We follow the radiologist ({said}); the guideline alone gives {ours_said}")
        return theirs
    notes.append(f"The radiologist advised {said}")
    if action == "mdt" and action not in ours.actions:
        return replace(ours, actions=(*ours.actions, action))
    return ours


def _reported_months(case: Case) -> tuple[int, int] | None:
    ends = ends_of(case.facts.get("reported_months"))
    return ends and (int(round_half_up(ends[0])), int(round_half_up(ends[1])))


def _agree(ours: Advice, theirs: Advice) -> bool:
    action = theirs.actions[0]
    if action in UNREQUIRED and ours.actions[0] in UNREQUIRED:
        return theirs.urgency <= ours.urgency
    if action not in wording.CT_ACTIONS:
        return action in ours.actions and theirs.urgency <= ours.urgency
    # "Low-dose CT in 12 months" after screening is the next screen.
    if action not in ours.actions and ours.actions[0] != "screening-ct":
        return False
    if theirs.months is None or ours.months is None:
        return True
    return theirs.months[0] <= ours.months[1] <= theirs.months[1]


def _with_category(decision: Decision, category: str, notes: list[str]) -> Advice:
    why = f"The radiologist's category {category}"
    theirs = max(
        explore(lambda it: lung_rads.manage(it, category, why), decision.case, []),
        key=lambda it: it.urgency,
    )
    ours = decision.advice
    possible = {it.category.removesuffix("S") for it in decision.outcomes if it.category}
    if ours is None or (category in possible and len(possible) > 1):
        return theirs  # the radiologist saw what we do not know
    if category in possible:
        return ours
    higher = all(CATEGORIES.index(category) > CATEGORIES.index(it) for it in possible)
    if (higher or category == "0") and ours.covered:
        own = " or ".join(sorted(possible)) or "not classified"
        notes.append(f"We follow the radiologist's Lung-RADS {category}; ours is {own}")
        return theirs
    if ours.actions != ("screening-ct",):
        notes.append(f"The radiologist gave Lung-RADS {category}")
    return ours


def _lions_prey_calls_for_mdt(decision: Decision, policy: Policy) -> bool:
    case = decision.case
    if LIONS_PREY.id not in decision.risk.shown:
        return False
    low, _ = decision.risk.scores[LIONS_PREY.id].advising or (0, 0)
    change_mm = ends_of(case.facts.get("growth_mm_behind_rate"))
    if low > HISTOLOGY_ABOVE and change_mm and change_mm[0] < GROWTH_MM:
        still = models_of(policy)[LIONS_PREY.id].score(case.supposing("growth_mm_per_3_months", 0))
        low, _ = still.advising or (0, 0)
    return low > HISTOLOGY_ABOVE and not _known_harmless(case)


def _why_mdt(decision: Decision) -> str:
    score = decision.risk.scores[LIONS_PREY.id]
    if score.published is None:
        return "LIONS PREY is above 65%"
    which = "recalibrated" if (score.low or 0) > HISTOLOGY_ABOVE else "as published"
    return f"LIONS PREY, {which}, is above 65%"


def _known_harmless(case: Case) -> bool:
    return all(explore(lambda it: bool(benign(it)) or stable_for_two_years(it), case, []))


def _beyond_the_rules(decision: Decision, guideline: str) -> list[str]:
    """Lung-RADS needs neither note: it reads adenopathy, and no model."""
    if guideline == lung_rads.LUNG_RADS.id:
        return []
    notes = []
    if decision.case.get("adenopathy"):
        notes.append("The advice is for the nodule alone: the adenopathy needs its own work-up")
    if capped := decision.risk.capped:
        notes.append(
            f"For the advice, Brock counts only {MANY_NODULES} nodules ({wording.risk(capped)})"
        )
    return notes


def _disagreements(decision: Decision) -> list[str]:
    """One line where the models shown lie on both sides of the threshold for histology."""
    scores, shown = decision.risk.scores, decision.risk.shown
    above = [name for name in shown if (scores[name].low or 0) > HISTOLOGY_ABOVE]
    below = [name for name in shown if (scores[name].high or 0) <= HISTOLOGY_ABOVE]
    if not above or not below:
        return []
    high, low = (
        f"{about(it, scores[it]).name} ({wording.risk(scores[it])})" for it in (above[0], below[0])
    )
    return [f"The models disagree: {high} is above {HISTOLOGY_ABOVE:.0%}, and {low} is not"]
