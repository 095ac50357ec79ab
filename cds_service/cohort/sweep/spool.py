"""Lines put aside for their patients. An index says where they lie, and only that is sorted.

Patients are written and read in the order of their *turn*, a hash of their id. So each spool is
read forwards, which a disk repays once the spools no longer fit in its cache.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from zlib import crc32

from isal import isal_zlib

from cds_service.cohort.saving import written
from cds_service.cohort.sweep.files import lines_in

# Lines wait in memory, so that those of one patient lie together and take one row of the index.
HELD_BYTES = 16 * 2**20
TURNS = 2**32
_NO_HEADER = -15  # zlib's `wbits` for bare deflate

Keep = Callable[[str, bytes], object]
# Of some lines: their spool's number, their offset and length there, and their size once inflated.
Place = tuple[int, int, int, int]
Batch = list[tuple[str, list[Place]]]  # by patient


@contextmanager
def spool(folder: Path, number: int, *, deflate: bool = False) -> Iterator[Keep]:
    """A function that keeps a line for a patient, whose id must be printable.

    `deflate` is for gzip files, so that the work files stay smaller than the export.
    """
    held: defaultdict[str, list[bytes]] = defaultdict(list)
    size = 0
    with written(folder / f"{number}.index") as index, written(folder / f"{number}.lines") as file:

        def flush() -> None:
            offset = file.tell()
            for turn, patient in sorted((crc32(it.encode()), it) for it in held):
                text = b"".join(held[patient])
                packed = isal_zlib.compress(text, 1, _NO_HEADER) if deflate else text
                length = file.write(min(text, packed, key=len))
                row = f"{turn}\t{patient}\t{number}\t{offset}\t{length}\t{len(text)}\n"
                index.write(row.encode())
                offset += length
            held.clear()

        def keep(patient: str, line: bytes) -> None:
            nonlocal size
            held[patient].append(line if line[-1:] == b"\n" else line + b"\n")
            size += len(line)
            if size > HELD_BYTES:
                flush()
                size = 0

        yield keep
        flush()


def lines_of(folder: Path, batch: Batch) -> dict[str, list[bytes]]:
    """Each patient's lines. A spool is opened once, and read forwards.

    In a large export nearly every place is in another spool, so opening one must cost little.
    """
    found: dict[str, list[bytes]] = {patient: [] for patient, _ in batch}
    wanted = sorted((*place, patient) for patient, places in batch for place in places)
    for number, places in groupby(wanted, key=itemgetter(0)):
        file = os.open(f"{folder}/{number}.lines", os.O_RDONLY)
        try:
            for _, offset, length, size, patient in places:
                data = os.pread(file, length, offset)
                text = data if length == size else isal_zlib.decompress(data, _NO_HEADER, size)
                found[patient] += lines_in(text)
        finally:
            os.close(file)
    return found
