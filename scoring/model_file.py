"""What a site fitted on its own outcomes. This is a stored format: add fields only with defaults.

A weight's key names its term: a fact (`age`, `contrast`), or one value of it (`sex=male`).
"""

import datetime as dt
import hashlib
import json
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import msgspec
from msgspec import Meta, Struct

from scoring.models import MODELS

FORMAT = 1
MOST_CHARS = 200
Words = Annotated[str, Meta(min_length=1, max_length=MOST_CHARS)]
Count = Annotated[int, Meta(ge=1)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
# Far beyond any fit, and so small that no sum of products overflows.
Weight = Annotated[float, Meta(ge=-1e6, le=1e6)]


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A field that this version does not know could change a score, so it is refused."""


class Data(Part, frozen=True, kw_only=True):
    """The table that was fitted on: its file's name and SHA-256, and what was used of it."""

    name: Words
    sha256: str
    rows: Count
    patients: Count
    events: Count


class Recalibration(Part, frozen=True, kw_only=True, tag="recalibration", tag_field="kind"):
    """log-odds = `intercept` + `slope` × the log-odds of the published model `base`."""

    base: str
    base_version: str
    intercept: Weight
    slope: Weight = 1.0

    def __post_init__(self) -> None:
        if self.base not in MODELS:
            raise ValueError(f"`base` must be one of {', '.join(MODELS)}")
        if self.slope <= 0:
            raise ValueError("`slope` must be above 0, or a higher risk would become a lower one")

    @property
    def id(self) -> str:
        return self.base


class Refit(Part, frozen=True, kw_only=True, tag_field="kind"):
    """A paper's logistic model. It has all its `required` terms, and perhaps `optional` ones."""

    id: ClassVar[str]
    required: ClassVar[tuple[str, ...]] = ()
    optional: ClassVar[tuple[str, ...]] = ()

    intercept: Weight
    weights: dict[str, Weight]
    threshold: Fraction

    def __post_init__(self) -> None:
        if lacking := [it for it in self.required if it not in self.weights]:
            raise ValueError(f"`weights` lacks {', '.join(lacking)}")
        if others := sorted(self.weights.keys() - {*self.required, *self.optional}):
            raise ValueError(f"{self.id} has no term {', '.join(others)}")


class Feature(Part, frozen=True, kw_only=True):
    """A radiomic feature under PyRadiomics' name, as it was in the fitted data."""

    name: str
    low: float
    high: float
    mean: float
    sd: Annotated[float, Meta(gt=0)]


class Component(Part, frozen=True, kw_only=True):
    """A principal component: a loading for each standardised feature, and its log-odds."""

    loadings: tuple[Weight, ...]
    weight: Weight


class Libra(Refit, frozen=True, kw_only=True, tag="libra"):
    """`centres` holds each fitted centre's own intercept. It is empty for one hospital's data."""

    id: ClassVar[str] = "libra"
    optional: ClassVar[tuple[str, ...]] = (
        "contrast", "composition=part-solid", "composition=ground-glass",
    )  # fmt: skip

    features: tuple[Feature, ...]
    components: Annotated[tuple[Component, ...], Meta(min_length=1)]
    centres: dict[str, Weight]
    centre_sd: Annotated[float, Meta(ge=0, le=1e6)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(len(it.loadings) != len(self.features) for it in self.components):
            raise ValueError("each of `components` must have one loading for each feature")


class Tree(Part, frozen=True, kw_only=True):
    """One list entry a node. A node sends a nodule `left` if its `feature` is at most its `value`.

    A leaf has the feature -1, and its `value` is the share of its nodules that had the outcome.
    """

    feature: Annotated[tuple[Annotated[int, Meta(ge=-1)], ...], Meta(min_length=1)]
    value: tuple[float, ...]
    left: tuple[int, ...]
    right: tuple[int, ...]

    def __post_init__(self) -> None:
        size = len(self.feature)
        if not size == len(self.value) == len(self.left) == len(self.right):
            raise ValueError("a tree's four lists must be of one length")
        for node, feature in enumerate(self.feature):
            if feature < 0 and not 0 <= self.value[node] <= 1:
                raise ValueError(f"leaf {node} must hold a share from 0 to 1")
            if feature >= 0 and not (
                node < self.left[node] < size and node < self.right[node] < size
            ):
                raise ValueError(f"node {node} must lead to later nodes of its tree")


class Nomogram(Refit, frozen=True, kw_only=True, tag="nomogram"):
    """The Rad-score is the mean of the trees."""

    id: ClassVar[str] = "nomogram"
    required: ClassVar[tuple[str, ...]] = ("rad_score",)
    optional: ClassVar[tuple[str, ...]] = ("sex=male", "age", "pleural_indentation")

    features: tuple[Feature, ...]
    trees: Annotated[tuple[Tree, ...], Meta(min_length=1)]

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(max(it.feature) for it in self.trees) >= len(self.features):
            raise ValueError("a tree reads a feature that `features` does not list")


class NomogramClinical(Refit, frozen=True, kw_only=True, tag="nomogram-clinical"):
    id: ClassVar[str] = "nomogram-clinical"
    required: ClassVar[tuple[str, ...]] = (
        "sex=male", "age", "irregular", "pleural_indentation", "emphysema", "enhancing",
    )  # fmt: skip


class Geospatial(Refit, frozen=True, kw_only=True, tag="geospatial"):
    """A probability under `threshold` is a negative test."""

    id: ClassVar[str] = "geospatial"
    required: ClassVar[tuple[str, ...]] = ("long_axis_mm", "scaled_height", "scaled_radial")


Fitted = Libra | Nomogram | NomogramClinical | Geospatial


class ModelFile(Part, frozen=True, kw_only=True, dict=True):
    """`label` says what the outcome means, and `performance` was measured on held-out rows.

    `extraction` names the settings of the radiomic features. Without it no feature is accepted.
    """

    format: Literal[1]
    fitted_on: dt.date
    software: str
    data: Data
    label: Words
    extraction: Words | None
    performance: dict[str, float | str | None]
    model: Recalibration | Fitted

    @cached_property
    def digest(self) -> str:
        """Of its content, however the file was indented or encoded."""
        text = json.dumps(msgspec.to_builtins(self), sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"ModelFile({self.model.id}, {self.digest[:8]})"
