"""A group of nodules and the members that are listed after it, so that none counts twice."""

from msgspec import Struct

from mappings.reports.mentions import Mention
from mappings.reports.merging import ROUNDING_MM, agree_on_lobe, is_sized, largest_mm
from mappings.reports.sections import Section
from mappings.reports.terms import first
from scoring.facts import Facts, recorded, value_of

_CHANGE = ("reported_change", "new")
_APPEARANCE = ("composition", "calcification", "spiculated")


class Lesion(Struct, eq=False):
    """A nodule, a mass or a group. `mention` is its first, and `section` holds its latest."""

    facts: Facts
    mention: Mention
    section: Section
    members: list["Lesion"] = []


def join(group: Lesion, lesion: Lesion) -> bool:
    """Make the lesion a member if it can be one. One given as an example is like its group."""
    mention = lesion.mention
    if first(mention.terms, "article", "another") and not group.members:
        return False
    has_example = any(
        first(it.mention.terms, "joint", "example") for it in (*group.members, lesion)
    )
    is_listed = has_example or mention.sentence.is_item or _is_label(group.mention)
    if not (agree_on_lobe(group.facts, lesion.facts) and _fits(group, lesion, is_listed=is_listed)):
        return False
    group.members.append(lesion)
    inherited = ["lobe"]
    if is_listed:
        inherited += _APPEARANCE + (_CHANGE if lesion.facts.keys().isdisjoint(_CHANGE) else ())
    for name in sorted(group.facts.keys() & inherited):
        lesion.facts.setdefault(name, group.facts[name])
    return True


def _fits(group: Lesion, lesion: Lesion, *, is_listed: bool) -> bool:
    if is_sized(group.facts):
        return is_listed and largest_mm(lesion.facts) <= largest_mm(group.facts) + ROUNDING_MM
    return is_sized(lesion.facts) or not lesion.mention.is_plural


def without_listed_groups(lesions: list[Lesion]) -> list[Lesion]:
    """Drop a group whose members are listed, and a title that describes no nodule."""
    kept = []
    for lesion in lesions:
        size = value_of(lesion.facts, "long_axis_mm") or 0
        if any(largest_mm(it.facts) >= float(size) - ROUNDING_MM for it in lesion.members):
            _pass_on_count(lesion)
        elif lesion.facts.keys() - {"nodule_count", "composition", *_CHANGE} or not _is_title(
            lesion.mention
        ):
            kept.append(lesion)
    return kept


def _pass_on_count(group: Lesion) -> None:
    """The smallest member stands for those that are not listed."""
    count = group.facts["nodule_count"]
    smallest = min(group.members, key=lambda it: largest_mm(it.facts))
    if count.value is not None:
        if (unlisted := int(count.value) - len(group.members)) > 0:
            smallest.facts["nodule_count"] = recorded(unlisted + 1, *count.sources)
    elif len(group.members) < int(count.within[0]):
        smallest.facts.setdefault("nodule_count", count)


def _is_label(mention: Mention) -> bool:
    return mention.sentence.text.endswith(":")


def _is_title(mention: Mention) -> bool:
    """True for "Nodules:" and "CT lung nodule follow-up"."""
    sentence = mention.sentence
    is_bare = sentence.opens_line and sentence.text[-1] != "." and sentence.text.count(" ") < 2
    return _is_label(mention) or is_bare or bool(first(mention.terms, "advice"))
