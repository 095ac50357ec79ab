"""Which nodule a procedure or a diagnosis was of, and so whether a nodule's follow-up has ended."""

import datetime as dt
from collections.abc import Iterable, Sequence

from scoring.assessment import NoduleAssessment
from scoring.care import Care, Event, LungCancer, day_in_words
from scoring.facts import number_of, value_of
from scoring.guidelines.advice import UNREQUIRED
from scoring.series.matching import lobes_of


def first_seen(nodule: NoduleAssessment) -> dt.date | None:
    return min((it.date for it in nodule.series if it.date), default=nodule.scanned)


def since(day: dt.date | None, events: Iterable[Event], kinds: tuple[str, ...]) -> list[Event]:
    found = [it for it in events if it.kind in kinds and day and (it.source.date or day.min) >= day]
    return sorted(found, key=lambda it: it.source.date or dt.date.min)


def concerns(
    nodule: NoduleAssessment,
    nodules: Sequence[NoduleAssessment],
    day: dt.date | None,
    lobes: tuple[str, ...],
) -> bool:
    """It is of one nodule: the largest that was known, where it was.

    With no lobe named, that must also be the only one which it is likely to be of.
    """
    candidates = [
        it
        for it in nodules
        if day and (seen := first_seen(it)) and seen <= day
        if not lobes or lobes_of(it.facts).intersection(lobes)
    ]
    largest = max(candidates, key=lambda it: number_of(it.facts, "long_axis_mm") or 0, default=None)
    if largest is not nodule:
        return False
    return bool(lobes) or all(it is nodule or _is_lesser(it, nodule) for it in candidates)


def _is_lesser(other: NoduleAssessment, nodule: NoduleAssessment) -> bool:
    step = other.recommendation
    is_watched = bool(step.actions) and step.actions[0] in ("ct", *UNREQUIRED)
    return is_watched and step.urgency < nodule.recommendation.urgency


def unplaced(
    nodule: NoduleAssessment, nodules: Sequence[NoduleAssessment], care: Care
) -> str | None:
    """What is said of a resection or a diagnosis that may be of this nodule, or of another."""
    resections = since(nodule.scanned, care.events, ("resection",))
    days = [("resection", it.source.date) for it in resections if not it.lobes]
    days += [("cancer diagnosis", it.source.date) for it in care.lung_cancers if not it.lobes]
    for what, day in days:
        is_later = day and nodule.scanned and day >= nodule.scanned
        if is_later and not any(concerns(it, nodules, day, ()) for it in nodules):
            return f"The {what} of {day_in_words(day)} names no lobe, and may be of this nodule"
    return None


def closure(
    nodule: NoduleAssessment, nodules: Sequence[NoduleAssessment], care: Care
) -> str | None:
    facts = nodule.patient_facts | nodule.facts
    for name in ("closed", "deceased", "resolved", "lung_metastases"):
        if value_of(facts, name):
            return nodule.recommendation.rule
    # A nodule that a scan describes after a resection was not the one taken out.
    for event in since(nodule.scanned, care.events, ("resection",)):
        if concerns(nodule, nodules, event.source.date, event.lobes):
            return f"Resected on {day_in_words(event.source.date)}"
    for cancer in care.lung_cancers:
        day = cancer.source.date
        since_scan = day and nodule.scanned and day >= nodule.scanned
        fits = (cancer.lobes or since_scan) and concerns(nodule, nodules, day, cancer.lobes)
        if fits and not _may_be_the_old_one(cancer, nodule, care):
            return f"Lung cancer was diagnosed on {day_in_words(day)}"
    return None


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
