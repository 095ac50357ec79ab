"""Times `score` and `assess` as whole processes, on small and large inputs. Linux only.

Run from the repository's root: python -m benchmarks.commands
"""

import csv
import datetime as dt
import json
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import openpyxl

from benchmarks.report import print_machine, print_table
from tests import charts

EXAMPLES = Path(__file__).parents[1] / "examples"
AS_OF = dt.date(2027, 1, 2)
ROWS = 20_000
PATIENTS = 2_000
# The process reports on itself: a child's `ru_maxrss` starts from its parent's.
PROGRAM = """
import atexit, pathlib, sys, time
status = pathlib.Path("/proc/self/status")
peak_kib = lambda: status.read_text().split("VmHWM:")[1].split()[0]
atexit.register(lambda: print(time.process_time(), peak_kib(), file=sys.stderr))
from cds_service.cli import main
main()
"""


def made_up_rows() -> Iterator[dict[str, object]]:
    chance = random.Random(0)
    for number in range(ROWS):
        yield {
            "id": f"synthetic-{number}",
            "age": chance.randint(35, 90),
            "sex": chance.choice(["F", "M"]),
            "smoking": chance.choice(["current", "former", "unknown"]),
            "pack_years": chance.choice(["", chance.randint(1, 80)]),
            "long_axis_mm": round(chance.uniform(3, 30), 1),
            "composition": chance.choice(["solid", "solid", "part-solid", "ground-glass"]),
            "lobe": chance.choice(["RUL", "RML", "left lower lobe"]),
            "spiculated": chance.choice(["yes", "no", ""]),
        }


def write_inputs(folder: Path) -> None:
    rows = list(made_up_rows())
    table = [list(rows[0]), *(list(row.values()) for row in rows)]
    with (folder / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(table)
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    book.save(folder / "rows.xlsx")
    resources = [it for n in range(PATIENTS) for it in charts.lions_prey_patient(f"p{n}", AS_OF)]
    for name, objects in (("rows.jsonl", rows), ("charts.ndjson", resources)):
        (folder / name).write_text("".join(f"{json.dumps(it)}\n" for it in objects))


def cost(arguments: list[object]) -> tuple[float, float]:
    """CPU seconds and peak MiB."""
    command = [sys.executable, "-c", PROGRAM, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    seconds, kib = done.stderr.split()[-2:]
    return float(seconds), int(kib) / 1024


def main() -> None:
    print_machine()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        small = {
            "`--help`": ["--help"],
            "`score`, 4 rows": ["score", EXAMPLES / "nodules.csv"],
            "`assess`, one Bundle": ["assess", EXAMPLES / "bundle.json"],
            "`assess`, one report": ["assess", EXAMPLES / "report.txt"],
        }
        large = {
            f"`score`, {ROWS:,} rows, {suffix} to {form}": [
                "score", folder / f"rows.{suffix}", "--format", form,
            ]
            for suffix, form in (
                ("csv", "csv"), ("csv", "json"), ("csv", "text"), ("jsonl", "csv"), ("xlsx", "csv"),
            )
        } | {
            f"`assess`, {PATIENTS:,} patients, NDJSON to {form}": [
                "assess", folder / "charts.ndjson", "--as-of", AS_OF, "--format", form,
            ]
            for form in ("json", "fhir")
        }  # fmt: skip
        results = []
        for label, arguments in (small | large).items():
            seconds, mib = zip(
                *(cost(arguments) for _ in range(5 if label in small else 1)), strict=True
            )
            results.append([label, f"{median(seconds):.2f}", f"{max(mib):.0f}"])
    print_table(["Command", "CPU seconds", "Peak MiB"], results)


if __name__ == "__main__":
    main()
