"""One mention's terms and measurements, as facts."""

from mappings.reports.assertion import SIGNS, stance_on_sign
from mappings.reports.belonging import does_not_belong, is_unlike_a_node
from mappings.reports.measurements import Measurement
from mappings.reports.mentions import Mention
from mappings.reports.sites import lobes_of
from mappings.reports.terms import Term, first
from scoring.facts import Fact, Facts, Source, Value, between, recorded, unknown, value_of
from scoring.vocabulary import INPUTS, SIZE, ImplausibleValueError, check

SEVERAL = (2, 10)
MANY = (10, 200)
DIAMETERS = ("long_axis_mm", "mean_diameter_mm", "short_axis_mm")
UNLIKE_A_NODE = "It is on a fissure, but is not described as a lymph node is"

_FLAGS: dict[str, Value] = {"yes": True, "of": True, "no": False}
# Words that leave a choice open.
_OPEN = {"subsolid": ("part-solid", "ground-glass"), "ungraded": ("faint", "moderate", "intense")}
# What a denied sign says: "no growth" is unchanged. Any other denied choice says nothing.
_DENIED = {"calcification": "none", "fdg_uptake": "absent", "reported_change": "unchanged"}
_NAMES = {
    "whole": "long_axis_mm", "long": "long_axis_mm", "short": "short_axis_mm",
    "mean": "mean_diameter_mm", "solid": "solid_part_mm", "volume": "volume_mm3", "suv": "suv_max",
}  # fmt: skip
_JUST_INSIDE = 0.1


def facts_of(mention: Mention, source: Source) -> Facts:
    facts = _signs(mention.terms, source) | _sizes(mention, source)
    if lobes := lobes_of(mention.terms):
        facts["lobe"] = one_of(lobes, source)
    if "measure" in mention.sentence.kinds:
        _read_solid_part(facts, mention.terms, source)
    if mention.is_plural:
        facts["nodule_count"] = _count(mention.terms, source)
    if "resolved" in facts and facts["resolved"].value is not False:
        for name in facts.keys() & SIZE.keys():  # what is not seen has only an earlier size
            facts.setdefault(f"prior_{name}", facts.pop(name))
    if _is_doubtful(mention):
        for name in DIAMETERS:
            if (size := facts.get(name)) and size.value:
                ends = (INPUTS[name].limits[0], size.value)
                facts[name] = unknown(source, within=ends, note="It may not be a lung nodule")
    return facts


def _sizes(mention: Mention, source: Source) -> Facts:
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


def _is_loose(size: Measurement, mention: Mention) -> bool:
    """True in "a nodule with 5 mm solid and 12 mm hazy parts": nothing ties 5 mm to the whole."""
    lead = [it for it in mention.terms if 0 <= it.at < size.term.at]
    is_tied = first(lead, "measure", "stated") or not first(lead, "lesion")
    return size.part == "whole" and not is_tied and bool(first(lead[-3:], "joint", "with"))


def _longest_first(measurement: Measurement) -> float:
    term = measurement.term
    return -max(term.value.mm, default=0) if term.kind == "size" else 0


def _is_doubtful(mention: Mention) -> bool:
    """True for "a possible nodule", "nodule versus vessel" and "opacity, likely atelectasis"."""
    if mention.stance == "doubted":
        return True
    if "other" not in mention.sentence.kinds:
        return False
    kinds = ("illusion",) if mention.noun.startswith("nodule") else ("illusion", "mimic")
    other = first(mention.terms, "other", *kinds)
    if other is None:
        return False
    index = mention.terms.index(other)
    relation = first(mention.terms[:index][::-1], "relation")
    is_offered = relation is not None and relation.value == "is"
    return is_offered and stance_on_sign(mention.terms, index) != "denied"


def one_of(choices: tuple[Value, ...], *sources: Source) -> Fact:
    if len(choices) == 1:
        return recorded(choices[0], *sources)
    return unknown(*sources, within=choices)


def _signs(terms: list[Term], source: Source) -> Facts:
    facts: Facts = {}
    for index, term in enumerate(terms):
        if term.kind in SIGNS and (fact := _sign(terms, index, source)):
            known = facts.get(term.kind)
            facts[term.kind] = fact if known is None else _reconcile(term.kind, known, fact, source)
    if value_of(facts, "reported_change") == "unchanged" and _has_a_growing_core(terms):
        del facts["reported_change"]
    return facts


