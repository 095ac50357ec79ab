"""A site's image archive."""

from cds_service.config.table import Table


class DicomWeb(Table, frozen=True, kw_only=True):
    pass
