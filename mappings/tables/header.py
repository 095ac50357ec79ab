"""What to do with each column of a table, given its titles and the site's layout."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from mappings.tables.columns import column_of, columns_of
from mappings.tables.errors import shown
from mappings.tables.layout import Layout, code_of
from mappings.tables.spellings import squeezed
from scoring.vocabulary import INPUTS


class Header:
    """`extra` names further columns that the caller reads itself; `*` stands for any letters.

    Raises RowError.
    """

    def __init__(self, titles: Sequence[str], layout: Layout, extra: Sequence[str]) -> None:
        self.titles, self._layout = titles, layout
        self._names = [*map(layout.renamed, titles), *layout.constants]
        self.extra = {
            key: place for place, it in enumerate(self._names) if (key := _asked_as(it, extra))
        }
        ignored = {squeezed(it) for it in layout.ignore}
        passed = {place for place, it in enumerate(titles) if squeezed(it) in ignored}
        passed |= {place for place in self.extra.values() if not column_of(self._names[place])}
        self.columns = columns_of(["" if n in passed else it for n, it in enumerate(self._names)])
        self.carried = [place for place in range(len(titles)) if self.columns[place] is None]
        self.unexpected = [
            name
            for place, name in enumerate(self._names)
            if name and place not in passed and self.columns[place] is None
        ]
        self._codes = {
            place: {code_of(theirs): ours for theirs, ours in words.items()}
            for name, words in layout.values.items()
            for place in self._places(name)
        }
        self._asked = extra

    def cells(self, cells: Sequence[object]) -> list[object]:
        """A row in our words, with the constants at its end."""
        ours = [*cells, *self._layout.constants.values()]
        for place, codes in self._codes.items():
            ours[place] = codes.get(code_of(ours[place]), ours[place])
        return ours

    def mismatches(self) -> Iterator[str]:
        """Where the layout does not fit. Passed over, a slip there would silence a fact."""
        titles = {squeezed(it) for it in self.titles}
        for title in self._layout.columns:
            if squeezed(title) not in titles:
                yield f"has no column {shown(title)}, which the mapping names"
        for name in self._layout.values:
            if not self._places(name):
                yield f"has no column {shown(name)}, for which the mapping has values"
        for place, name in enumerate(self._names):
            key = _asked_as(name, self._asked)
            if key and self.extra[key] != place:
                yield f"has two columns for {shown(key)}"

    def _places(self, name: str) -> list[int]:
        wanted = _meaning(self._layout.renamed(name))
        return [place for place, it in enumerate(self._names) if _meaning(it) == wanted]


def known_as(title: str, layout: Layout, extra: Sequence[str]) -> str | None:
    """The fact, mapped column or extra column that a title stands for, if any."""
    name = layout.renamed(title)
    column = column_of(name)
    if column and column.name in INPUTS:
        return column.name
    return name if name != title else _asked_as(name, extra)


def _meaning(name: str) -> str:
    column = column_of(name)
    return column.name if column else squeezed(name)


def _asked_as(name: str, extra: Sequence[str]) -> str | None:
    for pattern in extra:
        if "*" not in pattern:
            if squeezed(pattern) == squeezed(name):
                return pattern
        elif fnmatchcase(name.lower(), pattern.lower()):
            return name
    return None
