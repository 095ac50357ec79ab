"""What a report says of the exam and of the lungs as a whole."""

from collections.abc import Callable

from mappings.reports import advice
from mappings.reports.assertion import stance_on_subject
from mappings.reports.sections import PREAMBLE, Section
from mappings.reports.sentences import Sentence
from mappings.reports.terms import Term, first
from scoring.facts import Fact, Facts, Source, recorded, unknown

Parsed = list[tuple[Section, list[tuple[Sentence, list[Term]]]]]
Cite = Callable[[Sentence], Source]

_TITLE_WORDS = 12


def patient_facts_of(report: Parsed, cite: Cite) -> Facts:
    """Emphysema and fibrosis, as seen on this exam: its history section does not count."""
    facts: Facts = {}
    for section, sentences in report:
        if section.kind not in PREAMBLE:
            for sentence, terms in sentences:
                for term in terms:
                    if term.kind == "other" and term.value in ("emphysema", "fibrosis"):
                        _note(facts, term.value, _presence(terms, term, cite(sentence)), section)
    return facts


def exam_facts_of(report: Parsed, cite: Cite) -> Facts:
    facts = _scope(report, cite) | _adenopathy(report, cite) | _verdict(report, cite)
    if category := facts.get("reported_category"):
        facts.setdefault("setting", recorded("screening", *category.sources))
    return facts


def _presence(terms: list[Term], term: Term, source: Source) -> Fact:
    stance = stance_on_subject(terms, term)
    return unknown(source) if stance == "doubted" else recorded(stance == "stated", source)


def _note(facts: Facts, name: str, fact: Fact, section: Section) -> None:
    """Seen anywhere beats doubted, which beats denied. An addendum beats them all."""
    rank: list[object] = [False, None, True]
    old = facts.get(name)
    if old is None or section.kind == "addendum" or rank.index(fact.value) > rank.index(old.value):
        facts[name] = fact


def _adenopathy(report: Parsed, cite: Cite) -> Facts:
    facts: Facts = {}
    for section, sentences in report:
        for sentence, terms in sentences if section.kind not in PREAMBLE else ():
            node = first(terms, "other", "node", "adenopathy")
            if node is None or not (node.value == "adenopathy" or first(terms, "enlarged")):
                continue
            is_central = section.site == "central" and not first(terms, "organ")
            if is_central or first(terms, "organ", "central"):
                enlarged = first(terms, "enlarged")
                subject = enlarged if enlarged and enlarged.at > node.at else node
                fact = _presence(terms, subject, cite(sentence))
                if not (fact.value is False and first(terms, "new")):  # "no new" denies no old
                    _note(facts, "adenopathy", fact, section)
    return facts


def _scope(report: Parsed, cite: Cite) -> Facts:
    """Whether this is screening, and whether it shows only part of the chest."""
    facts: Facts = {}
    covers_chest = False
    for index, (section, sentences) in enumerate(report):
        if section.kind == "lung_part" and section.sentences:
            facts.setdefault("partial_scan", recorded(True, cite(section.sentences[0])))
        for number, (sentence, terms) in enumerate(sentences):
            is_title = section.kind == "exam" or (
                index == 0 and number < 3 and _is_title(sentence, terms)
            )
            screening = first(terms, "exam", "screening")
            if screening and (is_title or section.kind in ("history", "technique")):
                if stance_on_subject(terms, screening) == "stated":
                    facts.setdefault("setting", recorded("screening", cite(sentence)))
            if is_title or section.kind == "technique":
                covers_chest = covers_chest or bool(first(terms, "exam", "chest", "screening"))
            is_other_part = is_title and first(terms, "organ") and not first(terms, "lung")
            if is_other_part or first(terms, "exam", "partial"):
                facts.setdefault("partial_scan", recorded(True, cite(sentence)))
    if covers_chest:
        facts.pop("partial_scan", None)
    return facts


def _is_title(sentence: Sentence, terms: list[Term]) -> bool:
    names_exam = first(terms, "action", "ct", "pet-ct", "screening-ct") or first(terms, "exam")
    return bool(names_exam) and sentence.text.count(" ") < _TITLE_WORDS and not first(terms, "size")


def _verdict(report: Parsed, cite: Cite) -> Facts:
    """The category and the advice. Those of an addendum replace the report's own."""
    categories: dict[bool, list[Facts]] = {False: [], True: []}
    steps: dict[bool, list[Facts]] = {False: [], True: []}
    for index, (section, sentences) in enumerate(report):
        if section.kind in PREAMBLE:
            continue
        amends = section.kind == "addendum"
        is_lung = section.site in ("", "lung")
        for number, (sentence, terms) in enumerate(sentences):
            if "rads" in sentence.quote.lower():
                text = sentence.quote
                if text.endswith(":") and number + 1 < len(sentences):
                    text += " " + sentences[number + 1][0].text
                categories[amends] += advice.categories_in(text, cite(sentence))
            is_lung = _is_about_lung(terms, is_lung or (sentence.is_item and not section.site))
            is_title = index == 0 and number == 0 and not first(terms, "advice", "yes")
            if is_lung and not is_title and _may_advise(terms):
                is_advice = section.kind == "recommendation"
                if step := advice.step_in(terms, cite(sentence), is_advice=is_advice):
                    steps[amends].append(step)
    category = advice.overall_category(categories[True] or categories[False])
    return category | advice.overall_step(steps[True] or steps[False])


def _is_about_lung(terms: list[Term], was: bool) -> bool:
    """A sentence that names no organ goes on about the last one."""
    kinds = {term.kind for term in terms}
    if not kinds.isdisjoint(("lung", "lobe", "exam")) or first(terms, "nothing"):
        return True
    return was and not first(terms, "organ", "nodular", "other")


def _may_advise(terms: list[Term]) -> bool:
    """False for a quoted rule, which gives a band of sizes and no place."""
    if not (first(terms, "action") or first(terms, "months")):
        return False
    size = first(terms, "size")
    is_band = size and (size.value.is_range or first(terms, "bound", "under", "over", "at_most"))
    return not is_band or bool(first(terms, "lobe") or first(terms, "article", "this", "these"))
