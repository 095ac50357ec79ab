"""Decides which of two lists' descriptions are of one nodule."""

from collections import Counter
from collections.abc import Callable, Sequence

from msgspec import Struct

from scoring.completion import diameters
from scoring.facts import Facts, ends_of, value_of
from scoring.guidelines.advice import GROWTH_MM
from scoring.vocabulary import LOBES

_ANYWHERE = frozenset(LOBES)
_LEFT_UPPER = frozenset(("LUL", "lingula"))  # a report may give either for one nodule
# How far a report's "previously 6 mm" may be from what the earlier report said.
_QUOTED_WITHIN_MM = 0.6


class Look(Struct, frozen=True):
    """What tells one nodule from another."""

    lobes: frozenset[str]
    composition: str | None
    size_mm: tuple[float, float] | None
    quoted_mm: tuple[float, float] | None
    tracking: frozenset[str]
    new: bool
    group: bool
    resolved: bool
    calcified_or_fatty: bool
    dated: bool

    @classmethod
    def of(cls, facts: Facts, tracking: Sequence[str] = (), *, dated: bool = True) -> "Look":
        composition = value_of(facts, "composition")
        return cls(
            lobes_of(facts),
            str(composition) if composition else None,
            size_of(facts),
            ends_of(facts.get("prior_long_axis_mm") or facts.get("prior_mean_diameter_mm")),
            frozenset(tracking),
            bool(value_of(facts, "new")),
            (ends_of(facts.get("nodule_count")) or (1, 1))[1] > 1,
            bool(value_of(facts, "resolved")),
            calcified_or_fatty(facts),
            dated,
        )


def size_of(facts: Facts) -> tuple[float, float] | None:
    return ends_of(facts.get("long_axis_mm")) or ends_of(diameters(facts).get("long_axis_mm"))


def calcified_or_fatty(facts: Facts) -> bool:
    return bool(value_of(facts, "fat")) or value_of(facts, "calcification") == "benign"


def lobes_of(facts: Facts) -> frozenset[str]:
    """The lobes that a nodule may be in."""
    lobe = facts.get("lobe")
    if lobe is None or (lobe.value is None and not lobe.within):
        return _ANYWHERE
    lobes = frozenset(map(str, lobe.within or (lobe.value,)))
    return lobes | _LEFT_UPPER if lobes & _LEFT_UPPER else lobes


class Match(Struct, frozen=True):
    """`rivals` are all the earlier ones that it may be, if we cannot tell; it keeps the identity
    of `earlier` so that no follow-up is doubled. With `maybe_new` it may be none of them.
    """

    earlier: int | None
    rivals: tuple[int, ...] = ()
    maybe_new: bool = False


def match(earlier: Sequence[Look], later: Sequence[Look], *, one_exam: bool) -> dict[int, Match]:
    """The match of each later description that has one. Each test sees what the last one left."""
    lone = len(earlier) == len(later) == 1
    pairs = {
        (i, j)
        for i, old in enumerate(earlier)
        for j, new in enumerate(later)
        if _may_be_one(old, new, lone=lone, one_exam=one_exam)
    }
    matches: dict[int, Match] = {}

    def settle(test: Callable[[Look, Look], bool]) -> None:
        passed = [(i, j) for i, j in pairs if test(earlier[i], later[j])]
        if not passed:
            return
        olds, news = Counter(i for i, _ in passed), Counter(j for _, j in passed)
        sure = {i: j for i, j in passed if olds[i] == news[j] == 1}
        matches.update({j: Match(i) for i, j in sure.items()})
        pairs.difference_update([(i, j) for i, j in pairs if i in sure or j in matches])

    settle(lambda old, new: bool(old.tracking & new.tracking))
    settle(lambda old, new: _gap_mm(old.size_mm, new.quoted_mm) <= _QUOTED_WITHIN_MM)
    if pairs and not _crossing(earlier, later, pairs):
        settle(lambda old, new: _alike(old, new) and old.composition == new.composition)
        settle(_alike)
    settle(lambda old, new: old.composition == new.composition and old.lobes == new.lobes)
    settle(lambda old, new: True)
    return matches | _by_rank(earlier, later, pairs)


