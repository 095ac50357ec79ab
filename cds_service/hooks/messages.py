"""What goes over the wire, as CDS Hooks 2.0 defines it. Unknown fields of a request are ignored."""

import datetime as dt
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from cds_service.errors import RefusalError
from mappings.fhir.bundle import Bundle
from mappings.fhir.resources import DECODING_ERRORS, key_of
from mappings.fhir.searches import SEARCHES

T = TypeVar("T")
# Epic's ids are longer than FHIR allows. The first character keeps ".." out of a URL.
_ID = r"[A-Za-z0-9_-][A-Za-z0-9._-]{0,254}"
_END = r"$(?!\n)"  # Python's own $ lets a last newline pass
Id = Annotated[str, Meta(pattern=f"^{_ID}{_END}")]
Text = Annotated[str, Meta(min_length=1, max_length=2048, pattern=rf"^[^\x00-\x1f]+{_END}")]
MAX_FEEDBACK = 200
ABSENT, _NULL = Raw(), Raw(b"null")


class Message(Struct, rename="camel", omit_defaults=True, kw_only=True, frozen=True):
    """No field is sent empty."""


class Context(Message, kw_only=True, frozen=True):
    user_id: Annotated[str, Meta(max_length=2048, pattern=rf"^([!-~]+/)?[A-Za-z]+/{_ID}{_END}")]
    patient_id: Id
    # Some EHRs send "" outside a visit.
    encounter_id: Annotated[str, Meta(max_length=2048, pattern=f"^[!-~]*{_END}")] | None = None
    selections: tuple[Text, ...] | None = None
    draft_orders: Raw = msgspec.field(default_factory=Raw)

    def __post_init__(self) -> None:
        # We write `Encounter/` before it, so one that is sent as a reference is cut to its id.
        if self.encounter_id and "/" in self.encounter_id:
            name = key_of(self.encounter_id).rpartition("/")[2]
            msgspec.structs.force_setattr(self, "encounter_id", name)

    @property
    def user(self) -> str:
        """`Type/id`, also where the EHR sends a full URL."""
        return key_of(self.user_id)


class Authorization(Struct, frozen=True):
    access_token: Annotated[str, Meta(pattern=f"^[!-~]+{_END}", max_length=16_384)]

    def __repr__(self) -> str:
        return "Authorization()"


class HookRequest(Message, kw_only=True, frozen=True):
    hook: Text
    hook_instance: Text
    context: Context
    fhir_server: Text | None = None
    fhir_authorization: Authorization | None = None
    prefetch: dict[str, Raw] | None = None

    def prefetched(self) -> Mapping[str, Bundle | Raw]:
        return self.prefetch or {}


_UsualPrefetch = msgspec.defstruct(
    "UsualPrefetch",
    [(key, Raw if key == "patient" else Bundle | None, ABSENT) for key in SEARCHES],
    forbid_unknown_fields=True,
)


class _UsualRequest(HookRequest, kw_only=True, frozen=True):
    """One whose prefetch is a Bundle or null for each search, and holds nothing else."""

    prefetch: _UsualPrefetch | None = None  # type: ignore[valid-type]

    def prefetched(self) -> Mapping[str, Bundle | Raw]:
        values: dict[str, Any] = msgspec.structs.asdict(self.prefetch) if self.prefetch else {}
        return {key: it or _NULL for key, it in values.items() if it is not ABSENT}


class Coding(Message, kw_only=True, frozen=True):
    code: str
    system: str | None = None
    display: str | None = None


class Action(Message, kw_only=True, frozen=True):
    type: Literal["create", "delete"]
    description: str
    resource: dict[str, Any] | None = None
    resource_id: str | None = None


class Suggestion(Message, kw_only=True, frozen=True):
    label: str
    uuid: str
    is_recommended: bool = False
    actions: tuple[Action, ...]


class Link(Message, kw_only=True, frozen=True):
    label: str
    url: str
    type: Literal["absolute", "smart"]
    app_context: str | None = None


class Source(Message, kw_only=True, frozen=True):
    label: str
    topic: Coding


class Card(Message, kw_only=True, frozen=True):
    uuid: str
    summary: Annotated[str, Meta(max_length=139)]
    detail: str
    indicator: Literal["info", "warning", "critical"]
    source: Source
    suggestions: tuple[Suggestion, ...] = ()
    selection_behavior: Literal["at-most-one", "any"] | None = None
    override_reasons: tuple[Coding, ...] = ()
    links: tuple[Link, ...] = ()


class HookResponse(Message, kw_only=True, frozen=True):
    cards: tuple[Card, ...]


class Service(Message, kw_only=True, frozen=True):
    id: str
    hook: str
    title: str
    description: str
    prefetch: dict[str, str]
    usage_requirements: str


class Discovery(Message, kw_only=True, frozen=True):
    services: tuple[Service, ...]


class AcceptedSuggestion(Message, kw_only=True, frozen=True):
    id: Text


class OverrideReason(Message, kw_only=True, frozen=True):
    reason: Coding | None = None
    user_comment: Annotated[str, Meta(max_length=10_000)] | None = None


class Feedback(Message, kw_only=True, frozen=True):
    card: Text
    outcome: Literal["accepted", "overridden"]
    outcome_timestamp: Annotated[dt.datetime, Meta(tz=True)]
    accepted_suggestions: Annotated[tuple[AcceptedSuggestion, ...], Meta(max_length=20)] = ()
    override_reason: OverrideReason | None = None
    override_reasons: OverrideReason | None = None  # Epic's spelling

    def __post_init__(self) -> None:
        if self.outcome == "accepted" and not self.accepted_suggestions:
            raise ValueError("An accepted card needs `acceptedSuggestions`")
        if self.outcome_timestamp.year in (dt.MINYEAR, dt.MAXYEAR):  # these overflow in UTC
            raise ValueError("`outcomeTimestamp` is out of range")


class FeedbackRequest(Message, kw_only=True, frozen=True):
    feedback: Annotated[tuple[Feedback, ...], Meta(max_length=MAX_FEEDBACK)]


_HINTS = {
    "$.context.patientId": "must be a bare id, as CDS Hooks 2.0 says, and not Patient/id",
    "$.context.userId": "must be Type/id, such as Practitioner/123",
    "$.feedback[": "is not as CDS Hooks 2.0 defines it",
}


_read_usual = msgspec.json.Decoder(_UsualRequest).decode


def decode_call(body: bytes) -> HookRequest:
    """A usual call's Bundles are opened in the same pass, which saves a third of the scanning."""
    try:
        return _read_usual(body)
    except DECODING_ERRORS:
        return decode(body, HookRequest)


def decode(body: bytes, kind: type[T]) -> T:
    """Raises a 400 that names the field and quotes no value, which could be a token."""
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at ")
        place = place.strip("`")
        if cause.startswith(("Invalid enum", "Expected `str` matching")):
            hints = (hint for start, hint in _HINTS.items() if place.startswith(start))
            cause = next(hints, "holds a character that is not allowed")
        raise RefusalError(400, f"{place.removeprefix('$.') or 'The body'}: {cause}") from None
    except (msgspec.DecodeError, UnicodeError):
        raise RefusalError(400, "The body is not JSON in UTF-8") from None
    except RecursionError:
        raise RefusalError(400, "The body is nested too deeply") from None
