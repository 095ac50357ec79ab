"""Makes the settings, from a file or for `serve --dev`."""

import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from cds_service.config.errors import ConfigError, explain
from cds_service.config.settings import Settings
from cds_service.config.site import Site
from mappings.model_files import ModelFileError, read_model_files
from scoring.model_file import ModelFile
from scoring.policy import GuidelineId, Policy

DATABASE_VARIABLE = "NODULE_CDS_DATABASE"
PROFILES = tomllib.loads(Path(__file__).with_name("profiles.toml").read_text(encoding="utf-8"))

T = TypeVar("T")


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
