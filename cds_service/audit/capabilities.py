"""The FHIR API described twice from one table: as a CapabilityStatement, and for OpenAPI."""

import datetime as dt
from importlib.metadata import version

from cds_service.audit.parameters import PARAMETERS, SORTS
from mappings.fhir.risk_assessment import AUTHOR, Json

FHIR_JSON = "application/fhir+json"
SECURITY_SCHEMES = {"accessToken": {"type": "http", "scheme": "bearer", "bearerFormat": "JWT"}}

_TEXT: Json = {"type": "string", "minLength": 1}
_ACCESS = (
    "A bearer token from the site's identity provider, with a scope such as system/*.rs, "
    "or with user/*.rs and the auditor's role."
)
_REFUSALS = {
    400: "A parameter is unknown, or its value is malformed",
    401: "The token is missing or invalid, or is a hook's JWT",
    403: "The token lacks the scope, or its user the role",
    406: "_format is not JSON",
    503: "The query cannot be recorded, or the provider's keys are out of reach",
}


def capability_statement(base: str, today: dt.date) -> Json:
    resources = [
        {
            "type": kind,
            "interaction": [{"code": "read"}, {"code": "search-type"}],
            "searchParam": [
                {"name": name, "type": it.kind, "documentation": it.meaning}
                for name, it in parameters.items()
                if ":" not in name
            ],
        }
        for kind, parameters in PARAMETERS.items()
    ]
    return {
        "resourceType": "CapabilityStatement",
        "status": "active",
        "date": today.isoformat(),
        "kind": "instance",
        "software": {"name": AUTHOR, "version": version("nodule-cds")},
        "implementation": {"description": f"The ledger of {AUTHOR}, read-only", "url": base},
        "fhirVersion": "4.0.1",
        "format": ["json", FHIR_JSON],
        "rest": [{"mode": "server", "security": {"description": _ACCESS}, "resource": resources}],
    }


def search_operation(kind: str) -> Json:
    meanings = {name: it.meaning for name, it in PARAMETERS[kind].items()} | {
        "_sort": f"{' or '.join(SORTS[kind])}; after a minus sign, descending",
        "_count": "The size of a page",
        "_cursor": "As in a `next` link",
    }
    schemas = dict.fromkeys(meanings, _TEXT) | {
        "_sort": {
            "type": "string",
            "enum": [sign + it for it in SORTS[kind] for sign in ("", "-")],
        },
        "_count": {"type": "integer", "minimum": 1},
    }
    parameters = [
        {"name": name, "in": "query", "description": meaning, "schema": schemas[name]}
        for name, meaning in meanings.items()
    ]
    by_post = f"`POST /fhir/{kind}/_search` takes the same parameters as a form."
    return {"description": by_post} | _operation({200: "A page, as a searchset Bundle"}, parameters)


def read_operation(kind: str) -> Json:
    name = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
    return _operation({200: f"The {kind}", 404: "The site has none of this id"}, [name])


def _operation(answers: dict[int, str], parameters: list[Json]) -> Json:
    content = {FHIR_JSON: {"schema": {"type": "object"}}}
    responses = {
        str(status): {"description": meaning, "content": content}
        for status, meaning in sorted((answers | _REFUSALS).items())
    }
    return {"security": [{"accessToken": []}], "parameters": parameters, "responses": responses}
