"""What `validate` and `fit` share: their options, their failures and their summary."""

import hashlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

from cds_service.cli.output import ALL_READ, SOME_REFUSED, UNUSABLE, emit, warn
from cds_service.cohort.validation import wording
from cds_service.cohort.validation.samples import Sample, Tally
from cds_service.cohort.validation.study import Collector, Study
from mappings.assessment_text import printable
from mappings.tables.errors import TableError
from scoring.model_file import MOST_CHARS


def words(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not 0 < len(text.strip()) <= MOST_CHARS:
        raise click.BadParameter(f"must have 1 to {MOST_CHARS} characters")
    return text and text.strip()


outcome = click.option(
    "--outcome", required=True, metavar="COLUMN", help="Says whether it was cancer: yes or no."
)
out = click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder to write to.",
)
label = click.option(
    "--label",
    metavar="TEXT",
    callback=words,
    help="What the outcome means. Cards show it.  [default: its title]",
)


@contextmanager
def tallying(file: Path, folder: Path) -> Iterator[Tally]:
    """Ends the command, with the exit status that the tally calls for."""
    tally = Tally(partial(warn, file))
    try:
        yield tally
    except TableError as error:
        warn(file, error)
        sys.exit(UNUSABLE)
    except OSError as error:
        warn(error.filename or folder, error.strerror)
        sys.exit(UNUSABLE)
    sys.exit(SOME_REFUSED if tally.refused else ALL_READ)


def collect(samples: Iterable[Sample], only: str | None = None) -> Collector:
    return Collector(tqdm(samples, unit=" rows", delay=2, leave=False, disable=None), only)


def study_of(
    collected: Collector, tally: Tally, *, source: str, label: str, notes: Sequence[str] = ()
) -> Study:
    """Raises TableError."""
    if not collected.samples:
        reasons = "".join(f". {why}: {count:,}" for why, count in tally.left_out.items())
        raise TableError(f"has no nodule with a known outcome{reasons}")
    return Study(
        title="Validation of lung-nodule risk models",
        source=source,
        label=label,
        predictions=collected.predictions(),
        notes=[*notes, *collected.notes()],
        left_out=tally.left_out,
        **Study.columns(collected.samples),
    )


def print_summary(results: dict[str, Any], folder: Path, *, fitted: bool = False) -> None:
    emit(f"{results['n']:,} nodules, {results['events']:,} with the outcome")
    for reason, count in results["left_out"].items():
        emit(f"Left out: {count:,}. {reason}")
    width = max(len(it["name"]) for it in results["models"].values())
    emit(f"\n{'':{width}}  {'Scored':>7}  {'AUC (95% interval)':<22}  Observed/expected")
    for it in results["models"].values():
        auc = wording.number(it["auc"], 3)
        if it["auc_interval"]:
            auc += " ({:.3f} to {:.3f})".format(*it["auc_interval"])
        ratio = it["calibration"] and it["calibration"]["observed_expected"]["value"]
        few = "too few events to conclude" if it["n"] and it["evidence"] == "too-few" else ""
        line = f"{it['name']:{width}}  {it['n']:>7,}  {auc:<22}  {wording.number(ratio):<6} {few}"
        emit(line.rstrip())
    emit("\nReport: " + printable(str(folder / "report.html")))
    if fitted:
        emit("Model file: " + printable(str(folder / "model.json")))


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
