import asyncio
import base64
import datetime as dt
import time

import msgspec
import pytest

from cds_service.config import site_from
from cds_service.ehr import reports
from cds_service.ehr.gather import Gatherer
from cds_service.ehr.pools import Pools
from cds_service.ehr.searches import site_searches
from cds_service.errors import RefusalError
from mappings.fhir.reader import read_chart
from tests import charts
from tests.rigs.mock_ehr import BASE, TOKEN, MockEhr

pytestmark = pytest.mark.anyio

TODAY = dt.date(2027, 1, 1)
ID = "jane-doe"
WITH_NODULE = [*charts.lions_prey_patient(ID, TODAY), charts.family(ID)]
WITHOUT_NODULE = [charts.patient(ID), charts.smoking(ID), charts.condition(ID, "I10")]
OUTCOME = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "timeout"}]}
ALL_TOPICS = ("conditions", "family", "findings", "patient", "smoking")
TEXT = base64.b64encode(b"FINDINGS: There is a 9 mm solid nodule in the right upper lobe.").decode()
SCAN = charts.study(ID, "2026-12-01T10:00:00Z")
BINARY = {"resourceType": "Binary", "id": "text", "contentType": "text/plain", "data": TEXT}


def report(version="1", **attachment):
    form = {"contentType": "text/plain"} | (attachment or {"url": "Binary/text"})
    return charts.report(ID, SCAN, presentedForm=[form], meta={"versionId": version})


class Rig:
    def __init__(self, resources, profile="standard", **options):
        self.mock = MockEhr(resources, profile=profile, **options)
        self.site = site_from({"id": "a", "fhir_servers": [BASE], "profile": profile})
        self.ehr = Pools(transport=self.mock.transport()).ehr(self.site, BASE, TOKEN)
        self.gatherer = Gatherer()

    def prefetch(self, *without):
        templates = {key: it.template for key, it in site_searches(self.site).items()}
        return {k: it for k, it in self.mock.prefetch(templates, ID).items() if k not in without}

    def gather(self, prefetch=None, *, server=True, seconds=60, **options):
        raw = {key: msgspec.Raw(msgspec.json.encode(it)) for key, it in (prefetch or {}).items()}
        options |= {"as_of": TODAY, "deadline": time.monotonic() + seconds}
        return self.gatherer.gather(ID, raw, self.ehr if server else None, self.site, **options)


@pytest.fixture
def parses(monkeypatch):
    documents, read = [], reports.read_document

    def counting(document, *fetched):
        documents.append(document)
        return read(document, *fetched)

    monkeypatch.setattr(reports, "read_document", counting)
    return documents


def test_a_full_prefetch_needs_no_request_and_no_event_loop():
    rig = Rig([*WITH_NODULE, SCAN, report(data=TEXT)])
    with pytest.raises(StopIteration) as ended:
        rig.gather(rig.prefetch()).send(None)
    gathered = ended.value.value
    assert gathered.chart == read_chart(ID, rig.mock.resources.values(), as_of=TODAY)
    assert (len(gathered.chart.findings), gathered.care.complete) == (3, True)


@pytest.mark.parametrize("profile", ["standard", "epic"])
@pytest.mark.parametrize("prefetched", [True, False])
async def test_every_page_is_read(profile, prefetched):
    rig = Rig(WITH_NODULE, profile, page_size=1)
    gathered = await rig.gather(rig.prefetch() if prefetched else None)
    assert gathered.chart == read_chart(ID, WITH_NODULE, as_of=TODAY)
    assert gathered.care.complete
    assert rig.mock.count("Patient/") == (not prefetched)


async def test_what_oracle_lacks_is_not_asked_for_and_is_not_a_gap():
    rig = Rig(WITH_NODULE, "oracle")
    chart = (await rig.gather()).chart
    assert (len(chart.findings), chart.unread, rig.mock.count("ImagingStudy")) == (2, (), 0)


async def test_without_a_nodule_only_what_could_show_one_is_fetched():
    rig = Rig(WITHOUT_NODULE)
    gathered = await rig.gather()
    kinds = sorted(it.target.partition("?")[0] for it in rig.mock.requests)
    assert kinds == ["Condition", *["DiagnosticReport"] * 2, "DocumentReference", "Observation"]
    assert (gathered.chart.unread, gathered.care.complete) == ((), False)
    assert (await rig.gather(known_nodule=True)).care.complete


