"""Sweeps a synthetic export, beside a one-process `json.loads` loop that only reads its files.

    python -m benchmarks.sweep [--quick]
    python -m benchmarks.sweep --gzip --rounds 1 --patients 100000 --patients 1000000

100,000 patients take 5 GB of disk, or 0.6 GB with --gzip, and up to 0.7 GB more for work files.
"""

import argparse
import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from benchmarks.population import AS_OF, RESOURCES, write_export
from benchmarks.report import print_machine, print_table
from tests.rigs.servers import NODULE_CDS

LOOP = """
import gzip, json, pathlib, sys
for path in pathlib.Path(sys.argv[1]).iterdir():
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        for line in file:
            json.loads(line)
"""


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float


def cost_of(command: list[object]) -> Cost:
    """Memory is the largest sum of the resident sets of all its processes."""
    cpu, start, peak = _cpu_of_children(), time.perf_counter(), 0
    with psutil.Popen(list(map(str, command))) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(it.memory_info().rss for it in family))
            with suppress(psutil.TimeoutExpired):
                process.wait(0.5)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.perf_counter() - start, _cpu_of_children() - cpu, peak / 1e6)


def _cpu_of_children() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(
    folder: Path, patients: int, zipped: bool, workers: int, rounds: int
) -> list[tuple[Cost, Cost]]:
    """The loop and the sweep take turns, so that a noisy minute favours neither."""
    export, out = folder / "export", folder / "worklist.csv"
    write_export(export, patients, zipped=zipped)
    options = ["--as-of", AS_OF, "--workers", workers, "--out", out]
    pairs = []
    for _ in range(rounds):
        os.sync()  # or the kernel would still be writing, on a core that the next one needs
        loop = cost_of([sys.executable, "-c", LOOP, export])
        pairs.append((loop, cost_of([NODULE_CDS, "sweep", export, *options])))
        with out.open(encoding="utf-8") as file:
            found = [row["patient"] for row in csv.DictReader(file)]
        assert len(found) == len(set(found)) == len(range(0, patients, 10)), "a wrong worklist"
        out.unlink()
    return pairs


def row_of(patients: int, pairs: list[tuple[Cost, Cost]]) -> list[str]:
    loops, sweeps = zip(*pairs, strict=True)
    ratios = [loop.seconds / sweep.seconds for loop, sweep in pairs]

    def times(costs):
        clock, cpu = median(it.seconds for it in costs), median(it.cpu_seconds for it in costs)
        return f"{clock:.1f} / {cpu:.1f}"

    return [
        f"{patients:,}",
        f"{patients * RESOURCES:,}",
        times(loops),
        times(sweeps),
        f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{max(it.peak_mb for it in sweeps):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patients", type=int, action="append", help="repeatable")
    parser.add_argument("--gzip", action="store_true")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--quick", action="store_true", help="10,000 patients")
    given = parser.parse_args()
    print_machine()
    rows = []
    for patients in given.patients or [10_000 if given.quick else 100_000]:
        with tempfile.TemporaryDirectory() as folder:
            pairs = measure(Path(folder), patients, given.gzip, given.workers, given.rounds)
        rows.append(row_of(patients, pairs))
    print(f"Medians of {given.rounds} rounds.\n")
    header = ["Patients", "Resources", "Loop, s (clock / CPU)", "Sweep, s (clock / CPU)"]
    print_table([*header, "Times as fast (range)", "Sweep's memory, MB"], rows)


if __name__ == "__main__":
    main()
