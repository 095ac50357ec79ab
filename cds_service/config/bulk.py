"""A site's Bulk Data export."""

import re
from typing import Annotated

from msgspec import Meta

from cds_service.config.table import Table, Text
from cds_service.urls import check_private
from mappings.fhir.resources import TYPES, is_fetchable


class Bulk(Table, frozen=True, kw_only=True):
    """`lacks` names the resource types that the server can search but cannot export.

    `origins` are the other hosts at which it may keep an export's status and files.
    """

    group: Text | None = None
    lacks: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    scope: Text | None = None
    connections: Annotated[int, Meta(ge=1, le=32)] = 4

    def __post_init__(self) -> None:
        if self.group and not is_fetchable(f"Group/{self.group}"):
            raise ValueError("`group` must be the id of a Group, without `Group/`")
        if not TYPES.issuperset(self.lacks):
            raise ValueError(f"`lacks` must name some of {', '.join(sorted(TYPES))}")
        for origin in self.origins:
            check_private("origins", origin)
            if not re.fullmatch(r"https?://[^/?#*]+", origin):
                raise ValueError("`origins` must hold origins, such as https://host, with no path")
