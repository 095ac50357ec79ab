"""One patient's history in words: what was assessed from what, who was told, and what they did."""

from collections.abc import AsyncIterator, Iterator
from functools import partial
from typing import NamedTuple

from cds_service.audit.auditor import Auditor
from cds_service.audit.events import ACTIONS, event_of
from cds_service.ledger.records import CARD_KINDS, Assessed, EvaluationBody
from cds_service.ledger.search import Scope, Stored, find_records
from mappings.fhir.audit_event import Event
from mappings.fhir.risk_assessment import advice, scored_models
from scoring import wording
from scoring.facts import Fact, Source

MOST_LOOKS = 200

Told = tuple[Event, list[str]]


class Story(NamedTuple):
    """`left_out` counts the looks beyond MOST_LOOKS."""

    patient: str
    events: list[Told]
    earlier: str | None
    later: str | None
    left_out: int


async def story_of(auditor: Auditor, scope: Scope) -> AsyncIterator[Told]:
    """Each event, oldest first, with the lines that give its detail."""
    # An assessment has its evaluation's time and follows it at once, so only the last is kept.
    evaluation: EvaluationBody | None = None
    async for page in auditor.history(scope, (*ACTIONS, "evaluation")):
        await auditor.record("story", "A patient's story", {it.patient for it in page})
        for record in page:
            if record.kind == "evaluation":
                evaluation = record.body
            else:
                yield event_of(auditor.site, record), list(_detail(record, evaluation))


async def story_of_assessment(auditor: Auditor, name: str) -> Story | None:
    """What names it or its cards, all that staff did before its end, and who looked meanwhile."""
    query = partial(find_records, scope=Scope(site=auditor.site, key=name), kinds=["assessment"])
    found = (await auditor.ledger.read(query)).items if name.isprintable() else []
    if not found:
        await auditor.record("story", "An assessment that is not on record")
        return None
    record, names, events = found[0], {name}, list[Told]()
    ended, later, looks = None, None, 0
    async for event, detail in story_of(auditor, Scope(site=auditor.site, patient=record.patient)):
        about = [it for _, it in event.about]
        if names.intersection(about):
            names.update(it for kind, it in event.about if kind == "card")
            if event.code == "retirement" and about[0] == name:
                ended, later = event.at, next(iter(about[1:]), None)
            if event.code not in ("assessment", "retirement") or about[0] == name:
                events.append((event, detail))
        elif ended is None or event.at <= ended:
            is_look = event.action == "R" and event.at >= record.at
            looks += is_look
            if event.code in ("correction", "navigation") or (is_look and looks <= MOST_LOOKS):
                events.append((event, detail))
    left_out = max(0, looks - MOST_LOOKS)
    return Story(record.patient, events, record.summary.supersedes, later, left_out)


def _detail(record: Stored, evaluation: EvaluationBody | None) -> Iterator[str]:
    if record.kind in CARD_KINDS:
        card = record.body.card
        yield from filter(None, card.get("detail", "").splitlines())
        yield from (f"Suggestion {it['uuid']}: {it['label']}" for it in card.get("suggestions", ()))
    elif record.kind == "feedback":
        yield from (f"Accepted suggestion {it}" for it in record.summary.accepted_suggestions)
    elif record.kind == "assessment" and evaluation:
        yield from _assessment(record.summary, evaluation)


def _assessment(assessed: Assessed, body: EvaluationBody) -> Iterator[str]:
    nodule = next(it for it in body.assessment.nodules if it.id == assessed.nodule)
    yield f"{wording.nodule_name(nodule)}, scanned {nodule.scanned or 'on an unknown date'}"
    yield advice(nodule)
    for model in scored_models(nodule):
        score, role = nodule.scores[model], " (headline)" if model == nodule.headline else ""
        yield f"{model}, version {score.version}{role}: {wording.risk(score)}"
    for name, fact in (nodule.patient_facts | nodule.facts).items():
        if fact.state != "unknown" or fact.sources:
            yield _fact(name, fact)
    guideline = nodule.recommendation.guideline
    yield (
        f"Versions: nodule-cds {body.software_version}, terminology {body.terminology_version}, "
        f"{guideline} {body.guideline_versions[guideline]}"
    )


def _fact(name: str, fact: Fact) -> str:
    """As it was stored: today's vocabulary may no longer have its name."""
    value = " to ".join(map(str, fact.within)) or "?" if fact.value is None else fact.value
    sources = f" from {', '.join(map(_source, fact.sources))}" if fact.sources else ""
    return f"{name} = {value}, {fact.state}{sources}"


def _source(source: Source) -> str:
    version = source.version and f"version {source.version}"
    date = f"of {source.date}" if source.date else None
    quote = source.quote and f'"{source.quote}"'
    return " ".join(filter(None, (source.reference, version, date, quote)))
