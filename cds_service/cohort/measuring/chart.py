"""The FHIR side of measuring a study: whose it is, and writing the results once."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from cds_service.auth.backend import BackendTokens
from cds_service.auth.scopes import measure_scopes
from cds_service.config import Site
from cds_service.config.dicomweb import DicomWeb
from cds_service.ehr.client import Ehr
from cds_service.ehr.pools import Pools
from cds_service.writeback.copies import Copy, amend, create, find
from mappings.imaging.errors import ImageError
from mappings.imaging.studies import Json, Person, Study, read_person, read_study

# What we set. The rest of the server's copy, such as a note, is somebody else's.
_OURS = ("status", "code", "effectiveDateTime", "derivedFrom", "bodySite", "component")
_WITHDRAWN = ("cancelled", "entered-in-error")
_EDITED = ("amended", "corrected")


@asynccontextmanager
async def _connected(site: Site) -> AsyncIterator[Ehr]:
    pools, base = Pools(), site.fhir_servers[0]
    scope = " ".join(measure_scopes(site))
    try:
        tokens = BackendTokens(site, base, pools.of(site), scope=scope) if site.backend else None
        yield pools.ehr(site, base, tokens)
    finally:
        await pools.aclose()


async def look_up(site: Site, config: DicomWeb, study_id: str) -> tuple[Study, Person]:
    async with _connected(site) as ehr:
        study = read_study(json.loads(await ehr.read(f"ImagingStudy/{study_id}")), ehr.base)
        patient = json.loads(await ehr.read(f"Patient/{study.patient}"))
    if (study.id, patient.get("id")) != (study_id, study.patient):
        raise ImageError("the FHIR server answered with another resource than was asked for")
    return study, read_person(patient, config.patient_id_system, config.patient_id_issuer)


async def write(site: Site, observation: Json) -> str:
    """Creates it, or brings our earlier copy up to date. Says which."""
    identifier, subject = observation["identifier"][0], observation["subject"]["reference"]
    search = {"identifier": f"{identifier['system']}|{identifier['value']}", "subject": subject}
    marks = (f'"{identifier["system"]}"', f'"{identifier["value"]}"', f'{subject}"')
    copy, said = Copy(observation, [search], marks), list[str]()
    async with _connected(site) as ehr:
        found = await find(ehr, copy)
        if found and await amend(ehr, copy, str(found.reference), partial(_renew, copy, said)):
            return f"{found.reference} {said[0]}"
        written = await create(ehr, copy, conditional=site.server.conditional_create)
    return f"{written.reference or 'Observation'} {'written' if written.created else 'unchanged'}"


def _renew(copy: Copy, said: list[str], current: Json) -> Json:
    """What a person has withdrawn, corrected or confirmed on the server stays as it is."""
    status, new = current.get("status"), copy.resource
    if status in (*_WITHDRAWN, *_EDITED) or (status, new["status"]) == ("final", "preliminary"):
        said.append(f"left as it is, since it is {status}")
        return current
    others = {key: value for key, value in current.items() if key not in _OURS}
    renewed = others | {key: new[key] for key in _OURS if key in new}
    said.append("unchanged" if renewed == current else "updated")
    return renewed
