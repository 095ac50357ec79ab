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
from mappings.memo import Memo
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
_Concepts = tuple[Concept, ...]


def which_are_leads(kind: str, heads: list[Line], terminology: Terminology) -> list[bool]:
    """Of resources of one type."""
    judge = _judge_of(terminology)
    if kind == "Observation":
        codes, values = judge.observation_code, judge.observation_value
        marks = [
            codes[bytes(it.code)]
            or (values[bytes(it.value_codeable_concept)] if it.value_codeable_concept else False)
            for it in heads
        ]
    elif kind == "Condition":
        marks = [judge.condition_code[bytes(it.code)] for it in heads]
    elif kind == "DiagnosticReport":
        marks = [judge.report_category[bytes(it.category)] for it in heads]
    elif kind == "DocumentReference":
        marks = [judge.document[bytes(it.category), bytes(it.type), _events(it)] for it in heads]
    else:  # a study shows no nodule, but says what a report is of
        marks = [kind == "ImagingStudy"] * len(heads)
    if [it for it in heads if it.contained]:
        return [mark or bool(it.contained) for mark, it in zip(marks, heads, strict=True)]
    return marks


def _events(head: Line) -> bytes:
    """If its context is malformed, this is not JSON either."""
    try:
        context = _read_context(head.context) if head.context else None
    except DECODING_ERRORS:
        return b"?"
    return bytes(context.event) if context else b""


class _Judge:
    """Says by the JSON of a coded element whether its resource could show a nodule."""

    def __init__(self, terminology: Terminology) -> None:
        # A new one each time, since an index keeps the codes that it does not know.
        self._index = partial(Index, None, (), dt.date.max, terminology)
        self._meaning = terminology.meaning
        self.observation_code = Memo(partial(_apply, self._asks_of_a_nodule))
        self.observation_value = Memo(partial(_apply, self._is_seen_on_images))
        self.condition_code = Memo(partial(_apply, self._is_a_nodule))
        self.report_category = Memo(partial(_apply, self._is_not_laboratory))
        self.document = Memo[tuple[bytes, ...], bool](lambda it: _apply(self._is_radiology, *it))

    def _is_seen_on_images(self, concepts: _Concepts) -> bool:
        return bool(self._meaning("imaging_observations", *concepts))

    def _asks_of_a_nodule(self, code: _Concepts) -> bool:
        return (
            self._is_seen_on_images(code)
            or bool(self._meaning("nodule_questions", *code))
            or any(meaning_of_words("observation", it.name) == "nodule" for it in code)
        )

    def _is_a_nodule(self, code: _Concepts) -> bool:
        meanings = (meaning_of_disease(self._index(), Condition(), it) for it in code)
        return any(it in (("nodule",), ("nodule?",)) for it in meanings)

    def _is_not_laboratory(self, categories: _Concepts) -> bool:
        return self._meaning("report_categories", *categories) != LAB

    def _is_radiology(self, categories: _Concepts, types: _Concepts, events: _Concepts) -> bool:
        named = (self._meaning("report_categories", it) for it in types + categories)
        return any(it in RADIOLOGY for it in named) or bool(
            kind_of(self._index(), [*types, *events])
        )


_judge_of = lru_cache(maxsize=1)(_Judge)


def _apply(test: Callable[..., bool], *elements: bytes) -> bool:
    try:
        concepts = [each(_read_concepts(it or b"{}")) for it in elements]
    except DECODING_ERRORS:
        return True
    return test(*concepts)
