"""A fact: one value, how far we know it, and where it came from."""

import datetime as dt
from typing import Literal

from msgspec import Struct

Value = bool | int | float | str
State = Literal["recorded", "assumed", "unknown"]


class Source(Struct, frozen=True, omit_defaults=True, gc=False):
    """The record behind a fact: `Observation/o1`, or `row 3` of a table."""

    reference: str
    version: str | None = None
    date: dt.date | None = None
    quote: str | None = None


class Fact(Struct, frozen=True, omit_defaults=True, gc=False):
    """`value` is None exactly when the state is unknown.

    `within` narrows an unknown: the two ends of a number ("under 6 mm"), or the choices that
    remain ("an upper lobe"). `note` says why a fact is unknown, or how it was derived.
    """

    value: Value | None
    state: State = "recorded"
    sources: tuple[Source, ...] = ()
    within: tuple[Value, ...] = ()
    note: str | None = None


Facts = dict[str, Fact]


def recorded(value: Value, *sources: Source, note: str | None = None) -> Fact:
    return Fact(value, "recorded", sources, (), note)


def assumed(value: Value, *sources: Source, note: str | None = None) -> Fact:
    return Fact(value, "assumed", sources, (), note)


def unknown(*sources: Source, within: tuple[Value, ...] = (), note: str | None = None) -> Fact:
    return Fact(None, "unknown", sources, within, note)


def between(low: float, high: float, *sources: Source, note: str | None = None) -> Fact:
    """A number that lies between two ends, and is recorded if they meet."""
    if low == high:
        return recorded(low, *sources, note=note)
    return unknown(*sources, within=(low, high), note=note)


def value_of(facts: Facts, name: str) -> Value | None:
    fact = facts.get(name)
    return None if fact is None else fact.value


def number_of(facts: Facts, name: str) -> float | None:
    fact = facts.get(name)
    return None if fact is None or fact.value is None else float(fact.value)


def ends_of(fact: Fact | None) -> tuple[float, float] | None:
    """The least and the most that a number can be, where the chart bounds it."""
    if fact is None:
        return None
    if fact.value is not None:
        value = float(fact.value)
        return value, value
    return (float(fact.within[0]), float(fact.within[-1])) if fact.within else None
