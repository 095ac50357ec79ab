"""The JSON Schemas of `POST /api/score`. What they say of facts comes from the vocabulary."""

from typing import Any

import msgspec

from mappings.tables.cells import allowed
from scoring.assessment import About, Contribution, Measurement, Question, Recommendation, Score
from scoring.chart import Problem
from scoring.facts import Source
from scoring.models import ALL_MODELS
from scoring.vocabulary import INPUTS, SPECS

Json = dict[str, Any]

_TYPES = {"flag": "boolean", "choice": "string", "number": "number", "count": "integer"}
_TEXT = {"type": "string"}
_DATE = {"type": ["string", "null"], "format": "date"}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: Json) -> Json:
    return {"type": "array", "items": items}


def _pair(*types: str) -> Json:
    """Not by `prefixItems`, which some tools cannot read."""
    return _list({"type": list(types)}) | {"minItems": 2, "maxItems": 2}


def _by_name(values: Json) -> Json:
    return {"type": "object", "additionalProperties": values}


def _struct(kind: type[msgspec.Struct], **instead: Json) -> Json:
    """As an object with its fields written out, since OpenAPI could not resolve a `$ref` here."""
    fields = {
        it.name: instead.get(it.name) or msgspec.json.schema(it.type)
        for it in msgspec.structs.fields(kind)
    }
    return {"type": "object", "properties": fields}


def _stated(name: str) -> Json:
    spec = INPUTS[name]
    plain: Json = {"type": _TYPES[spec.kind]}
    if spec.kind == "choice":
        plain["enum"] = list(spec.choices)
    elif spec.kind != "flag":
        plain["minimum"], plain["maximum"] = spec.limits
    return {
        "description": f"{spec.label}: {allowed(name)}.",
        "anyOf": [plain, _TEXT, {"type": "null"}],
    }


def request_schema() -> Json:
    return {
        "type": "object",
        "description": 'One nodule and its patient. A string is read as a table\'s cell: "<6", '
        '"1.2 cm", "unknown". An absent key is silence; null never takes the usual value.',
        "properties": {
            "id": {"type": ["string", "integer"], "description": "The patient's id."},
            "nodule": {"type": ["string", "integer"], "description": "The nodule's id."},
            "scan_date": _DATE | {"description": "By default, the day of the assessment."},
            **{name: _stated(name) for name in INPUTS},
        },
        "additionalProperties": False,
        "minProperties": 1,
    }


def response_schema() -> Json:
    facts = _by_name({"type": ["boolean", "number", "string", "null"]})
    facts["description"] = "Values by the name of their fact. An unknown is null."
    names = _list({"enum": list(SPECS)})
    model = {"enum": list(ALL_MODELS)}
    thresholds = _list(_pair("number", "string"))
    about = {"anyOf": [_struct(About, thresholds=thresholds), {"type": "null"}]}
    months = {"anyOf": [_pair("integer"), {"type": "null"}]}
    published = {"anyOf": [_pair("number"), {"type": "null"}]}
    terms = _list(_struct(Contribution))
    score = _struct(Score, contributions=terms, about=about, published=published)
    score["properties"]["name"] = _TEXT
    nodule = _object(
        id=_TEXT,
        scanned=_DATE,
        facts=facts,
        patient_facts=facts,
        assumed=names,
        unknown=names,
        bounds=_by_name(_list({"type": ["boolean", "number", "string"]})),
        sources=_by_name(_list(_struct(Source))),
        headline={"enum": [*ALL_MODELS, None]},
        shown=_list(model),
        scores=_by_name(score),
        recommendation=_struct(Recommendation, months=months),
        question={"anyOf": [_struct(Question), {"type": "null"}]},
        series=_list(_struct(Measurement)),
    )
    return _object(
        patient=_object(id=_TEXT, facts=facts),
        as_of=_DATE,
        nodules=_list(nodule),
        unread=_list(_TEXT),
        unread_reports=_list(_struct(Source)),
        problems=_list(_struct(Problem)),
    )
