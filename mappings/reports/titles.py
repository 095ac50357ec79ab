"""The lines that name the exam, and what they say of its reach."""

from mappings.reports.sections import Section
from mappings.reports.sentences import Sentence
from mappings.reports.terms import first

_TITLE_WORDS = 12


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
