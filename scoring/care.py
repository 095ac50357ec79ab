"""What was ordered and done for a patient, and what clinicians said of our cards."""

import datetime as dt
from typing import Literal

from msgspec import Struct

from scoring.chart import Span
from scoring.facts import Source

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
Kind = Literal[
    "ct", "screening-ct", "pet-ct", "biopsy", "bronchoscopy", "resection", "mdt", "specialist"
]


class Order(Struct, frozen=True, omit_defaults=True):
    """A signed order or a draft. Its source is dated on the day that it was written.

    `planned` is when it is to be done. `reason` is "nodule" only if the order gives the nodule
    and nothing else as its reason.
    """

    source: Source
    kind: Kind
    planned: Span | None = None
    reason: Literal["nodule", "other"] | None = None
    codes: tuple[tuple[str, str], ...] = ()  # system and code, as the EHR wrote them


class Event(Struct, frozen=True, omit_defaults=True):
    """A scan, procedure or consultation that took place on its source's date.

    `lobes` are those that a procedure can have been in; none means that its site is not stated.
    """

    source: Source
    kind: Kind
    lobes: tuple[str, ...] = ()


class LungCancer(Struct, frozen=True, omit_defaults=True):
    """A confirmed diagnosis, dated by its source. `lobes` are as in an Event."""

    source: Source
    lobes: tuple[str, ...] = ()


class Care(Struct, frozen=True, omit_defaults=True):
    """`orders` are those still open. Without `complete`, there may be orders that we missed."""

    orders: tuple[Order, ...] = ()
    events: tuple[Event, ...] = ()
    lung_cancers: tuple[LungCancer, ...] = ()
    comfort_care: Source | None = None
    complete: bool = True


Reason = Literal[
    "inhand", "declined", "lifeexpectancy", "datawrong", "later", "unstated"
]  # fmt: skip


class Shown(Struct, frozen=True, omit_defaults=True):
    """A card that a user was shown, and what they did with it.

    `advice` identifies the step that it asked for, and `urgency` ranks that step. `draft` is the
    kind of order that it called too much. With `until` it is no card, but a navigator's snooze.
    """

    nodule: str
    user: str
    at: dt.datetime
    indicator: Literal["info", "warning", "critical"]
    assessment: str
    advice: str
    urgency: int
    draft: Kind | None = None
    outcome: Literal["accepted", "overridden"] | None = None
    reason: Reason | None = None
    answered_at: dt.datetime | None = None
    until: dt.date | None = None


def day_in_words(day: dt.date | None) -> str:
    """Such as "1 Feb 2027", which no country misreads."""
    return f"{day.day} {_MONTHS[day.month - 1]} {day.year}" if day else "an unknown date"
