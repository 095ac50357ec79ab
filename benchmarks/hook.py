"""The CPU that a hook call costs us and our peers, as Markdown. Linux only.

Run from the repository's root: python -m benchmarks.hook
docs/performance.md has the method.
"""

from contextlib import ExitStack
from typing import NamedTuple

import click

from benchmarks.lines import LINES
from benchmarks.measure import Timing, measure
from benchmarks.profiling import print_profile
from benchmarks.report import print_machine, print_table
from benchmarks.stage import Stage

SIZES = (20, 200, 2000)
Timings = dict[tuple[str, int], Timing]


class Target(NamedTuple):
    """The least that the peer's CPU divided by ours should be, at each size."""

    label: str
    peer: str
    ours: str
    least: dict[int, float]


TARGETS = (
    Target("HealthChain ÷ us, nodule: required", "healthchain", "first", {200: 1.5, 2000: 4}),
    Target("HealthChain ÷ us, nodule: goal", "healthchain", "first", {200: 2, 2000: 4.5}),
    Target(
        "HealthChain ÷ us, no nodule: goal",
        "healthchain-no-nodule",
        "no-nodule",
        {20: 1.5, 200: 3, 2000: 5},
    ),
    Target(
        "fhir.resources ÷ us, nodule: goal", "fhir-resources", "first", {20: 4, 200: 25, 2000: 60}
    ),
)


def verdict(target: Target, timings: Timings, size: int) -> str:
    ratio = timings[target.peer, size].cpu_ms / timings[target.ours, size].cpu_ms
    if size not in target.least:
        return f"{ratio:.2f}"
    least = target.least[size]
    return f"{ratio:.2f} ({least:g}: {'met' if ratio >= least else 'missed'})"


def print_results(timings: Timings, lines: tuple[str, ...], sizes: tuple[int, ...]) -> None:
    def print_lines(title, cell):
        rows = ([LINES[line].label, *(cell(line, size) for size in sizes)] for line in lines)
        print_table([title, *columns], rows)

    def relative(line, size):
        return f"{timings[line, size].cpu_ms / timings['healthchain', size].cpu_ms:.2f}"

    columns = [f"{size:,} resources" for size in sizes]
    print_lines("CPU ms a call (± half the range of the rounds)", lambda *key: timings[key].cpu)
    print_lines("Latency, ms: median / 99th percentile", lambda *key: timings[key].latency)
    if "healthchain" in lines:
        print_lines("CPU, with HealthChain's as 1", relative)
    if targets := [it for it in TARGETS if {it.peer, it.ours} <= {*lines}]:
        rows = ([it.label, *(verdict(it, timings, size) for size in sizes)] for it in targets)
        print_table(["CPU ratio (target)", *columns], rows)


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="3 rounds of 0.2 s, in place of 7 of 1.5 s.")
@click.option("--rounds", type=click.IntRange(min=1), help="More give a steadier figure.")
@click.option("--line", "lines", type=click.Choice(list(LINES)), multiple=True, help="Only these.")
@click.option("--size", "sizes", type=click.IntRange(min=10), multiple=True, help="Only these.")
@click.option("--profile", is_flag=True, help="Sample the server of one --line at one --size.")
def main(
    quick: bool, rounds: int | None, lines: tuple[str, ...], sizes: tuple[int, ...], profile: bool
) -> None:
    if profile and not len(lines) == len(sizes) == 1:
        raise click.UsageError("--profile takes one --line and one --size")
    lines, sizes = lines or tuple(LINES), sizes or SIZES
    rounds, seconds = (rounds or 3, 0.2) if quick else (rounds or 7, 1.5)
    print_machine()
    with ExitStack() as stack:
        stage = Stage(stack)
        cases = {(line, size): LINES[line].case(stage, size) for line in lines for size in sizes}
        if profile:
            print_profile(*cases.values(), seconds=5 if quick else 20)
        else:
            print(f"Medians of {rounds} rounds of {seconds} s.\n", flush=True)
            timings: Timings = {}
            for size in sizes:  # one at a time, so that what is compared is timed close together
                timings |= measure({(it, size): cases[it, size] for it in lines}, rounds, seconds)
            print_results(timings, lines, sizes)


if __name__ == "__main__":
    main()
