"""Times `measure --manifest` beside a plain PyRadiomics loop, and checks that they agree.

    python -m benchmarks.imaging [--quick] [--crops DIR]

Each is a whole process, start-up included. DIR holds image/ and mask/, with files of equal names.
"""

import argparse
import csv
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk  # noqa: N813

from cds_service.cohort.phantoms import shapes
from cds_service.cohort.phantoms.cohort import write_cohort
from tests.rigs.servers import NODULE_CDS

PLAIN = """
import csv, json, logging, sys
from radiomics.featureextractor import RadiomicsFeatureExtractor
logging.getLogger("radiomics").setLevel(logging.ERROR)
extractor = RadiomicsFeatureExtractor(
    binWidth=25, resampledPixelSpacing=[1, 1, 1], interpolator="sitkBSpline", additionalInfo=False)
for row in csv.DictReader(open("manifest.csv")):
    found = extractor.execute(row["ct"], row["mask"])
    print(json.dumps({name: complex(value).real for name, value in found.items()}))
"""
FULL_SIZE = shapes.Grid((512, 512, 256), (0.7, 0.7, 1.25))


def timed(folder: Path, *command: object) -> tuple[float, float, str]:
    """Wall and CPU seconds, and the output."""
    cpu, wall = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    done = subprocess.run([*map(str, command)], cwd=folder, check=True, stdout=subprocess.PIPE)
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu
    return time.perf_counter() - wall, cpu, done.stdout.decode()


def compare(title: str, folder: Path) -> None:
    wall, cpu, output = timed(folder, sys.executable, "-c", PLAIN)
    expected = [json.loads(it) for it in output.splitlines()]
    print(f"\n{title}, {len(expected)} nodules\n{'':<18}  wall s   CPU s  times as fast")
    print(f"{'PyRadiomics loop':<18}{wall:8.1f}{cpu:8.1f}{1:8.2f}")
    for name, workers, out in (("1 worker", 1, "1"), ("2 workers", 2, "2"), ("resumed", 2, "2")):
        options = ("--manifest", "manifest.csv", "--out", f"{out}.csv", "--workers", workers)
        ours, cpu, _ = timed(folder, NODULE_CDS, "measure", *options)
        print(f"{name:<18}{ours:8.1f}{cpu:8.1f}{wall / ours:8.2f}")
        with (folder / f"{out}.csv").open() as file:
            for row, features in zip(csv.DictReader(file), expected, strict=True):
                for key, value in features.items():
                    assert math.isclose(float(row[key]), value, rel_tol=1e-4, abs_tol=1e-12), key


def write_manifest(folder: Path, pairs: list[tuple[Path, Path]]) -> None:
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("ct", "mask"), *pairs])


def write_chests(folder: Path, count: int) -> None:
    lesion = shapes.Lesion(diameter_mm=14, wildness=0.5, centre=(-70, 10, 55))
    random = np.random.default_rng(0)
    ct, depth = shapes.scan(FULL_SIZE, shapes.chest(FULL_SIZE), lesion, 20, random)
    sitk.WriteImage(ct, folder / "ct.nrrd")
    sitk.WriteImage(shapes.outline(FULL_SIZE, depth), folder / "mask.nrrd", useCompression=True)
    copies = [folder / f"ct-{it}.nrrd" for it in range(count)]
    for it in copies:  # Under one name it would be read only once.
        it.hardlink_to(folder / "ct.nrrd")
    write_manifest(folder, [(it, folder / "mask.nrrd") for it in copies])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--crops", type=Path, metavar="DIR", help="in place of phantom crops")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as crops, tempfile.TemporaryDirectory() as chests:
        if given.crops:
            images = sorted((given.crops.resolve() / "image").iterdir())
            write_manifest(Path(crops), [(it, it.parents[1] / "mask" / it.name) for it in images])
        else:
            write_cohort(Path(crops), 45 if given.quick else 750, 0, chests=False)
        compare("Crops", Path(crops))
        write_chests(Path(chests), 2 if given.quick else 8)
        compare("Chests of 512 × 512 × 256", Path(chests))


if __name__ == "__main__":
    main()
