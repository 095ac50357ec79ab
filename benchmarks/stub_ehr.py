"""A FHIR server that costs next to nothing: it gives one chart, and takes every write."""

import json
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from benchmarks.workload import Patient
from mappings.fhir.searches import SEARCHES


class StubEhr(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies: dict[str, bytes] = {}
        self.subjects: set[str] = set()  # of the RiskAssessments that it was sent

    def hold(self, patient: Patient) -> None:
        self.replies = {
            unquote(f"/{SEARCHES[key].query(patient.id)}"): reply
            for key, reply in patient.results.items()
        }


class _Handler(BaseHTTPRequestHandler):
    server: StubEhr
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        reply = self.server.replies.get(unquote(self.path))
        self._answer(200 if reply else 404, reply or b"")

    def do_POST(self) -> None:
        resource = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if resource["resourceType"] == "RiskAssessment":
            self.server.subjects.add(resource["subject"]["reference"].removeprefix("Patient/"))
        self._answer(201, b"", Location=f"{self.server.url}{self.path}/{uuid.uuid4()}/_history/1")

    def _answer(self, status: int, body: bytes, **headers: str) -> None:
        self.send_response_only(status)
        headers |= {"Content-Type": "application/fhir+json", "Content-Length": str(len(body))}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def run_stub_ehr() -> Iterator[StubEhr]:
    with StubEhr() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
