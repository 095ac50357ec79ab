"""Fills in what sources leave unsaid: by inference, by assumption, or as unknown."""

from scoring.case import possibilities
from scoring.chart import Topic
from scoring.facts import Fact, Facts, Value, assumed, between, ends_of, recorded, unknown, value_of
from scoring.guidelines.advice import NEGATIVE_UPTAKE
from scoring.history import ACTIVE_YEARS
from scoring.measures import exact, sphere_diameter_mm
from scoring.models.herder import uptake_from_suv
from scoring.vocabulary import NODULE, PATIENT, Spec

_CANCER = ("cancer_history", "cancer_extrathoracic", "cancer_lung", "cancer_active")
_OF_CANCER = (*_CANCER, "lung_metastases")
_FACTS_OF_TOPIC: dict[Topic, tuple[str, ...]] = {
    "conditions": (
        *_OF_CANCER, "emphysema", "fibrosis", "carcinogen_exposure", "immunocompromised",
    ),
    "family": ("family_lung_cancer", "family_cancer"),
}  # fmt: skip
_UNREAD = unknown(note="Its source could not be read completely")


def _silence(specs: dict[str, Spec]) -> Facts:
    return {
        name: unknown() if spec.usual is None else assumed(spec.usual)
        for name, spec in specs.items()
        if spec.needed or spec.usual is not None
    }


_SILENT_PATIENT = _silence(PATIENT)
_SILENT_NODULE = _silence(NODULE) | {"long_axis_mm": unknown(), "mean_diameter_mm": unknown()}
_UNREAD_NODULE = dict.fromkeys(_SILENT_NODULE.keys() - {"setting"}, _UNREAD)


def complete_patient(stated: Facts, unread: tuple[Topic, ...] = ()) -> Facts:
    facts = dict(stated)
    if "smoking" in unread and value_of(facts, "smoking") == "never":
        facts["smoking"] = _UNREAD  # a smoker's record may be among those that we missed
    _infer_smoking(facts)
    _infer_cancer(facts)
    if value_of(facts, "family_lung_cancer"):
        facts["family_cancer"] = facts["family_lung_cancer"]
    missed = {name: _UNREAD for topic in unread for name in _FACTS_OF_TOPIC.get(topic, ())}
    return _SILENT_PATIENT | missed | facts


def _follows(value: Value, fact: Fact, note: str | None = None) -> Fact:
    return recorded(value, *fact.sources, note=note)


def _infer_smoking(facts: Facts) -> None:
    if value_of(facts, "smoking") in (None, "never"):
        for name, status in (("years_since_quit", "former"), ("pack_years", "ever")):
            ends = ends_of(facts.get(name))
            if ends and ends[0] > 0:
                note = f"Follows from {PATIENT[name].label.lower()}"
                facts["smoking"] = _follows(status, facts[name], note)
                break
    now = value_of(facts, "smoking")
    if now == "never":
        facts["pack_years"] = _follows(0, facts["smoking"])
    if now in ("never", "current"):
        facts["years_since_quit"] = _follows(0, facts["smoking"])


def _infer_cancer(facts: Facts) -> None:
    signs = [facts[name] for name in _OF_CANCER if name in facts and facts[name].value]
    years = facts.get("years_since_cancer")
    if years and years.value:  # a zero may be a table's "none"
        signs.append(years)
    if not signs:
        history = facts.get("cancer_history")
        if history and history.value is None:
            facts.setdefault("cancer_extrathoracic", history)
        return
    if value_of(facts, "cancer_history") is False:
        facts["cancer_history"] = unknown(*signs[0].sources, note="Its sources contradict")
    elif not value_of(facts, "cancer_history"):
        facts["cancer_history"] = _follows(True, signs[0])
    if not value_of(facts, "cancer_lung"):
        facts.setdefault("cancer_extrathoracic", unknown(note="The cancer's site is not stated"))
    facts["cancer_active"] = _active(facts, years)
    facts.setdefault("years_since_cancer", unknown())


