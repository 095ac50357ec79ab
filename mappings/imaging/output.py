"""A Measurement as JSON and as text."""

from typing import Any

from mappings.imaging.measurement import PLACE, Measurement
from scoring.vocabulary import MEASURED


def measurement_json(it: Measurement) -> dict[str, Any]:
    """With the names of a manifest's table. What could not be measured is null."""
    return {
        **it.sizes,
        **{name: it.place.get(name) for name in PLACE},
        "centre_lps_mm": [round(at, 2) for at in it.centre],
        "carina_lps_mm": it.carina and [round(at, 2) for at in it.carina],
        "side": it.side,
        "contrast": it.contrast,
        "notes": it.notes,
        "extraction": it.extraction,
        "features": it.features,
    }


def measurement_text(it: Measurement) -> str:
    rows = [
        (
            MEASURED[name].label,
            f"{value:.{2 if name == 'lung_volume_l' else 1}f} {MEASURED[name].unit}",
        )
        for name, value in (it.sizes | it.place).items()
    ]
    if it.carina:
        rows.append(("Carina (LPS)", f"{', '.join(f'{at:.1f}' for at in it.carina)} mm"))
    rows.append(("Radiomic features", f"{len(it.features)}, by {it.extraction}"))
    return "\n".join([*(f"{label:<32}{value}" for label, value in rows), *it.notes])
