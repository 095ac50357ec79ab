"""One patient's part of the ledger, as a job sees it inside its transaction."""

import datetime as dt
import hashlib
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cds_service.ledger import outbox
from cds_service.ledger.chain import Chain
from cds_service.ledger.model_files import keep_model_files
from cds_service.ledger.records import (
    Access,
    Assessed,
    Card,
    CardBody,
    Evaluation,
    EvaluationBody,
    Feedback,
    Mode,
    Navigation,
    Queued,
    Reminder,
    Retirement,
    latest_feedback,
)
from cds_service.ledger.schema import from_micros, risks
from cds_service.ledger.statements import Row
from cds_service.ledger.worklist import expire_row
from mappings.fhir.risk_assessment import ID_LENGTH, Retired, band, in_percent
from scoring.assessment import Assessment, NoduleAssessment
from scoring.care import Shown
from scoring.chart import Chart, Correction
from scoring.guidelines import GUIDELINES
from scoring.identity import digest
from scoring.policy import Policy

_SOFTWARE_VERSION = version("nodule-cds")
_GUIDELINE_VERSIONS = {it.id: it.version for it in GUIDELINES.values()}


class LastComplete(NamedTuple):
    """`ids` gives each nodule's assessment id."""

    assessment: Assessment
    recorded_at: dt.datetime
    ids: dict[str, str]


