"""Slim views of FHIR resources: the elements that we read, and no others.

A union admits a form that is not R4 but that real systems send.
"""

import re
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.dates import When
from mappings.terminology import Coding, Concept
from scoring.facts import Source

T = TypeVar("T")
Concepts = Concept | tuple[Concept, ...]
NO_CONCEPT = Concept()
VOID = frozenset({"entered-in-error", "refuted", "cancelled", "revoked", "not-done", "superseded"})


def each(value: T | tuple[T, ...]) -> tuple[T, ...]:
    return value if isinstance(value, tuple) else (value,)


class Element(Struct, rename="camel", kw_only=True, gc=False):
    pass


class Identifier(Element):
    type: Concept = NO_CONCEPT
    system: str = ""
    value: str = ""


class Structure(Element):
    structure: Concept = NO_CONCEPT
    laterality: Concept = NO_CONCEPT


class InlineStructure(Element):
    identifier: Identifier | tuple[Identifier, ...] = ()


class Reference(Element):
    reference: str = ""
    display: str = ""
    # The Open Imaging Data Model's samples put the structure itself here.
    body_structure: tuple[InlineStructure, ...] = ()


class Extension(Element):
    url: str = ""
    value_reference: Reference | None = None
    value_codeable_concept: Concept = NO_CONCEPT


class Period(Element):
    start: When | None = None
    end: When | None = None


class Quantity(Element):
    value: float | None = None
    comparator: str = ""
    unit: str = ""
    code: str = ""


class Range(Element):
    low: Quantity | None = None
    high: Quantity | None = None


class Note(Element):
    text: str = ""


class Attachment(Element):
    content_type: str = ""
    data: str = ""
    url: str = ""
    hash: str = ""
    title: str = ""
    creation: str = ""


class Meta(Element):
    version_id: str | None = None
    last_updated: str = ""


class Resource(Element, kw_only=True):
    """`key` is `Type/id`, followed by `#id` if contained. `dropped` names unreadable elements."""

    id: str = ""
    meta: Meta | None = None
    status: str = ""
    subject: Reference | None = None
    patient: Reference | None = None
    contained: tuple[Raw, ...] = ()
    key: str = msgspec.field(default="", name=" key")
    dropped: tuple[str, ...] = msgspec.field(default=(), name=" dropped")

    @property
    def when(self) -> When | None:
        """When it happened, or else when it was recorded."""
        return None

    @property
    def void(self) -> bool:
        return self.status in VOID

    def source(self, when: When | None = None, quote: str | None = None) -> Source:
        """Dated by `when`, or by the resource. A contained resource is cited by its container."""
        when = when or self.when
        version = self.meta.version_id if self.meta else None
        return Source(self.key.partition("#")[0], version, when.day if when else None, quote)


def _start(moment: When | None, period: Period | None) -> When | None:
    return moment or (period.start or period.end if period else None)


class Patient(Resource):
    gender: str = ""
    birth_date: When | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: When | None = None


class Answer(Element):
    """A component of an Observation."""

    code: Concept = NO_CONCEPT
    value_codeable_concept: Concept = NO_CONCEPT
    value_quantity: Quantity | None = None
    value_range: Range | None = None
    value_string: str = ""
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_date_time: When | None = None
    data_absent_reason: Concept | None = None


class Site(Element):
    coding: tuple[Coding, ...] = ()
    text: str = ""
    code: Concept | None = None  # as in the Open Imaging Data Model's samples
    extension: tuple[Extension, ...] = ()

    @property
    def concepts(self) -> list[Concept]:
        """The site, and the qualifiers with which mCODE gives its side."""
        qualifiers = [it.value_codeable_concept for it in self.extension]
        return [self.code or Concept(self.coding, self.text), *qualifiers]


