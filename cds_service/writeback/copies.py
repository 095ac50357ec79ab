"""Finding, writing and marking one copy on a FHIR server. Failures are EhrErrors."""

import secrets
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

import msgspec
from fhir.resources.R4B.documentreference import DocumentReference
from fhir.resources.R4B.observation import Observation
from fhir.resources.R4B.provenance import Provenance
from fhir.resources.R4B.riskassessment import RiskAssessment
from msgspec import Struct
from pydantic import BaseModel, ValidationError

from cds_service.ehr.client import Ehr, Written
from cds_service.ehr.errors import FatalError
from mappings.fhir.resources import is_fetchable
from mappings.fhir.risk_assessment import Json, without_links

_SCHEMAS: dict[str, type[BaseModel]] = {
    "DocumentReference": DocumentReference,
    "Observation": Observation,
    "Provenance": Provenance,
    "RiskAssessment": RiskAssessment,
}
# How servers refuse a reference that they cannot resolve.
_BAD_REFERENCE = (400, 404, 409, 422)


class UnsendableError(FatalError):
    """We will not send it, since it is wrong or the server would refuse it."""


class Copy(Struct, frozen=True):
    """A resource to write, and the searches, of which one finds it.

    Of the results, ours is the one that holds all `marks`: a server may ignore a parameter.
    """

    resource: Json
    searches: list[dict[str, str]]
    marks: tuple[str, ...]

    @property
    def kind(self) -> str:
        return str(self.resource["resourceType"])

    def matches(self, found: Json) -> bool:
        text = msgspec.json.encode(found).decode()
        return found.get("resourceType") == self.kind and all(it in text for it in self.marks)


async def find(ehr: Ehr, copy: Copy) -> Written | None:
    for search in copy.searches:
        if found := await _search(ehr, copy, search):
            return found
    return None


async def _search(ehr: Ehr, copy: Copy, search: dict[str, str]) -> Written | None:
    # The page size varies for the sake of caches that take no notice of `Cache-Control`.
    query = urlencode(search | {"_count": str(20 + secrets.randbelow(81))})
    async for page in ehr.pages(f"{copy.kind}?{query}"):
        for raw in page.resources:
            found = _decode(raw)
            reference = f"{found.get('resourceType')}/{found.get('id') or ''}"
            if copy.matches(found) and is_fetchable(reference):
                return Written(reference, _version(found), created=False)
    return None


async def create(ehr: Ehr, copy: Copy, *, conditional: bool) -> Written:
    resource = {name: value for name, value in copy.resource.items() if name != "id"}
    try:
        _SCHEMAS[copy.kind].model_validate(resource)
    except ValidationError:  # Its message quotes the resource.
        raise UnsendableError(f"the {copy.kind} is not valid FHIR") from None
    identifier = copy.searches[0].get("identifier") if conditional else None
    condition = identifier and urlencode({"identifier": identifier}, safe=":|")
    try:
        return await ehr.create(resource, if_none_exist=condition)
    except FatalError as error:
        if error.status == 412 and (one_of_several := await find(ehr, copy)):
            return one_of_several
        if error.status not in _BAD_REFERENCE or without_links(resource) == resource:
            raise
    return await ehr.create(without_links(resource), if_none_exist=condition)


async def amend(ehr: Ehr, copy: Copy, reference: str, change: Callable[[Json], Json]) -> bool:
    """Changes the server's own version, to keep what others have added. False if it is gone."""
    try:
        current = _decode(await ehr.read(reference))
    except FatalError as error:
        if error.status in (404, 410):
            return False
        raise
    if not copy.matches(current):  # The server was restored or replaced, and has reused the id.
        raise UnsendableError(f"the {copy.kind} to be marked is no longer ours")
    changed = change(current)
    if changed != current:
        name = {"id": reference.partition("/")[2]}
        await ehr.update(changed | name, if_match=_version(current))
    return True


def _version(resource: Json) -> str | None:
    meta = resource.get("meta")
    version = meta.get("versionId") if isinstance(meta, dict) else None
    return None if version is None else str(version)


def _decode(content: bytes | msgspec.Raw) -> Json:
    try:
        return msgspec.json.decode(content, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise FatalError("the server did not answer with a resource") from None
