"""A site's Bulk Data export."""

from typing import Annotated

from msgspec import Meta

from cds_service.config.table import Table, Text, check_origins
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
        check_origins("origins", self.origins)
