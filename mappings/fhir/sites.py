"""Where in the lungs a set of codes points."""

from collections.abc import Iterable

from mappings.terminology import Concept, Terminology
from scoring.facts import Fact, Source, recorded, unknown
from scoring.vocabulary import LOBES

SIDES = {"right": {"RUL", "RML", "RLL"}, "left": {"LUL", "lingula", "LLL"}}


def lobes_of(terminology: Terminology, concepts: Iterable[Concept]) -> tuple[str, ...] | None:
    """The lobes that fit every code: none if the codes disagree, and None if none names a lung."""
    lobes = set(LOBES)
    in_lung = False
    for concept in concepts:
        for meaning in terminology.meanings("nodule_answers", concept):
            name, _, choices = meaning[0].partition("=")
            in_lung |= name == "lobe"
            if name == "lobe" and choices != "?":
                named = set(choices.split("|"))
                lobes &= named | {"lingula"} if "LUL" in named else named
        for word in terminology.meaning("qualifiers", concept):
            lobes &= SIDES.get(word, lobes)
    return tuple(filter(lobes.__contains__, LOBES)) if in_lung else None


def lobe_fact(lobes: tuple[str, ...], source: Source) -> Fact:
    if len(lobes) == 1 or lobes == ("LUL", "lingula"):
        return recorded(lobes[0], source)
    if not lobes:
        return unknown(source, note="the recorded sites contradict each other")
    return unknown(source, within=() if lobes == LOBES else lobes)
