"""What a guideline says of one case, and the notions that the three guidelines share."""

from collections.abc import Callable

from msgspec import Struct

from scoring.case import Case
from scoring.measures import DAYS_PER_MONTH, round_half_up

Window = tuple[int, int]

INVASIVE = ("biopsy", "resection")
UNREQUIRED = ("none", "optional-ct", "screening-ct")
NEGATIVE_UPTAKE = ("absent", "faint")
GROWTH_MM = 2
SIGNIFICANT_VOLUME_PERCENT = 25
FAST_DOUBLING_DAYS = 400
MASS_ABOVE_MM = 30
# Ours: a scan up to a month early counts as the one that was scheduled.
EARLY_MONTHS = 1
_WEIGHT = {"specialist": 1, "mdt": 1, "pet-ct": 2, "biopsy": 3, "resection": 4}


class Advice(Struct, frozen=True):
    """`actions` has the preferred step first. Without `covered`, the guideline has no rule."""

    actions: tuple[str, ...]
    rule: str
    months: Window | None = None
    category: str | None = None
    covered: bool = True

    @property
    def urgency(self) -> int:
        """Orders advice: nothing, a later CT, an earlier CT, work-up by how far it goes."""
        first = self.actions[0]
        if first in UNREQUIRED:
            return UNREQUIRED.index(first) * 10
        if first == "ct":
            return 200 - (self.months[1] if self.months else 0)
        return 300 + max(_WEIGHT.get(action, 0) for action in self.actions)

    @property
    def required_step(self) -> tuple[tuple[str, ...], Window | None]:
        """What two pieces of advice must differ in for a question to be worth asking."""
        return ((), None) if self.actions[0] in UNREQUIRED else (self.actions, self.months)


class Guideline(Struct, frozen=True):
    """Change `version` with any rule in it."""

    id: str
    name: str
    version: str
    citation: str
    advise: Callable[[Case], Advice]
    thresholds: tuple[float, ...] = ()


def nothing(rule: str) -> Advice:
    return Advice(("none",), rule)


def had_pet(case: Case) -> bool:
    return "fdg_uptake" in case.facts


def pet_negative(case: Case) -> bool:
    return case["fdg_uptake"] in NEGATIVE_UPTAKE


def work_up(case: Case, rule: str) -> Advice:
    return Advice(INVASIVE if had_pet(case) else ("pet-ct", *INVASIVE), rule)


def benign(case: Case) -> str | None:
    """The sign that makes a nodule benign under every guideline."""
    if case["proven_benign"]:
        return "Proven benign"
    if case["fat"]:
        return "Fat in the nodule"
    return "Benign pattern of calcification" if case["calcification"] == "benign" else None


def like_a_lymph_node(case: Case, size_mm: float) -> bool:
    return bool(size_mm < 10 and case["perifissural"] and not case["spiculated"])


def amount(case: Case, name: str) -> float:
    """Growth, or time followed. With no earlier scan there is none; an unknown still raises."""
    return float(case[name] or 0)


def has_grown(case: Case) -> bool:
    return amount(case, "growth_mm") >= GROWTH_MM


def solid_part_has_grown(case: Case) -> bool:
    return bool(case["solid_part_appeared"] or amount(case, "solid_growth_mm") >= GROWTH_MM)


def volume_has_grown(case: Case) -> bool:
    return amount(case, "volume_growth_percent") >= SIGNIFICANT_VOLUME_PERCENT


def doubles_fast(case: Case) -> bool:
    return volume_has_grown(case) and case["doubling_time_days"] <= FAST_DOUBLING_DAYS


def may_be_growing(case: Case) -> bool:
    """Ours: signs of growth that fall short of 2 mm, but forbid calling a nodule stable."""
    return volume_has_grown(case) or case["reported_change"] == "larger"


def stable_for_two_years(case: Case) -> bool:
    if amount(case, "days_followed") < 730:
        return False
    return not (has_grown(case) or solid_part_has_grown(case) or may_be_growing(case))


def finished(case: Case, rule: str) -> Advice:
    """The end of follow-up, unless the nodule may be growing."""
    if may_be_growing(case):
        return Advice(("ct",), "Larger, though by under 2 mm: another CT at 12 months", (12, 12))
    return nothing(rule)


def months_followed(case: Case) -> float:
    return amount(case, "days_followed") / DAYS_PER_MONTH


def followed_for(case: Case, months: int) -> bool:
    return months_followed(case) >= months - EARLY_MONTHS


def next_ct(case: Case, rule: str, *needed: Window, optional: tuple[Window, ...] = ()) -> Advice:
    """The first CT of a schedule that is still to come.

    Windows are in months from the first scan, and the advice counts from the latest.
    The `optional` ones follow, and are those that the guideline only says to consider.
    """
    elapsed = months_followed(case)
    for start, end in (*needed, *optional):
        if not followed_for(case, start):
            months = int(round_half_up(start - elapsed)), int(round_half_up(end - elapsed))
            if (start, end) in needed:
                return Advice(("ct",), rule, months)
            if may_be_growing(case):  # ours
                return Advice(("ct",), f"{rule}. It is larger, so that CT is needed", months)
            return Advice(("optional-ct",), rule, months)
    return finished(case, f"{rule}. The series is complete, without growth")
