"""One cell, as people type it, read as a fact or a date."""

import datetime as dt
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache

from msgspec.structs import astuple

from mappings.fhir.quantities import STEP
from mappings.reports.dates import dates_in
from mappings.tables.columns import Column
from mappings.tables.errors import RowError
from mappings.tables.marks import has_two_readings
from mappings.tables.spellings import SPELLINGS, squeezed
from mappings.tables.units import scale_of
from scoring.facts import Fact, Source, Value, between, recorded, unknown
from scoring.vocabulary import INPUTS, ImplausibleValueError, check

_LONGEST_CELL = 60
_YEARS = range(1900, 2200)
_FLAGS = dict.fromkeys(SPELLINGS["yes"], True) | dict.fromkeys(SPELLINGS["no"], False)
_CHOICES = {
    name: {
        squeezed(word): choice
        for choice in spec.choices
        for word in (choice, *SPELLINGS["choices"].get(name, {}).get(choice, ()))
    }
    for name, spec in INPUTS.items()
}
# In groups of three, whose mark cannot be the decimal one as well; or plain.
_GROUPED = r"\d{1,3}(?:[ ,.'’]\d{3})+(?:(?<!\.\d{3})\.\d+|(?<!,\d{3}),\d+)?"  # noqa: RUF001
_DIGITS = rf"(?:{_GROUPED}|\d+(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d{{1,3}})?"
_NUMBER = re.compile(rf"[+-]?{_DIGITS}")
_AMOUNT = re.compile(
    rf"(?P<sign>[<>]=?|[≤≥+])? ?(?P<first>{_DIGITS})(?: ?(?:-|–|to) ?(?P<last>{_DIGITS}))?"
    r" ?(?P<unit>[a-z][a-z /-]*[3³]?)?"
)
_QUALIFIED = re.compile(r"[^\w\s-]|^-")  # "solid?" is not "solid"
_TWO_READINGS = "may have a thousands or a decimal mark; drop the one, or add a 0 to the other"
_BLANKS = {"", *SPELLINGS["unknown"], *SPELLINGS["missing"]}


def allowed(name: str) -> str:
    """What a fact can hold, in words."""
    spec = INPUTS[name]
    if spec.kind == "flag":
        return "yes or no"
    if spec.kind == "choice":
        return f"one of {', '.join(spec.choices)}"
    low, high = spec.limits
    kind = "whole number" if spec.kind == "count" else "number"
    return f"a {kind} from {low:,} to {high:,} {spec.unit}".strip()


