"""A mention's words on what the lesion is like, as facts."""

from mappings.reports.assertion import SIGNS, stance_on_sign
from mappings.reports.belonging import does_not_belong, is_unlike_a_node
from mappings.reports.terms import Term, first
from scoring.facts import Fact, Facts, Source, Value, recorded, unknown, value_of

UNLIKE_A_NODE = "It is on a fissure, but is not described as a lymph node is"
_FLAGS: dict[str, Value] = {"yes": True, "of": True, "no": False}
# Words that leave a choice open.
_OPEN = {"subsolid": ("part-solid", "ground-glass"), "ungraded": ("faint", "moderate", "intense")}
# What a denied sign says: "no growth" is unchanged. Any other denied choice says nothing.
_DENIED = {"calcification": "none", "fdg_uptake": "absent", "reported_change": "unchanged"}


def one_of(choices: tuple[Value, ...], *sources: Source) -> Fact:
    if len(choices) == 1:
        return recorded(choices[0], *sources)
    return unknown(*sources, within=choices)


def signs_of(terms: list[Term], source: Source) -> Facts:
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
        or first(following, "pleural_indentation")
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


def read_solid_part(facts: Facts, terms: list[Term], source: Source) -> None:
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
