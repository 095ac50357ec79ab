"""What a number measures: the whole lesion, a part or an axis of it, or something else."""

from mappings.reports.cues import Measurement, ends_phrase, nearest
from mappings.reports.terms import Term, first


def is_mean_of(lone: Measurement, axes: Measurement, before: list[Term]) -> bool:
    """True in "7 mm (8 x 6 mm)"."""
    if not (lone.part == axes.part == "whole" and [it.value for it in before] == ["open"]):
        return False
    one, both = lone.term.value.mm, axes.term.value.mm
    return len(one) == 1 < len(both) and min(both) <= one[0] < max(both)


def part_of(
    term: Term,
    before: list[Term],
    after: list[Term],
    last: Measurement | None,
    when: str,
    *,
    is_last: bool,
) -> str | None:
    near = nearest(before)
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
    if not any(it.at == offset.at for it in after[:3] if it.value == "against"):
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
    stated = first(nearest(before)[:2], "measure", "stated")
    is_size = stated and term.at - stated.end <= 1 and ends_phrase(after[:1])
    return "whole" if is_size and last is None and when == "now" else None


def find_solid_parts(found: list[Measurement], terms: list[Term]) -> None:
    """Two wordings in which only the whole clause shows which size is the solid part's."""
    noun = first(terms, "lesion", "nodule", "mass", "opacity")
    if noun is None or any(it.term.kind != "size" for it in found):
        return
    own, *rest = found
    lead = [it.value for it in terms if it.at < own.term.at and it.kind != "preposition"]
    if lead[-2:] == ["solid", "definite"] and own.part == "solid" and own.term.at < noun.at:
        own.part = "whole"  # "the solid part of the 17 mm nodule has grown from 4 to 7 mm"
        for size in rest:
            size.part = "solid"
    elif len(rest) == 1 and own.part == "whole" and first(terms, "composition", "part-solid"):
        core = rest[0].term  # "part-solid nodule, 15 mm in all, 6 mm solid"
        after = [it for it in terms if it.at >= core.end]
        is_named = first(after[:1], "composition", "solid") and ends_phrase(after[1:2])
        if is_named and core.value.mm < own.term.value.mm:
            rest[0].part = "solid"
