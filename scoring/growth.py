"""What a nodule's scans say of its growth. Sizes may be ranges, and then so is growth."""

from msgspec import Struct

from scoring.facts import Fact, Facts, between, ends_of, number_of, recorded, unknown, value_of
from scoring.guidelines.advice import GROWTH_MM
from scoring.guidelines.bts import SIGNIFICANT_VOLUME_PERCENT
from scoring.measures import (
    DAYS_PER_MONTH,
    THREE_MONTHS_DAYS,
    doubling_time_days,
    exact,
    sphere_volume_mm3,
)
from scoring.tracking import Scan, is_sized
from scoring.vocabulary import SIZE

Range = tuple[float, float]

SIX_WEEKS_DAYS = 42
# Ours: a yearly scan that comes up to a month late is still "within 12 months".
_YEAR_DAYS = 13 * DAYS_PER_MONTH
_SMALL_MM = 6


class _Earlier(Struct, frozen=True):
    scan: Scan
    days: float | None
    rise_mm: Range  # of the mean diameter, where both scans have one


def growth_facts(scans: list[Scan]) -> Facts:
    """The last scan's change from all that came before it."""
    *earlier, now = scans
    facts = _prior(earlier[-1], now) if earlier else {}
    compared = [
        _Earlier(scan, _days(scan, now), _rise(scan.facts, now.facts, "mean_diameter_mm"))
        for scan in earlier
        if is_sized(scan.facts) and is_sized(now.facts)
    ]
    if compared:
        facts |= _diameter(compared) | _rate(compared, now) | _solid_part(compared, now)
        facts |= _followed(compared) | _volume(compared, now)
    elif value_of(now.facts, "reported_change") == "larger":
        sources = now.facts["reported_change"].sources
        unmeasured = unknown(*sources, note="Reported as larger, without the earlier size")
        facts |= dict.fromkeys(("growth_mm", "growth_mm_in_year"), unmeasured)
        facts["growth_mm_per_3_months"] = facts["growth_mm_behind_rate"] = unmeasured
    return facts


def _days(earlier: Scan, later: Scan) -> float | None:
    if earlier.at is None or later.at is None:
        return None
    return round((later.at - earlier.at).total_seconds() / 86_400, 2)


def _prior(prior: Scan, now: Scan) -> Facts:
    facts = {f"prior_{name}": fact for name, fact in prior.facts.items() if name in SIZE}
    if days := _days(prior, now):
        facts["days_since_prior"] = recorded(days)
    return facts


def _rise(earlier: Facts, now: Facts, preferred: str) -> Range:
    """Like is compared with like: a lone size is not set against the mean of two axes."""
    other = "long_axis_mm" if preferred == "mean_diameter_mm" else "mean_diameter_mm"
    name = next(
        (it for it in (preferred, other) if earlier[it].state == now[it].state != "assumed"),
        preferred,
    )
    old, new = ends_of(earlier[name]) or (0, 0), ends_of(now[name]) or (0, 0)
    least, most = max(exact(new[0] - old[1]), 0), max(exact(new[1] - old[0]), 0)
    # Two vague sizes of a speck ("tiny") are no evidence of growth, nor is "unchanged".
    if new[1] < _SMALL_MM or value_of(now, "reported_change") in ("unchanged", "smaller"):
        return least, least
    return least, most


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
        low, high = _rise(reference.scan.facts, now.facts, "long_axis_mm")
        rate = exact(low * THREE_MONTHS_DAYS / days), exact(high * THREE_MONTHS_DAYS / days)
    elif undated:
        reference = undated[0]
        low, high = _rise(reference.scan.facts, now.facts, "long_axis_mm")
        rate = 0, exact(high * THREE_MONTHS_DAYS / SIX_WEEKS_DAYS)
    else:
        return {}
    sources = reference.scan.facts["long_axis_mm"].sources + now.facts["long_axis_mm"].sources
    return {
        "growth_mm_per_3_months": between(*rate, *sources),
        "growth_mm_behind_rate": between(low, high),
    }


def _solid_part(compared: list[_Earlier], now: Scan) -> Facts:
    facts: Facts = {}
    size = ends_of(now.facts.get("solid_part_mm"))
    earlier = [ends for it in compared if (ends := ends_of(it.scan.facts.get("solid_part_mm")))]
    if size and earlier:
        rises = [
            (max(exact(size[0] - high), 0), max(exact(size[1] - low), 0)) for low, high in earlier
        ]
        facts["solid_growth_mm"] = _largest(rises)
    has_one = value_of(now.facts, "composition") == "part-solid" or (size and size[0] > 0)
    had_none = (0, 0) in earlier or any(
        value_of(it.scan.facts, "composition") == "ground-glass" for it in compared
    )
    if has_one and had_none:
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
