"""Finds the one fact that is worth a clinician's time."""

from scoring.advising.decision import Decision, decide_on, is_closed
from scoring.advising.risk import weigh
from scoring.assessment import Question
from scoring.case import possibilities
from scoring.facts import Facts, Value, recorded
from scoring.guidelines.advice import Advice
from scoring.models import MODELS
from scoring.policy import Policy
from scoring.series.tracking import is_sized
from scoring.vocabulary import SPECS

# Of the assumed facts, the signs that a second look at the images settles and advice turns on.
_SIGNS = ("spiculated", "lobulated")
# The models that bear on the advice, beside a site's headline, and the signs that none reads.
_DECIDING = ("mayo", "herder", "brock")
_UNWEIGHED = {*_SIGNS} - {
    name for it in (*_DECIDING, "lions-prey") for term in MODELS[it].terms for name in term.inputs
}
# What to ask for in place of a derived fact.
_INSTEAD = {
    "mean_diameter_mm": "long_axis_mm",
    "growth_mm": "prior_long_axis_mm",
    "growth_mm_in_year": "prior_long_axis_mm",
    "growth_mm_per_3_months": "prior_long_axis_mm",
    "prior_mean_diameter_mm": "prior_long_axis_mm",
    "days_followed": "prior_long_axis_mm",
    "solid_growth_mm": "prior_solid_part_mm",
}
# Weighing each answer takes too long where nearly everything is unknown. Then this order decides.
_MOST_TRIED = 200
_WORDING = {
    "long_axis_mm": "How large is the nodule?",
    "solid_part_mm": "How large is the solid part?",
    "prior_long_axis_mm": "How large was this nodule on the earlier CT, and when?",
    "age": "How old is the patient?",
    "smoking": "Has the patient ever smoked?",
    "pack_years": "How many pack-years has the patient smoked?",
    "years_since_quit": "When did the patient stop smoking?",
    "years_since_cancer": "When was the earlier cancer diagnosed?",
    "cancer_active": "Does the patient have an active cancer?",
    "cancer_extrathoracic": "Was the earlier cancer outside the chest?",
    "sex": "What is the patient's sex?",
    "nodule_count": "How many nodules are on the scan?",
    "calcification": "Has the nodule a benign pattern of calcification?",
    "prior_category": "What was the Lung-RADS category of the earlier CT?",
    "lobe": "Which lobe is the nodule in?",
    "spiculated": "Is the nodule spiculated?",
    "lobulated": "Is the nodule lobulated?",
    "composition": "Is the nodule solid, part-solid or ground-glass?",
}


def ask(decision: Decision, guideline: str, policy: Policy) -> Question | None:
    """Only a fact whose answer could change a required step."""
    facts = decision.case.facts
    if is_closed(decision.case):
        return None
    if decision.advice is None or (decision.case.get("new") and not is_sized(facts)):
        return _question("long_axis_mm", facts)

    def supposing(name: str, value: Value) -> Decision:
        case = decision.case.given({name: recorded(value)})
        only = _DECIDING if policy.headline == "standard" else (*_DECIDING, policy.headline)
        risk = decision.risk if name in _UNWEIGHED else weigh(case, guideline, policy, only)
        return decide_on(case, risk, guideline)

    def doubt_left(name: str) -> float:
        values = possibilities(name, facts[name])
        ends = values[0], values[-1]
        return sum(len(_steps(supposing(name, value).outcomes)) for value in ends)

    if len(decision.outcomes) > 1 and len(_steps(decision.outcomes)) > 1:
        weighed = len(decision.unknown) > 1 and decision.tried <= _MOST_TRIED
        return _question(min(decision.unknown, key=doubt_left if weighed else _place), facts)
    # No guideline reads these as unknown: an assumed sign, or a date that would admit a model.
    doubts = [(name, True) for name in _SIGNS if facts[name].state == "assumed"]
    if decision.case.get("cancer_history") and facts["cancer_active"].value is None:
        doubts.insert(0, ("cancer_active", False))
    for name, answer in doubts:
        advice = supposing(name, answer).advice
        if advice and advice.required_step != decision.advice.required_step:
            return _question(name, facts)
    return None


def _place(name: str) -> int:
    asked = _INSTEAD.get(name, name)
    return [*_WORDING, asked].index(asked)


def _steps(outcomes: tuple[Advice, ...]) -> set[object]:
    return {advice.required_step for advice in outcomes}


def _question(name: str, facts: Facts) -> Question:
    if name == "cancer_active" and "years_since_cancer" in facts:
        name = "years_since_cancer"
    name = _INSTEAD.get(name, name)
    return Question(name, _WORDING.get(name, f"{SPECS[name].label}?"))