class Book:
    """What a job records it can read back at once. If the job raises, none of it is stored."""

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._risks: list[Row] = []
        self._queued_at: dt.datetime | None = None

    def corrections(self) -> tuple[Correction, ...]:
        """Oldest first, so that the latest word on a fact wins."""
        return tuple(self.chain.all(Correction))

    def record_correction(self, correction: Correction, user: str, now: dt.datetime) -> None:
        self.chain.append(correction, now, actor=user)

    def record_access(
        self, user: str, action: str, outcome: str, now: dt.datetime, *, detail: str | None = None
    ) -> None:
        self.chain.append(Access(action, outcome, detail), now, actor=user)

    def shown(self) -> tuple[Shown, ...]:
        """A navigator's snooze, and then each card that can decide anything, with its feedback."""
        if not self.chain.entries(Card):
            return self._snoozed()
        answers = latest_feedback(self.chain.all(Feedback))
        return self._snoozed() + tuple(
            replace(card.shown, outcome=it.outcome, reason=it.reason, answered_at=it.at)
            if (it := answers.get(card.uuid))
            else card.shown
            for card in self._cards(answers)
        )

    def _cards(self, answered: Iterable[str]) -> list[Card]:
        """Oldest first. Of the reminders, only those that are `answered`."""
        cards = self.chain.all(Card)
        for uuid in {*answered} - {it.uuid for it in cards}:
            cards += self.chain.named(Reminder, uuid)
        return sorted(cards, key=lambda it: it.shown.at)

    def record_card(
        self,
        uuid: str,
        shown: Shown,
        *,
        hook: str,
        hook_instance: str,
        card: object,
        suggestions: Sequence[str] = (),
    ) -> None:
        body = CardBody(hook, hook_instance, card, tuple(suggestions))
        is_repeat = shown.indicator == "info" and any(
            it.shown.at.date() == shown.at.date() and replace(it.shown, at=shown.at) == shown
            for it in self.chain.all(Card)
        )
        summary = Reminder(uuid, shown) if is_repeat else Card(uuid, shown)
        self.chain.append(summary, shown.at, key=uuid, actor=shown.user, body=body)

    def record_feedback(self, feedback: Feedback, now: dt.datetime) -> bool:
        """False if this patient has no such card. A repeat is not stored again."""
        users = [it.shown.user for it in self._cards([feedback.card]) if it.uuid == feedback.card]
        if users and feedback not in self.chain.all(Feedback):
            self.chain.append(feedback, now, actor=users[0])
            expire_row(self.chain)
        return bool(users)

    @property
    def has_assessments(self) -> bool:
        return bool(self.chain.entries(Evaluation))

    def last_complete(self) -> LastComplete | None:
        """The standing assessment. It has no nodules if all were withdrawn."""
        for entry in reversed(self.chain.entries(Evaluation)):
            if entry.summary.complete:
                body: EvaluationBody = self.chain.body(Evaluation, entry.seq)
                return LastComplete(body.assessment, from_micros(entry.at), entry.summary.ids)
        return None

    def record_assessment(
        self,
        chart: Chart,
        corrections: Sequence[Correction],
        policy: Policy,
        assessment: Assessment,
        *,
        terminology_version: str,
        write_back: Mode | Literal["off"],
        now: dt.datetime,
        encounter: str | None = None,
    ) -> dict[str, str]:
        """Stores what is new, and gives each nodule's assessment id.

        `encounter` is the id of the visit under which a note is filed.
        """
        stored, latest, retired = self._history()
        complete = assessment.complete
        current, ids, new = {}, {}, []
        for nodule in assessment.nodules:
            assessed = self._identify(nodule, policy, complete, latest.get(nodule.id), retired)
            current[nodule.id], ids[nodule.id] = assessed, assessed.id
            if assessed.id not in stored:
                new.append(assessed)
        standing = {*ids.values(), *retired}
        ended = [it for it in latest.values() if complete and it.id not in standing]
        if new or ended:
            versions = (terminology_version, _SOFTWARE_VERSION, _GUIDELINE_VERSIONS)
            digests = keep_model_files(self.chain.cursor, policy.models)
            bare = replace(policy, models=())
            body = EvaluationBody(chart, tuple(corrections), bare, assessment, *versions, digests)
            self.chain.append(Evaluation(ids, complete), now, body=body)
        for assessed in new:
            it = self.chain.append(assessed, now, key=assessed.id)
            self._risks += [(it.site, it.at, it.chain, it.seq, *risk) for risk in assessed.risks]
        for assessed in ended:
            self._retire(assessed, current.get(assessed.nodule), now)
        if complete and write_back != "off":
            for nodule in assessment.nodules:
                self._queue(Queued(ids[nodule.id], write_back, nodule.shown, encounter), now)
        return ids

    @property
    def writes_pending(self) -> bool:
        """Whether the EHR lacks something. It costs no statement once the history is read."""
        return bool(self._queued_at or outbox.owed(self.chain))

    def save(self) -> None:
        self.chain.save()
        self.chain.cursor.insert(risks, self._risks)
        if self._queued_at:
            outbox.enqueue(self.chain, self._queued_at)

    def _snoozed(self) -> tuple[Shown, ...]:
        """The last snooze, as an override of each nodule's card."""
        for entry in reversed(self.chain.entries(Navigation)):
            it, at = entry.summary, from_micros(entry.at)
            if it.act in ("snooze", "wake"):
                card = Shown("", it.by, at, "info", "", "", 0, None, "overridden", "later", at)
                return tuple(
                    replace(card, nodule=nodule, urgency=urgency, until=it.day)
                    for nodule, urgency in it.urgencies.items()
                )
        return ()

    def _history(self) -> tuple[set[str], dict[str, Assessed], set[str]]:
        """The ids that are stored, each nodule's last complete assessment, and the ids retired."""
        stored, latest = set(), {}
        for it in self.chain.all(Assessed):
            stored.add(it.id)
            if it.complete:
                latest[it.nodule] = it
        retired = {it.assessment for it in self.chain.all(Retirement)} if stored else set()
        return stored, latest, retired

    def _identify(
        self,
        nodule: NoduleAssessment,
        policy: Policy,
        complete: bool,
        latest: Assessed | None,
        retired: set[str],
    ) -> Assessed:
        """The standing assessment if nothing has changed, or else the one to follow it.

        An id depends on the one before it, so that a return to earlier facts gets a new one.
        """
        content = digest(self.chain.site, self.chain.patient, nodule, policy)
        if latest and latest.digest == content and latest.id not in retired:
            return latest
        previous = latest.id if latest else None
        name = hashlib.sha256(f"{previous} {content} {complete}".encode()).hexdigest()[:ID_LENGTH]
        rows = []
        for model, score in nodule.scores.items():
            if score.low is not None and score.high is not None:
                low = in_percent(score.low)
                high = low if score.low == score.high else in_percent(score.high)
                rows.append((model, low, high, band(score)))
        evaluation = self.chain.length + 1
        supersedes = previous if complete else None
        return Assessed(
            name, nodule.id, content, evaluation, complete, nodule.scanned, supersedes, rows
        )

    def _retire(self, old: Assessed, new: Assessed | None, now: dt.datetime) -> None:
        why: Retired = "withdrawn"
        if new:
            later = old.scanned and new.scanned and new.scanned > old.scanned
            why = "rescanned" if later else "revised"
        self.chain.append(Retirement(old.id, why, new.id if new else None), now, key=old.id)
        if any(it.assessment == old.id for it in self.chain.all(Queued)):
            self._queued_at = now

    def _queue(self, queued: Queued, now: dt.datetime) -> None:
        """Also for an assessment that was stored before the site took up this mode."""
        name = queued.assessment, queued.mode
        earlier = [it for it in self.chain.all(Queued) if (it.assessment, it.mode) == name]
        if not earlier:
            wanted = queued.mode == "note" or bool(queued.models)
        else:  # Some EHRs refuse a note until a call has named a visit to file it under.
            names_visit = queued.mode == "note" and queued.encounter and not earlier[-1].encounter
            wanted = bool(names_visit) and earlier[-1] in outbox.owed(self.chain)
        if wanted:
            self.chain.append(queued, now)
            self._queued_at = now
