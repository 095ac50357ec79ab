"""The columns that `measure` writes, read for a site's imaging models."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from mappings.tables.cells import read_flag, read_label, read_number
from mappings.tables.errors import RowError
from scoring.chart import Chart, Measured
from scoring.facts import Source
from scoring.model_file import Libra, ModelFile, Nomogram, Refit
from scoring.vocabulary import MEASURED

CENTRE = ("centre", "center")
_ABOUT_THE_SCAN = ("contrast", "extraction", *CENTRE)


def measured_columns(models: Sequence[ModelFile]) -> list[str]:
    fits = [it.model for it in models if isinstance(it.model, Refit)]
    features = (it.name for fit in fits if isinstance(fit, Libra | Nomogram) for it in fit.features)
    return [*MEASURED, *_ABOUT_THE_SCAN, *features] if fits else []


def centre_of(cells: Mapping[str, object]) -> str:
    return next(filter(None, (read_label(cells.get(it)) for it in CENTRE)), "")


def with_measured(chart: Chart, cells: Mapping[str, object], marks: Mapping[str, str]) -> Chart:
    """A row's measurements are of its one nodule. Raises RowError."""
    numbers = {
        name: number
        for name, cell in cells.items()
        if name not in _ABOUT_THE_SCAN
        and not math.isnan(number := read_number(name, cell, marks[name]))
    }
    if not numbers:
        return chart
    values = {name: numbers.pop(name) for name in MEASURED if name in numbers}
    for name, value in values.items():
        low, high = MEASURED[name].limits
        if not low <= value <= high:
            raise RowError(f"{name}: must be a number from {low:,} to {high:,}", cells[name])
    finding = replace(chart.findings[0], tracking=(chart.findings[0].id,))
    mask = Measured(
        values=values,
        features=numbers,
        extraction=read_label(cells.get("extraction")) or None,
        contrast=read_flag("contrast", cells.get("contrast")),
        centre=centre_of(cells) or None,
        tracking=finding.tracking,
        source=Source(finding.exam),
        exam=finding.exam,
    )
    return replace(chart, findings=(finding,), measured=(mask,))