async def test_a_nodule_on_the_problem_list_brings_the_whole_chart():
    rig = Rig([*WITHOUT_NODULE, charts.condition(ID, "R91.1")])
    assert (await rig.gather()).chart.smoking


async def test_null_is_empty_and_absent_is_fetched():
    rig = Rig(WITH_NODULE)
    chart = (await rig.gather(rig.prefetch("smoking") | {"family": None})).chart
    assert (chart.unread, len(chart.smoking), rig.mock.count()) == ((), 2, 1)


@pytest.mark.parametrize(
    "value", [OUTCOME, "text", charts.searchset(next_url="?page=2"), charts.patient(ID)]
)
async def test_a_prefetch_that_proves_nothing_is_unread(value):
    rig = Rig(WITH_NODULE)
    gathered = await rig.gather(rig.prefetch() | {"family": value}, server=False)
    assert gathered.chart.unread == ("family",)


async def test_a_search_that_the_ehr_failed_is_tried_by_us():
    rig = Rig(WITH_NODULE)
    chart = (await rig.gather(rig.prefetch() | {"family": OUTCOME})).chart
    assert (chart.unread, chart.facts["family_lung_cancer"].value) == ((), True)


async def test_an_unexpected_key_is_read_and_proves_nothing_complete():
    prefetch = {"everything": charts.searchset(*WITH_NODULE)}
    gathered = await Rig([]).gather(prefetch, server=False)
    assert len(gathered.chart.findings) == 2
    assert {*gathered.chart.unread} == {*ALL_TOPICS} - {"patient"}
    assert not gathered.care.complete


async def test_nothing_to_read_from_may_hide_a_nodule():
    assert "findings" in (await Rig([]).gather(server=False)).chart.unread


@pytest.mark.parametrize("status", [401, 403, 404, 500])
@pytest.mark.parametrize(
    ("pattern", "unread"),
    [
        ("Patient/", ("patient",)),
        ("72166-2", ("smoking",)),
        ("Condition", ("conditions",)),
        ("FamilyMemberHistory", ("family",)),
        ("DiagnosticReport.*_offset", ("findings",)),
        ("ServiceRequest", ()),
    ],
)
async def test_a_failure_is_unread_and_logged_without_the_patient(pattern, unread, status, caplog):
    rig = Rig(WITH_NODULE, page_size=1)
    rig.mock.fail(pattern, status)
    gathered = await rig.gather()
    assert gathered.chart.unread == unread
    assert gathered.care.complete == (pattern != "ServiceRequest")
    assert f"HTTP {status}" in caplog.text
    assert ID not in caplog.text


async def test_a_stalled_search_is_unread_and_holds_up_no_other():
    rig = Rig(WITH_NODULE)
    rig.mock.stall("Condition")
    chart = (await rig.gather(seconds=1.5)).chart
    assert (chart.unread, len(chart.findings), len(chart.smoking)) == (("conditions",), 2, 2)


async def test_nothing_is_asked_in_the_last_100_ms():
    rig = Rig(WITH_NODULE)
    assert "findings" in (await rig.gather(seconds=0.1)).chart.unread
    assert rig.mock.count() == 0


async def test_epics_warning_is_a_caveat_and_no_gap():
    rig = Rig(WITH_NODULE, "epic")
    prefetch = rig.prefetch("conditions")
    rig.mock.caveat = True
    gathered = await rig.gather(prefetch)
    assert (gathered.caveats, gathered.chart.unread) == (("conditions",), ())


async def test_another_patients_prefetch_is_refused():
    rig = Rig(WITHOUT_NODULE)
    stray = charts.searchset(charts.nodule("other", "2026-01-01", 20))
    with pytest.raises(RefusalError) as refusal:
        await rig.gather(rig.prefetch() | {"nodules": stray})
    assert refusal.value.status == 400


async def test_another_patients_search_result_is_not_read():
    rig = Rig([charts.nodule("other", "2026-01-01", 20)])
    prefetch = rig.prefetch() | {"nodules": charts.searchset(next_url="?patient=other")}
    chart = (await rig.gather(prefetch)).chart
    assert (chart.findings, chart.unread) == ((), ("findings",))


