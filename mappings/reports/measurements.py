"""What each number in a lesion's clause measures, and at which exam."""

from msgspec import Struct

from mappings.reports.quantities import Size
from mappings.reports.terms import Term, first

# How many words can lie between a cue ("previously") and its number.
_REACH = 9
_MOST_TERMS = 30
_MOST_RIVALS = 3  # earlier numbers that a size can supersede


class Measurement(Struct, gc=False):
    """`part` is "whole", "solid", "mean", "long", "short", "volume" or "suv".

    `when` is "now", "earlier", or "wrong" for a size that the writer corrects. `bound` is a key of
    that table in grammar.toml, or empty.
    """

    term: Term
    part: str
    when: str
    bound: str = ""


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
        before = _before(terms, start, index)
        after = [it for it in terms[index + 1 : end] if it.kind != "wrap"]
        last = found[-1] if found else None
        has_present, is_last = follows_size or bool(found), end == len(terms)
        when = _when(term, before, after, last, has_present=has_present, is_last=is_last)
        if _continues_earlier(found, before, after) or (
            when == "now" and _is_dated_past(terms[:index], before, after)
        ):
            when = "earlier"
        part = _part(term, before, after, last, when, is_last=is_last)
        if part is None:
            continue
        if term.kind == "number" and part != "suv":
            term = Term("size", Size(()), term.at, term.end)
        found += _of_change(term, part, before, terms) or [
            Measurement(term, part, when, _bound(term, before, after))
        ]
        if last:
            _revise(found, before, after, terms[max(0, index - _MOST_TERMS) : index])
    return found


def _revise(
    found: list[Measurement], before: list[Term], after: list[Term], lead: list[Term]
) -> None:
    """The latest number can show what those before it were."""
    new = found[-1]
    for old in found[-_MOST_RIVALS - 1 : -1]:
        if old.part == new.part and old.when == new.when == "now":
            old.when = _beside(old, new.term, before, after, lead)
    if _is_mean_of(found[-2], new, before):
        found[-2].part = "mean"


def _is_mean_of(lone: Measurement, axes: Measurement, before: list[Term]) -> bool:
    """True in "7 mm (8 x 6 mm)"."""
    if not (lone.part == axes.part == "whole" and [it.value for it in before] == ["open"]):
        return False
    one, both = lone.term.value.mm, axes.term.value.mm
    return len(one) == 1 < len(both) and min(both) <= one[0] < max(both)


def _before(terms: list[Term], start: int, index: int) -> list[Term]:
    """The cues since the last number. The "wall" of "a 3 mm wall measures 12 mm" is spent."""
    before = [it for it in terms[start + 1 : index] if terms[index].at - it.end < _REACH]
    if start > 0 and terms[start - 1].value == "indefinite":
        return [it for it in before if (it.value, it.at) != ("unrelated", terms[start].end)]
    return before


def _continues_earlier(found: list[Measurement], before: list[Term], after: list[Term]) -> bool:
    """True at the last size of "8 and 5 mm, previously 6 and 4 mm"."""
    if not found or found[-1].when != "earlier" or [it.value for it in before] != ["and"]:
        return False
    whens = [it.when for it in found if it.part == "whole"]
    return whens.count("now") > whens.count("earlier") and not first(after, "lobe")


def _is_dated_past(lead: list[Term], before: list[Term], after: list[Term]) -> bool:
    """True in "measured 6 mm in 2019" and "in 2019 it measured 6 mm"."""
    if not first(before[-1:], "time", "against"):
        return False
    return any(
        one.kind == "preposition" and two.kind == "date"
        for one, two in (it for it in (after[:2], lead[:2]) if len(it) == 2)
    )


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


def _nearest(before: list[Term]) -> list[Term]:
    """The terms since the last joint, nearest first. A label's colon does not count as one."""
    near = []
    for term in reversed(before):
        if term.kind == "lesion" or (term.kind == "joint" and term.value not in ("colon", "with")):
            break
        near.append(term)
    return near


def _when(
    term: Term,
    before: list[Term],
    after: list[Term],
    last: Measurement | None,
    *,
    has_present: bool,
    is_last: bool,
) -> str:
    near = _nearest(before)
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
    ends_in_cue = first(after[:1], "time", "earlier") and _ends_phrase(after[1:2])
    return has_present and bool(ends_in_cue or first(after[:3], "date"))


