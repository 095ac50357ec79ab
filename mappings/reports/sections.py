"""Sentences grouped under their headings."""

from msgspec import Struct

from mappings.reports.phrases import entries
from mappings.reports.sentences import Sentence
from mappings.reports.terms import Term, first, terms_of, words_of

# What comes before the findings, and describes none.
PREAMBLE = frozenset(("exam", "technique", "date", "history", "comparison"))

_HEADINGS = {words: kind for words, (_, kind) in entries("headings")}
_LONGEST_HEADING = 70


class Section(Struct):
    """`kind` is a key of headings.toml. `site` is "lung", a kind of organ, or empty."""

    kind: str
    site: str
    heading: str
    sentences: list[Sentence]


def sections_of(sentences: list[Sentence]) -> list[Section]:
    sections = [Section("findings", "", "", [])]
    for sentence in sentences:
        while opened := _opened_by(sentence, sections[-1]):
            section, rest = opened
            sections.append(section)
            sentence = Sentence(rest, sentence.quote, False, sentence.is_item)
            if rest.startswith(section.heading):
                break
        if sentence.text:
            sections[-1].sentences.append(sentence)
    return _with_addenda(_with_unheaded_findings(sections))


def _opened_by(sentence: Sentence, current: Section) -> tuple[Section, str] | None:
    """The section that this sentence opens, and what is left of the sentence."""
    label, colon, rest = sentence.text.partition(":")
    if sentence.opens_line and label.lstrip("-*[ ")[:8].lower() == "addendum":
        return Section("addendum", "", label, []), sentence.text
    if len(label) > _LONGEST_HEADING or not (colon or (sentence.opens_line and label[-1:] != ".")):
        return None
    kind, site, says_more = _meaning_of(label)
    rest = rest.strip()
    if kind == "reference" and says_more and rest:
        return None  # "Fleischner recommendation: CT in 6 months" is this patient's
    if kind:
        is_field = current.site == "lung" and label.lower() in (
            "description",
            "comment",
            "comments",
        )
        return None if is_field else (Section(kind, site, label, []), rest)
    if not site or (not colon and says_more):
        return None
    if current.kind in PREAMBLE and says_more:
        return None
    kind = "findings" if current.kind in PREAMBLE or current.kind == "lung_part" else current.kind
    return Section(kind, site, label, []), sentence.text if says_more else rest


def _meaning_of(label: str) -> tuple[str, str, bool]:
    """A heading's kind, its site, and whether it says more than that, as "Lung nodules" does."""
    words = tuple(words_of(label))
    if kind := _HEADINGS.get(words):
        return kind, "lung" if kind == "lung_part" else "", False
    terms = terms_of(label)
    if first(terms, "advice", "rule") and not first(terms, "lobe") and not first(terms, "size"):
        is_title = "fleischner" in words or "bts" in words or "guidelines" in words
        if is_title and words[0] not in ("per", "according", "as", "based", "by"):
            return "reference", "", True
    if len(words) > 7:
        return "", "", False
    says_more = any(term.kind not in ("lung", "organ", "joint") for term in terms)
    return "", _site_of(terms), says_more


def _site_of(terms: list[Term]) -> str:
    if first(terms, "size"):
        return ""
    if first(terms, "lung") or first(terms, "lobe"):
        return "lung"
    if organ := first(terms, "organ", "central") or first(terms, "organ"):
        return str(organ.value)
    return "central" if first(terms, "other", "node") else ""


def _with_unheaded_findings(sections: list[Section]) -> list[Section]:
    """Where no heading announces the findings, they start on the line after the preamble's last."""
    for index, section in enumerate(sections[:-1]):
        following = sections[index + 1]
        if section.kind in PREAMBLE and following.kind == "findings" and not following.site:
            return sections
    last = max((i for i, section in enumerate(sections) if section.kind in PREAMBLE), default=None)
    if last is None:
        return sections
    sentences = sections[last].sentences
    starts = (i for i, it in enumerate(sentences) if i and it.opens_line and not it.is_item)
    start = next(starts, len(sentences) if sections[last + 1 :] else 1)
    sections[last].sentences = sentences[:start]
    sections.insert(last + 1, Section("findings", "", "", sentences[start:]))
    return sections


def _with_addenda(sections: list[Section]) -> list[Section]:
    """An addendum below the report keeps the headings under it."""
    reported = amended = False
    for section in sections:
        if section.kind == "addendum":
            amended = reported
        elif amended and section.kind in ("findings", "impression", "recommendation"):
            section.kind = "addendum"
        elif section.heading and section.kind in ("findings", "impression"):
            reported = True
    return sections
