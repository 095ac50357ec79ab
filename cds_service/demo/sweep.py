"""Puts every demo patient on the worklist, as a sweep would: with no card and no export."""

import time
from functools import partial

from cds_service.assessing import assess_and_record, latest_day, timed_care
from cds_service.demo.clinic import Clinic
from cds_service.ehr.rounds import Gathered
from cds_service.ledger import Book
from cds_service.runtime import Runtime
from cds_service.worklist.tracking import track

_SECONDS = 30


async def sweep(clinic: Clinic, runtime: Runtime) -> None:
    [site], now = runtime.settings.sites, runtime.clock()
    ehr = runtime.pools.ehr(site, clinic.client.fhir_url, clinic.store.token)

    def record(read: Gathered, book: Book) -> None:
        recorded = assess_and_record(book, read.chart, site, now)
        track(book, recorded, timed_care(read.care, site, now), read.patient, now)

    for patient in [it.patient for it in clinic.visits.values()]:
        deadline = time.monotonic() + _SECONDS
        read = await runtime.gatherer.gather(
            patient, None, ehr, site, as_of=latest_day(now), deadline=deadline
        )
        await runtime.ledger.for_patient(site.id, patient, partial(record, read), timeout=_SECONDS)
