"""A short cut through the blocks that are most of an export, such as test results.

A block is plain if its lines are of one type that is judged by code, have a subject `Patient/id`,
and contain no other resource. They are then judged together, in two thirds of the time.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.resources import DECODING_ERRORS


class _Subject(Struct, gc=False):
    reference: str


class _Plain(Struct, rename="camel", gc=False):
    resource_type: Literal["Observation", "Condition", "Procedure", "ServiceRequest"]
    subject: _Subject
    id: str
    code: Raw
    value_codeable_concept: Raw = Raw()
    patient: None = None
    contained: None = None


class Block(NamedTuple):
    """`leads` are positions among its lines."""

    kind: str
    patients: list[str]
    leads: list[int]


_read = msgspec.json.Decoder(_Plain).decode


class PlainReader:
    def __init__(self, could_show: Callable[..., bool]) -> None:
        self._could_show = could_show
        self._harmless: defaultdict[str, set[bytes]] = defaultdict(set)

    def read(self, lines: list[bytes]) -> Block | None:
        """None if the block is not plain."""
        try:
            heads = list(map(_read, lines))
        except DECODING_ERRORS:
            return None
        subjects = "".join([f"\n{it.subject.reference}" for it in heads])
        patients = subjects.split("\nPatient/")[1:]
        kind, *other_kinds = {it.resource_type for it in heads}
        if other_kinds or {len(patients), *map(subjects.count, "/\n")} != {len(lines)}:
            return None
        harmless, leads = self._harmless[kind], []
        for position, head in enumerate(heads):
            if head.value_codeable_concept or bytes(head.code) not in harmless:
                code, value = bytes(head.code), bytes(head.value_codeable_concept)
                if self._could_show(kind, code, value):
                    leads.append(position)
                elif not value:
                    harmless.add(code)
        return Block(kind, patients, leads)
