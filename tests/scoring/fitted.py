"""Made-up model files of format 1, and a mask for them. Never edit the files: add new ones."""

import math
from pathlib import Path

from msgspec.structs import replace

from mappings.model_files import read_model_file
from scoring.chart import Measured

FOLDER = Path(__file__).with_name("model_files")
KINDS = ("recalibration", "libra", "nomogram", "nomogram-clinical", "geospatial")
PATHS = {kind: FOLDER / f"{kind}.json" for kind in KINDS}
FILES = {kind: read_model_file(path) for kind, path in PATHS.items()}

# Standardised, both features are 1. LIBRA's components are then 1.4 and 0.2, and add 1.5.
# The nomogram's trees give 0.9 and 0.3.
MASK = Measured(
    values={"measured_long_axis_mm": 14.6, "scaled_height": 20.0, "scaled_radial": 50.0},
    features={"original_shape_MeshVolume": 1500.0, "original_glcm_Idm": 0.3},
    extraction="pyradiomics3.1-bin25-1mm-bspline-v1",
    contrast=True,
    centre="North",
)
LIBRA_LOG_ODDS = -1 + 1.5 + 0.5 + 0.4  # of a solid nodule


def risk(log_odds):
    return 1 / (1 + math.exp(-log_odds))


def changed(kind, **fields):
    return replace(FILES[kind], model=replace(FILES[kind].model, **fields))
