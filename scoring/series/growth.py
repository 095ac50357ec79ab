"""What a nodule's scans say of its growth. Sizes may be ranges, and then so is growth."""

from msgspec import Struct

from scoring.facts import Fact, Facts, between, ends_of, number_of, recorded, unknown, value_of
from scoring.guidelines.advice import GROWTH_MM, SIGNIFICANT_VOLUME_PERCENT
from scoring.measures import (
    DAYS_PER_MONTH,
    SMALL_MM,
    THREE_MONTHS_DAYS,
    doubling_time_days,
    exact,
    sphere_diameter_mm,
    sphere_volume_mm3,
)
from scoring.series.tracking import Scan, is_sized
from scoring.vocabulary import SIZE

Range = tuple[float, float]

SIX_WEEKS_DAYS = 42
# Ours: a yearly scan that comes up to a month late is still "within 12 months".
_YEAR_DAYS = 13 * DAYS_PER_MONTH


class _Earlier(Struct, frozen=True):
    scan: Scan
    days: float | None
    rise_mm: Range  # of the mean diameter, where both scans have one


def growth_facts(scans: list[Scan]) -> Facts:
    """The last scan's change from all that came before it."""
    *earlier, now = scans
    facts = _prior(earlier[-1], now) if earlier else {}
    if earlier or "prior_solid_part_mm" in now.facts:
        facts |= _solid_part(earlier, now)
    compared = [
        _Earlier(scan, _days(scan, now), _rise(scan, now, "mean_diameter_mm"))
        for scan in earlier
        if is_sized(scan.facts) and is_sized(now.facts)
    ]
    if compared:
        facts |= _diameter(compared) | _rate(compared, now)
        facts |= _followed(compared) | _volume(compared, now)
    elif unmeasured := _unmeasured(now.facts):
        facts |= dict.fromkeys(("growth_mm", "growth_mm_in_year"), unmeasured)
        facts["growth_mm_per_3_months"] = facts["growth_mm_behind_rate"] = unmeasured
    return facts


def _unmeasured(facts: Facts) -> Fact | None:
    """The growth of a nodule that was seen before, at a size that we do not have."""
    change = value_of(facts, "reported_change")
    if change == "larger":
        sources = facts["reported_change"].sources
        return unknown(*sources, note="Reported as larger, without the earlier size")
    prior = facts.get("prior_long_axis_mm")
    if prior and not ends_of(prior) and not change and not value_of(facts, "new"):
        return unknown(*prior.sources, note="The earlier size is unknown")
    return None


def _days(earlier: Scan, later: Scan) -> float | None:
    if earlier.at and later.at:
        return max(round((later.at - earlier.at).total_seconds() / 86_400, 2), 0)
    # An undated description may still say how long ago the size that it quotes was taken.
    return None if earlier.finding else number_of(later.facts, "days_since_prior")


def _prior(prior: Scan, now: Scan) -> Facts:
    facts = {f"prior_{name}": fact for name, fact in prior.facts.items() if name in SIZE}
    if days := _days(prior, now):
        facts["days_since_prior"] = recorded(days)
    return facts


def _rise(earlier: Scan, now: Scan, preferred: str) -> Range:
    old, new = _like_sizes(earlier.facts, now.facts, preferred)
    least, most = _gain(old, new)
    if earlier.finding and earlier.at is None:  # it may not be the earlier of the two
        return 0, max(most, _gain(new, old)[1])
    # Two vague sizes of a speck ("tiny") are no evidence of growth, nor is "unchanged".
    if new[1] < SMALL_MM or value_of(now.facts, "reported_change") in ("unchanged", "smaller"):
        return least, least
    return least, most


def _like_sizes(earlier: Facts, now: Facts, preferred: str) -> tuple[Range, Range]:
    """A lone size is not set against the mean of two axes, nor an axis against a sphere."""
    old_mm3, new_mm3 = number_of(earlier, "volume_mm3"), number_of(now, "volume_mm3")
    if old_mm3 and new_mm3 and ("volume_only" in earlier or "volume_only" in now):
        old, new = sphere_diameter_mm(old_mm3), sphere_diameter_mm(new_mm3)
        return (old, old), (new, new)
    other = "long_axis_mm" if preferred == "mean_diameter_mm" else "mean_diameter_mm"
    name = next(
        (it for it in (preferred, other) if earlier[it].state == now[it].state != "assumed"),
        preferred,
    )
    return ends_of(earlier[name]) or (0, 0), ends_of(now[name]) or (0, 0)


