"""What a sweep found, as it is kept for each batch and summed up at the end."""

import datetime as dt
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import Struct

from cds_service.cohort.saving import save, written
from mappings.worklist import Row, priority
from scoring.care import day_in_words
from scoring.chart import Chart, Problem, Topic
from scoring.follow_up import State


class Trouble(Struct, frozen=True, array_like=True):
    """One line of the list of problems."""

    patient: str
    place: str
    problem: str


def failed(patient: str, error: Exception) -> Chart:
    """A fault of ours on one chart must not cost everyone's rows. Its text may quote a chart."""
    problem = Problem(f"Patient/{patient}", f"Not assessed: {type(error).__name__} in Nodule CDS")
    return Chart(patient, unread=tuple(sorted(get_args(Topic))), problems=(problem,))


class Results(Struct):
    rows: list[Row] = []
    troubles: list[Trouble] = []
    refused: int = 0
    unread_reports: int = 0
    incomplete: int = 0
    withheld: int = 0

    def add(self, chart: Chart, rows: list[Row]) -> None:
        self.rows += rows
        self.incomplete += bool(chart.unread) or not all(row.complete for row in rows)
        for problem in chart.problems:
            self.refused += problem.refused and "/" in problem.reference  # or it was a bad line
            self.troubles.append(Trouble(chart.patient, problem.reference, problem.message))
        for report in chart.unread_reports:
            self.unread_reports += 1
            self.troubles.append(Trouble(chart.patient, report.reference, report.quote or ""))
        if chart.unread and not rows:
            cause = f"No nodule was found, but this was not read: {', '.join(chart.unread)}"
            self.troubles.append(Trouble(chart.patient, "", cause))


class Tally(Struct):
    """A batch without its rows."""

    states: list[str]
    patients: int
    incomplete: int
    refused: int
    unread_reports: int
    withheld: int
    troubles: list[Trouble]


class Summary(Struct):
    """`lacking` names the resource types that are unknown. `bad_lines` cite the first few.

    With `lacks_findings`, one of those types can show a nodule.
    `listed` counts the lines of the list of problems, and `withheld` the charts that the site's
    server was asked to complete, and did not.
    """

    taken: dt.datetime
    patients: int = 0
    resources: int = 0
    with_nodules: int = 0
    states: dict[str, int] = {}
    incomplete: int = 0
    refused: int = 0
    unread_reports: int = 0
    lacking: list[str] = []
    lacks_findings: bool = False
    bad_lines: list[str] = []
    listed: int = 0
    withheld: int = 0
    unsent: int = 0

    @property
    def failed(self) -> bool:
        """A type that the export lacks is unknown, but nothing of it was refused."""
        return bool(self.refused or self.unread_reports or self.withheld or self.unsent)

    @property
    def partial(self) -> bool:
        return bool(self.refused or self.unread_reports or self.lacks_findings or self.incomplete)

    def notes(self) -> list[str]:
        """In words, and without any patient's data."""
        states = [f"{self.states[it]:,} {it}" for it in get_args(State) if it in self.states]
        notes = [
            f"Read {self.resources:,} resources of {self.patients:,} patients, "
            f"exported on {day_in_words(self.taken.date())}.",
            f"Patients with a nodule: {self.with_nodules:,}."
            + f" Nodules: {', '.join(states)}." * bool(states),
        ]
        if self.partial:
            notes.append("This sweep is PARTIAL: a nodule or an order may be missing from it.")
        if self.lacking:
            notes.append(f"Absent or incomplete in the export: {', '.join(self.lacking)}.")
        counts = {
            "Lines or resources refused": self.refused,
            "Reports not read": self.unread_reports,
            "Charts not read in full": self.incomplete,
            "Of those, charts that the server did not complete": self.withheld,
            "Patients whose write-back is still in the outbox": self.unsent,
        }
        return notes + [f"{name}: {count:,}." for name, count in counts.items() if count]

    def add(self, tally: Tally) -> None:
        self.with_nodules += tally.patients
        self.incomplete += tally.incomplete
        self.refused += tally.refused
        self.unread_reports += tally.unread_reports
        self.withheld += tally.withheld
        self.listed += len(tally.troubles)
        for state in tally.states:
            self.states[state] = self.states.get(state, 0) + 1


def save_results(folder: Path, number: int, results: Results) -> None:
    """The tally comes last, and so marks the batch as done."""
    with written(folder / f"{number}.rows") as file:
        for row in results.rows:
            fields = msgspec.structs.asdict(row) | {"priority": priority(row)}
            file.write(msgspec.json.encode(fields) + b"\n")
    tally = Tally(
        [row.state for row in results.rows],
        len({row.patient for row in results.rows}),
        results.incomplete,
        results.refused,
        results.unread_reports,
        results.withheld,
        results.troubles,
    )
    save(folder / f"{number}.json", tally)
