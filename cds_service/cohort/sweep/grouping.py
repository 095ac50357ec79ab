"""Brings each patient's lines together, in bounded memory however large the export."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby
from math import ceil
from operator import itemgetter
from pathlib import Path
from typing import Any

import duckdb

from cds_service.cohort.sweep.spool import TURNS, Batch
from cds_service.cohort.sweep.work import SweepError

BATCH_PATIENTS = 200
BATCH_BYTES = 32 * 2**20
# The index is sorted a share at a time, so that a larger population takes no more memory.
SHARE_BYTES = 2 * 2**20
MAX_SHARES = 200  # each is an open file; larger shares spill to disk
_SETTINGS = {
    "memory_limit": "256MB",
    "threads": "1",  # each thread holds buffers that cannot spill, and the cores are the workers'
    "autoinstall_known_extensions": "false",
}
_BY_PATIENT = r"""
    SELECT * EXCLUDE (turn) FROM read_csv(
        $share, auto_detect = false, header = false, delim = '\t', quote = '', escape = '',
        force_not_null = ['patient'], hive_partitioning = false, buffer_size = 1048576,
        columns = {
            turn: 'UINTEGER', patient: 'VARCHAR', spool: 'INTEGER', start: 'BIGINT',
            length: 'INTEGER', inflated: 'INTEGER'
        }
    ) ORDER BY turn, patient, spool, start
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
    batch: Batch = []
    number = size = 0
    with database(folder) as connection:
        shares = (connection.execute(_BY_PATIENT, {"share": str(it)}) for it in _share_out(folder))
        for patient, own in groupby(chain.from_iterable(map(streamed, shares)), key=itemgetter(0)):
            places = [row[1:] for row in own]
            batch.append((patient, places))
            size += sum(map(itemgetter(-1), places))
            if len(batch) == BATCH_PATIENTS or size >= BATCH_BYTES:
                yield number, batch
                batch, number, size = [], number + 1, 0
    if batch:
        yield number, batch


def _share_out(folder: Path) -> list[Path]:
    """The rows of the spools' indexes, in a file for each range of turns."""
    indexes = list(folder.glob("*.index"))
    count = min(ceil(sum(it.stat().st_size for it in indexes) / SHARE_BYTES), MAX_SHARES)
    shares = [folder / f"{number}.share" for number in range(count)]
    with ExitStack() as stack:
        files = [stack.enter_context(it.open("wb")) for it in shares]
        for index in indexes:
            with index.open("rb") as rows:
                for row in rows:
                    files[int(row.partition(b"\t")[0]) * count // TURNS].write(row)
    return shares
