"""Follows each nodule from exam to exam."""

import datetime as dt
from collections.abc import Container

from msgspec import Struct
from msgspec.structs import replace

from scoring.chart import Finding, Resection
from scoring.completion import diameters, is_avid
from scoring.facts import Facts, assumed, between, ends_of, number_of, unknown, value_of
from scoring.guidelines.advice import GROWTH_MM
from scoring.measures import exact
from scoring.series.exams import Exam, looks, stands_out
from scoring.series.matching import Look, Match, lobes_of, match, size_of
from scoring.vocabulary import APPEARANCE, SIZE

_AS_BEFORE = "As last measured"
_ONE_OF_SEVERAL = "One of several nodules"
_PET = ("suv_max", "fdg_uptake")
_COMPARING = ("days_since_prior", *(f"prior_{name}" for name in SIZE))
_REASSURING = ("calcification", "fat", "perifissural", "proven_benign")
# What the last CT found stands through a PET that does not measure the nodule.
_OF_THE_CT = ("reported_category", "adenopathy", "nodule_count", "solitary", "multiple")
# A report's "previously 6 mm" on a day this near to a scan that we have means that scan.
_SAME_SCAN = dt.timedelta(days=7)


class Scan(Struct, frozen=True):
    """A nodule as one scan showed it, with its appearance carried on from earlier scans.

    It has no `finding` if we know it only from a later report's comparison, and is not `certain`
    if it may show another nodule.
    """

    at: dt.datetime | None
    facts: Facts
    finding: Finding | None = None
    certain: bool = True


class Nodule(Struct):
    """`scans` are those with a size, oldest first. `latest` is all that is known of it now."""

    id: str
    findings: list[Finding]
    scans: list[Scan]
    latest: Scan
    exam: Exam


# By a match's `rivals` and `maybe_new`: the scans and the appearance that they share.
_Pasts = dict[tuple[tuple[int, ...], bool], tuple[list[Scan], Facts]]


def track(exams: list[Exam]) -> list[Nodule]:
    """An exam that is silent about a nodule leaves it as it was."""
    nodules: list[Nodule] = []
    taken_out: dict[Resection, Nodule | None] = {}
    for exam in exams:
        free, linked = _follow_links(nodules, exam)
        present = _present(nodules, linked, exam, free, taken_out)
        matches, pasts = _matches(present, free) if present else ({}, {})
        for j, finding in enumerate(free):
            found = matches.get(j, Match(None))
            if _changes_nothing(finding, found):
                continue
            if found.earlier is None or (found.rivals and stands_out(finding)):
                nodule = Nodule(finding.id, [], [], Scan(None, {}), exam)
                nodules.append(nodule)
            else:
                nodule = present[found.earlier]
            if found.rivals and not stands_out(finding):
                nodule.scans, appearance = pasts[found.rivals, found.maybe_new]
                nodule.latest = Scan(None, appearance)
            _add(nodule, finding, exam)
    return nodules


def _present(
    nodules: list[Nodule],
    linked: set[str],
    exam: Exam,
    free: list[Finding],
    taken_out: dict[Resection, Nodule | None],
) -> list[Nodule]:
    """Those that the `free` findings may show. Notes in `taken_out` what each resection took."""
    present = [
        it for it in nodules if it.id not in linked and not value_of(it.latest.facts, "resolved")
    ]
    for finding in exam.findings:
        for resection in finding.resections:
            if resection not in taken_out:
                taken_out[resection] = _taken_out(resection, present, free)
    if taken_out:
        present = [it for it in present if all(it is not gone for gone in taken_out.values())]
    return present


def _matches(present: list[Nodule], free: list[Finding]) -> tuple[dict[int, Match], _Pasts]:
    known = [
        Look.of(it.latest.facts, _tracking(it), dated=it.latest.at is not None) for it in present
    ]
    matches = match(known, looks(free), one_exam=False)
    return matches, {
        key: _shared_past([present[i] for i in key[0]], maybe_new=key[1])
        for key in {(it.rivals, it.maybe_new) for it in matches.values() if it.rivals}
    }


