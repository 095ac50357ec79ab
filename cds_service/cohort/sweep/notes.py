"""What the first pass notes for the second: where each line of a piece is, and whose it is."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import accumulate, compress, count
from typing import BinaryIO

import msgspec
from msgspec import Struct

LINES_A_NOTE = 50_000


class _Note(Struct, array_like=True):
    """Of lines that follow each other from `offset`. Each of their `owners` is named once."""

    offset: int
    lengths: list[int]
    owners: list[int]
    names: list[str]


_read_note = msgspec.json.Decoder(_Note).decode


class Notes:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._start()

    def _start(self) -> None:
        self._note = _Note(0, [], [], [])
        self._numbers = defaultdict[str, int](count().__next__)

    def add(self, offset: int, lines: list[bytes], owners: list[str]) -> None:
        note = self._note
        if not note.lengths:
            note.offset = offset
        note.lengths += map(len, lines)
        note.owners += map(self._numbers.__getitem__, owners)
        if len(note.lengths) >= LINES_A_NOTE:
            self.flush()

    def flush(self) -> None:
        self._note.names = list(self._numbers)
        self._file.write(msgspec.json.encode(self._note) + b"\n")
        self._start()


def wanted_lines(
    file: BinaryIO, takers_of: Callable[[str], list[str]]
) -> Iterator[tuple[int, int, list[str]]]:
    """The offset and length of each line that is wanted, with the patients who want it."""
    for note in map(_read_note, file):
        takers = list(map(takers_of, note.names))
        starts = list(accumulate(note.lengths, initial=note.offset))
        for at in compress(count(), map(takers.__getitem__, note.owners)):
            yield starts[at], note.lengths[at], takers[note.owners[at]]
