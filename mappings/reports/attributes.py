"""One mention's facts: its signs, sizes, lobe and count, and any doubt that it is a nodule."""

from mappings.reports.assertion import stance_on_sign
from mappings.reports.mentions import Mention
from mappings.reports.signs import one_of, read_solid_part, signs_of
from mappings.reports.sites import lobes_of
from mappings.reports.sizes import DIAMETERS, make_sizes_earlier, sizes_of
from mappings.reports.terms import Term, first
from scoring.facts import Fact, Facts, Source, between, unknown
from scoring.vocabulary import INPUTS

SEVERAL = (2, 10)
MANY = (10, 200)
MAY_BE_NO_NODULE = "It may not be a lung nodule"


def facts_of(mention: Mention, source: Source) -> Facts:
    facts = signs_of(mention.terms, source) | sizes_of(mention, source)
    if lobes := lobes_of(mention.terms):
        facts["lobe"] = one_of(lobes, source)
    if "measure" in mention.sentence.kinds:
        read_solid_part(facts, mention.terms, source)
    if mention.is_plural:
        facts["nodule_count"] = _count(mention.terms, source)
    if "resolved" in facts and facts["resolved"].value is not False:
        make_sizes_earlier(facts)
    if _is_doubtful(mention):
        for name in DIAMETERS:
            if (size := facts.get(name)) and size.value:
                ends = (INPUTS[name].limits[0], size.value)
                facts[name] = unknown(source, within=ends, note=MAY_BE_NO_NODULE)
    return facts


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
