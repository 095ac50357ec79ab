"""The steps from an export's files to its rows. Each job's result is kept, and not made twice."""

import datetime as dt
import hashlib
import re
import shutil
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from functools import partial
from importlib.metadata import version
from itertools import chain, groupby
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import psutil  # type: ignore[import-untyped]
from msgspec import Struct
from msgspec.structs import replace

from cds_service.cohort.executor import Executor, Lost
from cds_service.cohort.saving import load
from cds_service.cohort.sweep import charts, sift
from cds_service.cohort.sweep.charts import Read, Reader
from cds_service.cohort.sweep.files import pieces_of
from cds_service.cohort.sweep.grouping import batches
from cds_service.cohort.sweep.outcome import HARMLESS
from cds_service.cohort.sweep.results import Summary, Tally, Trouble
from cds_service.cohort.sweep.sift import Sifted
from cds_service.cohort.sweep.wanted import Want, save_wanted
from cds_service.cohort.sweep.work import SweepError, clear
from mappings.fhir.resources import TYPES
from scoring.policy import Policy

T = TypeVar("T")
CITED_LINES = 10


class Export(Struct, frozen=True):
    """`asked` are the types that the server was asked for: without any file, they are empty.

    The charts may have changed since the time `taken`.
    """

    files: list[Path]
    taken: dt.datetime
    asked: frozenset[str] = frozenset()


