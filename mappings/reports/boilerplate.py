"""Tells a guideline's words, pasted into a report, from a description of this patient."""

from mappings.reports.cues import Measurement
from mappings.reports.sections import SUMMARIES, Section
from mappings.reports.sentences import Sentence
from mappings.reports.sites import PLACES
from mappings.reports.terms import Term, first

_MOST_BANDS = 60


def quotes_a_rule(terms: list[Term], sizes: list[Measurement], sentence: Sentence) -> bool:
    """True in "solid nodules of 6-8 mm need CT at 6-12 months", which places no nodule."""
    if sentence.kinds.isdisjoint(("advice", "months", "action")):
        return False
    if any(term.kind in PLACES for term in terms):
        return False
    diameters = [it for it in sizes if it.term.kind == "size"]
    if diameters:
        return all(it.bound not in ("", "largest") or it.term.value.is_range for it in diameters)
    is_this_one = first(terms, "article", "definite", "this", "these")
    return bool(first(sentence.terms, "advice", "rule")) and not is_this_one


def heads_a_band(terms: list[Term], sizes: list[Measurement], section: Section) -> bool:
    """True for "Nodules over 8 mm:" in a summary that has other such bands of size."""
    if section.kind not in SUMMARIES or not sizes or any(it.bound != "over" for it in sizes):
        return False
    bands = sum(
        "bound" in it.kinds and "size" in it.kinds and it.kinds.isdisjoint(PLACES)
        for it in section.sentences[:_MOST_BANDS]
    )
    return bands > 1 and not any(term.kind in (*PLACES, "new") for term in terms)