def _taken_out(resection: Resection, nodules: list[Nodule], later: list[Finding]) -> Nodule | None:
    """The largest where it was done. What grows there later is another, with no stable past."""
    there = [
        it
        for it in nodules
        if it.latest.at and it.latest.at.date() <= resection.day
        if not resection.lobes or lobes_of(it.latest.facts).intersection(resection.lobes)
    ]
    if not there or (len(there) > 1 and not resection.lobes):
        return None
    largest = max(there, key=lambda it: size_of(it.latest.facts) or (0, 0))
    return None if any(_speaks_of(it, largest) for it in later) else largest


def _speaks_of(finding: Finding, nodule: Nodule) -> bool:
    """Whether a description itself says that it is of a nodule such as this, seen before."""
    if finding.tracking and _tracking(nodule):
        return not set(finding.tracking).isdisjoint(_tracking(nodule))
    old, new = size_of(nodule.latest.facts), size_of(finding.facts)
    compares = finding.facts.keys() & {"prior_long_axis_mm", "reported_change", "resolved"}
    smaller = old and new and old[0] - new[1] >= GROWTH_MM
    return (
        bool(compares and lobes_of(finding.facts) & lobes_of(nodule.latest.facts)) and not smaller
    )


def _follow_links(nodules: list[Nodule], exam: Exam) -> tuple[list[Finding], set[str]]:
    """Adds each finding that a clinician has placed. Gives the others, and the nodules taken."""
    by_id = {it.id: it for it in nodules}
    free, linked = [], set()
    for finding in exam.findings:
        name = finding.nodule or finding.id
        if name in by_id:  # it was seen before, whatever its report says
            facts = _only(finding.facts, finding.facts.keys() - {"new"})
            _add(by_id[name], replace(finding, facts=facts), exam)
        elif finding.nodule:
            by_id[name] = Nodule(name, [], [], Scan(None, {}), exam)
            nodules.append(by_id[name])
            _add(by_id[name], finding, exam)
        else:
            free.append(finding)
            continue
        linked.add(name)
    return free, linked


def _changes_nothing(finding: Finding, found: Match) -> bool:
    """Only a full scan of the chest resolves a nodule, and only one that we can tell."""
    if value_of(finding.facts, "resolved"):
        partial = value_of(finding.facts, "partial_scan")
        return bool(partial or found.rivals or found.earlier is None)
    return bool(found.rivals) and size_of(finding.facts) is None and not stands_out(finding)


def _tracking(nodule: Nodule) -> list[str]:
    return [identifier for finding in nodule.findings for identifier in finding.tracking]


def _only(facts: Facts, names: Container[str]) -> Facts:
    return {name: fact for name, fact in facts.items() if name in names}


def is_sized(facts: Facts) -> bool:
    return ends_of(facts.get("long_axis_mm")) is not None


def _shared_past(rivals: list[Nodule], *, maybe_new: bool) -> tuple[list[Scan], Facts]:
    """The scans and the appearance of a nodule that may be any of these."""
    screened = [it for it in rivals if value_of(it.latest.facts, "setting") == "screening"]
    appearance = _only(screened[0].latest.facts, ["setting"]) if screened else {}
    for name in ("spiculated", "lobulated", "composition"):
        stated = [it.latest.facts[name] for it in rivals if name in it.latest.facts]
        values = {fact.value for fact in stated}
        if len(values) == 1 and len(stated) == len(rivals) and not maybe_new:
            appearance[name] = stated[0]
        elif values - {"solid", False}:
            appearance[name] = unknown(note=_ONE_OF_SEVERAL)
    return _blend([it.scans for it in rivals], not maybe_new), appearance


def _blend(rivals: list[list[Scan]], certain: bool) -> list[Scan]:
    """The history of a nodule that is one of several: at each scan, the range of their sizes."""
    by_time: dict[dt.datetime | None, list[Scan]] = {}
    for scans in rivals:
        for scan in filter(lambda scan: is_sized(scan.facts), scans):
            by_time.setdefault(scan.at, []).append(scan)
    blended = []
    for at, scans in by_time.items():
        facts = {}
        for name in ("long_axis_mm", "mean_diameter_mm"):
            ends = [end for scan in scans for end in ends_of(scan.facts.get(name)) or ()]
            sources = scans[0].facts[name].sources
            facts[name] = between(min(ends), max(ends), *sources, note=_ONE_OF_SEVERAL)
        everywhere = len(scans) == len(rivals) and all(scan.certain for scan in scans)
        blended.append(Scan(at, facts, None, certain and everywhere))
    return _in_order(blended)


