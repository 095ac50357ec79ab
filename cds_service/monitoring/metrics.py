"""What `/metrics` tells. A label's value is a site's id or one of a few fixed words."""

from functools import cache

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

LIMITS = ("rate", "concurrency", "memory", "cpu", "ehr", "deadline", "body", "findings")
EHR_OUTCOMES = ("ok", "absent", "denied", "failed", "late")
_BUCKETS = (0.005, 0.025, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 1, 2.5, 10)

requests = Counter("nodule_cds_requests", "Requests answered", ["site", "route", "status"])
seconds = Histogram(
    "nodule_cds_request_seconds", "Time to the reply", ["site", "route"], buckets=_BUCKETS
)
shed = Counter("nodule_cds_shed", "Requests refused at a limit", ["site", "limit"])
in_flight = Gauge("nodule_cds_calls_in_flight", "Hook calls under way", ["site"])
ehr_requests = Counter("nodule_cds_ehr_requests", "Requests that we made", ["site", "outcome"])
charts = Counter("nodule_cds_charts", "Charts read", ["site", "read"])
unread_reports = Counter("nodule_cds_unread_reports", "Unreadable reports, at each read", ["site"])
unmapped_codes = Counter("nodule_cds_unmapped_codes", "Unknown codes, at each read", ["site"])
cards = Counter("nodule_cds_cards", "Cards given", ["site", "hook", "indicator"])
feedback = Counter("nodule_cds_feedback", "Answers to cards", ["site", "outcome", "reason"])
key_failures = Counter("nodule_cds_key_failures", "Failures to load keys", ["site"])
outbox_patients = Gauge("nodule_cds_outbox_patients", "Patients owed a write", ["site", "state"])
outbox_age = Gauge("nodule_cds_outbox_oldest_seconds", "The longest wait for a retry", ["site"])
ledger_up = Gauge("nodule_cds_ledger_up", "Whether the ledger can be written and read")
log_lines_dropped = Counter("nodule_cds_log_lines_dropped", "Lines that stderr did not take")


def start_at_zero(site: str) -> None:
    """Prometheus sees no increase in a counter that first appears at 1."""
    for counter in (unread_reports, unmapped_codes, key_failures):
        counter.labels(site)
    for counter, words in (
        (shed, LIMITS),
        (ehr_requests, EHR_OUTCOMES),
        (charts, ("complete", "incomplete")),
    ):
        for word in words:
            counter.labels(site, word)


@cache
def of(counter: Counter, *labels: str) -> Counter:
    """For what every call counts: `labels` itself costs several times more."""
    return counter.labels(*labels)


@cache
def of_request(site: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return requests.labels(site, route, status), seconds.labels(site, route)
