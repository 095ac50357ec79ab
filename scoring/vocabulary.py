"""Every fact that we know of: its name in columns, JSON and the API, and what silence means."""

from typing import Literal

from msgspec import Struct

from scoring.facts import Value

ACTIONS = (
    "none", "optional-ct", "ct", "screening-ct", "pet-ct", "biopsy", "resection", "mdt",
    "specialist",
)  # fmt: skip
CATEGORIES = ("0", "1", "2", "3", "4A", "4B", "4X")
LOBES = ("RUL", "RML", "RLL", "LUL", "lingula", "LLL")
# Why a clinician may close a nodule's follow-up.
CLOSURES = {
    "benign": "the nodule is benign",
    "cancer": "a cancer was diagnosed",
    "elsewhere": "it is followed elsewhere",
    "declined": "the patient declines",
    "unfit": "it would not change treatment",
    "other": "for another reason",
}


class ImplausibleValueError(ValueError):
    """A value that its fact cannot take. The message starts with the fact's name."""


class Spec(Struct, frozen=True):
    """What one fact can hold.

    When a source is silent, a fact with a `usual` value is assumed to have it, a `needed` fact is
    unknown, and any other is simply absent (there was no PET).

    A number outside `limits` is refused. `probes` are the values that an unknown is tried at; for
    a number, the first and the last are the plausible bounds behind a score's low and high.
    """

    label: str
    kind: Literal["flag", "choice", "number", "count"]
    usual: Value | None = None
    needed: bool = False
    choices: tuple[str, ...] = ()
    unit: str = ""
    limits: tuple[float, float] = (0, 0)
    probes: tuple[Value, ...] = ()


def _flag(label: str, usual: bool | None = False) -> Spec:
    return Spec(label, "flag", usual, probes=(False, True))


def _choice(label: str, *choices: str, usual: str | None = None, needed: bool = False) -> Spec:
    return Spec(label, "choice", usual, needed, choices, probes=choices)


def _number(
    label: str, unit: str, low: float, high: float, *probes: float, needed: bool = False
) -> Spec:
    return Spec(label, "number", None, needed, unit=unit, limits=(low, high), probes=probes)


def _diameter(label: str) -> Spec:
    # One probe in each size band of the three guidelines.
    return _number(label, "mm", 0.5, 200, 1, 4.5, 5.2, 7, 8, 12, 20, 30)


def _volume(label: str) -> Spec:
    return _number(label, "mm³", 0.1, 4_200_000, 1, 50, 90, 200, 280, 1000, 14_000)


def _solid_part(label: str) -> Spec:
    return _number(label, "mm", 0, 200, 1, 5, 7, 8, 9, 30)


PATIENT: dict[str, Spec] = {
    "age": _number("Age", "years", 0, 120, 18, 100, needed=True),
    "sex": _choice("Sex", "female", "male", needed=True),
    "smoking": _choice("Smoking", "never", "former", "current", "ever", needed=True),
    "pack_years": _number("Pack-years", "", 0, 400, 0, 100, needed=True),
    "years_since_quit": _number("Time since quitting", "years", 0, 100, 0, 50, needed=True),
    "cancer_history": _flag("Earlier cancer"),
    "cancer_extrathoracic": _flag("Earlier cancer outside the chest"),
    "cancer_lung": _flag("Earlier lung cancer"),
    "cancer_active": _flag("Active cancer"),
    "years_since_cancer": _number("Time since the cancer diagnosis", "years", 0, 120, 0, 120),
    "lung_metastases": _flag("Known lung metastases"),
    "family_lung_cancer": _flag("Lung cancer in the family"),
    "family_cancer": _flag("Cancer in the family"),
    "emphysema": _flag("Emphysema"),
    "fibrosis": _flag("Pulmonary fibrosis"),
    "carcinogen_exposure": _flag("Asbestos, radon or uranium exposure"),
    "immunocompromised": _flag("Immunocompromised"),
    "specialist_care": _flag("In oncology or transplant care", None),
    "deceased": _flag("Deceased", None),
}

