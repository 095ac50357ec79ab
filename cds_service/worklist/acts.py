"""What a navigator can do with an entry. It runs under the patient's lock."""

import datetime as dt

from msgspec.structs import replace

from cds_service.assessing import Recorded, assess_and_record
from cds_service.config import Site
from cds_service.ledger import Book
from cds_service.ledger.records import Navigation
from cds_service.ledger.worklist import expire_row
from cds_service.pages.acts import CannotSaveError, chosen_of, comment_of, corrections_of
from cds_service.pages.form import Typed
from cds_service.pages.view import View
from cds_service.worklist.entry import Entry
from cds_service.worklist.words import CONTACTS, SNOOZES
from mappings.fhir.person import Person

# Ours. A longer pause is a decision, and is made by closing.
MOST_SNOOZE = dt.timedelta(days=90)
# Either way from today. Beyond it, the year was mistyped.
MOST_APPOINTMENT = dt.timedelta(days=3 * 365)


class ConflictError(CannotSaveError):
    """The entry is no longer as the form showed it."""


def perform(book: Book, site: Site, entry: Entry, user: str, posted: Typed) -> None:
    """Raises CannotSaveError, and then has recorded nothing."""
    act = posted.get("act", "")
    if act in ("snooze", "close", "reopen") and posted.get("version") != entry.version:
        raise ConflictError("The advice has changed since you opened this page. Check it first.")
    if act in ("close", "reopen"):
        _correct(book, site, entry, user, posted)
    else:
        done = _navigation(entry, user, posted)
        # A form that is sent twice, as by a double click, is recorded once.
        is_repeat = entry.acts and entry.acts[-1].what == done
        if not (is_repeat and posted.get("acts") == str(len(entry.acts) - 1)):
            book.chain.append(done, entry.now, actor=user)
    expire_row(book.chain)


def _navigation(entry: Entry, user: str, posted: Typed) -> Navigation:
    today, comment = entry.now.date(), comment_of(posted)
    match act := posted.get("act"):
        case "take" | "release":
            if entry.owner not in (None, user, posted.get("owner")):
                raise ConflictError(f"{entry.owner} has taken this patient in the meantime.")
            return Navigation("take" if act == "take" else "release", user)
        case "contact":
            return Navigation("contact", user, chosen_of(posted, tuple(CONTACTS)), comment=comment)
        case "appointment":
            day = _day(posted, today - MOST_APPOINTMENT, today + MOST_APPOINTMENT)
            if day is None:
                raise CannotSaveError("Give the date of the appointment, and check its year.")
            return Navigation("appointment", user, day=day, comment=comment)
        case "informed":
            return Navigation("informed", user, comment=comment)
        case "snooze":
            return replace(_snooze(entry, user, posted), comment=comment)
        case "wake":
            return Navigation("wake", user)
    raise CannotSaveError("The form names nothing that can be saved.")


def _snooze(entry: Entry, user: str, posted: Typed) -> Navigation:
    today, reason = entry.now.date(), chosen_of(posted, tuple(SNOOZES))
    until = _day(posted, today + dt.timedelta(days=1), today + MOST_SNOOZE)
    if not entry.open:
        raise CannotSaveError("There is no open step to snooze.")
    if until is None:
        raise CannotSaveError(f"Give a date within the next {MOST_SNOOZE.days} days.")
    if reason == "other" and not comment_of(posted):
        raise CannotSaveError("Give the reason in the comment.")
    urgencies = {it.row.nodule: it.row.urgency for it in entry.open}
    return Navigation("snooze", user, reason, until, urgencies=urgencies)


def _day(posted: Typed, first: dt.date, last: dt.date) -> dt.date | None:
    try:
        day = dt.date.fromisoformat(posted.get("day", ""))
    except ValueError:
        return None
    return day if first <= day <= last else None


def _correct(book: Book, site: Site, entry: Entry, user: str, posted: Typed) -> None:
    """The very correction that the patient's page makes, on the chart as it was last read."""
    closing = posted["act"] == "close"
    lines = [it for it in entry.lines if (it.status.open if closing else it.closed_by_hand)]
    lines = [it for it in lines if posted.get("nodule") in ("all", it.row.nodule)]
    if not lines:
        raise CannotSaveError("Choose the nodule.")
    made, person = [], Person(entry.contact.name)
    for line in lines:
        nodule, body = entry.known[line.row.nodule]
        recorded = Recorded(body.assessment, {})
        view = View(
            site, entry.now, person, body.chart, entry.care, (), [], body.corrections, recorded, ()
        )
        made += corrections_of(posted, view, nodule, user)
    for correction in made:
        book.record_correction(correction, user, entry.now)
    # So that the RiskAssessments, and a card that falls back on the ledger, agree at once.
    if entry.latest.assessment.complete:
        assess_and_record(book, entry.latest.chart, site, entry.now)
