"""Sentences grouped under their headings."""

from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from mappings.reports.phrases import entries
from mappings.reports.sentences import Sentence
from mappings.reports.sites import PLACES
from mappings.reports.terms import Term, first, terms_of, words_of

# What comes before the findings, and describes none.
PREAMBLE = frozenset(("exam", "technique", "date", "history", "comparison"))
# What restates the findings.
SUMMARIES = frozenset(("impression", "recommendation", "addendum"))

_HEADINGS = {words: kind for words, (_, kind) in entries("headings")}
_LONGEST_HEADING = 90
_MOST_WORDS = 7
_ASIDES = frozenset(("technique", "comparison", "reference"))
_BARE = frozenset(("lung", "organ", "side", "joint"))


class Section(Struct):
    """`kind` is a key of headings.toml. `site` is "lung", a kind of organ, or empty."""

    kind: str
    site: str
    heading: str
    sentences: list[Sentence]
    places: list[Term] = []  # of a heading such as "Left upper lobe"

    @property
    def is_other_organ(self) -> bool:
        return self.site not in ("", "lung")


def sections_of(sentences: list[Sentence]) -> list[Section]:
    sections = [Section("findings", "", "", [])]
    for sentence in sentences:
        while (sentence.opens_line or ":" in sentence.text) and (
            opened := _opened_by(sentence, sections[-1])
        ):
            section, rest = opened
            sections.append(section)
            if rest == sentence.text:
                break
            sentence = Sentence(rest, sentence.quote, False, sentence.is_item)
        if sections[-1].kind in _ASIDES and (resumed := _resumed(sections, sentence)):
            sections.append(resumed)
        if sentence.text:
            sections[-1].sentences.append(sentence)
    return _with_addenda(_with_unheaded_findings(_with_procedure(_with_diagnosis(sections))))


def _resumed(sections: list[Section], sentence: Sentence) -> Section | None:
    """Among the findings, "Limitations:" holds one line, and a quoted rule ends at a lesion."""
    aside = sections[-1]
    if aside.kind == "reference":
        terms = terms_of(sentence.text) if "mm" in sentence.text or "cm" in sentence.text else []
        is_placed = any(it.kind == "lobe" and " " not in it.value for it in terms)
        return Section("impression", "", "", []) if is_placed else None
    if not (sentence.opens_line and aside.sentences):
        return None
    host = sections[-2]
    return Section("part", host.site, "", []) if host.kind == "findings" and host.heading else None


def _with_diagnosis(sections: list[Section]) -> list[Section]:
    kind = "impression"
    for section in reversed(sections[1:]):
        if section.kind == "diagnosis":
            section.kind = kind
        elif section.kind in ("findings", "part", "impression") or section.kind in PREAMBLE:
            kind = "history"
    return sections


def _with_procedure(sections: list[Section]) -> list[Section]:
    """Below the indication, a "Procedure" of several sentences tells what was seen and done."""
    if any(section.kind == "findings" for section in sections[1:]):
        return sections
    for before, section in pairwise(sections):
        if before.kind == "history" and section.heading.lower() == "procedure":
            is_told = len(section.sentences) > 1 and section.sentences[0].text.endswith(".")
            section.kind = "part" if is_told else section.kind
    return sections


def _opened_by(sentence: Sentence, current: Section) -> tuple[Section, str] | None:
    """The section that this sentence opens, and what is left of the sentence to be read."""
    label, colon, rest = sentence.text.partition(":")
    if sentence.opens_line and label.lstrip("-*[ ")[:8].lower() == "addendum":
        is_short = len(label) <= _LONGEST_HEADING and colon
        return Section("addendum", "", label, []), rest.strip() if is_short else sentence.text
    is_alone = sentence.opens_line and not label.endswith(".")
    if not 0 < len(label) <= _LONGEST_HEADING or not (colon or is_alone):
        return None
    # Reports share their headings. A line without a colon may be anything, and is not kept.
    heading = _remembered(label) if colon else _heading(label)
    if heading.kind == "reference" and heading.says_more and rest:
        return None  # "Fleischner advice: CT in 6 months" is this patient's
    if heading.kind == "field" and current.site == "lung":
        return None
    if heading.kind == "lung_field":
        is_lung = current.site in ("other", "central") and current.kind == "part"
        return (Section("part", "lung", label, []), sentence.text) if is_lung else None
    if heading.kind:
        return Section(heading.kind, heading.site, label, []), rest.strip()
    if not heading.site or (heading.says_more and (not colon or current.kind in PREAMBLE)):
        return None
    kind = current.kind if current.kind in SUMMARIES or current.kind == "reference" else "part"
    section = Section(kind, heading.site, label, [], _placed(heading.places, current))
    return section, sentence.text if heading.says_more else rest.strip()


def _placed(places: list[Term], current: Section) -> list[Term]:
    """Below "Right lung:", the heading "Upper lobe:" keeps the side."""
    side = places and not first(places, "side") and first(current.places, "side")
    lobe = first(places, "lobe") if side else None
    if side and lobe and set(lobe.value.split()) & set(side.value.split()):
        return [*places, side]
    return places


class _Heading(Struct, frozen=True):
    """One that `says_more` than its site, as "Lung nodules" does, is read as a sentence too."""

    kind: str
    site: str = ""
    says_more: bool = False
    places: list[Term] = []


def _heading(label: str) -> _Heading:
    words = tuple(words_of(label))
    if kind := _HEADINGS.get(words):
        return _Heading(kind, "lung" if kind == "lung_part" else "")
    terms = terms_of(label)
    kinds = {term.kind for term in terms}
    if "guideline" in kinds and kinds.isdisjoint(("lobe", "size", "months", "citing")):
        return _Heading("reference", says_more=True)
    site = _site_of(terms) if len(words) <= _MOST_WORDS else ""
    says_more = not kinds <= _BARE and not first(terms, "other", "node")
    return _Heading("", site, says_more, [term for term in terms if term.kind in PLACES])


_remembered = lru_cache(maxsize=512)(_heading)


def _site_of(terms: list[Term]) -> str:
    if first(terms, "size"):
        return ""
    if first(terms, "lung") or first(terms, "lobe"):
        return "lung"
    if organ := first(terms, "organ", "central") or first(terms, "organ"):
        return str(organ.value)
    return "central" if first(terms, "other", "node") else ""


def _with_unheaded_findings(sections: list[Section]) -> list[Section]:
    """Where no heading announces the findings, they start on the preamble's next line."""
    if any(section.kind == "findings" for section in sections[1:]):
        sections[0].kind = "exam"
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
        elif amended and section.kind in ("findings", "part", "impression", "recommendation"):
            section.kind = "addendum"
        elif section.heading and section.kind in ("findings", "part", "impression"):
            reported = True
    return sections
