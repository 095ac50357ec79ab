"""Prints results as Markdown, ready for docs/performance.md."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from pathlib import Path


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    for row in [header, rule, *rows]:
        print("| " + " | ".join(row) + " |")
    print()


def print_machine() -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"Machine: {model[1] if model else platform.machine()}, "
        f"{len(os.sched_getaffinity(0))} cores, Linux, Python {platform.python_version()}; "
        f"load average {os.getloadavg()[0]:.1f} at the start.\n"
    )
