"""Gives each measured mask to the nodule that it shows, or to none."""

from collections import Counter
from collections.abc import Sequence

from scoring.chart import Finding, Measured, Problem
from scoring.facts import ends_of
from scoring.series.matching import lobes_of, size_of
from scoring.series.tracking import Nodule
from scoring.vocabulary import MASK_SIZE

# Ours: how far a mask's long axis may be from the radiologist's. The larger of the two holds.
WITHIN_MM, WITHIN_SHARE = 3, 0.3
_NONE_FITS = "Image measurements are not used: they fit no nodule described on that scan"
_IN_DOUBT = "Image measurements are not used: it is not certain which nodule they are of"


def join(
    masks: Sequence[Measured], nodules: Sequence[Nodule], as_read: Sequence[Finding]
) -> tuple[dict[str, Measured], list[Problem]]:
    """By nodule, the mask on its latest CT; and why any mask belongs to no nodule.

    `as_read` are the findings before they were merged, which still tell a group from one nodule.
    """
    described = [finding for nodule in nodules for finding in nodule.findings]
    groups = {it.id for it in as_read if _is_group(it, described)}
    scans = [[it for it in described if _same_scan(mask, it)] for mask in masks]
    tracked = [
        [it for it in scan if {*mask.tracking} & {*it.tracking}]
        for mask, scan in zip(masks, scans, strict=True)
    ]
    taken = {it.id for found in tracked for it in found}
    fitting = [
        sure or [it for it in scan if it.id not in taken and _may_show(mask, it, groups)]
        for mask, scan, sure in zip(masks, scans, tracked, strict=True)
    ]
    claims = Counter(it.id for found in fitting for it in found)

    by_finding, problems = {}, []
    for mask, found in zip(masks, fitting, strict=True):
        alone = len(found) == 1 and claims[found[0].id] == 1
        if alone and (found[0].id in taken or _can_be_checked(mask, found[0], groups)):
            by_finding[found[0].id] = mask
        else:
            reference = mask.source.reference if mask.source else ""
            problems.append(Problem(reference, _IN_DOUBT if found else _NONE_FITS, refused=False))
    latest = {it.id: it.scans[-1].finding if it.scans else it.latest.finding for it in nodules}
    joined = {name: by_finding[it.id] for name, it in latest.items() if it and it.id in by_finding}
    return joined, problems


def _is_group(finding: Finding, described: list[Finding]) -> bool:
    """A count in a report's text is of one entry's nodules; any other is of the whole scan."""
    listed = 1 if finding.origin == "text" else sum(it.exam == finding.exam for it in described)
    return (ends_of(finding.facts.get("nodule_count")) or (1, 1))[1] > max(listed, 1)


def _same_scan(mask: Measured, finding: Finding) -> bool:
    if finding.origin == "mention":  # its date is that of a problem list
        return False
    day = mask.source.date if mask.source else None
    return mask.exam == finding.exam or (finding.at is not None and finding.at.date() == day)


def _may_show(mask: Measured, finding: Finding, groups: set[str]) -> bool:
    if mask.tracking and any(map(_is_uid, finding.tracking)):
        return False  # two UIDs that differ are two nodules
    if mask.lobes and lobes_of(finding.facts).isdisjoint(mask.lobes):
        return False
    size, measured_mm = size_of(finding.facts), mask.values.get(MASK_SIZE)
    if size is None or measured_mm is None:
        return True
    slack = max(WITHIN_MM, WITHIN_SHARE * size[1])
    least = 0 if finding.id in groups else size[0] - slack  # a group is sized by its largest
    return least <= measured_mm <= size[1] + slack


def _can_be_checked(mask: Measured, finding: Finding, groups: set[str]) -> bool:
    """To be the only one that could fit is not enough: the sizes must have been compared."""
    sized = size_of(finding.facts) is not None and MASK_SIZE in mask.values
    return sized and finding.id not in groups


def _is_uid(tracking: str) -> bool:
    return "." in tracking and tracking.replace(".", "").isdigit()
