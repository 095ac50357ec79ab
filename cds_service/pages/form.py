"""The form of facts that the calculator and the patient's page share. It holds text, as typed."""

import datetime as dt
from collections.abc import Container, Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl

from fastapi import Request

from mappings.tables.cells import read_fact
from mappings.tables.columns import Column
from mappings.tables.errors import RowError
from mappings.tables.rows import read_row
from scoring.facts import Fact, Facts, Source, ends_of
from scoring.vocabulary import INPUTS

Typed = Mapping[str, str]

UNKNOWN = "unknown"
_TYPED = Source("typed")
# A longer list of choices, or one that is mostly left empty, is a menu and not a row of buttons.
_MENUS = (
    "fdg_uptake", "airway", "cyst", "cyst_growth", "reported_change", "reported_category",
    "reported_action", "prior_category",
)  # fmt: skip
_COMPANY = ("solitary", "multiple")


class Group(NamedTuple):
    """A group that is not `open` is folded, until the record says something about it."""

    title: str
    names: tuple[str, ...]
    open: bool = False


def _group(title: str, names: str, *, unfolded: bool = False) -> Group:
    return Group(title, tuple(names.split()), unfolded)


_NAMED = (
    _group(
        "Nodule",
        "long_axis_mm short_axis_mm composition solid_part_mm lobe spiculated nodule_count setting",
        unfolded=True,
    ),
    _group(
        "Patient",
        "age sex smoking pack_years years_since_quit cancer_history family_lung_cancer emphysema",
        unfolded=True,
    ),
    _group("Earlier CT", "prior_long_axis_mm days_since_prior new", unfolded=True),
    _group("PET/CT", "fdg_uptake suv_max"),
    _group(
        "Earlier cancer in detail",
        "years_since_cancer cancer_extrathoracic cancer_lung cancer_active lung_metastases",
    ),
    _group("Radiologist's advice", "reported_category reported_action reported_months"),
    _group(
        "More history",
        "family_cancer fibrosis carcinogen_exposure immunocompromised specialist_care deceased",
    ),
    _group(
        "More about change",
        "reported_change resolved prior_short_axis_mm prior_mean_diameter_mm prior_solid_part_mm "
        "prior_volume_mm3 prior_category cyst_growth",
    ),
)
_REST = tuple(name for name in INPUTS if not any(name in it.names for it in _NAMED))
GROUPS = (*_NAMED, Group("More about the nodule", _REST))


def groups_of(names: Container[str], facts: Facts, asked: str | None = None) -> list[Group]:
    """The groups with only these inputs, unfolded where `facts` has a finding to show.

    The input that is `asked` for comes first, on its own.
    """
    groups = [Group("Could change the step", (asked,), True)] if asked and asked in names else []
    for title, all_names, unfolded in GROUPS:
        kept = tuple(name for name in all_names if name in names and name != asked)
        news = any(is_finding(name, facts[name]) for name in kept if name in facts)
        groups.append(Group(title, kept, unfolded or news))
    return [it for it in groups if it.names]


def is_finding(name: str, fact: Fact) -> bool:
    """Whether a source says that something is there, as against what is absent or derived."""
    return bool(fact.value and fact.sources) and not fact.note and name not in _COMPANY


def options(name: str) -> list[tuple[str, str]]:
    """Each value of a flag or a choice, with its label."""
    spec = INPUTS[name]
    values = ("yes", "no") if spec.kind == "flag" else spec.choices
    listed = [(value, value[0].upper() + value[1:]) for value in values]
    can_be_unknown = spec.needed or spec.usual is not None
    return [*listed, (UNKNOWN, "Unknown")] if can_be_unknown else listed


def is_menu(name: str) -> bool:
    return name in _MENUS


async def posted(request: Request) -> dict[str, str]:
    pairs = parse_qsl((await request.body()).decode("latin-1"), keep_blank_values=True)
    return {name: value.strip() for name, value in pairs}


def text_of(fact: Fact | None) -> str:
    """As one would type it. What is only assumed is left empty, so that typing it confirms it."""
    if fact is None or fact.state == "assumed":
        return ""
    if isinstance(fact.value, bool):
        return "yes" if fact.value else "no"
    if isinstance(fact.value, str):
        return fact.value
    is_number = not any(isinstance(it, str) for it in fact.within)
    ends = ends_of(fact) if is_number else None
    # Two decimals at most, since "1.500" could also be read as fifteen hundred.
    return "-".join(dict.fromkeys(f"{round(end, 2):.10g}" for end in ends or ()))


def read(typed: Typed) -> tuple[Facts, dict[str, str]]:
    """The facts that were typed, and by name what is wrong with the others."""
    facts: Facts = {}
    errors: dict[str, str] = {}
    for name, text in typed.items():
        try:
            if name in INPUTS and (fact := read_fact(Column(name), text, _TYPED)):
                facts[name] = fact
        except RowError as error:
            errors |= error_of(error)
    if facts:
        try:  # whether the sizes agree with each other
            read_row([(Column(name), typed[name]) for name in facts], 1, dt.date.min)
        except RowError as error:
            errors |= error_of(error)
    return facts, errors


def error_of(error: RowError) -> dict[str, str]:
    name, _, cause = error.cause.partition(": ")
    return {name: cause.replace("is after the as-of date", "cannot be in the future")}
