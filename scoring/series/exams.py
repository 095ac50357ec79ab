"""Turns a chart's findings into exams, each with one description per nodule."""

import datetime as dt
from collections.abc import Sequence
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from scoring.chart import Finding
from scoring.completion import is_avid
from scoring.corrections import Standing, Word
from scoring.facts import Facts, assumed, between, ends_of, recorded, unknown, value_of
from scoring.measures import SMALL_MM
from scoring.series.matching import Look, calcified_or_fatty, lobes_of, match, size_of

_ORIGINS = ("coded", "preliminary", "text", "mention")
_UNDATED = dt.datetime.min.replace(tzinfo=dt.UTC)
_WHOLE_SIZE = ("long_axis_mm", "mean_diameter_mm", "volume_mm3")
_WORRYING = {"spiculated": (True,), "composition": ("part-solid", "ground-glass")}
# Ours: a visit this soon after a scan is still coded with the nodule that the scan was for.
_STILL_THAT_SCAN = dt.timedelta(days=90)
_COMPANY = ("solitary", "multiple")
_VERDICT = ("reported_category", "reported_action", "reported_months")


class Exam(Struct, frozen=True):
    """`verdict` is the radiologist's on the whole exam, while several nodules could own it."""

    findings: tuple[Finding, ...]
    verdict: Facts


def exams_of(findings: Sequence[Finding], standing: Standing) -> list[Exam]:
    """Oldest first, as corrected. A mere mention counts only where no description explains it."""
    described = [it for it in findings if it.origin != "mention"]
    if not described and findings:
        described = [min(findings, key=lambda it: (it.at or _UNDATED, it.id))]
    elif len(described) < len(findings):
        described += _unexplained([it for it in findings if it.origin == "mention"], described)
    if len(described) == 1:
        return [_exam(described, standing)]
    described.sort(key=lambda it: (_day(it), _ORIGINS.index(it.origin), it.exam, it.id))
    return [_exam(list(same_day), standing) for _, same_day in groupby(described, key=_day)]


def _unexplained(mentions: list[Finding], described: list[Finding]) -> list[Finding]:
    """The first one, long after the last description, of a nodule where none was left."""
    described = sorted(described, key=_day)
    since = _day(described[-1])[0] + _STILL_THAT_SCAN
    for mention in sorted(mentions, key=lambda it: (_day(it), it.id)):
        if _day(mention)[0] > since:
            there = [it for it in described if lobes_of(it.facts) & lobes_of(mention.facts)]
            last = [it for it in there if _day(it) == _day(there[-1])]
            if all(value_of(it.facts, "resolved") for it in last):
                return [mention]
    return []


def looks(findings: Sequence[Finding]) -> list[Look]:
    return [Look.of(finding.facts, finding.tracking) for finding in findings]


def _day(finding: Finding) -> tuple[dt.date, str]:
    """Scans of one day are one exam: a CT and a PET/CT show no change between them."""
    return (finding.at.date(), "") if finding.at else (dt.date.min, finding.exam)


def _exam(findings: list[Finding], standing: Standing) -> Exam:
    merged, words = [], []
    for finding, ids in _one_per_nodule(findings):
        if not (word := standing.word_on(ids)).rejected:
            merged.append(_corrected(finding, word) if standing.by_number else finding)
            words.append(word)
    shared: Facts = {}
    for finding in reversed(findings):
        shared |= finding.exam_facts
    verdict = _take_verdict(shared, words) if shared else {}
    for facts in [verdict] + [it.facts for it in merged]:
        if category := facts.get("reported_category"):  # only screening is given one
            shared.setdefault("setting", assumed("screening", *category.sources))
    if len(merged) == 1:
        shared, verdict = shared | verdict, {}
    present = [it for it in merged if not value_of(it.facts, "resolved")]
    count = _count(present)
    described = [
        replace(it, facts=_overruled(shared | _company(it, present) | it.facts | count, word))
        for it, word in zip(merged, words, strict=True)
    ]
    return Exam(tuple(described), verdict)


def _take_verdict(shared: Facts, words: list[Word]) -> Facts:
    """Takes it out of `shared`. What a clinician has corrected is dropped."""
    verdict = {name: shared.pop(name) for name in _VERDICT if name in shared}
    return {name: it for name, it in verdict.items() if all(name not in w.facts for w in words)}


