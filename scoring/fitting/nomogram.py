"""The nomogram's method: ICC filter, LASSO, a random forest's Rad-score, a logistic model."""

from typing import Any

import numpy as np
from msgspec import Struct
from sklearn.ensemble import RandomForestClassifier

from scoring.fitting.estimate import Floats
from scoring.fitting.folds import SEED
from scoring.fitting.regression import Logistic, Terms, logistic
from scoring.fitting.rows import Rows, folds_of, held_out
from scoring.fitting.selection import by_lasso, described, reproducible
from scoring.model_file import Nomogram, Tree

# Ours: the paper gives none of its forest's settings.
TREES = 150
LEAST_IN_A_LEAF = 5
RAD_SCORE_FOLDS = 5
MOST_POINTS = 100


class Forest:
    def __init__(self, rows: Rows) -> None:
        self.reproducible = reproducible(rows)
        self.columns = by_lasso(rows, self.reproducible)
        self._forest = RandomForestClassifier(
            TREES, min_samples_leaf=LEAST_IN_A_LEAF, random_state=SEED
        ).fit(rows.features[:, self.columns], rows.outcome)

    def rad_score(self, rows: Rows) -> Floats:
        score: Floats = self._forest.predict_proba(rows.features[:, self.columns])[:, 1]
        return score

    def trees(self) -> tuple[Tree, ...]:
        return tuple(_tree(it.tree_) for it in self._forest.estimators_)


class NomogramFit:
    """A forest scores its own rows too well, so the logistic model is given held-out scores."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.forest = Forest(rows)
        scores = held_out(
            rows,
            folds_of(rows, RAD_SCORE_FOLDS),
            lambda fitted_on, held: {"rad_score": Forest(fitted_on).rad_score(held)},
        )
        self.terms = scores | rows.terms
        self.model = logistic(rows.outcome, self.terms)

    def predict(self, rows: Rows) -> dict[str, Floats]:
        score = self.forest.rad_score(rows)
        return {"nomogram": self.model.risk({"rad_score": score} | rows.terms), "rad-score": score}

    def to_serve(self, threshold: float) -> Nomogram:
        return Nomogram(
            intercept=self.model.intercept,
            weights=self.model.weights,
            threshold=threshold,
            features=described(self.rows, self.forest.columns),
            trees=self.forest.trees(),
        )


class Points(Struct, frozen=True):
    """A model as points to add up. Each term starts at 0, and the strongest ends at 100."""

    model: Logistic
    ranges: dict[str, tuple[float, float]]

    def of(self, term: str, value: float) -> float:
        return (self.model.weights[term] * value - self._ends(term)[0]) * self._per_log_odds

    @property
    def most(self) -> float:
        return sum(self._span(it) for it in self.ranges) * self._per_log_odds

    def total_at(self, log_odds: Floats) -> Floats:
        least = self.model.intercept + sum(self._ends(it)[0] for it in self.ranges)
        return (log_odds - least) * self._per_log_odds

    @property
    def _per_log_odds(self) -> float:
        return MOST_POINTS / max(map(self._span, self.ranges))

    def _ends(self, term: str) -> list[float]:
        return sorted(self.model.weights[term] * it for it in self.ranges[term])

    def _span(self, term: str) -> float:
        return max(self._ends(term)[1] - self._ends(term)[0], 1e-9)


def points_of(model: Logistic, terms: Terms) -> Points:
    """Over the values that were fitted on, widened to round ones: 0 to 1, or five years."""
    ranges = {}
    for name, values in terms.items():
        step = 5 if values.max() > 1 else 1
        ends = np.floor(values.min() / step), np.ceil(values.max() / step)
        ranges[name] = float(ends[0] * step), float(ends[1] * step)
    return Points(model, ranges)


def _tree(tree: Any) -> Tree:
    is_leaf = tree.children_left < 0
    shares = tree.value[:, 0, 1] / tree.value[:, 0].sum(axis=1)
    return Tree(
        feature=tuple(np.where(is_leaf, -1, tree.feature).tolist()),
        value=tuple(np.where(is_leaf, shares, tree.threshold).tolist()),
        left=tuple(tree.children_left.tolist()),
        right=tuple(tree.children_right.tolist()),
    )
