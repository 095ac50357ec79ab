import asyncio
import datetime as dt
import gzip
import json
import logging
from email.utils import format_datetime

import httpx
import pytest

from cds_service.config import dev_settings, site_from
from cds_service.ehr.errors import FatalError, OutOfBoundsError, TemporaryError
from cds_service.ehr.pools import Pools
from cds_service.errors import RefusalError
from tests import charts
from tests.rigs.mock_ehr import BASE, TOKEN, MockEhr

pytestmark = pytest.mark.anyio

RISK = {"resourceType": "RiskAssessment", "identifier": [{"system": "urn:s", "value": "1"}]}


def ehr_over(transport, token=TOKEN, **site):
    site = site_from({"id": "a", "fhir_servers": [BASE]} | site)
    return Pools(transport=transport).ehr(site, BASE, token)


def ehr_answering(*replies, **site):
    """An Ehr whose server gives these replies in turn, and the list of its requests."""
    requests = []

    def answer(request):
        requests.append(request)
        reply = replies[len(requests) - 1]
        return httpx.Response(200, json=reply) if isinstance(reply, dict) else reply

    return ehr_over(httpx.MockTransport(answer), **site), requests


def test_another_server_is_forbidden():
    site = site_from({"id": "a", "fhir_servers": [BASE]})
    with pytest.raises(RefusalError) as refusal:
        Pools().ehr(site, "https://other.example.invalid/fhir", TOKEN)
    assert refusal.value.status == 403


@pytest.mark.parametrize(
    ("link", "followed"),
    [
        ("Condition?page=2", "/Condition?page=2"),
        ("?page=2", "/Condition?page=2"),
        ("/fhir/Condition?page=2", "/Condition?page=2"),
        ("https://ehr.example.invalid:443/fhir/Condition?page=2", "/Condition?page=2"),
        (f"{BASE}?_getpages=a%2Bb", "?_getpages=a%2Bb"),
        ("http://internal.invalid:8080/r4/Condition?page=2", "/Condition?page=2"),
        ("http://internal.invalid:8080/r4?_getpages=a", "?_getpages=a"),
    ],
)
async def test_each_form_of_link_is_followed_past_an_empty_page(link, followed):
    ehr, requests = ehr_answering(
        charts.searchset(next_url=link),
        charts.searchset(charts.condition("p", "J43.9")),
        link_rewrites={"http://internal.invalid:8080/r4": BASE},
    )
    assert len((await ehr.search("Condition?patient=p")).resources) == 1
    assert str(requests[1].url) == BASE + followed


@pytest.mark.parametrize(
    "link",
    [
        "https://other.example.invalid/fhir/Condition",
        "//other.example.invalid/fhir/Condition",
        "http://ehr.example.invalid/fhir/Condition",
        "https://ehr.example.invalid:8443/fhir/Condition",
        "https://ehr.example.invalid@other.example.invalid/fhir",
        f"{BASE}2/Condition",
        "../admin",
        f"{BASE}/%2e%2e/admin",
        f"{BASE}/..;/admin",
        f"{BASE}/..\\admin",
        "https://[",
    ],
)
async def test_the_token_stays_inside_the_base(link):
    ehr, requests = ehr_answering(charts.searchset(next_url=link))
    with pytest.raises(OutOfBoundsError):
        await ehr.search("Condition?patient=p")
    with pytest.raises(OutOfBoundsError):
        await ehr.attachment(link, "text/plain")
    assert len(requests) == 1


@pytest.mark.parametrize("reference", ["Patient/..", "Patient/a/b", "Patient/a?b", "Patient/"])
async def test_a_bad_id_is_not_sent(reference):
    with pytest.raises(OutOfBoundsError):
        await ehr_answering()[0].read(reference)


async def test_a_redirect_is_not_followed_and_a_cookie_is_not_kept():
    headers = {"Location": f"{BASE}/Patient/q", "Set-Cookie": "user=1"}
    ehr, requests = ehr_answering(httpx.Response(307, headers=headers), charts.patient("p"))
    with pytest.raises(FatalError, match="307"):
        await ehr.read("Patient/p")
    await ehr.read("Patient/p")
    assert [it.url.path for it in requests] == ["/fhir/Patient/p"] * 2
    assert "cookie" not in requests[1].headers


async def test_a_loop_of_pages_ends():
    ehr, _ = ehr_answering(*[charts.searchset(next_url="?page=2")] * 2)
    with pytest.raises(FatalError, match="loop"):
        await ehr.search("Condition?patient=p")


async def test_pages_are_capped():
    mock = MockEhr([charts.condition("p", f"A{number}") for number in range(30)], page_size=1)
    assert len((await ehr_over(mock.transport()).search("Condition?patient=p")).resources) == 30
    mock.add(charts.condition("p", "B1"))
    with pytest.raises(OutOfBoundsError, match="30 pages"):
        await ehr_over(mock.transport()).search("Condition?patient=p")


