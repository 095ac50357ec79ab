"""The two passes over an export, a piece at a time. Only the head of a line is decoded, once."""

import re
from itertools import compress, count, groupby
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from cds_service.cohort.saving import save, written
from cds_service.cohort.sweep.files import (
    DamagedError,
    Piece,
    blocks,
    lines_in,
    rereading,
    stamp_of,
)
from cds_service.cohort.sweep.leads import Line, read_line, which_are_leads
from cds_service.cohort.sweep.notes import Notes, wanted_lines
from cds_service.cohort.sweep.outcome import HARMLESS, issues_in
from cds_service.cohort.sweep.spool import Keep, spool
from cds_service.cohort.sweep.wanted import takers
from cds_service.cohort.sweep.work import SweepError
from mappings.fhir.heads import TYPE_OF, Owner
from mappings.fhir.resources import DECODING_ERRORS, TYPES, explain
from mappings.terminology import Terminology

MAX_LISTED = 1_000  # bad lines of one piece; all are counted
MAX_ID_CHARS = 256
_encode = msgspec.json.encode
_NAMED_PATIENT = re.compile(rb'"(?:[^"]{0,200}/)?Patient/([\w.-]{1,256})["/]')


class Sifted(Struct):
    """What a piece holds. `bad` gives causes by line number, counted from the piece's start.

    `damage` says why the rest of its file is missing. `severities` are those of the issues that
    the server reported with the export.
    """

    lines: int = 0
    types: dict[str, int] = {}
    refused: int = 0
    bad: list[tuple[int, str]] = []
    damage: str | None = None
    severities: set[str] = set()

    def refuse(self, number: int, cause: str) -> None:
        self.refused += 1
        if len(self.bad) < MAX_LISTED:
            self.bad.append((number, cause))


class _Unread(NamedTuple):
    """Stands for the head of a line that has none."""

    error: Exception
    resource_type: None = None


def find_leads(folder: Path, terminology: Terminology, job: tuple[int, Piece]) -> None:
    """The first pass: spool what could show a nodule, and note whose each line is and where."""
    number, piece = job
    sifted = Sifted()
    with (
        spool(folder, number, deflate=piece.zipped) as keep,
        written(folder / f"{number}.owners") as file,
    ):
        file.write(_encode(stamp_of(piece)) + b"\n")
        notes = Notes(file)
        try:
            for offset, data in blocks(piece):
                lines = lines_in(data)
                notes.add(offset, lines, _sift(lines, terminology, sifted, keep))
                sifted.lines += len(lines)
        except DamagedError as error:
            sifted.damage = str(error)
        notes.flush()
    save(folder / f"{number}.json", sifted)


def _sift(lines: list[bytes], terminology: Terminology, sifted: Sifted, keep: Keep) -> list[str]:
    """For each line its patient, or else its `Type/id`. A run of one type is taken together."""
    owners: list[str] = []
    first = sifted.lines + 1
    for kind, run in groupby(_heads_of(lines), TYPE_OF):
        heads, start = list(run), len(owners)
        if kind is None:
            for at, bad in enumerate(heads, start):
                owners.append(_refuse_line(sifted, first + at, lines[at], bad.error))
            continue
        sifted.types[kind] = sifted.types.get(kind, 0) + len(heads)
        if kind not in TYPES:
            owners += [""] * len(heads)
            for at in range(start, len(owners)):
                _note_other(sifted, first + at, lines[at], kind)
            continue
        owners += _owners_of(kind, heads)
        for at in compress(count(start), which_are_leads(kind, heads, terminology)):
            _keep_lead(sifted, first + at, heads[at - start].owner(), lines[at], keep)
    return owners


def _heads_of(lines: list[bytes]) -> list[Any]:
    """A Line or an _Unread for each."""
    try:
        return list(map(read_line, lines))
    except DECODING_ERRORS as error:
        if len(lines) == 1:
            return [_Unread(error)]
    return [head for line in lines for head in _heads_of([line])]


def _owners_of(kind: str, heads: list[Line]) -> list[str]:
    """Where each has a subject that is plainly `Patient/id`, there is no need to ask `owner`."""
    ids = [
        it.subject.reference.removeprefix("Patient/")
        for it in heads
        if type(it.subject) is Owner and not it.patient
    ]
    joined = "".join(ids)
    is_plain = all(ids) and "/" not in joined and ":" not in joined and "#" not in joined
    if is_plain and len(ids) == len(heads) and kind != "Patient":
        return ids
    return [it.owner() or f"{kind}/{it.id}" for it in heads]


def _refuse_line(sifted: Sifted, number: int, line: bytes, error: Exception) -> str:
    """The patient that it seems to name, whose chart is to show that something was refused."""
    if line.strip():
        sifted.refuse(number, f"is not a FHIR resource: {explain(error)}")
        if not line.endswith(b"\n") and "truncated" in str(error):
            sifted.damage = "ends in the middle of a line"
    named = _NAMED_PATIENT.search(line)
    return named[1].decode() if named else ""


def _note_other(sifted: Sifted, number: int, line: bytes, kind: str) -> None:
    if kind == "Bundle":
        sifted.refuse(number, "is a Bundle, and a bulk export has one resource a line")
    elif kind == "OperationOutcome":
        severities = {it.severity for it in issues_in(line)}
        sifted.severities |= severities
        if not severities <= HARMLESS:
            sifted.refuse(number, "is the server's report of an error in the export")


def _keep_lead(sifted: Sifted, number: int, patient: str | None, line: bytes, keep: Keep) -> None:
    if not patient:
        sifted.refuse(number, "could show a nodule, and names no patient")
    elif len(patient) > MAX_ID_CHARS or not patient.isprintable():
        sifted.refuse(number, "names a patient by something that is not an id")
    elif "/" not in patient:  # or else it is about a device, a place or a group
        keep(patient, line)


def find_charts(leads: Path, folder: Path, wanted: Path, job: tuple[int, Piece]) -> None:
    """The second pass: spool all that the wanted patients' charts hold, whatever its code."""
    number, piece = job
    with (
        spool(folder, number, deflate=piece.zipped) as keep,
        (leads / f"{number}.owners").open("rb") as notes,
        rereading(piece) as read,
        takers(wanted) as takers_of,
    ):
        if next(notes) != _encode(stamp_of(piece)) + b"\n":
            raise SweepError(f"{piece.path} has changed during the sweep")
        # The notes end before any damage, which the first pass has reported.
        for offset, length, patients in wanted_lines(notes, takers_of):
            for patient in patients:
                keep(patient, read(offset, length))