@pytest.mark.parametrize(
    ("status", "unread", "records"), [(None, (), 1), (500, ("smoking",), 0), (404, (), 0)]
)
async def test_a_panels_member_is_fetched(status, unread, records):
    member = charts.pack_years(ID, 30)
    code, members = charts.concept(charts.LOINC, "72166-2"), [charts.reference(member)]
    panel = charts.social_history(ID, "panel", code, "2020-01-01", hasMember=members)
    rig = Rig([charts.patient(ID), charts.nodule(ID, "2026-01-01", 9), panel])
    prefetch = rig.prefetch()
    rig.mock.add(member)
    if status:
        rig.mock.fail("Observation/", status)
    chart = (await rig.gather(prefetch)).chart
    assert (chart.unread, sum(bool(it.pack_years) for it in chart.smoking)) == (unread, records)
    assert rig.mock.count() == 1


@pytest.mark.parametrize(("attachment", "fetches"), [({}, 2), ({"data": TEXT}, 0)])
async def test_a_report_is_fetched_and_parsed_once_per_version(attachment, fetches, parses):
    rig = Rig([charts.patient(ID), SCAN, BINARY])
    for version in "1122":
        rig.mock.add(report(version, **attachment))
        chart = (await rig.gather()).chart
        assert (len(chart.findings), chart.unread) == (1, ())
    assert (rig.mock.count("Binary"), len(parses)) == (fetches, 2)


async def test_calls_at_once_share_one_parse(parses):
    rig = Rig([charts.patient(ID), SCAN, BINARY, report()])
    results = await asyncio.gather(*(rig.gather() for _ in range(5)))
    assert ([len(it.chart.findings) for it in results], len(parses)) == ([1] * 5, 1)


async def test_a_late_report_is_unread_now_and_ready_for_the_next_call():
    rig = Rig([charts.patient(ID), SCAN, BINARY, report()])
    stall = rig.mock.stall("Binary")
    assert (await rig.gather(rig.prefetch(), seconds=0.15)).chart.unread == ("findings",)
    stall.release()
    await rig.gatherer.drain()
    chart = (await rig.gather(rig.prefetch(), seconds=0)).chart
    assert (len(chart.findings), chart.unread, rig.mock.count()) == (1, (), 1)


async def test_a_failed_attachment_is_not_remembered():
    rig = Rig([charts.patient(ID), SCAN, BINARY, report()])
    rig.mock.fail("Binary", 503, times=1)
    assert (await rig.gather()).chart.unread == ("findings",)
    assert (await rig.gather(rig.prefetch(), server=False)).chart.unread == ("findings",)
    assert len((await rig.gather()).chart.findings) == 1


@pytest.mark.parametrize("url", ["Binary/gone", "https://other.example.invalid/fhir/Binary/text"])
async def test_an_attachment_that_will_never_come_is_an_unreadable_report(url):
    chart = (await Rig([charts.patient(ID), SCAN, BINARY, report(url=url)]).gather()).chart
    assert (chart.findings, chart.unread, len(chart.unread_reports)) == ((), (), 1)


async def test_the_oldest_report_is_forgotten(monkeypatch, parses):
    monkeypatch.setattr(reports, "MAX_KEPT", 2)
    rig = Rig([charts.patient(ID), SCAN])
    for version in "12321":
        rig.mock.add(report(version, data=TEXT))
        await rig.gather()
    assert len(parses) == 4


async def test_unmapped_codes_are_counted_without_their_words():
    value = charts.concept("urn:local", "T9", "Jane smokes")
    rig = Rig([*WITH_NODULE, charts.smoking(ID, valueCodeableConcept=value)])
    for _ in range(2):
        await rig.gather()
    assert rig.gatherer.unmapped(rig.site) == [("urn:local", "T9", 2)]


async def test_a_chest_report_without_a_category_is_found_by_its_code():
    uncategorised = {key: it for key, it in report(data=TEXT).items() if key != "category"}
    gathered = await Rig([*WITHOUT_NODULE, SCAN, uncategorised]).gather()
    assert [it.facts["long_axis_mm"].value for it in gathered.chart.findings] == [9]


async def test_the_patient_counts_as_read_under_any_key():
    rig = Rig(WITH_NODULE)
    prefetch = rig.prefetch()
    prefetch["pt"] = prefetch.pop("patient")
    assert (await rig.gather(prefetch, server=False)).chart.unread == ()
