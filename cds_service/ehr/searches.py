"""The searches that suit one site."""

from cds_service.config import Site
from mappings.fhir.searches import Search, searches_for


def site_searches(site: Site) -> dict[str, Search]:
    """By prefetch key: with the site's local codes, and without what its server lacks."""
    searches = searches_for(site.terminology).items()
    return {key: it for key, it in searches if it.resource_type not in site.server.lacks}
