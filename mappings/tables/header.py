"""What to do with each column of a table, given its titles and the site's layout."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from mappings.tables.cells import text_of
from mappings.tables.columns import column_of, columns_of
from mappings.tables.errors import RowError, shown
from mappings.tables.layout import Layout, code_of
from mappings.tables.spellings import squeezed
from scoring.vocabulary import INPUTS


class Wanted:
    """The titles of some columns that are not facts. `*` stands for any letters."""

    def __init__(self, titles: Sequence[str]) -> None:
        self._exact = {squeezed(it): it for it in reversed(titles) if "*" not in it}
        self._patterns = [it.lower() for it in titles if "*" in it]

    def key(self, title: str) -> str | None:
        """The title as it was asked for, or as it stands if a pattern matches it."""
        matches = any(fnmatchcase(title.lower(), it) for it in self._patterns)
        return self._exact.get(squeezed(title), title if matches else None)

    def places(self, titles: Sequence[str]) -> dict[str, int]:
        """Raises RowError."""
        places: dict[str, int] = {}
        for place, title in enumerate(titles):
            if (key := self.key(title)) and places.setdefault(key, place) != place:
                raise RowError(f"{shown(key)}: is given twice")
        return places


class Header:
    """`extra` are the caller's columns, and `measured` the imaging models'. Raises RowError.

    `marks` are the titles' decimal marks. Without them, and in a constant, it is a point.
    """

    def __init__(
        self,
        titles: Sequence[str],
        marks: Sequence[str] = (),
        *,
        layout: Layout,
        extra: Wanted,
        measured: Wanted,
    ) -> None:
        self.titles, self._layout = titles, layout
        self._names = [*map(layout.renamed, titles), *layout.constants]
        self.extra, self.measured = extra.places(self._names), measured.places(self._names)
        ignored = {squeezed(it) for it in layout.ignore}
        passed = {place for place, it in enumerate(titles) if squeezed(it) in ignored}
        passed |= {place for place in self.extra.values() if not column_of(self._names[place])}
        passed |= {*self.measured.values()}
        columns = columns_of(["" if n in passed else it for n, it in enumerate(self._names)])
        marks = [*marks, *"." * (len(columns) - len(marks))]
        self.columns = [it and it._replace(mark=marks[n]) for n, it in enumerate(columns)]
        self.marks = {name: marks[place] for name, place in (self.extra | self.measured).items()}
        self.carried = [place for place in range(len(titles)) if self.columns[place] is None]
        self.unexpected = [
            name
            for place, name in enumerate(self._names)
            if name and place not in passed and self.columns[place] is None
        ]
        facts = {n for n, it in enumerate(self.columns) if it and it.name in INPUTS}
        self._read = sorted({*facts, *self.extra.values()} & {*range(len(titles))})
        self._codes = {
            place: {code_of(theirs): ours for theirs, ours in words.items()}
            for name, words in layout.values.items()
            for place in self._places(name)
        }

    def cells(self, cells: Sequence[object]) -> list[object]:
        """A row in our words, with the constants at its end."""
        ours = [*cells, *self._layout.constants.values()]
        if not any(text_of(cells[place]) for place in self._read):
            return [*cells, *[""] * len(self._layout.constants)]  # a footnote must not gain facts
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

    def _places(self, name: str) -> list[int]:
        wanted = _meaning(self._layout.renamed(name))
        return [place for place, it in enumerate(self._names) if _meaning(it) == wanted]


def known_as(title: str, layout: Layout, extra: Wanted) -> str | None:
    """The fact, mapped column or extra column that a title stands for, if any."""
    name = layout.renamed(title)
    column = column_of(name)
    if column and column.name in INPUTS:
        return column.name
    return name if name != title else extra.key(name)


def _meaning(name: str) -> str:
    column = column_of(name)
    return column.name if column else squeezed(name)
