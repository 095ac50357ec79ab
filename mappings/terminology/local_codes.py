"""A site's own codes, from a ConceptMap or a CSV file."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from mappings.terminology.tables import Code

COLUMNS = ("system", "code", "standard_system", "standard_code")
# In the other equivalences of R4, the local code does not imply the standard one.
IMPLYING = ("equivalent", "equal", "wider", "subsumes")


class LocalCodesError(ValueError):
    """A file of local codes that cannot be used. The message names the file and the cause."""


class _Target(Struct):
    equivalence: str
    code: str = ""


class _Element(Struct):
    code: str
    display: str = ""
    target: tuple[_Target, ...] = ()


class _Group(Struct):
    source: str
    target: str
    element: tuple[_Element, ...]


class _ConceptMap(Struct, tag_field="resourceType", tag="ConceptMap"):
    group: tuple[_Group, ...]


def read_local_codes(path: Path) -> list[tuple[Code, Code]]:
    """Each local code with the standard code that it stands for."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return list(_from_concept_map(text) if text.lstrip()[:1] == "{" else _from_csv(text))
    except (OSError, ValueError, RecursionError, csv.Error, msgspec.DecodeError) as error:
        raise LocalCodesError(f"{path}: {error}") from error


def _from_concept_map(text: str) -> Iterator[tuple[Code, Code]]:
    for group in msgspec.json.decode(text, type=_ConceptMap).group:
        for element in group.element:
            local = Code(group.source, element.code, element.display)
            for target in element.target:
                if target.equivalence in IMPLYING:
                    yield local, Code(group.target, target.code)


def _from_csv(text: str) -> Iterator[tuple[Code, Code]]:
    delimiter = max(",;\t", key=text.partition("\n")[0].count)
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    titles = ["_".join(it.lower().split()) for it in next(rows, ())]
    if not set(COLUMNS) <= set(titles):
        raise ValueError(f"needs the columns {', '.join(COLUMNS)} in its first line")
    for cells in rows:
        row = {title: cell.strip() for title, cell in zip(titles, cells, strict=False)}
        if not any(row.values()):
            continue
        if empty := [column for column in COLUMNS if not row.get(column)]:
            raise ValueError(f"line {rows.line_num}: {empty[0]} is empty")
        system, code, standard_system, standard_code = (row[column] for column in COLUMNS)
        yield Code(system, code, row.get("display") or ""), Code(standard_system, standard_code)
