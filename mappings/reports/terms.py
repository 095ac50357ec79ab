"""A sentence as terms: the phrases of the vocabulary, and the numbers with their units."""

import re
import string
from typing import Any

from msgspec import Struct

from mappings.reports.dates import MONTH
from mappings.reports.phrases import Meaning, Node, entries, load, tree
from mappings.reports.quantities import QUANTITY, Size, quantity_of


class Term(Struct, gc=False):
    """`at` and `end` count words, so that a rule can ask how far apart two terms are."""

    kind: str
    value: Any
    at: int
    end: int


_TELLING_MEANINGS = {"lung", "lobe", "nodule", "nodules", "node", "adenopathy", "emphysema"}
_ENTRIES = list(entries("lesions", "places", "signs", "grammar", "exam"))
_PHRASES = dict(tree(_ENTRIES))
_UNITS = frozenset(word for word, node in _PHRASES.items() if "unit" in dict(node.meanings))
_TELLING = frozenset(
    words[-1].encode()
    for words, (kind, value) in entries("lesions", "places")
    if words[-1] in ("lobe", "lobes")
    or (len(words) == 1 and not _TELLING_MEANINGS.isdisjoint((kind, value)))
)
# Any word of each phrase would do. The longest is likely to be the rarest.
_OF_A_LESION_OR_UNIT = frozenset(
    max(words, key=len).encode() for words, (kind, _) in _ENTRIES if kind in ("lesion", "unit")
)
_LETTERS_ONLY = bytes(it if chr(it) in string.ascii_lowercase else ord(" ") for it in range(256))
_PLAIN = frozenset(load("languages")["plain"].split())
_WORD = re.compile(rf" ?+([a-z]++|[,;:()\[\]<>≤≥=/?&\n]|{QUANTITY})")
# Numbers that only name something, and are dropped.
_NO_UNIT = r"(?!\.\d|\s?[mc]m|\s?x)"
_LABEL = re.compile(
    rf"""(?=[\d\#]|s[elt]|im|no\.|[a-z]\d)(?<![a-z])(?:
        (?:series|images?|im[ag]?|se|slices?|segments?|station|no\.)[ #:.]{{0,3}}
        \d{{1,4}}+{_NO_UNIT}(?:(?:,|,?\ and|-)\ ?\d{{1,4}}+{_NO_UNIT}){{0,9}}  # images 45 and 52
      | \#\ ?\d{{1,3}}+
      | (?<=nodule\ )\d\d?(?=\ [-–]\ |:)  # the 1 of "nodule 1 - 6 mm"
      | \b\d\d?(?:st|nd|rd|th)?(?=\ (?:{MONTH})\ \d{{4}})  # the day of a date
      | \b(?:[a-wyz]\d{{1,2}}+|i\d{{3}})\b(?!\.\d)  # T4, i210
      | (?<=\()\d\d?/\d{{1,3}}+(?=\))  # (3/45)
    )""",
    re.VERBOSE,
)
_UNIT_FIRST = re.compile(r"\(([mc]m)\) ?: ?([\d.]{1,6}+(?: ?x ?[\d.]{1,6}+){0,2})")  # size (mm): 12
_DECIMAL_POINT = re.compile(r"·(?<=\d·)(?=\d)|(?<= \d)(?:\. | \.)(?=\d ?cm)")  # 1·2, 1. 2 cm
_FULL_STOP = re.compile(r"\.(?<=[a-z]{2}\.)(?=\d\d? ?mm)")  # approx.12 mm
# A numbered segment is the lung's only beside a side: "right S6", "segment 6 of the left lung".
_SEGMENT = re.compile(
    r"(?:(?<=right )|(?<=left )|(?<=t lung ))s(10|[1-9])\b"
    r"|\b(?:s|segment )(10|[1-9])(?= of the (?:right|left) lung)"
)
_SEGMENTS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGIT = re.compile(r"\d")


