"""The configuration file: the service, and each site that it answers."""

import datetime as dt
import os
import re
import ssl
import tomllib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from cds_service.config.bulk import Bulk
from cds_service.config.dicomweb import DicomWeb
from cds_service.config.errors import ConfigError, explain
from cds_service.config.limits import Limits
from cds_service.config.smart import SignIn, Smart
from cds_service.config.table import Table, Text, one_of
from cds_service.urls import check_private, place_of
from mappings.model_files import ModelFileError, read_model_files
from mappings.terminology import STANDARD, Code, Coding, Concept, Terminology
from scoring.care import Reason
from scoring.model_file import ModelFile
from scoring.policy import GuidelineId, Policy

__all__ = [
    "Backend",
    "Cards",
    "Client",
    "ConfigError",
    "Identity",
    "Issuer",
    "Server",
    "Settings",
    "Site",
    "dev_settings",
    "load_settings",
    "settings_from",
    "site_from",
]

DATABASE_VARIABLE = "NODULE_CDS_DATABASE"
SANDBOX_HOST = "sandbox.cds-hooks.org"
STEPS = ("ct", "screening-ct", "pet-ct", "biopsy", "resection", "mdt", "specialist")
PROFILES = tomllib.loads(Path(__file__).with_name("profiles.toml").read_text(encoding="utf-8"))

Hook = Literal["patient-view", "order-select", "order-sign"]
# The resource types without which a chart still counts as read.
Dispensable = Literal["BodyStructure", "DiagnosticReport", "DocumentReference", "ImagingStudy"]
T = TypeVar("T")


class Issuer(Table, frozen=True, kw_only=True):
    """Who signs a kind of token, and where its JWK Set is."""

    issuer: Text
    jwks: dict[str, Any] | None = None
    jwks_file: Path | None = None
    jwks_url: str | None = None

    def __post_init__(self) -> None:
        one_of(self, "jwks", "jwks_file", "jwks_url")
        if self.jwks_url is not None:
            check_private("jwks_url", self.jwks_url)
        if self.jwks is not None and not self.jwks.get("keys"):
            raise ValueError("`jwks` must be a JWK Set: { keys = [...] }")

    @property
    def is_sandbox(self) -> bool:
        return SANDBOX_HOST in f"{self.issuer} {self.jwks_url}".lower()


class Client(Issuer, frozen=True, kw_only=True):
    """The EHR as a caller of hooks. `audiences` are accepted beside the endpoint's own URL."""

    tenant: Text | None = None
    audiences: tuple[Text, ...] = ()


class Identity(Issuer, frozen=True, kw_only=True):
    """The identity provider of those who may query the ledger."""

    audience: Text
    sign_in: SignIn | None = None


class Backend(Table, frozen=True, kw_only=True):
    """Our SMART Backend Services credentials. Without `token_url`, the server is asked for it.

    `published_key_files` are the next or the last key during a rotation; they sign nothing.
    """

    client_id: Text
    private_key: Text | None = None
    private_key_file: Path | None = None
    key_id: Text | None = None
    published_key_files: tuple[Path, ...] = ()
    token_url: str | None = None
    scope: Text | None = None

    def __post_init__(self) -> None:
        one_of(self, "private_key", "private_key_file")
        if self.token_url is not None:
            check_private("token_url", self.token_url)

    def __repr__(self) -> str:
        return f"Backend(client_id={self.client_id!r})"


class Cards(Table, frozen=True, kw_only=True):
    """The shape of card that the EHR can show."""

    selection_behavior: Literal["at-most-one", "any"] = "at-most-one"
    one_action_per_suggestion: bool = False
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
            _check_order_code(step, code)
        if {"DocumentReference", "DiagnosticReport"} <= {*self.server.lacks}:
            raise ValueError("`server.lacks` must leave one source of reports")
        if self.standard_order_codes:
            standard = {step: _standard_code(step) for step in STEPS}
            msgspec.structs.force_setattr(self, "order_codes", standard | self.order_codes)

    @cached_property
    def terminology(self) -> Terminology:
        """The standard codes, with the site's order codes and local codes."""
        orders = [
            (code, _standard_code(step))
            for step, code in self.order_codes.items()
            if not _kind_of(code)
        ]
        terminology = Terminology(orders) if orders else STANDARD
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
        months = {_split_step(step)[1] for step in steps}
        return months.pop() if len(months) == 1 else None

    def base_of(self, fhir_server: str) -> str | None:
        """The base URL by which to reach `fhir_server`; None if it is not this site's."""
        if fhir_server in self.fhir_servers:
            return fhir_server.rstrip("/")
        place = place_of(fhir_server)
        if place is None or not _is_base(fhir_server):
            return None
        if self.any_loopback_server and place.is_loopback:
            return fhir_server.rstrip("/")
        return next((it.rstrip("/") for it in self.fhir_servers if place_of(it) == place), None)


