"""Reads one radiology report: sentences, sections, terms, mentions, facts, lesions."""

import datetime as dt

from msgspec import Struct

from mappings.reports.attributes import facts_of
from mappings.reports.comparison import add_interval
from mappings.reports.dates import dates_in
from mappings.reports.documents import PICTURE
from mappings.reports.exam import exam_facts_of, may_give_a_category, patient_facts_of
from mappings.reports.gist import may_name_a_lesion
from mappings.reports.groups import without_listed_groups
from mappings.reports.language import is_english
from mappings.reports.lesions import Lesions
from mappings.reports.lists import items_of
from mappings.reports.mentions import mentions_of
from mappings.reports.merging import consistent
from mappings.reports.sections import PREAMBLE, Section, sections_of
from mappings.reports.sentences import Cite, Sentence, sentences_of
from mappings.reports.terms import may_hold_a_lesion_or_size, terms_of
from mappings.reports.titles import is_blind_to_lungs
from scoring.facts import Facts, Source, unknown

MOST_CHARACTERS = 100_000
MOST_LESIONS = 100
_MOST_COMPARISONS = 10

# The findings are read first, wherever they stand, so that the rest can refer to them.
_ORDER = {"impression": 1, "recommendation": 1, "addendum": 2}


class Reading(Struct, frozen=True):
    """What a report states. If `unread` gives a cause, its silence says nothing.

    `date` is the exam's: the one given, or else the one in the report's header.
    """

    nodules: tuple[Facts, ...] = ()
    exam_facts: Facts = {}
    patient_facts: Facts = {}
    unread: str | None = None
    date: dt.date | None = None


def read_report(text: str, source: Source, *, skim: bool = False) -> Reading:
    """Every fact cites `source`, with its own sentence as the quote.

    With `skim`, a report that plainly gives no nodule and no category is not read for other facts.
    """
    if cause := _why_unreadable(text):
        return Reading(unread=cause, date=source.date)
    sections = sections_of(sentences_of(text))
    date = source.date or _exam_date(sections)
    gap = "A page of the report is only a picture" if PICTURE in text else None
    if skim and all(map(_is_plainly_clear, sections)):
        return Reading(unread=gap, date=date)

    def cite(sentence: Sentence) -> Source:
        return Source(source.reference, source.version, date, " ".join(sentence.quote.split()))

    sections = [section for section in sections if _parse(section, section.sentences)]
    nodules = _nodules(sections, cite)
    if nodules is None:
        return Reading(unread=f"The report describes over {MOST_LESIONS} lesions", date=date)
    if nodules and is_blind_to_lungs(sections):
        nodules = ()
    comparison = _comparison(sections, cite) if nodules else None
    for facts in nodules:
        add_interval(facts, date, comparison)
    return Reading(
        nodules, exam_facts_of(sections, cite), patient_facts_of(sections, cite), gap, date
    )


def _why_unreadable(text: str) -> str | None:
    if len(text) > MOST_CHARACTERS:
        return f"The report is longer than {MOST_CHARACTERS:,} characters"
    if not any(map(str.isalpha, text)):
        return "The report is empty"
    return None if is_english(text) else "The report is not in English"


def _is_plainly_clear(section: Section) -> bool:
    """Only the sentences that `may_name_a_lesion` depends on are parsed."""
    sentences = section.sentences
    if section.kind in PREAMBLE or not sentences:
        return True
    if any(map(may_give_a_category, sentences)):
        return False
    if not section.is_other_organ:
        sentences = [it for it in sentences if may_hold_a_lesion_or_size(it.text)]
    return not (sentences and _parse(section, sentences) and may_name_a_lesion(section))


def _parse(section: Section, sentences: list[Sentence]) -> bool:
    """Find these sentences' terms, once. False for another organ's section that has none."""
    if section.kind in ("reference", "comparison", "date"):
        return True
    is_other = section.is_other_organ
    for sentence in sentences:
        if not sentence.terms and (terms := terms_of(sentence.text, in_other_organ=is_other)):
            sentence.terms, sentence.kinds = terms, {term.kind for term in terms}
    return not is_other or any(it.terms for it in sentences)


def _nodules(sections: list[Section], cite: Cite) -> tuple[Facts, ...] | None:
    sections = [it for it in sections if it.kind not in PREAMBLE]
    if not any(map(may_name_a_lesion, sections)):
        return ()
    lesions = Lesions(cite)
    for section in sorted(sections, key=lambda it: _ORDER.get(it.kind, 0)):
        for whole in mentions_of(section):
            for mention in items_of(whole):
                is_withdrawal = mention.stance == "denied" and section.kind == "addendum"
                is_read = mention.site != "elsewhere" and (
                    mention.stance != "denied" or is_withdrawal
                )
                lesions.add(
                    mention, facts_of(mention, cite(mention.sentence)) if is_read else {}, section
                )
                if len(lesions.all) > MOST_LESIONS:
                    return None
    return tuple(
        consistent(lesion.facts) or {"long_axis_mm": unknown(cite(lesion.mention.sentence))}
        for lesion in without_listed_groups(lesions.all)
    )


def _exam_date(sections: list[Section]) -> dt.date | None:
    for section in sections:
        if section.kind in ("date", "exam") and section.sentences:
            for readings in dates_in(section.sentences[0].text)[:1]:
                if len(readings) == 1 and readings[0].first == readings[0].last:
                    return readings[0].first
    return None


def _comparison(sections: list[Section], cite: Cite) -> Source | None:
    """The comparison section, or else a sentence that opens as "Compared with" does."""
    found = [it for section in sections if section.kind == "comparison" for it in section.sentences]
    found = found or [
        it for section in sections for it in section.sentences if it.text[:6].lower() == "compar"
    ]
    text = " ".join(it.text for it in found[:_MOST_COMPARISONS])
    return cite(Sentence(text, text)) if text else None
