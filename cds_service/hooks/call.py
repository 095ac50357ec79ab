"""One hook call: read the chart, assess it, record that, and perhaps give a card."""

import datetime as dt
import time
from functools import partial

from msgspec import Raw, Struct

from cds_service.assessing import assess_and_record, latest_day, timed_care
from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.gather import RESERVE_SECONDS
from cds_service.errors import RefusalError
from cds_service.hooks import cards
from cds_service.hooks.audience import has_chosen_role, is_clinician
from cds_service.hooks.drafts import chosen, relevant_drafts, timed
from cds_service.hooks.messages import Card, HookRequest
from cds_service.ledger import Book
from cds_service.monitoring import metrics
from cds_service.runtime import Runtime
from cds_service.serving.admission import shed
from cds_service.worklist.tracking import track
from scoring.alerting.alerts import Alert, Encounter, on_ordering, on_viewing
from scoring.care import Care, Order
from scoring.chart import Chart

# Of the deadline, so that a ledger which hangs is reported inside it.
REPLY_SECONDS = 0.03


class Answer(Struct, frozen=True):
    """With `writes_pending`, the EHR is owed something, to be sent after the reply."""

    cards: tuple[Card, ...] = ()
    writes_pending: bool = False
    ehr: Ehr | None = None


class _Call(Struct, frozen=True):
    request: HookRequest
    site: Site
    now: dt.datetime
    chart: Chart
    care: Care
    patient: Raw | None
    caveats: tuple[str, ...]
    drafts: list[Order]
    may_show: bool
    known_nodule: bool
    public_url: str


async def answer(
    runtime: Runtime,
    site: Site,
    request: HookRequest,
    deadline: float,
    *,
    known_nodule: bool = False,
) -> Answer:
    context = request.context
    ehr = _server(runtime, site, request)
    ordering = request.hook != "patient-view"
    raw_drafts = relevant_drafts(request, site) if ordering else []
    if not is_clinician(context.user) or (ordering and not raw_drafts):
        return Answer()

    now = runtime.clock()
    read = await runtime.gatherer.gather(
        context.patient_id,
        request.prefetched(),
        ehr,
        site,
        as_of=latest_day(now),
        deadline=deadline,
        known_nodule=known_nodule,
    )
    may_show = not site.silent and (site.go_live is None or site.go_live <= now.date())
    if may_show and not ordering and (read.chart.findings or read.chart.unread or known_nodule):
        may_show = await has_chosen_role(context.user, site, ehr, deadline - RESERVE_SECONDS)
    care = timed_care(read.care, site, now)
    drafts = []
    for draft in map(read.record.order, raw_drafts):
        if draft is None:
            raise RefusalError(400, "context.draftOrders: holds another patient's order")
        drafts.append(timed(draft, site, now.date()))

    call = _Call(
        request,
        site,
        now,
        read.chart,
        care,
        read.patient,
        read.caveats,
        drafts,
        may_show,
        known_nodule,
        runtime.settings.public_url,
    )
    seconds = deadline - REPLY_SECONDS - time.monotonic()
    if seconds <= 0:
        why = "The deadline passed before the chart was assessed: a slow request, or a busy service"
        raise shed(site.id, "deadline", 503, why)
    outcome = await runtime.ledger.for_patient(
        site.id,
        context.patient_id,
        partial(_record, call),
        timeout=seconds,
    )
    if outcome is None:
        return await answer(runtime, site, request, deadline, known_nodule=True)
    card, refusal, pending = outcome
    if refusal:
        raise refusal
    if card:
        metrics.of(metrics.cards, site.id, request.hook, card.indicator).inc()
    return Answer((card,) if card else (), pending, ehr)


def _server(runtime: Runtime, site: Site, request: HookRequest) -> Ehr | None:
    authorization = request.fhir_authorization
    if request.fhir_server is None:
        if authorization:
            raise RefusalError(400, "fhirServer: is required with fhirAuthorization")
        return None
    token = authorization.access_token if authorization else None
    return runtime.pools.ehr(site, request.fhir_server, token)


def _record(call: _Call, book: Book) -> tuple[Card | None, RefusalError | None, bool] | None:
    """Runs in the patient's transaction, so a card leaves only once it is committed.

    None if a clinician has added a nodule to a chart that shows none, and so was read only in part.
    """
    site, request, context = call.site, call.request, call.request.context
    if not call.chart.findings:
        has_added = any(it.added for it in book.corrections())
        if has_added and not call.known_nodule:
            return None
        if not has_added and not book.has_assessments:  # as for most patients
            return None, _record_access(call, book, has_nodule=False), False
    recorded = assess_and_record(book, call.chart, site, call.now, context.encounter_id or None)
    track(book, recorded, call.care, call.patient, call.now)
    assessment = recorded.assessment
    refusal = _record_access(call, book, has_nodule=bool(assessment.nodules))
    card = None
    if assessment.nodules and call.may_show:
        encounter = Encounter(
            assessment=assessment,
            ids=recorded.ids,
            care=call.care,
            shown=book.shown(),
            user=context.user,
            now=call.now,
            policy=site.policy,
            stale=recorded.stale,
        )
        if alert := _alert(call, encounter):
            card = cards.card(alert, encounter, site, context, call.caveats, call.public_url)
            book.record_card(
                card.uuid,
                alert.as_shown(encounter),
                hook=request.hook,
                hook_instance=request.hook_instance,
                card=card,
                suggestions=[it.uuid for it in card.suggestions],
            )
    return card, refusal, book.writes_pending


def _record_access(call: _Call, book: Book, *, has_nodule: bool) -> RefusalError | None:
    """Gives the refusal that it records, if the call earns one."""
    refusal = None if has_nodule else _refusal(call.chart)
    outcome = "incomplete" if refusal else "ok"
    book.record_access(call.request.context.user, call.request.hook, outcome, call.now)
    return refusal


def _refusal(chart: Chart) -> RefusalError | None:
    """No nodule was found. That is an answer only if everything was read."""
    if chart.unread:
        topics = ", ".join(chart.unread)
        return RefusalError(412, f"No nodule was found, but this could not be read: {topics}")
    if chart.unread_reports:
        return RefusalError(412, "No nodule was found, but a radiology report could not be read")
    return None


def _alert(call: _Call, encounter: Encounter) -> Alert | None:
    if call.request.hook == "patient-view":
        return on_viewing(encounter, call.site.go_live)
    return on_ordering(encounter, chosen(call.request, call.drafts), call.drafts)
