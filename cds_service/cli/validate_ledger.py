"""The study of `validate --ledger`. The ledger is found and opened as `audit` does it."""

import asyncio
import os
from pathlib import Path

from cds_service.audit.auditor import Auditor
from cds_service.cli.audit_options import with_auditor
from cds_service.cli.studies import study_of
from cds_service.cohort.validation.ledger import Diagnosis, FollowUp, ledger_samples
from cds_service.cohort.validation.samples import Tally
from cds_service.cohort.validation.study import Collector, Study
from cds_service.config import DATABASE_VARIABLE
from scoring.model_file import ModelFile


def ledger_study(
    file: Path,
    diagnoses: dict[str, list[Diagnosis]],
    follow_up: FollowUp,
    models: tuple[ModelFile, ...],
    tally: Tally,
    config: Path | None,
    database: str | None,
    site: str | None,
) -> Study:
    """Raises TableError."""
    collected = Collector()

    async def gather(auditor: Auditor) -> None:
        async for sample in ledger_samples(auditor, diagnoses, follow_up, models, tally):
            collected.add(sample)

    with_auditor(lambda auditor: asyncio.run(gather(auditor)))(
        config=config or os.environ.get("NODULE_CDS_CONFIG"),
        database=database or os.environ.get(DATABASE_VARIABLE),
        site=site,
    )
    unlisted = "are taken as free of cancer" if follow_up.complete else "are left out"
    return study_of(
        collected,
        tally,
        source=f"The ledger, with {file.name}",
        label=f"lung cancer diagnosed within {follow_up.days} days of the first assessment",
        notes=[
            "Each patient counts once, with the most suspicious nodule of their first complete "
            f"assessment. Diagnoses are known up to {follow_up.until}. Patients whom the table "
            f"does not list {unlisted}. A cancer diagnosed after the {follow_up.days} days does "
            "not count."
        ],
    )
