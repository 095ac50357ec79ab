"""A site's image archive."""

from pathlib import Path

from cds_service.config.table import Table, Text, check_base


class DicomWeb(Table, frozen=True, kw_only=True):
    """`patient_id_system` is that of the Patient's identifier which DICOM holds as Patient ID.

    `centre` is the site's name in the table that a model was fitted on.
    """

    url: str
    patient_id_system: Text
    patient_id_issuer: Text | None = None
    token_file: Path | None = None
    username: Text | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    centre: Text | None = None

    def __post_init__(self) -> None:
        check_base("url", self.url)
        if (self.username is None) != (self.password_file is None):
            raise ValueError("give `username` and `password_file` together")
        if self.username and self.token_file:
            raise ValueError("give `token_file` or `username`, not both")
