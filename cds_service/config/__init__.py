"""The configuration file: the service, and each site that it answers."""

from cds_service.config.credentials import Backend, Client, Identity, Issuer
from cds_service.config.errors import ConfigError
from cds_service.config.loading import (
    DATABASE_VARIABLE,
    dev_settings,
    load_settings,
    settings_from,
    site_from,
)
from cds_service.config.orders import STEPS
from cds_service.config.settings import Settings
from cds_service.config.site import Hook, Server, Site

__all__ = [
    "DATABASE_VARIABLE",
    "STEPS",
    "Backend",
    "Client",
    "ConfigError",
    "Hook",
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