def _may_be_one(old: Look, new: Look, *, lone: bool, one_exam: bool) -> bool:
    if old.tracking and new.tracking:
        return bool(old.tracking & new.tracking)
    if not old.lobes & new.lobes:
        return False
    if one_exam:
        unsized = None in (old.size_mm, new.size_mm)
        return _alike(old, new) or ((lone or unsized) and _of_one_sort(old, new))
    if (old.composition, new.composition) == ("solid", "ground-glass"):
        return False
    if new.new:  # reports are copied forward, and "new" with them
        return old.new and old.lobes == new.lobes != _ANYWHERE and old.size_mm == new.size_mm
    if _alike(old, new):
        return True
    if old.size_mm and new.quoted_mm:
        return _gap_mm(old.size_mm, new.quoted_mm) < GROWTH_MM
    if not _of_one_sort(old, new):
        return False
    if old.size_mm and new.size_mm and (new.resolved or not old.dated):
        return False  # it gives the size of what has gone, or we cannot tell growth from shrinkage
    # Sizes differ, so the place must speak for it.
    placed = all(len(look.lobes) <= len(_LEFT_UPPER) for look in (old, new))
    return placed or (lone and not (old.group or new.group))


def _of_one_sort(old: Look, new: Look) -> bool:
    """Place alone never makes a nodule a granuloma, or one of a group of another size."""
    if old.calcified_or_fatty != new.calcified_or_fatty:
        return False
    return old.group == new.group or None in (old.size_mm, new.size_mm)


def _gap_mm(one: tuple[float, float] | None, other: tuple[float, float] | None) -> float:
    if one is None or other is None:
        return float("inf")
    return max(one[0] - other[1], other[0] - one[1], 0)


def _alike(old: Look, new: Look) -> bool:
    return _gap_mm(old.size_mm, new.size_mm) < GROWTH_MM


def _size(look: Look) -> float:
    return look.size_mm[1] if look.size_mm else 0


def _crossing(earlier: Sequence[Look], later: Sequence[Look], pairs: set[tuple[int, int]]) -> bool:
    """Whether pairing by size could hide growth: 6 and 9 mm, then 9 and 12 mm."""
    alike = {(i, j) for i, j in pairs if _alike(earlier[i], later[j])}
    olds, news = {i for i, _ in alike}, {j for _, j in alike}
    grown_to: dict[int, float] = {}  # the most that each earlier one left over may have become
    for a, b in pairs:
        if a not in olds and b not in news:
            grown_to[a] = max(grown_to.get(a, 0), _size(later[b]))
    return any(
        (a, j) in pairs and _size(earlier[a]) < _size(earlier[i]) and _size(later[j]) < size
        for a, size in grown_to.items()
        for i, j in alike
    )


def _by_rank(
    earlier: Sequence[Look], later: Sequence[Look], pairs: set[tuple[int, int]]
) -> dict[int, Match]:
    """What is still open is ambiguous. Identity passes from largest to largest."""
    rivals: dict[int, list[int]] = {}
    suitors: dict[int, set[int]] = {}
    for i, j in sorted(pairs, key=lambda pair: (-_size(earlier[pair[0]]), pair)):
        rivals.setdefault(j, []).append(i)
        suitors.setdefault(i, set()).add(j)
    matches, taken = {}, set()
    for j in sorted(rivals, key=lambda j: (-_size(later[j]), j)):
        heir = next((i for i in rivals[j] if i not in taken), None)
        taken.add(heir)
        outnumbered = len(set().union(*(suitors[i] for i in rivals[j]))) > len(rivals[j])
        matches[j] = Match(heir, tuple(rivals[j]), outnumbered)
    return matches
