"""Reads patients' charts for the service, and counts what it met in them."""

import datetime as dt
from collections import Counter

from cds_service.config import Site
from cds_service.ehr.client import Ehr
from cds_service.ehr.reports import Reports
from cds_service.ehr.rounds import Gathered, Prefetch, Rounds
from cds_service.ehr.searches import site_searches
from cds_service.errors import RefusalError
from cds_service.monitoring import metrics

RESERVE_SECONDS = 0.1  # of the deadline, for scoring, the ledger and the reply
MAX_UNMAPPED = 1_000
MAX_CODE_CHARS = 200


class _SiteState:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.searches = site_searches(site)
        self.reports = Reports()
        self.unmapped = Counter[tuple[str, str]]()

    def count(self, gathered: Gathered) -> None:
        site, chart = self.site.id, gathered.chart
        metrics.of(metrics.charts, site, "incomplete" if chart.unread else "complete").inc()
        if chart.unread_reports:
            metrics.of(metrics.unread_reports, site).inc(len(chart.unread_reports))
        # A display or an uncoded text is left out, since it can say anything about a patient.
        for code, count in gathered.record.unmapped.items():
            metrics.of(metrics.unmapped_codes, site).inc(count)
            key = code.system[:MAX_CODE_CHARS], code.code[:MAX_CODE_CHARS]
            if key in self.unmapped or len(self.unmapped) < MAX_UNMAPPED:
                self.unmapped[key] += count


class Gatherer:
    """One for the service. It holds each site's parsed reports and unmapped codes."""

    def __init__(self) -> None:
        self._states: dict[str, _SiteState] = {}

    async def gather(
        self,
        patient_id: str,
        prefetch: Prefetch | None,
        ehr: Ehr | None,
        site: Site,
        *,
        as_of: dt.date,
        deadline: float,
        known_nodule: bool = False,
    ) -> Gathered:
        """`deadline` is the `time.monotonic()` by which the caller must have answered.

        With `known_nodule`, everything is fetched whatever the chart shows.
        Raises a 400 if the prefetch is about another patient, a 413 for a chart past the site's
        limit of findings, and a 503 if the site's connections are too busy to read it in time.
        """
        state = self._state(site)
        rounds = Rounds(
            site,
            state.searches,
            state.reports,
            patient_id,
            prefetch or {},
            ehr,
            as_of,
            known_nodule,
        )
        gathered = rounds.read()
        if gathered.record.foreign:
            raise RefusalError(400, "prefetch holds another patient's resources")
        if not rounds.has_all:
            gathered = await rounds.finish(gathered, deadline - RESERVE_SECONDS)
        state.count(gathered)
        return gathered

    def unmapped(self, site: Site) -> list[tuple[str, str, int]]:
        """System, code and times seen, most frequent first. Uncoded text has an empty code."""
        return [(*key, count) for key, count in self._state(site).unmapped.most_common()]

    async def drain(self) -> None:
        """Wait for the reports that are being finished in the background."""
        for state in list(self._states.values()):
            await state.reports.drain()

    async def aclose(self) -> None:
        for state in self._states.values():
            await state.reports.aclose()

    def _state(self, site: Site) -> _SiteState:
        if site.id not in self._states:
            self._states[site.id] = _SiteState(site)
        return self._states[site.id]
