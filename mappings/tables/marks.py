"""Which decimal mark a column uses. To mistake it is to be wrong by a factor of 1,000."""

import re
from collections.abc import Iterable, Sequence

_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
DOUBTFUL = ""
_DECIMAL = re.compile(r"-?(?:\d+|\d{1,3}(?:([\s.,'])\d{3})+)(?!\1)(?P<mark>[.,])\d+")


def marks_of(rows: Iterable[Sequence[object]], width: int, *, semicolons: bool) -> list[str]:
    """For each column, the mark that is a decimal one even in 1.234 or 1,234, or DOUBTFUL.

    A comma is usual with semicolons, and a point otherwise. The other mark takes a cell of that
    very column which shows it, and no cell anywhere that shows the usual one.
    """
    usual, shown = "," if semicolons else ".", [set[str]() for _ in range(width)]
    for row in rows:
        for own, cell in zip(shown, row, strict=False):
            if isinstance(cell, str) and (mark := _shown_mark(cell.strip())):
                own.add(mark)
    anywhere = set[str]().union(*shown)

    def mark_of(own: set[str]) -> str:
        if {usual} in (own, anywhere) or not (anywhere or semicolons):
            return usual
        return min(own) if own and len(anywhere) == 1 else DOUBTFUL

    return [mark_of(it) for it in shown]


def _shown_mark(text: str) -> str | None:
    """That of a number which can be read in only one way, as 12,5 or 1,234.5."""
    match = _DECIMAL.fullmatch(text)
    return match["mark"] if match and not _MAYBE_THOUSANDS.fullmatch(text) else None


def has_two_readings(text: str, mark: str) -> bool:
    """In a column whose decimal mark is `mark`."""
    return bool(_MAYBE_THOUSANDS.fullmatch(text)) and text[-4] != mark
