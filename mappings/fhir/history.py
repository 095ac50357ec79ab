"""The patient's own facts: who they are, their diseases and their family's."""

import datetime as dt
import re
from collections.abc import Iterator
from typing import Literal

from msgspec.structs import replace

from mappings.fhir.dates import When, add_years
from mappings.fhir.index import Index
from mappings.fhir.quantities import convert
from mappings.fhir.resources import (
    Condition,
    FamilyMemberHistory,
    Patient,
    Procedure,
    RelativeCondition,
    Resource,
)
from mappings.terminology import Concept, meaning_of_words
from scoring.chart import Cancer, Span
from scoring.facts import Facts, Source, Value, recorded, unknown

Site = Literal["lung", "thoracic", "extrathoracic", "unstated"]
SITES: tuple[Site, ...] = ("lung", "thoracic", "extrathoracic", "unstated")
LASTING = ("emphysema", "fibrosis", "carcinogen_exposure", "family_cancer", "family_lung_cancer")
WHILE_ACTIVE = ("immunocompromised", "lung_metastases")
CANCER_FACTS = ("cancer_history", "cancer_extrathoracic", "cancer_lung", "cancer_active")
FAMILY_FACTS = ("family_cancer", "family_lung_cancer")
UNCONFIRMED = frozenset({"unconfirmed", "provisional", "differential"})
STRENGTH: tuple[Value | None, ...] = (False, None, True)
CARE_LASTS = dt.timedelta(days=183)  # after the last record of cancer therapy or transplant care


