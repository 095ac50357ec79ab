"""Times the report reader in CPU time: `speed.py [FILE] [--quick]`, with reports as in accuracy.py.

Then it times hostile texts at a quarter of the size limit and at the limit. Linear time gives a
ratio near 4, and quadratic time near 16.
"""

import argparse
import datetime as dt
import time
from pathlib import Path
from statistics import mean, median

from benchmarks.reports.accuracy import load
from mappings.reports.reader import MOST_CHARACTERS, read_report
from scoring.facts import Source
from tests.mappings.reports.texts import HOSTILE, LABELLED, repeated

SOURCE = Source("DiagnosticReport/benchmark", date=dt.date(2025, 1, 1))


def milliseconds(text, calls):
    """The best of three rounds, since a shared machine only ever adds time."""

    def one_round():
        start = time.process_time()
        for _ in range(calls):
            read_report(text, SOURCE)
        return (time.process_time() - start) / calls * 1000

    return min(one_round() for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, nargs="?", default=LABELLED)
    parser.add_argument("--quick", action="store_true", help="leave out the hostile texts")
    arguments = parser.parse_args()
    reports = load(arguments.file)
    times = [milliseconds(report["text"], 10) for report in reports]
    length = mean(len(report["text"]) for report in reports)
    print(f"{len(reports)} reports of {length:.0f} characters on average")
    print(f"mean {mean(times):.3f} ms, median {median(times):.3f} ms, most {max(times):.3f} ms\n")
    for unit in () if arguments.quick else HOSTILE:
        small, full = (milliseconds(repeated(unit, MOST_CHARACTERS // it), 1) for it in (4, 1))
        print(f"{unit[:44]!r:50} {full:7.1f} ms at the limit, ratio {full / small:4.1f}")


if __name__ == "__main__":
    main()
