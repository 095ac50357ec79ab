"""The British Thoracic Society's guideline of 2015, with its correction."""

from msgspec.structs import replace

from scoring.case import Case
from scoring.guidelines.advice import (
    INVASIVE,
    Advice,
    Guideline,
    benign,
    doubles_fast,
    finished,
    followed_for,
    had_pet,
    has_grown,
    like_a_lymph_node,
    next_ct,
    nothing,
    pet_negative,
    solid_part_has_grown,
    volume_has_grown,
    work_up,
)

LOW_RISK, HIGH_RISK = 0.10, 0.70


def advise(case: Case) -> Advice:
    if sign := benign(case):
        return nothing(f"{sign}: discharge")
    return _solid(case) if case["composition"] == "solid" else _subsolid(case)


def _under(case: Case, size_mm: float, volume_mm3: float) -> bool:
    """Volumetry is preferred, so a volume wins."""
    volume = case.get("volume_mm3")
    return bool(case["long_axis_mm"] < size_mm if volume is None else volume < volume_mm3)


def _solid(case: Case) -> Advice:
    if case["solid_part_appeared"]:
        return work_up(case, "Subsolid nodule that has become solid: work-up")
    if _under(case, 5, 80):
        return _below_threshold(case)
    if growing := _growing(case):
        return growing
    if like_a_lymph_node(case, case["long_axis_mm"]):
        return finished(case, "Typical perifissural or subpleural nodule: discharge")
    watched = _surveillance(case)
    if watched.actions == ("none",) or _under(case, 8, 300):
        return watched
    if had_pet(case):
        return _after_pet(case, watched)
    if followed_for(case, 12):  # with earlier imaging, growth decides and not Brock
        return watched
    if case["brock"] is not None and case["brock"] < LOW_RISK:
        return replace(watched, rule=f"Brock under 10%. {watched.rule}")
    why = "Brock does not apply" if case["brock"] is None else "Brock 10% or more"
    if followed_for(case, 3):  # ours: a few stable months do not close the way to PET
        return Advice(("ct", "pet-ct"), f"{watched.rule}. {why}: or PET/CT", watched.months)
    return Advice(("pet-ct",), f"Solid, 8 mm or 300 mm³ and up, {why}: PET/CT")


def _below_threshold(case: Case) -> Advice:
    size = "Solid, under 5 mm or 80 mm³"
    if case["new"]:
        return Advice(("ct",), f"{size}, but new: CT within 12 months", (3, 12))
    if has_grown(case) or doubles_fast(case):
        return Advice(("ct",), f"{size}, but growing: CT at 3 months", (3, 3))
    if case["cancer_history"]:
        rule = f"{size}, with a past or active cancer: consider follow-up"
        return next_ct(case, rule, optional=((12, 12),))
    return nothing(f"{size}: discharge")


def _growing(case: Case) -> Advice | None:
    if case["volume_growth_percent"] is None:
        return work_up(case, "Clear growth, 2 mm or more: work-up") if has_grown(case) else None
    if doubles_fast(case):
        return work_up(case, "Volume doubling time of 400 days or less: work-up")
    return None


def _surveillance(case: Case) -> Advice:
    if not followed_for(case, 12):
        if case.get("volume_mm3") is None and case["long_axis_mm"] < 6:
            return next_ct(case, "Solid, 5 to under 6 mm: CT at 12 months", (12, 12))
        return next_ct(case, "Solid nodule: CT at 3 and 12 months", (3, 3), (12, 12))
    if case["volume_growth_percent"] is None:
        return next_ct(case, "Stable by diameter only: CT at 24 months", (24, 24))
    if not volume_has_grown(case):
        if has_grown(case):  # ours: one of the two measurements is wrong
            return Advice(("ct",), "Stable by volume, but 2 mm larger: CT at 3 months", (3, 3))
        return nothing("Volume changed by under 25% in a year: discharge")
    if case["doubling_time_days"] <= 600:
        rule = "Volume doubling time of 400 to 600 days: yearly CT or biopsy, by preference"
        return Advice(("ct", "biopsy"), rule, (12, 12))
    rule = "Volume doubling time above 600 days: consider discharge or more CT"
    return Advice(("optional-ct",), rule, (12, 12))


def _after_pet(case: Case, watched: Advice) -> Advice:
    herder = case["herder"]
    if herder is None and not pet_negative(case):
        return Advice(INVASIVE, "Uptake on PET, and Herder does not apply: biopsy")
    if herder is None or herder < LOW_RISK:
        why = "Negative PET" if herder is None else "Herder under 10%"
        return replace(watched, rule=f"{why}. {watched.rule}")
    if herder > HIGH_RISK:
        return Advice(("resection",), "Herder above 70%: resection, or other treatment if unfit")
    rule = "Herder 10–70%: image-guided biopsy; excision or CT surveillance are alternatives"
    return Advice((*INVASIVE, "ct"), rule, watched.months)


def _subsolid(case: Case) -> Advice:
    part_solid = case["composition"] == "part-solid"
    more_solid = part_solid and solid_part_has_grown(case)
    if case["long_axis_mm"] < 5:
        if more_solid or has_grown(case):  # ours, as for a solid nodule
            return Advice(("ct",), "Subsolid, under 5 mm, but growing: CT at 3 months", (3, 3))
        return nothing("Subsolid, under 5 mm: no follow-up")
    if more_solid:
        return Advice(("resection",), "Solid part that is new or growing: favour resection")
    if has_grown(case):
        if part_solid:
            return Advice(INVASIVE, "Part-solid nodule grown by 2 mm or more: biopsy or resection")
        rule = "Ground-glass grown by 2 mm or more: CT within 6 months, or consider treatment"
        return Advice(("ct", "resection"), rule, (0, 6))
    if not followed_for(case, 3):
        return next_ct(case, "Subsolid, 5 mm or more: thin-section CT at 3 months", (3, 3))
    rule = "Unchanged subsolid nodule: CT at 1, 2 and 4 years"
    watched = next_ct(case, rule, (12, 12), (24, 24), (48, 48))
    if watched.months and (case["brock"] is None or case["brock"] >= LOW_RISK):
        rule = "Unchanged subsolid nodule, Brock not under 10%: discuss CT, biopsy or resection"
        return Advice(("ct", *INVASIVE), rule, watched.months)
    return watched


BTS = Guideline(
    "bts-2015",
    "BTS 2015",
    "2",
    "Callister et al., Thorax 2015;70 Suppl 2:ii1, and its correction, 70:1188",
    advise,
    (LOW_RISK, HIGH_RISK),
)
