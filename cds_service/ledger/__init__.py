"""The service's own record: what it assessed, showed and was told, and who saw what."""

from cds_service.ledger.book import Book, LastComplete
from cds_service.ledger.chain import NO_PATIENT
from cds_service.ledger.errors import LedgerUnavailableError
from cds_service.ledger.ledger import Ledger

__all__ = ["NO_PATIENT", "Book", "LastComplete", "Ledger", "LedgerUnavailableError"]
