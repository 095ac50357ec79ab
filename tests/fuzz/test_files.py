"""Each file that a user gives is read, or refused with a message. None ends in a traceback."""

import datetime as dt
import json
import tomllib
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from click.testing import CliRunner

from cds_service.cli.assess import assess
from cds_service.cli.score import score
from cds_service.config import ConfigError, load_settings, settings_from
from mappings.model_files import ModelFileError, read_model_file
from mappings.terminology import Code
from mappings.terminology.local_codes import read_local_codes
from tests import charts
from tests.fuzz.damage import ODD, damaged, scratched, seeded
from tests.fuzz.samples import CHARTS
from tests.scoring import fitted

EXAMPLES = Path(__file__).parents[2] / "examples"
LOCAL = "urn:oid:1.2.3.4"
CODES = f"system,code,standard_system,standard_code\n{LOCAL},TOBACCO,{charts.LOINC},72166-2\n"
CONCEPT_MAP = {
    "resourceType": "ConceptMap",
    "group": [
        {
            "source": LOCAL,
            "target": charts.LOINC,
            "element": [
                {"code": "TOBACCO", "target": [{"code": "72166-2", "equivalence": "equivalent"}]}
            ],
        }
    ],
}
CONFIG = """
public_url = "https://cds.example.invalid"
[[sites]]
id = "north"
profile = "epic"
fhir_servers = ["https://ehr.example.invalid/fhir"]
link_rewrites = { "http://inner.invalid/fhir" = "https://ehr.example.invalid/fhir" }
cors_origins = ["https://ehr.example.invalid"]
go_live = 2026-01-01
roles = ["doctor"]
local_codes_file = "codes.csv"
order_codes = { ct-6 = ["urn:local", "CT6", "CT in six months"] }
override_codes = { no = "declined" }
policy = { guideline = "bts-2015", grace_days = 14 }
limits = { findings = 20 }
server = { lacks = ["ImagingStudy"], connections = 4 }
client = { issuer = "https://ehr.example.invalid", jwks_url = "https://ehr.example.invalid/keys" }
identity = { issuer = "https://id.example.invalid", audience = "audit", jwks_file = "codes.csv" }
backend = { client_id = "us", private_key_file = "codes.csv", token_url = "https://t.invalid" }
"""
ROW = {
    "id": "p", "age": 66, "sex": "male", "smoking": "former", "pack_years": 40,
    "years_since_quit": 5, "long_axis_mm": 14, "short_axis_mm": 10, "volume_mm3": 900,
    "composition": "solid", "lobe": "RUL", "suv_max": 3.1, "nodule_count": 1,
    "prior_long_axis_mm": 11, "days_since_prior": 95, "scan_date": "2026-06-01",
}  # fmt: skip


def run(command, seed, *arguments):
    result = CliRunner().invoke(command, [*map(str, arguments), "--as-of", "2026-06-15"])
    if not isinstance(result.exception, SystemExit | None):
        raise AssertionError(f"seed {seed}") from result.exception
    assert result.exit_code == 0 or result.stderr, seed
    return result.exit_code


def spoiled(value, rng):
    """As JSON, with its structure or its bytes damaged."""
    if rng.random() < 0.75:
        return json.dumps(damaged(value, rng)).encode()
    return scratched(json.dumps(value).encode(), rng)


@pytest.mark.parametrize("form", ["text", "json", "fhir"])
def test_fhir_files(tmp_path, form):
    path, statuses = tmp_path / "chart.json", set()
    for seed, rng in seeded(100):
        rng.seed(f"{form}{seed}")
        chart = rng.choice(CHARTS)
        lines = [
            spoiled(it, rng) if rng.random() < 0.2 else json.dumps(it).encode() for it in chart
        ]
        path.write_bytes(b"\n".join(lines) if seed % 2 else spoiled(charts.searchset(*chart), rng))
        statuses.add(run(assess, seed, path, "--format", form))
    assert statuses >= {0, 1}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx"])
