"""Turns a chart's findings into exams, each with one description per nodule."""

import datetime as dt
from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from scoring.chart import Finding
from scoring.facts import Facts, assumed, between, ends_of, recorded, value_of
from scoring.matching import Look, match
from scoring.vocabulary import SIZE

_ORIGINS = ("coded", "preliminary", "text", "mention")
_UNDATED = dt.datetime.min.replace(tzinfo=dt.UTC)
_SMALL_MM = 6
_WHOLE_SIZE = SIZE.keys() - {"solid_part_mm"}
_VERDICT = ("reported_category", "reported_action", "reported_months")


class Exam(Struct, frozen=True):
    """`verdict` is the radiologist's on the whole exam, while several nodules could own it."""

    findings: tuple[Finding, ...]
    verdict: Facts


def exams_of(findings: tuple[Finding, ...]) -> list[Exam]:
    """Oldest first. A mere mention counts only where no nodule is described."""
    described = [it for it in findings if it.origin != "mention"]
    if not described and findings:
        described = [min(findings, key=lambda it: (it.at or _UNDATED, it.id))]
    described.sort(key=lambda it: (_day(it), _ORIGINS.index(it.origin), it.exam, it.id))
    return [_exam(list(same_day)) for _, same_day in groupby(described, key=_day)]


def looks(findings: Sequence[Finding]) -> list[Look]:
    return [Look.of(finding.facts, finding.tracking) for finding in findings]


def _day(finding: Finding) -> tuple[dt.date, str]:
    """Scans of one day are one exam: a CT and a PET/CT show no change between them."""
    return (finding.at.date(), "") if finding.at else (dt.date.min, finding.exam)


def _exam(findings: list[Finding]) -> Exam:
    merged: list[Finding] = []
    for _, group in groupby(findings, key=lambda it: (it.origin, it.exam)):
        others = _without_repeats(list(group))
        matches = match(looks(merged), looks(others), one_exam=True) if merged else {}
        for j, other in enumerate(others):
            found = matches.get(j)
            if found is None or found.earlier is None:
                merged.append(other)
            elif not found.rivals:
                merged[found.earlier] = _merge(merged[found.earlier], other)

    shared: Facts = {}
    for finding in reversed(findings):
        shared |= finding.exam_facts
    verdict = {name: shared.pop(name) for name in _VERDICT if name in shared}
    if len(merged) == 1:
        shared, verdict = shared | verdict, {}
    present = [it for it in merged if not value_of(it.facts, "resolved")]
    count = _count(present)
    merged = [replace(it, facts=shared | _company(it, present) | it.facts | count) for it in merged]
    return Exam(tuple(merged), verdict)


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """One tracking identifier is one nodule, even where each measurement has its own record."""
    kept: dict[str, Finding] = {}
    for finding in findings:
        key = min(finding.tracking, default=finding.id)
        kept[key] = _merge(kept[key], finding) if key in kept else finding
    return list(kept.values())


def _merge(better: Finding, other: Finding) -> Finding:
    """The lesser description only fills gaps, and two sources' sizes are never mixed."""
    sized = any(ends_of(better.facts.get(name)) for name in _WHOLE_SIZE)
    facts = {
        name: fact for name, fact in other.facts.items() if not (sized and name in _WHOLE_SIZE)
    }
    for name, fact in better.facts.items():
        if fact.value is not None or value_of(facts, name) is None:
            facts[name] = fact
    tracking = tuple(dict.fromkeys(better.tracking + other.tracking))
    return replace(better, facts=facts, tracking=tracking)


def _stands_for(finding: Finding) -> tuple[float, float]:
    return ends_of(finding.facts.get("nodule_count")) or (1, 1)


def _count(findings: list[Finding]) -> Facts:
    """A count in a report's text is of one entry's nodules; any other is of the whole scan."""
    if len(findings) < 2:
        return {}
    low, high = (
        max(
            sum(_stands_for(it)[end] if it.origin == "text" else 1 for it in findings),
            *(_stands_for(it)[end] for it in findings),
        )
        for end in (0, 1)
    )
    return {"nodule_count": between(int(low), int(high), note="Counted on the scan")}


def _company(finding: Finding, findings: list[Finding]) -> Facts:
    """Whether it is solitary for the models, and one of several for Fleischner's table."""
    companions = [it for it in findings if it is not finding and not _benign(it.facts)]
    unlisted = _stands_for(finding)[1] > (1 if finding.origin == "text" else len(findings))
    if not companions and not unlisted:
        return {"solitary": assumed(True)}
    if unlisted and finding.origin == "text":
        companions.append(finding)  # the others of its group are no larger
    solitary = all(map(_small, companions)) and not (unlisted and finding.origin != "text")
    alike = unlisted or any(_solid(it) == _solid(finding) for it in companions)
    return {"solitary": recorded(solitary), "multiple": recorded(alike)}


def _benign(facts: Facts) -> bool:
    signs = value_of(facts, "fat") or value_of(facts, "proven_benign")
    return bool(signs) or value_of(facts, "calcification") == "benign"


def _small(finding: Finding) -> bool:
    size = Look.of(finding.facts, ()).size_mm
    return size is not None and size[1] < _SMALL_MM


def _solid(finding: Finding) -> bool:
    return value_of(finding.facts, "composition") in ("solid", None)
