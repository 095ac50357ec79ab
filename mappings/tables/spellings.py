"""The words of spellings.toml, and the form in which typed words are compared with them."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path

SPELLINGS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
_WORD = re.compile(r"[^\W_]+")


def words_of(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower())


@lru_cache(maxsize=4096)
def squeezed(text: str) -> str:
    """ "Pack-years", "pack_years" and "PackYears" are one word."""
    return "".join(words_of(text))
