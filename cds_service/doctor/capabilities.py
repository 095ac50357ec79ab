"""Whether a server's CapabilityStatement fits the site's configuration."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct

from cds_service.auth.scopes import WRITTEN_TYPES
from cds_service.config import Site
from cds_service.doctor.check import Check
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError
from cds_service.ehr.searches import site_searches


class _Interaction(Struct):
    code: str = ""


class _Resource(Struct, rename="camel"):
    type: str = ""
    interaction: tuple[_Interaction, ...] = ()
    conditional_create: bool = False


class _Rest(Struct):
    resource: tuple[_Resource, ...] = ()


class _Statement(Struct, rename="camel"):
    fhir_version: str
    rest: tuple[_Rest, ...] = ()


async def check_capabilities(site: Site, ehr: Ehr) -> list[Check]:
    name = f"{ehr.base}/metadata"
    try:
        statement = msgspec.convert(await ehr.capabilities(), _Statement)
    except EhrError as error:
        fix = "check `fhir_servers`, the route to that host, and `server.ca_file` for a private CA"
        return [Check("fail", name, str(error), fix)]
    except msgspec.ValidationError:
        fix = "check that `fhir_servers` holds the R4 base URL"
        return [Check("warn", name, "the reply is not a CapabilityStatement", fix)]
    version = f"FHIR {statement.fhir_version}"
    if not statement.fhir_version.startswith(("4.0", "4.3")):
        return [Check("fail", name, version, "put the server's R4 base URL in `fhir_servers`")]
    resources = {it.type: it for rest in statement.rest for it in rest.resource}
    return [Check("ok", name, version), *_check_types(site, resources)]


def _check_types(site: Site, resources: dict[str, _Resource]) -> Iterator[Check]:
    read = {search.resource_type for search in site_searches(site).values()}
    if missing := sorted(read - {*resources}):
        fix = "have them enabled, or name those that a chart can do without in `server.lacks`"
        yield Check("fail", "resource types", f"the server lists no {', '.join(missing)}", fix)
    if site.write_back == "off":
        return
    kind = WRITTEN_TYPES[site.write_back]
    written = resources.get(kind, _Resource())
    if _Interaction("create") not in written.interaction:
        modes = '"off"' if site.write_back == "note" else '"note" or "off"'
        found = f"the server does not create {kind}"
        yield Check("fail", "write-back", found, f"set `write_back` to {modes}")
    elif site.server.conditional_create and not written.conditional_create:
        found = f"the server lists no conditional create of {kind}"
        yield Check("warn", "write-back", found, "set `server.conditional_create = false`")
    else:
        yield Check("ok", "write-back", f"the server creates {kind}")