def _gain(old: Range, new: Range) -> Range:
    """Shrinkage is no growth."""
    return max(exact(new[0] - old[1]), 0), max(exact(new[1] - old[0]), 0)


def _largest(rises: list[Range]) -> Fact:
    return between(max(low for low, _ in rises), max(high for _, high in rises))


def _diameter(compared: list[_Earlier]) -> Facts:
    recent = [
        it.rise_mm if it.days else (0, it.rise_mm[1])
        for it in compared
        if it.days is None or it.days <= _YEAR_DAYS
    ]
    facts = {"growth_mm": _largest([it.rise_mm for it in compared])}
    return facts | {"growth_mm_in_year": _largest(recent)} if recent else facts


def _followed(compared: list[_Earlier]) -> Facts:
    most = max(it.days or 0 for it in compared)
    least = max((it.days or 0 for it in compared if it.scan.certain), default=0)
    return {"days_followed": between(least, most)} if most else {}


def _rate(compared: list[_Earlier], now: Scan) -> Facts:
    """LIONS PREY's growth: against the CT nearest to three months back, and six weeks at least."""
    usable = [(it.days, it) for it in compared if it.days and it.days >= SIX_WEEKS_DAYS]
    undated = [it for it in compared if it.days is None]
    if usable:
        days, reference = min(usable, key=lambda pair: abs(pair[0] - THREE_MONTHS_DAYS))
        low, high = _rise(reference.scan, now, "long_axis_mm")
        rate = exact(low * THREE_MONTHS_DAYS / days), exact(high * THREE_MONTHS_DAYS / days)
    elif undated:
        reference = undated[0]
        low, high = _rise(reference.scan, now, "long_axis_mm")
        rate = 0, exact(high * THREE_MONTHS_DAYS / SIX_WEEKS_DAYS)
    else:
        return {}
    sources = reference.scan.facts["long_axis_mm"].sources + now.facts["long_axis_mm"].sources
    return {
        "growth_mm_per_3_months": between(*rate, *sources),
        "growth_mm_behind_rate": between(low, high),
    }


def _solid_part(earlier: list[Scan], now: Scan) -> Facts:
    facts: Facts = {}
    size = ends_of(now.facts.get("solid_part_mm"))
    stated = [now.facts.get("prior_solid_part_mm")]
    stated += [scan.facts.get("solid_part_mm") for scan in earlier]
    sizes = [ends for fact in stated if (ends := ends_of(fact))]
    if size and sizes:
        facts["solid_growth_mm"] = _largest([_gain(old, size) for old in sizes])
    composition = value_of(now.facts, "composition")
    before = {value_of(scan.facts, "composition") for scan in earlier}
    has_one = composition in ("part-solid", "solid") or (size and size[0] > 0)
    had_none = (0, 0) in sizes or "ground-glass" in before
    if (has_one and had_none) or (composition == "solid" and "part-solid" in before):
        facts["solid_part_appeared"] = recorded(True)
    return facts


def _volume(compared: list[_Earlier], now: Scan) -> Facts:
    """The doubling time: the shortest among significant changes, or else that since the first
    scan. It is by volumetry where two scans have it, and otherwise by diameters.
    """
    dated = [it for it in compared if it.days and it.scan.certain]
    volume = number_of(now.facts, "volume_mm3")
    changes = [
        (exact((volume / old - 1) * 100), doubling_time_days(old, volume, it.days or 0))
        for it in dated
        if volume and (old := number_of(it.scan.facts, "volume_mm3"))
    ]
    percent = max((change for change, _ in changes), default=0)
    # Volumetry can show stability only if it goes back to the first scan.
    if changes and (
        percent >= SIGNIFICANT_VOLUME_PERCENT or number_of(dated[0].scan.facts, "volume_mm3")
    ):
        facts = {"volume_growth_percent": recorded(max(percent, 0))}
        return facts | _doubling(changes, SIGNIFICANT_VOLUME_PERCENT, "By volumetry")
    size = number_of(now.facts, "mean_diameter_mm")
    changes = [
        (
            rise,
            doubling_time_days(
                sphere_volume_mm3(size - rise), sphere_volume_mm3(size), it.days or 0
            ),
        )
        for it in dated
        if size and (rise := it.rise_mm[0]) == it.rise_mm[1] and rise < size
    ]
    return _doubling(changes, GROWTH_MM, "By diameters")


def _doubling(changes: list[tuple[float, float | None]], significant: float, note: str) -> Facts:
    times = [days for change, days in changes if days and change >= significant]
    days = min(times) if times else changes[0][1] if changes else None
    return {"doubling_time_days": recorded(exact(days), note=note)} if days else {}
