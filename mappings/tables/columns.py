"""What a column's or key's name stands for."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from mappings.tables.errors import RowError, shown
from mappings.tables.spellings import SPELLINGS, squeezed, words_of
from mappings.tables.units import scale_of
from scoring.vocabulary import INPUTS

IDENTIFIERS = ("patient", "id", "nodule")
_ALIKE = 0.8  # one wrong letter in five
_LONGEST_NAME = 100


class Column(NamedTuple):
    """`name` is a fact's, an identifier's or `scan_date`.

    `scale` comes of a title's unit, and `mark` is the decimal mark of its cells.
    """

    name: str
    scale: float = 1
    mark: str = "."


def _titles() -> dict[str, list[str]]:
    titles = {name: [name] for name in (*IDENTIFIERS, "scan_date")}
    for name, spec in INPUTS.items():
        titles[name] = [name, name.removesuffix("_mm").removesuffix("_mm3"), spec.label]
    return {name: own + SPELLINGS["columns"].get(name, []) for name, own in titles.items()}


_TITLES = _titles()
_NAMES = {squeezed(title): name for name, titles in _TITLES.items() for title in titles}
_LOOKALIKES = [
    (name, squeezed(title), set(words_of(title)))
    for name, titles in _TITLES.items()
    if name not in IDENTIFIERS
    for title in dict.fromkeys(titles + SPELLINGS["hints"].get(name, []))
]


def column_of(title: str) -> Column | None:
    if title in _TITLES:
        return Column(title)
    words = words_of(title[:_LONGEST_NAME])
    if name := _NAMES.get("".join(words)):
        return Column(name)
    name = _NAMES.get("".join(words[:-1]))
    scale = scale_of(name, words[-1]) if name in INPUTS else None
    return Column(name, scale) if name and scale else None


def columns_of(titles: Sequence[str]) -> list[Column | None]:
    """None is a column that we do not read.

    A title that is nearly a fact's is refused, since silence on that fact could lower the risk.
    """
    columns = [column_of(it) for it in titles]
    taken: dict[str, str] = {}
    for title, column in zip(titles, columns, strict=True):
        if column and column.name in taken:
            both = f"{shown(taken[column.name])} and {shown(title)}"
            raise RowError(f"{column.name}: is given twice, as {both}")
        if column:
            taken[column.name] = title
    for title, column in zip(titles, columns, strict=True):
        if column is None and title:
            name = _resembled(title[:_LONGEST_NAME])
            if name and name not in taken:
                raise RowError(f"{shown(title)}: is not a fact; did you mean {name}?")
    if "patient" in taken:  # `id` is then the row's own
        return [None if it == Column("id") else it for it in columns]
    return columns


@lru_cache(maxsize=1024)
def _resembled(title: str) -> str | None:
    """The fact whose name the title most likely misspells or includes."""
    words = set(words_of(title))
    matcher = SequenceMatcher(b=squeezed(title))
    likeness = []
    for name, spelling, its_words in _LOOKALIKES:
        matcher.set_seq1(spelling)
        is_included = its_words <= words
        if is_included or matcher.quick_ratio() >= _ALIKE:
            # Two swapped letters in a short name leave too little for the ratio.
            is_shuffled = sorted(spelling) == sorted(squeezed(title))
            if is_included or is_shuffled or matcher.ratio() >= _ALIKE:
                likeness.append((matcher.ratio(), name))
    return max(likeness)[1] if likeness else None
