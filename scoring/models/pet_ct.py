from scoring.case import Case
from scoring.models.model import Model, by_value, if_present, per_unit
from scoring.models.population import age_outside, no_size, not_solitary, size_outside, where


def _no_suv(case: Case) -> str | None:
    if "suv_max" in case.facts:
        return None
    return "The PET/CT gives no SUVmax" if "fdg_uptake" in case.facts else "No PET/CT"


PET_CT = Model(
    id="pet-ct",
    name="PET/CT model",
    version="1",
    citation="A model of malignant risk prediction for solitary pulmonary nodules on 18F-FDG "
    "PET/CT: Building and estimating, Table 2",
    population="362 patients with a solitary nodule of 5 to 30 mm on PET/CT and no earlier "
    "cancer; 80% malignant.",
    intercept=-5.583,
    terms=(
        per_unit("age", 0.039),
        per_unit("suv_max", 0.477),
        per_unit("long_axis_mm", 0.139),
        if_present("lobulated", 1.537),
        by_value("calcification", {"benign": -1.532, "other": -1.532}),
        if_present("vacuole", 1.113),
    ),
    needs=(_no_suv, no_size),
    excludes=(
        size_outside("long_axis_mm", 5, 30),
        where("cancer_history", True, "Excludes patients with an earlier cancer"),
    ),
    caveats=(not_solitary, age_outside(22, 88)),
)
