"""Follows each nodule from exam to exam."""

import datetime as dt
from collections.abc import Container

from msgspec import Struct
from msgspec.structs import replace

from scoring.chart import Finding
from scoring.completion import diameters
from scoring.exams import Exam, looks
from scoring.facts import Facts, assumed, between, ends_of, number_of, value_of
from scoring.matching import Look, match
from scoring.vocabulary import APPEARANCE, SIZE

_AS_BEFORE = "As last measured"
_PET = ("suv_max", "fdg_uptake")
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


def track(exams: list[Exam]) -> list[Nodule]:
    """An exam that is silent about a nodule leaves it as it was."""
    nodules: list[Nodule] = []
    for exam in exams:
        present = [it for it in nodules if not value_of(it.latest.facts, "resolved")]
        known = [Look.of(it.latest.facts, _tracking(it)) for it in present]
        matches = match(known, looks(exam.findings), one_exam=False) if present else {}
        before = [it.scans for it in present]
        for j, finding in enumerate(exam.findings):
            found = matches.get(j)
            if found and found.earlier is not None:
                nodule = present[found.earlier]
            elif value_of(finding.facts, "resolved"):
                continue
            else:
                nodule = Nodule(finding.id, [], [], Scan(None, {}), exam)
                nodules.append(nodule)
            if found and found.rivals:
                if value_of(finding.facts, "resolved"):
                    continue  # we cannot tell which one has gone
                nodule.scans = _blend([before[i] for i in found.rivals], not found.maybe_new)
                nodule.latest = Scan(None, _only(nodule.latest.facts, {"setting"}))
            _add(nodule, finding, exam)
    return nodules


def _tracking(nodule: Nodule) -> list[str]:
    return [identifier for finding in nodule.findings for identifier in finding.tracking]


def _only(facts: Facts, names: Container[str]) -> Facts:
    return {name: fact for name, fact in facts.items() if name in names}


def is_sized(facts: Facts) -> bool:
    return ends_of(facts.get("long_axis_mm")) is not None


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
            sources = [source for scan in scans for source in scan.facts[name].sources]
            facts[name] = between(min(ends), max(ends), *sources, note="One of several nodules")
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
        facts |= _size_after(before.facts, change)
        measured = change is not None
    else:
        measured = is_sized(facts) or "airway" in facts or "cyst" in facts
    nodule.latest, nodule.exam = Scan(finding.at, facts, finding), exam
    if measured:
        nodule.scans = [*nodule.scans, nodule.latest]


def _carried(earlier: Facts, stated: Facts) -> Facts:
    carried = _only(earlier, APPEARANCE)
    if any(name in stated for name in _PET):
        carried = _only(carried, APPEARANCE.keys() - _PET)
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
    sizes = {name: facts[f"prior_{name}"] for name in SIZE if f"prior_{name}" in facts}
    sizes |= diameters(sizes)
    if not is_sized(sizes):
        return None
    days = number_of(facts, "days_since_prior")
    at = finding.at - dt.timedelta(days=days) if finding.at and days else None
    if any(at is None or (scan.at and abs(scan.at - at) <= _SAME_SCAN) for scan in scans):
        return None
    return Scan(at, _only(facts, APPEARANCE) | sizes)