async def test_a_reply_is_capped_after_it_is_inflated():
    body = gzip.compress(b" " * 10_000_001)
    ehr, _ = ehr_answering(httpx.Response(200, content=body, headers={"Content-Encoding": "gzip"}))
    with pytest.raises(OutOfBoundsError, match="10,000,000 bytes"):
        await ehr.read("Patient/p")


@pytest.mark.parametrize("body", [b"<html>Sign in</html>", b"", b"null", b'{"resourceType": "X"}'])
async def test_a_reply_that_is_no_bundle_is_not_an_empty_search(body):
    ehr, _ = ehr_answering(httpx.Response(200, content=body))
    with pytest.raises(FatalError):
        await ehr.search("Condition?patient=p")


@pytest.mark.parametrize(
    ("status", "kind"),
    [(it, TemporaryError) for it in (408, 429, 500, 502, 503, 504)]
    + [(it, FatalError) for it in (400, 401, 403, 404, 412, 501)],
)
async def test_failures_are_told_apart(status, kind):
    ehr, _ = ehr_answering(httpx.Response(status, text="Jane Doe"))
    with pytest.raises(kind, match=f"^the server answered HTTP {status}$"):
        await ehr.read("Patient/p")


async def test_retry_after_can_be_a_date():
    tomorrow = format_datetime(dt.datetime.now(dt.UTC) + dt.timedelta(days=1), usegmt=True)
    ehr, _ = ehr_answering(httpx.Response(503, headers={"Retry-After": tomorrow}))
    with pytest.raises(TemporaryError) as error:
        await ehr.read("Patient/p")
    assert error.value.retry_after == pytest.approx(86_400, rel=0.01)


async def test_a_conditional_create_and_an_update():
    ehr = ehr_over(MockEhr().transport())
    first, second = [await ehr.create(RISK, if_none_exist="identifier=urn:s|1") for _ in range(2)]
    assert (first.version, first.created, second) == ("1", True, first._replace(created=False))
    stored = json.loads(await ehr.read(first.reference))
    assert (await ehr.update(stored, if_match="1")).version == "2"
    with pytest.raises(FatalError, match="412"):
        await ehr.update(stored, if_match="1")


async def test_a_create_with_an_empty_reply_gives_its_location():
    mock = MockEhr(profile="epic")
    note = {"resourceType": "DocumentReference", "context": {"encounter": [{"display": "e"}]}}
    assert [(await ehr_over(mock.transport()).create(note)).reference] == [*mock.resources]


async def test_a_full_pool_makes_its_own_site_wait_and_no_other():
    mock = MockEhr([charts.patient("slow"), charts.patient("quick")])
    stall, pools = mock.stall("slow"), Pools(transport=mock.transport())
    table = {"fhir_servers": [BASE], "server": {"connections": 2}}
    slow, quick = (pools.ehr(site_from(table | {"id": it}), BASE, TOKEN) for it in "ab")
    waiting = asyncio.gather(*(slow.read("Patient/slow") for _ in range(5)))
    await asyncio.create_task(quick.read("Patient/quick"))
    assert mock.count("slow") == 2
    stall.release()
    assert len(await waiting) == 5


async def test_over_a_socket_nothing_private_is_logged_and_a_cancelled_connection_recovers(caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "uvicorn")
    caplog.handler.setLevel(logging.DEBUG)
    pools = Pools()
    with MockEhr([charts.patient("jane-doe")]).serve() as mock:
        site = site_from({"id": "a", "fhir_servers": [mock.base], "server": {"connections": 1}})
        ehr = pools.ehr(site, mock.base, TOKEN)
        mock.stall("Patient", times=1)
        stalled = asyncio.create_task(ehr.read("Patient/jane-doe"))
        while not mock.requests:  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        stalled.cancel()
        assert json.loads(await ehr.read("Patient/jane-doe"))["id"] == "jane-doe"
        with pytest.raises(FatalError, match=r"^the URL or the token is malformed$"):
            await pools.ehr(site, mock.base, f"{TOKEN}\r\nX: y").read("Patient/jane-doe")
        await pools.aclose()
    assert "jane-doe" not in caplog.text
    assert TOKEN not in caplog.text


async def test_a_failed_connection_is_temporary():
    def refuse(request):
        raise httpx.ConnectError(str(request.url))

    with pytest.raises(TemporaryError, match=r"^the connection failed \(ConnectError\)$"):
        await ehr_over(httpx.MockTransport(refuse)).read("Patient/p")


async def test_an_independent_server_is_written_to_and_paged(medplum):
    pools = Pools()
    ehr = pools.ehr(dev_settings().sites[0], medplum.url, None)
    written = await ehr.create({"resourceType": "Patient"})
    patient_id = written.reference.removeprefix("Patient/")
    for number in range(5):
        await ehr.create(charts.condition(patient_id, f"A0{number}", id=None))
    page = await ehr.search(f"Condition?patient={written.reference}&_count=2")
    await pools.aclose()
    assert len(page.resources) == 5
