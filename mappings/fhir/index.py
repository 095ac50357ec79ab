"""One pass over a patient's resources, which decodes the few that matter.

Nearly all of a chart is irrelevant, so a resource's code is read first, and each distinct code is
judged once.
"""

import datetime as dt
import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from mappings.fhir.dates import When
from mappings.fhir.heads import Head, Owner, head_of, read_head
from mappings.fhir.resources import (
    DECODING_ERRORS,
    Condition,
    Reference,
    Resource,
    decode,
    explain,
    key_of,
)
from mappings.memo import Memo
from mappings.terminology import Code, Concept, Terminology, meaning_of_words
from scoring.chart import Problem, Topic

Json = Head | Raw | bytes | dict[str, Any]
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
# What a resource may have told, if it is too malformed to say what it is about.
TOPICS: dict[str, tuple[Topic, ...]] = {
    "Condition": ("conditions",),
    "DiagnosticReport": ("findings",),
    "DocumentReference": ("findings",),
    "FamilyMemberHistory": ("family",),
    "Observation": ("findings",),
    "Patient": ("patient",),
    "": ("conditions", "findings"),  # not even its type can be read
}


class _Kind(msgspec.Struct, rename="camel"):
    """What is left to go by, of a resource that has no Head."""

    resource_type: str = ""
    code: Raw = Raw()
    value_codeable_concept: Raw = Raw()


_read_concept = msgspec.json.Decoder(Concept | None).decode


class _Relevance:
    """Whether a resource matters, by the JSON of its code or of its coded value."""

    def __init__(self, terminology: Terminology) -> None:
        self._meaning = terminology.meaning
        self._by_code = {kind: Memo(partial(self._judge, *it)) for kind, it in BY_CODE.items()}
        # DICOM SR names the nodule in an Observation's value.
        self._by_value = Memo(partial(self._judge, ("imaging_observations",), None))

    def candidates(self, heads: list[Head], owner: Owner) -> list[Head]:
        """Leaves out what is plainly this owner's and of no matter, which is most of a chart."""
        by_code = self._by_code
        return [
            it
            for it in heads
            if it.subject != owner
            or it.value_codeable_concept
            or it.resource_type not in by_code
            or by_code[it.resource_type].get(bytes(it.code), True)
        ]

    def matters(self, it: Head | _Kind) -> bool:
        if (by_code := self._by_code.get(it.resource_type)) is None:
            return it.resource_type in ALWAYS
        value = it.value_codeable_concept
        return by_code[bytes(it.code)] or (self._by_value[bytes(value)] if value else False)

    def _judge(self, tables: tuple[str, ...], topic: str | None, json: bytes) -> bool:
        try:
            concept = _read_concept(json or b"null") or Concept()
        except DECODING_ERRORS:
            return True  # so that decoding it names the fault
        if any(self._meaning(table, concept) for table in tables):
            return True
        guess = meaning_of_words(topic, concept.name) if topic else None
        return guess not in (None, "not-counted", "other")


