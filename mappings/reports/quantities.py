"""Numbers as radiologists write them: sizes, volumes, intervals and dates."""

import re
from functools import lru_cache
from typing import Any, Self

from msgspec import Struct

_NUMBER = r"(?:\d{1,6}+(?:\.\d{1,3}+|,\d(?=\s?(?:[mc]m|x|×)))?|\.\d{1,2}+)"
_GAP = r"[\s-]{0,3}+"
_LENGTH = r"(?:[mc]ms?|(?:milli|centi)met(?:er|re)s?)(?![a-wyz])"
_VOLUME = (
    r"(?:[mc]m\s?\^?[3³](?!\d|[.:/]\d)|cubic\s(?:[mc]m|(?:milli|centi)met(?:er|re)s?)|(?:ml|cc)\b)"
)
_PERIOD = r"(?:months?|mos?|mths?|years?|yrs?|weeks?|wks?|days)\b"
_TIMES = r"\s{0,3}(?:x|×|\*|by)\s{0,3}"
_TO = r"\s{0,3}(?:-|–|—|to|-\sto)\s{0,3}"
_SIDE = rf"{_NUMBER}(?:{_GAP}{_LENGTH})?"
# An axis can be named between the numbers: "12 mm (AP) x 9 mm (TR)".
_AXIS = r"(?:\s\(?(?:ap|tr|tv|cc|si|ml|transverse|craniocaudal|anteroposterior)\)?)?"
_DATE = r"\d{1,4}[/.-]\d{1,2}[/.-]\d{2,4}(?!\d|\s?[mc]m)"

QUANTITY = "(?=[.0-9])(?:{})".format(
    "|".join((
        _DATE,
        r"\d{1,4}+:\d{1,4}+(?!\.\d|\s?[mc]m)",  # series and image
        rf"(?:\d{{1,3}},\d{{3}}|{_NUMBER}){_GAP}{_VOLUME}",
        rf"{_NUMBER}(?:{_TO}{_NUMBER})?{_GAP}{_PERIOD}",
        rf"{_SIDE}(?:{_AXIS}{_TIMES}{_SIDE}){{1,2}}(?:(?<=\d){_AXIS}\s{_LENGTH})?",
        rf"{_SIDE}{_TO}{_NUMBER}{_GAP}{_LENGTH}(?!{_TIMES}\d)",
        rf"{_SIDE}%?",
    ))
)  # fmt: skip

_PARTS = re.compile(rf"({_NUMBER}){_GAP}(mm|cm|milli|centi)?")
_KIND = re.compile(
    rf"(?P<date>{_DATE}|(?:19|20)\d\d$)|(?P<label>.*[:%])|(?P<volume>.*{_VOLUME})"
    rf"|(?P<months>.*{_PERIOD})|(?P<number>{_NUMBER}$)|(?P<size>)",
    re.DOTALL,
)
_CROSS = re.compile(_TIMES)
_AXIS_NAME = re.compile(_AXIS.removesuffix("?") + r"(?![a-wyz])")
_MONTHS_IN = {"m": 1, "y": 12, "w": 12 / 52, "d": 12 / 365}


class Size(Struct, frozen=True, gc=False):
    """Dimensions in millimetres as written, or the two ends of a range. Empty without a unit."""

    mm: tuple[float, ...]
    is_range: bool = False
    scale: int = 1  # millimetres in the unit that was written

    @classmethod
    def of(cls, text: str) -> Self:
        """A number without a unit takes the next one's: "1.2 x 0.8 cm"."""
        sizes: list[float] = []
        scale = 0
        for number, unit in reversed(_PARTS.findall(text)):
            if unit:
                scale = 10 if unit[0] == "c" else 1
            if not scale:
                return cls(())
            sizes.insert(0, round(_float(number) * scale, 2))
        return cls(tuple(sizes), len(sizes) == 2 and not _CROSS.search(text), scale)


@lru_cache(maxsize=2048)  # reports share their sizes
def quantity_of(text: str) -> tuple[str, Any]:
    """The kind and the value of a match of `QUANTITY`."""
    if _CROSS.search(text):
        text = _AXIS_NAME.sub("", text)
    match = _KIND.match(text)
    kind = (match and match.lastgroup) or "label"
    if kind == "size":
        return kind, Size.of(text)
    if kind == "number":
        return kind, _float(text)
    if kind == "volume":
        number = _PARTS.findall(re.sub(r",(?=\d{3})", "", text))[0][0]
        return kind, round(_float(number) * (1 if "mm" in text or "milli" in text else 1000), 2)
    if kind == "months":
        unit = re.findall("[a-z]+", text)[-1][0]
        ends = [round(_float(number) * _MONTHS_IN[unit], 1) for number, _ in _PARTS.findall(text)]
        return kind, (min(ends), max(ends))
    return kind, text


def _float(number: str) -> float:
    return float(number.replace(",", "."))
