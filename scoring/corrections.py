"""What clinicians' corrections do to a chart, and when newer evidence overtakes them.

Corrections are numbered from 1, oldest first, and the later word wins. None outlives its evidence:

- One about the patient gives way to a record of that fact from a later day.
- One about a nodule is about the findings that it names. A later scan speaks for itself, so it
  brings back a nodule that was rejected or closed. A finding that is amended is read afresh.
"""

import datetime as dt
from collections.abc import Collection, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from scoring.assessment import NoduleAssessment, Recommendation
from scoring.chart import Chart, Correction, Finding
from scoring.facts import Fact, Facts, Source, between, ends_of, value_of
from scoring.history import history_on
from scoring.measures import DAYS_PER_YEAR
from scoring.vocabulary import CHANGE, CLOSURES
from scoring.wording import steps

# What tells a finding from another that takes its place when a report is amended.
_TELLING = ("long_axis_mm", "mean_diameter_mm", "volume_mm3", "lobe", "composition")
_GROWING_WITH_TIME = ("age", "years_since_quit", "years_since_cancer")
# A denial also withdraws the chart's facts from which the opposite would be inferred.
_DENIALS: dict[tuple[str, object], tuple[str, ...]] = {
    ("smoking", "never"): ("pack_years", "years_since_quit"),
    ("family_cancer", False): ("family_lung_cancer",),
    ("cancer_history", False): (
        "cancer_extrathoracic", "cancer_lung", "cancer_active", "years_since_cancer",
        "lung_metastases",
    ),
}  # fmt: skip
# Nobody becomes a never-smoker, so these undo nothing.
_NO_EVIDENCE = {"smoking": "never", "pack_years": 0}


class Word(Struct):
    """All that clinicians have said of one finding. A fact that is None is struck out."""

    facts: dict[str, Fact | None]
    rejected: bool = False
    confirmed: bool = False
    nodule: str | None = None


def _in_force(corrections: Sequence[Correction], as_of: dt.date) -> dict[int, Correction]:
    made = {n: it for n, it in enumerate(corrections, 1) if (it.on or as_of) <= as_of}
    withdrawn = {it.withdraws for it in made.values()}
    return {
        number: _cited(it, Source(f"Correction {number}", date=it.on))
        for number, it in made.items()
        if number not in withdrawn and it.act != "withdraw"
    }


