"""`nodule-cds measure`: one nodule, a manifest of many, or a study in the site's archive."""

import hashlib
import json
import sqlite3
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from cds_service.cli import options
from cds_service.cli.extras import needing
from cds_service.cli.output import ALL_READ, SOME_REFUSED, UNUSABLE, emit, emit_json, warn
from mappings.imaging.errors import ImageError
from mappings.imaging.measurement import Point, Refusal, Request, read_point
from mappings.imaging.output import measurement_json, measurement_text

# The options that each way of running takes, beside --filtered.
_ONE = {"ct", "mask", "form", "series", "segment", "carina", "picture"}
_TAKES = {
    "CT MASK": _ONE,
    "CT MASK --format fhir": _ONE | {"study_file", "centre", "contrast"},
    "--manifest": {"manifest", "out", "workers", "scheduler", "pictures", "encoding", "sheet"},
    "--study": {
        *("study", "config", "site", "dry_run", "form", "segment", "carina", "pictures"),
        *("centre", "contrast"),
    },
}
_NEEDS = {
    "CT MASK": {"ct", "mask"},
    "CT MASK --format fhir": {"ct", "mask", "study_file"},
    "--manifest": {"out"},
    "--study": {"config"},
}
_PATH = click.Path(path_type=Path)


def _point(_context: click.Context, _option: click.Parameter, text: str | None) -> Point | None:
    try:
        return None if text is None else read_point(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command()
@click.argument("ct", type=_PATH, required=False)
@click.argument("mask", type=_PATH, required=False)
@click.option("--format", "form", type=click.Choice(["text", "json", "fhir"]), default="text")
@click.option("--filtered", is_flag=True, help="Add the 1,581 filtered features of the nomogram.")
@click.option("--series", metavar="UID", help="The series, if the CT's folder holds several.")
@click.option("--segment", type=click.IntRange(1), help="The label, if the mask has several.")
@click.option("--carina", metavar="X,Y,Z", callback=_point, help="In mm, LPS.  [default: found]")
@click.option("--picture", type=_PATH, help="Draw what was measured, in this PNG file.")
@click.option("--manifest", type=_PATH, help="A table with the columns ct and mask.")
@click.option("--out", type=_PATH, help="The CSV file for the manifest's results.")
@click.option("--workers", type=click.IntRange(1, 1024), help="[default: one a core]")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask cluster, in place of local workers.")
@click.option("--pictures", type=_PATH, help="A folder for a manifest's or a study's pictures.")
@click.option("--sheet", metavar="NAME", help="The manifest's sheet, if it has several.")
@options.encoding
@click.option("--study", metavar="ID", help="An ImagingStudy: fetch it, measure it, write back.")
@click.option("--config", type=_PATH, help="The TOML file with the study's site.")
@click.option("--site", metavar="ID", help="The site, if the file has several.")
@click.option("--dry-run", is_flag=True, help="Write nothing to the FHIR server.")
@click.option("--study-file", type=_PATH, help="For --format fhir: the CT's ImagingStudy, in JSON.")
@click.option("--centre", metavar="NAME", help="For the Observation: the centre, as it was fitted.")
@click.option("--contrast/--no-contrast", default=None, help="[default: what the headers say]")
def measure(**given: Any) -> None:
    """Measure a nodule: its size, its radiomics, and its place in the chest.

    CT is a DICOM folder or a NIfTI or NRRD file. MASK is a DICOM SEG, NIfTI or NRRD file. For many,
    give --manifest and --out. For a study in the site's archive, give --study and --config.
    """
    way = _way(given)
    subject = given["manifest"] or given["study"] or given["ct"]
    try:
        with needing("imaging"):
            if given["pictures"]:
                given["pictures"].mkdir(parents=True, exist_ok=True)
            if way == "--study":
                from cds_service.cli.measure_study import measure_study

                status = measure_study(**{it: given[it] for it in (*_TAKES[way], "filtered")})
            else:
                status = _manifest(given) if way == "--manifest" else _one(given)
    except ImageError as error:
        warn(subject, error)
        status = UNUSABLE
    except OSError as error:
        warn(error.filename or subject, error.strerror)
        status = UNUSABLE
    sys.exit(status)


def _way(given: dict[str, Any]) -> str:
    context = click.get_current_context()
    one = "CT MASK --format fhir" if given["form"] == "fhir" else "CT MASK"
    way = "--manifest" if given["manifest"] else "--study" if given["study"] else one
    for parameter in context.command.params:
        name, hint = str(parameter.name), parameter.get_error_hint(context)
        is_given = context.get_parameter_source(name) == ParameterSource.COMMANDLINE
        if is_given and name not in {*_TAKES[way], "filtered"}:
            raise click.UsageError(f"{hint} does not go with `measure {way}`")
        if not is_given and name in _NEEDS[way]:
            raise click.UsageError(f"`measure {way}` needs {hint}")
    return way


def _one(given: dict[str, Any]) -> int:
    from mappings.imaging.measure import measure_all

    paths: dict[str, Any] = {it: given[it] and str(given[it]) for it in ("ct", "mask", "picture")}
    others = {it: given[it] for it in ("series", "segment", "carina", "filtered")}
    [result] = measure_all([Request(**(others | paths))])
    if isinstance(result, Refusal):
        raise ImageError(result.error)
    if given["form"] == "text":
        emit(measurement_text(result))
    elif given["form"] == "json":
        emit_json(measurement_json(result))
    else:
        from mappings.imaging.studies import measured_observation, read_study

        try:
            study = read_study(json.loads(given["study_file"].read_bytes()))
        except (json.JSONDecodeError, UnicodeError):
            raise ImageError("the ImagingStudy's file is not JSON") from None
        digest = hashlib.sha256(given["mask"].read_bytes()).hexdigest()[:16]
        name = f"{study.uid}/{digest}/{given['segment'] or 1}"
        said = {it: given[it] for it in ("centre", "contrast")}
        emit_json(measured_observation(result, study, name, **said))
    return ALL_READ


def _manifest(given: dict[str, Any]) -> int:
    from cds_service.cohort.executor import ClusterError, Executor
    from cds_service.cohort.measuring.batch import measure_manifest
    from cds_service.cohort.measuring.manifest import read_manifest
    from mappings.tables.errors import TableError

    path, out = given["manifest"], given["out"]
    if out.suffix.lower() != ".csv" or out.is_dir() or out.resolve() == path.resolve():
        raise click.BadParameter("must be a .csv file, and not the manifest", param_hint="--out")
    try:
        manifest = read_manifest(path, given["encoding"], given["sheet"])
        with needing("cohort"):
            executor = Executor(given["workers"], given["scheduler"])
        with executor:
            tally = measure_manifest(
                manifest,
                out,
                executor,
                filtered=given["filtered"],
                pictures=given["pictures"],
                refuse=lambda number, cause: warn(f"{path} row {number}", cause),
            )
    except (TableError, ClusterError) as error:
        raise ImageError(str(error)) from None
    except sqlite3.Error as error:
        warn(f"{out}.progress", f"{error}. If no other run is using it, delete it")
        return UNUSABLE
    emit(f"{out}: {tally.measured} measured, {tally.resumed} resumed, {tally.refused} refused")
    return SOME_REFUSED if tally.refused else ALL_READ