def _one_per_nodule(findings: list[Finding]) -> list[tuple[Finding, list[str]]]:
    """Each nodule's description, and the ids of the findings that went into it."""
    if len(findings) == 1:
        return [(findings[0], [findings[0].id])]
    merged: list[Finding] = []
    ids: list[list[str]] = []
    for _, group in groupby(findings, key=lambda it: (it.origin, it.exam)):
        others = _without_repeats(list(group))
        matches = match(looks(merged), looks(others), one_exam=True) if merged else {}
        for j, other in enumerate(others):
            found = matches.get(j)
            rivals = [merged[i] for i in found.rivals] if found else []
            if found is None or found.earlier is None or (rivals and _tells_more(other, rivals)):
                merged.append(other)
                ids.append([other.id])
            elif not found.rivals:
                merged[found.earlier] = _merge(merged[found.earlier], other)
                ids[found.earlier].append(other.id)
            else:
                for i in found.rivals:
                    merged[i] = _perhaps(merged[i], other)
    return list(zip(merged, ids, strict=True))


def _tells_more(finding: Finding, rivals: list[Finding]) -> bool:
    """Whether to keep it, though it describes one of its rivals again."""
    return stands_out(finding) or (
        size_of(finding.facts) is not None and not any(size_of(it.facts) for it in rivals)
    )


def _perhaps(finding: Finding, other: Finding) -> Finding:
    """`other` may describe it, so a worrying sign that only `other` states is not assumed away."""
    doubts = {
        name: unknown(*other.facts[name].sources, note="Said of one of several nodules")
        for name, worrying in _WORRYING.items()
        if value_of(other.facts, name) in worrying
    }
    return replace(finding, facts=doubts | finding.facts)


def stands_out(finding: Finding) -> bool:
    """Whether it has no size, but news that must not be lost for want of knowing whose it is."""
    larger = value_of(finding.facts, "reported_change") == "larger"
    return size_of(finding.facts) is None and (larger or is_avid(finding.facts))


def _corrected(finding: Finding, word: Word) -> Finding:
    facts = _overruled(_without_size(finding.facts, _overruled({}, word)), word)
    return replace(finding, facts=facts, confirmed=word.confirmed, nodule=word.nodule)


def _overruled(facts: Facts, word: Word) -> Facts:
    if not word.facts:
        return facts
    return {name: fact for name, fact in (facts | word.facts).items() if fact}


def _without_size(lesser: Facts, better: Facts) -> Facts:
    """Two sources' sizes are never mixed."""
    if not any(ends_of(better.get(name)) for name in _WHOLE_SIZE):
        return dict(lesser)
    return {name: it for name, it in lesser.items() if name not in (*_WHOLE_SIZE, "short_axis_mm")}


def _without_repeats(findings: list[Finding]) -> list[Finding]:
    """One tracking identifier is one nodule, even where each measurement has its own record."""
    kept: dict[str, Finding] = {}
    for finding in findings:
        key = min(finding.tracking, default=finding.id)
        kept[key] = _merge(kept[key], finding) if key in kept else finding
    return list(kept.values())


def _merge(better: Finding, other: Finding) -> Finding:
    """The lesser description only fills gaps."""
    facts = _without_size(other.facts, better.facts)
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
        count = finding.facts.get("nodule_count")
        is_open = count is not None and not ends_of(count)
        return dict.fromkeys(_COMPANY, unknown()) if is_open else {"solitary": assumed(True)}
    if unlisted and finding.origin == "text":
        companions.append(finding)  # the others of its group are no larger
    solitary = all(map(_small, companions)) and not (unlisted and finding.origin != "text")
    alike = unlisted or any(_solid(it) == _solid(finding) for it in companions)
    return {"solitary": recorded(solitary), "multiple": recorded(alike)}


def _benign(facts: Facts) -> bool:
    return calcified_or_fatty(facts) or bool(value_of(facts, "proven_benign"))


def _small(finding: Finding) -> bool:
    size = size_of(finding.facts)
    return size is not None and size[1] < SMALL_MM


def _solid(finding: Finding) -> bool:
    return value_of(finding.facts, "composition") in ("solid", None)