def words_of(text: str) -> list[str]:
    text = text.lower()
    if _DIGIT.search(text):
        if "right s" in text or "left s" in text or "t lung" in text:
            text = _SEGMENT.sub(lambda it: f"segment {_SEGMENTS[int(it[1] or it[2]) - 1]}", text)
        text = _LABEL.sub(" ", text.replace("->", " now ").replace("→", " now "))
        if "·" in text or ". " in text or " ." in text:
            text = _DECIMAL_POINT.sub(".", text)
        text = _FULL_STOP.sub(" ", text)
        if "m)" in text:
            text = _UNIT_FIRST.sub(r": \2 \1", text)
    return _WORD.findall(text)


def _runs_of_letters(text: str) -> list[bytes]:
    """Without a digit, these are the words of letters in `words_of`, found much faster."""
    return text.lower().encode("ascii", "replace").translate(_LETTERS_ONLY).split()


def may_hold_a_lesion_or_size(text: str) -> bool:
    """If false, `terms_of` finds no term of either kind."""
    return bool(_DIGIT.search(text)) or not _OF_A_LESION_OR_UNIT.isdisjoint(_runs_of_letters(text))


def terms_of(text: str, *, in_other_organ: bool = False) -> list[Term]:
    """Take the longest phrase at each word. A wrapped line's end is a term only between phrases.

    Under another organ's heading, a sentence matters only if it names a nodule, the lung or a node.
    """
    if in_other_organ and _TELLING.isdisjoint(_runs_of_letters(text)):
        return []
    words = [*words_of(text), " "]  # so that every word has a next one
    terms: list[Term] = []
    end = 0
    for at, word in enumerate(words):
        if at < end:
            continue
        if word in _PHRASES:
            node = _PHRASES[word]
            meanings, end = node.meanings, at + 1
            if words[end] in node or words[end] == "\n":
                meanings, end = _longest(node, words, end)
            for kind, value in meanings:
                terms.append(Term(kind, value, at, end))
        elif "." <= word < ":":  # it starts with a digit or a decimal point
            terms.append(Term(*quantity_of(word), at, at + 1))
        elif word == "\n":
            terms.append(Term("wrap", "", at, at + 1))
    return terms if _UNITS.isdisjoint(words) else _with_spelled_numbers(terms)


def _longest(node: Node, words: list[str], start: int) -> tuple[tuple[Meaning, ...], int]:
    meanings, end = node.meanings, start
    for at in range(start, len(words)):
        word = words[at]
        if word in node:
            node = node[word]
            if node.meanings:
                meanings, end = node.meanings, at + 1
        elif word != "\n":
            break
    return meanings, end


def _with_spelled_numbers(terms: list[Term]) -> list[Term]:
    """Read "five millimetres" and "three months" as their digits would be."""
    joined: list[Term] = []
    for term in terms:
        last = joined[-1] if joined else term
        if term.kind != "unit":
            joined.append(term)
        elif last.kind == "count" and last.end == term.at and last.value.isdigit():
            is_whole = not any(it.kind == "numeral" and it.end == last.at for it in joined[-2:])
            number = last.value
            if [it.value for it in joined[-2:-1]] == ["to"] and first(joined[-3:-2], "count"):
                low = joined[-3]  # "six to twelve months"
                if low.value.isdigit():
                    number, last, joined[-3:] = f"{low.value}-{number}", low, [low]
            kind, value = quantity_of(f"{number} {term.value}")
            value = value if is_whole or kind != "size" else Size(())
            joined[-1] = Term(kind, value, last.at, term.end)
    return joined


def has_strange_word(text: str, terms: list[Term]) -> bool:
    """True if the text has a word that is in no term, and is not one of the plain words."""
    known = {at for term in terms for at in range(term.at, term.end)}
    words = words_of(text)
    return any(
        at not in known and word.isalpha() and word not in _PLAIN for at, word in enumerate(words)
    )


def first(terms: list[Term], kind: str, *values: str) -> Term | None:
    for term in terms:
        if term.kind == kind and (not values or term.value in values):
            return term
    return None
