"""The app's registration with a site's EHR."""

from cds_service.config.table import Table


class Smart(Table, frozen=True, kw_only=True):
    pass
