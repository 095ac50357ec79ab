"""How much of the service one site may use."""

from cds_service.config.table import Table


class Limits(Table, frozen=True, kw_only=True):
    pass
