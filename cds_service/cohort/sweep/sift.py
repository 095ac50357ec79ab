"""The two passes over an export, a piece at a time. Both decode only the head of a line."""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from cds_service.cohort.sweep.files import DamagedError, Piece, blocks
from cds_service.cohort.sweep.leads import lead_filter, read_line
from cds_service.cohort.sweep.spool import spool
from cds_service.cohort.sweep.work import save
from mappings.fhir.index import Head, read_head
from mappings.fhir.resources import DECODING_ERRORS, TYPES, explain
from mappings.terminology import Terminology

MAX_LISTED = 1_000  # bad lines of one piece; all are counted
MAX_ID_CHARS = 256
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


class Wanted(Struct):
    """Whose charts to read, and who needs each `Type/id` that names no patient, as a Binary."""

    patients: set[str] = set()
    references: dict[str, list[str]] = {}


class _Issue(Struct):
    severity: str = "error"


class _Outcome(Struct):
    issue: tuple[_Issue, ...] = ()


def find_leads(folder: Path, terminology: Terminology, job: tuple[int, Piece]) -> Sifted:
    """The first pass: count everything, and spool what could show a nodule."""
    number, piece = job
    sifted = Sifted()
    with spool(folder, number) as keep:
        try:
            _find_leads(piece, terminology, sifted, keep)
        except DamagedError as error:
            sifted.damage = str(error)
    return save(folder / f"{number}.json", sifted)


def _find_leads(
    piece: Piece, terminology: Terminology, sifted: Sifted, keep: Callable[[str, bytes], None]
) -> None:
    is_lead, types = lead_filter(terminology), Counter[str]()
    sifted.types = types
    for lines in blocks(piece):
        kinds = []
        for number, line in enumerate(lines, sifted.lines + 1):
            try:
                head = read_line(line)
            except DECODING_ERRORS as error:
                _refuse_line(sifted, number, line, error, piece)
                continue
            kinds.append(kind := head.resource_type)
            if kind not in TYPES:
                _note_other(sifted, number, line, kind)
            elif is_lead(head, line):
                _keep_lead(sifted, number, line, head, keep)
        sifted.lines += len(lines)
        types.update(kinds)


def _refuse_line(sifted: Sifted, number: int, line: bytes, error: Exception, piece: Piece) -> None:
    if line.strip():
        sifted.refuse(number, f"is not a FHIR resource: {explain(error)}")
        if "truncated" in str(error) and _ends_file(piece, line):
            sifted.damage = "ends in the middle of a line"


def _ends_file(piece: Piece, line: bytes) -> bool:
    """Whether a file was cut off in this line. A gzip file tells that by itself."""
    with Path(piece.path).open("rb") as file:
        file.seek(max(0, Path(piece.path).stat().st_size - len(line)))
        return file.read() == line


def _note_other(sifted: Sifted, number: int, line: bytes, kind: str) -> None:
    if kind == "Bundle":
        sifted.refuse(number, "is a Bundle, and a bulk export has one resource a line")
    elif kind == "OperationOutcome":
        try:
            severities = {it.severity for it in msgspec.json.decode(line, type=_Outcome).issue}
        except DECODING_ERRORS:
            severities = {"error"}
        sifted.severities |= severities
        if not severities <= {"information", "warning"}:
            sifted.refuse(number, "is the server's report of an error in the export")


def _keep_lead(
    sifted: Sifted, number: int, line: bytes, head: Head, keep: Callable[[str, bytes], None]
) -> None:
    patient = head.owner()
    if not patient:
        sifted.refuse(number, "could show a nodule, and names no patient")
    elif len(patient) > MAX_ID_CHARS or not patient.isprintable():
        sifted.refuse(number, "names a patient by something that is not an id")
    elif "/" not in patient:  # or else it is about a device, a place or a group
        keep(patient, line)


def find_charts(folder: Path, wanted_file: Path, job: tuple[int, Piece]) -> None:
    """The second pass: spool all that the wanted patients' charts hold, whatever its code."""
    number, piece = job
    wanted = _wanted(wanted_file, wanted_file.stat().st_mtime_ns)
    patients = wanted.patients
    with spool(folder, number) as keep, suppress(DamagedError):  # the first pass reported it
        for lines in blocks(piece):
            for line in lines:
                try:
                    head = read_head(line)
                except DECODING_ERRORS:
                    # Its patient's reader is to learn that something was refused.
                    named = _NAMED_PATIENT.search(line)
                    if named and (name := named[1].decode()) in patients:
                        keep(name, line)
                    continue
                patient = head.owner()
                if patient is None:
                    for name in wanted.references.get(f"{head.resource_type}/{head.id}", ()):
                        keep(name, line)
                elif patient in patients and head.resource_type in TYPES:
                    keep(patient, line)


@lru_cache(maxsize=1)
def _wanted(path: Path, _version: int) -> Wanted:
    return msgspec.json.decode(path.read_bytes(), type=Wanted)
