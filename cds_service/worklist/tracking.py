"""Tells the worklist that a chart was read. Hooks, pages and sweeps all do so here."""

import datetime as dt
import hashlib

import msgspec
from sqlalchemy import text

from cds_service.assessing import Recorded
from cds_service.ledger import Book
from cds_service.ledger.records import Evaluation
from mappings.fhir.contact import read_contact
from scoring.care import Care

# It writes nothing for a chart that is as it was earlier today.
_TRACK = text(
    """INSERT INTO worklist
    (chain, site, state, rank, rules, until, mark, read_on, settled, contact, care, partial_care)
    VALUES
    (:chain, :site, 'unread', 0, '', 0, :mark, :read_on, :settled, :contact, :care, :partial_care)
    ON CONFLICT (chain) DO UPDATE SET
        until = CASE WHEN worklist.mark = excluded.mark THEN worklist.until ELSE 0 END,
        mark = excluded.mark,
        read_on = COALESCE(excluded.read_on, worklist.read_on),
        settled = COALESCE(excluded.settled, worklist.settled),
        contact = COALESCE(excluded.contact, worklist.contact),
        care = COALESCE(excluded.care, worklist.care),
        partial_care = excluded.partial_care
    WHERE worklist.mark <> excluded.mark OR worklist.read_on <> excluded.read_on"""
)


def track(
    book: Book,
    recorded: Recorded,
    care: Care,
    patient: msgspec.Raw | bytes | None,
    now: dt.datetime,
) -> bool:
    """One statement, and none for a patient who never had a nodule. Says if they had one.

    Call it after `assess_and_record`. `patient` is the Patient resource, if that was read.
    """
    chain = book.chain
    evaluations = chain.entries(Evaluation)
    if not evaluations:
        return False
    chart_is_whole = recorded.assessment.complete and not recorded.stale
    is_whole = chart_is_whole and care.complete
    contact = _json(read_contact(chain.patient, bytes(patient), now.date())) if patient else None
    seen, latest = _json(care), evaluations[-1].seq
    content = f"{latest} {len(book.corrections())} {chart_is_whole} {seen} {contact}"
    chain.cursor.run(
        _TRACK,
        chain=chain.id,
        site=chain.site,
        mark=hashlib.sha256(content.encode()).hexdigest()[:32],
        read_on=now.toordinal() if is_whole else None,
        settled=latest if chart_is_whole else None,
        contact=contact,
        care=seen if is_whole else None,
        partial_care=None if is_whole else seen,
    )
    return True


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
