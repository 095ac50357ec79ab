"""One EHR: its servers, its callers and its choices."""

import datetime as dt
import ssl
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from cds_service.config.bulk import Bulk
from cds_service.config.credentials import Backend, Client, Identity
from cds_service.config.dicomweb import DicomWeb
from cds_service.config.limits import Limits
from cds_service.config.orders import (
    STEPS,
    check_order_code,
    split_step,
    standard_code,
    terminology_with,
)
from cds_service.config.smart import Smart
from cds_service.config.table import Table, check_base, check_origins, is_base
from cds_service.urls import place_of
from mappings.terminology import Code, Terminology
from scoring.care import Reason
from scoring.policy import Policy

Hook = Literal["patient-view", "order-select", "order-sign"]
# The resource types without which a chart still counts as read.
Dispensable = Literal["BodyStructure", "DiagnosticReport", "DocumentReference", "ImagingStudy"]


class Cards(Table, frozen=True, kw_only=True):
    """The shape of card that the EHR can show."""

    selection_behavior: Literal["at-most-one", "any"] = "at-most-one"
    app_context: bool = True


class Server(Table, frozen=True, kw_only=True):
    """What the FHIR server can do. `lacks` names resource types, which are never asked for."""

    lacks: tuple[Dispensable, ...] = ()
    conditional_create: bool = True
    note_needs_encounter: bool = False
    note_keeps_identifier: bool = True
    scope_version: Literal[1, 2] = 2
    connections: Annotated[int, Meta(ge=1, le=256)] = 32
    ca_file: Path | None = None

    def __post_init__(self) -> None:
        try:
            if self.ca_file:
                ssl.create_default_context(cafile=self.ca_file)
        except ssl.SSLError:
            raise ValueError("`ca_file` must hold certificates in PEM") from None


class Site(Table, frozen=True, kw_only=True, dict=True):
    """One EHR. Make it with `site_from`, which applies its profile's defaults."""

    id: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9-]{0,39}\Z")]
    fhir_servers: tuple[str, ...]
    any_loopback_server: bool = False  # `serve --dev` only
    link_rewrites: dict[str, str] = {}
    profile: Literal["standard", "epic", "oracle"] = "standard"
    client: Client | None = None
    backend: Backend | None = None
    identity: Identity | None = None
    smart: Smart | None = None
    bulk: Bulk = Bulk()
    dicomweb: DicomWeb | None = None
    limits: Limits = Limits()
    no_real_data: bool = False
    cors_origins: tuple[str, ...] = ()
    policy: Policy = Policy()
    model_files: tuple[Path, ...] = ()  # `site_from` reads them into `policy`
    deadline_ms: Annotated[int, Meta(ge=150, le=60_000)] = 450
    write_back: Literal["risk-assessment", "note", "off"] = "risk-assessment"
    silent: bool = False
    go_live: dt.date | None = None
    roles: tuple[str, ...] = ()
    hooks: tuple[Hook, ...] = ("patient-view", "order-select", "order-sign")
    cards: Cards = Cards()
    server: Server = Server()
    order_codes: dict[str, Code] = {}
    standard_order_codes: bool = True
    override_codes: dict[str, Reason] = {}
    local_codes_file: Path | None = None

    def __post_init__(self) -> None:
        _check_urls(self)
        _check_issuers(self)
        for step, code in self.order_codes.items():
            check_order_code(step, code)
        if {"DocumentReference", "DiagnosticReport"} <= {*self.server.lacks}:
            raise ValueError("`server.lacks` must leave one source of reports")
        if self.standard_order_codes:
            standard = {step: standard_code(step) for step in STEPS}
            msgspec.structs.force_setattr(self, "order_codes", standard | self.order_codes)

    @cached_property
    def terminology(self) -> Terminology:
        """The standard codes, with the site's order codes and local codes."""
        terminology = terminology_with(self.order_codes)
        file = self.local_codes_file
        return terminology.with_local_codes(file) if file else terminology

    def code_to_place(self, action: str, last_month: float | None = None) -> Code | None:
        """The code for a step's interval, or else for the step; None if the site has neither."""
        step = action.removeprefix("optional-")
        timed = self.order_codes.get(f"{step}-{last_month:g}") if last_month else None
        return timed or self.order_codes.get(step)

    def months_of(self, codings: Iterable[tuple[str, str]]) -> int | None:
        """The interval that an order's (system, code) pairs stand for, if they stand for one."""
        given = set(codings)
        steps = [step for step, code in self.order_codes.items() if code[:2] in given]
        months = {split_step(step)[1] for step in steps}
        return months.pop() if len(months) == 1 else None

    def base_of(self, fhir_server: str) -> str | None:
        """The base URL by which to reach `fhir_server`; None if it is not this site's."""
        if fhir_server in self.fhir_servers:
            return fhir_server.rstrip("/")
        place = place_of(fhir_server)
        if place is None or not is_base(fhir_server):
            return None
        if self.any_loopback_server and place.is_loopback:
            return fhir_server.rstrip("/")
        return next((it.rstrip("/") for it in self.fhir_servers if place_of(it) == place), None)


def _check_urls(site: Site) -> None:
    for url in site.fhir_servers:
        check_base("fhir_servers", url)
    for written, meant in site.link_rewrites.items():
        if place_of(written) is None or site.base_of(meant) is None:
            raise ValueError("`link_rewrites` must map a full URL to one of `fhir_servers`")
    check_origins("cors_origins", site.cors_origins)


def _check_issuers(site: Site) -> None:
    client, identity = site.client, site.identity
    if not site.no_real_data and any(it and it.is_sandbox for it in (client, identity)):
        raise ValueError(
            "anyone can sign as the CDS Hooks sandbox, whose private key is public: "
            "trust it only in a site with `no_real_data = true`"
        )
    if site.profile == "oracle" and client and not client.tenant:
        raise ValueError("set `client.tenant`: all Oracle Health customers share one issuer")
    hooks = client.audiences if client else ()
    if identity and (identity.audience in hooks or "/cds-services" in identity.audience):
        raise ValueError("`identity.audience` must differ from every audience of a hook's JWT")
