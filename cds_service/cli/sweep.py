"""`nodule-cds sweep`: a bulk export in, a worklist out."""

import asyncio
import datetime as dt
import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
from click.core import ParameterSource

from cds_service.cli import options
from cds_service.cli.errors import UnusableError
from cds_service.cli.output import ALL_READ, SOME_REFUSED
from cds_service.cohort.executor import ClusterError, Executor
from cds_service.cohort.saving import load, save
from cds_service.cohort.sweep import output
from cds_service.cohort.sweep.charts import Reader
from cds_service.cohort.sweep.files import SUFFIXES, files_in
from cds_service.cohort.sweep.results import Summary
from cds_service.cohort.sweep.run import Export, Sweep
from cds_service.cohort.sweep.work import SweepError, claimed, clear
from mappings.assessment_text import printable
from mappings.fhir.searches import searches_for
from mappings.terminology import STANDARD, LocalCodesError
from scoring.policy import GuidelineId, Policy

# Takes a sweep up to its rows. It also gives the number of patients left in the outbox.
Plan = Callable[[Executor, Path], tuple[Sweep, int]]
_FINISHED = "finished.json"


def _out(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path.suffix.lower() not in output.SUFFIXES:
        raise click.BadParameter(f"must end in one of {', '.join(output.SUFFIXES)}")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise click.BadParameter("must be a file in a folder that exists and can be written to")
    return path.resolve()


@click.command()
@click.argument("source")
@click.option("--out", type=Path, required=True, callback=_out, metavar="FILE",
              help="The worklist: .csv, .xlsx, .parquet or .ndjson.")  # fmt: skip
@click.option("--as-of", callback=options.date, metavar="YYYY-MM-DD",
              help="The day; a site then records nothing.  [default: today]")  # fmt: skip
@click.option("--workers", type=click.IntRange(1), help="Processes.  [default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="Use this Dask cluster instead.")
@click.option("--work", type=Path, metavar="DIR", help="For work files.  [default: FILE.work]")
@click.option("--restart", is_flag=True, help="Drop the work of an unfinished sweep.")
@click.option("--allow-partial", is_flag=True, help="Exit with 0 even if something was refused.")
@options.guideline
@click.option("--local-codes", type=Path, metavar="FILE", help="A ConceptMap or CSV of own codes.")
@click.option("--config", type=Path, envvar="NODULE_CDS_CONFIG", metavar="FILE", help="The sites.")
@click.option("--site", metavar="ID", help="The site whose export the folder is.")
@click.option("--database", metavar="URL", help="The ledger.  [default: the configured one]")
@click.option("--write-back", is_flag=True, help="Send new assessments to the site's EHR.")
@click.option("--export-url", metavar="URL", help="Take up the export that has this status URL.")
def sweep(
    source: str,
    out: Path,
    as_of: dt.date | None,
    workers: int | None,
    scheduler: str | None,
    work: Path | None,
    restart: bool,
    allow_partial: bool,
    guideline: GuidelineId,
    local_codes: Path | None,
    config: Path | None,
    site: str | None,
    database: str | None,
    write_back: bool,
    export_url: str | None,
) -> None:
    """List a whole population's nodules, the most pressing first.

    SOURCE is a folder of bulk NDJSON files, or the id of a configured site, whose Group is then
    exported. With a site, the results also go into its ledger. If a sweep stops, run the same
    command again: it resumes.
    """
    work = (work or out.with_name(f"{out.name}.work")).resolve()
    folder = Path(source).resolve()
    if out.is_relative_to(work) or (folder.exists() and folder.is_relative_to(work)):
        raise click.UsageError("SOURCE and --out cannot be inside --work, which is emptied.")
    try:
        is_site = config and not site and not folder.is_dir()
        files = None if is_site else _folder(folder, (out, work))
        if files and not site:
            _refuse("go with a site: add --site", "config", "database", "write_back", "export_url")
            plan: Plan = partial(_alone, files, _reader(as_of, local_codes), Policy(guideline))
        else:
            _refuse("are set by the site's configuration", "guideline", "local_codes")
            plan = _at_site(config, site or source, database, files, export_url, as_of, write_back)
        with claimed(work):
            if restart:
                clear(work)
            summary = _carry_out(plan, workers, scheduler, work, out)
    except (SweepError, ClusterError, LocalCodesError, OSError, KeyboardInterrupt) as error:
        kept = f"\nThe work so far is in {work}, and holds patient data. Run this again to resume."
        raise UnusableError(
            printable(str(error) or "interrupted") + kept * _has_work(work)
        ) from None
    _tell(summary, out)
    sys.exit(SOME_REFUSED if summary.failed and not allow_partial else ALL_READ)


def _refuse(why: str, *names: str) -> None:
    source_of = click.get_current_context().get_parameter_source
    if given := [it for it in names if source_of(it) == ParameterSource.COMMANDLINE]:
        listed = ", ".join(f"--{it.replace('_', '-')}" for it in given)
        raise click.UsageError(f"{listed}: such options {why}.")


def _has_work(work: Path) -> bool:
    return (work / "export").exists() or (work / "steps").exists()


def _folder(folder: Path, ours: tuple[Path, ...]) -> Export:
    if not folder.is_dir():
        raise SweepError(f"{folder} is not a folder. For a site of that id, add --config")
    files = files_in(folder, ours)
    if not files:
        raise SweepError(f"{folder} holds no file that ends in {', '.join(SUFFIXES)}")
    oldest = min(it.stat().st_mtime for it in files)
    return Export(files, dt.datetime.fromtimestamp(oldest, dt.UTC))


def _reader(as_of: dt.date | None, local_codes: Path | None) -> Reader:
    terminology = STANDARD.with_local_codes(local_codes) if local_codes else STANDARD
    day = as_of or dt.datetime.now(dt.UTC).astimezone().date()
    return Reader(day, terminology, searches_for(terminology))


def _alone(
    files: Export, reader: Reader, policy: Policy, executor: Executor, work: Path
) -> tuple[Sweep, int]:
    swept = Sweep(files, reader, executor, work, policy)
    swept.find()
    swept.assess(policy)
    return swept, 0


def _at_site(
    config: Path | None,
    site_id: str,
    database: str | None,
    files: Export | None,
    status_url: str | None,
    as_of: dt.date | None,
    write_back: bool,
) -> Plan:
    # A sweep of a folder alone need not wait for the service's libraries to load.
    from cds_service.cohort.sweep.site import order_for, sweep_site

    if config is None:
        raise click.UsageError("--site needs --config.")
    if files:
        _refuse("go with a site's own export, not with a folder", "export_url")
    if as_of:
        _refuse("cannot go with --as-of, which records nothing", "write_back")
    order = order_for(config, site_id, database, write_back=write_back)
    order.files, order.status_url, order.as_of = files, status_url, as_of
    return lambda executor, work: asyncio.run(sweep_site(order, executor, work))


def _carry_out(
    plan: Plan, workers: int | None, scheduler: str | None, work: Path, out: Path
) -> Summary:
    """The note that it has finished goes last, so that a kill while tidying repeats nothing."""
    summary = load(work / _FINISHED, Summary) if out.exists() else None
    if summary is None:
        with Executor(workers, scheduler) as executor:
            swept, unsent = plan(executor, work)
        summary = swept.sum_up()
        summary.unsent = unsent
        output.write_problems(swept.results, out, swept.troubles())
        output.write_worklist(swept.results, out, summary.notes())
        save(work / _FINISHED, summary, durable=True)
    clear(work, keep=_FINISHED)
    clear(work)
    return summary


def _tell(summary: Summary, out: Path) -> None:
    lines = [*summary.bad_lines, *summary.notes(), f"The worklist is in {out}"]
    if summary.listed:
        lines.append(f"The problems are listed in {output.problems_file(out)}")
    for line in lines:
        click.echo(printable(line), err=True)
