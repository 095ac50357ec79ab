"""The numbers of a lesion's clause, in order, each with its part and its exam."""

from mappings.reports.cues import Measurement, bound_of, cues_before
from mappings.reports.parts import find_solid_parts, is_mean_of, part_of
from mappings.reports.quantities import Size
from mappings.reports.terms import Term, first
from mappings.reports.timing import (
    continues_earlier,
    ends_of_change,
    is_dated_past,
    when_beside,
    when_of,
)

_MOST_TERMS = 30
_MOST_RIVALS = 3  # earlier numbers that a size can supersede


def measurements_of(terms: list[Term], *, follows_size: bool = False) -> list[Measurement]:
    """`follows_size` says that an earlier sentence gave this lesion's present size."""
    marks = [i for i, term in enumerate(terms) if term.kind in ("size", "volume", "number")]
    if not marks:
        return []
    if len(marks) > 1 and first(terms, "number"):
        terms = _with_shared_units(terms)
    found: list[Measurement] = []
    for start, index, end in zip([-1, *marks], marks, [*marks[1:], len(terms)], strict=False):
        term = terms[index]
        if first(terms[start + 1 : index], "measure", "distance"):
            continue
        before = cues_before(terms, start, index)
        after = [it for it in terms[index + 1 : end] if it.kind != "wrap"]
        last = found[-1] if found else None
        has_present, is_last = follows_size or bool(found), end == len(terms)
        when = when_of(term, before, after, last, has_present=has_present, is_last=is_last)
        if continues_earlier(found, before, after) or (
            when == "now" and is_dated_past(terms[:index], before, after)
        ):
            when = "earlier"
        part = part_of(term, before, after, last, when, is_last=is_last)
        if part is None:
            continue
        if term.kind == "number" and part != "suv":
            term = Term("size", Size(()), term.at, term.end)
        found += ends_of_change(term, part, before, terms) or [
            Measurement(term, part, when, bound_of(term, before, after))
        ]
        if last:
            _revise(found, before, after, terms[max(0, index - _MOST_TERMS) : index])
    if len(found) > 1:
        find_solid_parts(found, terms)
    return found


def _revise(
    found: list[Measurement], before: list[Term], after: list[Term], lead: list[Term]
) -> None:
    """The latest number can show what those before it were."""
    new = found[-1]
    for old in found[-_MOST_RIVALS - 1 : -1]:
        if old.part == new.part and old.when == new.when == "now":
            old.when = when_beside(old, new.term, before, after, lead)
    if is_mean_of(found[-2], new, before):
        found[-2].part = "mean"


def _with_shared_units(terms: list[Term]) -> list[Term]:
    """In "3, 4 and 6 mm" all three are sizes."""
    terms = terms.copy()
    for index in range(len(terms) - 3, -1, -1):
        number, joint, size = terms[index : index + 3]
        if joint.kind == size.kind == "joint" and index + 3 < len(terms):
            joint, size = size, terms[index + 3]
        is_listed = number.kind == "number" and joint.kind == "joint" and size.kind == "size"
        if first(terms[max(0, index - 2) : index], "measure", "suv"):
            continue
        if not (is_listed and size.at - number.at <= 3 and len(size.value.mm) == 1):
            continue
        # A comma leads only to another shared size, which is marked by taking up no words.
        if joint.value == "and" or (joint.value == "comma" and size.end == size.at):
            mm = round(number.value * size.value.scale, 2)
            terms[index] = Term("size", Size((mm,), scale=size.value.scale), number.at, number.at)
    return terms
