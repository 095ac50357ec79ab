"""The configuration file: the service, and each site that it answers."""

import datetime as dt
from typing import Literal

from msgspec import Struct

from scoring.policy import Policy


class Site(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One EHR."""

    id: str
    fhir_servers: tuple[str, ...]
    policy: Policy = Policy()
    deadline_ms: int = 450
    write_back: Literal["risk-assessment", "note", "off"] = "risk-assessment"
    silent: bool = False
    go_live: dt.date | None = None
    roles: tuple[str, ...] = ()


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    public_url: str = "http://127.0.0.1:8000"
    database: str = "sqlite:///nodule-cds.db"
    sites: tuple[Site, ...] = ()
    dev: bool = False
