"""The worklist's rows: one for each nodule, from its assessment and its follow-up."""

import datetime as dt
from collections.abc import Sequence

from msgspec import Struct

from scoring import wording
from scoring.assessment import Assessment, NoduleAssessment
from scoring.care import Care
from scoring.follow_up import State, Status

MAX_QUOTE_CHARS = 400


class Row(Struct, frozen=True, kw_only=True):
    """Probabilities are fractions. docs/sweep.md explains each column."""

    patient: str
    nodule: str
    description: str
    state: State
    due: dt.date | None
    days_overdue: int | None
    step: str
    actions: str
    urgency: int
    model: str | None
    probability: float | None
    low: float | None
    high: float | None
    scanned: dt.date | None
    guideline: str
    category: str | None
    rule: str
    why: str | None
    order: str | None
    held: str | None
    question: str | None
    complete: bool
    unread: str | None
    from_text: bool
    evidence: str | None
    sources: str


def rows_of(
    assessment: Assessment,
    statuses: Sequence[Status],
    care: Care,
    today: dt.date,
    *,
    stale: dt.date | None = None,
) -> list[Row]:
    """`statuses` are what `follow_up` gave. `stale` dates an assessment that is not today's."""
    unread = [
        *assessment.unread,
        *["reports"] * bool(assessment.unread_reports),
        *["orders"] * (not care.complete),
        *[f"chart-since-{stale}"] * bool(stale),
    ]
    return [_row(assessment.patient, it, care, today, " ".join(unread)) for it in statuses]


def priority(row: Row) -> tuple[float, ...]:
    """Sorts first what someone must act on; then work-up before a CT, the overdue, and by risk.

    A nodule with no probability, such as a mass or one lost for years, counts as the riskiest.
    """
    first = row.actions.partition(" ")[0]
    waits = row.state == "ordered" or row.held is not None
    return (
        {"done": 2, "closed": 3}.get(row.state, int(waits)),
        int(first in ("", *wording.CT_ACTIONS)) + int(first == "optional-ct"),
        int(row.state != "overdue"),
        -(1 if row.high is None else row.high),
        (row.due or dt.date.max).toordinal(),
    )


def _row(patient: str, status: Status, care: Care, today: dt.date, unread: str) -> Row:
    nodule, advice = status.nodule, status.nodule.recommendation
    score = nodule.scores[nodule.headline] if nodule.headline else None
    due = status.due if status.open else None
    actions = status.actions if status.open else ("none",)
    return Row(
        patient=patient,
        nodule=nodule.id,
        description=wording.nodule_name(nodule),
        state=status.state,
        due=due,
        days_overdue=(today - due).days if due and status.state == "overdue" else None,
        step=wording.steps(actions, status.months),
        actions=" ".join(actions),
        urgency=status.urgency,
        model=nodule.headline,
        probability=score.probability if score else None,
        low=score.low if score else None,
        high=score.high if score else None,
        scanned=nodule.scanned,
        guideline=advice.guideline,
        category=advice.category,
        rule=advice.rule,
        why=status.why,
        order=status.order.source.reference if status.order else None,
        held=_held(status, care),
        question=nodule.question.text if nodule.question and status.open else None,
        complete=not unread,
        unread=unread or None,
        from_text=nodule.from_text,
        evidence=_quote(nodule),
        sources=" ".join(dict.fromkeys(it.partition("#")[0] for it in nodule.findings)),
    )


def _held(status: Status, care: Care) -> str | None:
    """Why an open step is not being asked for."""
    if status.open and care.comfort_care:
        return "comfort-care"
    if status.override and status.override.until:
        return "snoozed"
    return status.override.reason if status.override else None


def _quote(nodule: NoduleAssessment) -> str | None:
    facts = nodule.facts
    ranked = (facts["long_axis_mm"], facts["lobe"], *facts.values())
    quote = next((it.quote for fact in ranked for it in fact.sources if it.quote), None)
    return quote and quote[:MAX_QUOTE_CHARS] + "…" * (len(quote) > MAX_QUOTE_CHARS)
