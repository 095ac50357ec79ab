"""Turns a mask's measurements into facts, and its features into what a model file's terms read."""

import math
from array import array
from collections.abc import Sequence

from scoring.chart import Measured
from scoring.facts import Fact, Facts, recorded, unknown
from scoring.model_file import Libra, ModelFile, Nomogram, Refit, Tree

Z_95 = 1.959964
NOT_MEASURED = "No image measurements of this nodule's latest CT"
# What a chart leaves absent when it is silent. To a model that reads them, they are unknown.
_NO_USUAL_VALUE = ("contrast", "irregular", "enhancing")


def measured_facts(mask: Measured | None, files: Sequence[ModelFile]) -> Facts:
    """A fact that could not be made is unknown, and its note says why."""
    facts: Facts = {}
    for file in files:
        model = file.model
        if isinstance(model, Refit):
            facts |= {name: unknown() for name in _NO_USUAL_VALUE if name in model.weights}
        if isinstance(model, Nomogram):
            facts["rad_score"] = _from_features(mask, model, file.extraction)
        if isinstance(model, Libra):
            facts["libra_radiomics"] = _from_features(mask, model, file.extraction)
            if mask and model.centres:
                facts["libra_centre"] = _centre(mask, model)
    if mask:
        facts |= {name: _measured(value, mask) for name, value in mask.values.items()}
        if mask.contrast is not None:
            facts["contrast"] = _measured(mask.contrast, mask)
    return facts


def components_log_odds(model: Libra, values: Sequence[float]) -> float:
    """What LIBRA's principal components add together. `values` follow `model.features`."""
    standard = [(value - it.mean) / it.sd for value, it in zip(values, model.features, strict=True)]
    return sum(
        it.weight * sum(loading * z for loading, z in zip(it.loadings, standard, strict=True))
        for it in model.components
    )


def rad_score(model: Nomogram, values: Sequence[float]) -> float:
    single = array("f", values)  # scikit-learn grows and reads its trees in single precision
    return sum(_leaf(tree, single) for tree in model.trees) / len(model.trees)


def _leaf(tree: Tree, values: Sequence[float]) -> float:
    node = 0
    while (feature := tree.feature[node]) >= 0:
        node = tree.left[node] if values[feature] <= tree.value[node] else tree.right[node]
    return tree.value[node]


def _measured(value: float, mask: Measured, note: str | None = None) -> Fact:
    return recorded(value, *filter(None, [mask.source]), note=note)


def _from_features(mask: Measured | None, model: Libra | Nomogram, extraction: str | None) -> Fact:
    if mask is None:
        return unknown(note=NOT_MEASURED)
    if refusal := _refusal(mask, model, extraction):
        return unknown(note=refusal)
    values = [mask.features[it.name] for it in model.features]
    result = (
        components_log_odds(model, values) if isinstance(model, Libra) else rad_score(model, values)
    )
    if not all(map(math.isfinite, (result, *values))):
        return unknown(note="The radiomic features are implausible")
    beyond = sum(not it.low <= mask.features[it.name] <= it.high for it in model.features)
    note = f"Features beyond the range that was fitted on: {beyond} of {len(values)}"
    return _measured(round(result, 9), mask, note if beyond else None)


def _refusal(mask: Measured, model: Libra | Nomogram, extraction: str | None) -> str | None:
    if extraction is None:
        return "The model file does not say with which settings its features were made"
    if not mask.features:
        return "The image measurements hold no radiomic features"
    if mask.extraction != extraction:
        return (
            f"The features were made with other settings ({(mask.extraction or 'unstated')[:80]}) "
            f"than the model was fitted on ({extraction})"
        )
    if lacking := [it.name for it in model.features if it.name not in mask.features]:
        return f"The measurements lack {len(lacking)} of the model's features, such as {lacking[0]}"
    return None


def _centre(mask: Measured, model: Libra) -> Fact:
    """An unseen centre may have any intercept that 95% of centres have."""
    if mask.centre in model.centres:
        return _measured(model.centres[mask.centre], mask, mask.centre)
    reach = Z_95 * model.centre_sd
    why = "The fit has not seen this centre" if mask.centre else "The scan's centre is not stated"
    return unknown(*filter(None, [mask.source]), within=(-reach, reach), note=why)
