"""Draws a nomogram."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cds_service.cohort.fitting.cohort import label_of
from scoring.fitting.calibration import logit
from scoring.fitting.nomogram import MOST_POINTS, Points
from scoring.vocabulary import SPECS

Marks = list[tuple[float, str]]  # a place on the top line's scale, and its label

# The roundest first, since a label is left out where it would touch an earlier one.
_RISKS = (0.5, 0.1, 0.9, 0.01, 0.99, 0.3, 0.7, 0.05, 0.95, 0.2, 0.8, 0.4, 0.6)
_LABEL_WIDTH = 5
_INK = "#1c2733"


def draw_nomogram(points: Points) -> Figure:
    lines = [("Points", [(it, f"{it:g}") for it in _round_values(0, MOST_POINTS, 10)])]
    lines += [_term(points, name) for name in points.ranges]
    shrink = MOST_POINTS / points.most
    totals = [(it * shrink, f"{it:g}") for it in _round_values(0, points.most, 10)]
    places = points.total_at(logit(np.array(_RISKS))) * shrink
    risks = [(it, f"{risk:.0%}") for it, risk in zip(places, _RISKS, strict=True)]
    lines += [("Total points", totals), ("Risk", [it for it in risks if 0 <= it[0] <= MOST_POINTS])]

    figure = Figure(figsize=(9, 0.62 * len(lines)))
    axes = figure.add_axes((0.24, 0, 0.74, 1))
    axes.set(xlim=(-3, MOST_POINTS + 3), ylim=(len(lines) - 0.4, -0.6))
    axes.set_axis_off()
    for row, (title, marks) in enumerate(lines):
        whole = row == 0 or row >= len(lines) - 2
        _line(axes, row, title, marks, whole=whole)
    return figure


def _term(points: Points, term: str) -> tuple[str, Marks]:
    name, _, choice = term.partition("=")
    spec = SPECS[name]
    if spec.kind in ("flag", "choice"):
        other = " or ".join(it for it in spec.choices if it != choice) or "no"
        return spec.label, [(points.of(term, 0), other), (points.of(term, 1), choice or "yes")]
    values = _round_values(*points.ranges[term], 10)
    ends_first = [values[0], values[-1], *values[1:-1]]
    return label_of(term, with_unit=True), [(points.of(term, it), f"{it:g}") for it in ends_first]


def _round_values(low: float, high: float, most: int) -> list[float]:
    values = MaxNLocator(most, steps=[1, 2, 5, 10]).tick_values(low, high)
    return [round(float(it), 9) + 0.0 for it in values if low - 1e-9 <= it <= high + 1e-9]


def _line(axes: Axes, row: int, title: str, marks: Marks, *, whole: bool) -> None:
    """The first two marks are always labelled: the second goes under the line if they touch."""
    places = [0, MOST_POINTS] if whole else [place for place, _ in marks]
    axes.plot([min(places), max(places)], [row, row], color=_INK, linewidth=1)
    axes.text(-6, row, title, ha="right", va="center", color=_INK, fontweight="bold", fontsize=10)
    taken: list[float] = []
    for number, (place, label) in enumerate(marks):
        touches = any(abs(place - it) < max(_LABEL_WIDTH, 1.3 * len(label)) for it in taken)
        if touches and (whole or number > 1):
            continue
        side = 1 if touches else -1
        axes.plot([place, place], [row, row + 0.1 * side], color=_INK, linewidth=1)
        axes.text(place, row + 0.25 * side, label, ha="center", va="center", color=_INK, fontsize=9)
        taken.append(place)
