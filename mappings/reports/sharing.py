"""Words that stand in one clause of a sentence and belong to another."""

from itertools import pairwise

from msgspec import Struct

from mappings.reports.terms import Term, first

_UNCHANGED = Term("reported_change", "unchanged", -1, -1)
# A clause with one of these says for itself what became of its lesion.
_OWN_STORY = frozenset(("reported_change", "new", "resolved", "negation", "time", "verb"))
_SETS_APART = frozenset(("lobe", "side", "aspect", "composition", "new"))


class Clause(Struct, gc=False):
    """`subject` is a lesion, an organ or another finding. It is None in "It measures 6 mm"."""

    subject: Term | None
    terms: list[Term]


def with_shared_words(clauses: list[Clause]) -> list[Clause]:
    """A cavity or a focus inside a nodule is no lesion, and its clause is dropped."""
    kept = clauses[:1]
    for main, inner in pairwise(clauses):
        if _is_lesion(main) and _describes(inner, main):
            _return_predicate(main, inner)
            is_inside = first(inner.terms[:1], "joint", "with") and first(inner.terms, "inner")
            if is_inside and not any(it.kind in _SETS_APART for it in inner.terms):
                continue
        kept.append(inner)
    _share_stability(kept)
    return kept


def _is_lesion(clause: Clause) -> bool:
    return clause.subject is not None and clause.subject.kind == "lesion"


def _describes(inner: Clause, main: Clause) -> bool:
    """True for the second half of "a nodule with a cavity" and "a nodule abutting a cyst"."""
    seam = main.terms[-1:] + inner.terms[:1]
    return bool(first(inner.terms[:1], "joint", "with") or first(seam, "relation", "near"))


def _return_predicate(main: Clause, inner: Clause) -> None:
    """In "a nodule with a 3 mm cavity measures 12 mm", it is the nodule that measures."""
    verb = first(inner.terms, "predicate")
    if verb and inner.subject and verb.at > inner.subject.at and not first(main.terms, "size"):
        main.terms = main.terms + [it for it in inner.terms if it.at >= verb.at]
        inner.terms = [it for it in inner.terms if it.at < verb.at]


def _share_stability(clauses: list[Clause]) -> None:
    """Both are stable in "unchanged A and B", and in "A and B are unchanged"."""
    head, tail = clauses[0], clauses[-1]
    if first(head.terms[:1], "reported_change", "unchanged") and _is_lesion(head):
        ands = (i for i, it in enumerate(clauses) if first(it.terms[:1], "joint", "and"))
        for clause in clauses[1 : max(ands, default=0) + 1]:
            is_fresh = first(clause.terms[:3], "article", "indefinite", "another")
            if is_fresh or not (_is_listed(clause) and _take_stability(clause)):
                break
    elif first(tail.terms, "jointly") and _is_lesion(tail):
        for later, clause in pairwise(reversed(clauses)):
            is_plural = later is tail and tail.subject and tail.subject.value.endswith("s")
            if is_plural or not (_is_listed(later) and _take_stability(clause)):
                break


def _is_listed(clause: Clause) -> bool:
    return bool(first(clause.terms[:1], "joint", "and", "comma"))


def _take_stability(clause: Clause) -> bool:
    if not _is_lesion(clause) or any(it.kind in _OWN_STORY for it in clause.terms):
        return False
    clause.terms = [_UNCHANGED, *clause.terms]
    return True
