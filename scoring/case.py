"""Lets a rule be written for known values, and tries it on everything that an unknown can be."""

from collections.abc import Callable
from typing import Any, TypeVar

from scoring.facts import Fact, Facts, Value
from scoring.vocabulary import SPECS

T = TypeVar("T")


class UnknownFactError(Exception):
    """A rule read an unknown fact, which `args[0]` names."""


class Case(dict[str, Any]):
    """The values of facts. An absent fact reads as None; reading an unknown one raises.

    So no rule can take unknown for "no" by accident. `get` gives None for both.
    """

    __slots__ = ("facts",)
    facts: Facts

    @classmethod
    def of(cls, facts: Facts) -> "Case":
        case = cls({name: fact.value for name, fact in facts.items() if fact.value is not None})
        case.facts = facts
        return case

    def __missing__(self, name: str) -> None:
        if name in self.facts:
            raise UnknownFactError(name)

    def given(self, facts: Facts) -> "Case":
        """With these facts added, or in place of its own."""
        case = Case(self)
        case.facts = self.facts | facts
        for name, fact in facts.items():
            if fact.value is None:
                case.pop(name, None)
            else:
                case[name] = fact.value
        return case

    def supposing(self, name: str, value: Value) -> "Case":
        case = Case(self)
        case[name] = value
        case.facts = self.facts
        return case


def possibilities(name: str, fact: Fact) -> tuple[Value, ...]:
    """The values at which an unknown is tried: its ends, and one in each band between them."""
    spec = SPECS[name]
    if not fact.within:
        return spec.probes
    if spec.kind in ("flag", "choice"):
        return fact.within
    low, high = float(fact.within[0]), float(fact.within[-1])
    return (low, *(probe for probe in spec.probes if low < float(probe) < high), high)


def explore(rule: Callable[[Case], T], case: Case, read: list[str]) -> list[T]:
    """Every outcome of the rule. The unknown facts that it reads are added to `read`."""
    try:
        return [rule(case)]
    except UnknownFactError as error:
        name: str = error.args[0]
    if name not in read:
        read.append(name)
    return [
        outcome
        for value in possibilities(name, case.facts[name])
        for outcome in explore(rule, case.supposing(name, value), read)
    ]
