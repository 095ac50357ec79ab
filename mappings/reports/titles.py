"""The lines that name the exam, and what they say of its reach."""

from mappings.reports.sections import PREAMBLE, Section
from mappings.reports.sentences import Sentence
from mappings.reports.terms import Term, first, terms_of

_TITLE_WORDS = 12


def is_blind_to_lungs(sections: list[Section]) -> bool:
    """True for a thyroid ultrasound or a brain MRI whose findings name no lung and no CT."""
    opening = next(it.heading or it.sentences[0].text for it in sections if it.sentences)
    lines = {it.text: it.terms for one in sections if one.kind == "exam" for it in one.sentences}
    lines[opening] = lines.get(opening) or terms_of(opening)
    named = [terms for line, terms in lines.items() if line.count(" ") < _TITLE_WORDS]
    if not any(first(it, "exam", "lungless") and not first(it, "advice") for it in named):
        return False
    body = [it.terms for one in sections if one.kind not in PREAMBLE for it in one.sentences]
    return not any(map(_names_the_chest, named + body))


def _names_the_chest(terms: list[Term]) -> bool:
    return bool(
        first(terms, "lung")
        or first(terms, "exam", "chest")
        or first(terms, "action", "ct", "pet-ct")
    )


def names_another_part(title: Sentence) -> bool:
    """True for "CT abdomen". The organ in "Breast cancer staging CT" is only the reason."""
    diseases = {it.at for it in title.terms if it.kind == "lesion"}
    is_named = any(it.kind == "organ" and it.end not in diseases for it in title.terms)
    return is_named and "lung" not in title.kinds


def titles_of(sections: list[Section]) -> list[Sentence]:
    """The lines that name the exam: under such a heading, or among the report's first."""
    headed = [it for section in sections[1:] if section.kind == "exam" for it in section.sentences]
    opening = sections[0].sentences[: None if sections[0].kind == "exam" else 1]
    return headed + [it for it in opening if _is_title(it)]


def _is_title(sentence: Sentence) -> bool:
    terms = sentence.terms
    names_exam = first(terms, "action", "ct", "pet-ct", "screening-ct") or first(terms, "exam")
    is_statement = first(terms, "months") or (sentence.text[-1] == "." and first(terms, "advice"))
    is_short = sentence.text.count(" ") < _TITLE_WORDS and not first(terms, "size")
    return bool(names_exam) and is_short and not is_statement
