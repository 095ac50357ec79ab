"""The four columns of the paper's Table 2."""

from scoring.case import Case
from scoring.facts import ends_of
from scoring.models.model import Model, Term, by_value, if_present, per_unit
from scoring.models.population import (
    age_outside,
    benign_calcification,
    earlier_lung_cancer,
    no_size,
    size_outside,
    where,
)

MANY_NODULES = 10  # ours


def _size(weight: float) -> Term:
    # The constant centres size on 4 mm, so nothing more is subtracted.
    return Term(
        "Long axis",
        ("long_axis_mm",),
        lambda case: weight * ((case["long_axis_mm"] / 10) ** -0.5 - 1.58113883),
    )


def _upper_lobe(weight: float) -> Term:
    # The paper is silent on the lingula. Counting it with its lobe is our convention.
    return by_value("lobe", dict.fromkeys(("RUL", "LUL", "lingula"), weight))


def _many_nodules(case: Case) -> str | None:
    count = ends_of(case.facts.get("nodule_count"))
    if not count or count[1] <= MANY_NODULES:
        return None
    return (
        f"Every further nodule lowers this risk, without limit: above {MANY_NODULES} nodules "
        "it may be far too low (our caution, not the paper's)"
    )


def _brock(model_id: str, name: str, column: str, intercept: float, *terms: Term) -> Model:
    counts = any("nodule_count" in term.inputs for term in terms)
    return Model(
        id=model_id,
        name=name,
        version="1",
        citation=f"McWilliams et al., NEJM 2013;369:910, Table 2, model {column}",
        population="Ever-smokers aged 50 to 75 at their first screening CT, with no earlier lung "
        "cancer; cancer in 5.5% of those with nodules.",
        intercept=intercept,
        terms=terms,
        needs=(no_size,),
        excludes=(size_outside("long_axis_mm", 1, 30), earlier_lung_cancer, benign_calcification),
        caveats=(
            where("smoking", "never", "Derived on ever-smokers"),
            age_outside(50, 75),
            where("adenopathy", True, "Not meant for patients with adenopathy"),
            where("perifissural", True, "No perifissural nodule in its sample was malignant"),
            *([_many_nodules] if counts else []),
        ),
    )


BROCK = _brock(
    "brock", "Brock", "2b", -6.7892,
    per_unit("age", 0.0287, centre=62),
    by_value("sex", {"female": 0.6011}),
    if_present("family_lung_cancer", 0.2961),
    if_present("emphysema", 0.2953),
    _size(-5.3854),
    by_value("composition", {"ground-glass": -0.1276, "part-solid": 0.3770}),
    _upper_lobe(0.6581),
    per_unit("nodule_count", -0.0824, centre=4),
    if_present("spiculated", 0.7729),
)  # fmt: skip
BROCK_NO_SPICULATION = _brock(
    "brock-no-spiculation", "Brock without spiculation", "2a", -6.8071,
    per_unit("age", 0.0321, centre=62),
    by_value("sex", {"female": 0.5635}),
    if_present("family_lung_cancer", 0.3013),
    if_present("emphysema", 0.3462),
    _size(-5.6693),
    by_value("composition", {"ground-glass": -0.3005, "part-solid": 0.3395}),
    _upper_lobe(0.7116),
    per_unit("nodule_count", -0.0803, centre=4),
)  # fmt: skip
BROCK_PARSIMONIOUS = _brock(
    "brock-parsimonious", "Brock, parsimonious", "1a", -6.5929,
    by_value("sex", {"female": 0.5806}),
    _size(-5.8616),
    _upper_lobe(0.6439),
)  # fmt: skip
BROCK_PARSIMONIOUS_SPICULATION = _brock(
    "brock-parsimonious-spiculation", "Brock, parsimonious with spiculation", "1b", -6.6144,
    by_value("sex", {"female": 0.6467}),
    _size(-5.5537),
    _upper_lobe(0.6009),
    if_present("spiculated", 0.9309),
)  # fmt: skip
