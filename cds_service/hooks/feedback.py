"""Records what users did with our cards."""

import logging

from cds_service.config import Site
from cds_service.hooks.messages import Coding, FeedbackRequest
from cds_service.hooks.reasons import REASONS
from cds_service.monitoring import metrics
from cds_service.runtime import Runtime
from scoring.care import Reason

log = logging.getLogger(__name__)


async def record_feedback(runtime: Runtime, site: Site, request: FeedbackRequest) -> None:
    """A card that is not this site's is passed over, so the answer tells nothing of it."""
    strangers = 0
    for item in request.feedback:
        override = item.override_reason or item.override_reasons
        overridden = item.outcome == "overridden"
        reason = _reason(override.reason if override else None, site) if overridden else None
        known = await runtime.ledger.record_feedback(
            site.id,
            item.card,
            item.outcome,
            reason,
            override.user_comment if override else None,
            [suggestion.id for suggestion in item.accepted_suggestions],
            item.outcome_timestamp,
        )
        if known:
            metrics.feedback.labels(site.id, item.outcome, reason or "").inc()
        strangers += not known
    if strangers:
        log.warning("Site %s: feedback on %d cards that it was not given", site.id, strangers)


def _reason(coding: Coding | None, site: Site) -> Reason:
    code = coding.code if coding else ""
    ours: dict[str, Reason] = {reason: reason for reason in REASONS}
    return (ours | site.override_codes).get(code, "unstated")
