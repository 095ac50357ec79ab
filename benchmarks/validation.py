"""Times `validate` and `score` as whole processes, on tables of growing size. Linux only.

Run from the repository's root: python -m benchmarks.validation [--quick]
"""

import argparse
import csv
import random
import tempfile
from itertools import cycle, islice
from pathlib import Path

from benchmarks.commands import cost, made_up_rows
from benchmarks.report import print_machine, print_table


def write_table(path: Path, count: int) -> None:
    chance, rows = random.Random(0), list(made_up_rows())
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, [*rows[0], "malignant"])
        table.writeheader()
        for number, row in enumerate(islice(cycle(rows), count)):
            malignant = chance.uniform(0, 60) < row["long_axis_mm"]
            table.writerow(row | {"id": f"synthetic-{number}", "malignant": malignant})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="leave out the largest tables")
    runs = [("score", 10), ("validate", 1_000), ("score", 10_000), ("validate", 10_000)]
    if not parser.parse_args().quick:
        runs += [("validate", 100_000), ("score", 1_000_000)]
    print_machine()
    results = []
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "rows.csv"
        options = {
            "score": ["--format", "csv"],
            "validate": ["--outcome", "malignant", "--out", folder],
        }
        for command, count in runs:
            write_table(table, count)
            seconds, mib = cost([command, table, *options[command]])
            results.append([f"`{command}`", f"{count:,}", f"{seconds:.2f}", f"{mib:.0f}"])
    print_table(["Command", "Rows", "CPU seconds", "Peak MiB"], results)


if __name__ == "__main__":
    main()
