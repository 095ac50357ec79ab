"""What a later mention adds to a lesion that is already known."""

from mappings.reports.groups import Lesion
from mappings.reports.mentions import Mention
from mappings.reports.merging import (
    agree_on_size,
    is_sized,
    largest_mm,
)
from mappings.reports.repeats import article_of
from mappings.reports.sizes import DIAMETERS
from mappings.reports.terms import first
from scoring.facts import Facts, value_of

_SMALL_MM = 10  # "stable small nodules" says nothing of one this large
_WORRYING = (("reported_change", "larger"), ("new", True), ("spiculated", True))


def is_update(lesion: Lesion, mention: Mention, facts: Facts) -> bool:
    has_grown = value_of(lesion.facts, "reported_change") == "larger"
    if has_grown and largest_mm(facts) > largest_mm(lesion.facts) > 0:
        return True
    return first(mention.terms, "time", "now") is not None


def updating(lesion: Lesion, mention: Mention, facts: Facts) -> Facts:
    """After "the 6 mm nodule has grown", "it now measures 9 mm" makes 6 mm the earlier size."""
    known = lesion.facts
    if not is_update(lesion, mention, facts) or agree_on_size(known, facts):
        return facts
    return {f"prior_{name}": known[name] for name in DIAMETERS if name in known} | facts


def restating(lesion: Lesion, mention: Mention, facts: Facts) -> Facts:
    """What is said of a group says little of one nodule, and the other way round."""
    if mention.is_plural == lesion.mention.is_plural:
        return facts
    if mention.is_plural:
        is_apart = article_of(mention) == "another" or (
            first(mention.terms, "small") and largest_mm(lesion.facts) >= _SMALL_MM
        )
        return {
            name: it for name, it in facts.items() if name == "reported_change" and not is_apart
        }
    return facts if is_sized(facts) else worrying(facts)


def worrying(facts: Facts) -> Facts:
    return {name: it for name, it in facts.items() if (name, it.value) in _WORRYING}
