"""Shorthand for the tests of reading one patient's chart."""

import base64
import datetime as dt

from mappings.fhir.reader import Record

P = "p"
TODAY = dt.date(2026, 6, 1)


def record(*resources, **options):
    return Record(P, resources, **{"as_of": TODAY} | options)


def chart(*resources, **options):
    return record(*resources, **options).chart()


def values(facts):
    """Each fact's value or, if it is unknown, what it lies within."""
    return {name: it.within if it.value is None else it.value for name, it in facts.items()}


def resource(resource_type, name, **fields):
    subject = {"reference": f"Patient/{P}"}
    return {"resourceType": resource_type, "id": name, "subject": subject} | fields


def attachment(text, content_type="text/plain"):
    return {"contentType": content_type, "data": base64.b64encode(text.encode()).decode()}
