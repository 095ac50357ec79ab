"""Brings each patient's lines together, in bounded memory however large the export."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import duckdb

from cds_service.cohort.sweep.spool import Batch
from cds_service.cohort.sweep.work import SweepError

BATCH_PATIENTS = 500
BATCH_BYTES = 32 * 2**20
_SETTINGS = {
    "memory_limit": "256MB",
    "threads": "1",  # each thread holds buffers that cannot spill, and the cores are the workers'
    "autoinstall_known_extensions": "false",
}
_BY_PATIENT = r"""
    SELECT * FROM read_csv(
        $files, auto_detect = false, header = false, delim = '\t', quote = '', escape = '',
        force_not_null = ['patient'],
        columns = {patient: 'VARCHAR', spool: 'INTEGER', start: 'BIGINT', length: 'INTEGER'}
    ) ORDER BY patient, spool, start
"""


@contextmanager
def database(folder: Path) -> Iterator[duckdb.DuckDBPyConnection]:
    """It spills into `folder`, which is private."""
    try:
        with duckdb.connect(config={**_SETTINGS, "temp_directory": f"{folder}/spill"}) as opened:
            opened.execute("SET enable_progress_bar = false")
            yield opened
    except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
        raise SweepError(f"sorting failed: {error}") from None


def streamed(result: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    return chain.from_iterable(iter(lambda: result.fetchmany(2048), []))


def batches(folder: Path) -> Iterator[tuple[int, Batch]]:
    """The patients of a folder of spools, in numbered batches that are the same on every run."""
    files = [str(it) for it in sorted(folder.glob("*.index")) if it.stat().st_size]
    if not files:
        return
    batch: Batch = []
    number = size = 0
    with database(folder) as connection:
        rows = streamed(connection.execute(_BY_PATIENT, {"files": files}))
        for patient, own in groupby(rows, key=itemgetter(0)):
            places = [row[1:] for row in own]
            batch.append((patient, places))
            size += sum(map(itemgetter(2), places))
            if len(batch) == BATCH_PATIENTS or size >= BATCH_BYTES:
                yield number, batch
                batch, number, size = [], number + 1, 0
    if batch:
        yield number, batch
