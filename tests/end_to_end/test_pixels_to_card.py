"""From DICOM in a real Orthanc, through `measure` and Medplum's server, to a LIBRA score."""

import datetime as dt
import json
import math
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

pytest.importorskip("radiomics", reason="needs the extra `imaging`, and so a C compiler")

from pydicom.sr.codedict import codes
from radiomics.featureextractor import RadiomicsFeatureExtractor

from cds_service.auth.signing import jwk_set
from cds_service.cli import main
from cds_service.cohort.phantoms import dicom
from cds_service.ledger import Ledger
from tests import charts
from tests.end_to_end.hospital import KEY, Hospital, model_of, percent_of
from tests.mappings.imaging.scans import array, phantom
from tests.rigs.orthanc import LOSSLESS_JPEG, PASSWORD, USER, run_orthanc
from tests.rigs.servers import NODULE_CDS, free_port, run_server
from tests.rigs.service import ISSUER, SITE, Service

CT, MASK = phantom()
DAY = dt.datetime.now(dt.UTC).date() - dt.timedelta(days=7)
MODEL = Path(__file__).parents[1] / "scoring/model_files/libra.json"
RECORDS = "urn:example:record-number"
CONFIG = """
public_url = "http://127.0.0.1:{port}"
database = "{database}"

[[sites]]
id = "{site}"
fhir_servers = ["{fhir_server}"]
deadline_ms = 30000
client = {{ issuer = "{issuer}", jwks_file = "jwks.json" }}
model_files = ["{model}"]

[sites.dicomweb]
url = "{archive}"
username = "{user}"
password_file = "password"
patient_id_system = "{records}"
centre = "North"
"""


class Site:
    def __init__(self, folder, ehr, orthanc):
        self.ehr, self.orthanc, self.config, self.port = (
            ehr,
            orthanc,
            folder / "site.toml",
            free_port(),
        )
        self.database = f"sqlite:///{folder / 'ledger.db'}"
        (folder / "jwks.json").write_text(json.dumps(jwk_set(KEY)))
        (folder / "password").write_text(f"{PASSWORD}\n")
        names = {"site": SITE, "issuer": ISSUER, "user": USER, "records": RECORDS, "model": MODEL}
        places = {"fhir_server": ehr.url, "archive": orthanc.url, "database": self.database}
        self.config.write_text(CONFIG.format(port=self.port, **names, **places))

    def admit(self, patient, *, born=dicom.BORN, record=None):
        """Her study's id, and its slices."""
        slices = dicom.ct_slices(CT, f"MRN-{patient}", DAY)
        uid = {"system": "urn:dicom:uid", "value": f"urn:oid:{slices[0].StudyInstanceUID}"}
        number = {"system": RECORDS, "value": record or f"MRN-{patient}"}
        study = charts.study(patient, DAY, identifier=[uid])
        self.ehr.store(charts.patient(patient, born, identifier=[number]), study)
        self.orthanc.store(*slices)
        return study, slices

    def measure(self, study, *more):
        arguments = ["measure", "--study", study["id"], "--config", str(self.config), *more]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    def derived(self, patient):
        found = self.ehr.search(f"Observation?subject=Patient/{patient}")
        return sorted((it for it in found if "derivedFrom" in it), key=lambda it: it["id"])


@pytest.fixture(scope="module")
def site(tmp_path_factory, medplum):
    folder = tmp_path_factory.mktemp("site")
    with run_orthanc(folder) as orthanc:
        yield Site(folder, medplum, orthanc)


def libra_percent():
    """By PyRadiomics itself and the model file's numbers: solid, without contrast, at North."""
    settings = {"binWidth": 25, "resampledPixelSpacing": [1, 1, 1], "interpolator": "sitkBSpline"}
    features = RadiomicsFeatureExtractor(**settings, additionalInfo=False).execute(CT, MASK)
    model = json.loads(MODEL.read_text())["model"]
    scaled = [(features[it["name"]] - it["mean"]) / it["sd"] for it in model["features"]]
    logit = model["intercept"] + model["centres"]["North"]
    for it in model["components"]:
        logit += it["weight"] * sum(a * b for a, b in zip(it["loadings"], scaled, strict=True))
    return 100 / (1 + math.exp(-logit))


