"""Times the pages: python -m benchmarks.pages [--quick]

The service, its EHR and the client share one process, so the CPU time is of all three.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from tempfile import TemporaryDirectory

from benchmarks.report import print_machine, print_table
from cds_service.api.score import EXAMPLE
from tests.cds_service.pages.ward import Ward, many_nodules, open_ward

COUNTS = (1, 10, 100)


def _median_ms(action: Callable[[int], object], rounds: int) -> float:
    spent = []
    for number in range(rounds + 1):
        start = time.process_time()
        action(number)
        spent.append(1000 * (time.process_time() - start))
    return statistics.median(spent[1:])


def _measure(ward: Ward, rounds: int) -> dict[str, float]:
    tab = ward.tab()

    def post(path: str, values: dict[str, str]) -> None:
        ward.http.post(path, data=values, headers=tab.entry.headers).raise_for_status()

    def save(number: int) -> None:
        if "Saved" not in tab.save(age=str(40 + number)).words("#outcome"):
            raise RuntimeError(tab.words("#outcome"))

    path, values = tab.form()
    typed = {name: str(it) for name, it in EXAMPLE.items()}
    actions: dict[str, Callable[[int], object]] = {
        "The hook, without prefetch": lambda _: ward.card(),
        "Opening the page": lambda _: tab.go(tab.entry.path),
        "A what-if on the age": lambda n: post(path, values | {"age": str(40 + n)}),
        "A what-if on the size": lambda n: post(path, values | {"long_axis_mm": str(14 + n)}),
        "A save, and the page after it": save,
        "The calculator": lambda n: post("/calculator", typed | {"age": str(60 + n)}),
    }
    return {label: _median_ms(action, rounds) for label, action in actions.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="3 rounds and not 20")
    rounds = 3 if parser.parse_args().quick else 20
    print_machine()
    columns = []
    for count in COUNTS:
        with TemporaryDirectory() as folder, open_ward(folder, many_nodules(count)) as ward:
            columns.append(_measure(ward, rounds))
    hook = next(iter(columns[0]))
    print_table(
        ["Median CPU time (× the hook's)", *(f"Nodules: {count}" for count in COUNTS)],
        (
            [label, *(f"{it[label]:.0f} ms ({it[label] / it[hook]:.1f}×)" for it in columns)]
            for label in columns[0]
        ),
    )


if __name__ == "__main__":
    main()
