"""What each number in a lesion's clause measures, and at which exam."""

from msgspec import Struct

from mappings.reports.quantities import Size
from mappings.reports.terms import Term, first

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
        before = [it for it in terms[start + 1 : index] if term.at - it.end < _REACH]
        after = [it for it in terms[index + 1 : end] if it.kind != "wrap"]
        last = found[-1] if found else None
        when = _when(term, before, after, last, has_present=follows_size or bool(found))
        part = _part(term, before, after, last, when, is_last=end == len(terms))
        if part is None:
            continue
        if term.kind == "number" and part != "suv":
            term = Term("size", Size(()), term.at, term.end)
        found += _of_change(term, part, before, terms) or [
            Measurement(term, part, when, _bound(term, before, after))
        ]
        if last and last.when == when == "now" and _replaces(before, after, terms[:index]):
            for old in found[:-1]:
                old.when = "earlier" if old.part == part and old.when == "now" else old.when
    return found


def _with_shared_units(terms: list[Term]) -> list[Term]:
    """In "3, 4 and 6 mm" all three are sizes."""
    terms = terms.copy()
    for index in range(len(terms) - 3, -1, -1):
        number, joint, size = terms[index : index + 3]
        if size.kind == "joint" and index + 3 < len(terms):
            joint, size = size, terms[index + 3]
        is_listed = number.kind == "number" and joint.kind == "joint" and size.kind == "size"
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
) -> str:
    near = _nearest(before)
    if (
        first(near, "negation", "instead")
        or first(near[:1], "negation")
        or first(after, "correction")
    ):
        return "wrong"
    if first(near[:1], "time", "to") and first(near[1:3], "reported_change"):
        return "now"
    if cue := first(near, "time", "now", "earlier"):
        return str(cue.value)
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
    if trailing := _trailing_cue(term, after, is_last=is_last):
        return trailing
    if cue and not (last and last.part == cue.value and cue.at - last.term.end <= 2):
        return "solid" if first(near, "measure", "solid") and cue.value != "whole" else cue.value
    if last and first(near[:1], "composition", "solid") and first(near[:3], "bracket", "open"):
        return "solid"  # "15 mm (solid 6 mm)"
    is_paired = when == "earlier" or first(near, "time", "now", "to")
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
    changed = first(terms, "reported_change", "larger", "smaller")
    if not (changed and first(before[-3:], "time", "against", "earlier")):
        return []
    return [
        Measurement(Term("size", Size((mm,)), term.at, term.end), part, when)
        for mm, when in zip(term.value.mm, ("earlier", "now"), strict=True)
    ]


def _replaces(before: list[Term], after: list[Term], earlier: list[Term]) -> bool:
    """True at the second size of "the 6 mm nodule now measures 8 mm" and "from 6 x 5 to 9 x 8"."""
    if first(_nearest(before) + after[:2], "time", "now"):
        return True
    is_to = first(before[-2:], "time", "to") and not first(before, "time", "against")
    return bool(is_to and first(earlier, "reported_change", "larger", "smaller"))
