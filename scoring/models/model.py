"""What a logistic model is made of, and how it is computed over unknown inputs."""

import math
from collections.abc import Callable

from msgspec import Struct

from scoring.assessment import About, Contribution, Score
from scoring.case import Case, UnknownFactError, explore
from scoring.vocabulary import SPECS

# Gives a sentence if it has something to say of the case.
Check = Callable[[Case], str | None]


class Term(Struct, frozen=True):
    """`ends` finds its extremes over unknown inputs, where trying every mixture would be slow."""

    label: str
    inputs: tuple[str, ...]
    log_odds: Callable[[Case], float]
    ends: Callable[[Case, list[str]], list[float]] | None = None


def per_unit(name: str, weight: float, *, centre: float = 0) -> Term:
    return Term(SPECS[name].label, (name,), lambda case: weight * (case[name] - centre))


def if_present(name: str, weight: float) -> Term:
    return Term(SPECS[name].label, (name,), lambda case: weight if case[name] else 0.0)


def by_value(name: str, weights: dict[str, float]) -> Term:
    """A value that is not listed adds nothing."""
    return Term(SPECS[name].label, (name,), lambda case: weights.get(case[name], 0.0))


def if_ever_smoked(weight: float) -> Term:
    return by_value("smoking", dict.fromkeys(("former", "current", "ever"), weight))


def logistic(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)  # 1 / (1 + e^-x), in a form that cannot overflow


class Model(Struct, frozen=True, kw_only=True):
    """`needs` are what it cannot be computed without, `excludes` what its paper left out, and
    `caveats` what merely lies beyond its sample. Change `version` with any number in it.
    """

    id: str
    name: str
    version: str
    citation: str
    population: str
    intercept: float
    terms: tuple[Term, ...]
    needs: tuple[Check, ...]
    excludes: tuple[Check, ...] = ()
    caveats: tuple[Check, ...] = ()
    thresholds: tuple[tuple[float, str], ...] = ()

    @property
    def about(self) -> About:
        return About(self.name, self.citation, self.population, self.intercept, self.thresholds)

    def probability(self, case: Case) -> float:
        """For a case with no unknown input."""
        return logistic(self.intercept + sum(term.log_odds(case) for term in self.terms))

    def without_number(self, reason: str) -> Score:
        return Score(self.version, reason=reason)

    def score(self, case: Case, *, even_if_excluded: bool = False) -> Score:
        if lacking := _first(self.needs, case):
            return self.without_number(lacking)
        excluded = _first(self.excludes, case)
        if excluded and not even_if_excluded:
            return self.without_number(excluded)

        unknown: list[str] = []
        contributions = []
        low = high = self.intercept
        for term in self.terms:
            try:
                least = most = term.log_odds(case)
            except UnknownFactError:
                values = (
                    term.ends(case, unknown) if term.ends else explore(term.log_odds, case, unknown)
                )
                least, most = min(values), max(values)
            contributions.append(Contribution(term.label, term.inputs, least, most))
            low += least
            high += most
        point = logistic(low) if low == high else None
        return Score(
            self.version,
            point,
            point or logistic(low),
            point or logistic(high),
            excluded,
            tuple([caveat for check in self.caveats if (caveat := check(case))]),
            tuple(contributions),
            tuple(unknown) if low != high else (),
        )


def _first(checks: tuple[Check, ...], case: Case) -> str | None:
    for check in checks:
        if sentence := check(case):
            return sentence
    return None