def _ends_phrase(following: list[Term]) -> bool:
    return not following or following[0].value in ("close", "comma", "and", "clause")


def _part(
    term: Term,
    before: list[Term],
    after: list[Term],
    last: Measurement | None,
    when: str,
    *,
    is_last: bool,
) -> str | None:
    near = _nearest(before)
    if term.kind == "volume":
        return None if first(near, "measure", "solid") else "volume"
    if term.kind == "number":
        return _part_of_number(term, before, after, last, when)
    cue = first(near, "measure", "whole", "solid", "mean", "long", "short", "unrelated")
    if cue and cue.value == "unrelated":
        if term.at - cue.end <= 3:
            return None
        cue = None
    if _is_offset(term, after):
        return None
    is_attributive = bool(first(before[-1:], "article", "indefinite"))
    if trailing := _trailing_cue(term, after, is_last=is_last or is_attributive):
        return trailing
    if cue and not (last and last.part == cue.value and cue.at - last.term.end <= 2):
        return "solid" if first(near, "measure", "solid") and cue.value != "whole" else cue.value
    if last and first(near[:1], "composition", "solid") and first(near[:3], "bracket", "open"):
        return "solid"  # "15 mm (solid 6 mm)"
    if last and last.part == "solid" and first(before[:1], "bracket", "close"):
        return "whole"  # "15 mm (solid part 4 mm), previously 14 mm"
    is_listed = last and last.part == "solid" and [it.value for it in before] == ["and"]
    is_paired = when == "earlier" or first(near, "time", "now", "to") or (is_listed and not after)
    paired_parts = ("solid", "mean") if len(term.value.mm) == 1 else ("solid",)
    return last.part if is_paired and last and last.part in paired_parts else "whole"


def _trailing_cue(term: Term, after: list[Term], *, is_last: bool) -> str | None:
    """The "solid component" of "a 4 mm solid component", but not of "9 mm (mean 8 mm)"."""
    for index, cue in enumerate(after[:3]):
        if cue.at - term.end > 2 or cue.kind in ("joint", "lesion"):
            break
        if cue.kind == "measure" and cue.value in ("solid", "mean", "long", "short", "whole"):
            rest = [it for it in after[index + 1 :] if it.value not in ("stated", "colon")]
            is_bracketed = first(after[:index], "bracket", "open")
            if is_bracketed:
                return str(cue.value) if first(rest[:1], "bracket", "close") else None
            return str(cue.value) if rest or is_last else None
    return None


def _is_offset(term: Term, after: list[Term]) -> bool:
    """True in "2 cm from the pleura", false in "8 mm from 6 mm" and "8 mm from prior"."""
    offset = first(after[:3], "offset")
    if offset is None or offset.at != term.end:
        return False
    if not first(after[:3], "time", "against"):
        return True
    rest = [it for it in after if it.at >= offset.end]
    return bool(rest) and not any(it.kind in ("time", "date") for it in rest[:2])


def _part_of_number(
    term: Term, before: list[Term], after: list[Term], last: Measurement | None, when: str
) -> str | None:
    """A bare number is an SUV, a size that lacks its unit, or nothing of ours."""
    cue = first(before[::-1], "measure", "suv", "other_suv")
    if cue and not any(it.at > cue.at and it.kind in ("organ", "other") for it in before):
        is_reference = any(it.kind in ("organ", "other") and cue.at - it.end < 2 for it in before)
        return "suv" if cue.value == "suv" and not is_reference else None
    if last and last.part == "suv" and first(before, "time") and term.at - last.term.end < 5:
        return "suv"
    stated = first(_nearest(before)[:2], "measure", "stated")
    is_size = stated and term.at - stated.end <= 1 and _ends_phrase(after[:1])
    return "whole" if is_size and last is None and when == "now" else None


def _bound(term: Term, before: list[Term], after: list[Term]) -> str:
    for cue in (*before[-2:], *after[:1]):
        is_beside = 0 <= term.at - cue.end <= 1 or cue.at == term.end
        if cue.kind == "bound" and is_beside and cue.value != "range":
            return str(cue.value)
    return ""


def _of_change(term: Term, part: str, before: list[Term], terms: list[Term]) -> list[Measurement]:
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


def _beside(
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
    if first(_nearest(before) + after[:2], "time", "now"):
        return True
    is_to = first(before[-2:], "time", "to") and not first(before, "time", "against")
    return bool(is_to and first(earlier, "reported_change", "larger", "smaller"))
