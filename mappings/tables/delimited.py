"""A text file as lines, and those as a grid of cells between commas or the like."""

import csv
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from mappings.tables.errors import NoHeaderError, RowError, TableError
from mappings.tables.grids import HEAD_ROWS, NO_HEADER, Cells, Grid, Known, count_known, grid_of

MOST_LINE_CHARACTERS = 100_000
_DELIMITERS = ",;\t|"


@contextmanager
def open_lines(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    """At least one is not blank. Raises TableError."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open(encoding=encoding, errors="replace", newline=""))
            lines = _lines(file)
            head = list(islice(lines, HEAD_ROWS))
        except OSError as error:
            raise TableError(error.strerror or "cannot be read") from error
        except (UnicodeError, LookupError) as error:
            raise TableError(f"is not in the encoding {encoding}") from error
        if not "".join(head).strip():
            raise TableError("is empty")
        yield chain(head, lines)


def _lines(file: TextIO) -> Iterator[str]:
    """A line that is too long is cut, just long enough for `check_line` to refuse it."""
    while line := file.readline(MOST_LINE_CHARACTERS + 1):
        rest = line
        while len(rest) > MOST_LINE_CHARACTERS and rest[-1] not in "\r\n":
            rest = file.readline(MOST_LINE_CHARACTERS + 1)
        yield line


def check_line(line: str) -> None:
    if len(line) > MOST_LINE_CHARACTERS:
        raise RowError(f"is longer than {MOST_LINE_CHARACTERS:,} characters")
    if "\N{REPLACEMENT CHARACTER}" in line or "\0" in line:
        raise RowError("is not in the expected encoding; save it as UTF-8, or name its encoding")


def text_grid(lines: Iterator[str], known: Known) -> Grid:
    """The delimiter is the one that gives the best header."""
    head = list(islice(lines, HEAD_ROWS))
    delimiter = max(
        _DELIMITERS, key=lambda it: max(count_known(known, row) for row in _records(iter(head), it))
    )
    grid = grid_of(_records(chain(head, lines), delimiter), known, semicolons=delimiter == ";")
    if grid is None:
        try:
            check_line(head[0])
        except RowError as error:
            raise TableError(str(error)) from error
        raise NoHeaderError(NO_HEADER)
    return grid


def _records(lines: Iterator[str], delimiter: str) -> Iterator[Cells]:
    """A quote that is never closed spoils its own line only: those it swallowed are read again."""
    waiting: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while line := waiting.popleft() if waiting else next(lines, ""):
            taken.append(line)
            yield line

    while True:
        try:
            cells = next(
                csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
            )
            check_line("".join(taken))
        except StopIteration:
            return
        except csv.Error:
            waiting.extendleft(reversed(taken[1:]))
            yield RowError("has a stray or unclosed quotation mark")
        except RowError as error:
            yield error
        else:
            yield cells
        taken.clear()
