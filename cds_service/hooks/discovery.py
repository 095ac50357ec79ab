"""The services that a site can call."""

from cds_service.config import Site
from cds_service.ehr.searches import site_searches
from cds_service.hooks.messages import Discovery, Service

PREFIX = "nodule-risk-"
DESCRIPTIONS = {
    "patient-view": "Speaks when a lung nodule's next step is not ordered, or is overdue.",
    "order-select": "Compares a chosen order with the next step for the patient's lung nodule.",
    "order-sign": "Compares unsigned orders with the next step for the patient's lung nodule.",
}


def discovery(site: Site) -> Discovery:
    prefetch = {key: search.template for key, search in site_searches(site).items()}
    return Discovery(
        services=tuple(
            Service(
                id=PREFIX + hook,
                hook=hook,
                title="Lung nodule risk and follow-up",
                description=DESCRIPTIONS[hook],
                prefetch=prefetch,
                usage_requirements="Send fhirServer and fhirAuthorization: what the prefetch "
                "lacks is fetched, and report text often lies behind a Binary.",
            )
            for hook in site.hooks
        )
    )
