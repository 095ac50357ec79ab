import datetime as dt
import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from cds_service.config import (
    Backend,
    Client,
    ConfigError,
    Identity,
    Server,
    Settings,
    Site,
    dev_settings,
    load_settings,
    settings_from,
    site_from,
)
from cds_service.config.site import Cards
from mappings.fhir.reader import read_order
from mappings.terminology import Coding, Concept
from scoring.policy import Policy
from tests import charts

BASE = "https://ehr.example.invalid/fhir"
CLIENT = {"issuer": "https://ehr.example.invalid", "jwks_url": "https://ehr.example.invalid/jwks"}
SITE = {"id": "general", "fhir_servers": [BASE], "client": CLIENT}
SANDBOX = CLIENT | {"issuer": "https://sandbox.cds-hooks.org"}
PREFERENCE = "urn:com.epic.cdshooks.action.code.system.preference-list-item"
DOCS = Path(__file__).parents[2] / "docs"
FILE = f"""
public_url = "https://cds.example.invalid/"
database_file = "database"
[[sites]]
id = "general"
fhir_servers = ["{BASE}"]
go_live = 2027-03-01
local_codes_file = "codes.csv"
policy.guideline = "bts-2015"
client = {{ issuer = "ehr", jwks_file = "keys.json" }}
backend = {{ client_id = "us", private_key = "SECRET" }}
"""


@pytest.fixture(autouse=True)
def no_database_variable(monkeypatch):
    monkeypatch.delenv("NODULE_CDS_DATABASE", raising=False)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "database").write_text("postgresql://user:SECRET@db/cds\n")
    (tmp_path / "keys.json").write_text("{}")
    (tmp_path / "codes.csv").write_text(
        "system,code,standard_system,standard_code\nurn:local,TOB,http://loinc.org,72166-2\n"
    )
    (tmp_path / "cds.toml").write_text(FILE)
    return tmp_path / "cds.toml"


def test_a_file_is_read_with_the_files_beside_it(file):
    settings = load_settings(file)
    (site,) = settings.sites
    assert settings.public_url == "https://cds.example.invalid"
    assert settings.database == "postgresql://user:SECRET@db/cds"
    assert (site.go_live, site.policy.guideline) == (dt.date(2027, 3, 1), "bts-2015")
    assert site.client.jwks_file == file.with_name("keys.json")
    assert site.terminology.meaning("smoking_questions", Concept((Coding("urn:local", "TOB"),)))


def test_no_repr_shows_a_secret(file):
    settings = load_settings(file)
    assert "SECRET" not in f"{settings!r} {settings.sites!r}"


def test_the_environment_names_the_database(file, monkeypatch):
    monkeypatch.setenv("NODULE_CDS_DATABASE", "sqlite:///other.db")
    assert load_settings(file).database == "sqlite:///other.db"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("cds.toml", b"sites = [", "is not TOML"),
        ("cds.toml", b"\xff", "is not TOML"),
        ("cds.toml", b"", "add a [[sites]] table"),
        ("cds.toml", b"sites = [1]", "sites[0]: Expected"),
        ("codes.csv", b"a,b", "sites[0].local_codes_file"),
        ("database", b"\xff", "database_file"),
    ],
)
def test_a_bad_file_is_named(file, name, content, message):
    file.with_name(name).write_bytes(content)
    with pytest.raises(ConfigError, match=f"cds.toml: .*{re.escape(message)}"):
        load_settings(file)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"none\.toml: cannot be read"):
        load_settings(tmp_path / "none.toml")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"deadline": 1}, "sites[0]: unknown key `deadline`; did you mean `deadline_ms`?"),
        ({"deadline_ms": 5}, "sites[0].deadline_ms: Expected `int` >= 150"),
        ({"profile": "cerner"}, "sites[0].profile: must be one of epic, oracle, standard"),
        ({"policy": {"guideline": "bts"}}, "sites[0].policy.guideline: must be one of bts-2015"),
        ({"client": {"jwks_url": BASE}}, "sites[0].client: add the key `issuer`"),
        ({"client": {"issuer": "a"}}, "exactly one of `jwks`, `jwks_file`, `jwks_url`"),
        ({"client": {"issuer": "a", "jwks_file": "none"}}, "jwks_file: there is no readable file"),
        ({"client": CLIENT | {"jwks_url": "http://a.invalid"}}, "`jwks_url` must use https"),
        ({"client": None}, "add [sites.client]"),
        ({"client": SANDBOX}, "`no_real_data = true`"),
        ({"fhir_servers": []}, "list the EHR's base URLs"),
        ({"fhir_servers": ["http://ehr.example.invalid"]}, "`fhir_servers` must use https"),
        ({"fhir_servers": ["https://me:pw@ehr.example.invalid"]}, "with no password"),
        ({"any_loopback_server": True}, "list the EHR's base URLs"),
        ({"link_rewrites": {"http://in": "https://out.invalid"}}, "one of `fhir_servers`"),
        ({"cors_origins": ["*"]}, "`cors_origins` must"),
        ({"cors_origins": ["https://a.invalid/"]}, "with no path"),
        ({"cors_origins": ["https://*.a.invalid"]}, "must name each host"),
        ({"bulk": {"origins": ["https://a.invalid/files"]}}, "with no path"),
        ({"smart": {"client_id": "a", "frame_ancestors": ["https://a;b"]}}, "must hold origins"),
        ({"order_codes": {"mri": ["s", "c"]}}, "has no step `mri`"),
        ({"order_codes": {"ct": "71250"}}, "must be [system, code, display]"),
        ({"override_codes": {"7": "busy"}}, "must be one of datawrong, declined"),
        ({"profile": "oracle"}, "set `client.tenant`"),
        ({"server": {"lacks": ["Condition"]}}, "server.lacks[0]: must be one of"),
        ({"server": {"ca_file": __file__}}, "`ca_file` must hold certificates"),
        ({"identity": CLIENT | {"audience": "https://a/cds-services"}}, "must differ"),
    ],
)
def test_an_error_names_the_key_and_the_fix(change, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        settings_from({"sites": [SITE | change]})


def test_only_hooks_can_be_served_below_a_path():
    below = {"public_url": "https://cds.example.invalid/nodules/"}
    assert settings_from(below | {"sites": [SITE]}).public_url.endswith("/nodules")
    staff = {"identity": CLIENT | {"audience": "a", "sign_in": {"client_id": "a"}}}
    for pages in ({"smart": {"client_id": "a"}}, staff):
        with pytest.raises(ConfigError, match="`public_url` can have no path"):
            settings_from(below | {"sites": [SITE | pages]})


def test_a_file_cannot_switch_authentication_off():
    with pytest.raises(ConfigError, match="serve --dev"):
        settings_from({"dev": True, "sites": [SITE]})


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({}, "two sites have the id"),
        ({"id": "b"}, "its own `client.tenant`"),
        ({"id": "b", "client": CLIENT | {"tenant": "b"}}, "its own `client.tenant`"),
        ({"id": "b", "client": SANDBOX, "no_real_data": True}, "share a FHIR server"),
    ],
)
def test_two_sites_cannot_be_confused(second, message):
    with pytest.raises(ConfigError, match=message):
        settings_from({"sites": [SITE, SITE | second]})


