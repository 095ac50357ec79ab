from msgspec.structs import replace

from scoring.case import Case
from scoring.models.mayo import MAYO
from scoring.models.model import Model, Term, by_value
from scoring.models.population import no_size, recent_cancer

_MAYO_WEIGHT = 3.691  # of a fraction, as the paper's nomogram shows


def uptake_from_suv(suv_max: float) -> str:
    """A later proxy for the visual scale (Mourato et al., Radiol Bras 2020;53:1)."""
    return "faint" if suv_max <= 2.5 else "moderate" if suv_max <= 10 else "intense"


def _no_pet(case: Case) -> str | None:
    return None if "fdg_uptake" in case.facts else "No PET/CT"


def _by_suv(case: Case) -> str | None:
    derived = case.facts["fdg_uptake"].state == "assumed"
    return "Uptake is taken from SUVmax bands, not from the visual scale" if derived else None


def _over_mayos_range(case: Case, unknown: list[str]) -> list[float]:
    mayo = MAYO.score(case, even_if_excluded=True)
    unknown += mayo.unknown
    return [_MAYO_WEIGHT * end for end in (mayo.low, mayo.high) if end is not None]


HERDER = Model(
    id="herder",
    name="Herder",
    version="1",
    citation="Herder et al., Chest 2005;128:2490",
    population="106 patients sent for PET with a solitary nodule of up to 30 mm and no cancer in "
    "five years; 57% malignant.",
    intercept=-4.739,
    terms=(
        Term(
            "Mayo probability",
            tuple(name for term in MAYO.terms for name in term.inputs),
            lambda case: _MAYO_WEIGHT * MAYO.probability(case),
            _over_mayos_range,
        ),
        by_value("fdg_uptake", {"faint": 2.322, "moderate": 4.617, "intense": 4.771}),
    ),
    needs=(_no_pet, no_size),
    excludes=MAYO.excludes,
    caveats=(_by_suv, *MAYO.caveats),
)

# The BTS calculator enters any extrathoracic cancer as yes, where the paper excludes a recent one.
HERDER_ANY_CANCER = replace(
    HERDER,
    version="1-any-cancer",
    excludes=tuple(check for check in HERDER.excludes if check is not recent_cancer),
    caveats=(
        *HERDER.caveats,
        lambda case: recent_cancer(case) and "A recent cancer is entered as the BTS does",
    ),
)
