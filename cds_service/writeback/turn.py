"""One turn at bringing the EHR into line with the ledger, for one patient."""

import asyncio
import datetime as dt
import time

from cds_service.config import Server
from cds_service.ehr.client import Ehr, Written
from cds_service.ehr.errors import EhrError, FatalError, TemporaryError
from cds_service.ledger.outbox import NOTE, PROVENANCE, Lease, Parcel, Retry
from cds_service.ledger.records import Delivery
from cds_service.writeback.copies import Copy, UnsendableError, amend, create, find
from cds_service.writeback.timing import Timing
from mappings.fhir.note import NOTE_TYPE, note, retire_note
from mappings.fhir.provenance import provenance
from mappings.fhir.risk_assessment import AUTHOR, Retired, identifier, retire, risk_assessment

# The server will not take this, whoever asks and whenever.
_REJECTED = (400, 404, 405, 410, 413, 415, 422, 501)
_DECLINED = (*_REJECTED, 403)
# A gateway's answer: the server behind it may still be at work on the request.
_GATEWAY = (502, 504)


class StalledError(TemporaryError):
    """We stopped waiting, and the server may not have stopped working."""


class Turn:
    def __init__(self, ehr: Ehr, server: Server, lease: Lease, timing: Timing) -> None:
        self._ehr, self._server, self._lease, self._timing = ehr, server, lease, timing
        self._look_first = lease.tried or not server.conditional_create
        self.deliveries: list[Delivery] = []
        self.failures: list[EhrError] = []

    async def run(self) -> None:
        """One copy's failure does not hold up the others, unless the server needs a rest."""
        stop = time.monotonic() + self._timing.turn
        for parcel in self._lease.parcels:
            for part in parcel.parts:
                try:
                    async with asyncio.timeout(self._timing.step):
                        await self._deliver(parcel, part)
                except TimeoutError:
                    self.failures.append(StalledError("the server did not answer in time"))
                    return
                except EhrError as error:
                    self.failures.append(error)
                if self.pause or time.monotonic() > stop:
                    return

    @property
    def pause(self) -> float:
        """For how many seconds the server has asked to be left alone."""
        waits = [
            self._timing.first_wait if it.retry_after is None else it.retry_after
            for it in self.failures
            if isinstance(it, TemporaryError) and (it.retry_after or it.status == 429)
        ]
        return min(max(waits, default=0), self._timing.longest_retry_after)

    def retry(self, now: dt.datetime, *, backoff: bool) -> Retry:
        """Without `backoff`, the patient's next call may try again, however soon it comes."""
        tried = self._lease.tried or any(isinstance(it, TemporaryError) for it in self.failures)
        if not self.failures:
            return Retry(now, tried=tried)
        attempts = 1 if self.deliveries else self._lease.attempts + 1
        error = str(self.failures[0])
        if attempts >= self._timing.attempts or all(map(_is_hopeless, self.failures)):
            return Retry(None, attempts, tried, error)
        wait = max(
            self.pause,
            self._timing.backoff(attempts) if backoff else 0,
            self._timing.settle if any(map(self._must_settle, self.failures)) else 0,
        )
        return Retry(now + dt.timedelta(seconds=wait), attempts, tried, error)

    def _must_settle(self, error: EhrError) -> bool:
        """Whether a copy could exist, or come to, that an immediate retry would not see."""
        if not isinstance(error, TemporaryError) or error.status == 429:
            return False
        in_flight = isinstance(error, StalledError) or error.status in _GATEWAY
        return in_flight or not self._server.conditional_create

    async def _deliver(self, parcel: Parcel, part: str) -> None:
        if parcel.issued.retired:
            delivery = await self._mark(parcel, part, parcel.issued.retired)
        elif part != PROVENANCE:
            delivery = await self._write(parcel, part, self._copy(parcel, part))
        elif all(model in parcel.written for model in parcel.queued.models):
            delivery = await self._write_provenance(parcel)
        else:
            return
        self.deliveries.append(delivery)

    async def _write(self, parcel: Parcel, part: str, copy: Copy) -> Delivery:
        if part == NOTE and self._server.note_needs_encounter and not parcel.queued.encounter:
            raise UnsendableError("a note needs an encounter, and no call has named one")
        written = await find(self._ehr, copy) if self._look_first else None
        if written is None:
            written = await create(self._ehr, copy, conditional=self._server.conditional_create)
        # A copy that we did not know of, as after a restore, may have come with a Provenance.
        self._look_first |= not written.created
        parcel.written[part] = location = _location(written)
        return Delivery(parcel.issued.id, part, "written", location)

    async def _write_provenance(self, parcel: Parcel) -> Delivery:
        targets = [it for model in parcel.queued.models if (it := parcel.written[model])]
        try:
            if targets:
                # Medplum finds a reference to a version only by that version.
                plain = _unversioned(targets[0])
                searches = [{"target": it} for it in dict.fromkeys((plain, targets[0]))]
                copy = Copy(provenance(parcel.issued, targets), searches, (plain, AUTHOR))
                return await self._write(parcel, PROVENANCE, copy)
        except FatalError as error:
            if error.status not in _DECLINED:
                raise
        return Delivery(parcel.issued.id, PROVENANCE, "declined")

    async def _mark(self, parcel: Parcel, part: str, why: Retired) -> Delivery:
        """A stale number that never left is not sent now."""
        copy, location = self._copy(parcel, part), parcel.written.get(part)
        if location is None and (self._look_first or part in parcel.written):
            found = await find(self._ehr, copy)
            location = found and _location(found)
        change = retire_note if part == NOTE else retire
        try:
            if location and await amend(
                self._ehr, copy, _unversioned(location), lambda it: change(it, why)
            ):
                return Delivery(parcel.issued.id, part, "marked", location)
        except FatalError as error:
            # Where a filed note cannot be changed, the next one says that it replaces it.
            if part == NOTE and why != "withdrawn" and error.status in _DECLINED:
                return Delivery(parcel.issued.id, part, "declined", location)
            raise
        return Delivery(parcel.issued.id, part, "dropped")

    def _copy(self, parcel: Parcel, part: str) -> Copy:
        issued, server = parcel.issued, self._server
        name = identifier(issued.id, part)
        search = {"patient": issued.patient, "identifier": "{system}|{value}".format(**name)}
        if part != NOTE:
            return Copy(risk_assessment(issued, part), [search], (f'"{name["value"]}"',))
        if not server.note_keeps_identifier:
            search = {"patient": issued.patient, "type": "{system}|{code}".format(**NOTE_TYPE)}
        # An EHR that files notes under a visit takes a final one as signed, which ours is not.
        resource = note(issued, parcel.queued.encounter, final=not server.note_needs_encounter)
        return Copy(resource, [search], (issued.id,))


def _is_hopeless(error: EhrError) -> bool:
    return isinstance(error, UnsendableError) or error.status in _REJECTED


def _location(written: Written) -> str | None:
    if written.reference and written.version:
        return f"{written.reference}/_history/{written.version}"
    return written.reference


def _unversioned(location: str) -> str:
    return location.partition("/_history/")[0]
