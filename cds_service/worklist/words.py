"""A navigator's acts in words, for the worklist and for the audit."""

from cds_service.ledger.records import Navigation
from scoring.care import day_in_words

CONTACTS = {
    "reached": "spoke with the patient",
    "message": "left a message",
    "no-answer": "no answer",
    "wrong-number": "wrong number",
    "letter": "sent a letter",
    "clinician": "told the clinician",
}
SNOOZES = {
    "booked": "an appointment is booked",
    "clinician": "waiting for the clinician",
    "records": "waiting for outside records",
    "patient": "the patient asked for time",
    "other": "for another reason",
}


def in_words(it: Navigation) -> str:
    """Without its author's comment."""
    return {
        "take": "Taken",
        "release": "Released",
        "contact": f"Contact: {CONTACTS.get(it.choice, it.choice)}",
        "appointment": f"Appointment on {day_in_words(it.day)}",
        "informed": "Patient informed",
        "snooze": f"Snoozed until {day_in_words(it.day)}: {SNOOZES.get(it.choice, it.choice)}",
        "wake": "Snooze ended",
    }[it.act]
