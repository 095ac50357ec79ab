"""Turns a decision into the recommendation: the radiologist's word, LIONS PREY's, and dates."""

import datetime as dt

from dateutil.relativedelta import relativedelta
from msgspec.structs import replace

from scoring import wording
from scoring.assessment import Recommendation
from scoring.case import Case, explore
from scoring.decision import Decision, is_mass
from scoring.facts import ends_of
from scoring.guidelines import lung_rads
from scoring.guidelines.advice import (
    GROWTH_MM,
    UNREQUIRED,
    Advice,
    benign,
    stable_for_two_years,
)
from scoring.measures import round_half_up
from scoring.models import MODELS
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
    if not any(case.get(name) for name in ("deceased", "lung_metastases", "resolved")):
        advice = _with_radiologist(advice, case, guideline, notes)
    if advice is None:
        urgency = _NEW_UNSIZED_URGENCY if case.get("new") else _UNSIZED_URGENCY
        return Recommendation(guideline, (), "The guideline needs a size", urgency)

    if _lions_prey_calls_for_mdt(decision) and "mdt" not in advice.actions:
        required = tuple(action for action in advice.actions if action not in UNREQUIRED)
        advice = replace(
            advice, actions=(*required, "mdt"), months=advice.months if required else None
        )
    notes += _disagreements(decision)
    opens, due = _window(advice, scanned, policy) if scanned else (None, None)
    return Recommendation(
        guideline,
        advice.actions,
        advice.rule,
        _MASS_URGENCY if is_mass(case) and not advice.covered else advice.urgency,
        advice.category,
        advice.months,
        opens,
        due,
        _alternatives(decision, advice),
        tuple(notes),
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
    )


def _alternatives(decision: Decision, chosen: Advice) -> tuple[str, ...]:
    steps = dict.fromkeys(wording.steps(it.actions, it.months) for it in decision.outcomes)
    if len(steps) < 2:
        return ()
    return tuple(it for it in steps if it != wording.steps(chosen.actions, chosen.months))


def _window(advice: Advice, scanned: dt.date, policy: Policy) -> tuple[dt.date | None, ...]:
    if advice.actions == ("none",):
        return None, None
    if advice.actions[0] in wording.CT_ACTIONS and advice.months:
        return tuple(scanned + relativedelta(months=months) for months in advice.months)
    return scanned, scanned + dt.timedelta(days=policy.work_up_days)


def _with_radiologist(
    ours: Advice | None, case: Case, guideline: str, notes: list[str]
) -> Advice | None:
    """Never less than the radiologist asked for, and never more without saying so."""
    category = case.get("reported_category")
    if category and guideline == lung_rads.LUNG_RADS.id:
        ours = _with_category(ours, case, category, notes)
    action = case.get("reported_action")
    if action is None:
        return ours
    months = _reported_months(case) if action in wording.CT_ACTIONS else None
    theirs = Advice((action,), "The radiologist's advice", months, ours.category if ours else None)
    if ours is None:
        return None if case.get("new") and action in UNREQUIRED else theirs
    if _agree(ours, theirs):
        return ours
    said, ours_said = wording.step(action, months), wording.steps(ours.actions, ours.months)
    if theirs.urgency > ours.urgency and ours.covered:
        notes.append(f"We follow the radiologist ({said}); the guideline alone gives {ours_said}")
        return theirs
    notes.append(f"The radiologist advised {said}")
    return ours


def _reported_months(case: Case) -> tuple[int, int] | None:
    ends = ends_of(case.facts.get("reported_months"))
    return ends and (int(round_half_up(ends[0])), int(round_half_up(ends[1])))


def _agree(ours: Advice, theirs: Advice) -> bool:
    action = theirs.actions[0]
    if action in UNREQUIRED and ours.actions[0] in UNREQUIRED:
        return True
    # "Low-dose CT in 12 months" after screening is the next screen.
    a_ct = action in wording.CT_ACTIONS and ours.actions[0] == "screening-ct"
    if action not in ours.actions and not a_ct:
        return False
    if theirs.months is None or ours.months is None:
        return True
    return theirs.months[1] >= ours.months[1] and theirs.months[0] <= ours.months[1]


def _with_category(ours: Advice | None, case: Case, category: str, notes: list[str]) -> Advice:
    why = f"The radiologist's category {category}"
    theirs = max(
        explore(lambda it: lung_rads.manage(it, category, why), case, []),
        key=lambda it: it.urgency,
    )
    our_category = ours and ours.category and ours.category.removesuffix("S")
    if ours is None or our_category == category:
        return ours or theirs
    higher = not our_category or CATEGORIES.index(category) > CATEGORIES.index(our_category)
    if (higher or category == "0") and ours.covered:
        notes.append(f"We follow the radiologist's Lung-RADS {category}; ours is {our_category}")
        return theirs
    if ours.actions != ("screening-ct",):
        notes.append(f"The radiologist gave Lung-RADS {category}")
    return ours


def _lions_prey_calls_for_mdt(decision: Decision) -> bool:
    case = decision.case
    if LIONS_PREY.id not in decision.risk.shown or case.get("deceased"):
        return False
    low = decision.risk.scores[LIONS_PREY.id].low or 0
    if low > HISTOLOGY_ABOVE and case.get("growth_mm_behind_rate", GROWTH_MM) < GROWTH_MM:
        low = LIONS_PREY.score(case.supposing("growth_mm_per_3_months", 0)).low or 0
    if low <= HISTOLOGY_ABOVE:
        return False
    return not all(explore(lambda it: bool(benign(it)) or stable_for_two_years(it), case, []))


def _disagreements(decision: Decision) -> list[str]:
    """One line where the models shown lie on both sides of the threshold for histology."""
    scores = {name: decision.risk.scores[name] for name in decision.risk.shown}
    above = [name for name, it in scores.items() if (it.low or 0) > HISTOLOGY_ABOVE]
    below = [name for name, it in scores.items() if (it.high or 0) <= HISTOLOGY_ABOVE]
    if not above or not below:
        return []
    high, low = (f"{MODELS[it].name} ({wording.risk(scores[it])})" for it in (above[0], below[0]))
    return [f"The models disagree: {high} is above {HISTOLOGY_ABOVE:.0%}, and {low} is not"]
