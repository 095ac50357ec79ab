"""The papers that score the CT itself. Each leaves out a part, so none can be computed as printed.

Here is what they do give: whom they are for, and their odds ratios.
"""

from msgspec import Struct

from scoring.case import Case
from scoring.models.model import Check, Model
from scoring.models.population import (
    benign_calcification,
    no_size,
    not_solitary,
    recent_cancer,
    size_outside,
    subsolid,
    where,
)


def _lacking(part: str) -> tuple[Check, ...]:
    reason = f"No probability: its paper does not give {part}, and this site has not fitted it"
    return (lambda case: reason, no_size)


def _slices_over(most_mm: float) -> Check:
    """Texture changes with the thickness of the slices, whatever they are resampled to."""
    sentence = f"Not derived on slices over {most_mm:g} mm"
    return lambda case: sentence if round(case.get("slice_mm", 0), 2) > most_mm else None


def _not_screened(case: Case) -> str | None:
    return None if case.get("setting") == "screening" else "Its paper studied screening CT"


GEOSPATIAL = Model(
    id="geospatial",
    name="Geospatial Test",
    version="unfitted",
    citation="A simple assessment of lung nodule location for reduction in unnecessary invasive "
    "procedures",
    population="3,483 screening participants with a single solid nodule of 4 to 20 mm; 9% "
    "malignant.",
    intercept=0,
    terms=(),
    needs=_lacking("the intercept or the unit of its distances"),
    excludes=(size_outside("long_axis_mm", 4, 20), subsolid, benign_calcification),
    caveats=(not_solitary, _not_screened),
)

# That paper's size is the mean of the two axes.
_OF_THE_NOMOGRAM = (size_outside("mean_diameter_mm", 5, 20), subsolid, recent_cancer)
_NOMOGRAM_PAPER = (
    "Computed tomography-based radiomic nomogram for predicting the risk of indeterminate small "
    "(5–20 mm) solid pulmonary nodules"
)
_NOMOGRAM_PATIENTS = "413 patients with a solid nodule of 5 to 20 mm and histology; 51% malignant."

NOMOGRAM_CLINICAL = Model(
    id="nomogram-clinical",
    name="Nomogram's clinical model",
    version="unfitted",
    citation=_NOMOGRAM_PAPER,
    population=_NOMOGRAM_PATIENTS,
    intercept=0,
    terms=(),
    needs=_lacking("the intercept or how sex is coded"),
    excludes=_OF_THE_NOMOGRAM,
    caveats=(not_solitary,),
)

NOMOGRAM = Model(
    id="nomogram",
    name="Radiomic nomogram",
    version="unfitted",
    citation=_NOMOGRAM_PAPER,
    population=_NOMOGRAM_PATIENTS,
    intercept=0,
    terms=(),
    needs=_lacking("the intercept or the forest behind its Rad-score"),
    excludes=(*_OF_THE_NOMOGRAM, _slices_over(1.25)),
    caveats=(not_solitary,),
)

LIBRA = Model(
    id="libra",
    name="LIBRA",
    version="unfitted",
    citation="Radiomics machine learning models for lung cancer early diagnosis in heterogenous "
    "multicentre chest CT data: LIBRA study results",
    population="1,026 patients at seven hospitals with an indeterminate nodule of 5 to 30 mm that "
    "screening did not find; 45% malignant.",
    intercept=0,
    terms=(),
    needs=_lacking("the intercept or the principal components"),
    excludes=(size_outside("long_axis_mm", 5, 30), benign_calcification, _slices_over(2.5)),
    caveats=(where("setting", "screening", "Its paper left out nodules found by screening"),),
)

UNFITTED = {model.id: model for model in (GEOSPATIAL, NOMOGRAM_CLINICAL, NOMOGRAM, LIBRA)}


class OddsRatio(Struct, frozen=True):
    """As printed, with its 95% interval. `fact` is ours for its term."""

    label: str
    ratio: float
    low: float
    high: float
    fact: str


ODDS_RATIOS = {
    # Results, "Model construction"
    "geospatial": (
        OddsRatio("Each mm of diameter", 1.16, 1.13, 1.19, "long_axis_mm"),
        OddsRatio("Each scaled mm higher", 1.02, 1.01, 1.02, "carina_height_mm"),
        OddsRatio("Each scaled mm from the carina", 0.96, 0.95, 0.97, "carina_radial_mm"),
    ),
    # Results, "Clinical feature analysis"
    "nomogram-clinical": (
        OddsRatio("Sex (the paper does not say which)", 0.46, 0.27, 0.81, "sex"),
        OddsRatio("Each year of age", 1.04, 1.01, 1.07, "age"),
        OddsRatio("Morphology", 2.07, 1.23, 3.49, "irregular"),
        OddsRatio("Pleural indentation", 3.16, 1.86, 5.39, "pleural_indentation"),
        OddsRatio("Emphysema", 2.63, 1.07, 6.48, "emphysema"),
        OddsRatio("Enhancement above 15 HU", 2.11, 1.25, 3.57, "enhancing"),
    ),
    # Results, "Establishment and verification of the nomogram"
    "nomogram": (
        OddsRatio("Sex (the paper does not say which)", 0.23, 0.10, 0.49, "sex"),
        OddsRatio("Each year of age", 1.05, 1.02, 1.09, "age"),
        OddsRatio("Pleural indentation", 2.42, 1.20, 4.87, "pleural_indentation"),
    ),
    # Table 3. Those of its components mean nothing without their loadings.
    "libra": (
        OddsRatio("Contrast", 1.66, 1.25, 2.20, "contrast"),
        OddsRatio("Solid density", 0.87, 0.44, 1.75, "composition"),
        OddsRatio("Sub-solid density", 1.94, 1.01, 3.72, "composition"),
    ),
}