def text_of(cell: object) -> str:
    """A workbook holds the identifier 1001 as 1001.0."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell).strip()


def typed(cell: object) -> str:
    return "null" if cell is None else " ".join(text_of(cell).lower().split())


def read_fact(column: Column, cell: object, source: Source) -> Fact | None:
    """None is silence."""
    # A column repeats few values, so each is parsed once.
    read = _remembered if isinstance(cell, Value) and len(str(cell)) <= _LONGEST_CELL else _fact
    fact = read(column, cell)
    return fact and Fact(fact.value, fact.state, (source,), fact.within)


def _fact(column: Column, cell: object) -> Fact | None:
    name, spec, text = column.name, INPUTS[column.name], typed(cell)
    if not text:
        return None
    if text in SPELLINGS["unknown"]:
        # An unknown uptake would say that a PET was done, and so take PET out of the advice.
        return None if name in ("suv_max", "fdg_uptake") else unknown()
    if text in SPELLINGS["missing"]:
        # It must not become the usual value, nor suggest a PET or an earlier scan.
        return None if spec.usual is None else unknown()
    with suppress(ImplausibleValueError):  # its message quotes the value, which a service must not
        if fact := _stated(column, cell, text):
            return fact
    raise RowError(f"{name}: must be {allowed(name)}", cell)


_remembered = lru_cache(maxsize=8192, typed=True)(_fact)


def _stated(column: Column, cell: object, text: str) -> Fact | None:
    name, kind = column.name, INPUTS[column.name].kind
    if not isinstance(cell, Value) or len(text) > _LONGEST_CELL:
        return None
    text = text.removesuffix(".")
    if kind == "flag":
        return recorded(check(name, _FLAGS.get(text, text)))
    if kind == "choice":
        word = text if _QUALIFIED.search(text) else squeezed(text)
        return recorded(check(name, _CHOICES[name].get(word, text)))
    if isinstance(cell, str):
        return _amount(column, text)
    return None if isinstance(cell, bool) else recorded(_checked(name, cell, column.scale))


def _checked(name: str, number: float, scale: float = 1) -> float:
    value = check(name, number if scale == 1 else round(number * scale, 6))
    return value if isinstance(value, int) else float(value)


def _amount(column: Column, text: str) -> Fact | None:
    """A number, a bound ("<6") or a range ("6-8"), with or without a unit."""
    name, spec = column.name, INPUTS[column.name]
    match = _AMOUNT.fullmatch(text)
    if not match or (match["sign"] and match["last"]):
        return None
    scale = scale_of(name, match["unit"]) if match["unit"] else column.scale
    if scale is None:
        return None
    sign = match["sign"] or ""
    step = {"<": -1, ">": 1}.get(sign, 0) * (1 if spec.kind == "count" else STEP)
    most = spec.limits[1] / scale
    low, high = (
        _checked(name, _number(name, digits, column.mark, most), scale)
        for digits in (match["first"], match["last"] or match["first"])
    )
    if step:
        low = high = _checked(name, round(low + step, 6))
    if sign in ("<", "<=", "≤"):
        low = spec.limits[0]
    elif sign in (">", ">=", "≥"):
        plausible = float(spec.probes[-1]) if spec.probes else 0
        high = plausible if low < plausible else spec.limits[1]
    return between(low, high) if low <= high else None


def _number(name: str, digits: str, mark: str, most: float = math.inf) -> float:
    """1.234 is not in doubt where 1234 would be more than `most`."""
    if has_two_readings(digits.lstrip("+"), mark) and int(re.sub("[.,]", "", digits)) <= most:
        raise RowError(f"{name}: {_TWO_READINGS}", digits)
    with suppress(ValueError):  # most are plain, and a table of radiomics has a million
        return float(digits)
    marks = re.findall("[.,]", digits)
    decimal = marks[-1] if marks and marks.count(marks[-1]) == 1 else "#"
    return float(re.sub(rf"[^\de+\-{decimal}]", "", digits).replace(decimal, "."))


def read_flag(name: str, cell: object, words: Mapping[str, bool] = _FLAGS) -> bool | None:
    """Yes or no, in a column that is not a fact. `words` are accepted besides the usual ones."""
    if _is_blank(cell):
        return None
    text = typed(cell).removesuffix(".")
    flag = words.get(text, _FLAGS.get(text.replace(",", ".")))
    if flag is None:
        raise RowError(f"{name}: must be yes or no", cell)
    return flag


def read_number(name: str, cell: object, mark: str = ".") -> float:
    """Any finite number, in a column that is not a fact. Yes is 1, no is 0, and no value is NaN."""
    if isinstance(cell, float) and math.isfinite(cell):
        return cell
    text = typed(cell).replace("−", "-")
    if text in _BLANKS:
        return math.nan
    if text in _FLAGS:
        return float(_FLAGS[text])
    if _NUMBER.fullmatch(text) and math.isfinite(number := _number(name, text, mark)):
        return number
    raise RowError(f"{name}: must be a number", cell)


def read_label(cell: object) -> str:
    return "" if _is_blank(cell) else text_of(cell)


def _is_blank(cell: object) -> bool:
    """Whether it is empty, or says that there is no value."""
    return typed(cell) in _BLANKS


def read_date(name: str, cell: object) -> dt.date | None:
    """01/02/2026 is refused, since it is two dates."""
    text = typed(cell)
    if not text or text in SPELLINGS["missing"]:
        return None
    try:
        days = {dt.datetime.fromisoformat(text.upper()).date()}
    except ValueError:
        days = {
            day for it in dates_in(text[:_LONGEST_CELL]) for span in it for day in astuple(span)
        }
    if len(days) != 1 or min(days).year not in _YEARS:
        raise RowError(f"{name}: must be one certain day; write it as YYYY-MM-DD", cell)
    day: dt.date = days.pop()
    return day