def test_tables(tmp_path, suffix):
    path, book = tmp_path / f"table.{suffix}", openpyxl.Workbook()
    book.active.append(list(ROW))
    book.active.append(list(ROW.values()))
    book.save(path)
    whole = path.read_bytes() if suffix == "xlsx" else (EXAMPLES / "nodules.csv").read_bytes()
    statuses = set()
    for seed, rng in seeded(80):
        path.write_bytes(spoiled(ROW, rng) if suffix == "jsonl" else scratched(whole, rng))
        statuses.add(run(score, seed, path, "--format", rng.choice(["text", "json", "csv"])))
    assert len(statuses) > 1


def test_mappings(tmp_path):
    table, path = tmp_path / "table.csv", tmp_path / "mapping.toml"
    table.write_bytes(b"\n".join((EXAMPLES / "outcomes.csv").read_bytes().split(b"\n")[:4]))
    whole, statuses = b'encoding = "utf-8"\n' + (EXAMPLES / "outcomes.toml").read_bytes(), set()
    for seed, rng in seeded(100):
        path.write_bytes(scratched(whole, rng))
        statuses.add(run(score, seed, table, "--mapping", path))
    assert statuses >= {0, 2}


def test_local_codes(tmp_path):
    chart, path, statuses = tmp_path / "chart.json", tmp_path / "codes", set()
    chart.write_text(json.dumps(charts.searchset(*CHARTS[0])))
    for seed, rng in seeded(40):
        path.write_bytes(spoiled(CONCEPT_MAP, rng) if seed % 2 else scratched(CODES.encode(), rng))
        statuses.add(run(assess, seed, chart, "--local-codes", path))
    assert statuses == {0, 2}


def test_configuration(tmp_path):
    path, read = tmp_path / "cds.toml", 0
    (tmp_path / "codes.csv").write_text(CODES)
    odd = [it for it in ODD if it not in (None, [None], "\ud800")] + [dt.date.max, dt.time()]
    for seed, rng in seeded(150):
        path.write_bytes(scratched(CONFIG.encode(), rng))
        with suppress(ConfigError):
            table = damaged(tomllib.loads(CONFIG), rng, odd)
            settings = settings_from(table, tmp_path) if seed % 2 else load_settings(path)
            read += all(it.client and it.fhir_servers for it in settings.sites)
    assert read > 5


@pytest.mark.parametrize("kind", fitted.KINDS)
def test_a_model_file_that_is_accepted_can_be_served(tmp_path, kind):
    path, row, served = tmp_path / "model.json", tmp_path / "row.jsonl", 0
    mask = fitted.MASK
    signs = {"irregular": True, "enhancing": True, "contrast": True}
    row.write_text(
        json.dumps(ROW | signs | mask.values | mask.features | {"extraction": mask.extraction})
    )
    for seed, rng in seeded(150):
        path.write_bytes(spoiled(json.loads(fitted.PATHS[kind].read_bytes()), rng))
        with suppress(ModelFileError):
            read_model_file(path)
            served += run(score, seed, row, "--model-file", path, "--format", "json") == 0
    assert served


@pytest.mark.parametrize("value", ["[" * 2000, "9" * 5000], ids=["deep", "long"])
def test_toml_that_its_parser_does_not_call_malformed(tmp_path, value):
    (path := tmp_path / "a.toml").write_text(f"a = {value}")
    with pytest.raises(ConfigError, match="is not TOML"):
        load_settings(path)
    assert run(score, value, EXAMPLES / "nodules.csv", "--mapping", path) == 2


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t"])
def test_local_codes_as_a_spreadsheet_saves_them(tmp_path, delimiter):
    text = f"System ,CODE,Standard system,standard_code\r\n,,,\r\n \r\n{CODES.splitlines()[1]}"
    (path := tmp_path / "codes.csv").write_bytes(text.replace(",", delimiter).encode("utf-8-sig"))
    assert read_local_codes(path) == [(Code(LOCAL, "TOBACCO"), Code(charts.LOINC, "72166-2"))]
