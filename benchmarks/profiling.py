"""Where a server spends its time in one case, in all its threads, as py-spy samples it."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.measure import Case, Timing, take_turn
from benchmarks.report import print_table

ROWS = 30
OURS = re.compile(r"\((cds_service|mappings|scoring)/")


def print_profile(case: Case, seconds: int) -> None:
    py_spy = shutil.which("py-spy") or shutil.which("py-spy", path=Path(sys.executable).parent)
    if not py_spy:
        sys.exit("--profile needs py-spy: .venv/bin/pip install py-spy")
    take_turn(case, 1, Timing())  # to warm up
    with tempfile.NamedTemporaryFile("r") as stacks:
        options = f"--pid {case.server.pid} --duration {seconds} --rate 250 --format raw --function"
        # Pausing the server would move each sample to the next switch between its threads.
        command = [py_spy, "record", "--nonblocking", *options.split(), "--output", stacks.name]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as sampler:
            take_turn(case, seconds, Timing())
        if sampler.returncode:
            sys.exit("py-spy failed. It needs the right to trace another process.")
        _print_shares(stacks.read())


def _print_shares(stacks: str) -> None:
    own, within = Counter[str](), Counter[str]()
    for stack, samples in re.findall(r"(.+) (\d+)\n", stacks):
        frames = stack.split(";")
        own[frames[-1]] += int(samples)
        within.update(dict.fromkeys(frames, int(samples)))
    print(f"{own.total():,} samples. On a busy machine, waiting for a core is among them.\n")
    within = Counter({name: n for name, n in within.items() if OURS.search(name)})
    for title, counts in (("Its own code", own), ("With what it calls", within)):
        rows = ([f"`{name}`", f"{n / own.total():.1%}"] for name, n in counts.most_common(ROWS))
        print_table(["Function", title], rows)
