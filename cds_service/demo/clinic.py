"""What a clinician can do in the demo EHR: open a chart, order, sign, and answer a card."""

import datetime as dt
import secrets

from msgspec import Struct

from cds_service.demo.client import Exchange, HookClient
from cds_service.demo.fhir_server import Json, Store
from cds_service.demo.patients import NODULE, STORIES, chart_of, order, step_code
from mappings.terminology import Code

USER = "Practitioner/synthetic-clinician"
# The composer's menu: what is ordered, and in how many months.
MENU: dict[str, tuple[Code, int]] = {
    "Chest CT now": (step_code("ct"), 0),
    "Chest CT in 3 months": (step_code("ct"), 3),
    "Chest CT in 6 months": (step_code("ct"), 6),
    "Chest CT in 12 months": (step_code("ct"), 12),
    "Screening CT in 12 months": (step_code("screening-ct"), 12),
    "PET/CT": (step_code("pet-ct"), 0),
    "Lung biopsy": (step_code("biopsy"), 0),
    "Wedge resection": (step_code("resection"), 0),
    "Respiratory referral": (step_code("specialist"), 0),
    "Lumbar spine CT (unrelated)": (
        Code("http://www.ama-assn.org/go/cpt", "72133", "Lumbar spine CT"),
        0,
    ),
}
REASONS: dict[str, Json] = {
    "the lung nodule": NODULE,
    "suspected embolism": {"text": "Suspected pulmonary embolism"},
}


class Visit(Struct):
    """One story's patient, with the last hook call and what the clinician did before it."""

    patient: str
    exchange: Exchange | None = None
    notice: str | None = None


class Clinic:
    def __init__(self, url: str) -> None:
        self.store = Store()
        self.client = HookClient(url, self.store)
        self.visits = {name: self.admit(name, name) for name in STORIES}

    def admit(self, story: str, patient: str) -> Visit:
        for resource in chart_of(STORIES[story], patient, _today()):
            self.store.put(resource)
        return Visit(patient)

    async def start_again(self, story: str) -> None:
        """As a new patient, since the ledger forgets nothing."""
        visit = self.visits[story] = self.admit(story, f"{story}-{secrets.token_hex(2)}")
        await self.open(visit)

    async def open(self, visit: Visit, notice: str | None = None) -> None:
        await self._call(visit, "patient-view", notice)

    async def select(self, visit: Visit, item: str, reason: str) -> None:
        code, months = MENU[item]
        subject = {"subject": {"reference": f"Patient/{visit.patient}"}}
        self.store.put(order(code, _today(), months, REASONS[reason]) | subject)
        await self._call(visit, "order-select", f"Draft: {item}, for {reason}.")

    async def sign(self, visit: Visit) -> None:
        await self._call(visit, "order-sign", "Not signed yet: answer the card first.")
        if visit.exchange and visit.exchange.card is None:
            for draft in self.drafts(visit):
                self.store.put(draft | {"status": "active"})
            visit.notice = "Signed."

    async def discard(self, visit: Visit) -> None:
        for draft in self.drafts(visit):
            self.store.delete(f"ServiceRequest/{draft['id']}")
        await self.open(visit, "The drafts were discarded.")

    async def accept(self, visit: Visit, chosen: str) -> None:
        """An order that a card places is signed at once here; a real EHR would make it a draft."""
        if not (exchange := visit.exchange) or not (card := exchange.card):
            return
        for suggestion in card.get("suggestions", ()):
            if suggestion["uuid"] == chosen:
                for action in suggestion["actions"]:
                    if action["type"] == "delete":
                        self.store.delete(action["resourceId"])
                    else:
                        self.store.put(action["resource"] | {"status": "active", "intent": "order"})
                accepted = [{"id": chosen}]
                await self.client.feed_back(
                    exchange, card, outcome="accepted", acceptedSuggestions=accepted
                )
                await self.ask_again(visit, f"Accepted: {suggestion['label']}.")

    async def override(self, visit: Visit, code: str) -> None:
        if not (exchange := visit.exchange) or not (card := exchange.card):
            return
        for reason in card["overrideReasons"]:
            if reason["code"] == code:
                why = {"reason": reason}
                await self.client.feed_back(
                    exchange, card, outcome="overridden", overrideReason=why
                )
                await self.ask_again(visit, f"Overridden: {reason['display']}.")

    def drafts(self, visit: Visit) -> list[Json]:
        return self.store.find("ServiceRequest", patient=visit.patient, status="draft")

    async def ask_again(self, visit: Visit, notice: str | None = None) -> None:
        await self._call(visit, "order-select" if self.drafts(visit) else "patient-view", notice)

    async def _call(self, visit: Visit, hook: str, notice: str | None) -> None:
        visit.exchange, visit.notice = await self.client.call(hook, visit.patient, USER), notice


def _today() -> dt.date:
    return dt.datetime.now(dt.UTC).date()