def _in_order(scans: list[Scan]) -> list[Scan]:
    return sorted(scans, key=lambda scan: scan.at.timestamp() if scan.at else float("-inf"))


def _add(nodule: Nodule, finding: Finding, exam: Exam) -> None:
    before = nodule.latest
    facts = _carried(before.facts, finding.facts) | diameters(finding.facts)
    if quoted := _quoted(finding, facts, nodule.scans):
        nodule.scans = _in_order([*nodule.scans, quoted])
    nodule.findings.append(finding)

    if not is_sized(facts) and is_sized(before.facts):
        change = value_of(facts, "reported_change")
        if change is None and not _only(finding.facts, {*_PET, "resolved"}):
            # It is mentioned, but nothing says what it has done: the earlier scan still stands.
            nodule.latest = replace(before, facts=before.facts | _only(facts, APPEARANCE))
            return
        facts = _size_after(before.facts, change) | _without_unknown_size(facts)
        measured = change is not None
        if not measured:
            facts |= _only(before.facts, _OF_THE_CT) | _only(finding.facts, ["reported_category"])
    else:
        measured = is_sized(facts) or "airway" in facts or "cyst" in facts
    nodule.latest, nodule.exam = Scan(finding.at, facts, finding), exam
    if measured:
        nodule.scans = [*nodule.scans, nodule.latest]


def _without_unknown_size(facts: Facts) -> Facts:
    return {name: fact for name, fact in facts.items() if name not in SIZE or ends_of(fact)}


def _carried(earlier: Facts, stated: Facts) -> Facts:
    if not earlier:
        return stated
    lapsed: set[str] = set()
    old, new = size_of(earlier), size_of(stated)
    if old and new and exact(new[0] - old[1]) >= GROWTH_MM:
        # What was reassuring about the smaller nodule says nothing of the larger one.
        lapsed |= {*_REASSURING, *(() if is_avid(earlier) else _PET)}
    if any(name in stated for name in _PET):
        lapsed.update(_PET)
    carried = _only(earlier, APPEARANCE.keys() - lapsed)
    if value_of(stated, "reported_change") == "unchanged":
        carried |= _only(earlier, ["solid_part_mm"])
    if "solid_part_mm" in stated and value_of(carried, "composition") == "ground-glass":
        del carried["composition"]
    facts = carried | stated
    if value_of(earlier, "setting") == "screening":
        facts["setting"] = earlier["setting"]
    if value_of(facts, "lobe") is None and value_of(earlier, "lobe"):
        facts["lobe"] = earlier["lobe"]
    return facts


def _size_after(earlier: Facts, change: object) -> Facts:
    """The size of a nodule that a report describes without measuring it."""
    if change in ("larger", "smaller"):
        low, high = ends_of(earlier["long_axis_mm"]) or (1, 30)
        size = between(low, max(high, 30)) if change == "larger" else between(min(low, 1), high)
        return {"long_axis_mm": size, "mean_diameter_mm": size}
    return {
        name: fact if fact.value is None else assumed(fact.value, *fact.sources, note=_AS_BEFORE)
        for name, fact in _only(earlier, {*SIZE, "volume_only"}).items()
    }


def _quoted(finding: Finding, facts: Facts, scans: list[Scan]) -> Scan | None:
    """The earlier scan that a description itself compares with, unless we have it."""
    if facts.keys().isdisjoint(_COMPARING):
        return None
    sizes = {name: facts[f"prior_{name}"] for name in SIZE if f"prior_{name}" in facts}
    days = number_of(facts, "days_since_prior")
    if days and not sizes and value_of(facts, "reported_change") == "unchanged":
        sizes = _only(facts, {*SIZE, "volume_only"})  # "unchanged since May 2020"
    sizes |= diameters(sizes)
    if not is_sized(sizes):
        return None
    at = finding.at - dt.timedelta(days=days) if finding.at and days else None
    if any(at is None or (scan.at and abs(scan.at - at) <= _SAME_SCAN) for scan in scans):
        return None
    return Scan(at, _only(facts, APPEARANCE) | sizes)
