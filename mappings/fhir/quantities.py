"""Numbers in Observations, converted to our units."""

import re

from mappings.fhir.resources import Answer, Observation, Quantity
from mappings.terminology import factor
from scoring.facts import Fact, Source, between, recorded, unknown
from scoring.vocabulary import INPUTS, ImplausibleValueError, check

# Oracle Health sends numbers as strings: "20", "20.0 Years".
_WRITTEN = re.compile(r"\s*([<>]=?)?\s*(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})\s*([^\d]{0,30}3?)")
# A strict bound excludes its own value. Sizes and pack-years are recorded to a tenth at best.
STEP = 0.1


def quantity_of(answer: Observation | Answer) -> Quantity | None:
    if answer.value_quantity and answer.value_quantity.value is not None:
        return answer.value_quantity
    if answer.value_integer is not None:
        return Quantity(value=answer.value_integer)
    if written := _WRITTEN.fullmatch(answer.value_string[:80]):
        return Quantity(value=float(written[2]), comparator=written[1] or "", unit=written[3])
    return None


def convert(quantity: Quantity | None, measure: str) -> float | None:
    """The value in the measure's own unit; None without one, or in a unit that is not of it."""
    if quantity is None or quantity.value is None:
        return None
    for unit in (quantity.code or quantity.unit, quantity.unit or quantity.code):
        if scale := factor(measure, unit):
            return round(quantity.value * scale, 6)
    return None


def read_number(
    answer: Observation | Answer, name: str, measure: str, source: Source
) -> Fact | None:
    """The fact `name`, or None if the answer has no value. Raises ImplausibleValueError."""
    quantity = quantity_of(answer)
    if quantity and not quantity.comparator:
        return recorded(_end(quantity, name, measure), source)
    if quantity:
        low = None if quantity.comparator.startswith("<") else quantity
        high = None if quantity.comparator.startswith(">") else quantity
    elif answer.value_range and (answer.value_range.low or answer.value_range.high):
        low, high = answer.value_range.low, answer.value_range.high
    elif answer.value_string:
        raise ImplausibleValueError(f"{name}: is not a number")
    else:
        return unknown(source, note="recorded as not known") if answer.data_absent_reason else None
    spec = INPUTS[name]
    least = _end(low, name, measure) if low else spec.limits[0]
    most = _end(high, name, measure) if high else float(spec.probes[-1])
    if not high and least >= most:
        most = spec.limits[1]
    if least > most:
        raise ImplausibleValueError(f"{name}: its range is empty")
    return between(least, most, source)


def _end(quantity: Quantity, name: str, measure: str) -> float:
    value = convert(quantity, measure)
    if value is None:
        unit = (quantity.code or quantity.unit)[:20]
        cause = f"the unit {unit!r} cannot be converted to {measure}" if unit else "has no unit"
        raise ImplausibleValueError(f"{name}: {cause}")
    value = round(value + {"<": -STEP, ">": STEP}.get(quantity.comparator, 0), 6)
    checked = check(name, value)
    return checked if isinstance(checked, int) else value
