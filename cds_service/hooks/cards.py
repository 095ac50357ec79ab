"""A card to be grasped in five seconds: nodule, risk, step and date. The basis comes below."""

import uuid

from cds_service.config import Site
from cds_service.hooks import basis, reasons
from cds_service.hooks.markdown import plain
from cds_service.hooks.messages import Card, Coding, Context, Link, Source
from cds_service.hooks.suggestions import order_name, suggestions
from cds_service.smart.registration import LAUNCH_PATH, app_of
from scoring import wording
from scoring.alerting.alerts import Alert, Encounter
from scoring.assessment import NoduleAssessment
from scoring.care import day_in_words
from scoring.follow_up import Status
from scoring.guidelines import GUIDELINES
from scoring.models import about
from scoring.wording import capital

SUMMARY_CHARS = 139
MAX_LISTED = 5
# Epic attaches overrides to this code, so it must never change.
TOPIC = Coding(system="urn:nodule-cds:topic", code="lungnodule", display="Lung nodule")
_OVERRIDE_REASONS = tuple(
    Coding(system=reasons.SYSTEM, code=code, display=display)
    for code, display in reasons.REASONS.items()
)


def card(
    alert: Alert,
    encounter: Encounter,
    site: Site,
    context: Context,
    caveats: tuple[str, ...],
    public_url: str,
) -> Card:
    """`caveats` are the searches of which the EHR says that it may have held results back."""
    offered = suggestions(alert, encounter, site, context)
    # Removing one order and placing another are not alternatives.
    behavior = "any" if alert.challenge else site.cards.selection_behavior
    guideline = GUIDELINES[alert.status.nodule.recommendation.guideline]
    name = str(uuid.uuid4())
    return Card(
        uuid=name,
        summary=_summary(alert, encounter),
        detail="\n\n".join(_detail(alert, encounter, caveats)),
        indicator=alert.indicator,
        source=Source(label=f"Nodule CDS ({guideline.name})", topic=TOPIC),
        suggestions=offered,
        selection_behavior=behavior if offered else None,
        override_reasons=_OVERRIDE_REASONS,
        links=_links(site, name, public_url),
    )


def _links(site: Site, card: str, public_url: str) -> tuple[Link, ...]:
    """The launch finds the nodule by the card's uuid."""
    if app_of(site) is None:
        return ()
    context = card if site.cards.app_context else None
    url = public_url + LAUNCH_PATH
    return (Link(label="Review or correct", url=url, type="smart", app_context=context),)


def _summary(alert: Alert, encounter: Encounter) -> str:
    """Models are dropped from the end until it fits."""
    nodule, stale = alert.status.nodule, encounter.stale
    lead = f"As of {day_in_words(stale)}: " if stale else ""
    if alert.unseen:
        lead += "A later scan may be unread. "
    if alert.challenge:
        lead += f"{capital(order_name(alert.challenge.draft))} {alert.challenge.verdict}. "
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
    scores = nodule.scores
    return [f"{about(it, scores[it]).name} {wording.risk(scores[it])}" for it in nodule.shown]


def _next_step(status: Status) -> str:
    if not status.actions:
        return "Its size is needed"
    if not status.open and status.actions != ("none",):
        return "No step is left"
    step = capital(wording.step(status.actions[0], status.months))
    if status.state == "ordered":
        return f"{step} is ordered" if status.order else "The biopsy's result is awaited"
    if status.state == "overdue":
        return (
            f"{capital(wording.step(status.actions[0]))} overdue since {day_in_words(status.due)}"
        )
    return f"{step}, by {day_in_words(status.due)}" if status.due and status.open else step


def _detail(alert: Alert, encounter: Encounter, caveats: tuple[str, ...]) -> list[str]:
    status, nodule = alert.status, alert.status.nodule
    parts = [f"**{alert.challenge.why}.**"] if alert.challenge else []
    if order := alert.unneeded:
        written = day_in_words(order.source.date)
        parts.append(f"**The {order_name(order)} ordered on {written} is no longer needed.**")
    parts.append(_step_and_rule(status))
    parts += basis.quotes(nodule)
    if cautions := _cautions(status, encounter, caveats):
        parts.append("- " + "\n- ".join(cautions))
    parts += basis.models(nodule) + basis.inputs(nodule)
    if len(encounter.assessment.nodules) > 1:
        others = [it for it in encounter.assessment.nodules if it.id != nodule.id]
        listed = [_in_brief(it) for it in others[:MAX_LISTED]]
        more = f"; and {len(others) - MAX_LISTED} more" if len(others) > MAX_LISTED else ""
        parts.append(f"Also seen: {'; '.join(listed)}{more}.")
    return parts


def _step_and_rule(status: Status) -> str:
    """Where what was done has changed the step, that comes before the guideline's rule."""
    nodule, advice = status.nodule, status.nodule.recommendation
    due = f", due by {day_in_words(status.due)}" if status.due and status.open else ""
    why = f" {status.why}." if status.why else ""
    scan = f"scan of {day_in_words(nodule.scanned)}" if nodule.scanned else "undated finding"
    return (
        f"**Next step: {wording.steps(status.actions, status.months)}{due}.**{why} "
        f"{GUIDELINES[advice.guideline].name}, on the {scan}: {plain(advice.rule)}."
    )


def _in_brief(nodule: NoduleAssessment) -> str:
    advice = nodule.recommendation
    return f"{wording.nodule_name(nodule)} ({wording.steps(advice.actions, advice.months)})"


def _cautions(status: Status, encounter: Encounter, caveats: tuple[str, ...]) -> list[str]:
    """All that could change a clinician's mind, the most useful first."""
    nodule, assessment = status.nodule, encounter.assessment
    advice = nodule.recommendation
    lines = []
    if stale := encounter.stale:
        lines.append(
            "**The chart could not be read completely just now.** "
            f"This is the last complete assessment, of {day_in_words(stale)}."
        )
    if assessment.unread:
        names = wording.topics(assessment.unread)
        lines.append(f"**Could not be read completely: {names}.**")
    if nodule.question:
        lines.append(f"**{nodule.question.text}** The answer could change the step.")
    if advice.alternatives:
        lines.append(f"What is unknown also allows: {'; '.join(advice.alternatives)}.")
    lines += [f"{plain(note)}." for note in advice.notes]
    if status.state == "overdue" and status.order:
        lines.append(f"It was ordered on {day_in_words(status.order.source.date)}, but not done.")
    if not encounter.care.complete:
        lines.append("Orders and procedures could not be read: the step may be in hand.")
    if caveats:
        lines.append(f"The EHR says that it may have withheld records: {', '.join(caveats)}.")
    for report in assessment.unread_reports[:MAX_LISTED]:
        cause = plain(report.quote or "cause unknown")
        lines.append(f"The report of {day_in_words(report.date)} could not be read ({cause}).")
    refused = [it for it in assessment.problems if it.refused]
    lines += [
        f"Not used: {plain(it.reference)}, {plain(it.message)}." for it in refused[:MAX_LISTED]
    ]
    return lines
