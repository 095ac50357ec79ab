"""How the ledger fails."""

from cds_service.errors import RefusalError


class LedgerUnavailableError(RefusalError):
    """Says why in a few fixed words: a driver's own message can quote a row or a password."""

    def __init__(self, why: str) -> None:
        super().__init__(503, f"The ledger is unavailable: {why}.")
