"""The demo EHR's resources as lines for its page."""

import base64
import datetime as dt

from msgspec import Struct

from cds_service.demo.fhir_server import Json, Store
from scoring.care import day_in_words


class Line(Struct, frozen=True):
    date: str
    title: str
    text: str = ""
    status: str = ""


def chart_sections(store: Store, patient: str) -> dict[str, list[Line]]:
    def find(kind: str, **parameters: str) -> list[Json]:
        return store.find(kind, patient=patient, **parameters)

    history = [
        Line(_day(it["effectiveDateTime"]), _value(it))
        for it in find("Observation", category="social-history")
    ]
    history += [Line(_day(it["onsetDateTime"]), it["code"]["text"]) for it in find("Condition")]
    results = find("Observation", category="imaging") + find("DiagnosticReport")
    scans = [
        Line(
            _day(study["started"]),
            study["procedureCode"][0]["text"],
            "\n".join(_result(it) for it in results if it["effectiveDateTime"] == study["started"]),
        )
        for study in reversed(find("ImagingStudy"))
    ]
    orders = [
        Line(_day(it["authoredOn"]), it["code"]["text"], _planned(it), it["status"])
        for it in find("ServiceRequest")
    ]
    return {"History": history, "Imaging": scans, "Orders": orders}


def _day(moment: str) -> str:
    return day_in_words(dt.date.fromisoformat(moment[:10]))


def _value(element: Json) -> str:
    if quantity := element.get("valueQuantity"):
        return f"{quantity['value']:g} {quantity['unit']}"
    return str(element["valueCodeableConcept"]["text"])


def _result(resource: Json) -> str:
    if resource["resourceType"] == "DiagnosticReport":
        return base64.b64decode(resource["presentedForm"][0]["data"]).decode().strip()
    values = [*map(_value, resource["component"]), resource["bodySite"]["text"]]
    return f"Coded nodule: {' · '.join(values)}"


def _planned(order: Json) -> str:
    if period := order.get("occurrencePeriod"):
        return f"By {_day(period['end'])}"
    return f"For {_day(order['occurrenceDateTime'])}"
