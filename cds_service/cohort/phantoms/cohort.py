"""A synthetic cohort: scans, masks, and a manifest with outcomes."""

import csv
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813
from scipy.special import expit
from tqdm import tqdm

from cds_service.cohort.phantoms import shapes

# Each centre's noise in HU, and what it adds to the log odds.
CENTRES = {"north": (15, -0.5), "east": (20, 0.0), "south": (25, 0.5)}
COMPOSITIONS = {"solid": 0.7, "part-solid": 0.2, "ground-glass": 0.1}
SECOND_READER_EVERY = 3


def write_cohort(folder: Path, count: int, seed: int, *, chests: bool) -> None:
    (folder / "scans").mkdir()
    numbers = tqdm(range(1, count + 1), desc="Making phantoms", disable=None, leave=False)
    rows = [row for it in numbers for row in _patient(folder, it, seed, chests)]
    with (folder / "manifest.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _patient(folder: Path, number: int, seed: int, chests: bool) -> list[dict[str, object]]:
    """Larger, wilder and higher nodules are more often malignant."""
    random = np.random.default_rng([seed, number])
    centre = str(random.choice(list(CENTRES)))
    side = shapes.LUNG_CENTRE_MM * random.choice([-1, 1])
    x, y, z = random.uniform((side - 12, -25, -55), (side + 12, 25, 55)).tolist()
    lesion = shapes.Lesion(
        diameter_mm=random.uniform(6, 18),
        wildness=random.random(),
        composition=str(random.choice(list(COMPOSITIONS), p=list(COMPOSITIONS.values()))),
        contrast=bool(random.random() < 0.3),
        centre=(x, y, z) if chests else (0, 0, 0),
    )
    noise_hu, logit = CENTRES[centre]
    logit += 0.3 * (lesion.diameter_mm - 12) + 6 * (lesion.wildness - 0.5) + 0.03 * lesion.centre[2]
    name = f"synthetic-{number:04}"
    facts = {
        "centre": centre,
        "contrast": int(lesion.contrast),
        "composition": lesion.composition,
        "age": int(random.integers(45, 85)),
        "sex": random.choice(["female", "male"]),
        "pleural_indentation": int(random.random() < 0.1 + 0.4 * lesion.wildness),
        "malignant": int(random.random() < expit(logit)),
        "ct": f"scans/{name}.nrrd",
    }
    grid = shapes.CHEST if chests else shapes.CROP
    ct, depth = shapes.scan(
        grid, shapes.chest() if chests else shapes.LUNG_HU, lesion, noise_hu, random
    )
    sitk.WriteImage(ct, str(folder / str(facts["ct"])))
    rows: list[dict[str, object]] = []
    for reader in "A" if number % SECOND_READER_EVERY else "AB":
        mask = f"scans/{name}-mask-{reader}.nrrd"
        drawn = shapes.outline(grid, depth, random.uniform(-0.1, 0.1))
        sitk.WriteImage(drawn, str(folder / mask), useCompression=True)
        rows.append({"patient": name, "nodule": name, "reader": reader, **facts, "mask": mask})
    return rows
