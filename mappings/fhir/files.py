"""Files of FHIR resources, grouped by patient."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.index import Head, read_head
from mappings.fhir.resources import DECODING_ERRORS, TYPES, explain
from scoring.chart import Problem

MAX_FILE_BYTES = 512 * 2**20
MAX_BUNDLE_DEPTH = 4
NO_PATIENT = "unidentified"
_URN = re.compile(rb'"reference"\s*:\s*"(urn:[^"\\]+)"')
_NULL = Raw(b"null")


class Files(Struct):
    """Each patient's resources, by id. A problem's `reference` is the file and the place in it.

    Resources that name no patient are NO_PATIENT's, unless their file holds exactly one patient.
    """

    patients: dict[str, list[Raw]]
    problems: list[Problem]


class _Entry(Struct, rename="camel"):
    full_url: str = ""
    resource: Raw = _NULL


class _Wrapper(Struct, rename="camel"):
    """A Bundle, a hook request, or a prefetch item as requests before CDS Hooks 1.0 wrapped it."""

    resource_type: str = ""
    entry: tuple[Raw, ...] | None = None
    hook: str = ""
    context: Raw = _NULL
    prefetch: dict[str, Raw] | None = None
    resource: Raw = _NULL


_read_wrapper = msgspec.json.Decoder(_Wrapper).decode
_read_entry = msgspec.json.Decoder(_Entry).decode
_read_elements = msgspec.json.Decoder(dict[str, Raw]).decode
_read_json = msgspec.json.Decoder(Raw).decode


def read_files(paths: Iterable[Path | str]) -> Files:
    """Read Bundles, single resources, NDJSON and hook requests. Never raises."""
    files = Files({}, [])
    binaries: dict[str, Raw] = {}
    for path in paths:
        reader = _Reader(files.problems)
        reader.read(Path(path))
        found = reader.resources()
        owners = {owner for head, _ in found if (owner := head.owner())}
        default = owners.pop() if len(owners) == 1 else NO_PATIENT
        for head, raw in found:
            owner = head.owner()
            if head.resource_type == "Binary":
                binaries[head.id] = raw
            elif head.resource_type in TYPES:
                files.patients.setdefault(owner or default, []).append(raw)
            elif owner:
                files.patients.setdefault(owner, [])
    for resources in files.patients.values() if binaries else ():
        names = {it for raw in resources for it in re.findall(rb"Binary/([\w.-]+)", raw)}
        resources += [binaries[it.decode()] for it in sorted(names) if it.decode() in binaries]
    return files


class _Reader:
    """Reads one file."""

    def __init__(self, problems: list[Problem]) -> None:
        self._problems = problems
        self._found: list[tuple[Head, Raw]] = []
        self._keys: dict[bytes, bytes] = {}

    def read(self, path: Path) -> None:
        try:
            with path.open("rb") as file:
                data = file.read(MAX_FILE_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
        except OSError as error:
            self._refuse(str(path), error.strerror or "cannot be read")
            return
        if len(data) > MAX_FILE_BYTES:
            self._refuse(str(path), f"is larger than {MAX_FILE_BYTES // 2**20} MiB")
            return
        for place, value in self._values(str(path), data):
            self._take(place, value, 0)

    def resources(self) -> list[tuple[Head, Raw]]:
        """What was found, with `Type/id` in place of each `urn:` reference to an entry."""
        if not self._keys:
            return self._found
        rewritten = (Raw(_URN.sub(self._resolve, raw)) for _, raw in self._found)
        return [(read_head(raw), raw) for raw in rewritten]

    def _resolve(self, match: re.Match[bytes]) -> bytes:
        key = self._keys.get(match[1])
        return b'"reference":' + key if key else match[0]

    def _values(self, name: str, data: bytes) -> Iterator[tuple[str, Raw | bytes]]:
        """The file's one JSON value or, in NDJSON, each line."""
        try:
            yield name, _read_json(data)
        except DECODING_ERRORS as error:
            lines = [(n, line) for n, line in enumerate(data.split(b"\n"), 1) if line.strip()]
            whole = (line[:1] == b"{" and line.rstrip()[-1:] == b"}" for _, line in lines)
            if len(lines) > 1 and any(whole):
                yield from ((f"{name} line {number}", line) for number, line in lines)
            else:
                self._refuse(name, f"is not FHIR JSON: {explain(error)}" if lines else "is empty")

    def _take(self, place: str, value: Raw | bytes, depth: int, full_url: str = "") -> None:
        try:
            wrapper = _read_wrapper(value)
            if wrapper.resource_type not in ("", "Bundle"):
                self._keep(value, full_url)
            elif depth > MAX_BUNDLE_DEPTH:
                self._refuse(place, f"Bundles nest more than {MAX_BUNDLE_DEPTH} deep")
            elif wrapper.resource_type == "Bundle":
                for number, entry in enumerate(wrapper.entry or (), 1):
                    self._take_entry(f"{place} entry {number}", entry, depth + 1)
            elif wrapper.hook and not depth:
                self._take_prefetch(place, wrapper.prefetch or {})
            elif depth and wrapper.resource != _NULL:
                self._take(place, wrapper.resource, depth + 1)
            else:
                self._refuse(place, "is not FHIR R4: it has no resourceType")
        except DECODING_ERRORS as error:
            self._refuse(place, f"is not FHIR R4: {explain(error)}")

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

    def _keep(self, value: Raw | bytes, full_url: str) -> None:
        head = read_head(value)
        if full_url and not head.id:  # an entry of a transaction has no id yet
            head.id = re.split("[:/]", full_url)[-1]
            value = msgspec.json.encode(_read_elements(value) | {"id": head.id})
        if full_url.startswith("urn:") and head.resource_type != "OperationOutcome":
            self._keys[full_url.encode()] = msgspec.json.encode(f"{head.resource_type}/{head.id}")
        self._found.append((head, Raw(value)))

    def _refuse(self, place: str, message: str) -> None:
        self._problems.append(Problem(place, message))
