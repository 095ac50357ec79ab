"""Tells English from the languages that we do not read."""

from mappings.reports.phrases import load

_WORDS = load("languages")
_ENGLISH = frozenset(_WORDS["english"].split())
_OTHER = frozenset(_WORDS["other"].split())
_SAMPLE_CHARACTERS = 2000
# A text this short can be English without one common word: "Normal."
_FEW_WORDS = 4


def is_english(text: str) -> bool:
    sample = text[:_SAMPLE_CHARACTERS].lower()
    if len(sample.encode("ascii", "ignore")) < len(sample) * 0.7:
        return False
    words = set(sample.replace(".", " ").replace(":", " ").replace(",", " ").split())
    english, other = len(words & _ENGLISH), len(words & _OTHER)
    if other:
        return english > other
    return english > len(words) // 25 or len(words) <= _FEW_WORDS
