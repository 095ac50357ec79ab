import json

import pytest
from click.testing import CliRunner

from cds_service.auth.signing import SigningKey, jwk_set
from cds_service.cli import main
from cds_service.hooks.reasons import REASONS
from mappings.fhir.searches import SEARCHES
from tests import charts
from tests.rigs.mock_ehr import TOKEN, MockEhr

KEY = SigningKey.generate("ES384", "ours")
BACKEND = 'backend = { client_id = "us", private_key_file = "key.pem", key_id = "ours" }\n'


@pytest.fixture
def mock():
    with MockEhr(charts.lions_prey_patient("p")).serve() as ehr:
        ehr.register("us", jwk_set(KEY))
        yield ehr


@pytest.fixture
def doctor(mock, tmp_path):
    (tmp_path / "key.pem").write_text(KEY.pem())
    (tmp_path / "keys.json").write_text(json.dumps(jwk_set(KEY)))

    def run(*arguments, site=BACKEND, **options):
        (tmp_path / "cds.toml").write_text(
            'public_url = "https://cds.example.invalid"\n'
            f'[[sites]]\nid = "a"\nfhir_servers = ["{mock.base}"]\ndeadline_ms = 60000\n'
            f'client = {{ issuer = "ehr", tenant = "t", jwks_file = "keys.json" }}\n{site}'
        )
        command = ["doctor", "--config", str(tmp_path / "cds.toml"), *arguments]
        return CliRunner().invoke(main, command, catch_exceptions=False, **options)

    return run


def test_a_sound_site_passes_and_nothing_is_written(doctor, mock):
    result = doctor("--patient", "p")
    assert (result.exit_code, "Fix:" in result.output) == (0, False), result.output
    assert all(f"ok    search {key}:" in result.output for key in SEARCHES)
    assert "2 nodule findings" in result.output
    assert {it.target for it in mock.requests if it.method != "GET"} == {"token"}


@pytest.mark.parametrize("profile", ["epic", "oracle"])
def test_a_vendors_server_needs_its_profile(doctor, mock, profile):
    mock.profile = profile
    wrong = doctor()
    assert wrong.exit_code == 1
    assert 'set `write_back` to "note" or "off"' in wrong.output
    right = doctor("--patient", "p", site=f'{BACKEND}profile = "{profile}"')
    assert right.exit_code == 0, right.output
    assert ("order codes: none for ct," in right.output) == (profile == "epic")


@pytest.mark.parametrize(
    ("pattern", "status", "line", "fix"),
    [
        ("metadata", 404, "/metadata: the server answered HTTP 404", "check `fhir_servers`"),
        ("Condition", 403, "fail  search conditions", "grant the read scopes"),
        ("POST token", 401, "fail  backend credentials", "register `backend.client_id`"),
    ],
)
def test_a_failure_comes_with_its_fix(doctor, mock, pattern, status, line, fix):
    mock.fail(pattern, status)
    result = doctor("--patient", "p")
    assert result.exit_code == 1
    assert line in result.output
    assert f"Fix: {fix}" in result.output


def test_a_grant_that_cannot_write_fails(doctor, mock):
    mock.grant_scope = "system/*.read"
    assert "Fix: grant system/RiskAssessment.crus" in doctor().output


def test_links_to_an_internal_address_need_a_rewrite(doctor, mock):
    mock.page_size, mock.link_base = 1, "http://internal.invalid/fhir"
    assert "map that in `link_rewrites`" in doctor("--patient", "p").output
    site = f'{BACKEND}link_rewrites = {{ "{mock.link_base}" = "{mock.base}" }}'
    assert doctor("--patient", "p", site=site).exit_code == 0


@pytest.mark.parametrize(
    ("file", "line"), [("keys.json", "fail  client keys"), ("key.pem", "fail  backend credentials")]
)
def test_a_bad_key_fails(doctor, tmp_path, file, line):
    (tmp_path / file).write_text("nonsense")
    assert line in doctor("--patient", "p").output


def test_a_local_code_is_listed_though_no_hook_would_fetch_it(doctor, mock):
    code = charts.concept("urn:local", "TOB", "Tobacco smoking status")
    mock.add(charts.smoking("p") | {"code": code})
    result = doctor("--patient", "p", "--token-file", "-", site="", input=TOKEN)
    assert "unmapped code: urn:local|TOB Tobacco smoking status (1)" in result.output
    assert TOKEN not in result.output


def test_the_sheet_has_all_that_an_analyst_enters(doctor, mock):
    site = 'profile = "epic"\norder_codes.ct-6 = ["urn:s", "CT6"]\noverride_codes.45 = "declined"'
    sheet = doctor("--sheet", site=f'{site}\nroles = ["doctor"]').output
    expected = [
        "https://cds.example.invalid/cds-services/nodule-risk-order-sign",
        "patient/Condition.rs",
        "patient/DocumentReference.crus",
        "user/PractitionerRole.rs",
        "urn:s|CT6",
        "(the EHR's 45)",
        *(search.template for key, search in SEARCHES.items() if key != "scans"),
        ",CT6,",  # among the codes by which reports are sought
        *REASONS.values(),
    ]
    assert [it for it in expected if it not in sheet] == []
    assert mock.requests == []


def test_the_sheet_has_the_scopes_that_a_sweep_and_measuring_ask_for(doctor):
    assert "doctor only     system/Condition.rs" in doctor("--sheet").output
    archive = 'dicomweb = { url = "https://pacs.example.invalid", patient_id_system = "urn:s" }'
    sheet = doctor("--sheet", site=f'{BACKEND}bulk.group = "all"\n{archive}').output
    assert "read            system/Condition.rs" in sheet
    assert "measure         system/Observation.crus" in sheet


@pytest.mark.parametrize(
    ("arguments", "site", "message"),
    [([], "silnt = true", "did you mean `silent`"), (["--site", "b"], "", "must be one of a")],
)
def test_an_unusable_request_exits_with_2(doctor, arguments, site, message):
    result = doctor(*arguments, site=site)
    assert (result.exit_code, message in result.output) == (2, True)


def test_the_apps_registration_is_checked_and_printed(doctor, tmp_path):
    """The mock's discovery serves backend clients only."""
    (tmp_path / "secret").write_text("\n")
    app = 'smart = { client_id = "app", private_key_file = "key.pem" }\n'
    assert "fail  app launch: the FHIR server names no authorisation" in doctor(site=app).output
    empty = doctor(site='smart = { client_id = "app", client_secret_file = "secret" }\n')
    assert (empty.exit_code, "must hold the client's secret" in empty.output) == (1, True)
    sheet = doctor("--sheet", site=app + "server.scope_version = 1\n").output
    wanted = "invalid/smart/launch", "invalid/smart/callback", "invalid/smart/jwks.json"
    assert [it for it in (*wanted, "private_key_jwt", "fhirUser") if it not in sheet] == []
    assert "scope           patient/Observation.read" in sheet
