"""Batches of patients, put through the hook's reader. This runs on the workers."""

import datetime as dt
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from cds_service.cohort.saving import save
from cds_service.cohort.sweep.results import Results, failed, save_results
from cds_service.cohort.sweep.spool import Batch, lines_of, spool
from mappings.fhir.heads import Head, heads_of
from mappings.fhir.reader import Record
from mappings.fhir.report_text import read_document
from mappings.fhir.resources import DECODING_ERRORS, key_of
from mappings.fhir.searches import Search
from mappings.reports.reader import Reading
from mappings.terminology import Concept, Terminology
from mappings.worklist import rows_of
from scoring.assess import assess
from scoring.care import Care
from scoring.chart import Chart, Topic
from scoring.follow_up import follow_up
from scoring.policy import Policy

_read_readings = msgspec.json.Decoder(dict[str, Reading]).decode


class Reader(Struct, frozen=True):
    """`searches` are the hook's, by key. `lacking` are the keys of those that the export lacks."""

    as_of: dt.date
    terminology: Terminology
    searches: dict[str, Search]
    lacking: frozenset[str] = frozenset()


class Read(Struct, frozen=True):
    """One chart as the export has it. `patient` is the Patient resource.

    If the server could add to it, `found` holds the resources by the key of their search.
    """

    chart: Chart
    care: Care
    patient: bytes | None
    found: dict[str, list[bytes]] | None = None


def screen(leads: Path, charts: Path, folder: Path, reader: Reader, job: tuple[int, Batch]) -> None:
    """Want the patients whose leads show a nodule, or cannot all be read from the leads alone.

    The readings of their reports go among the spools of `charts`, so that none is parsed twice.
    """
    number, batch = job
    patients = lines_of(leads, batch)
    try:
        suspects = list(_suspects(patients, reader))
    except Exception:  # the full read meets it again, and lists it
        suspects = [(patient, {}, set()) for patient in patients]
    with spool(charts, -1 - number) as keep:
        for patient, readings, _ in suspects:
            keep(patient, msgspec.json.encode(readings))
    wants = [(owner, patient) for patient, _, missing in suspects for owner in (patient, *missing)]
    save(folder / f"{number}.json", wants)


def _suspects(
    patients: dict[str, list[bytes]], reader: Reader
) -> Iterator[tuple[str, dict[str, Reading], set[str]]]:
    """Each with the readings that hold a nodule, and `Type/id` of what their leads refer to.

    One step is taken for all before the next, which the processor's caches repay by about 8%.
    """
    records = [
        Record(patient, leads, as_of=reader.as_of, terminology=reader.terminology)
        for patient, leads in patients.items()
    ]
    skimmed = [
        {it.key: read_document(it, skim=True) for it in record.documents()} for record in records
    ]
    for patient, record, readings in zip(patients, records, skimmed, strict=True):
        whole = {key: it for key, it in readings.items() if it.nodules}
        is_suspect = bool(whole) or _shows_something(record.chart(readings=readings))
        missing = record.missing_references()
        missing += [key_of(url) for document in record.documents() for url in document.urls]
        if is_suspect or missing:
            yield patient, whole, {it for it in missing if "/" in it}


def _shows_something(chart: Chart) -> bool:
    return bool(chart.findings or chart.unread_reports or chart.problems)


def read_batch(spools: Path, reader: Reader, job: tuple[int, Batch]) -> list[Read]:
    lines, reads = lines_of(spools, job[1]), []
    for patient, places in job[1]:
        screened = places[0][0] < 0  # the screen's spools have negative numbers, and come first
        try:
            reads.append(_read(patient, lines[patient], screened, reader))
        except Exception as error:
            reads.append(Read(failed(patient, error), Care(complete=False), None))
    return reads


def assess_batch(
    spools: Path, folder: Path, reader: Reader, policy: Policy, job: tuple[int, Batch]
) -> None:
    """Without a site, there are no corrections, no overrides and nothing to record."""
    results = Results()
    now = dt.datetime.combine(reader.as_of, dt.time(12), dt.UTC)
    for read in read_batch(spools, reader, job):
        try:
            assessment = assess(read.chart, (), policy, reader.as_of)
            statuses = follow_up(assessment, read.care, (), now, policy)
            results.add(read.chart, rows_of(assessment, statuses, read.care, reader.as_of))
        except Exception as error:
            results.add(failed(read.chart.patient, error), [])
    save_results(folder, job[0], results)


def _read(patient: str, lines: list[bytes], screened: bool, reader: Reader) -> Read:
    known = _read_readings(lines.pop(0)) if screened else {}
    heads = heads_of(list(map(Raw, lines)))
    record = Record(patient, heads, as_of=reader.as_of, terminology=reader.terminology)
    documents = record.documents()
    resource = next((bytes(it.whole) for it in heads[::-1] if it.resource_type == "Patient"), None)
    lacking = reader.lacking if resource else reader.lacking | {"patient"}
    unread = {topic for key in lacking for topic in reader.searches[key].topics}
    missing = record.missing_references()
    unfetched = any(document.urls for document in documents)
    found = None
    if lacking or missing or unfetched:
        found = _by_search(heads, reader)
        unread.update(_topics_of(missing, found.get("smoking", [])))
        unread.update(["findings"] if unfetched else [])
        found = {key: it for key, it in found.items() if key not in lacking}
    care = record.care(complete=not any(reader.searches[key].care for key in lacking))
    readings = {it.key: known.get(it.key) or read_document(it) for it in documents}
    return Read(record.chart(unread=unread, readings=readings), care, resource, found)


def _topics_of(missing: Iterable[str], smoking: list[bytes]) -> Iterable[Topic]:
    """As in a hook call, what a resource refers to belongs to the topic of that resource."""
    for reference in missing:
        if not reference.startswith("ImagingStudy/"):  # a finding can be dated without it
            yield "smoking" if any(reference.encode() in it for it in smoking) else "findings"


def _by_search(heads: list[Head], reader: Reader) -> dict[str, list[bytes]]:
    """The chart as prefetch would hold it."""
    keys = {search.resource_type: key for key, search in reader.searches.items()}
    found: dict[str, list[bytes]] = {key: [] for key in (*reader.searches, "others")}
    for head in heads:
        if kind := head.resource_type:
            is_smoking = kind == "Observation" and _asks_of_smoking(head, reader.terminology)
            found["smoking" if is_smoking else keys.get(kind, "others")].append(bytes(head.whole))
    return found


def _asks_of_smoking(head: Head, terminology: Terminology) -> bool:
    try:
        code = msgspec.json.decode(head.code, type=Concept)
    except DECODING_ERRORS:
        return False
    return bool(terminology.meaning("smoking_questions", code))
