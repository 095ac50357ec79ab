"""A card to be grasped in five seconds: nodule, risk, step and date. The basis comes below."""

import datetime as dt
import uuid

from cds_service.config import Site
from cds_service.hooks import basis, reasons
from cds_service.hooks.markdown import plain
from cds_service.hooks.messages import Card, Coding, Context, Source
from cds_service.hooks.suggestions import order_name, suggestions
from scoring import wording
from scoring.alerts import Alert, Encounter
from scoring.assessment import NoduleAssessment
from scoring.care import day_in_words
from scoring.follow_up import Status
from scoring.guidelines import GUIDELINES
from scoring.models import MODELS

SUMMARY_CHARS = 139
MAX_LISTED = 5
# Epic attaches overrides to this code, so it must never change.
TOPIC = Coding(system="urn:nodule-cds:topic", code="lungnodule", display="Lung nodule")
_OVERRIDE_REASONS = tuple(
    Coding(system=reasons.SYSTEM, code=code, display=display)
    for code, display in reasons.REASONS.items()
)
_TOPIC_NAMES = {
    "patient": "age and sex",
    "smoking": "smoking history",
    "conditions": "the problem list",
    "family": "family history",
    "findings": "imaging results",
}


def card(
    alert: Alert, encounter: Encounter, site: Site, context: Context, stale: dt.date | None
) -> Card:
    """`stale` is the date of the assessment shown, where today's read was incomplete."""
    offered = suggestions(alert, encounter, site, context)
    # Removing one order and placing another are not alternatives.
    behavior = "any" if alert.challenge else site.cards.selection_behavior
    guideline = GUIDELINES[alert.status.nodule.recommendation.guideline]
    return Card(
        uuid=str(uuid.uuid4()),
        summary=_summary(alert, stale),
        detail="\n\n".join(_detail(alert, encounter, stale)),
        indicator=alert.indicator,
        source=Source(label=f"Nodule CDS ({guideline.name})", topic=TOPIC),
        suggestions=offered,
        selection_behavior=behavior if offered else None,
        override_reasons=_OVERRIDE_REASONS,
    )


def _summary(alert: Alert, stale: dt.date | None) -> str:
    """Models are dropped from the end until it fits."""
    nodule = alert.status.nodule
    lead = f"As of {day_in_words(stale)}: " if stale else ""
    if alert.challenge:
        lead += f"{_capital(order_name(alert.challenge.draft))} {alert.challenge.verdict}. "
    risks = _risks(nodule)
    if category := nodule.recommendation.category:
        risks.insert(0, f"Lung-RADS {category}")
    name, step = wording.nodule_name(nodule), _next_step(alert.status)
    while True:
        text = f"{lead}{name}{': ' * bool(risks)}{', '.join(risks)}. {step}"
        if len(text) <= SUMMARY_CHARS or not risks:
            return text[:SUMMARY_CHARS]
        risks.pop()


def _risks(nodule: NoduleAssessment) -> list[str]:
    return [f"{MODELS[name].name} {wording.risk(nodule.scores[name])}" for name in nodule.shown]


def _next_step(status: Status) -> str:
    if not status.actions:
        return "Its size is needed"
    step = _capital(wording.step(status.actions[0], status.months))
    if status.state == "ordered":
        return f"{step} is ordered"
    if status.state == "overdue":
        return f"{step} overdue since {day_in_words(status.due)}"
    return f"{step}, by {day_in_words(status.due)}" if status.due and status.open else step


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _detail(alert: Alert, encounter: Encounter, stale: dt.date | None) -> list[str]:
    status, nodule = alert.status, alert.status.nodule
    advice = nodule.recommendation
    parts = [f"**{alert.challenge.why}.**"] if alert.challenge else []
    if order := alert.unneeded:
        written = day_in_words(order.source.date)
        parts.append(f"**The {order_name(order)} ordered on {written} is no longer needed.**")
    due = f", due by {day_in_words(status.due)}" if status.due else ""
    parts.append(f"**Next step: {wording.steps(status.actions, status.months)}{due}.**")
    scan = f"scan of {day_in_words(nodule.scanned)}" if nodule.scanned else "undated finding"
    parts.append(f"{GUIDELINES[advice.guideline].name}, on the {scan}. {plain(advice.rule)}.")
    parts += basis.quotes(nodule)
    if cautions := _cautions(status, encounter, stale):
        parts.append("\n".join(f"- {line}" for line in cautions))
    parts += basis.models(nodule) + basis.inputs(nodule)
    others = [it for it in encounter.assessment.nodules if it.id != nodule.id]
    if others:
        listed = [_in_brief(it) for it in others[:MAX_LISTED]]
        more = f"; and {len(others) - MAX_LISTED} more" if len(others) > MAX_LISTED else ""
        parts.append(f"Also seen: {'; '.join(listed)}{more}.")
    return parts


def _in_brief(nodule: NoduleAssessment) -> str:
    advice = nodule.recommendation
    return f"{wording.nodule_name(nodule)} ({wording.steps(advice.actions, advice.months)})"


def _cautions(status: Status, encounter: Encounter, stale: dt.date | None) -> list[str]:
    """All that could change a clinician's mind, the most useful first."""
    nodule, assessment = status.nodule, encounter.assessment
    advice = nodule.recommendation
    lines = []
    if stale:
        lines.append(
            "**The chart could not be read completely just now.** "
            f"This is the last complete assessment, of {day_in_words(stale)}."
        )
    if assessment.unread:
        names = ", ".join(_TOPIC_NAMES[topic] for topic in assessment.unread)
        lines.append(f"**Could not be read completely: {names}.**")
    if nodule.question:
        lines.append(f"**{nodule.question.text}** The answer could change the step.")
    if advice.alternatives:
        lines.append(f"What is unknown also allows: {'; '.join(advice.alternatives)}.")
    lines += [f"{plain(note)}." for note in (status.why, *advice.notes) if note]
    if status.state == "overdue" and status.order:
        lines.append(f"It was ordered on {day_in_words(status.order.source.date)}, but not done.")
    if not encounter.care.complete:
        lines.append("Orders and procedures could not be read: the step may be in hand.")
    for report in assessment.unread_reports[:MAX_LISTED]:
        cause = plain(report.quote or "cause unknown")
        lines.append(f"The report of {day_in_words(report.date)} could not be read ({cause}).")
    refused = [it for it in assessment.problems if it.refused]
    lines += [
        f"Not used: {plain(it.reference)}, {plain(it.message)}." for it in refused[:MAX_LISTED]
    ]
    return lines
