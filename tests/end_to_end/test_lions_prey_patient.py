"""The LIONS PREY paper's patient, from Medplum's server through the service and back."""

import datetime as dt

import pytest

from tests import charts
from tests.end_to_end.hospital import KEY, model_of, percent_of, run_hospital
from tests.rigs.node import run_node
from tests.rigs.service import PATIENT_VIEW, patient_view

PAPERS_PERCENT = 81.6


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    with run_hospital(tmp_path_factory.mktemp("hospital")) as running:
        yield running


def admit(hospital, patient_id):
    hospital.ehr.store(*charts.lions_prey_patient(patient_id))
    return patient_id


def rescan(hospital, patient_id):
    scan = charts.study(patient_id, dt.datetime.now(dt.UTC).date() - dt.timedelta(days=1))
    grown = charts.nodule(patient_id, scan, 24, composition="part-solid", margin="spiculated")
    hospital.ehr.store(scan, grown, charts.report(patient_id, scan, grown))
    return grown


def assert_papers_figure(hospital, patient_id, cards):
    (card,) = cards
    assert f"{PAPERS_PERCENT}%" in card["summary"] + card["detail"]
    (risk,) = (it for it in hospital.risks(patient_id) if model_of(it) == "lions-prey")
    assert (risk["status"], percent_of(risk)) == ("final", PAPERS_PERCENT)


def test_with_full_prefetch(hospital):
    patient = admit(hospital, "prefetched")

    cards = hospital.view(patient, prefetch=hospital.prefetch(patient))

    assert_papers_figure(hospital, patient, cards)


def test_what_was_prefetched_is_not_fetched_again(hospital):
    patient = admit(hospital, "unfetched")
    prefetch = hospital.prefetch(patient)
    hospital.remove(*(it["resource"] for it in prefetch["nodules"]["entry"]))

    assert_papers_figure(hospital, patient, hospital.view(patient, prefetch=prefetch))


def test_with_no_prefetch(hospital):
    patient = admit(hospital, "fetched")

    assert_papers_figure(hospital, patient, hospital.view(patient))


def test_called_by_medplums_own_client(hospital):
    patient, service = admit(hospital, "called"), hospital.service
    request = patient_view(patient, hospital.ehr.url)
    paths = ("/cds-services", PATIENT_VIEW)
    job = {
        "fhirServer": hospital.ehr.url,
        "cdsServicesUrl": f"{service.url}/cds-services",
        "serviceId": PATIENT_VIEW.rpartition("/")[2],
        "context": request["context"],
        "tokens": {service.url + path: service.token(KEY, path) for path in paths},
        "access": {name: request[name] for name in ("fhirServer", "fhirAuthorization")},
    }

    with run_node("cds_client.mjs") as client:
        exchange = client.ask(job)

    assert len(exchange["request"]["prefetch"]["nodules"]["entry"]) == 2
    assert_papers_figure(hospital, patient, exchange["reply"]["cards"])


def test_three_validators_accept_what_we_write_and_suggest(hospital, validate_fhir):
    patient = admit(hospital, "validated")
    (card,) = hospital.view(patient)
    hospital.finish_writing()
    rescan(hospital, patient)
    hospital.view(patient)

    orders = [action["resource"] for it in card["suggestions"] for action in it["actions"]]
    resources = hospital.written() + orders

    kinds = {(it["resourceType"], it.get("status")) for it in resources}
    assert kinds >= {
        ("RiskAssessment", "final"),
        ("RiskAssessment", "cancelled"),
        ("Provenance", None),
        ("ServiceRequest", "draft"),
    }
    for resource in resources:
        validate_fhir(resource)


def test_every_basis_is_a_resource_on_the_server(hospital):
    patient = admit(hospital, "traced")
    hospital.view(patient)

    basis = {source["reference"] for it in hospital.risks(patient) for source in it["basis"]}

    assert {hospital.ehr.get(it)["resourceType"] for it in basis} >= {"Patient", "Observation"}


def test_a_repeated_call_writes_nothing_new(hospital):
    patient = admit(hospital, "repeated")
    hospital.view(patient)
    before = hospital.written()

    hospital.view(patient)
    cards = hospital.view(patient, prefetch=hospital.prefetch(patient))

    assert_papers_figure(hospital, patient, cards)
    assert hospital.written() == before
    assert len(hospital.assessments(patient)) == 1


def test_a_new_scan_supersedes(hospital):
    patient = admit(hospital, "rescanned")
    hospital.view(patient)
    old = {it["id"]: model_of(it) for it in hospital.risks(patient)}

    grown = rescan(hospital, patient)
    (card,) = hospital.view(patient)

    risks = hospital.risks(patient)
    new = [it for it in risks if it["id"] not in old]
    assert "24 mm" in card["summary"]
    assert {it["id"] for it in risks if it["status"] == "cancelled"} == set(old)
    assert sorted(map(model_of, new)) == sorted(old.values()) == ["brock", "lions-prey"]
    assert all(it["status"] == "final" and charts.reference(grown) in it["basis"] for it in new)
    first, second = hospital.assessments(patient)
    assert [it.id for it in first.nodules] == [it.id for it in second.nodules]
