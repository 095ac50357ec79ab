"""Two descriptions of a lesion: whether they agree, and what they say together."""

from mappings.reports.attributes import MAY_BE_NO_NODULE
from mappings.reports.signs import UNLIKE_A_NODE, one_of
from mappings.reports.sizes import DIAMETERS
from scoring.facts import Fact, Facts, ends_of, unknown, value_of
from scoring.vocabulary import LOBES, ImplausibleValueError, check_sizes

# An impression rounds: 7.6 mm becomes 8 mm.
ROUNDING_MM = 0.55
# The sizes that cannot exceed a long axis.
_PARTS = [prefix + name for prefix in ("", "prior_") for name in (*DIAMETERS[1:], "solid_part_mm")]


def is_sized(facts: Facts) -> bool:
    return "long_axis_mm" in facts or "mean_diameter_mm" in facts


def largest_mm(facts: Facts) -> float:
    return max((ends[1] for name in DIAMETERS if (ends := ends_of(facts.get(name)))), default=0)


def agree(known: Facts, facts: Facts) -> bool:
    is_same_fate = bool(value_of(known, "resolved")) == bool(value_of(facts, "resolved"))
    return is_same_fate and agree_on_lobe(known, facts) and agree_on_size(known, facts)


def agree_on_lobe(known: Facts, facts: Facts) -> bool:
    if "lobe" not in known or "lobe" not in facts:
        return True
    one, other = (
        {"LUL" if it == "lingula" else it for it in _lobes(side)} for side in (known, facts)
    )
    return not one.isdisjoint(other)


def agree_on_size(known: Facts, facts: Facts) -> bool:
    """A summary may give the long axis, or the mean of the axes."""
    size = ends_of(facts.get("long_axis_mm") or facts.get("mean_diameter_mm"))
    spans = [ends for name in DIAMETERS if (ends := ends_of(known.get(name)))]
    if size is None or not spans:
        return True
    low, high = min(ends[0] for ends in spans), max(ends[1] for ends in spans)
    return size[0] <= high + ROUNDING_MM and size[1] >= low - ROUNDING_MM


def _lobes(facts: Facts) -> tuple[object, ...]:
    return facts["lobe"].within or (facts["lobe"].value,)


def merge(known: Facts, facts: Facts, *, overrides: bool = False) -> None:
    """Add what is new. What disagrees is replaced if `overrides`, and otherwise becomes unknown."""
    sizes = _sizes(known, facts, overrides=overrides)
    if not overrides and not agree_on_lobe(known, facts):
        lobes = tuple(it for it in LOBES if it in _lobes(known) + _lobes(facts))
        known["lobe"] = one_of(lobes, *known["lobe"].sources, *facts["lobe"].sources)
        facts = {name: fact for name, fact in facts.items() if name != "lobe"}
    for name, fact in facts.items():
        if name not in DIAMETERS:
            old = known.get(name)
            known[name] = fact if old is None or overrides else _combined(name, old, fact)
    for name in DIAMETERS:
        known.pop(name, None)
    known.update(sizes)


def consistent(facts: Facts) -> Facts:
    """A reassuring sign yields to its opposite, and a part larger than its nodule is unknown."""
    if value_of(facts, "new") and value_of(facts, "reported_change") == "unchanged":
        facts = {name: fact for name, fact in facts.items() if name != "reported_change"}
    if value_of(facts, "spiculated") and value_of(facts, "perifissural"):
        facts = facts | {
            "perifissural": unknown(*facts["perifissural"].sources, note=UNLIKE_A_NODE)
        }
    if facts.keys().isdisjoint(_PARTS):
        return facts
    sizes = {name: it.value for name, it in facts.items() if isinstance(it.value, int | float)}
    try:
        check_sizes(sizes)
    except ImplausibleValueError as error:
        name = str(error).partition(":")[0]
        return consistent(facts | {name: unknown(*facts[name].sources, note=str(error))})
    return facts


def _sizes(known: Facts, facts: Facts, *, overrides: bool) -> Facts:
    old, new = ({name: side[name] for name in DIAMETERS if name in side} for side in (known, facts))
    if not (is_sized(old) and is_sized(new)):
        return new | old
    if agree_on_size(old, new):
        is_fuller = "short_axis_mm" in new and "short_axis_mm" not in old
        long = old.get("long_axis_mm")
        is_open = not ends_of(long) or (long and long.note == MAY_BE_NO_NODULE)
        is_exact = is_open and any(it.value for it in new.values())
        is_lone_mean = "long_axis_mm" not in old and "short_axis_mm" not in new
        if is_lone_mean:
            return old
        return old | new if is_fuller or is_exact else new | old
    if overrides:
        return new
    sources = [next(iter(side.values())).sources[0] for side in (old, new)]
    ends = tuple(sorted((largest_mm(old), largest_mm(new))))
    return {"long_axis_mm": unknown(*sources, within=ends, note="The report gives two sizes")}


def _combined(name: str, old: Fact, new: Fact) -> Fact:
    if name == "lobe" and (
        both := tuple(it for it in old.within or () if it in (new.within or ()))
    ):
        return one_of(both, *old.sources, *new.sources) if both != old.within else old
    if new.value is None or new.value == old.value:
        return old
    if old.value is None:
        return old if name == "lobe" and new.value not in old.within else new
    if name == "composition" and "part-solid" in (old.value, new.value):
        return old if old.value == "part-solid" else new
    if name == "reported_change" and new.value == "larger":
        return new
    if name == "calcification" and "other" in (old.value, new.value):
        return old if old.value == "other" else new
    if name in ("spiculated", "composition", "calcification", "fat"):
        return unknown(*old.sources, *new.sources, note="The report says both")
    return old
