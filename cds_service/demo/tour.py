"""What the demo prints: one patient's card, and the RiskAssessment read back from the EHR."""

import json

import httpx

from cds_service.demo.clinic import Clinic
from cds_service.demo.patients import STORIES
from cds_service.runtime import Runtime


async def tour(clinic: Clinic, runtime: Runtime) -> str:
    story = next(iter(STORIES.values()))
    # Another user than the page's, whose first card should still interrupt.
    exchange = await clinic.client.call("patient-view", story.id, "Practitioner/synthetic-tour")
    if exchange.card is None:
        raise RuntimeError(f"The hook gave no card: {exchange.status} {exchange.response}")
    await runtime.write_back.drain()
    headers = {"authorization": f"Bearer {clinic.store.token}"}
    async with httpx.AsyncClient(trust_env=False, headers=headers) as client:
        found = await client.get(f"{clinic.client.fhir_url}/RiskAssessment?patient={story.id}")
    written = [entry["resource"] for entry in found.json()["entry"]]
    shown = next(it for it in written if it["method"]["coding"][0]["code"] == "lions-prey")

    card = exchange.card
    elements = (
        f"  {json.dumps(name)}: {json.dumps(it, ensure_ascii=False)}" for name, it in shown.items()
    )
    return "\n\n".join(
        (
            f"Synthetic patient: {story.title}. The card of a signed patient-view call:",
            f"[{card['indicator']}] {card['summary']}",
            card["detail"],
            "\n".join(f"[ {it['label']} ]" for it in card["suggestions"]),
            f"One of the {len(written)} RiskAssessments, read back from the EHR:",
            "{\n" + ",\n".join(elements) + "\n}",
        )
    )
