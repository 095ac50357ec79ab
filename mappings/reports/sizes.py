"""A mention's measurements, as facts."""

from mappings.reports.cues import Measurement
from mappings.reports.mentions import Mention
from mappings.reports.terms import first
from scoring.facts import Fact, Facts, Source, between, recorded, unknown
from scoring.vocabulary import INPUTS, SIZE, ImplausibleValueError, check

DIAMETERS = ("long_axis_mm", "mean_diameter_mm", "short_axis_mm")
_NAMES = {
    "whole": "long_axis_mm", "long": "long_axis_mm", "short": "short_axis_mm",
    "mean": "mean_diameter_mm", "solid": "solid_part_mm", "volume": "volume_mm3", "suv": "suv_max",
}  # fmt: skip
_JUST_INSIDE = 0.1


def sizes_of(mention: Mention, source: Source) -> Facts:
    """The first size of each kind, or the longest where they are of planes or of parts."""
    facts: Facts = {}
    measurements = mention.measurements
    if len(measurements) > 1 and (
        first(mention.terms, "measure", "plane", "whole")
        or _is_loose(measurements[0], mention)
        or sum(it.part == "solid" and it.when == "now" for it in measurements) > 1
    ):
        measurements = sorted(measurements, key=_longest_first)
    for measurement in measurements:
        measured = _measured(measurement, mention, source)
        if next(iter(measured), None) not in facts:
            facts = measured | facts
    if facts.keys().isdisjoint(DIAMETERS) and (word := first(mention.terms, "smaller_than")):
        smallest = INPUTS["long_axis_mm"].limits[0]
        facts["long_axis_mm"] = between(smallest, int(word.value) - _JUST_INSIDE, source)
    return facts


def make_sizes_earlier(facts: Facts) -> None:
    """What is not seen has only an earlier size."""
    for name in sorted(facts.keys() & SIZE.keys()):
        facts.setdefault(f"prior_{name}", facts.pop(name))


def _is_loose(size: Measurement, mention: Mention) -> bool:
    """True in "a nodule with 5 mm solid and 12 mm hazy parts": nothing ties 5 mm to the whole."""
    lead = [it for it in mention.terms if 0 <= it.at < size.term.at]
    is_tied = first(lead, "measure", "stated") or not first(lead, "lesion")
    return size.part == "whole" and not is_tied and bool(first(lead[-3:], "joint", "with"))


def _longest_first(measurement: Measurement) -> float:
    term = measurement.term
    return -max(term.value.mm, default=0) if term.kind == "size" else 0


def _measured(measurement: Measurement, mention: Mention, source: Source) -> Facts:
    name = _NAMES[measurement.part]
    prefix = "prior_" if measurement.when == "earlier" else ""
    if measurement.when == "wrong" or prefix + name not in INPUTS:
        return {}
    value = measurement.term.value
    if measurement.term.kind != "size":
        return {prefix + name: _number(prefix + name, value, value, source)}
    if not value.mm:
        return {prefix + name: unknown(source, note="The size has no unit")}
    low = high = max(value.mm)
    least, most = INPUTS[name].limits
    if measurement.bound in ("under", "at_most"):
        low, high = least, round(high - (_JUST_INSIDE if measurement.bound == "under" else 0), 2)
    elif measurement.bound == "over":
        high = most
    elif value.is_range and not mention.is_plural:
        low = min(value.mm)
    facts = {prefix + name: _number(prefix + name, low, high, source)}
    if measurement.part == "whole" and len(value.mm) > 1 and not value.is_range:
        # Of three dimensions, the two largest: the text seldom says which share a plane.
        short = sorted(value.mm)[-2]
        facts[prefix + "short_axis_mm"] = _number("short_axis_mm", short, short, source)
    return facts


def _number(name: str, low: float, high: float, source: Source) -> Fact:
    try:
        ends = check(name, low), check(name, high)
    except ImplausibleValueError as error:
        return unknown(source, note=str(error))
    return recorded(ends[0], source) if low == high else unknown(source, within=ends)
