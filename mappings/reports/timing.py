"""Which exam a number belongs to: this one, or an earlier one."""

from mappings.reports.cues import Measurement, ends_phrase, nearest
from mappings.reports.quantities import Size
from mappings.reports.terms import Term, first


def continues_earlier(found: list[Measurement], before: list[Term], after: list[Term]) -> bool:
    """True at the last size of "8 and 5 mm, previously 6 and 4 mm"."""
    if not found or found[-1].when != "earlier" or [it.value for it in before] != ["and"]:
        return False
    whens = [it.when for it in found if it.part == "whole"]
    return whens.count("now") > whens.count("earlier") and not first(after, "lobe")


def is_dated_past(lead: list[Term], before: list[Term], after: list[Term]) -> bool:
    """True in "measured 6 mm in 2019" and "in 2019 it measured 6 mm"."""
    if not first(before[-1:], "time", "against"):
        return False
    return any(
        one.kind == "preposition" and two.kind == "date"
        for one, two in (it for it in (after[:2], lead[:2]) if len(it) == 2)
    )


def when_of(
    term: Term,
    before: list[Term],
    after: list[Term],
    last: Measurement | None,
    *,
    has_present: bool,
    is_last: bool,
) -> str:
    near = nearest(before)
    if (
        first(near, "negation", "instead")
        or any(it.kind == "negation" and it.end == term.at for it in near[:1])
        or first(after, "correction")
    ):
        return "wrong"
    if first(near[:1], "time", "to") and first(near[1:3], "reported_change"):
        return "now"
    if cue := first(near, "time", "now", "earlier"):
        # In "the previously treated 6 mm nodule", the cue is spent on the word between.
        is_spent = (
            term.at > cue.end and first(after[:4], "lesion") and not first(near, "time", "against")
        )
        return "now" if is_spent and not first(near, "joint") else str(cue.value)
    if [it.value for it in after] == ["earlier", "and"] and not is_last:
        return "earlier"  # "6 mm previously and 9 mm on this exam"
    next_term = after[0] if after and after[0].at - term.end <= 2 else None
    if next_term and _is_followed_by_earlier(after, has_present=has_present):
        return "earlier"
    is_after_earlier = last is not None and last.when == "earlier"
    if is_after_earlier and first(near[:1], "time", "to"):
        return "now"
    if has_present and first(near, "time", "against", "then"):
        return "earlier"
    # "previously 6 x 4 mm, mean 5 mm" goes on about the earlier exam.
    goes_on = first(near, "measure", "mean") and not first(before, "bracket", "close")
    return "earlier" if is_after_earlier and goes_on else "now"


def _is_followed_by_earlier(after: list[Term], *, has_present: bool) -> bool:
    """True in "6 mm on the prior" and, beside a present size, in "6 mm in 2019"."""
    if after[0].kind in ("joint", "bracket", "reported_change", "lesion"):
        return False
    if first(after[:2], "time", "then"):
        return True
    ends_in_cue = first(after[:1], "time", "earlier") and ends_phrase(after[1:2])
    return has_present and bool(ends_in_cue or first(after[:3], "date"))


def ends_of_change(
    term: Term, part: str, before: list[Term], terms: list[Term]
) -> list[Measurement]:
    """In "grew from 6 to 8 mm", the range is two exams."""
    if term.kind != "size" or not term.value.is_range or first(before, "bound", "range"):
        return []
    changed = first(terms, "reported_change", "larger", "smaller") or first(before, "shift")
    if not (changed and first(before[-3:], "time", "against", "earlier")):
        return []
    return [
        Measurement(Term("size", Size((mm,)), term.at, term.end), part, when)
        for mm, when in zip(term.value.mm, ("earlier", "now"), strict=True)
    ]


def when_beside(
    old: Measurement, term: Term, before: list[Term], after: list[Term], lead: list[Term]
) -> str:
    """What a size turns out to be, once a second one of the same kind follows it."""
    if not before and not after:
        return "now"
    if _replaces(before, after, lead):
        return "earlier"
    verb = first(before[-3:], "predicate")
    if term.kind != "size" or not (verb or first(before[-2:], "measure", "stated")):
        return "now"
    if first(lead, "lesion", "nodules", "masses", "opacities") or first(lead, "article", "another"):
        return "now"
    is_larger = max(term.value.mm, default=0) > max(old.term.value.mm, default=0)
    since = [it for it in lead if it.at > old.term.at]
    if first(since, "reported_change", "larger" if is_larger else "smaller"):
        return "earlier"
    if not is_larger or sum(it.kind == "lobe" for it in lead + after) > 1:
        return "now"
    if verb and (first(lead, "time", "known", "against") or first(since, "date")):
        return "earlier"  # "the 6 mm nodule seen in 2020 measures 12 mm"
    # The lesser size was a part's or a threshold: "with 2 mm spicules measures 12 mm".
    return "wrong" if verb or old.bound else "now"


def _replaces(before: list[Term], after: list[Term], earlier: list[Term]) -> bool:
    """True at the second size of "the 6 mm nodule now measures 8 mm" and "from 6 x 5 to 9 x 8"."""
    if first(nearest(before) + after[:2], "time", "now"):
        return True
    is_to = first(before[-2:], "time", "to") and not first(before, "time", "against")
    return bool(is_to and first(earlier, "reported_change", "larger", "smaller"))
