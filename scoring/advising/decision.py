"""From a nodule's facts to one piece of advice, however much is unknown."""

from msgspec import Struct
from msgspec.structs import replace

from scoring.advising.risk import Risk, guideline_inputs, is_child, weigh
from scoring.case import Case, explore
from scoring.facts import Facts, ends_of
from scoring.guidelines import GUIDELINES, lung_rads
from scoring.guidelines.advice import GROWTH_MM, INVASIVE, MASS_ABOVE_MM, Advice, benign, nothing
from scoring.policy import Policy

_SIZES = ("long_axis_mm", "mean_diameter_mm")
_PET_FROM_MM = 8


class Decision(Struct, frozen=True):
    """`outcomes` are all that the unknown facts allow, and `unknown` those that were consulted.

    There is no `advice` while the guideline needs a size and has none. `tried` counts the
    mixtures of answers that the guideline was run on.
    """

    case: Case
    risk: Risk
    advice: Advice | None
    outcomes: tuple[Advice, ...]
    unknown: tuple[str, ...] = ()
    tried: int = 1


def decide(facts: Facts, guideline: str, policy: Policy) -> Decision:
    case = Case.of(facts)
    return decide_on(case, weigh(case, guideline, policy), guideline)


def decide_on(case: Case, risk: Risk, guideline: str) -> Decision:
    if advice := _beyond_guidelines(case, guideline):
        return Decision(case, risk, advice, (advice,))

    probabilities, behind = guideline_inputs(risk)
    read: list[str] = []
    outcomes = explore(GUIDELINES[guideline].advise, case.given(probabilities), read)
    if not read:
        return Decision(case, risk, outcomes[0], (outcomes[0],))
    if ends_of(case.facts["long_axis_mm"]) is None and any(name in read for name in _SIZES):
        return Decision(case, risk, None, (), ("long_axis_mm",))
    distinct = tuple(dict.fromkeys(outcomes))
    unknown = tuple(dict.fromkeys(fact for name in read for fact in behind.get(name, (name,))))
    advice = _choose(distinct, case)
    if len({it.category for it in distinct}) > 1:
        advice = replace(advice, category=None)  # the highest that is possible is not the category
    return Decision(case, risk, advice, distinct, unknown, len(outcomes))


def is_closed(case: Case) -> bool:
    """Whether there is nothing left to decide."""
    return any(map(case.get, ("deceased", "lung_metastases", "resolved")))


def is_mass(case: Case) -> bool:
    size = ends_of(case.facts["long_axis_mm"])
    return size is not None and size[0] > MASS_ABOVE_MM


def _beyond_guidelines(case: Case, guideline: str) -> Advice | None:
    screening = guideline == lung_rads.LUNG_RADS.id
    if case.get("deceased"):
        return nothing("The patient has died")
    if case.get("lung_metastases"):
        return nothing("Known lung metastases: no nodule guideline applies")
    if case.get("resolved"):
        return lung_rads.manage(case, "1", "Resolved") if screening else nothing("Resolved")
    if is_child(case.facts):
        return Advice(
            ("specialist",), "No guideline covers a child: specialist review", covered=False
        )
    if case.get("proven_benign"):
        return None
    if not screening and _is_a_plain_cyst(case):
        return nothing("A thin-walled cyst is no nodule: no follow-up")
    if case.get("airway") == "segmental" and not screening and not is_mass(case):
        rule = "The guideline does not cover a nodule in a central airway: specialist review"
        return Advice(("specialist",), rule, covered=False)
    # Lung-RADS has rows of its own for ground glass of 30 mm and more.
    if is_mass(case) and not (screening and case.get("composition") == "ground-glass"):
        verdicts = explore(lung_rads.advise, case, []) if screening else []
        category = max(verdicts, key=lambda it: it.urgency).category if verdicts else None
        rule = "A mass over 30 mm is beyond the nodule guidelines: specialist review"
        return Advice(("specialist",), rule, None, category, covered=False)
    return None


def _is_a_plain_cyst(case: Case) -> bool:
    """Ours, after Lung-RADS: nothing says that it has a solid or hazy part, or that it grows."""
    if case.get("cyst") != "thin-walled" or case.facts["composition"].state != "assumed":
        return False
    growth = case.facts.get("growth_mm")
    grown = growth is not None and (ends_of(growth) or (0, GROWTH_MM))[1] >= GROWTH_MM
    signs = ("spiculated", "lobulated", "cyst_growth", "new")
    return not (grown or case.get("reported_change") == "larger" or any(map(case.get, signs)))


def _choose(outcomes: tuple[Advice, ...], case: Case) -> Advice:
    """Prefer the earlier imaging, but no invasive step that only some answers support."""
    covered = [it for it in outcomes if it.covered]
    if 0 < len(covered) < len(outcomes):
        # That it may be benign does not bring the patient inside the guideline.
        signs = tuple(filter(None, explore(benign, case, [])))
        covered = [it for it in covered if not it.rule.startswith(signs)]
    covered = covered or [it for it in outcomes if not it.covered]
    if len(covered) == 1:
        return covered[0]
    if all(it.actions[0] in INVASIVE for it in covered):
        return min(covered, key=lambda it: (INVASIVE.index(it.actions[0]), it.urgency))
    doubtful = {action for action in INVASIVE if not all(action in it.actions for it in covered)}
    size = ends_of(case.facts["long_axis_mm"])
    # PET says little of a small nodule, or of one so doubtful that its radiologist wants a CT.
    ct_first = case.get("reported_action") == "ct"
    small = size and size[0 if ct_first else 1] < _PET_FROM_MM
    if small and not all("pet-ct" in it.actions for it in covered):
        doubtful.add("pet-ct")
    return max((_without(it, doubtful) for it in covered), key=lambda it: it.urgency)


def _without(advice: Advice, doubtful: set[str]) -> Advice:
    actions = tuple(action for action in advice.actions if action not in doubtful)
    if actions == advice.actions:
        return advice
    rule = "What is unknown leaves work-up possible: imaging until that is settled"
    if not actions:
        return replace(advice, actions=("ct",), months=(3, 3), rule=rule)
    return replace(advice, actions=actions, rule=rule)
