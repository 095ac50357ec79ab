"""Measures a manifest in parallel, and writes the table that `fit` reads."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cds_service.cohort.executor import Executor, Lost
from cds_service.cohort.measuring.journal import Journal, key_of
from cds_service.cohort.measuring.manifest import Manifest, Row
from cds_service.cohort.saving import published
from mappings.imaging.measurement import PLACE, SIZES, SLICE, Measurement, Refusal, Request
from mappings.tables.results import csv_line

WORDS = ("error", "notes", "extraction", "side")


class Tally(NamedTuple):
    measured: int
    resumed: int
    refused: int


def measure_manifest(
    manifest: Manifest,
    out: Path,
    executor: Executor,
    *,
    filtered: bool = False,
    pictures: Path | None = None,
    refuse: Callable[[int, str], object],
) -> Tally:
    """`refuse` is told each refused row's number and cause. `out` appears whole, or not at all."""
    keys: dict[int, str] = {}
    errors = {
        it.number: it.request.error for it in manifest.rows if isinstance(it.request, Refusal)
    }
    jobs: dict[str, dict[int, Request]] = {}
    with closing(Journal(out.with_name(f"{out.name}.progress"))) as journal:
        for number, _, request in manifest.rows:
            if isinstance(request, Request):
                picture = pictures and pictures.absolute() / f"row-{number}.png"
                request = replace(request, filtered=filtered, picture=picture and str(picture))
                keys[number] = key_of(request)
                if not journal.get(keys[number]) or (picture and not picture.exists()):
                    jobs.setdefault(request.ct, {})[number] = request
        resumed = len(keys) - sum(map(len, jobs.values()))
        for job, results in executor.run(_measure, [*jobs.values()], label="Measuring", unit="CT"):
            outcomes = (
                [Refusal(results.reason)] * len(job) if isinstance(results, Lost) else results
            )
            for number, outcome in zip(job, outcomes, strict=True):
                if isinstance(outcome, Refusal):
                    errors[number] = outcome.error
                else:
                    journal.put(keys[number], outcome)

        def measured(row: Row) -> Measurement | None:
            return None if row.number in errors else journal.get(keys[row.number])

        with published(out) as file:
            file.writelines(f"{it}\n".encode() for it in _lines(manifest, measured, errors))
    for number in sorted(errors):
        refuse(number, errors[number])
    return Tally(len(manifest.rows) - len(errors) - resumed, resumed, len(errors))


def _measure(job: dict[int, Request]) -> list[Measurement | Refusal]:
    """In a worker: only workers load the imaging libraries, and each keeps to one core."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # numpy's BLAS reads it as it loads
    import SimpleITK as sitk  # noqa: N813

    from mappings.imaging.measure import measure_all

    sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    return measure_all(job.values())


def _lines(
    manifest: Manifest, measured: Callable[[Row], Measurement | None], errors: dict[int, str]
) -> Iterator[str]:
    first = next(filter(None, map(measured, manifest.rows)), None)
    numbers = [*SIZES, SLICE, *PLACE, *(first.features if first else ())]
    ours = {*WORDS, *numbers}
    yield csv_line(
        [*(f"input_{it}" if it in ours else it for it in manifest.titles), *WORDS, *numbers]
    )
    for row in manifest.rows:
        it = measured(row)
        words = (
            ("", " ".join(it.notes), it.extraction, it.side)
            if it
            else (errors[row.number], "", "", "")
        )
        values = it.values if it else {}
        # In full: `csv_line` would round a small feature to nothing.
        cells = (repr(values[name]) if name in values else "" for name in numbers)
        yield ",".join([csv_line([*row.cells, *words]), *cells])
