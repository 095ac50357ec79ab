"""The two passes over an export, a piece at a time. Only the head of a line is decoded, once."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from itertools import accumulate, compress
from pathlib import Path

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
from cds_service.cohort.sweep.leads import Line, judge_of, lead_filter, read_line
from cds_service.cohort.sweep.plain import PlainReader
from cds_service.cohort.sweep.spool import Keep, spool
from cds_service.cohort.sweep.work import SweepError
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


class Wanted(Struct):
    """Whose charts to read, and who needs each `Type/id` that names no patient, as a Binary."""

    patients: set[str] = set()
    references: dict[str, list[str]] = {}


class _Issue(Struct):
    severity: str = "error"


class _Outcome(Struct):
    issue: tuple[_Issue, ...] = ()


def find_leads(folder: Path, terminology: Terminology, job: tuple[int, Piece]) -> Sifted:
    """The first pass: spool what could show a nodule, and note whose each line is and where."""
    number, piece = job
    sifted, types, is_lead = Sifted(), Counter[str](), lead_filter(terminology)
    plain = PlainReader(judge_of(terminology))
    with spool(folder, number) as keep, written(folder / f"{number}.owners") as file:
        file.write(_encode(stamp_of(piece)) + b"\n")
        try:
            for offset, data in blocks(piece):
                lines = lines_in(data)
                if block := plain.read(lines):
                    owners = block.patients
                    types[block.kind] += len(lines)
                    for at in block.leads:
                        _keep_lead(sifted, sifted.lines + at + 1, owners[at], lines[at], keep)
                else:
                    kinds, owners = _sift(lines, is_lead, sifted, keep)
                    types.update(kinds)
                file.write(_encode((offset, [*map(len, lines)], owners)) + b"\n")
                sifted.lines += len(lines)
        except DamagedError as error:
            sifted.damage = str(error)
    sifted.types = dict(types)
    return save(folder / f"{number}.json", sifted)


def _sift(
    lines: list[bytes], is_lead: Callable[[Line], bool], sifted: Sifted, keep: Keep
) -> tuple[list[str], list[str]]:
    """The type of each resource, and for each line its patient, or else its `Type/id`."""
    kinds: list[str] = []
    owners: list[str] = []
    for line in lines:
        try:
            head = read_line(line)
        except DECODING_ERRORS as error:
            owners.append(_refuse_line(sifted, sifted.lines + len(owners) + 1, line, error))
            continue
        kinds.append(kind := head.resource_type)
        if kind not in TYPES:
            owners.append("")
            _note_other(sifted, sifted.lines + len(owners), line, kind)
            continue
        owners.append((patient := head.owner()) or f"{kind}/{head.id}")
        if is_lead(head):
            _keep_lead(sifted, sifted.lines + len(owners), patient, line, keep)
    return kinds, owners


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
        try:
            severities = {it.severity for it in msgspec.json.decode(line, type=_Outcome).issue}
        except DECODING_ERRORS:
            severities = {"error"}
        sifted.severities |= severities
        if not severities <= {"information", "warning"}:
            sifted.refuse(number, "is the server's report of an error in the export")


def _keep_lead(sifted: Sifted, number: int, patient: str | None, line: bytes, keep: Keep) -> None:
    if not patient:
        sifted.refuse(number, "could show a nodule, and names no patient")
    elif len(patient) > MAX_ID_CHARS or not patient.isprintable():
        sifted.refuse(number, "names a patient by something that is not an id")
    elif "/" not in patient:  # or else it is about a device, a place or a group
        keep(patient, line)


def find_charts(leads: Path, folder: Path, wanted_file: Path, job: tuple[int, Piece]) -> None:
    """The second pass: spool all that the wanted patients' charts hold, whatever its code."""
    number, piece = job
    takers = _takers(wanted_file, wanted_file.stat().st_mtime_ns)
    with (
        spool(folder, number) as keep,
        (leads / f"{number}.owners").open("rb") as notes,
        rereading(piece) as read,
    ):
        if next(notes) != _encode(stamp_of(piece)) + b"\n":
            raise SweepError(f"{piece.path} has changed during the sweep")
        # The notes end before any damage, which the first pass has reported.
        for offset, lengths, owners in map(msgspec.json.decode, notes):
            places = zip(owners, accumulate(lengths, initial=offset), lengths, strict=False)
            for owner, start, length in compress(places, map(takers.get, owners)):
                line = read(start, length)
                for patient in takers[owner]:
                    keep(patient, line)


@lru_cache(maxsize=1)
def _takers(path: Path, _version: int) -> dict[str, list[str]]:
    wanted = msgspec.json.decode(path.read_bytes(), type=Wanted)
    return wanted.references | {patient: [patient] for patient in wanted.patients}
