"""Each limit at its value and just past it, in a real process with capped memory and CPU time."""

import json
import resource
import socket
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import pytest

from tests import charts
from tests.rigs.deployment import MAIN, OTHER_SITE, Deployment, hook_header
from tests.rigs.mock_ehr import MockEhr
from tests.rigs.servers import run_server, wait_for
from tests.rigs.service import PATIENT_VIEW, patient_view

MIB = 2**20
HASTY = f"from cds_service.serving import server; server.ARRIVAL_SECONDS = 0.5; {MAIN}"
UNHURRIED = HASTY.replace("0.5", "120")


class Capped:
    def __init__(self, stack, folder, program=MAIN, limits="body_bytes = 20000"):
        self.ehr = stack.enter_context(MockEhr(token=None, page_size=1).serve())
        self.deployment = Deployment(folder, f"sqlite:///{folder}/ledger.db", self.ehr)
        text = self.deployment.config.read_text().replace('"risk-assessment"', '"off"')
        self.deployment.config.write_text(f"{text}limits = {{ {limits} }}\n")
        self.server = stack.enter_context(run_server(self.deployment.command(program)))
        resource.prlimit(self.server.pid, resource.RLIMIT_DATA, (512 * MIB,) * 2)
        resource.prlimit(self.server.pid, resource.RLIMIT_CPU, (30, 30))
        client = httpx.Client(base_url=self.server.url, timeout=60, trust_env=False)
        self.http = stack.enter_context(client)

    def call(self, body, *site):
        content = json.dumps(body) if isinstance(body, dict) else body
        return self.http.post(PATIENT_VIEW, content=content, headers=hook_header(*site))

    def padded(self, size):
        return json.dumps(self.deployment.call("p")).encode().ljust(size)

    def raw(self, data):
        """The status and body of the reply to these bytes, after which nothing is sent."""
        with socket.create_connection(("127.0.0.1", self.server.port), 60) as connection:
            connection.sendall(data)
            with HTTPResponse(connection) as response:
                response.begin()
                return response.status, response.read().decode()


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with ExitStack() as stack:
        service = Capped(stack, tmp_path_factory.mktemp("capped"))
        yield service
        assert service.http.get("/readyz").status_code == 200


def refusal(response):
    return response.status_code, response.json()["issue"][0]["diagnostics"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize(("site", "limit"), [((), 32 * MIB), ((OTHER_SITE,), 20_000)])
def test_a_hooks_body(capped, site, limit, chunked):
    def send(size):
        body = capped.padded(size)
        return capped.call(iter([body]) if chunked else body, *site)

    assert send(limit).json()["cards"]
    status, why = refusal(send(limit + 1))
    assert (status, f"{limit:,} bytes" in why) == (413, True)


def test_the_rate(tmp_path):
    """Five seconds' worth can be saved up."""
    with ExitStack() as stack:
        capped = Capped(stack, tmp_path, limits="calls_per_second = 1")
        body = capped.deployment.call("p")
        statuses = [capped.call(body, OTHER_SITE).status_code for _ in range(40)]
        assert (statuses[:5], set(statuses)) == ([200] * 5, {200, 429})
        assert capped.call(body).status_code == 200


@pytest.mark.parametrize(
    ("limits", "most", "why"),
    [("concurrent_calls = 3", 3, "3 calls at once"), ("body_bytes = 20000", 4, "80,000 bytes")],
)
def test_calls_and_bodies_at_once(tmp_path, limits, most, why):
    def hold_a_call():
        token = hook_header(OTHER_SITE)["Authorization"]
        head = f"POST {PATIENT_VIEW} HTTP/1.1\r\nHost: a\r\nAuthorization: {token}\r\n"
        connection = socket.create_connection(("127.0.0.1", capped.server.port), 60)
        stack.enter_context(connection).sendall(
            f"{head}Content-Length: 20000\r\n\r\n".encode() + b" " * 19_999
        )

    def refused():
        response = capped.call(capped.padded(20_000), OTHER_SITE)
        return response.is_error and refusal(response)

    with ExitStack() as stack:
        capped = Capped(stack, tmp_path, UNHURRIED, limits)
        for _ in range(most - 1):
            hold_a_call()
        assert not refused()
        hold_a_call()
        # A call of ours could take the last place first, so the server's count is awaited.
        full = f'calls_in_flight{{site="{OTHER_SITE}"}} {most}.0'
        wait_for(lambda: full in capped.http.get("/metrics").text, "the calls to be admitted")
        status, said = wait_for(refused, "a refusal")
        assert (status, why in said) == (503, True)


def test_an_open_routes_body(capped):
    body = b'{"long_axis_mm": 9}'
    assert capped.http.post("/api/score", content=body.ljust(65_536)).status_code == 200
    assert capped.http.post("/api/score", content=body.ljust(65_537)).status_code == 413


def test_the_head(capped):
    def head(size):
        return b"GET /healthz HTTP/1.1\r\nHost: a\r\nX: ".ljust(size - 4, b"x") + b"\r\n\r\n"

    assert capped.raw(head(65_536))[0] == 200
    status, body = capped.raw(head(65_537))
    assert (status, "65,536 bytes" in body) == (431, True)


def test_nesting(capped):
    def nested(depth):
        start = json.dumps(capped.deployment.call("p")).removesuffix("}")
        return f'{start}, "extension": {"[" * depth}{"]" * depth}}}'

    assert capped.call(nested(500)).json()["cards"]
    # The interpreter sets the limit: 1,000 levels in Python 3.11, and more in later versions.
    assert refusal(capped.call(nested(1_000_000))) == (400, "The body is nested too deeply")


def test_pages(capped):
    def call_with(count):
        patient = f"pages-{count}"
        problems = (charts.condition(patient, "I10", id=f"{patient}-{it}") for it in range(count))
        capped.ehr.add(charts.patient(patient), *problems)
        return capped.call(patient_view(patient, capped.ehr.base))

    assert call_with(30).json() == {"cards": []}
    status, why = refusal(call_with(31))
    assert (status, "conditions" in why) == (412, True)


def test_findings(capped):
    def call_with(count):
        request = capped.deployment.call(patient := f"findings-{count}")
        scan = request["prefetch"]["studies"]["entry"][0]["resource"]
        nodules = [charts.nodule(patient, scan, 12, id=f"n{it}") for it in range(count)]
        request["prefetch"]["nodules"] = charts.searchset(*nodules)
        return capped.call(request)

    assert call_with(300).json()["cards"]
    status, why = refusal(call_with(301))
    assert (status, "more than 300 nodule findings" in why) == (413, True)


def test_a_request_that_never_arrives_whole(tmp_path):
    with ExitStack() as stack:
        service = Capped(stack, tmp_path, HASTY)
        token = hook_header()["Authorization"]
        head = f"POST {PATIENT_VIEW} HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n"
        for start in (head, f"{head}Authorization: {token}\r\n\r\n{{"):
            status, body = service.raw(start.encode())
            assert (status, "did not arrive" in body) == (408, True)
        with socket.create_connection(("127.0.0.1", service.server.port), 60) as silent:
            assert silent.recv(1) == b""
        assert 'calls_in_flight{site="general"} 0.0' in service.http.get("/metrics").text
