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
from mappings.reports.sentences import Sentence
from mappings.reports.sizes import DIAMETERS, make_sizes_earlier
from mappings.reports.terms import first
from scoring.facts import Facts, Source, unknown, value_of

_SEEN_TODAY = ("persisting", "reported_change", "new", "resolved", "fdg_uptake")
# A denial with one of these may be of another exam, another place or only the uptake.
_NOT_OF_THIS_ONE = ("new", "date", "lesser_image", "fdg_uptake", "action", "side", "lobe")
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


def denies_the_recalled(lesion: Lesion, sentence: Sentence) -> bool:
    """True for "No such nodule is seen", just after "The outside report described a nodule"."""
    recall = lesion.mention.sentence
    is_recalled = any(it.kind in ("time", "outside") for it in recall.terms[:2])
    if not is_recalled or not recall.kinds.isdisjoint(_SEEN_TODAY):
        return False
    terms = sentence.terms
    if first(recall.terms, "time", "now") or not sentence.kinds.isdisjoint(_NOT_OF_THIS_ONE):
        return False
    if any((it.kind == "time" and it.value != "now") or it.value == "another" for it in terms):
        return False
    if first(terms[:1], "article", "this"):
        return bool(first(terms[1:3], "absence"))
    is_denial = first(terms[:2], "negation") and first(terms[:4], "lesion", "nodule", "mass")
    return bool(is_denial) and "same_place" in sentence.kinds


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