def test_the_whole_way(site, validate_fhir):
    study, slices = site.admit("whole")
    labels = array(MASK)
    labels[1:4, 2:6, 2:6] = 2
    seg = dicom.segmentation(slices, labels, (codes.SCT.Nodule, codes.SCT.LymphNode))
    site.orthanc.store(seg, dicom.report(slices, seg, 12))
    site.ehr.store(charts.smoking("whole"), charts.pack_years("whole", 30))

    first = site.measure(study, "--no-contrast")
    written = site.derived("whole")
    again = site.measure(study, "--no-contrast")

    assert (first.exit_code, again.exit_code) == (0, 0), first.output
    [image] = site.orthanc.client.post("tools/lookup", content=slices[0].SOPInstanceUID).json()
    stored_as = site.orthanc.client.get(f"instances/{image['ID']}/metadata/TransferSyntax").text
    assert stored_as == LOSSLESS_JPEG
    assert "/2: passed over" in first.stderr
    assert [it["derivedFrom"] for it in written] == [[charts.reference(study)]] * 2
    assert site.derived("whole") == written
    for it in written:
        validate_fhir(it)
    with (
        run_server([NODULE_CDS, "serve", "--config", site.config], port=site.port) as server,
        httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client,
    ):
        client.get("/healthz").raise_for_status()
        with closing(Ledger.open(site.database)) as ledger:
            service = Service(server.port, server.pid, site.database)
            hospital = Hospital(site.ehr, service, ledger, client)
            [card] = hospital.view("whole")
            [risk] = (it for it in hospital.risks("whole") if model_of(it) == "libra")
    expected = libra_percent()
    assert "12 mm" in card["summary"]  # the report's size, not the mask's
    assert any("LIBRA" in it and f"{expected:.1f}%" in it for it in card["detail"].splitlines())
    assert percent_of(risk) == round(expected, 1)
    assert all(charts.reference(it)["reference"] in json.dumps(risk["basis"]) for it in written)


def test_measuring_again_replaces_but_never_revives(site):
    study, slices = site.admit("again")
    site.orthanc.store(dicom.segmentation(slices, array(MASK)))

    assert "not written" in site.measure(study, "--dry-run").stdout
    assert site.derived("again") == []
    assert " written" in site.measure(study).stdout
    assert " updated" in site.measure(study, "--contrast").stdout
    [observation] = site.derived("again")
    assert any(it.get("valueBoolean") for it in observation["component"])

    site.ehr.store(observation | {"status": "entered-in-error"})
    assert "left as it is" in site.measure(study).stdout
    assert [it["status"] for it in site.derived("again")] == ["entered-in-error"]


@pytest.mark.parametrize(
    ("patient", "chart", "cause"),
    [
        ("other", {"record": "MRN-somebody-else"}, "its Patient ID differs"),
        ("older", {"born": "1940-01-01"}, "its birth date differs"),
    ],
)
def test_another_patients_study_is_not_written(site, patient, chart, cause):
    study, slices = site.admit(patient, **chart)
    seg = dicom.segmentation(slices, array(MASK))
    site.orthanc.store(seg, dicom.report(slices, seg, 12))

    run = site.measure(study)

    assert (run.exit_code, site.derived(patient)) == (2, [])
    assert cause in run.stderr
    assert "MRN" not in run.output


def test_a_study_without_a_coded_nodule(site):
    study, slices = site.admit("lesion")
    site.orthanc.store(dicom.segmentation(slices, array(MASK), (codes.SCT.Tissue,)))

    assert "give `--segment`" in site.measure(study).stderr
    assert site.measure(study, "--segment", "1").exit_code == 0
    assert len(site.derived("lesion")) == 1


def test_studies_that_are_not_there(site):
    uid = {"system": "urn:dicom:uid", "value": "urn:oid:2.25.1"}
    study, _ = site.admit("absent")
    site.ehr.store(study | {"identifier": [uid]})

    assert "does not have the study" in site.measure(study).stderr
    assert "HTTP 404" in site.measure({"id": "unknown"}).stderr
