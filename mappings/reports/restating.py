"""What a later mention adds to a lesion that is already known."""

from itertools import pairwise

from mappings.reports.groups import Lesion
from mappings.reports.mentions import Mention
from mappings.reports.merging import (
    agree_on_size,
    is_sized,
    largest_mm,
)
from mappings.reports.repeats import article_of
from mappings.reports.sizes import DIAMETERS, make_sizes_earlier
from mappings.reports.terms import first
from scoring.facts import Facts, Source, unknown, value_of

_SMALL_MM = 10  # "stable small nodules" says nothing of one this large
_WORRYING = (("reported_change", "larger"), ("new", True), ("spiculated", True))


def is_a_sequel(mention: Mention, facts: Facts) -> bool:
    """True for "the nodule has grown to 15 mm", which can only be the last one named."""
    if "lobe" in facts or "prior_long_axis_mm" in facts or mention.is_plural or not is_sized(facts):
        return False
    is_bare = any(
        one.value == "definite" and two.kind == "lesion" and one.end == two.at
        for one, two in pairwise(mention.terms)
    )
    has_changed = value_of(facts, "reported_change") in ("larger", "smaller")
    return is_bare and has_changed and bool(first(mention.terms, "time", "to", "now"))


def denies_the_recalled(lesion: Lesion, mention: Mention) -> bool:
    """True for "No such nodule is seen", after "The outside report described a nodule"."""
    recall, sentence = lesion.mention.sentence, mention.sentence
    if "recall" not in recall.kinds or sentence is recall or "persisting" in recall.kinds:
        return False
    if first(sentence.terms[:1], "article", "this"):
        is_of_then = first(sentence.terms, "time", "then") or "lesser_image" in sentence.kinds
        return bool(first(sentence.terms[1:3], "absence") and not is_of_then)
    is_of_others = "new" in sentence.kinds or first(sentence.terms, "article", "another")
    return mention.stance == "denied" and "same_place" in sentence.kinds and not is_of_others


def withdraw(lesion: Lesion, source: Source) -> None:
    """As with "is not seen", the lesion is not known to have resolved."""
    lesion.facts.setdefault("resolved", unknown(source))
    make_sizes_earlier(lesion.facts)


def is_update(lesion: Lesion, mention: Mention, facts: Facts) -> bool:
    if is_a_sequel(mention, facts):
        return True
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
