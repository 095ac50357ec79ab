"""The nodules that a model is fitted on, and the folds that hold some of them out."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from scoring.fitting.calibration import NoFitError
from scoring.fitting.discrimination import has_both
from scoring.fitting.estimate import Flags, Floats
from scoring.fitting.folds import dealt

Names = NDArray[np.str_]


class Repeats(Struct, frozen=True):
    """Nodules measured twice: `values[nodule, reading, feature]`.

    `owner` is each one's patient, or is empty if the nodule is not among the fitted rows.
    """

    owner: Names
    values: Floats


class Rows(Struct, frozen=True):
    """`features` has a column for each of `names`. `terms` are named as a model file's weights."""

    outcome: Flags
    patient: Names
    centre: Names
    terms: dict[str, Floats]
    features: Floats
    names: tuple[str, ...] = ()
    repeats: tuple[Repeats, ...] = ()

    def only(self, kept: Flags) -> "Rows":
        """With nothing of the other rows' patients, not even their repeated measurements."""
        others = self.patient[~kept]
        stays = [~np.isin(it.owner, others) for it in self.repeats]
        return Rows(
            self.outcome[kept],
            self.patient[kept],
            self.centre[kept],
            {name: it[kept] for name, it in self.terms.items()},
            self.features[kept],
            self.names,
            tuple(
                Repeats(it.owner[rows], it.values[rows])
                for it, rows in zip(self.repeats, stays, strict=True)
            ),
        )

    def patients_of_rarer_outcome(self) -> int:
        return min(len(set(self.patient[it])) for it in (self.outcome, ~self.outcome))


def folds_of(rows: Rows, count: int) -> Iterator[Flags]:
    """The rows that each fold holds out: whole patients, with the outcome spread evenly."""
    fold = dealt(rows.outcome, np.unique(rows.patient, return_inverse=True)[1], count)
    for number in np.unique(fold):
        if not has_both(rows.outcome[fold != number]):
            raise NoFitError("a fold is left with patients of only one outcome")
        yield fold == number


def held_out(
    rows: Rows, folds: Iterator[Flags], predict: Callable[[Rows, Rows], Mapping[str, Any]]
) -> dict[str, Floats]:
    """What `predict(fitted on, held out)` gives each row, from a fit that never saw its patient."""
    found: dict[str, Floats] = {}
    for held in folds:
        for name, values in predict(rows.only(~held), rows.only(held)).items():
            found.setdefault(name, np.full(len(held), np.nan))[held] = values
    return found
