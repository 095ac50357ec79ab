"""Files of FHIR resources, grouped by patient."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from mappings.fhir.bundle import read_page
from mappings.fhir.heads import Head, read_head
from mappings.fhir.resources import DECODING_ERRORS, TYPES, explain
from scoring.chart import Problem

MAX_FILE_BYTES = 512 * 2**20
MAX_BUNDLE_DEPTH = 4
_URN = re.compile(rb'"reference"\s*:\s*"(urn:[^"\\]+)"')
_ARRAY = re.compile(rb"\s*\[")
_NULL = Raw(b"null")


class Files(Struct):
    """Each patient's resources, by id. A problem's `reference` is the file and the place in it.

    A resource that names no patient belongs to its file's only one. If the whole file names none,
    the file's name stands for the id.
    """

    patients: dict[str, list[Raw]] = {}
    problems: list[Problem] = []
    places: dict[str, str] = {}

    def locate(self, problem: Problem) -> Problem:
        """A problem of a chart, with the file and the line or entry before its resource."""
        place = self.places.get(problem.reference.partition("#")[0])
        return replace(problem, reference=f"{place}, {problem.reference}") if place else problem


class _Found(NamedTuple):
    place: str
    head: Head
    raw: Raw


class _Entry(Struct, rename="camel"):
    full_url: str = ""
    resource: Raw = _NULL


class _Wrapper(Struct, rename="camel"):
    """A Bundle, a hook request, or a prefetch item as requests before CDS Hooks 1.0 wrapped it."""

    resource_type: str = ""
    entry: tuple[Raw, ...] | None = None
    type: object = None
    hook: str = ""
    context: Raw = _NULL
    prefetch: dict[str, Raw] | None = None
    resource: Raw = _NULL


_read_wrapper = msgspec.json.Decoder(_Wrapper).decode
_read_entry = msgspec.json.Decoder(_Entry).decode
_read_elements = msgspec.json.Decoder(dict[str, Raw]).decode
_read_array = msgspec.json.Decoder(list[Raw]).decode
_read_json = msgspec.json.Decoder(Raw).decode


def read_files(paths: Iterable[Path | str]) -> Files:
    """Read Bundles, single resources, NDJSON and hook requests. Never raises."""
    files = Files()
    binaries: dict[str, Raw] = {}
    for path in map(Path, paths):
        reader = _Reader(files.problems)
        reader.read(path)
        found = reader.resources()
        binaries |= {it.head.id: it.raw for it in found if it.head.resource_type == "Binary"}
        _group(files, [it for it in found if it.head.resource_type != "Binary"], path.name)
    for resources in files.patients.values() if binaries else ():
        names = {it for raw in resources for it in re.findall(rb"Binary/([\w.-]+)", raw)}
        resources += [binaries[it.decode()] for it in sorted(names) if it.decode() in binaries]
    return files


def _group(files: Files, found: list[_Found], file_name: str) -> None:
    owners = {owner for it in found if (owner := it.head.owner()) and "/" not in owner}
    for owner in sorted(owners):
        files.patients.setdefault(owner, [])
    default = None if len(owners) > 1 else next(iter(owners), file_name)
    for place, head, raw in found:
        patient = head.owner() or default
        if head.resource_type not in TYPES or "/" in (patient or ""):
            continue
        if patient:
            files.patients.setdefault(patient, []).append(raw)
            files.places[f"{head.resource_type}/{head.id}"] = place
        else:
            files.problems.append(Problem(place, "subject: names no patient"))


class _Reader:
    """Reads one file."""

    def __init__(self, problems: list[Problem]) -> None:
        self._problems = problems
        self._found: list[_Found] = []
        self._keys: dict[bytes, bytes] = {}

    def read(self, path: Path) -> None:
        try:
            size = path.stat().st_size  # A pipe has none, so what is read is measured too.
            with path.open("rb") as file:
                data = b"" if size > MAX_FILE_BYTES else file.read((size or MAX_FILE_BYTES) + 1)
        except OSError as error:
            self._refuse(str(path), error.strerror or "cannot be read")
            return
        if max(size, len(data)) > MAX_FILE_BYTES:
            self._refuse(str(path), f"is larger than {MAX_FILE_BYTES // 2**20} MiB")
            return
        for place, value in self._values(str(path), data.removeprefix(b"\xef\xbb\xbf")):
            self._take(place, value, 0)

    def resources(self) -> list[_Found]:
        """What was found, with `Type/id` in place of each `urn:` reference to an entry."""
        if not self._keys:
            return self._found
        rewritten = ((it.place, Raw(_URN.sub(self._resolve, it.raw))) for it in self._found)
        return [_Found(place, read_head(raw), raw) for place, raw in rewritten]

    def _resolve(self, match: re.Match[bytes]) -> bytes:
        key = self._keys.get(match[1])
        return b'"reference":' + key if key else match[0]

    def _values(self, name: str, data: bytes) -> Iterator[tuple[str, Raw | bytes]]:
        """The file's one JSON value, each item of its array or, in NDJSON, each line."""
        try:
            if _ARRAY.match(data):
                yield from ((f"{name} item {n}", it) for n, it in enumerate(_read_array(data), 1))
            else:
                yield name, _read_json(data)
        except DECODING_ERRORS as error:
            lines = [(n, line) for n, line in enumerate(data.splitlines(), 1) if line.strip()]
            whole = (line[:1] == b"{" and line.rstrip()[-1:] == b"}" for _, line in lines)
            if len(lines) > 1 and any(whole):
                yield from ((f"{name} line {number}", line) for number, line in lines)
            else:
                self._refuse(name, f"is not FHIR JSON: {explain(error)}" if lines else "is empty")

    def _take(
        self, place: str, value: Raw | bytes, depth: int, full_url: str | None = None
    ) -> None:
        """`full_url` is None outside a Bundle."""
        try:
            wrapper = _read_wrapper(value)
            if wrapper.resource_type == "OperationOutcome":
                if full_url is None:
                    self._check_search(place, value)
            elif wrapper.resource_type not in ("", "Bundle"):
                self._keep(place, value, full_url or "")
            elif depth > MAX_BUNDLE_DEPTH:
                self._refuse(place, f"Bundles nest more than {MAX_BUNDLE_DEPTH} deep")
            elif wrapper.resource_type == "Bundle":
                self._take_bundle(place, value, wrapper, depth)
            elif wrapper.hook and not depth:
                self._take_prefetch(place, wrapper.prefetch or {})
            elif depth and wrapper.resource != _NULL:
                self._take(place, wrapper.resource, depth + 1)
            else:
                self._refuse(place, "is not FHIR R4: it has no resourceType")
        except DECODING_ERRORS as error:
            self._refuse(place, f"is not FHIR R4: {explain(error)}")

    def _take_bundle(self, place: str, value: Raw | bytes, bundle: _Wrapper, depth: int) -> None:
        if bundle.type == "searchset":
            self._check_search(place, value)
        for number, entry in enumerate(bundle.entry or (), 1):
            self._take_entry(f"{place} entry {number}", entry, depth + 1)

    def _check_search(self, place: str, reply: Raw | bytes) -> None:
        page = read_page(reply)
        if page.state == "failed":
            self._refuse(place, f"is a search that failed: {page.reason}")
        elif page.next:
            self._problems.append(Problem(place, "is one page of a longer search", refused=False))

    def _take_entry(self, place: str, value: Raw, depth: int) -> None:
        try:
            entry = _read_entry(value)
        except DECODING_ERRORS as error:
            self._refuse(place, explain(error))
            return
        if entry.resource != _NULL:
            self._take(place, entry.resource, depth, entry.full_url)

    def _take_prefetch(self, place: str, prefetch: dict[str, Raw]) -> None:
        if not prefetch:
            self._refuse(place, "is a hook request without prefetch, so it holds no chart")
        for key, value in prefetch.items():
            if value != _NULL:
                self._take(f"{place} prefetch {key}", value, 1)

    def _keep(self, place: str, value: Raw | bytes, full_url: str) -> None:
        head = read_head(value)
        if full_url and not head.id:  # an entry of a transaction has no id yet
            head.id = re.split("[:/]", full_url)[-1]
            value = msgspec.json.encode(_read_elements(value) | {"id": head.id})
        if full_url.startswith("urn:"):
            self._keys[full_url.encode()] = msgspec.json.encode(f"{head.resource_type}/{head.id}")
        self._found.append(_Found(place, head, Raw(value)))

    def _refuse(self, place: str, message: str) -> None:
        self._problems.append(Problem(place, message))