class Sweep:
    """Call `find`; then `assess`, or `read` and save each batch's results; then `sum_up`."""

    def __init__(
        self, export: Export, reader: Reader, executor: Executor, work: Path, terms: object
    ) -> None:
        """Earlier work counts only if it was on the same files, and under the same `terms`."""
        self._export, self._reader, self._executor = export, reader, executor
        self._pieces = [piece for path in export.files for piece in pieces_of(path)]
        self._sifted: list[Sifted] = []
        self._lacking: list[str] = []
        stamps = [it.stat().st_mtime_ns for it in export.files]
        ours = (reader.terminology.version, version("nodule-cds"), psutil.boot_time())
        inputs = (self._pieces, stamps, reader.as_of, terms, ours)
        steps = work / "steps"
        self._root = steps / hashlib.sha256(msgspec.json.encode(inputs)).hexdigest()[:16]
        if steps.exists() and not self._root.exists():
            clear(steps)
        self.results = self._folder("results")

    def find(self, known: Collection[str] = ()) -> None:
        """Put aside the whole chart of each patient who may have a nodule, or is `known`."""
        leads, pieces = self._folder("leads"), list(enumerate(self._pieces))
        find = partial(sift.find_leads, leads, self._reader.terminology)
        self._complete(find, pieces, leads, ".json", "Reading")
        self._sifted = list(_loaded(leads, Sifted))
        self._note_lacking()

        wanted = self._root / "wanted.sqlite"
        if not wanted.exists():
            save_wanted(wanted, self._screen(leads, known))
        spools = self._folder("charts")
        pieces = [it for it in pieces if self._holds_charts(it[0])]
        find = partial(sift.find_charts, leads, spools, wanted)
        self._complete(find, pieces, spools, ".index", "Sifting")

    def assess(self, policy: Policy) -> None:
        spools = self._folder("charts")
        assess = partial(charts.assess_batch, spools, self.results, self._reader, policy)
        self._complete(assess, batches(spools), self.results, ".json", "Assessing")

    def read(self) -> Generator[tuple[int, list[Read]]]:
        """The batches that have no results yet, with their numbers."""
        spools = self._folder("charts")
        read = partial(charts.read_batch, spools, self._reader)
        return self._run(read, batches(spools), self.results, ".json", "Assessing")

    def sum_up(self) -> Summary:
        types = sum((Counter(it.types) for it in self._sifted), Counter[str]())
        summary = Summary(
            self._export.taken, types["Patient"], types.total(), lacking=self._lacking
        )
        unread = (self._reader.searches[key].topics for key in self._reader.lacking)
        summary.lacks_findings = any("findings" in it or "conditions" in it for it in unread)
        summary.listed = len(self._lacking)
        summary.refused = sum(it.refused + bool(it.damage) for it in self._sifted)
        for trouble in self._bad_lines():
            summary.listed += 1
            if len(summary.bad_lines) < CITED_LINES:
                summary.bad_lines.append(f"{trouble.place}: {trouble.problem}")
        for tally in _loaded(self.results, Tally):
            summary.add(tally)
        return summary

    def troubles(self) -> Iterator[Trouble]:
        for kind in self._lacking:
            yield Trouble("", kind, "The export lacks all or part of this type")
        yield from self._bad_lines()
        for tally in _loaded(self.results, Tally):
            yield from tally.troubles

    def _screen(self, leads: Path, known: Collection[str]) -> Iterator[Want]:
        folder = self._folder("screened")
        screen = partial(charts.screen, leads, self._folder("charts"), folder, self._reader)
        self._complete(screen, batches(leads), folder, ".json", "Screening")
        return chain(((it, it) for it in known), chain.from_iterable(_loaded(folder, list[Want])))

    def _holds_charts(self, number: int) -> bool:
        sifted = self._sifted[number]
        return bool(sifted.refused) or not TYPES.isdisjoint(sifted.types)

    def _note_lacking(self) -> None:
        """A type is known if it has a resource or an empty file, and no file of it is damaged."""
        if not any(TYPES.intersection(it.types) for it in self._sifted):
            first = next(self._bad_lines(), None)
            cause = f" ({first.place}: {first.problem})" if first else ""
            shutil.rmtree(self._root.parent)
            raise SweepError(f"the export holds no patient's record{cause}")
        severities = {severity for it in self._sifted for severity in it.severities}
        known = set(self._export.asked if severities <= {"information"} else ())
        damaged: set[str] = set()
        for piece, sifted in zip(self._pieces, self._sifted, strict=True):
            named = TYPES.intersection(re.findall(r"[A-Za-z]+", Path(piece.path).name))
            known.update(sifted.types or (() if sifted.refused else named))
            if sifted.damage:
                damaged.update(named.union(sifted.types) or TYPES)
        if not severities <= HARMLESS:
            damaged = set(TYPES)  # an error need not say what it left out
        types = {key: search.resource_type for key, search in self._reader.searches.items()}
        lacking = {key: kind for key, kind in types.items() if kind not in known - damaged}
        self._reader = replace(self._reader, lacking=frozenset(lacking))
        self._lacking = sorted(set(lacking.values()))

    def _bad_lines(self) -> Iterator[Trouble]:
        pairs = zip(self._pieces, self._sifted, strict=True)
        for path, pieces in groupby(pairs, key=lambda it: it[0].path):
            before = 0
            for _, sifted in pieces:
                for number, cause in sifted.bad:
                    yield Trouble("", f"{path} line {before + number}", cause)
                if more := sifted.refused - len(sifted.bad):
                    yield Trouble("", path, f"has {more:,} more bad lines")
                if sifted.damage:
                    yield Trouble("", path, sifted.damage)
                before += sifted.lines

    def _folder(self, name: str) -> Path:
        folder = self._root / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _complete(self, *arguments: Any) -> None:
        for _ in self._run(*arguments):
            pass

    def _run(
        self,
        function: Callable[[tuple[int, Any]], T],
        jobs: Iterable[tuple[int, Any]],
        folder: Path,
        mark: str,
        label: str,
    ) -> Generator[tuple[int, T]]:
        """Runs the jobs whose file with the suffix `mark` is not in `folder` yet."""
        left = (job for job in jobs if not (folder / f"{job[0]}{mark}").exists())
        todo = list(left) if isinstance(jobs, list) else left
        for (number, _), result in self._executor.run(function, todo, label=label, unit="part"):
            if isinstance(result, Lost):
                raise SweepError(f"{label} part {number} failed: {result.reason}")
            yield number, result


def _loaded(folder: Path, kind: type[T]) -> Iterator[T]:
    """The results of a step, in the order of its jobs."""
    for path in sorted(folder.glob("*.json"), key=lambda it: int(it.stem)):
        if (value := load(path, kind)) is not None:
            yield value