def _has_a_growing_core(terms: list[Term]) -> bool:
    """True in "stable in size, with a new solid component"."""
    return bool(first(terms, "measure", "solid")) and any(
        (term.kind == "new" or term.value == "larger") and stance_on_sign(terms, index) == "stated"
        for index, term in enumerate(terms)
    )


def _sign(terms: list[Term], index: int, source: Source) -> Fact | None:
    term = terms[index]
    stance = stance_on_sign(terms, index)
    if term.kind in ("new", "reported_change") and _is_about_a_part(terms, index):
        return None
    if term.value == "larger" and _is_a_bound(terms, index):
        return None
    if (stance != "doubted" or term.kind == "resolved") and does_not_belong(terms, index):
        return None
    if stance == "stated" and term.kind == "perifissural" and is_unlike_a_node(terms):
        return unknown(source, note=UNLIKE_A_NODE)
    if stance == "denied":
        if _FLAGS.get(term.value):
            return recorded(False, source)
        is_denied_absence = term.kind not in _DENIED or term.value in (
            _DENIED[term.kind],
            "smaller",
        )
        return None if is_denied_absence else recorded(_DENIED[term.kind], source)
    if stance == "doubted" or term.value == "doubtful":
        return unknown(source)
    return one_of(_OPEN.get(term.value) or (_FLAGS.get(term.value, term.value),), source)


def _is_a_bound(terms: list[Term], index: int) -> bool:
    """True in "larger than 8 mm", and false in "larger than in 2019"."""
    around = terms[max(0, index - 1) : index + 5]
    is_than = any(it.kind == "bound" and it.at == terms[index].at for it in around)
    return is_than and not any(it.kind in ("date", "time") for it in around[1:])


def _is_about_a_part(terms: list[Term], index: int) -> bool:
    """True in "a new solid component" and "increased uptake", which leave the whole as it was."""
    passed = ("size", "article", "new", "preposition")
    following = [term for term in terms[index + 1 : index + 6] if term.kind not in passed][:1]
    is_part = (
        first(following, "measure", "solid", "suv")
        or first(following, "calcification")
        or first(following, "fdg_uptake")
    )
    is_noun_next = bool(first(terms[index + 1 : index + 5], "lesion"))
    return bool(is_part) and following[0].at - terms[index].end <= 4 and not is_noun_next


def _reconcile(name: str, one: Fact, other: Fact, source: Source) -> Fact:
    """Two words on one sign: the more exact wins, and a contradiction is unknown."""
    values = {one.value, other.value}
    if name == "fdg_uptake" and "absent" in values:  # the denial is of some other place
        return other if one.value == "absent" else one
    if len(values) == 1 or None in values:
        return other if one.value is None else one
    if name == "resolved":
        return recorded(False, source)  # "had resolved, and has recurred"
    if name == "composition" and "part-solid" in values:
        return recorded("part-solid", source)
    if name == "calcification" and values == {"benign", "other"}:
        return other if other.value == "other" else one
    return unknown(source)


def _read_solid_part(facts: Facts, terms: list[Term], source: Source) -> None:
    """A nodule with a solid component is part-solid, and a subsolid one without is ground-glass."""
    part = first(terms, "measure", "solid")
    if part is None:
        return
    stance = stance_on_sign(terms, terms.index(part))
    composition = facts.get("composition")
    if stance == "denied":
        if composition and composition.within:
            facts["composition"] = recorded("ground-glass", source)
    elif composition is None or composition.value not in ("solid", "part-solid"):
        choices = ("part-solid",) if stance == "stated" else _OPEN["subsolid"]
        facts["composition"] = one_of(choices, source)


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


def _count(terms: list[Term], source: Source) -> Fact:
    """A label, as in "Nodules: 8 mm", is plural even for one."""
    noun = next((index for index, term in enumerate(terms) if term.kind == "lesion"), 0)
    is_label = bool(first(terms[noun + 1 : noun + 2], "joint", "colon"))
    for index, term in enumerate(terms[: noun + 3 if is_label else noun]):
        if term.kind == "count" and term.value.isalpha():
            return between(*(MANY if term.value == "many" else SEVERAL), source)
        if term.kind in ("count", "number") and float(term.value) in range(1, MANY[1]):
            is_least = first(terms[:index][-1:], "bound", "over")
            return between(int(term.value), MANY[1] if is_least else int(term.value), source)
    return between(1 if is_label else SEVERAL[0], SEVERAL[1], source)
