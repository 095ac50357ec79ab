from scoring.case import Case
from scoring.models.model import Model, Term, per_unit
from scoring.models.population import no_size, not_solitary, size_outside, subsolid, where


def _smoking(case: Case) -> float:
    """One term for two weights, since only a smoker can have quit."""
    if case["smoking"] == "never":
        return 0.0
    years_since_quit: float = 0 if case["smoking"] == "current" else case["years_since_quit"]
    return 2.061 - 0.567 * years_since_quit / 10


VA = Model(
    id="va",
    name="VA",
    version="1",
    citation="Gould et al., Chest 2007;131:383",
    population="375 veterans, nearly all men, with a solitary nodule of 7 to 30 mm; 54% malignant.",
    intercept=-8.404,
    terms=(
        Term("Smoking", ("smoking", "years_since_quit"), _smoking),
        per_unit("age", 0.779 / 10),
        per_unit("long_axis_mm", 0.112),
    ),
    needs=(no_size,),
    excludes=(size_outside("long_axis_mm", 7, 30),),
    caveats=(where("sex", "female", "Derived almost only on men"), subsolid, not_solitary),
)
