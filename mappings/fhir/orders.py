"""Orders: what is asked for, for when and why."""

from typing import Literal, cast

from msgspec.structs import replace

from mappings.fhir.index import Index
from mappings.fhir.resources import Condition, Observation, Reference, ServiceRequest
from mappings.terminology import Concept, meaning_of_words
from scoring.care import Kind, Order
from scoring.chart import Span

NO_ID = "ServiceRequest/"  # so that no card offers to remove a draft by a name of our making


def order_of(index: Index, request: ServiceRequest) -> Order | None:
    """None for anything but an order of a step in a nodule's care."""
    words = index.terminology.meaning("orders", request.code)
    if not words:
        if meaning_of_words("exam", request.code.name) in ("ct", "screening-ct", "pet-ct"):
            index.note_unmapped(request, request.code)
        return None
    if request.do_not_perform:
        return None
    reasons = {_reason(index, concept) for concept in request.reason_code}
    reasons |= {_reason_behind(index, request, it) for it in request.reason_reference}
    reason: Literal["nodule", "other"] | None = None
    if reasons - {None}:
        reason = "nodule" if reasons == {"nodule"} else "other"
    codes = tuple((it.system, it.code) for it in request.code.coding)
    source = request.source() if request.id else replace(request.source(), reference=NO_ID)
    return Order(source, cast(Kind, words[0]), _planned(request), reason, codes)


def _planned(request: ServiceRequest) -> Span | None:
    timing = request.occurrence_timing
    period = request.occurrence_period
    if timing and timing.repeat:
        period = period or timing.repeat.bounds_period
    moments = [request.occurrence_date_time] if request.occurrence_date_time else []
    if timing and timing.event:
        moments = [min(timing.event, key=lambda it: it.at)]
    elif period:
        moments = [it for it in (period.start, period.end) if it]
    if not moments:
        return None
    return Span(min(it.span.first for it in moments), max(it.span.last for it in moments))


def _reason(index: Index, concept: Concept) -> str | None:
    """Either "nodule" or "other"; None for a reason that says nothing."""
    words = index.terminology.meaning("conditions", concept)
    if words == ("nodule",):
        return "other" if meaning_of_words("reason", concept.text) == "other" else "nodule"
    if words != ("lung-finding",) and (words or index.terminology.has_icd(concept)):
        return "other"
    if not concept.coding and not concept.text:
        return None
    return meaning_of_words("reason", concept.name) or "other"


def _reason_behind(index: Index, request: ServiceRequest, reference: Reference) -> str | None:
    key = index.target(request, reference)
    if condition := index.get(key, Condition):
        return _reason(index, condition.code)
    if observation := index.get(key, Observation):
        role = index.terminology.meaning(
            "imaging_observations", observation.value_codeable_concept, observation.code
        )
        return "nodule" if role in (("nodule",), ("nodules",), ("lung-rads",)) else "other"
    return _reason(index, Concept(text=reference.display))