_relevance = lru_cache(maxsize=64)(_Relevance)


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
        self.unread: set[Topic] = set()
        self._unmapped: set[tuple[Code, str]] = set()
        self._decoded: dict[str, Resource] = {}
        self._raws: dict[str, Raw] = {}
        self._relevance = _relevance(terminology)
        self._heads = [it if isinstance(it, Head) else head_of(_json(it)) for it in resources]
        self._sift()
        self._by_type: dict[type[Resource], list[Any]] = {}
        for _, resource in sorted(self._decoded.items()):
            if not resource.void:
                self._by_type.setdefault(type(resource), []).append(resource)

    def all(self, view: type[R]) -> list[R]:
        """In the order of their keys, whatever their date."""
        return self._by_type.get(view, [])

    def until_now(self, view: type[R]) -> list[R]:
        found = self._by_type.get(view)
        return [it for it in found if not self.is_future(it.when)] if found else []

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
        kind = view.__name__
        is_of_view = key.startswith(f"{kind}/")
        if is_of_view and key not in self._decoded and kind not in ALWAYS:
            for raw in self._skipped_by_key.get(key, ()):
                self._add(key, kind, raw)
        resource = self._decoded.get(key)
        if resource is None and needed and is_of_view:
            self.missing.add(key)
        return resource if isinstance(resource, view) and not resource.void else None

    def follow(
        self, holder: Resource, references: Sequence[Reference], view: type[R], *, needed: bool
    ) -> list[R]:
        if not references:
            return []
        found = (self.get(self.target(holder, it), view, needed=needed) for it in references)
        return [resource for resource in found if resource]

    def lacks(self, holder: Resource, references: Iterable[Reference]) -> bool:
        """Whether any of these references is to something that was not given."""
        keys = (self.target(holder, it) for it in references)
        return any(key not in self._decoded and key not in self._skipped_by_key for key in keys)

    def refuse(self, resource: Resource, message: str) -> None:
        self.problems.add(Problem(resource.key, message))

    def note_unmapped(self, resource: Resource, concept: Concept) -> None:
        codes = [Code(it.system, it.code, it.display or concept.text) for it in concept.coding]
        self._unmapped.update(
            (code, resource.key) for code in codes or [Code("", "", concept.text)]
        )

    @property
    def unmapped(self) -> Counter[Code]:
        return Counter([code for code, _ in sorted(self._unmapped)])

    def _sift(self) -> None:
        ours = Owner(f"Patient/{self.patient_id}")
        for head in self._relevance.candidates(self._heads, ours):
            kind = head.resource_type
            if not kind:
                self._refuse_headless(head.whole)
            elif head.subject != ours and self._is_foreign(head):
                self.foreign.add(f"{kind}/{head.id}")
            elif self._relevance.matters(head):
                name = head.id or hashlib.sha256(head.whole).hexdigest()[:16]
                self._add(f"{kind}/{name}", kind, head.whole)

    def _refuse_headless(self, raw: Raw) -> None:
        cause, it = "resourceType: is empty", _Kind()
        try:
            read_head(raw)
        except DECODING_ERRORS as error:
            cause = explain(error)
        self.problems.add(Problem("a resource", cause))
        with suppress(*DECODING_ERRORS):
            it = msgspec.json.decode(raw, type=_Kind)
        if not it.resource_type or self._relevance.matters(it):
            self.unread.update(TOPICS.get(it.resource_type, ()))

    def _is_foreign(self, head: Head) -> bool:
        return self.patient_id is not None and head.owner() not in (None, self.patient_id)

    @cached_property
    def _skipped_by_key(self) -> dict[str, list[Raw]]:
        skipped: dict[str, list[Raw]] = {}
        for head in self._heads:
            if head.resource_type and not (self._relevance.matters(head) or self._is_foreign(head)):
                skipped.setdefault(f"{head.resource_type}/{head.id}", []).append(head.whole)
        return skipped

    def _add(self, key: str, resource_type: str, raw: Raw) -> None:
        try:
            resource, faults = decode(resource_type, raw)
        except DECODING_ERRORS as error:
            self.problems.add(Problem(key, explain(error)))
            self.unread.update(TOPICS.get(resource_type, ()))
            return
        if "code" in resource.dropped and resource_type in BY_CODE and not resource.void:
            self.unread.update(TOPICS.get(resource_type, ()))
        for fault in faults:
            self.problems.add(Problem(key, fault))
        resource.key = key
        if key in self._decoded:
            if _rank(resource, raw) <= _rank(self._decoded[key], self._raws[key]):
                return
            for stale in [it for it in self._decoded if it.startswith(f"{key}#")]:
                del self._decoded[stale], self._raws[stale]
        self._decoded[key], self._raws[key] = resource, raw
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


def _json(resource: Raw | bytes | dict[str, Any]) -> Raw:
    return Raw(msgspec.json.encode(resource) if isinstance(resource, dict) else resource)


def _rank(resource: Resource, raw: Raw) -> tuple[Any, ...]:
    """Orders two copies of a resource: by version, and then by anything but their arrival."""
    meta = resource.meta
    version = (meta.version_id or "") if meta else ""
    number = version.zfill(20) if version.isdigit() else ""
    return number, meta.last_updated if meta else "", resource.void, bytes(raw)
