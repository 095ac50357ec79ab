"""How a site's table is laid out: its own titles and words for ours, from a mapping file."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, field

from mappings.tables.cells import typed
from mappings.tables.errors import TableError, shown
from mappings.tables.spellings import squeezed

Word = str | bool | int | float
_WHOLE = re.compile(r"(?<=\d)[.,]0+\Z")


class Layout(Struct, frozen=True, forbid_unknown_fields=True):
    """`columns` and each table of `values` go from the site's word to ours.

    `constants` hold for every row. `ignore` has the site's titles of columns that are not facts.
    """

    columns: dict[str, str] = field(default_factory=dict)
    values: dict[str, dict[str, Word]] = field(default_factory=dict)
    constants: dict[str, Word] = field(default_factory=dict)
    ignore: tuple[str, ...] = ()
    sheet: str | None = None
    encoding: str = "utf-8-sig"

    def renamed(self, title: str) -> str:
        key = squeezed(title)
        return next((ours for it, ours in self.columns.items() if squeezed(it) == key), title)


def code_of(cell: object) -> str:
    """The form in which a cell is looked up among `values`. The code 2 may be saved as 2.0."""
    return _WHOLE.sub("", typed(cell).removesuffix("."))


def load_layout(path: Path) -> Layout:
    """Raises TableError."""
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if isinstance(columns := tables.get("columns"), dict):
            tables["columns"] = dict(_undotted(columns))
        layout = msgspec.convert(tables, Layout)
    except OSError as error:
        raise TableError(error.strerror or "cannot be read") from error
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise TableError(f"is not a mapping in TOML: {error}") from error
    _check_distinct("columns", {it: squeezed(it) for it in layout.columns})
    for name, words in layout.values.items():
        _check_distinct(f"values.{name}", {it: code_of(it) for it in words})
    return layout


def _undotted(table: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """TOML reads the unquoted title smoke.status as a table within a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from ((f"{key}.{rest}", it) for rest, it in _undotted(value))
        else:
            yield key, value


def _check_distinct(place: str, forms: dict[str, str]) -> None:
    first: dict[str, str] = {}
    for key, form in forms.items():
        if first.setdefault(form, key) != key:
            raise TableError(f"{place}: {shown(first[form])} and {shown(key)} are read alike")
