"""Looking a code up, with or without a site's local codes."""

import hashlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from mappings.memo import Memo
from mappings.terminology.local_codes import LocalCodesError, read_local_codes
from mappings.terminology.tables import ICD, TABLES, VERSION, Code, normalise

Meaning = tuple[str, ...]
MAX_CHARS = 256  # of a system or a code

_INDEX = {
    name: {normalise(code.system, code.code): meaning for code, meaning in rows}
    for name, rows in TABLES.items()
}


class Coding(Struct, frozen=True, gc=False):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(Struct, frozen=True, gc=False):
    """A FHIR CodeableConcept."""

    coding: tuple[Coding, ...] = ()
    text: str = ""

    @property
    def name(self) -> str:
        """Everything that it is called."""
        return "; ".join(filter(None, [self.text] + [it.display for it in self.coding]))


class Terminology:
    """The standard tables, and a site's local codes. A table is named for its CSV file."""

    def __init__(self, local: Iterable[tuple[Code, Code]] = ()) -> None:
        self._local = tuple(local)
        self._standard_of: dict[tuple[str, str], list[tuple[str, str]]] = {}
        for ours, standard in self._local:
            targets = self._standard_of.setdefault(normalise(ours.system, ours.code), [])
            targets.append(normalise(standard.system, standard.code))
        self._look_up = lru_cache(maxsize=20_000)(self._resolve)
        self._by_table = Memo(self._in_each_table)
        digest = hashlib.sha256(repr(sorted(self._local)).encode()).hexdigest()[:8]
        self.version = f"{VERSION}+{digest}" if self._local else VERSION

    def __reduce__(self) -> tuple[type["Terminology"], tuple[object, ...]]:
        """Lets it be sent to a worker process."""
        return Terminology, (self._local,)

    def with_local_codes(self, path: Path | str) -> "Terminology":
        """These codes, and those of a ConceptMap or CSV file. Raises LocalCodesError."""
        pairs = read_local_codes(Path(path))
        for ours, standard in pairs:
            key = normalise(standard.system, standard.code)
            # All of ICD is known: a code that no row covers is another disease.
            if key[0] not in ICD and not any(_find(table, key) for table in _INDEX):
                raise LocalCodesError(
                    f"{path}: {ours.code} maps to {standard.system}|{standard.code}, "
                    "which is in none of our tables"
                )
        return Terminology((*self._local, *pairs))

    def meanings(self, table: str, concept: Concept) -> list[Meaning]:
        """The meaning of each coding that the table lists. ICD comes first, as it is complete."""
        return [*self._by_table[concept.coding].get(table, ())]

    def meaning(self, table: str, *concepts: Concept) -> Meaning:
        """The words of the first listed coding's meaning; none if no coding is listed."""
        for concept in concepts:
            if found := self._by_table[concept.coding].get(table):
                return found[0]
        return ()

    def has_icd(self, concept: Concept) -> bool:
        return any(self._resolve(it.system, it.code)[0] for it in concept.coding)

    def codes(self, table: str, word: str | None = None) -> list[Code]:
        """The table's codes, or those with `word` in their meaning. Local codes come last."""
        local = [
            (ours, _find(table, normalise(standard.system, standard.code)))
            for ours, standard in self._local
        ]
        rows = (*TABLES[table], *local)
        return [code for code, meaning in rows if meaning and (word is None or word in meaning)]

    def order_codes(self, kind: str) -> list[Code]:
        """Every code that orders a kind of step, such as "pet-ct"."""
        return self.codes("orders", kind)

    def code_to_place(self, action: str) -> Code | None:
        """The standard code with which to order an action; None if there is nothing to order."""
        kind = "ct" if action == "optional-ct" else action
        rows = TABLES["orders"]
        return next((code for code, meaning in rows if meaning == (kind, "preferred")), None)

    def _in_each_table(self, codings: tuple[Coding, ...]) -> dict[str, list[Meaning]]:
        found: dict[str, list[Meaning]] = {}
        for coding in codings:
            is_icd, by_table = self._look_up(coding.system[:MAX_CHARS], coding.code[:MAX_CHARS])
            for table, meanings in by_table.items():
                others = found.get(table, [])
                found[table] = meanings + others if is_icd else others + meanings
        return found

    def _resolve(self, system: str, code: str) -> tuple[bool, dict[str, list[Meaning]]]:
        """Whether a code is of ICD, and what it means in each table."""
        key = normalise(system, code)
        keys = self._standard_of.get(key) or [key]
        found = {table: [it for key in keys if (it := _find(table, key))] for table in _INDEX}
        return any(system in ICD for system, _ in keys), {t: it for t, it in found.items() if it}


def _find(table: str, key: tuple[str, str]) -> Meaning:
    """The exact row or, in ICD, that of the longest prefix."""
    rows = _INDEX[table]
    if key in rows:
        return rows[key]
    system, code = key
    if system in ICD:
        for length in range(min(len(code), 7), 0, -1):
            if meaning := rows.get((system, code[:length] + "*")):
                return meaning
    return ()


STANDARD = Terminology()
