"""Writes exports, and sweeps them through the command."""

import datetime as dt
import json
from dataclasses import dataclass
from pathlib import Path

from click.testing import CliRunner

from cds_service.cli import main
from mappings.fhir.resources import TYPES
from tests.cds_service.hooks.clinic import PATIENT, START
from tests.rigs.bulk_ehr import ndjson

DAY = START.date()
TODAY = dt.datetime.now(dt.UTC).date()


def named(name, chart):
    """A chart of tests/cds_service/hooks/records.py as another patient's."""
    return json.loads(json.dumps(chart).replace(PATIENT, name))


def write_export(folder: Path, resources, without=()):
    folder.mkdir(exist_ok=True)
    for kind in TYPES.difference(without):
        lines = ndjson(it for it in resources if it["resourceType"] == kind)
        (folder / f"{kind}.ndjson").write_bytes(lines)
    return folder


@dataclass
class Swept:
    status: int
    said: str
    out: Path

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.read_bytes().splitlines()]

    @property
    def row(self):
        assert self.status == 0, self.said
        (row,) = self.rows
        return row

    @property
    def problems(self):
        return self.out.with_name("list.problems.csv").read_text("utf-8")


def sweep(folder: Path, source, *options, suffix=".ndjson", day=DAY):
    out = folder / f"list{suffix}"
    words = ["sweep", source, "--out", out, "--workers", 2, *(["--as-of", day] if day else [])]
    result = CliRunner().invoke(main, list(map(str, [*words, *options])), catch_exceptions=False)
    return Swept(result.exit_code, result.output, out)
