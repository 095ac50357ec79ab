"""A number in a lesion's clause, and the words around it that can bear on it."""

from msgspec import Struct

from mappings.reports.terms import Term

# How many words can lie between a cue ("previously") and its number.
_REACH = 9


class Measurement(Struct, gc=False):
    """`part` is "whole", "solid", "mean", "long", "short", "volume" or "suv".

    `when` is "now", "earlier", or "wrong" for a size that the writer corrects. `bound` is a key of
    that table in grammar.toml, or empty.
    """

    term: Term
    part: str
    when: str
    bound: str = ""


def cues_before(terms: list[Term], start: int, index: int) -> list[Term]:
    """The cues since the last number. The "wall" of "a 3 mm wall measures 12 mm" is spent."""
    before = [it for it in terms[start + 1 : index] if terms[index].at - it.end < _REACH]
    if start > 0 and terms[start - 1].value == "indefinite":
        return [it for it in before if (it.value, it.at) != ("unrelated", terms[start].end)]
    return before


def nearest(before: list[Term]) -> list[Term]:
    """The terms since the last joint, nearest first. A label's colon does not count as one."""
    near = []
    for term in reversed(before):
        if term.kind == "lesion" or (term.kind == "joint" and term.value not in ("colon", "with")):
            break
        near.append(term)
    return near


def ends_phrase(following: list[Term]) -> bool:
    return not following or following[0].value in ("close", "comma", "and", "clause")


def bound_of(term: Term, before: list[Term], after: list[Term]) -> str:
    for cue in (*before[-2:], *after[:1]):
        is_beside = 0 <= term.at - cue.end <= 1 or cue.at == term.end
        if cue.kind == "bound" and is_beside and cue.value != "range":
            return str(cue.value)
    return ""
