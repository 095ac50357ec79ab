"""Assessed rows as lines of CSV."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from mappings.tables.reader import Row
from scoring.assessment import Assessment, NoduleAssessment
from scoring.models import ALL_MODELS

COLUMNS = (
    "row", "patient", "nodule", "model", "probability", "low", "high", "reason", "caveats",
    "guideline", "category", "actions", "months_from", "months_to", "due", "rule", "notes",
    "question", "assumed", "unknown", *ALL_MODELS, "error",
)  # fmt: skip
# A spreadsheet runs a cell that starts so, unless it is a plain number.
_FORMULA = re.compile(r"(?![+-]\d+(?:[.,]\d+)?\Z)\s*[=+\-@]")


def header_line(carried: Sequence[str]) -> str:
    return csv_line([*COLUMNS, *(f"input_{it}" if it in COLUMNS else it for it in carried)])


def result_line(
    row: Row, assessment: Assessment | None, model: str | None, carried: Sequence[str]
) -> str:
    """`probability` is that of `model`, or else of the headline."""
    values: dict[str, object] = {"row": row.number, "patient": row.patient}
    if assessment is None:
        values["error"] = row.chart
    elif assessment.nodules:
        values |= _values(assessment.nodules[0], model)
    else:
        values["reason"] = "The nodule has resolved"
    return csv_line([*map(values.get, COLUMNS), *(row.cells or [""] * len(carried))])


def _values(nodule: NoduleAssessment, model: str | None) -> dict[str, object]:
    advice = nodule.recommendation
    months_from, months_to = advice.months or (None, None)
    values: dict[str, object] = {
        "nodule": nodule.id,
        "guideline": advice.guideline,
        "category": advice.category,
        "actions": " ".join(advice.actions),
        "months_from": months_from,
        "months_to": months_to,
        "due": advice.due,
        "rule": advice.rule,
        "notes": "; ".join(
            (*advice.notes, *(f"Also possible: {it}" for it in advice.alternatives))
        ),
        "question": nodule.question and nodule.question.text,
        "assumed": " ".join(nodule.named("assumed")),
        "unknown": " ".join(nodule.named("unknown")),
    }
    if model := model or nodule.headline:
        score = nodule.scores[model]
        values |= {"model": model, "reason": score.reason, "caveats": "; ".join(score.caveats)}
        values |= {"probability": score.probability, "low": score.low, "high": score.high}
    else:
        values["reason"] = nodule.scores["brock"].reason  # the headline of last resort
    return values | {name: score.probability for name, score in nodule.scores.items()}


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line).writerow(map(_as_text, values))
    return line.getvalue().removesuffix("\r\n")


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6f}"
    if value is None:
        return ""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text