class Observation(Resource):
    code: Concept = NO_CONCEPT
    value_codeable_concept: Concept = NO_CONCEPT
    value_quantity: Quantity | None = None
    value_range: Range | None = None
    value_string: str = ""
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_date_time: When | None = None
    data_absent_reason: Concept | None = None
    effective_date_time: When | None = None
    effective_instant: When | None = None
    effective_period: Period | None = None
    issued: When | None = None
    component: tuple[Answer, ...] = ()
    has_member: tuple[Reference, ...] = ()
    derived_from: tuple[Reference, ...] = ()
    part_of: tuple[Reference, ...] = ()
    focus: tuple[Reference, ...] = ()
    body_site: Site | None = None
    body_structure: Reference | None = None  # R5
    specimen: Reference | None = None
    identifier: tuple[Identifier, ...] = ()
    extension: tuple[Extension, ...] = ()
    note: tuple[Note, ...] = ()

    @property
    def when(self) -> When | None:
        moment = self.effective_date_time or self.effective_instant
        return _start(moment, self.effective_period) or self.issued

    @property
    def answers(self) -> tuple["Observation | Answer", ...]:
        return (self, *self.component)


class BodyStructure(Resource):
    identifier: tuple[Identifier, ...] = ()
    location: Concept = NO_CONCEPT
    location_qualifier: tuple[Concept, ...] = ()
    included_structure: tuple[Structure, ...] = ()  # R5


class Condition(Resource):
    code: Concept = NO_CONCEPT
    clinical_status: Concept | str = ""
    verification_status: Concept | str = ""
    body_site: tuple[Site, ...] = ()
    onset_date_time: When | None = None
    onset_period: Period | None = None
    onset_age: Quantity | None = None
    onset_string: str = ""
    abatement_date_time: When | None = None
    recorded_date: When | None = None

    @property
    def when(self) -> When | None:
        return _start(self.onset_date_time, self.onset_period) or self.recorded_date

    @property
    def states(self) -> set[str]:
        """Its clinical and its verification status."""
        states = set()
        for status in (self.clinical_status, self.verification_status):
            if isinstance(status, str):
                states.add(status)
            else:
                states.update([it.code for it in status.coding] or [status.text.lower()])
        return states

    @property
    def void(self) -> bool:
        return not VOID.isdisjoint(self.states)


class RelativeCondition(Element):
    code: Concept = NO_CONCEPT
    modifier_extension: tuple[Extension, ...] = ()


class FamilyMemberHistory(Resource):
    relationship: Concept = NO_CONCEPT
    condition: tuple[RelativeCondition, ...] = ()
    date: When | None = None

    @property
    def when(self) -> When | None:
        return self.date


class Series(Element):
    modality: Coding | None = None
    body_site: Coding | None = None
    started: When | None = None


class ImagingStudy(Resource):
    identifier: tuple[Identifier, ...] = ()
    started: When | None = None
    modality: tuple[Coding, ...] = ()
    series: tuple[Series, ...] = ()
    procedure_code: tuple[Concept, ...] = ()
    reason_code: tuple[Concept, ...] = ()
    description: str = ""
    based_on: tuple[Reference, ...] = ()

    @property
    def when(self) -> When | None:
        return self.started or next((it.started for it in self.series if it.started), None)


class Narrative(Element):
    div: str = ""


class DiagnosticReport(Resource):
    identifier: tuple[Identifier, ...] = ()
    code: Concept = NO_CONCEPT
    category: Concepts = ()
    effective_date_time: When | None = None
    effective_period: Period | None = None
    issued: When | None = None
    based_on: tuple[Reference, ...] = ()
    imaging_study: tuple[Reference, ...] = ()
    study: tuple[Reference, ...] = ()  # R5
    result: tuple[Reference, ...] = ()
    presented_form: tuple[Attachment, ...] = ()
    text: Narrative | None = None
    conclusion: str = ""
    conclusion_code: tuple[Concept, ...] = ()

    @property
    def when(self) -> When | None:
        return _start(self.effective_date_time, self.effective_period) or self.issued


