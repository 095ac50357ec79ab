"""The site's DICOMweb endpoint. No other address is contacted: no redirect, link or proxy."""

import io
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests
from dicomweb_client import DICOMwebClient
from pydicom import Dataset, dcmread
from requests.adapters import HTTPAdapter, Retry

from cds_service.config.dicomweb import DicomWeb
from cds_service.ehr.errors import TEMPORARY_STATUSES
from mappings.imaging.dicom import MOST_FILES, reading
from mappings.imaging.errors import ImageError
from mappings.imaging.studies import Person, Study, check_belongs

TIMEOUT_SECONDS = 120
RETRY = Retry(2, status_forcelist=TEMPORARY_STATUSES, backoff_factor=1, raise_on_status=False)
MOST_SERIES_BYTES = 4 * 2**30
AS_STORED = (("application/dicom", "*"),)

# Its lines hold URLs, and so UIDs.
logging.getLogger("dicomweb_client").setLevel(logging.CRITICAL)


class ArchiveError(Exception):
    """The message holds no URL, no credential and none of the archive's own words."""


class Archive:
    """One study of one person. Each object that arrives is checked against both."""

    def __init__(self, config: DicomWeb, study: Study, person: Person, folder: Path) -> None:
        self._study, self._person, self._folder = study, person, folder
        self._session = _session(config)
        self._client = DICOMwebClient(
            config.url.rstrip("/"), self._session, timeout=TIMEOUT_SECONDS
        )
        # The session retries, and keeps the status.
        self._client.set_http_retry_params(retry=False)

    def close(self) -> None:
        self._session.close()

    def modalities(self) -> dict[str, str]:
        """By Series Instance UID."""
        with _asking():
            found = self._client.search_for_series(_checked(self._study.uid))
            series = [Dataset.from_json(it) for it in found]
            return {str(it.SeriesInstanceUID): str(it.get("Modality")) for it in series}

    def fetch(self, series: str) -> tuple[Path, list[Dataset]]:
        """The folder that now holds a series, and its headers."""
        folder, headers, size = self._folder / _checked(series), list[Dataset](), 0
        folder.mkdir()
        with _asking():
            for number, dataset in enumerate(
                self._client.iter_series(self._study.uid, series, AS_STORED)
            ):
                check_belongs(dataset, self._study, self._person)
                content = io.BytesIO()
                dataset.save_as(content)
                size += content.tell()
                if number >= MOST_FILES or size > MOST_SERIES_BYTES:
                    most = f"{MOST_FILES:,} images or {MOST_SERIES_BYTES / 2**30:g} GiB"
                    raise ImageError(f"a series has more than {most}")
                file = folder / f"{number}.dcm"
                file.write_bytes(content.getbuffer())
                headers.append(dcmread(file, stop_before_pixels=True))
        return folder, headers


def _session(config: DicomWeb) -> requests.Session:
    session = requests.Session()
    session.trust_env, session.max_redirects = False, 0
    session.mount(config.url.rstrip("/"), HTTPAdapter(max_retries=RETRY))
    session.verify = str(config.ca_file) if config.ca_file else True
    if config.token_file:
        session.headers["Authorization"] = f"Bearer {_secret(config.token_file)}"
    if config.username and config.password_file:
        session.auth = (config.username, _secret(config.password_file))
    return session


def _secret(file: Path) -> str:
    """Each byte stays as it is, since requests sends headers in Latin-1."""
    return file.read_text("latin-1").strip()


def _checked(uid: str) -> str:
    """It becomes part of a URL and of a path."""
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)+", uid) or len(uid) > 64:
        raise ImageError("a study or series has a UID that is not a DICOM UID")
    return uid


@contextmanager
def _asking() -> Iterator[None]:
    with reading("archive's answer"):
        try:
            yield
        except requests.TooManyRedirects:
            raise ArchiveError("it redirects: set `dicomweb.url` to where it leads") from None
        except requests.HTTPError as error:
            status = "" if error.response is None else error.response.status_code
            raise ArchiveError(f"it answered HTTP {status}") from None
        except requests.RequestException as error:
            raise ArchiveError(f"the connection failed ({type(error).__name__})") from None
