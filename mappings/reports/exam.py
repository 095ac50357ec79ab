"""What a report says of the exam and of the lungs as a whole."""

from mappings.reports import advice
from mappings.reports.assertion import stance_on_subject
from mappings.reports.sections import PREAMBLE, Section
from mappings.reports.sentences import Cite, Sentence
from mappings.reports.terms import Term, first
from mappings.reports.titles import names_another_part, titles_of
from scoring.facts import Fact, Facts, Source, recorded, unknown

_STEP = ("action", "months")


def patient_facts_of(sections: list[Section], cite: Cite) -> Facts:
    """Emphysema and fibrosis, as seen on this exam: its history section does not count."""
    facts: Facts = {}
    for section, sentence, term in _seen(sections, "emphysema", "fibrosis"):
        _note(facts, term.value, _presence(sentence.terms, term, cite(sentence)), section)
    return facts


def _seen(sections: list[Section], *names: str) -> list[tuple[Section, Sentence, Term]]:
    return [
        (section, sentence, term)
        for section in sections
        if section.kind not in PREAMBLE
        for sentence in section.sentences
        if "other" in sentence.kinds
        for term in sentence.terms
        if term.kind == "other" and term.value in names
    ]


def exam_facts_of(sections: list[Section], cite: Cite) -> Facts:
    titles = titles_of(sections)
    facts = _setting(sections, titles, cite) | _coverage(sections, titles, cite)
    facts |= _adenopathy(sections, cite) | _verdict(sections, titles, cite)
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


def _adenopathy(sections: list[Section], cite: Cite) -> Facts:
    facts: Facts = {}
    for section, sentence, node in _seen(sections, "node", "adenopathy"):
        terms = sentence.terms
        enlarged = first(terms, "enlarged") if node.value == "node" else node
        is_central = section.site == "central" and not first(terms, "organ")
        if enlarged and (is_central or first(terms, "organ", "central")):
            fact = _presence(terms, max(enlarged, node, key=lambda it: it.at), cite(sentence))
            if fact.value is not False or not first(terms, "new"):  # "no new" denies no old
                _note(facts, "adenopathy", fact, section)
    return facts


def _setting(sections: list[Section], titles: list[Sentence], cite: Cite) -> Facts:
    purpose = [it for section in sections if section.kind in PREAMBLE for it in section.sentences]
    for sentence in titles + purpose:
        screening = first(sentence.terms, "exam", "screening")
        if screening and stance_on_subject(sentence.terms, screening) == "stated":
            return {"setting": recorded("screening", cite(sentence))}
    return {}


def _coverage(sections: list[Section], titles: list[Sentence], cite: Cite) -> Facts:
    """A scan is partial if it is named for another body part, or sees only the lung bases."""
    technique = [
        it for section in sections if section.kind == "technique" for it in section.sentences
    ]
    if any(first(it.terms, "exam", "chest", "screening") for it in titles or technique):
        return {}
    evidence = [it for it in titles if names_another_part(it)]
    for section in sections:
        evidence += section.sentences[:1] if section.kind == "lung_part" else []
        evidence += [
            it
            for it in section.sentences
            if "exam" in it.kinds and first(it.terms, "exam", "partial")
        ]
    return {"partial_scan": recorded(True, cite(evidence[0]))} if evidence else {}


def _verdict(sections: list[Section], titles: list[Sentence], cite: Cite) -> Facts:
    """The category and the advice. Those of an addendum replace the report's own."""
    categories: dict[bool, list[Facts]] = {False: [], True: []}
    steps: dict[bool, list[Facts]] = {False: [], True: []}
    for section in sections:
        if section.kind not in PREAMBLE and section.kind != "reference" and section.sentences:
            amends = section.kind == "addendum"
            categories[amends] += _categories(section, cite)
            steps[amends] += _steps(section, titles, cite)
    category = advice.overall_category(categories[True] or categories[False])
    return category | advice.overall_step(steps[True] or steps[False])


def may_give_a_category(sentence: Sentence) -> bool:
    return "rads" in sentence.quote.lower()


def _categories(section: Section, cite: Cite) -> list[Facts]:
    found = []
    for index, sentence in enumerate(section.sentences):
        if may_give_a_category(sentence):
            count = 2 if sentence.quote.endswith(":") else 1  # the answer is on the next line
            text = " ".join(it.quote for it in section.sentences[index : index + count])
            found += advice.categories_in(text, cite(Sentence(text, text)))
    return found


def _steps(section: Section, titles: list[Sentence], cite: Cite) -> list[Facts]:
    if all(it.kinds.isdisjoint(_STEP) for it in section.sentences):
        return []
    found = []
    is_lung = not section.is_other_organ
    for sentence in section.sentences:
        terms = sentence.terms
        is_lung = _is_about_lung(sentence, is_lung or (sentence.is_item and not section.site))
        is_step = not sentence.kinds.isdisjoint(_STEP)
        if is_lung and is_step and _may_advise(terms) and sentence not in titles:
            is_advice = section.kind == "recommendation"
            found.append(advice.step_in(terms, cite(sentence), is_advice=is_advice))
    return [step for step in found if step]


def _is_about_lung(sentence: Sentence, was: bool) -> bool:
    """A sentence that names no organ goes on about the last one."""
    terms, kinds = sentence.terms, sentence.kinds
    if not kinds.isdisjoint(("lung", "lobe", "exam", "guideline")):
        return True
    if first(terms, "lesion", "nodule", "nodules") and "organ" not in kinds:
        return True
    return was and not first(terms, "organ", "nodular", "other")


def _may_advise(terms: list[Term]) -> bool:
    """False for a quoted rule, which gives a band of sizes and no place."""
    step, stop = first(terms, "months"), first(terms, "joint", "clause")
    if step and stop and step.at < stop.at:
        terms = terms[: terms.index(stop)]  # "CT in 3 months; PET if over 8 mm"
    size = first(terms, "size")
    is_band = size and (size.value.is_range or first(terms, "bound", "under", "over", "at_most"))
    return not is_band or bool(first(terms, "lobe") or first(terms, "article", "this", "these"))
