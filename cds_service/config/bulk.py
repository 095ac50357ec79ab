"""A site's Bulk Data export."""

from cds_service.config.table import Table


class Bulk(Table, frozen=True, kw_only=True):
    pass
