"""Changes each number and operator in the clinical rules, and lists the changes that no test sees.

Run from the repository's root: python -m benchmarks.mutation [--quick] [--only FILE]

It works on a temporary copy, and forks, so not on Windows. It exits with 1 if a mutant survives
that equivalent_mutants.toml does not explain, or if that file lists one that does not survive.
Starting pytest would cost more than the tests do, so they are called directly: they may be
parametrized, but can take no fixture.
"""

import argparse
import compileall
import gc
import importlib
import io
import itertools
import os
import re
import shutil
import signal
import sys
import tempfile
import tokenize
import tomllib
from collections.abc import Callable, Iterator
from contextlib import chdir
from decimal import Decimal
from functools import partial
from pathlib import Path

from benchmarks.report import print_table

SOURCES = (
    "models/*.py",
    "guidelines/*.py",
    "measures.py",
    "advising/recommendation.py",
    "advising/risk.py",
)
NOT_PUBLISHED = "site.py"
TESTS = (
    "models/test_*.py", "guidelines/test_*.py", "test_measures.py", "advising/test_*.py",
    "test_stated_bounds.py", "test_assess.py",
)  # fmt: skip
EQUIVALENT = Path(__file__).with_name("equivalent_mutants.toml")
CPU_SECONDS_PER_MUTANT = 20
SWAPS = {
    "<": ("<=", ">="), "<=": ("<", ">"), ">": (">=", "<="), ">=": (">", "<"),
    "==": ("!=",), "!=": ("==",), "in": ("not in",), "is": ("is not",),
    "and": ("or",), "or": ("and",), "not": ("",), "True": ("False",), "False": ("True",),
    "+": ("-",), "-": ("+",), "*": ("/",), "/": ("*",), "+=": ("-=",),
    "min": ("max",), "max": ("min",), "any": ("all",), "all": ("any",),
}  # fmt: skip


def replacements(token: tokenize.TokenInfo) -> tuple[str, ...]:
    """A number goes up and down by one in its last digit."""
    if token.type == tokenize.NUMBER:
        number = Decimal(token.string)
        step = Decimal(1).scaleb(number.as_tuple().exponent)
        return str(number + step), str(number - step)
    declares = token.line.startswith("class ") or token.line[token.start[1] :].startswith("*,")
    return () if declares else SWAPS.get(token.string, ())


def mutants(path: Path) -> Iterator[tuple[str, str]]:
    """Each one's name, which holds the line with `«old→new»` in it, and its source."""
    source = path.read_text()
    lines = source.splitlines(keepends=True)
    scope = ""
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        (row, start), (_, end) = token.start, token.end
        if token.type == tokenize.NAME and start == 0:
            scope = re.match(r"(?:def |class )?(\w+)", token.line)[1]
        for new in replacements(token):
            before, after = lines[row - 1][:start], lines[row - 1][end:]
            changed = "".join([*lines[: row - 1], before, new, after, *lines[row:]])
            try:
                compile(changed, path, "exec")
            except SyntaxError:  # such as `for x not in`
                continue
            line = f"{before}«{token.string}→{new}»{after}".partition("  #")[0].strip()
            yield f"{path.stem}.{scope}: {line}", changed


def calls(path: Path) -> Iterator[Callable[[], None]]:
    """Each test of a file, with each set of its parameters."""
    module = importlib.import_module(".".join(path.with_suffix("").parts))
    for name, test in vars(module).items():
        if name.startswith("test_"):
            axes = [
                [dict(zip(names, row, strict=True)) for row in rows]
                if isinstance(names, tuple)
                else [{names: row} for row in rows]
                for names, rows in (mark.args for mark in getattr(test, "pytestmark", ()))
            ]
            for mixture in itertools.product(*axes):
                yield partial(test, **{key: it[key] for it in mixture for key in it})


def run(tests: list[Path]) -> None:
    for path in tests:
        for call in calls(path):
            call()


def passes(tests: list[Path]) -> bool:
    if os.fork() == 0:
        signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS_PER_MUTANT)
        try:
            run(tests)
            os._exit(0)
        finally:
            os._exit(1)
    return os.wait()[1] == 0


def load_libraries(tests: list[Path]) -> None:
    """Runs the tests unchanged, and forgets our own modules so that each fork reads them anew."""
    sys.path.insert(0, str(Path.cwd()))
    sys.dont_write_bytecode = True
    compileall.compile_dir(".", quiet=1)
    run(tests)
    for name in [it for it in sys.modules if it.partition(".")[0] in ("scoring", "tests")]:
        del sys.modules[name]
    gc.freeze()
    if not passes(tests):
        sys.exit("The tests fail in a fork with nothing changed")


def survivors(path: Path, chosen: list[tuple[str, str]], tests: list[Path]) -> Iterator[str]:
    nearest_first = sorted(
        tests, key=lambda it: (path.stem not in it.stem, it.parent.name != path.parent.name)
    )
    original, cached = path.read_text(), Path(importlib.util.cache_from_source(path))
    cached.unlink()  # a mutant of the same size and second would pass for it
    for name, source in chosen:
        path.write_text(source)
        if passes(nearest_first):
            yield name
    path.write_text(original)
    compileall.compile_file(path, quiet=1)


def find(folder: str, patterns: tuple[str, ...]) -> list[Path]:
    return [path for pattern in patterns for path in sorted(Path(folder).glob(pattern))]


def mutate(wanted: Callable[[int, str], bool], equivalent: set[str]) -> tuple[list[list], set[str]]:
    """A row of counts for each file, and the names of the mutants that died."""
    tests = find("tests/scoring", TESTS)
    load_libraries(tests)
    rows, killed = [], set()
    for path in find("scoring", SOURCES):
        chosen = [it for number, it in enumerate(mutants(path)) if wanted(number, it[0])]
        if chosen and path.name != NOT_PUBLISHED:
            alive = list(survivors(path, chosen, tests))
            unexplained = [name for name in alive if name not in equivalent]
            for name in unexplained:
                print("Survived:", name, flush=True)
            killed |= {name for name, _ in chosen} - set(alive)
            counts = len(chosen) - len(alive), len(alive) - len(unexplained), len(unexplained)
            rows.append([f"`{path}`", len(chosen), *counts])
    return rows, killed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="try every twentieth mutant")
    parser.add_argument("--only", type=Path, help="try only the survivors in an earlier output")
    options = parser.parse_args()
    earlier = options.only and options.only.read_text()
    groups = tomllib.loads(EQUIVALENT.read_text())["equivalent"]
    equivalent = {name for group in groups for name in group["mutants"]}

    def wanted(number: int, name: str) -> bool:
        return name in earlier if options.only else not options.quick or number % 20 == 0

    with tempfile.TemporaryDirectory() as copy:
        for folder in ("scoring", "tests/scoring"):
            skipped = shutil.ignore_patterns("__pycache__", "fitting")
            shutil.copytree(folder, Path(copy, folder), ignore=skipped)
        with chdir(copy):
            rows, killed = mutate(wanted, equivalent)
            existing = {name for path in find("scoring", SOURCES) for name, _ in mutants(path)}
    stale = sorted(equivalent - (existing - killed))
    for name in stale:
        print("Listed as equivalent, but killed or gone:", name)
    totals = [sum(row[column] for row in rows) for column in range(1, 5)]
    table = [[str(cell) for cell in row] for row in (*rows, ["All", *totals])]
    print_table(["File", "Mutants", "Killed", "Equivalent", "Survived"], table)
    sys.exit(1 if totals[-1] or stale else 0)


if __name__ == "__main__":
    main()