class Settings(Table, frozen=True, kw_only=True):
    public_url: str = "http://127.0.0.1:8000"
    database: Text = "sqlite:///nodule-cds.db"
    sites: tuple[Site, ...] = ()
    dev: bool = False

    def __post_init__(self) -> None:
        check_private("public_url", self.public_url)
        msgspec.structs.force_setattr(self, "public_url", self.public_url.rstrip("/"))
        for number, site in enumerate(self.sites):
            for other in self.sites[:number]:
                _check_apart(site, other)

    def __repr__(self) -> str:
        """Without the database's URL, which can hold a password."""
        return f"Settings(public_url={self.public_url!r}, sites={[it.id for it in self.sites]})"

    @property
    def cors_origins(self) -> list[str]:
        """Those of every site, since a preflight request does not say whose it is."""
        return sorted({origin for site in self.sites for origin in site.cors_origins})


def load_settings(path: Path | str) -> Settings:
    """Read a TOML file. Raises ConfigError."""
    path = Path(path)
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: is not TOML: {error}") from None
    try:
        return settings_from(table, path.parent)
    except OSError as error:
        raise ConfigError(f"{path}: names a file that cannot be read: {error.strerror}") from None
    except ConfigError as error:
        raise ConfigError(f"{path}: {error}") from None


def settings_from(table: dict[str, Any], folder: Path = Path()) -> Settings:
    """Settings from what a file holds. Its paths are relative to `folder`. Raises ConfigError."""
    table = dict(table)
    tables = table.pop("sites", [])
    if not isinstance(tables, list) or not tables:
        raise ConfigError("no site is configured: add a [[sites]] table (docs/configuration.md)")
    if "dev" in table:
        raise ConfigError("`dev` cannot be set in a file: use `nodule-cds serve --dev`")
    if "database_file" in table:
        if "database" in table:
            raise ConfigError("give `database` or `database_file`, not both")
        file = _convert(table.pop("database_file"), Path, folder, "database_file")
        try:
            table["database"] = file.read_text(encoding="utf-8").strip()
        except UnicodeError:
            raise ConfigError("`database_file` must hold a URL, in UTF-8") from None
    if database := os.environ.get(DATABASE_VARIABLE):
        table["database"] = database
    sites = [site_from(it, folder, f"sites[{number}]") for number, it in enumerate(tables)]
    for number, site in enumerate(sites):
        if site.any_loopback_server or not site.fhir_servers:
            raise ConfigError(f"sites[{number}]: list the EHR's base URLs in `fhir_servers`")
        if site.client is None:
            raise ConfigError(
                f"sites[{number}]: add [sites.client], with the EHR's issuer and keys"
            )
    return _convert(table | {"sites": sites}, Settings, folder, "")


def site_from(table: dict[str, Any], folder: Path = Path(), where: str = "site") -> Site:
    """One site, with its profile's defaults, model files and local codes. Raises ConfigError."""
    table = _convert(table, dict, folder, where)
    defaults = PROFILES.get(str(table.get("profile")), {})
    merged = {
        key: default | table[key]
        for key, default in defaults.items()
        if isinstance(default, dict) and isinstance(table.get(key), dict)
    }
    if isinstance(table.get("policy"), dict) and "models" in table["policy"]:
        raise ConfigError(f"{where}.policy: has no `models`: list them in the site's `model_files`")
    site = _convert(defaults | table | merged, Site, folder, where)
    try:
        if models := read_model_files(site.model_files):
            policy = msgspec.structs.replace(site.policy, models=models)
            msgspec.structs.force_setattr(site, "policy", policy)
    except ModelFileError as error:
        raise ConfigError(f"{where}.model_files: {error}") from None
    try:
        _ = site.terminology
    except ValueError as error:
        raise ConfigError(f"{where}.local_codes_file: {error}") from None
    return site


