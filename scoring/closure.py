"""Which nodule a procedure or a diagnosis was of, and so whether a nodule's follow-up has ended."""

import datetime as dt
from collections.abc import Iterable, Sequence

from scoring.assessment import NoduleAssessment
from scoring.care import Care, Event, LungCancer, day_in_words
from scoring.facts import ends_of, value_of
from scoring.measures import SMALL_MM
from scoring.series.matching import lobes_of

Nodules = Sequence[NoduleAssessment]

_WORK_UP_ABOVE_MM = 8


def first_seen(nodule: NoduleAssessment) -> dt.date | None:
    return min((it.date for it in nodule.series if it.date), default=nodule.scanned)


def since(day: dt.date | None, events: Iterable[Event], kinds: tuple[str, ...]) -> list[Event]:
    found = [it for it in events if it.kind in kinds and day and (it.source.date or day.min) >= day]
    return sorted(found, key=lambda it: it.source.date or dt.date.min)


def concerns(nodule: NoduleAssessment, nodules: Nodules, record: Event | LungCancer) -> bool:
    """Whether it was of this nodule, and can be taken for no other's."""
    return [it.id for it in _suspects(nodules, record)] == [nodule.id]


def _suspects(nodules: Nodules, record: Event | LungCancer) -> list[NoduleAssessment]:
    """Of the nodules that were known where it was, those in the largest class of size that day."""
    day = record.source.date
    if day is None:
        return []
    there = []
    for it in nodules:
        had_gone = value_of(it.facts, "resolved") and (it.scanned or day) < day
        is_in_place = not record.lobes or not lobes_of(it.facts).isdisjoint(record.lobes)
        if (first_seen(it) or dt.date.max) <= day and is_in_place and not had_gone:
            there.append((_size_class(it, day), it))
    largest = max((size for size, _ in there), default=0)
    return [it for size, it in there if size == largest]


def _size_class(nodule: NoduleAssessment, day: dt.date) -> int:
    """Under 6 mm or not measured, up to 8 mm, or above. A range counts by its upper end."""
    sizes = [it.long_axis_mm for it in nodule.series if it.date and it.date <= day]
    size = sizes[-1] if sizes else None
    if size is None:
        size = (ends_of(nodule.facts["long_axis_mm"]) or (0, 0))[1]
    return (size >= SMALL_MM) + (size > _WORK_UP_ABOVE_MM)


def closure(nodule: NoduleAssessment, nodules: Nodules, care: Care) -> str | None:
    facts = nodule.patient_facts | nodule.facts
    for name in ("closed", "deceased", "resolved", "lung_metastases"):
        if value_of(facts, name):
            return nodule.recommendation.rule
    for record in _endings(nodule, care):
        if concerns(nodule, nodules, record):
            what = "Resected" if isinstance(record, Event) else "Lung cancer was diagnosed"
            return f"{what} on {day_in_words(record.source.date)}"
    return None


def doubt(nodule: NoduleAssessment, nodules: Nodules, care: Care) -> str | None:
    """What is said of a record that may be of this nodule, or of another."""
    for record in (*_endings(nodule, care), *since(nodule.scanned, care.events, ("biopsy",))):
        suspects = [it.id for it in _suspects(nodules, record)]
        if len(suspects) > 1 and nodule.id in suspects:
            what = record.kind if isinstance(record, Event) else "cancer diagnosis"
            day = day_in_words(record.source.date)
            return f"The {what} of {day} may be of this nodule, or of another"
    return None


def _endings(nodule: NoduleAssessment, care: Care) -> list[Event | LungCancer]:
    """The records that end its follow-up, if they are of it."""
    # A nodule that a scan describes after a resection was not the one taken out.
    records: list[Event | LungCancer] = [*since(nodule.scanned, care.events, ("resection",))]
    for cancer in care.lung_cancers:
        day = cancer.source.date
        since_scan = day and nodule.scanned and day >= nodule.scanned
        if (cancer.lobes or since_scan) and not _may_be_the_old_one(cancer, nodule, care):
            records.append(cancer)
    return records


def _may_be_the_old_one(cancer: LungCancer, nodule: NoduleAssessment, care: Care) -> bool:
    """A survivor's cancer is coded again at each visit, which says nothing of a new nodule."""
    known, seen = nodule.patient_facts.get("cancer_lung"), first_seen(nodule)
    sites = {it.source.reference: it.lobes for it in care.lung_cancers}
    if not (known and known.value and seen):
        return False
    for source in known.sources:
        if source.reference != cancer.source.reference and (source.date or dt.date.min) < seen:
            lobes = sites.get(source.reference)
            if not lobes or not cancer.lobes or set(lobes).intersection(cancer.lobes):
                return True
    return False
