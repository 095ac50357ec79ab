"""Which resources could show a nodule. No code is listed here: the terminology is asked.

A patient with no lead has no finding, whatever else the chart holds. In doubt, a resource is one.
"""

import datetime as dt
from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter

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
_contained = attrgetter("contained")


def which_are_leads(kind: str, heads: list[Line], terminology: Terminology) -> list[bool]:
    """Of resources of one type. Most lines of an export come this way, and call no Python code."""
    judge = _judge_of(terminology)
    if kind == "Observation":
        marks = [
            judge(
                kind, bytes(it.code), bytes(value) if (value := it.value_codeable_concept) else b""
            )
            for it in heads
        ]
    elif kind == "Condition":
        marks = [judge(kind, bytes(it.code)) for it in heads]
    elif kind == "DiagnosticReport":
        marks = [judge(kind, bytes(it.category)) for it in heads]
    elif kind == "DocumentReference":
        marks = [judge(kind, bytes(it.category), bytes(it.type), _events(it)) for it in heads]
    else:  # a study shows no nodule, but says what a report is of
        marks = [kind == "ImagingStudy"] * len(heads)
    if any(map(_contained, heads)):
        return [mark or bool(it.contained) for mark, it in zip(marks, heads, strict=True)]
    return marks


def _events(head: Line) -> bytes:
    """If its context is malformed, this is not JSON either."""
    try:
        context = _read_context(head.context) if head.context else None
    except DECODING_ERRORS:
        return b"?"
    return bytes(context.event) if context else b""


@lru_cache(maxsize=1)
def _judge_of(terminology: Terminology) -> Callable[..., bool]:
    """Says whether a resource type, with the JSON of its coded elements, could show a nodule."""
    return lru_cache(maxsize=50_000)(
        partial(_could_show, Index(None, (), dt.date.max, terminology))
    )


def _could_show(index: Index, kind: str, *elements: bytes) -> bool:
    """`index` is empty, and stands for the terminology."""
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
    if kind == "DiagnosticReport":
        return meaning("report_categories", *concepts[0]) != LAB
    categories, types, events = concepts
    is_radiology = any(meaning("report_categories", it) in RADIOLOGY for it in types + categories)
    return is_radiology or bool(kind_of(index, [*types, *events]))
