"""What can honestly be shown of an imaging model for which the site has no model file."""

from msgspec import Struct

from scoring import wording
from scoring.assessment import NoduleAssessment, Score
from scoring.case import Case
from scoring.models.imaging import ODDS_RATIOS, UNFITTED
from scoring.vocabulary import MEASURED, SPECS

# They have a reason for every nodule, so an assessment neither computes nor stores them.
SCORES: dict[str, Score] = {name: it.score(Case.of({})) for name, it in UNFITTED.items()}


class Unfitted(Struct, frozen=True):
    """Each of `odds_ratios` is a term, its printed ratio, and this nodule's value.

    `outside` says why the paper would have left this nodule out.
    """

    id: str
    name: str
    reason: str
    outside: str | None
    odds_ratios: list[tuple[str, str, str]]


def measurements(nodule: NoduleAssessment) -> list[tuple[str, str]]:
    """Label and value of what `measure` found on the nodule's latest CT."""
    names = [name for name in (*MEASURED, "contrast") if name in nodule.facts]
    return [(SPECS[name].label, wording.fact_value(name, nodule.facts[name])) for name in names]


def unfitted(nodule: NoduleAssessment) -> list[Unfitted]:
    facts = nodule.patient_facts | nodule.facts
    case = Case.of(facts)
    return [
        Unfitted(
            name,
            model.name,
            SCORES[name].reason or "",
            next(filter(None, (check(case) for check in model.excludes)), None),
            [
                (
                    it.label,
                    f"{it.ratio:.2f} ({it.low:.2f} to {it.high:.2f})",
                    wording.fact_value(it.fact, facts[it.fact]) if it.fact in facts else "unknown",
                )
                for it in ODDS_RATIOS[name]
            ],
        )
        for name, model in UNFITTED.items()
        if name not in nodule.scores
    ]
