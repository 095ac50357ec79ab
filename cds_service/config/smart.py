"""The app's registration with a site's EHR, and with its identity provider."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta

from cds_service.config.table import Table, Text, check_origins

Scope = Annotated[str, Meta(pattern=r"^[!#-\[\]-~]+\Z")]


class Registration(Table, frozen=True, kw_only=True):
    """An OAuth client. With neither a secret nor a key, it is a public one.

    `endpoint_origins` are other hosts on which discovery may name an endpoint.
    """

    client_id: Text
    client_secret_file: Path | None = None
    private_key_file: Path | None = None
    key_id: Text | None = None
    endpoint_origins: tuple[str, ...] = ()
    session_minutes: Annotated[int, Meta(ge=1, le=720)] = 60

    def __post_init__(self) -> None:
        if self.client_secret_file and self.private_key_file:
            raise ValueError("give `client_secret_file` or `private_key_file`, not both")
        check_origins("endpoint_origins", self.endpoint_origins)


class Smart(Registration, frozen=True, kw_only=True):
    """`scopes` replace those for the chart. `frame_ancestors` may show the app in an iframe."""

    scopes: tuple[Scope, ...] = ()
    frame_ancestors: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        check_origins("frame_ancestors", self.frame_ancestors, wildcards=True)


class SignIn(Registration, frozen=True, kw_only=True):
    """A role needs its scope, and its name at this site in the id_token's `roles_claim`."""

    auditor_scope: Scope = "nodule-cds.auditor"
    navigator_scope: Scope = "nodule-cds.navigator"
    roles_claim: Text = "roles"
