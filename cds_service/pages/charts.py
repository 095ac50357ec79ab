"""Where the marks of each chart go. Across is in percent of the width, and down is in pixels."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from scoring.assessment import Measurement, NoduleAssessment, Score
from scoring.guidelines import GUIDELINES
from scoring.models import about

_TOP, _FLOOR = 26, 126
_LEFT, _RIGHT = 14, 88
# Two labels nearer than this would overlap on a phone.
_LABEL_WIDTH = 24


class Bar(NamedTuple):
    """A term of a model, drawn from `zero`. It is certain as far as `sure`, and may reach `far`."""

    label: str
    inputs: tuple[str, ...]
    low: float
    high: float
    zero: float
    sure: tuple[float, float]
    far: tuple[float, float]


class Point(NamedTuple):
    scan: Measurement
    x: float
    y: float
    labelled: bool


def thresholds(nodule: NoduleAssessment, model: str) -> tuple[float, ...]:
    """The guideline's for the headline, and its paper's for a model beside it."""
    if model == nodule.headline:
        return GUIDELINES[nodule.recommendation.guideline].thresholds
    return tuple(limit for limit, _ in about(model, nodule.scores[model]).thresholds)


def bands(limits: Sequence[float]) -> list[tuple[float, float]]:
    """The start and the width of each stretch of a scale."""
    return [(100 * start, 100 * (end - start)) for start, end in pairwise((0, *limits, 1))]


def bars(score: Score) -> list[Bar]:
    """The terms that add anything, the largest first. Each stretch is a start and a width."""
    terms = [it for it in score.contributions if it.low or it.high]
    terms.sort(key=lambda it: -max(abs(it.low), abs(it.high)))
    least = min([0, *(it.low for it in terms)])
    span = max([0, *(it.high for it in terms)]) - least or 1

    def stretch(start: float, end: float) -> tuple[float, float]:
        return round(100 * (start - least) / span, 1), round(100 * (end - start) / span, 1)

    return [
        Bar(
            it.label,
            it.inputs,
            it.low,
            it.high,
            stretch(0, 0)[0],
            stretch(min(it.high, 0), max(it.low, 0)),
            stretch(min(it.low, 0), max(it.high, 0)),
        )
        for it in terms
    ]


def points(series: Sequence[Measurement]) -> list[Point]:
    """Size from zero, against time to scale. Empty without two measured days."""
    known = [(it, it.date, it.long_axis_mm) for it in series if it.date and it.long_axis_mm]
    if not known or not (days := (known[-1][1] - known[0][1]).days):
        return []
    largest = max(size for _, _, size in known)
    placed, free_below = [], math.inf
    for scan, date, size in reversed(known):
        x = round(_LEFT + (_RIGHT - _LEFT) * (date - known[0][1]).days / days, 1)
        placed.append(Point(scan, x, _FLOOR - (_FLOOR - _TOP) * size / largest, x <= free_below))
        free_below = x - _LABEL_WIDTH if x <= free_below else free_below
    return placed[::-1]


def people(score: Score) -> tuple[int, int]:
    """Of 100, how many at least and at most. Never all of them, which no model can mean."""
    least, most = (min(round(100 * (end or 0)), 99) for end in (score.low, score.high))
    return least, most
