"""The unsigned orders of an order-select or order-sign call."""

import datetime as dt

from dateutil.relativedelta import relativedelta
from msgspec import Raw
from msgspec.structs import replace

from cds_service.config import Site
from cds_service.errors import RefusalError
from cds_service.hooks.messages import ABSENT, HookRequest
from mappings.fhir.bundle import read_page
from mappings.fhir.reader import read_order
from mappings.fhir.resources import key_of
from scoring.care import Order
from scoring.chart import Span

MAX_DRAFTS = 500


def relevant_drafts(request: HookRequest, site: Site) -> list[Raw]:
    """The drafts that are a step in a nodule's care; none if no chosen one is."""
    context = request.context
    page = read_page(None if context.draft_orders == ABSENT else context.draft_orders)
    if page.state != "read":
        raise RefusalError(400, "context.draftOrders: must be a Bundle")
    if request.hook == "order-select" and context.selections is None:
        raise RefusalError(400, "context.selections: is required for order-select")
    if len(page.resources) > MAX_DRAFTS:
        raise RefusalError(413, f"context.draftOrders: holds more than {MAX_DRAFTS} orders")
    read = [(raw, read_order(raw, terminology=site.terminology)) for raw in page.resources]
    relevant = [(raw, order) for raw, order in read if order]
    if not chosen(request, [order for _, order in relevant]):
        return []
    return [raw for raw, _ in relevant]


def chosen(request: HookRequest, drafts: list[Order]) -> list[Order]:
    """order-select is about the orders just picked, and order-sign about all."""
    if request.hook != "order-select":
        return drafts
    picked = set(map(key_of, request.context.selections or ()))
    return [draft for draft in drafts if draft.source.reference in picked]


def timed(order: Order, site: Site, today: dt.date) -> Order:
    """Where a site has one code per interval, the code says when the order is for."""
    months = None if order.planned else site.months_of(order.codes)
    if months is None:
        return order
    day = (order.source.date or today) + relativedelta(months=months)
    return replace(order, planned=Span(day, day))
