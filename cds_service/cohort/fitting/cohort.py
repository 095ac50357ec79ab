"""Chooses the rows and terms of a fit. Nothing is imputed, and every row left out is counted."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cds_service.cohort.fitting.table import Reading, by_first_reader, in_pyradiomics_order
from scoring.case import Case
from scoring.facts import number_of, value_of
from scoring.fitting.calibration import NoFitError
from scoring.fitting.estimate import Floats
from scoring.fitting.rows import Repeats, Rows
from scoring.fitting.selection import LEAST_REPEATS
from scoring.model_file import Libra, Nomogram, Refit
from scoring.models.imaging import UNFITTED
from scoring.vocabulary import SPECS

LEAST_PATIENTS = 10  # of each outcome
_VOLUMES = ("measured_volume_mm3", "volume_mm3")
_MESH_VOLUME = "original_shape_MeshVolume"
Pairs = Sequence[Sequence[Reading]]


@dataclass(frozen=True)
class Cohort:
    """`readings` are the fitted `rows`, in their order."""

    readings: list[Reading]
    rows: Rows
    extraction: str | None
    notes: list[str]
    folds: int

    def numbers(self, fact: str) -> Floats:
        return np.array([number_of(it.facts, fact) for it in self.readings], dtype=float)

    def volume_mm3(self) -> Floats | None:
        """From the first source that has it for every row."""
        sources = [self.numbers(name) for name in _VOLUMES]
        if _MESH_VOLUME in self.rows.names:
            sources.insert(0, self.rows.features[:, self.rows.names.index(_MESH_VOLUME)])
        return next((it for it in sources if (it > 0).all()), None)


def label_of(term: str, *, with_unit: bool = False) -> str:
    name, _, value = term.partition("=")
    label, unit = (SPECS[name].label, SPECS[name].unit) if name in SPECS else (name, "")
    if value:
        return f"{label}: {value}"
    return f"{label} ({unit})" if unit and with_unit else label


def cohort_of(
    kind: type[Refit],
    readings: Sequence[Reading],
    left_out: Counter[str],
    *,
    folds: int,
    all_rows: bool,
    repeats: Sequence[Pairs] = (),
    extraction: str | None = None,
) -> Cohort:
    """Raises NoFitError."""
    kept, pairs = by_first_reader(readings)
    if second := len(readings) - len(kept):
        left_out["A further reader's measurement"] += second
    radiomic = kind in (Libra, Nomogram)
    names = _feature_names(kind, kept) if radiomic else ()
    terms = [it for it in kind.required if it != "rad_score"]
    terms += [it for it in kind.optional if _varies(it, kept)]
    has_centres = kind is Libra and any(it.centre for it in kept)

    def fault(it: Reading) -> str | None:
        excluded = (check(Case.of(it.facts)) for check in UNFITTED[kind.id].excludes)
        if not all_rows and (why := next(filter(None, excluded), None)):
            return f"Outside the paper's population. {why}"
        if not np.isfinite(it.values(names)).all():
            return "A radiomic feature is missing"
        unknown = (term.partition("=")[0] for term in terms if math.isnan(_value(term, it)))
        if name := next(unknown, "centre" if has_centres and not it.centre else None):
            return f"No value for {name}"
        return None

    faults = [fault(it) for it in kept]
    left_out.update(filter(None, faults))
    kept = [it for it, why in zip(kept, faults, strict=True) if not why]
    _check_enough(kept, left_out)
    if flat := [it for it in terms if it in kind.required and not _varies(it, kept)]:
        raise NoFitError(
            f"`{flat[0].partition('=')[0]}` is the same in every row, or has no column"
        )
    terms = [it for it in terms if _varies(it, kept)]

    sets = [_complete(it, names) for it in (*repeats, *[pairs] * bool(pairs))] if radiomic else []
    twice = [row for it in sets for pair in it for row in pair]
    extraction = _extraction([*kept, *twice], extraction) if radiomic else None
    rows = Rows(
        np.array([it.malignant for it in kept]),
        np.array([it.patient for it in kept]),
        np.array([it.centre for it in kept]),
        {term: np.array([_value(term, it) for it in kept]) for term in terms},
        np.array([it.values(names) for it in kept]),
        names,
        tuple(_repeats(it, kept, names) for it in sets),
    )
    notes = list(_notes(kind, rows, sum(not it.is_named for it in kept), all_rows=all_rows))
    return Cohort(kept, rows, extraction, notes, min(folds, len(set(rows.patient))))


def _notes(kind: type[Refit], rows: Rows, unnamed: int, *, all_rows: bool) -> Iterator[str]:
    if absent := "; ".join(label_of(it).lower() for it in kind.optional if it not in rows.terms):
        yield f"The model lacks these terms, which are not stated or never differ: {absent}."
    if rows.names and not rows.repeats:
        yield "No nodule was measured twice, so the paper's ICC filter was not applied."
    if kind is Libra and not any(rows.centre):
        yield "No row names a centre, so the model takes every scan to be of this one hospital."
    if all_rows:
        yield "Rows outside the paper's population were kept. A card does not score those."
    if unnamed:
        yield (
            f"Rows that name no patient: {unnamed:,}. Each such nodule was taken as a different "
            "patient's. If that is wrong, the figures are too good: add a patient column."
        )


def _value(term: str, reading: Reading) -> float:
    name, _, choice = term.partition("=")
    value = value_of(reading.facts, name)
    return math.nan if value is None else float(value == choice if choice else value)


def _varies(term: str, readings: Sequence[Reading]) -> bool:
    return len({value for it in readings if not math.isnan(value := _value(term, it))}) > 1


def _feature_names(kind: type[Refit], readings: Sequence[Reading]) -> tuple[str, ...]:
    """LIBRA uses no filtered image."""
    names = in_pyradiomics_order(set().union(*{it.names for it in readings}))
    used = tuple(it for it in names if kind is Nomogram or it.startswith("original_"))
    if readings and not used:
        raise NoFitError(
            "it has no radiomic feature under PyRadiomics' names, such as original_glcm_Idm"
        )
    return used


def _check_enough(kept: list[Reading], left_out: Counter[str]) -> None:
    counts = [len({it.patient for it in kept if it.malignant is value}) for value in (True, False)]
    if min(counts) < LEAST_PATIENTS:
        why = "".join(f". {reason}: {count:,}" for reason, count in left_out.most_common())
        raise NoFitError(
            f"{counts[0]:,} patients have the outcome and {counts[1]:,} do not, "
            f"and it needs {LEAST_PATIENTS} of each{why}"
        )


def _complete(pairs: Pairs, names: tuple[str, ...]) -> Pairs:
    whole = [it for it in pairs if all(np.isfinite(row.values(names)).all() for row in it)]
    if len(whole) < 2 * LEAST_REPEATS:
        raise NoFitError(
            f"{len(whole)} nodules were measured twice with every feature, "
            f"and the ICC needs {2 * LEAST_REPEATS}"
        )
    return whole


def _repeats(pairs: Pairs, kept: list[Reading], names: tuple[str, ...]) -> Repeats:
    """In a table of repeats, a fitted nodule of that name says whose it is."""
    by_nodule = {it.nodule: it.patient for it in kept}
    owners = [it.patient or by_nodule.get(it.nodule, "") for it, _ in pairs]
    return Repeats(np.array(owners), np.array([[it.values(names) for it in two] for two in pairs]))


def _extraction(readings: Sequence[Reading], stated: str | None) -> str | None:
    found = sorted({it.extraction for it in readings if it.extraction} | {stated or ""} - {""})
    if len(found) > 1:
        raise NoFitError(f"its features were made with different settings: {', '.join(found[:5])}")
    if found and not stated and not all(it.extraction for it in readings):
        raise NoFitError(
            f"only some rows name their settings. If all have {found[0]}, say so with --extraction"
        )
    return found[0] if found else None
