"""Which nodules a patient is known to have. A read that missed something takes none away."""

import datetime as dt

from msgspec.structs import replace

from cds_service.ledger import Book
from cds_service.ledger.records import Evaluation, EvaluationBody
from scoring.assess import assess
from scoring.assessment import NoduleAssessment
from scoring.facts import value_of
from scoring.policy import Policy

# By id, each nodule and the evaluation that it comes from.
Known = dict[str, tuple[NoduleAssessment, EvaluationBody]]


def evaluations(book: Book, settled: int, policy: Policy, today: dt.date) -> list[EvaluationBody]:
    """Oldest first, from the last that read everything, each with today's corrections.

    A complete read has overtaken the incomplete ones up to the record `settled`.
    """
    corrections, found = book.corrections(), []
    for entry in reversed(book.chain.entries(Evaluation)):
        if entry.seq <= settled and not entry.summary.complete:
            continue
        body: EvaluationBody = book.chain.body(Evaluation, entry.seq)
        if len(body.corrections) != len(corrections):
            assessment = assess(body.chart, corrections, policy, today)
            body = replace(body, corrections=corrections, assessment=assessment)
        found.append(body)
        if entry.summary.complete and not body.assessment.unread_reports:
            break
    return found[::-1]


def known_nodules(bodies: list[EvaluationBody]) -> Known:
    known: Known = {}
    for body in bodies:
        read = {it.id: (it, body) for it in body.assessment.nodules}
        if body.assessment.complete:
            lost = {it.reference for it in body.assessment.unread_reports}
            known = read | {name: it for name, it in known.items() if _rests_on(it[0], lost)}
        else:
            known |= {name: it for name, it in read.items() if _is_news(it[0], known)}
    return known


def _rests_on(nodule: NoduleAssessment, reports: set[str]) -> bool:
    return any(it.partition("#")[0] in reports for it in nodule.findings[-1:])


def _is_news(partial: NoduleAssessment, known: Known) -> bool:
    """Part of a chart can add a nodule, or a scan that still needs a step. It can end nothing."""
    if partial.id not in known:
        return True
    before, body = known[partial.id]
    if partial.recommendation.actions[:1] in (("none",), ("optional-ct",)):
        return bool(value_of(partial.facts, "closed"))
    ours, theirs = (it.scanned or dt.date.min for it in (partial, before))
    more_pressing = partial.recommendation.urgency > before.recommendation.urgency
    return ours > theirs or (ours == theirs and more_pressing and not body.assessment.complete)
