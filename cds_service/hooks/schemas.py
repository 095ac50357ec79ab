"""The hooks' part of the OpenAPI document, from the same classes that decode and encode them."""

from typing import Any

import msgspec

from cds_service.hooks.cards import TOPIC
from cds_service.hooks.messages import Discovery, FeedbackRequest, HookRequest, HookResponse

Json = dict[str, Any]

_KINDS = (Discovery, FeedbackRequest, HookRequest, HookResponse)
_CARD_UUID = "5c0e7a52-6d6b-4a53-9f0e-2f6f1f0c9a11"
_REFUSALS = {
    400: "Malformed, or about more than one patient",
    401: "The client JWT is missing, invalid or used",
    403: "fhirServer is not this site's",
    412: "No nodule was found, but part of the chart could not be read",
    413: "Too large",
    429: "The site is past its limit of calls a second",
    503: "Overloaded, or the ledger or the issuer's keys are out of reach",
}
SECURITY_SCHEMES = {"clientJwt": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}}


def components() -> Json:
    _, schemas = msgspec.json.schema_components(_KINDS, ref_template="#/components/schemas/{name}")
    # The rules that the classes' types cannot say.
    schemas["HookRequest"] |= {
        "if": _has(fhirAuthorization={"type": "object"}),
        "then": _has(fhirServer={"type": "string"}),
    }
    schemas["Feedback"] |= {
        "if": _has(outcome={"const": "accepted"}),
        "then": _has(acceptedSuggestions={"minItems": 1}),
    }
    schemas["Feedback"]["properties"]["outcomeTimestamp"]["not"] = {"pattern": "^(0001|9999)"}
    return schemas


def _has(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _content(kind: type, example: Json | None = None, rules: Json | None = None) -> Json:
    schema = {"$ref": f"#/components/schemas/{kind.__name__}"}
    media: Json = {"schema": {"allOf": [schema, rules]} if rules else schema}
    return {"content": {"application/json": media | ({"example": example} if example else {})}}


def _operation(answer: Json, refusals: tuple[int, ...], request: Json | None = None) -> Json:
    outcome = {"content": {"application/fhir+json": {"schema": {"type": "object"}}}}
    responses = {str(status): {"description": _REFUSALS[status]} | outcome for status in refusals}
    operation = {"security": [{"clientJwt": []}], "responses": {"200": answer} | responses}
    return operation | ({"requestBody": {"required": True} | request} if request else {})


def call_schema(hook: str) -> Json:
    context: Json = {"userId": "Practitioner/synthetic-1", "patientId": "synthetic-1"}
    needs: Json = {}
    if hook != "patient-view":
        needs["draftOrders"] = _has(resourceType={"const": "Bundle"})
        draft = {
            "resourceType": "ServiceRequest",
            "id": "draft-1",
            "status": "draft",
            "intent": "order",
            "code": {"coding": [{"system": "http://loinc.org", "code": "29252-4"}]},
            "subject": {"reference": "Patient/synthetic-1"},
        }
        context["draftOrders"] = {
            "resourceType": "Bundle",
            "type": "collection",
            "entry": [{"resource": draft}],
        }
    if hook == "order-select":
        needs["selections"] = {"type": "array"}
        context["selections"] = ["ServiceRequest/draft-1"]
    request = {
        "hook": hook,
        "hookInstance": "0b6f2a8e-3c1d-4e7a-8a55-7d0f6c2b9e34",
        "fhirServer": "https://ehr.example/fhir",
        "fhirAuthorization": {
            "access_token": "opaque",
            "token_type": "Bearer",
            "expires_in": 300,
            "scope": "patient/*.rs",
            "subject": "nodule-cds",
        },
        "context": context,
    }
    card = {
        "uuid": _CARD_UUID,
        "summary": "12 mm solid RUL nodule: Mayo 20.2%, LIONS PREY 32.9%. PET/CT, by 1 Feb 2027",
        "detail": "**Next step: PET/CT, due by 1 Feb 2027.**",
        "indicator": "warning",
        "source": {"label": "Nodule CDS (Fleischner 2017)", "topic": msgspec.to_builtins(TOPIC)},
    }
    answer = _content(HookResponse, {"cards": [card]})
    rules = _has(hook={"const": hook}, context=_has(**needs))
    return _operation(answer, tuple(_REFUSALS), _content(HookRequest, request, rules))


DISCOVERY = _operation(_content(Discovery), (401, 429, 503))
_OVERRIDDEN = {
    "card": _CARD_UUID,
    "outcome": "overridden",
    "outcomeTimestamp": "2027-01-02T10:00:00Z",
    "overrideReason": {"reason": {"system": "urn:nodule-cds:override-reason", "code": "declined"}},
}
FEEDBACK = _operation(
    {}, (400, 401, 413, 429, 503), _content(FeedbackRequest, {"feedback": [_OVERRIDDEN]})
)
