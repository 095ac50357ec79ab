"""An assessment as the JSON that `assess`, `score` and `POST /api/score` give."""

from typing import Any

import msgspec

from scoring.assessment import Assessment, NoduleAssessment, Score
from scoring.facts import Facts
from scoring.models import about
from scoring.unfitted import SCORES

Json = dict[str, Any]


def assessment_json(assessment: Assessment) -> Json:
    """Plain data. Probabilities are fractions, and an unknown is None."""
    data: Json = msgspec.to_builtins(
        {
            "patient": {"id": assessment.patient, "facts": _values(assessment.facts)},
            "as_of": assessment.as_of,
            "nodules": [_nodule(nodule) for nodule in assessment.nodules],
            "unread": assessment.unread,
            "unread_reports": assessment.unread_reports,
            "problems": assessment.problems,
        }
    )
    return data


def _values(facts: Facts) -> Json:
    return {name: facts[name].value for name in sorted(facts)}


def _nodule(nodule: NoduleAssessment) -> Json:
    facts = nodule.patient_facts | nodule.facts
    scores = {name: _score(name, score) for name, score in nodule.scores.items()}
    return {
        "id": nodule.id,
        "scanned": nodule.scanned,
        "facts": _values(nodule.facts),
        "patient_facts": _values(nodule.patient_facts),
        "assumed": nodule.named("assumed"),
        "unknown": nodule.named("unknown"),
        "bounds": {name: fact.within for name, fact in sorted(facts.items()) if fact.within},
        "sources": {name: fact.sources for name, fact in sorted(facts.items()) if fact.sources},
        "headline": nodule.headline,
        "shown": nodule.shown,
        "scores": scores | {name: it for name, it in _UNFITTED.items() if name not in scores},
        "recommendation": msgspec.structs.asdict(nodule.recommendation),
        "question": nodule.question,
        "series": [msgspec.structs.asdict(measurement) for measurement in nodule.series],
    }


def _score(name: str, score: Score) -> Json:
    contributions = [msgspec.structs.asdict(it) for it in score.contributions]
    named = {"name": about(name, score).name, "contributions": contributions}
    return msgspec.structs.asdict(score) | named


_UNFITTED = {name: _score(name, score) for name, score in SCORES.items()}
