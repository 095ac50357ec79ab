"""Lines put aside for their patients. An index says where each lies, and only that is sorted."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from cds_service.cohort.sweep.work import written

Place = tuple[int, int, int]  # the spool's number, and the line's offset and length
Batch = list[tuple[str, list[Place]]]  # by patient


@contextmanager
def spool(folder: Path, number: int) -> Iterator[Callable[[str, bytes], None]]:
    """A function that keeps a line for a patient, whose id must be printable."""
    with written(folder / f"{number}.index") as index, written(folder / f"{number}.lines") as lines:
        offset = 0

        def keep(patient: str, line: bytes) -> None:
            nonlocal offset
            index.write(b"%b\t%d\t%d\t%d\n" % (patient.encode(), number, offset, len(line)))
            offset += lines.write(line)

        yield keep


def lines_of(folder: Path, batch: Batch) -> dict[str, list[bytes]]:
    """Each patient's lines. A spool is opened once, and read forwards."""
    found: dict[str, list[bytes]] = {patient: [] for patient, _ in batch}
    wanted = sorted((*place, patient) for patient, places in batch for place in places)
    for number, places in groupby(wanted, key=lambda it: it[0]):
        with (folder / f"{number}.lines").open("rb", buffering=0) as file:
            descriptor = file.fileno()
            for _, offset, length, patient in places:
                found[patient].append(os.pread(descriptor, length, offset))
    return found
