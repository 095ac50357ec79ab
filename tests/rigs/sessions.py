"""A session on a patient's page, made without a launch."""

import datetime as dt
from http.cookies import SimpleCookie
from typing import NamedTuple

from cds_service.runtime import Runtime
from cds_service.smart.oauth import Access
from cds_service.smart.sessions import COOKIE, Opened, open_session

USER = "Practitioner/doctor"


class Entry(NamedTuple):
    """`path` is the page's. Send `headers` with httpx, or add `cookie(url)` to a browser."""

    path: str
    secret: str
    csrf: str

    @property
    def headers(self) -> dict[str, str]:
        return {"cookie": f"{COOKIE}={self.secret}"}

    def cookie(self, url: str) -> dict[str, str]:
        host = url.split("/")[2].partition(":")[0]
        return {"name": COOKIE, "value": self.secret, "domain": host, "path": self.path}


async def make_session(
    runtime: Runtime, patient: str, user: str = USER, token: str = "made-up", **more: object
) -> Entry:
    """At the first site, for ten years. `more` replaces fields of `Opened`, such as `nodule`."""
    site, until = runtime.settings.sites[0], runtime.clock() + dt.timedelta(days=3650)
    usual = {"site": site.id, "fhir_server": next(iter(site.fhir_servers), "")} | more
    opened = Opened(patient=patient, user=user, access=Access(token, until, None, ""), **usual)
    response = await open_session(runtime, opened, until, framed=False)
    secret = SimpleCookie(response.headers["set-cookie"])[COOKIE].value
    return Entry(response.headers["location"], secret, opened.csrf)
