"""The assessment of a row, for which one may ask for a model by name."""

import datetime as dt

from msgspec.structs import replace

from scoring.advising.risk import models_of
from scoring.assess import assess
from scoring.assessment import Assessment, NoduleAssessment
from scoring.case import Case
from scoring.chart import Chart
from scoring.models import ALL_MODELS
from scoring.policy import Policy


def assess_row(chart: Chart, policy: Policy, as_of: dt.date, model: str | None) -> Assessment:
    """`model` is computed and shown even where it is excluded. The advice never rests on that."""
    assessment = assess(chart, (), policy, as_of)
    if model is None:
        return assessment
    nodules = tuple(_with_model(nodule, model, policy) for nodule in assessment.nodules)
    return replace(assessment, nodules=nodules)


def _with_model(nodule: NoduleAssessment, model: str, policy: Policy) -> NoduleAssessment:
    case = Case.of(nodule.patient_facts | nodule.facts)
    score = (ALL_MODELS | models_of(policy))[model].score(case, even_if_excluded=True)
    # What rules out every model, such as a child's age, is not among one model's own exclusions.
    score = replace(score, reason=score.reason or nodule.scores.get(model, score).reason)
    shown = tuple(dict.fromkeys((*nodule.shown, model)))
    return replace(nodule, scores=nodule.scores | {model: score}, shown=shown)
