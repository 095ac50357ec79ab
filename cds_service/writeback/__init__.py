"""Copies the ledger's assessments to the EHR, after the reply and never at a card's expense."""

from cds_service.writeback.service import WriteBack
from cds_service.writeback.timing import Timing

__all__ = ["Timing", "WriteBack"]