class Content(Element):
    attachment: Attachment


class Context(Element):
    period: Period | None = None
    event: tuple[Concept, ...] = ()
    related: tuple[Reference, ...] = ()


class Relation(Element):
    code: str
    target: Reference


class DocumentReference(Resource):
    identifier: tuple[Identifier, ...] = ()
    doc_status: str = ""
    type: Concept = NO_CONCEPT
    category: Concepts = ()
    description: str = ""
    date: When | None = None
    content: tuple[Content, ...] = ()
    context: Context | None = None
    relates_to: tuple[Relation, ...] = ()

    @property
    def when(self) -> When | None:
        return _start(None, self.context.period if self.context else None) or self.date

    @property
    def void(self) -> bool:
        return self.status in VOID or self.doc_status in VOID


class Binary(Resource):
    content_type: str = ""
    data: str = ""


class Repeat(Element):
    bounds_period: Period | None = None


class Timing(Element):
    event: tuple[When, ...] = ()
    repeat: Repeat | None = None


class ServiceRequest(Resource):
    code: Concept = NO_CONCEPT
    intent: str = ""
    do_not_perform: bool = False
    authored_on: When | None = None
    occurrence_date_time: When | None = None
    occurrence_period: Period | None = None
    occurrence_timing: Timing | None = None
    reason_code: tuple[Concept, ...] = ()
    reason_reference: tuple[Reference, ...] = ()

    @property
    def when(self) -> When | None:
        return self.authored_on


class Procedure(Resource):
    code: Concept = NO_CONCEPT
    performed_date_time: When | None = None
    performed_period: Period | None = None
    body_site: tuple[Site, ...] = ()
    based_on: tuple[Reference, ...] = ()

    @property
    def when(self) -> When | None:
        return _start(self.performed_date_time, self.performed_period)


_DECODERS = {
    view.__name__: msgspec.json.Decoder(view, dec_hook=lambda _, text: When(text))
    for view in Resource.__subclasses__()
}
TYPES = frozenset(_DECODERS)
_ELEMENTS = msgspec.json.Decoder(dict[str, Raw])
_FAULTY_ELEMENT = re.compile(r" - at `\$\.(\w+)")


def decode(resource_type: str, data: Raw | bytes) -> tuple[Resource, list[str]]:
    """The view of a resource without its malformed elements, and what was wrong with each."""
    faults: dict[str, str] = {}
    while True:
        try:
            resource: Resource = _DECODERS[resource_type].decode(data)
        except msgspec.ValidationError as error:
            name = _FAULTY_ELEMENT.search(str(error))
            elements = _ELEMENTS.decode(data)
            if not name or name[1] not in elements:
                raise
            faults[name[1]] = explain(error)
            del elements[name[1]]
            data = msgspec.json.encode(elements)
        else:
            resource.dropped = tuple(faults)
            return resource, list(faults.values())


def explain(error: Exception) -> str:
    """A decoding error as "element: cause"."""
    if isinstance(error, RecursionError):
        return "nested too deeply"
    if isinstance(error, UnicodeError):
        return "not UTF-8"
    cause, _, place = str(error).partition(" - at `$")
    return f"{place.strip('.`')}: {cause}" if place else cause


# All that decoding untrusted JSON can raise.
DECODING_ERRORS = (msgspec.DecodeError, RecursionError, UnicodeError)


def key_of(reference: str) -> str:
    """`Type/id` of a relative, absolute or versioned reference. Any other stays as it is."""
    return "/".join(reference.partition("/_history/")[0].rstrip("/").rsplit("/", 2)[-2:])


def is_fetchable(key: str) -> bool:
    """Whether `Type/id` is safe to append to a server's URL. Epic's ids are long."""
    return bool(re.fullmatch(r"[A-Za-z]+/(?!\.+$)[\w.-]{1,256}", key, re.ASCII))
