"""Whose tokens a site trusts, and the key with which we ask for our own."""

from pathlib import Path
from typing import Any

from cds_service.config.smart import SignIn
from cds_service.config.table import Table, Text, one_of
from cds_service.urls import check_private

SANDBOX_HOST = "sandbox.cds-hooks.org"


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
