"""Reads a table's rows for a fit, with the readings that were made twice."""

import datetime as dt
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from cds_service.cohort.validation.samples import Tally
from cds_service.cohort.validation.table import read_samples
from mappings.tables.errors import TableError, shown
from mappings.tables.layout import Layout
from scoring.facts import Facts, assumed, ends_of, recorded
from scoring.fitting.estimate import Floats
from scoring.vocabulary import MEASURED

# PyRadiomics names a feature by its filter, its class and itself.
_CLASSES = ("shape", "firstorder", "glcm", "gldm", "glrlm", "glszm", "ngtdm")
_FEATURES = [f"*_{it}_*" for it in _CLASSES]
_NUMBERS = [*MEASURED, "contrast", *_FEATURES]
_LABELS = ["nodule", "reader", "extraction"]
# `measure` writes these too. A column that is asked for draws no warning.
_UNUSED = ["ct", "mask", "series", "segment", "carina", "side", "notes", "error"]


class Reading(Struct, frozen=True):
    """One row. `features` go with `names`, and are NaN where a cell is empty."""

    patient: str
    nodule: str
    reader: str
    centre: str
    extraction: str
    malignant: bool
    facts: Facts
    names: tuple[str, ...]
    features: Floats
    is_named: bool = True

    def values(self, names: tuple[str, ...]) -> Floats:
        if names == self.names:
            return self.features
        own = dict(zip(self.names, self.features, strict=True))
        return np.array([own.get(it, np.nan) for it in names])


def read_readings(
    path: Path, layout: Layout, outcome: str | None, as_of: dt.date, tally: Tally
) -> Iterator[Reading]:
    """Raises TableError."""
    names: tuple[str, ...] = ()
    labels = [*_LABELS, *_UNUSED]
    for sample in read_samples(
        path, layout, outcome=outcome, as_of=as_of, tally=tally, numbers=_NUMBERS, labels=labels
    ):
        features = dict(sample.numbers)
        measured = {name: features.pop(name, np.nan) for name in (*MEASURED, "contrast")}
        if fault := _implausible(measured):
            tally.left_out[fault] += 1
            continue
        facts = sample.facts | {n: recorded(it) for n, it in measured.items() if np.isfinite(it)}
        for name in ("long_axis_mm", "mean_diameter_mm"):
            size = measured[f"measured_{name}"]
            if not ends_of(facts.get(name)) and np.isfinite(size):
                facts[name] = assumed(size, note="Of the mask")
        if tuple(features) != names:
            names = tuple(features)
        nodule, reader, extraction = (sample.labels.get(it, "") for it in _LABELS)
        values = np.array(list(features.values()), dtype=float)
        # Two readers or two scans of one nodule must not fall into different folds.
        patient = sample.patient if sample.is_named else f"unnamed {nodule or sample.patient}"
        yield Reading(
            patient, nodule, reader, sample.centre, extraction, sample.malignant, facts,
            names, values, sample.is_named,
        )  # fmt: skip


def in_pyradiomics_order(names: Iterable[str]) -> list[str]:
    """The correlation filter drops the first of a pair, which must not be the table's choice."""

    def place(name: str) -> tuple[bool, str, int, str]:
        number, kind = next(it for it in enumerate(_CLASSES) if f"_{it[1]}_" in name.lower())
        image = name.lower().partition(f"_{kind}_")[0]
        return image != "original", image, number, f"{name}FeatureValue"  # it sorts its methods

    return sorted(names, key=place)


def _implausible(measured: dict[str, float]) -> str | None:
    for name, value in measured.items():
        if np.isnan(value):
            continue
        if name == "contrast":
            if value not in (0, 1):
                return "Contrast is neither yes nor no"
        elif not MEASURED[name].limits[0] <= value <= MEASURED[name].limits[1]:
            return f"An implausible {name}"
    return None


def by_first_reader(readings: Iterable[Reading]) -> tuple[list[Reading], list[list[Reading]]]:
    """The rows of each nodule's first reader, and the first two readers' of those that have two."""
    nodules: dict[tuple[str, str], dict[str, list[Reading]]] = defaultdict(dict)
    for it in readings:
        nodules[it.patient, it.nodule].setdefault(it.reader, []).append(it)
    readers = [list(it.values()) for it in nodules.values()]
    first = [row for it in readers for row in it[0]]
    return first, [[it[0][0], it[1][0]] for it in readers if len(it) > 1]


def pairs_of(readings: Iterable[Reading]) -> list[list[Reading]]:
    """Of a table of repeats: the two rows of each nodule. Raises TableError."""
    nodules: dict[str, list[Reading]] = defaultdict(list)
    for it in readings:
        nodules[it.nodule].append(replace(it, patient=""))
    if "" in nodules:
        raise TableError("needs a `nodule` in each row, to tell which two rows go together")
    if crowded := [name for name, it in nodules.items() if len(it) > 2]:
        raise TableError(f"has more than two rows of nodule {shown(crowded[0])}")
    return [sorted(it, key=lambda row: row.reader) for it in nodules.values() if len(it) == 2]
