from scoring.case import Case
from scoring.models.model import Model, Term, by_value, if_ever_smoked, if_present, per_unit
from scoring.models.population import no_size, not_solitary, size_outside

SMALLEST_MM, LARGEST_MM = 8, 40
HISTOLOGY_ABOVE = 0.65
_GROWTH = "growth_mm_per_3_months"


def _without_growth(case: Case) -> str | None:
    if _GROWTH in case.facts:
        return None
    return "Growth is left out: there is no earlier CT from six or more weeks back"


LIONS_PREY = Model(
    id="lions-prey",
    name="LIONS PREY",
    version="1",
    citation="LIONS PREY: A New Logistic Scoring System for the Prediction of Malignant "
    "Pulmonary Nodules, Table 2",
    population="386 tumour-board patients at one centre with a solitary nodule of up to 40 mm; "
    "62% malignant. Not validated elsewhere.",
    intercept=-6.964,
    terms=(
        per_unit("age", 0.028),
        if_ever_smoked(2.163),
        per_unit("pack_years", 0.017),
        if_present("cancer_history", 0.726),
        per_unit("long_axis_mm", 0.046),
        if_present("spiculated", 0.818),
        by_value("composition", {"solid": 1.141}),
        Term("Growth in three months", (_GROWTH,), lambda case: 0.556 * (case[_GROWTH] or 0)),
    ),
    needs=(no_size,),
    excludes=(size_outside("long_axis_mm", 0, LARGEST_MM),),
    caveats=(_without_growth, not_solitary, size_outside("long_axis_mm", SMALLEST_MM, LARGEST_MM)),
    thresholds=((HISTOLOGY_ABOVE, "obtain histology"), (0.80, "offer resection")),
)
