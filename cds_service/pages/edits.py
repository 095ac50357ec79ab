"""What was changed in the patient's form, as corrections: to try out, or to save."""

from typing import NamedTuple

from cds_service.pages import form
from cds_service.pages.view import View
from scoring.assessment import Assessment, NoduleAssessment
from scoring.chart import Correction
from scoring.facts import Fact, value_of
from scoring.vocabulary import APPEARANCE, INPUTS, PATIENT, SIZE

# The form carries each input's first value under this prefix, so that only changes count.
WAS = "was-"
_PRIOR = (*(f"prior_{name}" for name in SIZE), "days_since_prior")
_OF_EVERY_SCAN = ("lobe", "setting")


class Edit(NamedTuple):
    was: Fact | None


class Edits(NamedTuple):
    """`typed` is the whole form: the record's values, and the changes over them.

    `assessment` is what saving the corrections would give.
    """

    typed: dict[str, str]
    changed: dict[str, Edit]
    errors: dict[str, str]
    corrections: list[Correction]
    assessment: Assessment


def editable(nodule: NoduleAssessment) -> list[str]:
    """Where an earlier scan is on record, its size is corrected there and not as a quotation."""
    followed = sum(bool(it.finding) for it in nodule.series) > 1
    return [name for name in INPUTS if not (followed and name in _PRIOR)]


def as_recorded(nodule: NoduleAssessment) -> dict[str, str]:
    """The form's first values. What follows from another input is left empty, to keep up."""
    facts = nodule.patient_facts | nodule.facts
    smoking = value_of(facts, "smoking")
    follows = {
        "pack_years": smoking == "never",
        "years_since_quit": smoking in ("never", "current"),
    } | {name: name in facts and bool(facts[name].note) for name in (*SIZE, "cancer_active")}
    return {
        name: form.text_of(fact)
        for name in editable(nodule)
        if (fact := facts.get(name)) and not follows.get(name)
        if fact.sources or fact.value is not None
    }


def read(posted: form.Typed, view: View, nodule: NoduleAssessment) -> Edits:
    facts, first = nodule.patient_facts | nodule.facts, as_recorded(nodule)
    changes = {
        name: text
        for name in editable(nodule)
        if (text := posted.get(name)) not in (None, posted.get(WAS + name, ""), first.get(name, ""))
        if not (text == form.UNKNOWN and name in facts and facts[name].value is None)
    }
    typed = first | {name: text for name, text in changes.items() if text is not None}
    changed = {name: Edit(facts.get(name)) for name in changes}
    # A correction never mixes its sizes with the chart's, so one size takes the others with it.
    sizes = [name for name in SIZE if typed.get(name) and changed.keys() & SIZE.keys()]
    names = dict.fromkeys((*changed, *sizes))
    stated, errors = form.read({name: typed[name] for name in names})
    if errors:
        return Edits(typed, changed, errors, [], view.recorded.assessment)
    corrections = [_correction(name, stated.get(name), nodule) for name in names]
    return Edits(typed, changed, {}, *keeping_its_scans(corrections, view, nodule))


def _correction(name: str, fact: Fact | None, nodule: NoduleAssessment) -> Correction:
    fact = fact and Fact(fact.value, fact.state, within=fact.within)
    if name in PATIENT:
        return Correction(name, fact, scanned=nodule.scanned)
    last = nodule.findings[-1]
    measured = next((it.finding for it in reversed(nodule.series) if it.finding), last)
    if name in _OF_EVERY_SCAN or (name in APPEARANCE and fact is None):
        return Correction(name, fact, nodule.findings)
    if name in SIZE or name in _PRIOR:
        return Correction(name, fact, (measured,))
    return Correction(name, fact, tuple(dict.fromkeys((measured, last))))


def keeping_its_scans(
    corrections: list[Correction], view: View, nodule: NoduleAssessment
) -> tuple[list[Correction], Assessment]:
    """Scans are matched by size and place, so correcting those must not split the nodule."""
    after = view.supposing(corrections)
    if any((it.id, it.findings) == (nodule.id, nodule.findings) for it in after.nodules):
        return corrections, after
    linked = [*corrections, Correction(act="link", links=dict.fromkeys(nodule.findings, nodule.id))]
    return linked, view.supposing(linked)
