"""The CSV files of this folder, loaded once."""

import csv
import hashlib
import re
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

MAX_NAME_CHARS = 300


class Code(NamedTuple):
    """A code with its system's preferred URI. An ICD code that ends in `*` is a prefix."""

    system: str
    code: str
    display: str = ""


class Row(NamedTuple):
    code: Code
    meaning: tuple[str, ...]


_TEXTS = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted(Path(__file__).parent.glob("*.csv"))
}
_ROWS = {name: list(csv.DictReader(text.splitlines())) for name, text in _TEXTS.items()}
VERSION = hashlib.sha256(repr(_TEXTS).encode()).hexdigest()[:12]

_SYSTEMS = _ROWS.pop("systems")
URIS = {row["system"]: row["uri"] for row in reversed(_SYSTEMS)}  # the first listed is preferred
_PREFERRED = {row["uri"]: URIS[row["system"]] for row in _SYSTEMS}
ICD = (URIS["ICD-10"], URIS["ICD-9"])
_UNITS = {(row["measure"], row["unit"]): float(row["factor"]) for row in _ROWS.pop("units")}
_WORDS = [(row["topic"], re.compile(row["pattern"]), row["meaning"]) for row in _ROWS.pop("words")]

TABLES = {
    name: [
        Row(Code(URIS[row["system"]], row["code"], row["display"]), tuple(row["meaning"].split()))
        for row in rows
    ]
    for name, rows in _ROWS.items()
}


def normalise(system: str, code: str) -> tuple[str, str]:
    """One spelling of a code: no OID, edition or trailing slash, and no dot in an ICD code."""
    system = system.strip().rstrip("/")
    if system.startswith(URIS["SNOMED"]):
        system = URIS["SNOMED"]
    system = _PREFERRED.get(system, system)
    code = code.strip()
    return system, code.replace(".", "").upper() if system in ICD else code


def factor(measure: str, unit: str) -> float | None:
    """What turns `unit` into the measure's own unit, or None if it is no unit of that measure."""
    return _UNITS.get((measure, unit.strip().lower()))


def meaning_of_words(topic: str, name: str) -> str | None:
    """What the name of an uncoded thing suggests: the first of the topic's patterns that fits."""
    return _first_fit(topic, name[:MAX_NAME_CHARS])


@lru_cache(maxsize=4096)
def _first_fit(topic: str, name: str) -> str | None:
    name = " ".join(name.lower().replace("_", " ").split())
    fits = (meaning for about, words, meaning in _WORDS if about == topic and words.search(name))
    return next(fits, None)