# What the nodule is like. A later exam that is silent on one of these leaves it standing.
APPEARANCE: dict[str, Spec] = {
    "setting": _choice("Setting", "incidental", "screening", usual="incidental"),
    "composition": _choice("Composition", "solid", "part-solid", "ground-glass", usual="solid"),
    "lobe": _choice("Lobe", *LOBES, needed=True),
    "spiculated": _flag("Spiculation"),
    "lobulated": _flag("Lobulation"),
    "clear_border": _flag("Clear border"),
    "calcification": _choice("Calcification", "none", "benign", "other", usual="none"),
    "fat": _flag("Fat in the nodule", None),
    "vacuole": _flag("Vacuole"),
    "pleural_indentation": _flag("Pleural indentation"),
    "irregular": _flag("Irregular shape", None),
    "enhancing": _flag("Enhancement above 15 HU", None),
    "perifissural": _flag("Typical perifissural shape"),
    "airway": _choice("Airway nodule", "subsegmental", "segmental"),
    "cyst": _choice("Cyst", "thin-walled", "thick-walled", "multilocular"),
    "proven_benign": _flag("Proven benign", None),
    "suv_max": _number("SUVmax", "", 0, 100, 0, 2.5, 10, 20),
    "fdg_uptake": _choice("FDG uptake", "absent", "faint", "moderate", "intense"),
}

SIZE: dict[str, Spec] = {
    "long_axis_mm": _diameter("Long axis"),
    "short_axis_mm": _diameter("Short axis"),
    "mean_diameter_mm": _diameter("Mean diameter"),
    "volume_mm3": _volume("Volume"),
    "solid_part_mm": _solid_part("Solid part"),
}

# What holds for one exam only.
EXAM: dict[str, Spec] = {
    "nodule_count": Spec("Nodule count", "count", 1, limits=(1, 200), probes=(1, 10)),
    "solitary": _flag("Solitary", None),
    "multiple": _flag("Several nodules of this kind", None),
    "adenopathy": _flag("Hilar or mediastinal adenopathy", None),
    "partial_scan": _flag("Seen on a scan of part of the chest", None),
    "significant_finding": _flag("Significant other finding", None),
    "reported_category": _choice("Radiologist's Lung-RADS category", *CATEGORIES),
    "reported_action": _choice("Radiologist's advice", *ACTIONS),
    "reported_months": _number("Radiologist's CT interval", "months", 0, 60),
}

CHANGE: dict[str, Spec] = {
    "new": _flag("New", None),
    "resolved": _flag("Resolved", None),
    "reported_change": _choice("Reported change", "unchanged", "larger", "smaller"),
    "cyst_growth": _choice("Growing part of the cyst", "cystic", "wall", "locules"),
    "prior_long_axis_mm": _diameter("Earlier long axis"),
    "prior_short_axis_mm": _diameter("Earlier short axis"),
    "prior_mean_diameter_mm": _diameter("Earlier mean diameter"),
    "prior_solid_part_mm": _solid_part("Earlier solid part"),
    "prior_volume_mm3": _volume("Earlier volume"),
    "prior_category": _choice("Earlier Lung-RADS category", *CATEGORIES),
    "days_since_prior": _number("Time since the earlier CT", "days", 0.5, 20_000),
}

# Computed from the others or set by a correction, and never taken from a source.
DERIVED: dict[str, Spec] = {
    "volume_only": _flag("Measured by volume alone", None),
    "closed": _choice("Closed by a clinician", *CLOSURES),
    "outdated": _flag("Last scan is out of date", None),
    "days_followed": _number("Time since the first CT", "days", 0, 1e6),
    "growth_mm": _number("Largest growth from any earlier CT", "mm", 0, 200, 0, 1.6, 2, 10),
    "growth_mm_in_year": _number("Growth within a year", "mm", 0, 200, 0, 1.6, 10),
    "growth_mm_per_3_months": _number("Growth in three months", "mm", 0, 500, 0, 10),
    "growth_mm_behind_rate": _number("Change behind that rate", "mm", 0, 200, 0, 10),
    "solid_growth_mm": _number("Growth of the solid part", "mm", 0, 200, 0, 1.6, 2, 10),
    "solid_part_appeared": _flag("Solid part has appeared", None),
    "volume_growth_percent": _number("Growth in volume", "%", 0, 1e9, 0, 25),
    "doubling_time_days": _number("Volume doubling time", "days", 0, 1e9, 100, 500, 1000),
}

