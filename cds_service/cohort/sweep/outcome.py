"""What a server says of its export, in an OperationOutcome."""

import msgspec
from msgspec import Struct

from mappings.fhir.resources import DECODING_ERRORS

HARMLESS = frozenset(("information", "warning"))


class Issue(Struct):
    severity: str = "error"
    code: str = ""


class _Outcome(Struct):
    issue: tuple[Issue, ...] = ()


def issues_in(body: bytes) -> tuple[Issue, ...]:
    """What cannot be read is one error, without a code."""
    try:
        return msgspec.json.decode(body, type=_Outcome).issue
    except DECODING_ERRORS:
        return (Issue(),)