class Standing:
    """The corrections that are neither withdrawn nor dated after `as_of`, over one chart."""

    def __init__(self, chart: Chart, corrections: Sequence[Correction], as_of: dt.date) -> None:
        self._chart, self._as_of = chart, as_of
        self.by_number = _in_force(corrections, as_of) if corrections else {}
        self.findings = chart.findings
        if self.by_number:
            self.findings += tuple(it.added for it in self.by_number.values() if it.added)

    @cached_property
    def _by_id(self) -> dict[str, Finding]:
        return {it.id: it for it in self.findings}

    def patient_on(self, day: dt.date) -> Facts:
        """What is stated of the patient on the day of a scan."""
        facts = history_on(self._chart, day, self._as_of) | self._chart.facts
        for it in self.by_number.values():
            if it.act != "fact" or it.findings:
                continue
            if newer := self._newer_record(it, day):
                facts[it.name] = newer
            elif it.fact is None:
                facts.pop(it.name, None)
            else:
                for name in _DENIALS.get((it.name, it.fact.value), ()):
                    if not _is_after(facts.get(name), it.on):
                        facts.pop(name, None)
                facts[it.name] = _moved_on(it, it.fact, day)
        return facts

    def word_on(self, ids: Collection[str]) -> Word:
        """`ids` are the findings that describe one nodule at one exam."""
        word = Word({})
        for it in self.by_number.values():
            intact = [name for name in ids if not self._is_amended(it, name)]
            word.nodule = next((it.links[name] for name in intact if name in it.links), word.nodule)
            if not any(name in it.findings for name in intact):
                continue
            word.rejected |= it.act == "reject"
            word.confirmed |= it.act == "confirm"
            if it.act in ("fact", "close"):
                word.facts[it.name] = it.fact
            elif it.act == "unlink":  # what its report compared it with was another nodule
                word.facts |= dict.fromkeys(CHANGE.keys() - {"new", "resolved"})
        return word

    def is_overtaken(self, correction: Correction, day: dt.date) -> bool:
        """Whether the chart has since said otherwise, of the patient or of a finding it names."""
        if correction.act == "fact" and not correction.findings:
            return self._newer_record(correction, day) is not None
        return any(self._is_amended(correction, name) for name in correction.read_as)

    def signed(self, correction: Correction, by: str, on: dt.date) -> Correction:
        """With its author and date, and a note of what its findings said at the time."""
        names = (*correction.findings, *correction.links)
        read_as = {it: _gist(self._by_id[it], correction.name) for it in names if it in self._by_id}
        return replace(correction, by=by, on=on, read_as=read_as)

    def _is_amended(self, correction: Correction, name: str) -> bool:
        if name not in correction.read_as:
            return False
        finding = self._by_id.get(name)
        return finding is None or _gist(finding, correction.name) != correction.read_as[name]

    def _newer_record(self, correction: Correction, day: dt.date) -> Fact | None:
        chart, name, on = self._chart, correction.name, correction.on
        if on is None:
            return None
        since = Chart(
            chart.patient,
            smoking=tuple(it for it in chart.smoking if (it.source.date or on) > on),
            cancers=tuple(it for it in chart.cancers if (it.source.date or on) > on),
        )
        fact = (history_on(since, day, self._as_of) | chart.facts).get(name)
        if fact is None or not _is_after(fact, on):
            return None
        ours = correction.fact and correction.fact.value
        if fact.value is not None:
            says_nothing = ours is not None and fact.value == _NO_EVIDENCE.get(name)
            return None if says_nothing else fact
        # A record that gives only bounds counts if it rules the correction out.
        ends = ends_of(fact) if isinstance(ours, int | float) else None
        return fact if ends and not ends[0] <= float(ours or 0) <= ends[1] else None


def closed(nodule: NoduleAssessment) -> NoduleAssessment:
    """With no step left if a clinician has closed it. What the guideline asked stays in sight."""
    reason = value_of(nodule.facts, "closed")
    if reason is None:
        return nodule
    advice = nodule.recommendation
    rule = f"A clinician closed follow-up: {CLOSURES[str(reason)]}"
    notes = (f"The guideline alone gives {steps(advice.actions, advice.months)}",)
    ended = Recommendation(advice.guideline, ("none",), rule, 0, advice.category, notes=notes)
    return replace(nodule, recommendation=ended, question=None)


def _cited(correction: Correction, source: Source) -> Correction:
    """Its facts give the correction as their source."""
    fact, added = correction.fact, correction.added
    if added:
        facts = {name: replace(it, sources=(source,)) for name, it in added.facts.items()}
        added = replace(added, facts=facts)
    return replace(correction, fact=fact and replace(fact, sources=(source,)), added=added)


def _gist(finding: Finding, corrected: str) -> str:
    facts = ((name, finding.facts.get(name)) for name in dict.fromkeys((*_TELLING, corrected)))
    stated = [f"{name}={it.within if it.value is None else it.value}" for name, it in facts if it]
    return " ".join([str(finding.at and finding.at.date()), *stated])


def _is_after(fact: Fact | None, on: dt.date | None) -> bool:
    return bool(fact and on and any((it.date or on) > on for it in fact.sources))


def _moved_on(correction: Correction, fact: Fact, day: dt.date) -> Fact:
    """An age that was given for one scan is a year more at next year's."""
    ends = ends_of(fact) if correction.name in _GROWING_WITH_TIME else None
    if not ends or not correction.scanned or day == correction.scanned:
        return fact
    years = round((day - correction.scanned).days / DAYS_PER_YEAR, correction.name != "age")
    return between(max(ends[0] + years, 0), max(ends[1] + years, 0), *fact.sources)
