"""Smoking records, from Observations and from the problem list."""

import datetime as dt
from collections.abc import Container, Iterable
from typing import Literal

from mappings.fhir.dates import When, add_years
from mappings.fhir.index import Index
from mappings.fhir.quantities import convert, quantity_of, read_number
from mappings.fhir.resources import Answer, Condition, Observation
from mappings.terminology import meaning_of_words
from scoring.chart import SmokingRecord, Span
from scoring.facts import Fact, Source, recorded, unknown
from scoring.measures import DAYS_PER_YEAR
from scoring.vocabulary import ImplausibleValueError, check

Status = Literal["never", "former", "current", "ever"]
# One record can hold several, such as former cigarettes and current cigars. The first wins.
STATUSES: tuple[Status, ...] = ("current", "former", "ever", "never")
Answers = dict[str, list[Observation | Answer]]
MAX_PACKS_PER_DAY = 8


def read_smoking(index: Index) -> tuple[SmokingRecord, ...]:
    sheets = _sheets(index)
    years_by_day: dict[dt.date | None, set[float]] = {}
    for _, source, answers in sheets:
        for answer in answers.get("years_smoked", ()):
            if years := convert(quantity_of(answer), "years"):
                years_by_day.setdefault(source.date, set()).add(years)
    records: list[SmokingRecord | None] = []
    for observation, source, answers in sheets:
        durations = years_by_day.get(source.date, set())
        records.append(_record(index, observation, source, answers, durations))
    for condition in index.all(Condition):
        records.append(_from_condition(index, condition))
    said = [it for it in records if it and (it.status or it.pack_years or it.quit or it.unclear)]
    return tuple(sorted(said, key=lambda it: it.source.date or dt.date.min))


def _sheets(index: Index) -> list[tuple[Observation, Source, Answers]]:
    """Each Observation about smoking until now, with its dated source and its answers."""
    answered = []
    panel_dates = {}
    for observation in index.all(Observation):
        if answers := _answers(index, observation):
            answered.append((observation, answers))
            members = observation.has_member
            # A search by code finds the members that matter. Fetch them only if it found none.
            if members and not index.follow(observation, members, Observation, needed=False):
                index.follow(observation, members, Observation, needed=True)
            for member in members:
                panel_dates[index.target(observation, member)] = _date(observation)
    sheets = []
    for observation, answers in answered:
        when = _date(observation) or panel_dates.get(observation.key)
        if not index.is_future(when):
            sheets.append((observation, observation.source(when), answers))
    return sheets


def _answers(index: Index, observation: Observation) -> Answers:
    meaning = index.terminology.meaning
    answers: Answers = {}
    for answer in observation.answers:
        if question := meaning("smoking_questions", answer.code):
            answers.setdefault(question[0], []).append(answer)
    if meaning("smoking_statuses", observation.code):  # CHBase repeats the answer as the question
        answers.setdefault("status", []).append(observation)
    if not answers and meaning_of_words("observation", observation.code.name) == "smoking":
        index.note_unmapped(observation, observation.code)
    return answers


def _date(observation: Observation) -> When | None:
    """A period is the years of smoking, so it dates the record only if nothing else does."""
    period = observation.effective_period
    if period and period.end:
        return observation.issued or period.end
    return observation.when


def _record(
    index: Index, observation: Observation, source: Source, answers: Answers, years: set[float]
) -> SmokingRecord:
    asked = (*answers.get("status", ()), *answers.get("panel", ()))
    status = _status(index, observation, asked) if asked else None
    stated = answers.get("status", [])
    unclear = bool(stated and not status) and any(_may_be_a_smokers(index, it) for it in stated)
    packs = _first_number(answers, "packs_per_day", "packs/day")
    quit_ = _quit(index, answers, source)
    period = observation.effective_period
    if packs and period and period.start and period.end:
        # The University of Utah's convention: the period is the time smoked at that rate.
        last_day = min(period.end.day, index.as_of)
        years = years or {(last_day - period.start.day).days / DAYS_PER_YEAR}
        if status == "former" and not index.is_future(period.end):
            quit_ = quit_ or period.end.span
    try:
        pack_years = _pack_years(answers, packs, years, source)
    except ImplausibleValueError as error:
        index.refuse(observation, str(error))
        pack_years, unclear = unknown(source, note=str(error)), True
    return SmokingRecord(source, status, pack_years, quit_, unclear)


def _may_be_a_smokers(index: Index, answer: Observation | Answer) -> bool:
    value = answer.value_codeable_concept
    if index.terminology.meaning("smoking_statuses", value):
        return False
    words = answer.value_string or value.name
    return bool(words or value.coding) and not meaning_of_words("status", words)


def _status(
    index: Index, holder: Observation, asked: Iterable[Observation | Answer]
) -> Status | None:
    words: set[str] = set()
    for answer in asked:
        value = answer.value_codeable_concept
        meanings = index.terminology.meanings("smoking_statuses", value)
        if not meanings and (value.coding or value.text):
            index.note_unmapped(holder, value)
        words.update(*meanings)
    return _first_status(words)


def _first_status(words: Container[str]) -> Status | None:
    return next(filter(words.__contains__, STATUSES), None)


def _pack_years(
    answers: Answers, packs: float | None, years: set[float], source: Source
) -> Fact | None:
    for answer in answers.get("pack_years", ()):
        if fact := read_number(answer, "pack_years", "pack-years", source):
            return fact
    # No packs a day now says nothing of the years before.
    if not packs or len(years) != 1:
        return None
    if not 0 < packs <= MAX_PACKS_PER_DAY:
        raise ImplausibleValueError(f"pack_years: {packs:g} packs a day is implausible")
    (duration,) = years
    amount = check("pack_years", round(packs * duration, 1))
    return recorded(amount, source, note=f"{packs:g} packs a day for {duration:.1f} years")


def _quit(index: Index, answers: Answers, source: Source) -> Span | None:
    for answer in answers.get("quit_date", ()):
        if (when := answer.value_date_time or _written_date(answer)) and not index.is_future(when):
            return when.span
    years = _first_number(answers, "years_since_quit", "years")
    if years is not None and source.date and 0 <= years <= 100:
        day = add_years(source.date, -years)
        return Span(day, day)
    return None


def _written_date(answer: Observation | Answer) -> When | None:
    try:
        return When(answer.value_string.strip())
    except ValueError:
        return None


def _first_number(answers: Answers, question: str, measure: str) -> float | None:
    for answer in answers.get(question, ()):
        quantity = quantity_of(answer)
        value = convert(quantity, measure) if quantity and not quantity.comparator else None
        if value is not None:
            return value
    return None


def _from_condition(index: Index, condition: Condition) -> SmokingRecord | None:
    words = index.terminology.meaning("smoking_statuses", condition.code)
    status = _first_status(words)
    if index.is_future(condition.when):
        return None
    if status is None:
        name = condition.code.name
        named = not words and meaning_of_words("condition", name) == "smoking"
        unclear = named and not meaning_of_words("status", name)
        return SmokingRecord(condition.source(), unclear=True) if unclear else None
    when = condition.when if index.is_future(condition.recorded_date) else condition.recorded_date
    if status == "current" and index.is_over(condition):
        status = "ever"  # a closed problem may only have been tidied away
    return SmokingRecord(condition.source(when), status)
