"""Which resources could show a nodule. No code is listed here: the terminology is asked.

A patient with no lead has no finding, whatever else the chart holds. In doubt, a resource is one.
"""

import datetime as dt
from collections.abc import Callable
from functools import lru_cache, partial

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.exams import LAB, RADIOLOGY, kind_of
from mappings.fhir.heads import Head
from mappings.fhir.history import meaning_of_disease
from mappings.fhir.index import Index
from mappings.fhir.resources import DECODING_ERRORS, Concepts, Condition, each
from mappings.terminology import Concept, Terminology, meaning_of_words


class Line(Head, gc=False):
    contained: Raw = Raw()
    category: Raw = Raw()
    type: Raw = Raw()
    context: Raw = Raw()


class _Context(Struct, gc=False):
    event: Raw = Raw()


read_line = msgspec.json.Decoder(Line).decode
_read_context = msgspec.json.Decoder(_Context | None).decode
_read_concepts = msgspec.json.Decoder(Concepts).decode


def lead_filter(terminology: Terminology) -> Callable[[Line], bool]:
    could_show = judge_of(terminology)

    def is_lead(head: Line) -> bool:
        kind = head.resource_type
        if head.contained:
            return True
        if kind == "Observation" or kind == "Condition":
            value = head.value_codeable_concept
            return could_show(kind, bytes(head.code), bytes(value) if value else b"")
        if kind not in ("DiagnosticReport", "DocumentReference"):
            return kind == "ImagingStudy"  # it shows none, but says what a report is of
        try:
            context = _read_context(head.context) if head.context else None
        except DECODING_ERRORS:
            return True
        events = context.event if context else b""
        return could_show(kind, bytes(head.category), bytes(head.type), bytes(events))

    return is_lead


@lru_cache(maxsize=1)
def judge_of(terminology: Terminology) -> Callable[..., bool]:
    """Says whether a resource type, with the JSON of its coded elements, could show a nodule."""
    return lru_cache(maxsize=50_000)(
        partial(_could_show, Index(None, (), dt.date.max, terminology))
    )


def _could_show(index: Index, kind: str, *elements: bytes) -> bool:
    """`index` is empty, and stands for the terminology."""
    if kind in ("Procedure", "ServiceRequest"):
        return False
    try:
        concepts: list[tuple[Concept, ...]] = [each(_read_concepts(it or b"{}")) for it in elements]
    except DECODING_ERRORS:
        return True
    meaning = index.terminology.meaning
    if kind == "Observation":
        code, value = concepts
        return bool(
            meaning("imaging_observations", *code, *value)
            or meaning("nodule_questions", *code)
            or any(meaning_of_words("observation", it.name) == "nodule" for it in code)
        )
    if kind == "Condition":
        meanings = (meaning_of_disease(index, Condition(), it) for it in concepts[0])
        return any(it in (("nodule",), ("nodule?",)) for it in meanings)
    categories, types, events = concepts
    if kind == "DiagnosticReport":
        return meaning("report_categories", *categories) != LAB
    is_radiology = any(meaning("report_categories", it) in RADIOLOGY for it in types + categories)
    return is_radiology or bool(kind_of(index, [*types, *events]))
