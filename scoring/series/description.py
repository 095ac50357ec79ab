"""Everything that is known of a nodule now, as one flat set of facts."""

from scoring.case import Case, explore
from scoring.completion import complete_nodule
from scoring.facts import Fact, Facts, recorded, unknown, value_of
from scoring.guidelines import lung_rads
from scoring.series.growth import growth_facts
from scoring.series.tracking import Nodule, Scan
from scoring.vocabulary import CATEGORIES, SIZE

_PRIOR_SIZES = {f"prior_{name}" for name in SIZE}


def describe(nodule: Nodule, *, with_category: bool) -> Facts:
    """`with_category` adds the Lung-RADS category that the earlier scans add up to."""
    facts = _at(nodule.latest, nodule.scans)
    if with_category and "prior_category" not in facts:
        category = None
        for count in range(1, len(nodule.scans)):
            category = _category(nodule.scans[:count], category)
        if category:
            facts["prior_category"] = category
    return facts


def _at(scan: Scan, scans: list[Scan]) -> Facts:
    facts = complete_nodule(scan.facts, fully_read=not scan.finding or scan.finding.complete)
    if not scans:
        return facts
    if value_of(scans[-1].facts, "new"):  # a later PET that gives no size leaves it new
        facts["new"] = scans[-1].facts["new"]
    if len(scans) > 1:  # the series replaces what the description itself said of an earlier size
        facts = {name: fact for name, fact in facts.items() if name not in _PRIOR_SIZES}
    return facts | growth_facts(scans)


def _category(scans: list[Scan], prior: Fact | None) -> Fact | None:
    """That of the last of these scans: the radiologist's if there is one, or else ours."""
    if value_of(scans[-1].facts, "reported_category"):
        return scans[-1].facts["reported_category"]
    facts = ({"prior_category": prior} if prior else {}) | _at(scans[-1], scans)
    verdicts = explore(lung_rads.classify, Case.of(facts), [])
    found = sorted({category for category, _ in verdicts if category}, key=CATEGORIES.index)
    note = "Derived from the earlier scans"
    if len(found) > 1:
        return unknown(within=tuple(found), note=note)
    return recorded(found[0], note=note) if found else None