def _active(facts: Facts, years: Fact | None) -> Fact:
    stated = facts.get("cancer_active")
    if stated and stated.value:
        return stated
    if value_of(facts, "lung_metastases"):
        return _follows(True, facts["lung_metastases"])
    ends = ends_of(years)
    if years and ends and ends[1] < ACTIVE_YEARS:
        if stated and stated.value is False:
            return unknown(*years.sources, note="Called inactive, but under five years old")
        return _follows(True, years, "Diagnosed within five years")
    if years and ends and ends[0] >= ACTIVE_YEARS:
        return _follows(False, years, "Diagnosed five or more years before")
    return stated or unknown(note="The date of the diagnosis is not known")


def complete_nodule(stated: Facts, *, fully_read: bool = True) -> Facts:
    facts = stated | diameters(stated)
    solid_mm, whole_mm = ends_of(facts.get("solid_part_mm")), ends_of(facts.get("long_axis_mm"))
    if solid_mm and value_of(facts, "composition") in (None, "ground-glass"):
        all_solid = whole_mm and solid_mm[0] >= whole_mm[1]
        composition = "solid" if all_solid else "part-solid" if solid_mm[1] else "ground-glass"
        facts["composition"] = _follows(composition, facts["solid_part_mm"])
    facts |= uptake(facts)
    facts = (_SILENT_NODULE if fully_read else _SILENT_NODULE | _UNREAD_NODULE) | facts
    if facts["composition"].value in ("part-solid", None) and not solid_mm:
        most = whole_mm[1] if whole_mm else None
        facts["solid_part_mm"] = unknown(within=(min(1, most), most) if most else ())
    return facts


def uptake(facts: Facts) -> Facts:
    """The uptake by SUVmax bands, where the visual one is not stated."""
    suv_max, visual = facts.get("suv_max"), facts.get("fdg_uptake")
    if suv_max is None or (visual and visual.value):
        return {}
    values = possibilities("suv_max", suv_max) if suv_max.value is None else (suv_max.value,)
    bands = {uptake_from_suv(float(value)) for value in values}
    if len(bands) == 1:
        return {"fdg_uptake": assumed(bands.pop(), *suv_max.sources, note="From the SUVmax")}
    if visual and visual.within:
        return {}
    return {"fdg_uptake": unknown(*suv_max.sources, within=tuple(sorted(bands)))}


def is_avid(facts: Facts) -> bool:
    """Whether a PET is known to have shown more than faint uptake."""
    fact = (facts | uptake(facts)).get("fdg_uptake")
    grades = () if fact is None else (fact.value,) if fact.value else fact.within
    return bool(grades) and not any(grade in NEGATIVE_UPTAKE for grade in grades)


def diameters(facts: Facts) -> Facts:
    """The long axis and the mean diameter, from whichever sizes are stated."""
    long_axis, mean = _bounded(facts.get("long_axis_mm")), _bounded(facts.get("mean_diameter_mm"))
    if long_axis and mean:
        return {}
    short_axis, volume = facts.get("short_axis_mm"), facts.get("volume_mm3")
    if long_axis and short_axis and long_axis.value and short_axis.value:
        size = exact((float(long_axis.value) + float(short_axis.value)) / 2)
        return {"mean_diameter_mm": _follows(size, long_axis, "Mean of the two axes")}
    if long_axis:
        return {"mean_diameter_mm": _standing_in(long_axis, "The only size given")}
    if mean:
        return {"long_axis_mm": _standing_in(mean, "The only size given")}
    if volume and (ends := ends_of(volume)):
        low, high = (round(sphere_diameter_mm(end), 2) for end in ends)
        sphere = _standing_in(between(low, high, *volume.sources), "A sphere of that volume")
        only = _follows(True, volume)
        return {"long_axis_mm": sphere, "mean_diameter_mm": sphere, "volume_only": only}
    return {}


def _bounded(size: Fact | None) -> Fact | None:
    return size if ends_of(size) else None


def _standing_in(size: Fact, note: str) -> Fact:
    return size if size.value is None else assumed(size.value, *size.sources, note=note)
