"""The whole service: its address, its ledger and its sites."""

from urllib.parse import urlsplit

import msgspec

from cds_service.config.site import Site
from cds_service.config.table import Table, Text, check_base


class Settings(Table, frozen=True, kw_only=True):
    public_url: str = "http://127.0.0.1:8000"
    database: Text = "sqlite:///nodule-cds.db"
    sites: tuple[Site, ...] = ()
    dev: bool = False

    def __post_init__(self) -> None:
        check_base("public_url", self.public_url)
        msgspec.structs.force_setattr(self, "public_url", self.public_url.rstrip("/"))
        for number, site in enumerate(self.sites):
            # The pages' links and cookies begin at the root.
            has_pages = site.smart or (site.identity and site.identity.sign_in)
            if has_pages and urlsplit(self.public_url).path:
                raise ValueError(f"`public_url` can have no path, since site {site.id} has sign-in")
            for other in self.sites[:number]:
                _check_apart(site, other)

    def __repr__(self) -> str:
        """Without the database's URL, which can hold a password."""
        return f"Settings(public_url={self.public_url!r}, sites={[it.id for it in self.sites]})"

    @property
    def cors_origins(self) -> list[str]:
        """Those of every site, since a preflight request does not say whose it is."""
        return sorted({origin for site in self.sites for origin in site.cors_origins})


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