class History:
    """A recorded "yes" beats a doubt, which beats silence."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.facts: Facts = {}
        self.born: Span | None = None
        self.cancers: list[Cancer] = []
        self._in_therapy = False
        for patient in index.all(Patient):
            self._read_patient(patient)
        for condition in index.until_now(Condition):
            self._read_condition(condition)
        for procedure in index.until_now(Procedure):
            self._read_procedure(procedure)
        for relative in index.until_now(FamilyMemberHistory):
            self._read_relative(relative)
        self._settle_cancers()

    def add_seen(self, facts: Facts) -> None:
        """Add what a scan showed. A scan that is clear of a disease does not undo a diagnosis."""
        for name, fact in facts.items():
            known = self.facts.get(name)
            if known is None or STRENGTH.index(fact.value) > STRENGTH.index(known.value):
                self.facts[name] = fact

    def _affirm(self, name: str, source: Source) -> None:
        known = self.facts.get(name)
        sources = known.sources if known and known.value else ()
        self.facts[name] = recorded(True, *sources, source)

    def _doubt(self, names: tuple[str, ...], source: Source, why: str) -> None:
        for name in names:
            self.facts.setdefault(name, unknown(source, note=why))

    def _read_patient(self, patient: Patient) -> None:
        source = patient.source()
        if patient.gender in ("female", "male"):
            self.facts["sex"] = recorded(patient.gender, source)
        if self._index.is_future(patient.birth_date):
            self._index.refuse(patient, "birthDate: is after the day of the assessment")
        elif patient.birth_date:
            self.born = patient.birth_date.span
        died = patient.deceased_date_time
        if patient.deceased_boolean or "deceasedDateTime" in patient.dropped:
            self._affirm("deceased", source)
        elif died and not self._index.is_future(died):
            self._affirm("deceased", patient.source(died))

    def _read_condition(self, condition: Condition) -> None:
        source = condition.source()
        words = meaning_of_disease(self._index, condition, condition.code)
        if "code" in condition.dropped or "cancer?" in words:
            self._doubt(CANCER_FACTS, source, "a diagnosis could not be classified")
        is_over = self._index.is_over(condition)
        if words and words[0].endswith("?"):
            name = words[0].removesuffix("?")
            if name in LASTING or (name in WHILE_ACTIVE and not is_over):
                self._doubt((name,), source, "a diagnosis could not be classified")
        names = tuple(it for it in words if it in LASTING or (it in WHILE_ACTIVE and not is_over))
        if not is_confirmed(condition):
            # A suspected lung cancer is the question that we are asked, and no history.
            doubted = CANCER_FACTS if "cancer" in words and "lung" not in words else ()
            self._doubt(names + doubted, source, "the diagnosis is not confirmed")
            return
        for name in names:
            self._affirm(name, source)
        if "cancer" in words:
            history_only = "history" in words
            diagnosed = None if history_only else self._onset(condition)
            metastatic = "metastatic" in words and not is_over
            self.cancers.append(Cancer(source, _site(words), diagnosed, history_only, metastatic))
        if "specialist_care" in words and (condition.when or not is_over):
            self._note_care(words, source, condition.abatement_date_time or _latest(condition))

    def _onset(self, condition: Condition) -> Span | None:
        """When a disease began. The day on which it was recorded does not tell."""
        period = condition.onset_period
        if period and period.start and period.end:
            return Span(period.start.day, min(period.end.span.last, self._index.as_of))
        if when := condition.onset_date_time or (period.start if period else None):
            return when.span
        age = convert(condition.onset_age, "years")
        if age is not None and self.born and 0 <= age <= 120:
            last = min(add_years(self.born.last, age + 1), self._index.as_of)
            return Span(min(add_years(self.born.first, age), last), last)
        if re.fullmatch(r"(19|20)\d\d", condition.onset_string):
            year = When(condition.onset_string)
            return None if self._index.is_future(year) else year.span
        return None

    def _read_procedure(self, procedure: Procedure) -> None:
        words = self._index.terminology.meaning("treatments", procedure.code)
        if procedure.status not in ("completed", "in-progress"):
            return
        if "immunocompromised" in words:
            self._affirm("immunocompromised", procedure.source())
        if "specialist_care" in words and procedure.status == "in-progress":
            self._note_care(words, procedure.source(), None)
        elif "specialist_care" in words and procedure.when:
            end = procedure.performed_period.end if procedure.performed_period else None
            self._note_care(words, procedure.source(), end or procedure.when)

    def _note_care(self, words: tuple[str, ...], source: Source, last: When | None) -> None:
        if last is None or self._index.as_of - last.span.last <= CARE_LASTS:
            self._affirm("specialist_care", source)
            self._in_therapy |= "cancer-therapy" in words

    def _settle_cancers(self) -> None:
        """Drop the doubts that a recorded cancer answers, and mark those under treatment."""
        if self._in_therapy:
            current = [it for it in self.cancers if not it.history_only] or self.cancers
            self.cancers = [replace(it, under_treatment=it in current) for it in self.cancers]
            if not self.cancers:
                source = self.facts["specialist_care"].sources[0]
                self._doubt(CANCER_FACTS, source, "cancer therapy without a diagnosis")
        for cancer in self.cancers:
            self.facts.pop("cancer_history", None)
            self.facts.pop(f"cancer_{cancer.site}", None)
            if cancer.metastatic or cancer.under_treatment:
                self.facts.pop("cancer_active", None)

    def _read_relative(self, relative: FamilyMemberHistory) -> None:
        degree = self._index.terminology.meaning("relatives", relative.relationship)
        if degree in (("distant",), ("unrelated",)):
            return
        source = relative.source()
        if relative.status == "health-unknown" or "condition" in relative.dropped:
            self._doubt(FAMILY_FACTS, source, "a relative's health is not known")
        for condition in self._not_denied(relative):
            words = meaning_of_disease(self._index, relative, condition.code)
            site = _site(words)
            if "cancer?" in words:
                self._doubt(FAMILY_FACTS, source, "a relative's diagnosis could not be classified")
            elif "cancer" in words or "family_cancer" in words:
                in_lung = site == "lung" or "family_lung_cancer" in words
                names = FAMILY_FACTS if in_lung else ("family_cancer",)
                for name in names if degree else ():
                    self._affirm(name, source)
                self._doubt(names, source, "the relative may not be of the first degree")
                if site == "unstated":
                    self._doubt(
                        FAMILY_FACTS, source, "the site of a relative's cancer is not stated"
                    )

    def _not_denied(self, relative: FamilyMemberHistory) -> Iterator[RelativeCondition]:
        """Oracle Health also lists the diseases that a relative does not have."""
        for condition in relative.condition:
            results = [
                self._index.terminology.meaning("qualifiers", it.value_codeable_concept)
                for it in condition.modifier_extension
                if it.url.endswith("/condition-result")
            ]
            if all(result == ("present",) for result in results):
                yield condition


def meaning_of_disease(index: Index, holder: Resource, code: Concept) -> tuple[str, ...]:
    """A diagnosis by its code. One that is only known by its name ends in "?"."""
    terminology = index.terminology
    meanings = terminology.meanings("conditions", code) + terminology.meanings("treatments", code)
    # A catch-all code gives way to a more exact one beside it.
    exact = [it for it in meanings if it not in (("lung-finding",), ("cancer", "unstated"))]
    if meanings and meanings != [("lung-finding",)]:
        return (exact or meanings)[0]
    guess = meaning_of_words("condition", code.name)
    # ICD is complete, so its silence counts. But its code for several nodules is a catch-all.
    if guess in (None, "not-counted") or (terminology.has_icd(code) and not meanings):
        return ()
    if not terminology.meaning("smoking_statuses", code):
        index.note_unmapped(holder, code)
    return (f"{guess}?",)


def is_confirmed(condition: Condition) -> bool:
    return (
        UNCONFIRMED.isdisjoint(condition.states) and "verificationStatus" not in condition.dropped
    )


def _site(words: tuple[str, ...]) -> Site:
    return next((site for site in SITES if site in words), "unstated")


def _latest(condition: Condition) -> When | None:
    return condition.recorded_date or condition.when
