"""Who may be shown a card."""

import asyncio
import time
from urllib.parse import quote

import msgspec
from msgspec import Struct

from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError
from mappings.terminology import Concept


class _Role(Struct):
    active: bool = True
    code: tuple[Concept, ...] = ()
    specialty: tuple[Concept, ...] = ()


def is_clinician(user: str) -> bool:
    return not user.startswith(("Patient/", "RelatedPerson/"))


async def has_chosen_role(user: str, site: Site, ehr: Ehr | None, stop: float) -> bool:
    """True too where the roles cannot be read: a card too many does less harm than one lost."""
    if not site.roles or ehr is None:
        return True
    try:
        async with asyncio.timeout(stop - time.monotonic()):
            roles = [msgspec.json.decode(raw, type=_Role) for raw in await _roles(user, ehr)]
    except (EhrError, TimeoutError, msgspec.DecodeError):
        return True
    held = {
        name
        for role in roles
        if role.active
        for concept in (*role.code, *role.specialty)
        for coding in concept.coding
        for name in (coding.code, f"{coding.system}|{coding.code}")
    }
    return not held or not held.isdisjoint(site.roles)


async def _roles(user: str, ehr: Ehr) -> list[msgspec.Raw | bytes]:
    if user.startswith("PractitionerRole/"):
        return [await ehr.read(user)]
    query = f"PractitionerRole?practitioner={quote(user)}"
    return [raw async for page in ehr.pages(query) for raw in page.resources]
