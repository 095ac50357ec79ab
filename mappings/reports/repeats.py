"""Which known lesion, if any, a mention speaks of again."""

from mappings.reports.groups import Lesion
from mappings.reports.mentions import Mention
from mappings.reports.merging import agree, agree_on_lobe, agree_on_size, is_sized, largest_mm
from mappings.reports.sections import SUMMARIES, Section
from mappings.reports.terms import first
from scoring.facts import Facts, value_of


def article_of(mention: Mention) -> str:
    """How the noun is introduced: a key of the article table, or empty."""
    article = ""
    is_of_a_place = False  # the "the" of "in the lingula"
    for term in mention.terms:
        if term.kind == "lesion":
            break
        if term.kind == "article" and article != "another" and not is_of_a_place:
            article = term.value
        is_of_a_place = term.kind == "preposition" and term.at == 0
    return article


def repeated(
    lesions: list[Lesion], last: Lesion | None, mention: Mention, facts: Facts, section: Section
) -> Lesion | None:
    """`last` is the lesion of the sentence before."""
    if not is_sized(facts):
        lesions = [it for it in lesions if not _is_another_kind(it, mention, facts)]
        last = None if last and _is_another_kind(last, mention, facts) else last
    article = article_of(mention)
    refers_back = article in ("definite", "this") and not mention.is_plural
    if last and not last.mention.is_plural and not mention.is_plural and agree(last.facts, facts):
        is_label = last.mention.sentence.text.endswith(":") and not is_sized(last.facts)
        if is_label or (refers_back and last.mention.sentence is not mention.sentence):
            return last
    if section.kind in SUMMARIES:
        return _in_summary(lesions, mention, facts, section, article)
    if article == "another" or not (refers_back or "lobe" in facts):
        return None
    # Within a section, only "the nodule" or a bare "lingular nodule is stable" is a repeat.
    is_bare = not (article or is_sized(facts) or mention.is_plural or value_of(facts, "new"))
    for lesion in reversed(lesions):
        if lesion.mention.sentence is not mention.sentence and agree(lesion.facts, facts):
            is_alike = lesion.mention.is_plural == mention.is_plural
            if is_alike and (refers_back or is_bare or lesion.section is not section):
                return lesion
    return None


def _is_another_kind(lesion: Lesion, mention: Mention, facts: Facts) -> bool:
    """Without a size, "the calcified nodule" is not one that nobody has called calcified."""
    known = lesion.facts
    if {value_of(it, "composition") for it in (known, facts)} == {"solid", "ground-glass"}:
        return True
    noun = first(mention.terms, "lesion")
    is_calcified = any(
        it.kind == "granuloma" or it.value == "benign"
        for it in mention.terms
        if noun and it.at <= noun.at
    )
    was_calcified = "calcification" in known or first(lesion.mention.terms, "granuloma")
    return is_calcified and not was_calcified


def _in_summary(
    lesions: list[Lesion], mention: Mention, facts: Facts, section: Section, article: str
) -> Lesion | None:
    if article == "another" and section.kind == "addendum":
        return None
    # Two sized mentions in one sentence are two lesions, whatever they have in common.
    fresh = [it for it in lesions if it.section is not section]
    is_restated = article != "another" and not mention.sentence.is_item
    others = [it for it in lesions if it.mention.sentence is not mention.sentence]
    for pool in (fresh, others if is_restated or not is_sized(facts) else []):
        if same := [it for it in pool if agree(it.facts, facts)]:
            return max(same, key=lambda it: _likeness(it, mention, facts))
    if mention.is_plural or article == "another":
        return None
    single = [it for it in fresh if not it.mention.is_plural]
    if section.kind == "addendum" and article != "indefinite" and len(single) == 1:
        known = single[0].facts
        if article or agree_on_lobe(known, facts) or agree_on_size(known, facts):
            return single[0]
    return _contradicted(single, mention, facts)


def _likeness(lesion: Lesion, mention: Mention, facts: Facts) -> tuple[int, bool, float]:
    known = lesion.facts
    shared = sum(value_of(known, name) == it.value for name, it in facts.items() if it.value)
    return shared, lesion.mention.is_plural == mention.is_plural, largest_mm(known)


def _contradicted(lesions: list[Lesion], mention: Mention, facts: Facts) -> Lesion | None:
    """The only lesion to which a summary can be giving another size or another lobe."""
    wrong = [
        it.term.value.mm for it in mention.measurements if it.when == "wrong" and it.part == "whole"
    ]
    by_old_size = [it for it in lesions if any(largest_mm(it.facts) in mm for mm in wrong)]
    by_lobe = [it for it in lesions if "lobe" in facts and agree_on_lobe(it.facts, facts)]
    by_size = [
        it
        for it in lesions
        if is_sized(facts) and is_sized(it.facts) and agree_on_size(it.facts, facts)
    ]
    if value_of(facts, "resolved") or first(mention.terms, "granuloma"):
        by_lobe = []
    return next((found[0] for found in (by_old_size, by_lobe, by_size) if len(found) == 1), None)
