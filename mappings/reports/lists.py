"""A mention that lists several lesions, as one mention for each."""

from itertools import pairwise

from msgspec.structs import replace

from mappings.reports.clauses import cut_between
from mappings.reports.cues import Measurement
from mappings.reports.mentions import Mention
from mappings.reports.sites import PLACES
from mappings.reports.terms import Term, first


def items_of(mention: Mention) -> list[Mention]:
    """Two for "nodules of 4 mm in the lingula and 6 mm in the middle lobe"."""
    if not mention.measurements:
        return [mention]
    sizes = [it for it in mention.measurements if it.part == "whole" and it.when == "now"]
    if len(sizes) < 2:
        return _by_place(mention)
    lobes = [term for term in mention.terms if term.kind == "lobe"]
    if len(lobes) == 1 and len(sizes) == 2 and first(mention.terms, "respectively"):
        pair = lobes[0]  # "the right upper and lower lobes"
        if len({name[0] for name in pair.value.split()}) == 1:
            lobes = [Term("lobe", name, pair.at, pair.end) for name in pair.value.split()]
    start, end = sizes[0].term.at, sizes[-1].term.at
    has_another = any(it.value == "another" and start < it.at < end for it in mention.terms)
    is_pair = [it.value for it in mention.terms if start < it.at < end] == ["and"]
    is_pair = is_pair and not first(mention.terms, "measure", "plane")
    if not (mention.is_plural or len(lobes) > 1 or has_another or is_pair):
        return [mention]
    if len(lobes) == len(sizes) and (lobes[-1].at < start or lobes[0].at > end):
        return _respectively(mention, lobes, sizes)
    return _by_size(mention, lobes, sizes)


def _respectively(mention: Mention, lobes: list[Term], sizes: list[Measurement]) -> list[Mention]:
    rest = [term for term in mention.terms if term.kind not in ("lobe", "size")]
    earlier = [it for it in mention.measurements if it.when == "earlier"]
    return [
        _item(
            mention, [*rest, lobe], [size, *earlier[index : index + (len(earlier) == len(sizes))]]
        )
        for index, (lobe, size) in enumerate(zip(lobes, sizes, strict=True))
    ]


def _by_size(mention: Mention, lobes: list[Term], sizes: list[Measurement]) -> list[Mention]:
    terms = mention.terms
    positions = {term.at: index for index, term in enumerate(terms)}
    marks = [positions[size.term.at] for size in sizes]
    place_leads = len(lobes) >= len(sizes) and lobes[0].at < sizes[0].term.at
    cuts = [_cut(terms, left, right, place_leads=place_leads) for left, right in pairwise(marks)]
    shared = _shared(terms, marks)
    items = []
    for start, end in pairwise([0, *cuts, len(terms)]):
        part = terms[start:end]
        positions_here = {term.at for term in part}
        own = [it for it in mention.measurements if it.term.at in positions_here]
        kinds = {term.kind for term in part}
        lent = [it for it in shared if it.kind not in kinds]
        lead = [it for it in lent if it.value == "of"]  # "resolution of" must precede its noun
        items.append(_item(mention, lead + part + [it for it in lent if it not in lead], own))
    return items


def _cut(terms: list[Term], left: int, right: int, *, place_leads: bool) -> int:
    """In "RUL, 4 mm, LLL, 6 mm" an item starts at its lobe, and otherwise at its size."""
    lobe = next((i for i in range(right - 1, left, -1) if terms[i].kind == "lobe"), None)
    return max(cut_between(terms, left, lobe if place_leads and lobe else right), left + 1)


def _shared(terms: list[Term], marks: list[int]) -> list[Term]:
    """What is said of a whole list: the words before its noun, its only place, "are unchanged"."""
    noun = next((i for i, term in enumerate(terms) if term.kind == "lesion"), 0)
    shared = [it for it in terms[: min(noun + 3, marks[0])] if it.kind not in ("count", *PLACES)]
    if noun > marks[-1] or first(terms[marks[-1] :], "jointly"):
        shared += [it for it in terms[max(noun, marks[-1]) :] if it.kind == "reported_change"]
    sides = [index for index, term in enumerate(terms) if term.kind == "side"]
    shared += [terms[index] for index in sides if len(sides) == 1 and index < marks[0]]
    shared += [term for term in terms if term.at < 0]  # from the heading
    places = [index for index, term in enumerate(terms) if term.kind in PLACES]
    is_before, is_after = all(i < marks[0] for i in places), all(i > marks[-1] for i in places)
    return shared + [terms[index] for index in places if is_before or is_after]


def _item(whole: Mention, terms: list[Term], own: list[Measurement]) -> Mention:
    """One of a list. It is a group itself only if its size is a bound or a range."""
    is_plural = any(it.bound or _is_range(it) for it in own)
    terms = [term for term in terms if is_plural or term.kind not in ("count", "number")]
    noun = whole.noun or "nodule"
    return replace(whole, noun=noun, terms=terms, measurements=own, is_plural=is_plural)


def _by_place(mention: Mention) -> list[Mention]:
    """Two for "2-3 mm nodules, for example in the lingula and the right apex".

    A group's largest size belongs to one nodule, so that group stays whole.
    """
    terms = mention.terms
    example = first(terms, "joint", "example")
    if not (mention.is_plural and example):
        return [mention]
    start = terms.index(example)
    places = [term for term in terms[start:] if term.kind in ("lobe", "side")]
    rest = [term for term in terms if term.kind not in PLACES]
    if len(places) == 1:  # "in both lungs, the largest in the lingula"
        return [
            replace(
                mention, terms=[it for it in terms if it.kind not in PLACES or it.at > example.at]
            )
        ]
    is_of_one = any(
        it.bound == "largest" or (it.term.at > example.at and not _is_range(it))
        for it in mention.measurements
    )
    if is_of_one or not places:
        return [mention]
    zones = [term for term in terms if term.kind == "zone"]
    return [
        _item(
            mention, [*rest, it, *(z for z in zones if 0 < z.at - it.at <= 2)], mention.measurements
        )
        for it in places
    ]


def _is_range(measurement: Measurement) -> bool:
    return measurement.part == "whole" and bool(measurement.term.value.is_range)
