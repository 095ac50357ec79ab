"""One pass over a patient's resources, which decodes the few that matter.

Nearly all of a chart is irrelevant, so a resource's code is read first, and each distinct code is
judged once.
"""

import datetime as dt
import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.dates import When
from mappings.fhir.resources import (
    DECODING_ERRORS,
    TYPES,
    Condition,
    Reference,
    Resource,
    decode,
    explain,
    key_of,
)
from mappings.terminology import Code, Concept, Terminology, meaning_of_words
from scoring.chart import Problem

Json = Raw | bytes | dict[str, Any]
R = TypeVar("R", bound=Resource)

# The tables that make a resource relevant by its code, and the topic of words that can.
BY_CODE = {
    "Observation": (
        ("smoking_questions", "smoking_statuses", "imaging_observations", "nodule_questions"),
        "observation",
    ),
    "Condition": (("conditions", "smoking_statuses", "treatments"), "condition"),
    "Procedure": (("orders", "exams", "treatments"), "exam"),
    "ServiceRequest": (("orders", "treatments"), "exam"),
}
ALWAYS = ("Patient", "FamilyMemberHistory", "ImagingStudy", "DiagnosticReport", "DocumentReference")
# Any other contained resource is context for its container, and not the chart's own.
CONTAINED = ("Observation", "ImagingStudy", "BodyStructure", "Binary")
MAX_REMEMBERED_BYTES = 2000


class _Owner(Struct, gc=False):
    reference: str = ""


class Head(Struct, rename="camel", gc=False):
    """As much of a resource as tells whose it is, and whether it matters."""

    resource_type: str
    id: str = ""
    subject: _Owner | tuple[Raw, ...] | None = None  # a list in a few types that we do not read
    patient: _Owner | None = None
    code: Raw = Raw()
    value_codeable_concept: Raw = Raw()

    def owner(self) -> str | None:
        """The id of its patient; None if it names none."""
        if self.resource_type == "Patient":
            return self.id or None
        owner = self.patient or self.subject
        if not isinstance(owner, _Owner):
            return None
        kind, _, name = key_of(owner.reference).removeprefix("urn:uuid:").rpartition("/")
        return name if kind in ("Patient", "") and name[:1] not in ("", "#") else None


read_head = msgspec.json.Decoder(Head).decode
_read_concept = msgspec.json.Decoder(Concept | None).decode


@lru_cache(maxsize=20_000)
def _matters(terminology: Terminology, resource_type: str, code: bytes) -> bool:
    try:
        concept = _read_concept(code) or Concept()
    except DECODING_ERRORS:
        return True  # so that decoding it names the fault
    if resource_type == "value":  # DICOM SR names the nodule in an Observation's value
        return bool(terminology.meaning("imaging_observations", concept))
    tables, topic = BY_CODE[resource_type]
    if any(terminology.meaning(table, concept) for table in tables):
        return True
    return meaning_of_words(topic, concept.name) not in (None, "not-counted", "other")