# What `measure` gives. Distances are from the carina, and "scaled" ones are divided by the cube
# root of the lung volume in litres.
MASK_SIZE = "measured_long_axis_mm"
MEASURED: dict[str, Spec] = {
    MASK_SIZE: _number("Long axis of the mask", "mm", 0, 1000),
    "measured_short_axis_mm": _number("Short axis of the mask", "mm", 0, 1000),
    "measured_mean_diameter_mm": _number("Mean diameter of the mask", "mm", 0, 1000),
    "measured_volume_mm3": _number("Volume of the mask", "mm³", 0, 1e8),
    "measured_solid_part_mm": _number("Solid part of the mask", "mm", 0, 1000),
    "measured_solid_volume_mm3": _number("Solid volume of the mask", "mm³", 0, 1e8),
    "slice_mm": _number("Slice thickness", "mm", 0, 50),
    "lung_volume_l": _number("Lung volume", "L", 0.1, 20),
    "carina_left_mm": _number("Distance left of the carina", "mm", -500, 500),
    "carina_posterior_mm": _number("Distance behind the carina", "mm", -500, 500),
    "carina_height_mm": _number("Height above the carina", "mm", -500, 500),
    "carina_radial_mm": _number("Distance from the carina", "mm", 0, 500),
    "scaled_height": _number("Height, scaled to the lungs", "mm/∛L", -500, 500),
    "scaled_radial": _number("Distance, scaled to the lungs", "mm/∛L", 0, 500),
}

# What a site's model files make of the measurements.
FITTED: dict[str, Spec] = {
    "contrast": _flag("Intravenous contrast", None),
    "rad_score": _number("Rad-score", "", 0, 1),
    "libra_radiomics": _number("Radiomic components", "log-odds", -1e9, 1e9),
    "libra_centre": _number("Centre", "log-odds", -1e9, 1e9),
}

# The probabilities that guidelines act on, with a probe in each of their bands.
RISKS: dict[str, Spec] = {
    name: _number("Probability of malignancy", "", 0, 1, 0, 0.07, 0.2, 0.5, 0.67, 1)
    for name in ("risk", "brock", "herder")
}

NODULE = APPEARANCE | SIZE | EXAM | CHANGE
INPUTS = PATIENT | NODULE
SPECS = INPUTS | DERIVED | MEASURED | FITTED | RISKS


def check(name: str, value: Value) -> Value:
    """Return the value if the fact can take it."""
    spec = INPUTS[name]
    if spec.kind == "flag":
        if isinstance(value, bool):
            return value
        raise ImplausibleValueError(f"{name}: must be yes or no")
    if spec.kind == "choice":
        if value in spec.choices:
            return value
        raise ImplausibleValueError(f"{name}: must be one of {', '.join(spec.choices)}")
    if isinstance(value, bool | str):
        raise ImplausibleValueError(f"{name}: must be a number")
    low, high = spec.limits
    if not low <= value <= high:
        allowed = f"{low:,} to {high:,} {spec.unit}".strip()
        raise ImplausibleValueError(f"{name}: {value} is implausible (allowed: {allowed})")
    if value == int(value):
        return int(value)  # so that 21 and 21.0 are one value, in a digest too
    if spec.kind == "count":
        raise ImplausibleValueError(f"{name}: must be a whole number")
    return value


def check_sizes(sizes: dict[str, float]) -> None:
    """Refuse one nodule's sizes where they contradict each other."""
    for prefix in ("", "prior_"):
        long_axis = sizes.get(f"{prefix}long_axis_mm")
        whole = long_axis or sizes.get(f"{prefix}mean_diameter_mm")
        for part, most in (
            ("short_axis_mm", long_axis),
            ("mean_diameter_mm", long_axis),
            ("solid_part_mm", whole),
        ):
            size = sizes.get(prefix + part)
            if size and most and size > most:
                raise ImplausibleValueError(
                    f"{prefix}{part}: {size:g} mm is more than the nodule's {most:g} mm"
                )
