"""Keyword facts in, charts and assessments out. A tuple is a bound; None is unknown."""

import datetime as dt

from scoring.assess import assess
from scoring.case import Case
from scoring.chart import Chart, Finding
from scoring.completion import complete_nodule, complete_patient
from scoring.facts import Source, recorded, unknown
from scoring.guidelines import GUIDELINES
from scoring.models import MODELS
from scoring.policy import Policy
from scoring.vocabulary import PATIENT

TODAY = dt.date(2027, 1, 2)
NOON = dt.datetime(2027, 1, 2, 12, tzinfo=dt.UTC)
MONTH = 365.25 / 12
LOW_RISK = {"age": 60, "sex": "male", "smoking": "never"}
SMOKER = {"age": 70, "smoking": "current", "pack_years": 50}
FLEISCHNER, LUNG_RADS, BTS = "fleischner-2017", "lung-rads-2022", "bts-2015"
WORK_UP = ("pet-ct", "biopsy", "resection")


def facts(*sources, **values):
    def fact(value):
        if value is None or isinstance(value, tuple):
            return unknown(*sources, within=value or ())
        return recorded(value, *sources)

    return {name: fact(value) for name, value in values.items()}


def seen(days_ago, size=None, *, name="a", origin="coded", tracking=(), verdict=None, **values):
    """One finding, whose id is its name and age, such as "a90"."""
    sized = values if size is None else {"long_axis_mm": size} | values
    return Finding(
        f"{name}{days_ago}",
        f"exam{days_ago}",
        None if days_ago is None else NOON - dt.timedelta(days=days_ago),
        facts(Source(f"Observation/{name}{days_ago}"), **sized),
        origin,
        tracking,
        facts(**verdict or {}),
    )


def run(chart, guideline=FLEISCHNER, *, corrections=(), as_of=TODAY, **policy):
    return assess(chart, corrections, Policy(guideline=guideline, **policy), as_of)


def nodules(*findings, guideline=FLEISCHNER, corrections=(), **patient):
    chart = Chart("p1", facts(**LOW_RISK | patient), findings=findings)
    return run(chart, guideline, corrections=corrections).nodules


def _split(values):
    patient = {name: value for name, value in values.items() if name in PATIENT}
    return patient, {name: value for name, value in values.items() if name not in PATIENT}


def row(size=None, *, days_ago=0, **values):
    """A lower-lobe nodule in a man of 60 who never smoked, unless told otherwise."""
    patient, own = _split(LOW_RISK | {"lobe": "RLL"} | values)
    return Chart("p1", facts(**patient), findings=(seen(days_ago, size, **own),))


def nodule(size=None, guideline=FLEISCHNER, **values):
    (only,) = run(row(size, **values), guideline).nodules
    return only


def step(assessed):
    return assessed.recommendation.actions, assessed.recommendation.months


def since(size, months):
    """The facts of an earlier scan."""
    return {"prior_long_axis_mm": size, "days_since_prior": months * MONTH}


def case(size=None, **values):
    """For a rule on its own: derived facts and probabilities may be given too."""
    sized = values if size is None else {"long_axis_mm": size} | values
    patient, own = _split(LOW_RISK | {"lobe": "RLL"} | sized)
    return Case.of(complete_patient(facts(**patient)) | complete_nodule(facts(**own)))


def score(model, size=None, **values):
    return MODELS[model].score(case(size, **values))


def advice(guideline, size=None, **values):
    given = GUIDELINES[guideline].advise(case(size, **values))
    return given.actions, given.months


NONE = ("none",), None
PET = ("pet-ct",), None
SPECIALIST = ("specialist",), None
WORKED_UP = WORK_UP, None
SAMPLED = ("biopsy", "resection"), None


def ct(start, end=None):
    return ("ct",), (start, end or start)


def optional(start, end=None):
    return ("optional-ct",), (start, end or start)
