"""The units in which a number may be typed, in its cell or its column's name."""

import unicodedata

from mappings.terminology import factor
from scoring.vocabulary import INPUTS

# The measure in the terminology's table of units, by a fact's unit or else its name.
_MEASURES = {
    "mm": "mm",
    "mm³": "mm3",
    "years": "years",
    "months": "years",
    "days": "years",
    "pack_years": "pack-years",
    "suv_max": "suv",
}


def scale_of(name: str, unit: str) -> float | None:
    """What turns `unit` into the fact's own unit, or None if it is no unit of that fact."""
    own = INPUTS[name].unit
    measure = _MEASURES.get(own or name, "")
    scale = factor(measure, unicodedata.normalize("NFKC", unit))
    return scale and scale / (factor(measure, own) or 1)
