"""Recomputes stored assessments with today's code, from the arguments that were stored."""

from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial
from math import isclose
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cds_service.audit.auditor import Auditor
from cds_service.ledger.model_files import find_model_files
from cds_service.ledger.records import EvaluationBody
from cds_service.ledger.search import Scope, Stored
from mappings.fhir.risk_assessment import Json, advice
from scoring.assess import assess
from scoring.assessment import NoduleAssessment, Score
from scoring.facts import Fact
from scoring.model_file import ModelFile

Aspect = Literal["advice", "score", "fact", "wording", "failure"]


class Difference(NamedTuple):
    """`assessment` is empty for a nodule that only today's version finds."""

    recorded: str
    patient: str
    assessment: str
    aspect: Aspect
    name: str
    stored: str
    today: str


async def replayed(auditor: Auditor, scope: Scope) -> AsyncIterator[list[Difference]]:
    """For each stored run of `assess`, how today's differs. Only a difference names a patient."""
    await auditor.record("replay", "A replay")
    files: dict[str, ModelFile] = {}
    async for page in auditor.history(scope, ("evaluation",)):
        if wanted := {it for record in page for it in record.body.model_files} - files.keys():
            files |= await auditor.ledger.read(partial(find_model_files, digests=wanted))
        results = [list(differences(record, files)) for record in page]
        if named := [it.patient for result in results for it in result]:
            await auditor.record("replay", "A replay's differences", named)
        for result in results:
            yield result


def differences(record: Stored, files: Mapping[str, ModelFile]) -> Iterator[Difference]:
    body: EvaluationBody = record.body
    at, patient = record.at.isoformat(), record.patient
    if lost := [it for it in body.model_files if it not in files]:
        yield Difference(at, patient, "", "failure", "model file", lost[0], "missing or changed")
        return
    policy = replace(body.policy, models=tuple(files[it] for it in body.model_files))
    try:
        again = assess(body.chart, body.corrections, policy, body.assessment.as_of)
    except Exception as error:  # One record that today's code rejects must not hide the others.
        yield Difference(at, patient, "", "failure", type(error).__name__, "", "")
        return
    stored = {it.id: it for it in body.assessment.nodules}
    today = {it.id: it for it in again.nodules}
    for nodule in stored | today:
        assessment: str = record.summary.ids.get(nodule, "")
        for change in _changes(stored.get(nodule), today.get(nodule)):
            yield Difference(at, patient, assessment, *change)


def _changes(
    old: NoduleAssessment | None, new: NoduleAssessment | None
) -> Iterator[tuple[Aspect, str, str, str]]:
    if old is None or new is None:
        yield "advice", "nodule", advice(old) if old else "none", advice(new) if new else "none"
        return
    before, after = _advised(old), _advised(new)
    for name in before:
        if before[name] != after[name]:
            yield "advice", name, str(before[name]), str(after[name])
    if before == after and _worded(old) != _worded(new):
        yield "wording", "advice", _worded(old), _worded(new)
    if old.shown != new.shown:
        yield "score", "shown", ", ".join(old.shown), ", ".join(new.shown)
    for model in old.scores | new.scores:
        scores = old.scores.get(model), new.scores.get(model)
        if not _agree(*scores):
            yield "score", model, _score(scores[0]), _score(scores[1])
    facts = old.patient_facts | old.facts, new.patient_facts | new.facts
    for name in facts[0] | facts[1]:
        was, now = (_fact(it.get(name)) for it in facts)
        if was != now:
            yield "fact", name, was, now


def _advised(nodule: NoduleAssessment) -> Json:
    it = nodule.recommendation
    return {
        "guideline": it.guideline,
        "category": it.category,
        "actions": ", ".join(it.actions),
        "months": it.months,
        "opens": it.opens,
        "due": it.due,
        "urgency": it.urgency,
        "alternatives": ", ".join(it.alternatives),
        "question": nodule.question and nodule.question.fact,
    }


def _worded(nodule: NoduleAssessment) -> str:
    return f"{advice(nodule)} {nodule.question.text}" if nodule.question else advice(nodule)


def _agree(old: Score | None, new: Score | None) -> bool:
    """Machines can differ in the last digits of an exponential."""
    if old is None or new is None or _qualified(old) != _qualified(new):
        return False
    pairs = (old.probability, new.probability), (old.low, new.low), (old.high, new.high)
    return all(a == b or (a is not None and b is not None and isclose(a, b)) for a, b in pairs)


def _qualified(score: Score) -> str:
    return "; ".join(filter(None, (f"version {score.version}", score.reason, *score.caveats)))


def _score(score: Score | None) -> str:
    if score is None:
        return "none"
    ends = dict.fromkeys(f"{end:.4%}" for end in (score.low, score.high) if end is not None)
    return f"{' to '.join(ends)} ({_qualified(score)})".strip()


def _fact(fact: Fact | None) -> str:
    """A fact that a version lacks is as good as unknown."""
    values = () if fact is None else fact.within if fact.value is None else (fact.value,)
    words = [f"{it:.9g}" if isinstance(it, float) else str(it) for it in values]
    return f"{' to '.join(words)} ({fact.state})" if fact and words else "unknown"
