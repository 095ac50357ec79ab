"""The archive's client, against a loopback server that misbehaves."""

import errno
import io
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from cds_service.cohort.measuring import archive as archives
from cds_service.cohort.measuring.archive import Archive, ArchiveError
from cds_service.config import ConfigError, site_from
from cds_service.config.dicomweb import DicomWeb
from mappings.imaging.errors import ImageError
from mappings.imaging.studies import Person, Study
from tests.mappings.imaging.scans import DAY, phantom, slices_of


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, body = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        if body.startswith(b"--part"):
            self.send_header("Content-Type", "multipart/related; boundary=part")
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


@pytest.fixture
def series(server, tmp_path):
    """A way to fetch three slices, and their size together."""
    slices, files = slices_of(phantom()[0])[:3], [io.BytesIO() for _ in range(3)]
    for it, file in zip(slices, files, strict=True):
        it.save_as(file, enforce_file_format=True)
    parts = (b"--part\r\nContent-Type: application/dicom\r\n\r\n" + it.getvalue() for it in files)
    server.answers = [(200, b"\r\n".join([*parts, b"--part--"]))]
    study = Study("s", "p", slices[0].StudyInstanceUID, DAY)
    person = Person(frozenset([slices[0].PatientID]), None, "")
    config = DicomWeb(url=server.url, patient_id_system="s")
    with closing(Archive(config, study, person, tmp_path)) as archive:
        yield lambda: archive.fetch("1.3"), sum(len(it.getvalue()) for it in files)


@pytest.mark.parametrize("limit", ["MOST_SERIES_BYTES", "MOST_FILES"])
@pytest.mark.parametrize("past", [0, 1])
def test_a_series_at_its_limit_and_past_it(series, tmp_path, monkeypatch, limit, past):
    fetch, size = series
    monkeypatch.setattr(archives, limit, (3 if limit == "MOST_FILES" else size) - past)

    if past:
        with pytest.raises(ImageError, match=r"a series has more than .* GiB"):
            fetch()
    else:
        assert len(fetch()[1]) == 3
    assert len(list(tmp_path.glob("1.3/*"))) == 3 - past


def test_a_full_disk_is_not_blamed_on_the_archive(series, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", full)

    with pytest.raises(OSError, match="No space"):
        series[0]()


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
