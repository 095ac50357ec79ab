"""LIBRA's method: filters, principal components, a mixed model; and what its paper compares."""

from contextlib import suppress

import numpy as np
from msgspec.structs import replace

from scoring.fitting.calibration import NoFitError
from scoring.fitting.combat import Combat
from scoring.fitting.estimate import Floats
from scoring.fitting.folds import SEED
from scoring.fitting.mixed import Mixed, mixed
from scoring.fitting.regression import firth, logistic
from scoring.fitting.rows import Names, Rows
from scoring.fitting.selection import Columns, described, reproducible, uncorrelated
from scoring.model_file import Component, Libra

COMPONENTS = 20
PATIENTS_A_COMPONENT = 5  # ours, of the rarer outcome: a small table cannot carry all 20
PAPERS_CENTRE_SD = 2.11  # Table 3
LEAST_CENTRES = 5  # ours: fewer say too little of how far the next centre may lie
VOLUME = "log_volume"  # in `Rows.terms`, for the comparators only


class Components:
    """The principal components of standardised features."""

    def __init__(self, features: Floats, most: int) -> None:
        self._mean, self._sd = features.mean(axis=0), features.std(axis=0, ddof=1)
        _, sizes, axes = np.linalg.svd((features - self._mean) / self._sd, full_matrices=False)
        count = min(most, int((sizes > 1e-6 * sizes[0]).sum()))
        # An axis can point either way, and libraries differ.
        signs = np.sign(axes[np.arange(count), np.abs(axes[:count]).argmax(axis=1)])
        self.loadings: Floats = axes[:count] * signs[:, None]
        self.explained: Floats = (np.cumsum(sizes**2) / (sizes**2).sum())[:count]

    def terms(self, features: Floats) -> dict[str, Floats]:
        scores = self.loadings @ ((features - self._mean) / self._sd).T
        return {f"PC{number}": it for number, it in enumerate(scores, 1)}


class LibraFit:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.reproducible: Columns = reproducible(rows)
        self.columns = uncorrelated(rows.features, self.reproducible)
        self.most = min(COMPONENTS, rows.patients_of_rarer_outcome() // PATIENTS_A_COMPONENT) or 1
        self.components = Components(rows.features[:, self.columns], self.most)
        self.model: Mixed = mixed(rows.outcome, self.terms(rows), rows.centre)

    def terms(self, rows: Rows) -> dict[str, Floats]:
        return self.components.terms(rows.features[:, self.columns]) | _others(rows)

    def risk(self, rows: Rows) -> Floats:
        return self.model.risk(self.terms(rows), rows.centre)

    @property
    def unseen_sd(self) -> float:
        few = len(self.model.centres) < LEAST_CENTRES
        return max(self.model.sd, PAPERS_CENTRE_SD) if few else self.model.sd

    def to_serve(self, threshold: float) -> Libra:
        weights = self.model.fixed.weights
        return Libra(
            intercept=self.model.fixed.intercept,
            weights={name: weights[name] for name in _others(self.rows)},
            threshold=threshold,
            features=described(self.rows, self.columns),
            components=tuple(
                Component(loadings=tuple(loadings), weight=weights[f"PC{number}"])
                for number, loadings in enumerate(self.components.loadings.tolist(), 1)
            ),
            centres={name: it for name, it in self.model.centres.items() if name},
            centre_sd=self.unseen_sd,
        )


def three_ways(fitted_on: Rows, held: Rows) -> dict[str, Floats]:
    """The paper's three answers to centres that differ. One centre needs only the first.

    A comparator that has no fit is left out.
    """
    fit = LibraFit(fitted_on)
    risks = {"libra": fit.risk(held)}
    if len(fit.model.centres) > 1:
        for name, method in (("combat", _with_combat), ("firth", _with_fixed_centres)):
            # Where one centre gives contrast to all, say, it has no fixed effect of its own.
            with suppress(NoFitError):
                risks[name] = method(fit, held)
    return risks


def benchmarks(fitted_on: Rows, held: Rows) -> dict[str, Floats]:
    """What is left without the radiomics."""
    random = np.random.default_rng(SEED)
    mixed_up = [replace(it, features=random.permutation(it.features)) for it in (fitted_on, held)]
    risks = {"scrambled": LibraFit(mixed_up[0]).risk(mixed_up[1])}
    if VOLUME in held.terms and np.ptp(fitted_on.terms[VOLUME]):
        alone = logistic(fitted_on.outcome, {VOLUME: fitted_on.terms[VOLUME]})
        in_place = mixed(fitted_on.outcome, fitted_on.terms, fitted_on.centre)
        risks["volume"] = alone.risk(held.terms)
        risks["volume-mixed"] = in_place.risk(held.terms, held.centre)
    return risks


def without_centre(rows: Rows, centre: str) -> Rows:
    """Without its patients' scans at other centres, too. Raises NoFitError."""
    others = rows.only(~np.isin(rows.patient, rows.patient[rows.centre == centre]))
    if others.patients_of_rarer_outcome() < PATIENTS_A_COMPONENT:
        raise NoFitError("the other centres have too few patients of one outcome")
    return others


def _others(rows: Rows) -> dict[str, Floats]:
    return {name: it for name, it in rows.terms.items() if name != VOLUME}


def _with_combat(fit: LibraFit, held: Rows) -> Floats:
    """Contrast is part of the batch, so it is no term."""

    def batch(rows: Rows) -> Names:
        contrast = rows.terms.get("contrast", np.zeros(len(rows.centre)))
        return np.char.add(contrast.astype(str), rows.centre)

    def terms(rows: Rows, features: Floats) -> dict[str, Floats]:
        density = {name: it for name, it in _others(rows).items() if name != "contrast"}
        return components.terms(features) | density

    both = fit.rows, held
    combat = Combat(fit.rows.features[:, fit.columns], batch(fit.rows))
    seen, unseen = (combat.adjust(it.features[:, fit.columns], batch(it)) for it in both)
    components = Components(seen, fit.most)
    return logistic(fit.rows.outcome, terms(fit.rows, seen)).risk(terms(held, unseen))


def _with_fixed_centres(fit: LibraFit, held: Rows) -> Floats:
    """The centres' effects sum to zero, so that an unseen centre is an average one."""
    *centres, last = fit.model.centres

    def terms(rows: Rows) -> dict[str, Floats]:
        is_last = (rows.centre == last).astype(float)
        return fit.terms(rows) | {f"centre={it}": (rows.centre == it) - is_last for it in centres}

    return firth(fit.rows.outcome, terms(fit.rows)).risk(terms(held))