def dev_settings(
    port: int = 8000,
    write_back: bool = True,
    guideline: GuidelineId = "fleischner-2017",
    models: tuple[ModelFile, ...] = (),
) -> Settings:
    """One site that needs no JWT, and whose server is any on loopback."""
    site = Site(
        id="dev",
        fhir_servers=(),
        any_loopback_server=True,
        no_real_data=True,
        policy=Policy(guideline=guideline, models=models),
        write_back="risk-assessment" if write_back else "off",
    )
    settings = Settings(public_url=f"http://127.0.0.1:{port}", sites=(site,), dev=True)
    database = os.environ.get(DATABASE_VARIABLE) or settings.database
    return msgspec.structs.replace(settings, database=database)


def _convert(value: object, kind: type[T], folder: Path, where: str) -> T:
    def to_file(_: type, name: object) -> Path:
        if not isinstance(name, str | Path):
            raise ValueError("must be the name of a file")
        file = (folder / name).absolute()
        if not os.access(file, os.R_OK) or not file.is_file():
            raise ValueError(f"there is no readable file {file}")
        return file

    try:
        return msgspec.convert(value, kind, dec_hook=to_file)
    except msgspec.ValidationError as error:
        raise ConfigError(explain(error, kind, where)) from None


def _is_base(url: str) -> bool:
    return "?" not in url and "#" not in url


def _check_urls(site: Site) -> None:
    for url in site.fhir_servers:
        check_private("fhir_servers", url)
        if not _is_base(url):
            raise ValueError("`fhir_servers` must hold base URLs, without a query")
    for written, meant in site.link_rewrites.items():
        if place_of(written) is None or site.base_of(meant) is None:
            raise ValueError("`link_rewrites` must map a full URL to one of `fhir_servers`")
    for origin in site.cors_origins:
        check_private("cors_origins", origin)
        if not re.fullmatch(r"https?://[^/?#*]+", origin):
            raise ValueError("`cors_origins` must hold origins, such as https://host, with no path")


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


def _check_apart(site: Site, other: Site) -> None:
    """A token must lead to one site."""
    pair = f"sites {other.id} and {site.id}"
    if site.id == other.id:
        raise ValueError(f"two sites have the id {site.id}: give each its own")
    if site.client and other.client and site.client.issuer == other.client.issuer:
        tenants = {site.client.tenant, other.client.tenant}
        if None in tenants or len(tenants) == 1:
            raise ValueError(f"{pair} share `client.issuer`: give each its own `client.tenant`")
    providers = [(it.issuer, it.audience) for it in (site.identity, other.identity) if it]
    if len(set(providers)) < len(providers):
        raise ValueError(f"{pair} share `identity.issuer`: give each its own `identity.audience`")
    if site.no_real_data != other.no_real_data and any(map(other.base_of, site.fhir_servers)):
        raise ValueError(f"{pair} share a FHIR server, so `no_real_data` must be the same in both")


def _check_order_code(step: str, code: Code) -> None:
    kind, _ = _split_step(step)
    if kind not in STEPS:
        raise ValueError(
            f"`order_codes` has no step `{step}`: use {', '.join(STEPS)}, "
            "or a CT with its interval in months, such as ct-6"
        )
    if not code.system or not code.code:
        raise ValueError(f"`order_codes.{step}` must be [system, code, display]")


def _split_step(step: str) -> tuple[str, int | None]:
    timed = re.fullmatch(r"(ct|screening-ct)-([1-9][0-9]?)", step)
    return (timed[1], int(timed[2])) if timed else (step, None)


def _standard_code(step: str) -> Code:
    code = STANDARD.code_to_place(_split_step(step)[0])
    if code is None:
        raise LookupError(f"orders.csv has no preferred code for {step}")
    return code


def _kind_of(code: Code) -> tuple[str, ...]:
    return STANDARD.meaning("orders", Concept((Coding(code.system, code.code),)))
