"""SMART scopes: those that a site must grant us, and whether a grant covers a need."""

import re
from collections.abc import Iterable

from cds_service.config import Site
from cds_service.ehr.searches import site_searches

# What each write-back mode creates. It also searches for its copy, and marks a stale one.
WRITTEN_TYPES = {"risk-assessment": "RiskAssessment", "note": "DocumentReference"}
# Resources that others refer to, and that no search returns.
REFERENCED_TYPES = ("Binary", "BodyStructure")
_V1_LETTERS = {"read": "rs", "write": "cud", "*": "cruds"}
_SCOPE = re.compile(r"(\w+)/(\w+|\*)\.(read|write|\*|c?r?u?d?s?)")


def read_scopes(site: Site, context: str = "system") -> list[str]:
    """To read a chart. Each type is named, since Oracle Health has no wildcards."""
    needs = {search.resource_type: "rs" for search in site_searches(site).values()}
    needs |= {kind: "r" for kind in REFERENCED_TYPES if kind not in site.server.lacks}
    return _spell(site, context, needs)


def role_scopes(site: Site) -> list[str]:
    """To learn the user's roles, at a site that limits cards to some."""
    return _spell(site, "user", {"PractitionerRole": "rs"})


def write_scopes(site: Site, context: str = "system") -> list[str]:
    """For the site's write-back mode."""
    if site.write_back == "off":
        return []
    needs = {WRITTEN_TYPES[site.write_back]: "crus"}
    if site.write_back == "risk-assessment":
        needs["Provenance"] = "crs"
    return _spell(site, context, needs)


def measure_scopes(site: Site) -> list[str]:
    """For `measure --study`, which checks whose the study is and writes what it measured."""
    return _spell(site, "system", {"ImagingStudy": "r", "Patient": "r", "Observation": "crus"})


def allows(granted: Iterable[str], contexts: Iterable[str], kind: str, letters: str) -> bool:
    """Whether scopes of these contexts permit each of `letters` on all of a resource type.

    A scope that is narrowed by a query permits nothing here.
    """
    contexts, held = set(contexts), set[str]()
    for scope in granted:
        found = _SCOPE.fullmatch(scope)
        if found and found[1] in contexts and found[2] in (kind, "*"):
            held.update(_V1_LETTERS.get(found[3], found[3]))
    return held.issuperset(letters)


def _spell(site: Site, context: str, needs: dict[str, str]) -> list[str]:
    if site.server.scope_version == 2:
        return [f"{context}/{kind}.{letters}" for kind, letters in needs.items()]
    return [
        f"{context}/{kind}.{word}"
        for kind, letters in needs.items()
        for word in ("read", "write")
        if set(letters) & set(_V1_LETTERS[word])
    ]
