"""What each kind of record holds. This is the stored format: add fields only with defaults."""

import datetime as dt
from collections.abc import Iterable
from typing import Any, Literal

import msgspec
from msgspec import Struct

from cds_service.ledger.schema import from_micros
from mappings.fhir.risk_assessment import Band, Issued, Retired
from scoring.assessment import Assessment
from scoring.care import Reason, Shown
from scoring.chart import Chart, Correction
from scoring.policy import Policy

Mode = Literal["risk-assessment", "note"]
Outcome = Literal["accepted", "overridden"]


class Access(Struct, frozen=True, omit_defaults=True):
    """Someone, the record's actor, used patient data."""

    action: str
    outcome: str
    detail: str | None = None


class Evaluation(Struct, frozen=True, omit_defaults=True):
    """One run of `assess` that changed something. `ids` gives each nodule's assessment."""

    ids: dict[str, str]
    complete: bool


class EvaluationBody(Struct, frozen=True):
    """The arguments of `assess`, and all that it gave. `as_of` is in the assessment."""

    chart: Chart
    corrections: tuple[Correction, ...]
    policy: Policy
    assessment: Assessment
    terminology_version: str
    software_version: str
    guideline_versions: dict[str, str]
    model_files: tuple[str, ...] = ()  # the digests of the policy's models, which are kept apart


class Assessed(Struct, frozen=True, omit_defaults=True):
    """One nodule's assessment. `evaluation` is the seq of the record that holds it in full.

    `risks` has a row for each RiskAssessment: model, low and high in percent, and band.
    """

    id: str
    nodule: str
    digest: str
    evaluation: int
    complete: bool
    scanned: dt.date | None
    supersedes: str | None
    risks: list[tuple[str, float, float, Band | None]]

    def issued(self, body: EvaluationBody, at: int, retired: Retired | None) -> Issued:
        """As FHIR resources are made from it, given its evaluation and its record's time."""
        nodule = next(it for it in body.assessment.nodules if it.id == self.nodule)
        return Issued(self.id, body.chart.patient, nodule, from_micros(at), self.complete, retired)


class Retirement(Struct, frozen=True, omit_defaults=True):
    assessment: str
    why: Retired
    successor: str | None = None


class Queued(Struct, frozen=True, omit_defaults=True):
    """The EHR is to get this assessment: these models' RiskAssessments, or one note."""

    assessment: str
    mode: Mode
    models: tuple[str, ...]
    encounter: str | None = None


class Delivery(Struct, frozen=True, omit_defaults=True):
    """What became of one copy. `part` is a model's id, "note" or "provenance".

    It was `written` at `location`, `marked` there as retired, `declined` by a server that takes
    no such thing, or `dropped` because the EHR has no copy of an assessment that is now retired.
    """

    assessment: str
    part: str
    state: Literal["written", "marked", "declined", "dropped"]
    location: str | None = None


class Card(Struct, frozen=True):
    uuid: str
    shown: Shown


class Reminder(Card, frozen=True):
    """An `info` card that its user has had already that day. Unanswered, it decides nothing."""


class CardBody(Struct, frozen=True):
    hook: str
    hook_instance: str
    card: Any  # as it was sent
    suggestions: tuple[str, ...]


class Feedback(Struct, frozen=True, omit_defaults=True):
    """`at` is the time that the EHR gave. The record's own time is when it reached us."""

    card: str
    outcome: Outcome
    at: dt.datetime
    reason: Reason | None = None
    comment: str | None = None
    accepted_suggestions: tuple[str, ...] = ()


def latest_feedback(feedback: Iterable[Feedback]) -> dict[str, Feedback]:
    """By card. The EHR's time decides, since feedback can reach us in any order."""
    return {it.card: it for it in sorted(feedback, key=lambda it: it.at)}


class Navigation(Struct, frozen=True, omit_defaults=True):
    """What a navigator did on the worklist. `choice` is a contact's outcome or a snooze's reason.

    `day` is an appointment's, or the one on which a snooze ends. A snooze holds for the nodules in
    `urgencies`, while their steps are no more urgent than that.
    """

    act: Literal["take", "release", "contact", "appointment", "informed", "snooze", "wake"]
    by: str
    choice: str = ""
    day: dt.date | None = None
    comment: str = ""
    urgencies: dict[str, int] = {}


class Erasure(Struct, frozen=True):
    """Retention removed a chain, which is named as in an exported head."""

    chain: str
    length: int
    head: str


SUMMARIES: dict[str, type[Struct]] = {
    "access": Access,
    "evaluation": Evaluation,
    "assessment": Assessed,
    "retirement": Retirement,
    "queued": Queued,
    "delivery": Delivery,
    "card": Card,
    "reminder": Reminder,
    "feedback": Feedback,
    "correction": Correction,
    "navigation": Navigation,
    "erasure": Erasure,
}
CARD_KINDS = ("card", "reminder")
KINDS = {summary: kind for kind, summary in SUMMARIES.items()}
_DECODERS = {kind: msgspec.json.Decoder(summary) for kind, summary in SUMMARIES.items()}
_BODIES: dict[str, msgspec.json.Decoder[Any]] = {
    "evaluation": msgspec.json.Decoder(EvaluationBody),
    **dict.fromkeys(CARD_KINDS, msgspec.json.Decoder(CardBody)),
}


def decode_summary(kind: str, summary: str) -> Any:
    return _DECODERS[kind].decode(summary)


def decode_body(kind: str, body: str) -> Any:
    return _BODIES[kind].decode(body)
