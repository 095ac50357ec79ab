"""The archive's client, against a loopback server that misbehaves."""

import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from cds_service.cohort.measuring.archive import Archive, ArchiveError
from cds_service.config import ConfigError, site_from
from cds_service.config.dicomweb import DicomWeb
from mappings.imaging.errors import ImageError
from mappings.imaging.studies import Person, Study
from tests.mappings.imaging.scans import DAY


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, body = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen, running.url = [], f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def modalities(server, folder, *answers, uid="1.2"):
    server.answers = list(answers)
    (folder / "token").write_text("made-up\n")
    config = DicomWeb(url=f"{server.url}/web/", patient_id_system="s", token_file=folder / "token")
    study, person = Study("s", "p", uid, DAY), Person(frozenset("1"), None, "")
    with closing(Archive(config, study, person, folder)) as archive:
        return archive.modalities()


def test_a_busy_archive_is_asked_again_and_never_through_a_proxy(server, tmp_path, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)  # A proxy would be sent the whole URL.
    monkeypatch.setenv("no_proxy", "")
    series = b'[{"0020000E":{"vr":"UI","Value":["1.3"]},"00080060":{"vr":"CS","Value":["CT"]}}]'

    assert modalities(server, tmp_path, (503, b""), (200, series)) == {"1.3": "CT"}
    assert server.seen == [("/web/studies/1.2/series", "Bearer made-up")] * 2


@pytest.mark.parametrize(
    ("status", "cause"), [(302, "redirects"), (401, "HTTP 401"), (200, "JSONDecodeError")]
)
def test_failures_are_named_without_the_archives_words(server, tmp_path, status, cause):
    with pytest.raises(ArchiveError, match=cause) as raised:
        modalities(server, tmp_path, (status, b"<p>Jane Doe"))

    assert "Jane" not in str(raised.value)
    assert len(server.seen) == 1


def test_a_uid_that_is_not_one_reaches_no_url(server, tmp_path):
    with pytest.raises(ImageError, match="not a DICOM UID"):
        modalities(server, tmp_path, uid="../1.2")

    assert server.seen == []


@pytest.mark.parametrize(
    ("table", "cause"),
    [({"url": "http://pacs.example.invalid"}, "https"), ({"username": "us"}, "together")],
)
def test_faulty_configuration(table, cause):
    dicomweb = {"url": "https://pacs.example.invalid", "patient_id_system": "s"} | table

    with pytest.raises(ConfigError, match=cause):
        site_from({"id": "a", "fhir_servers": [], "dicomweb": dicomweb})