class Index:
    """The resources that count: this patient's, not void, and each in its latest version.

    Without a `patient_id` they can be anyone's.
    Readers note here what they refuse, what they miss and which codes they do not know.
    """

    def __init__(
        self,
        patient_id: str | None,
        resources: Iterable[Json],
        as_of: dt.date,
        terminology: Terminology,
    ) -> None:
        self.patient_id = patient_id
        self.as_of = as_of
        self.terminology = terminology
        self.foreign: set[str] = set()
        self.missing: set[str] = set()
        self.problems: set[Problem] = set()
        self._unmapped: set[tuple[Code, str]] = set()
        self._decoded: dict[str, Resource] = {}
        self._ranks: dict[str, tuple[Any, ...]] = {}
        self._skipped: list[tuple[Head, Raw | bytes]] = []
        self._sift(resources)
        self._by_type: dict[type[Resource], list[Any]] = {}
        for _, resource in sorted(self._decoded.items()):
            if not resource.void:
                self._by_type.setdefault(type(resource), []).append(resource)

    def all(self, view: type[R]) -> list[R]:
        """In the order of their keys, whatever their date."""
        return self._by_type.get(view, [])

    def until_now(self, view: type[R]) -> list[R]:
        return [it for it in self.all(view) if not self.is_future(it.when)]

    def is_future(self, when: When | None) -> bool:
        return when is not None and when.day > self.as_of

    def is_over(self, condition: Condition) -> bool:
        if condition.abatement_date_time:
            return not self.is_future(condition.abatement_date_time)
        return not condition.states.isdisjoint(("resolved", "inactive", "remission"))

    def target(self, holder: Resource, reference: Reference) -> str:
        """The key of what a reference points to."""
        if reference.reference.startswith("#"):
            return holder.key.partition("#")[0] + reference.reference
        return key_of(reference.reference)

    def get(self, key: str, view: type[R], *, needed: bool = False) -> R | None:
        """A resource by key. If it is `needed` and was not given, it is noted as missing."""
        if key not in self._decoded:
            for head, raw in self._skipped_by_key.get(key, ()):
                self._add(key, head.resource_type, raw)
        resource = self._decoded.get(key)
        if resource is None and needed and key.startswith(f"{view.__name__}/"):
            self.missing.add(key)
        return resource if isinstance(resource, view) and not resource.void else None

    def follow(
        self, holder: Resource, references: Iterable[Reference], view: type[R], *, needed: bool
    ) -> list[R]:
        found = (self.get(self.target(holder, it), view, needed=needed) for it in references)
        return [resource for resource in found if resource]

    def lacks(self, holder: Resource, references: Iterable[Reference]) -> bool:
        """Whether following these references led to something that was not given."""
        return any(self.target(holder, it) not in self._decoded for it in references)

    def refuse(self, resource: Resource, message: str) -> None:
        self.problems.add(Problem(resource.key, message))

    def note_unmapped(self, resource: Resource, concept: Concept) -> None:
        codes = [Code(it.system, it.code, it.display or concept.text) for it in concept.coding]
        self._unmapped.update(
            (code, resource.key) for code in codes or [Code("", "", concept.text)]
        )

    @property
    def unmapped(self) -> Counter[Code]:
        return Counter(code for code, _ in sorted(self._unmapped))

    def _sift(self, resources: Iterable[Json]) -> None:
        ours = f"Patient/{self.patient_id}"
        for resource in resources:
            raw = msgspec.json.encode(resource) if isinstance(resource, dict) else resource
            try:
                head = read_head(raw)
            except DECODING_ERRORS as error:
                self.problems.add(Problem("a resource", explain(error)))
                continue
            subject = head.subject
            is_ours = isinstance(subject, _Owner) and subject.reference == ours
            if not is_ours and self._is_foreign(head):
                self.foreign.add(f"{head.resource_type}/{head.id}")
            elif self._is_relevant(head):
                name = head.id or hashlib.sha256(raw).hexdigest()[:16]
                self._add(f"{head.resource_type}/{name}", head.resource_type, raw)
            else:
                self._skipped.append((head, raw))

    def _is_foreign(self, head: Head) -> bool:
        return self.patient_id is not None and head.owner() not in (None, self.patient_id)

    def _is_relevant(self, head: Head) -> bool:
        if head.resource_type not in BY_CODE:
            return head.resource_type in ALWAYS
        value = head.value_codeable_concept
        return self._judge(head.resource_type, head.code) or (
            bool(value) and self._judge("value", value)
        )

    def _judge(self, resource_type: str, code: Raw) -> bool:
        judge = _matters if len(code) <= MAX_REMEMBERED_BYTES else _matters.__wrapped__
        return judge(self.terminology, resource_type, bytes(code) or b"null")

    @cached_property
    def _skipped_by_key(self) -> dict[str, list[tuple[Head, Raw | bytes]]]:
        skipped: dict[str, list[tuple[Head, Raw | bytes]]] = {}
        for head, raw in self._skipped:
            if head.resource_type in TYPES:
                skipped.setdefault(f"{head.resource_type}/{head.id}", []).append((head, raw))
        return skipped

    def _add(self, key: str, resource_type: str, raw: Raw | bytes) -> None:
        try:
            resource, faults = decode(resource_type, raw)
        except DECODING_ERRORS as error:
            self.problems.add(Problem(key, explain(error)))
            return
        self.problems.update(Problem(key, fault) for fault in faults)
        resource.key = key
        rank = _rank(resource, raw)
        if key in self._ranks:
            if rank <= self._ranks[key]:
                return
            for stale in [it for it in self._decoded if it.startswith(f"{key}#")]:
                del self._decoded[stale], self._ranks[stale]
        self._decoded[key], self._ranks[key] = resource, rank
        if "#" not in key:  # FHIR does not let contained resources nest
            for part in resource.contained:
                self._add_contained(resource, part)

    def _add_contained(self, container: Resource, raw: Raw) -> None:
        try:
            head = read_head(raw)
        except DECODING_ERRORS as error:
            self.refuse(container, f"contained: {explain(error)}")
            return
        if container.void or head.resource_type not in CONTAINED:
            return
        key = f"{container.key}#{head.id}"
        if self._is_foreign(head):
            self.foreign.add(key)
        else:
            self._add(key, head.resource_type, raw)


def _rank(resource: Resource, raw: Raw | bytes) -> tuple[Any, ...]:
    """Orders two copies of a resource: by version, and then by anything but their arrival."""
    meta = resource.meta
    version = (meta.version_id or "") if meta else ""
    number = version.zfill(20) if version.isdigit() else ""
    return number, meta.last_updated if meta else "", resource.void, bytes(raw)
