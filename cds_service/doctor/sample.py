"""Each search, tried on one patient, and the codes in that chart which we do not know."""

import datetime as dt
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from msgspec import Raw

from cds_service.config import Site
from cds_service.doctor.check import Check
from cds_service.ehr.client import Ehr
from cds_service.ehr.errors import EhrError, OutOfBoundsError
from cds_service.ehr.gather import RESERVE_SECONDS, Gatherer
from cds_service.ehr.searches import site_searches
from mappings.fhir.reader import Record
from mappings.fhir.searches import PAGE_SIZE, PATIENT_ID, Search

# A hook searches by the codes that we know, so only a wider search can show those that we do not.
WIDER = [
    Search(f"Observation?patient={PATIENT_ID}&category={category}&_count={PAGE_SIZE}")
    for category in ("social-history", "imaging")
]
PATIENCE_SECONDS = 60
FIXES = {
    400: "the server refuses this search: check `profile`, and ask which parameters it needs",
    401: "give a valid token with --token-file, or add [sites.backend]",
    403: "grant the read scopes of --sheet",
    404: "check the patient's FHIR id, and that the server has this resource type",
}


async def check_sample(
    site: Site, ehr: Ehr, patient_id: str, today: dt.date
) -> AsyncIterator[Check]:
    resources: list[Raw] = []
    for key, search in site_searches(site).items():
        check, found = await _check_search(site, ehr, key, search.query(patient_id))
        resources += found
        yield check
    for search in WIDER:
        with suppress(EhrError):  # hooks do not make these searches, and servers may refuse them
            resources += (await ehr.search(search.query(patient_id))).resources
    yield await _check_chart(site, ehr, patient_id, today)
    record = Record(patient_id, resources, as_of=today, terminology=site.terminology)
    for code, count in record.unmapped.most_common():
        name = f"{code.system}|{code.code} {code.display}" if code.code else repr(code.display)
        fix = "map it in `local_codes_file`" if code.code else "have the EHR send a code with it"
        yield Check("warn", "unmapped code", f"{name.strip()} ({count})", fix)


async def _check_search(
    site: Site, ehr: Ehr, key: str, query: str
) -> tuple[Check, tuple[Raw, ...]]:
    name, started = f"search {key}", time.monotonic()
    try:
        page = await ehr.search(query)
    except OutOfBoundsError as error:
        fix = "if its links name an internal address, map that in `link_rewrites`"
        return Check("fail", name, str(error), fix), ()
    except EhrError as error:
        fix = FIXES.get(error.status or 0, "see the server's log, and try again")
        return Check("fail", name, str(error), fix), ()
    seconds = time.monotonic() - started
    found = f"{len(page.resources)} found in {seconds * 1000:.0f} ms"
    if page.caveat:
        fix = "check that our client may see the whole chart"
        check = Check("warn", name, f"{found}; the server may have held some back", fix)
    elif seconds > site.deadline_ms / 1000 - RESERVE_SECONDS:
        fix = "have the EHR prefetch it, or raise `deadline_ms`"
        check = Check("warn", name, f"{found}, which is too slow for a hook", fix)
    else:
        check = Check("ok", name, found)
    return check, page.resources


async def _check_chart(site: Site, ehr: Ehr, patient_id: str, today: dt.date) -> Check:
    """Read it as a hook does, with its references and attachments."""
    gatherer = Gatherer()
    deadline = time.monotonic() + PATIENCE_SECONDS
    try:
        gathered = await gatherer.gather(
            patient_id, None, ehr, site, as_of=today, deadline=deadline, known_nodule=True
        )
    finally:
        await gatherer.aclose()
    chart = gathered.chart
    if chart.unread:
        fix = "fix the searches above, and grant reads of Binary and Observation"
        return Check("fail", "chart", f"not read in full: {', '.join(chart.unread)}", fix)
    if chart.unread_reports:
        causes = "; ".join(sorted({str(it.quote) for it in chart.unread_reports}))
        fix = "have the EHR give reports as text, at its own base URL"
        return Check("warn", "chart", f"reports cannot be read: {causes}", fix)
    if not chart.findings:
        fix = "if this patient has one, map the site's report category in `local_codes_file`"
        return Check("warn", "chart", "no nodule was found", fix)
    found = f"{len(chart.findings)} nodule findings, {len(chart.smoking)} smoking records"
    return Check("ok", "chart", found)