def test_epic_gets_its_card_shape_and_no_standard_order():
    site = site_from(SITE | {"profile": "epic"})
    assert site.cards.selection_behavior == "any"
    assert (site.write_back, site.order_codes) == ("note", {})


def test_a_site_changes_one_default_and_keeps_the_others():
    oracle = {"profile": "oracle", "client": CLIENT | {"tenant": "t"}}
    site = site_from(SITE | oracle | {"write_back": "off", "server": {"connections": 4}})
    assert (site.write_back, site.server.connections) == ("off", 4)
    assert (site.server.lacks, site.cards.app_context) == (("ImagingStudy",), False)


def test_an_order_code_is_placed_and_recognised_with_its_interval():
    codes = {"ct-6": [PREFERENCE, "CT6", "CT in 6 months"], "ct": [PREFERENCE, "CT"]}
    site = site_from(SITE | {"order_codes": codes})
    draft = {"resourceType": "ServiceRequest", "code": charts.concept(PREFERENCE, "CT6")}
    assert site.code_to_place("optional-ct", 6.0).code == "CT6"
    assert site.code_to_place("ct", 12).code == "CT"
    assert site.code_to_place("pet-ct").code == "81554-8"
    assert read_order(draft, terminology=site.terminology).kind == "ct"
    assert site.months_of([(PREFERENCE, "CT6")]) == 6
    assert site.months_of([(PREFERENCE, "CT")]) is None


def test_a_code_of_two_intervals_stands_for_neither():
    site = site_from(SITE | {"order_codes": {"ct-3": ["s", "c"], "ct-6": ["s", "c"]}})
    assert site.months_of([("s", "c")]) is None


@pytest.mark.parametrize(
    ("url", "is_ours"),
    [
        (f"{BASE}/", True),
        ("https://EHR.example.invalid:443/fhir", True),
        (f"{BASE}2", False),
        (f"{BASE}/Patient", False),
        (f"{BASE}?x", False),
        ("http://ehr.example.invalid/fhir", False),
        ("https://ehr.example.invalid:8443/fhir", False),
        ("https://ehr.example.invalid@other.invalid/fhir", False),
        ("http://127.0.0.1/fhir", False),
        ("https://[", False),
    ],
)
def test_which_servers_are_a_sites(url, is_ours):
    assert site_from(SITE).base_of(url) == (BASE if is_ours else None)


def test_the_dev_site_reaches_loopback_and_nothing_else():
    (site,) = dev_settings(8001, False, "bts-2015").sites
    assert (site.id, site.write_back, site.policy.guideline) == ("dev", "off", "bts-2015")
    assert all(map(site.base_of, ["http://localhost:1/a", "http://127.0.0.1:2", "http://[::1]:3"]))
    assert not any(map(site.base_of, [BASE, "http://127.0.0.1.example.invalid", "file:///a"]))


def test_the_reference_names_every_key():
    text = (DOCS / "configuration.md").read_text()
    kinds = (Policy, Settings, Site, Client, Identity, Backend, Cards, Server)
    keys = {field.name for kind in kinds for field in msgspec.structs.fields(kind)}
    keys -= {"dev", "any_loopback_server"}  # which no file may set
    assert {key for key in keys if f"{key}`" not in text} == set()


@pytest.mark.parametrize("page", ["configuration.md", "integration.md"])
def test_the_examples_in_the_docs_load(page, tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    (tmp_path / "backend.pem").touch()
    assert examples
    for example in examples:
        assert settings_from(tomllib.loads(example), tmp_path).sites
