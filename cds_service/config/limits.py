"""How much of one process a site may use."""

from typing import Annotated

from msgspec import Meta

from cds_service.config.table import Table

MAX_BODY_BYTES = 32 * 1024 * 1024


class Limits(Table, frozen=True, kw_only=True):
    """A finding is one nodule at one exam. Assessing them holds up the ledger's writer."""

    calls_per_second: Annotated[int, Meta(ge=1)] = 1000
    concurrent_calls: Annotated[int, Meta(ge=1)] = 128
    body_bytes: Annotated[int, Meta(ge=1024, le=MAX_BODY_BYTES)] = MAX_BODY_BYTES
    findings: Annotated[int, Meta(ge=1)] = 300
