"""Samples from the ledger, joined with a table of later diagnoses such as a registry's extract.

A registry knows patients and not nodules, so a sample is one patient: the most suspicious nodule
of their first complete assessment, and whether lung cancer was diagnosed within a fixed time.
"""

import datetime as dt
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from cds_service.audit.auditor import Auditor
from cds_service.cohort.validation.samples import Sample, Tally
from cds_service.cohort.validation.table import open_outcomes, outcome_of
from cds_service.ledger.records import EvaluationBody
from cds_service.ledger.search import Scope
from mappings.tables.cells import read_date
from mappings.tables.errors import RowError, TableError
from mappings.tables.layout import Layout
from mappings.tables.reader import Row
from scoring.assess import assess
from scoring.facts import value_of
from scoring.model_file import ModelFile

DATE = "outcome_date"
_UNLISTED = "The patient is not in the table of diagnoses"


class Diagnosis(Struct, frozen=True):
    """`on` is the day of a cancer's diagnosis, or the last day known to be free of one."""

    cancer: bool | None
    on: dt.date = dt.date.min
    lobe: str | None = None
    proven_benign: bool = False


class FollowUp(Struct, frozen=True):
    """Diagnoses are known `until` a day. If they are `complete`, an unlisted patient had none."""

    days: int
    until: dt.date
    complete: bool


def read_diagnoses(
    path: Path, layout: Layout, outcome: str, as_of: dt.date, tally: Tally
) -> dict[str, list[Diagnosis]]:
    """By patient. Raises TableError."""
    outcome = layout.renamed(outcome)
    diagnoses: dict[str, list[Diagnosis]] = {}
    with open_outcomes(path, layout, outcome, as_of, tally, [DATE], [DATE]) as table:
        if not {"patient", "id"} & set(table.columns):
            raise TableError("has no column 'patient', with the id that the EHR's FHIR server uses")
        for row in table.rows:
            # The row may be a cancer's, whose patient would otherwise pass for free of one.
            if not row.is_named:
                cause = row.chart if isinstance(row.chart, RowError) else "names no patient"
                raise TableError(f"row {row.number}: {cause}")
            try:
                diagnosis = _diagnosis(row, outcome, as_of)
            except RowError as error:
                tally.warn(f"row {row.number}: {error}")
                tally.refused += 1
                diagnosis = Diagnosis(None)
            diagnoses.setdefault(row.patient.removeprefix("Patient/"), []).append(diagnosis)
    return diagnoses


def _diagnosis(row: Row, outcome: str, as_of: dt.date) -> Diagnosis:
    if isinstance(row.chart, RowError):
        raise row.chart
    cancer, on = outcome_of(row, outcome), read_date(DATE, row.extra.get(DATE, ""))
    if cancer is None:
        return Diagnosis(None)
    if on is None or on > as_of:
        raise RowError(f"{DATE}: must be given, and not after the as-of date")
    facts = row.chart.findings[0].facts
    lobe = value_of(facts, "lobe")
    return Diagnosis(
        cancer, on, str(lobe) if lobe else None, bool(value_of(facts, "proven_benign"))
    )


def verdict(
    diagnoses: list[Diagnosis], assessed: dt.date, lobe: object, follow_up: FollowUp
) -> bool | str:
    """Whether the nodule counts as a cancer, or why it is left out."""
    # Early cancers go too: kept without their benign peers, they would raise the observed risk.
    if (follow_up.until - assessed).days < follow_up.days:
        return f"Assessed too recently for {follow_up.days} days of follow-up"
    if any(it.cancer is None for it in diagnoses):
        return "The outcome is not known, or its row could not be read"
    if cancers := [it for it in diagnoses if it.cancer]:
        first = min(it.on for it in cancers)
        if first <= assessed:
            return "The cancer was diagnosed before the first assessment, or on its day"
        in_time = [it for it in cancers if (it.on - assessed).days <= follow_up.days]
        if in_time and not any(_may_be_one_lobe(it.lobe, lobe) for it in in_time):
            return "The cancer was in another lobe than the most suspicious nodule"
        return bool(in_time)
    if not diagnoses:
        return False if follow_up.complete else _UNLISTED
    if any(it.proven_benign for it in diagnoses):
        if any(it.proven_benign and it.on > assessed for it in diagnoses):
            return False
        return "Proven benign before the first assessment, or on its day"
    if (max(it.on for it in diagnoses) - assessed).days >= follow_up.days:
        return False
    return f"Followed for less than {follow_up.days} days"


def _may_be_one_lobe(one: object, other: object) -> bool:
    """Registries code the lingula as the left upper lobe."""
    return None in (one, other) or one == other or {one, other} == {"LUL", "lingula"}


async def ledger_samples(
    auditor: Auditor,
    diagnoses: dict[str, list[Diagnosis]],
    follow_up: FollowUp,
    models: tuple[ModelFile, ...],
    tally: Tally,
) -> AsyncIterator[Sample]:
    """Today's models score the facts that were stored then. Raises TableError."""
    seen: set[str] = set()
    async for page in auditor.history(Scope(site=auditor.site), ["evaluation"]):
        samples = []
        for record in page:
            body: EvaluationBody = record.body
            if record.patient in seen or not (record.summary.complete and body.assessment.nodules):
                continue
            seen.add(record.patient)
            # The record's time, since a chart that is read later can hold undated hindsight.
            assessed = max(record.at.date(), body.assessment.as_of)
            policy = replace(body.policy, models=models)
            nodules = assess(body.chart, body.corrections, policy, body.assessment.as_of).nodules
            found: bool | str = "Today's rules find no nodule in the stored chart"
            if nodules:
                lobe = value_of(nodules[0].facts, "lobe")
                found = verdict(diagnoses.get(record.patient, []), assessed, lobe, follow_up)
            if isinstance(found, str):
                tally.left_out[found] += 1
            else:
                samples.append(Sample.of(record.patient, found, nodules[0]))
        if samples:
            await auditor.record("validate", "Used to validate", (it.patient for it in samples))
        for sample in samples:
            yield sample
    strangers = diagnoses.keys() - seen
    if len(strangers) == len(diagnoses):
        raise TableError("names no patient with a nodule in the ledger; use their FHIR ids")
    if strangers:
        tally.left_out["In the table, but with no assessed nodule in the ledger"] = len(strangers)
