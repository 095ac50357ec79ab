"""A sentence as terms: the phrases of the vocabulary, and the numbers with their units."""

import re
from typing import Any

from msgspec import Struct

from mappings.reports.phrases import tree
from mappings.reports.quantities import QUANTITY, Size, quantity_of


class Term(Struct, gc=False):
    """`at` and `end` count words, so that a rule can ask how far apart two terms are."""

    kind: str
    value: Any
    at: int
    end: int


_PHRASES = tree("lesions", "places", "signs", "grammar", "exam")
_WORD = re.compile(rf"[a-z]+|[,;:()\[\]<>≤≥=/?&\n]|{QUANTITY}")
# Numbers that name something: "image 45", "segment 6", the 1 of "nodule 1 - 6 mm", "T4".
_LABEL = re.compile(
    r"""\b(?:series|images?|im[ag]?|se|slices?|segments?|station|no\.)[ #:.]{0,3}\d{1,4}+
        (?!\.\d|\s?[mc]m|\s?x)(?:(?:,|,?\ and|-)\ ?\d{1,4}+(?!\.\d|\s?[mc]m|\s?x)){0,9}
      | \#\ ?\d{1,3}+ | (?<=nodule\ )\d\d?(?=\ [-–]\ |:) | \b[a-wyz]\d{1,2}+\b(?!\.\d)""",
    re.VERBOSE,
)
_DIGIT = re.compile(r"\d")


def words_of(text: str) -> list[str]:
    text = text.lower()
    if _DIGIT.search(text):
        text = _LABEL.sub(" ", text)
    return _WORD.findall(text)


def terms_of(text: str) -> list[Term]:
    """Take the longest phrase at each word. A wrapped line's end is a term only between phrases."""
    words = words_of(text)
    terms: list[Term] = []
    end = 0
    count = len(words)
    for at, word in enumerate(words):
        if at < end:
            continue
        node = _PHRASES.get(word)
        if node is None:
            if word[-1].isdigit() or word[0] in "0123456789.":
                terms.append(Term(*quantity_of(word), at, at + 1))
            elif word == "\n":
                terms.append(Term("wrap", "", at, at + 1))
            continue
        meanings, end, ahead = node.meanings, at + 1, at + 1
        while node and ahead < count:
            word = words[ahead]
            ahead += 1
            if word != "\n" and (node := node.get(word)) is not None and node.meanings:
                meanings, end = node.meanings, ahead
        for kind, value in meanings:
            if kind == "unit":
                _spell_size(terms, value, at)
            else:
                terms.append(Term(kind, value, at, end))
    return terms


def _spell_size(terms: list[Term], unit: str, at: int) -> None:
    """Turn the "five" of "five millimetres" into a size."""
    if terms and (last := terms[-1]).kind == "count" and last.end == at and last.value.isdigit():
        terms[-1] = Term("size", Size.of(last.value + unit), last.at, at + 1)


def first(terms: list[Term], kind: str, *values: str) -> Term | None:
    for term in terms:
        if term.kind == kind and (not values or term.value in values):
            return term
    return None
