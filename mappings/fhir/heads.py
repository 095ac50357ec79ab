"""The start of reading a resource, which is all that most resources need."""

from operator import attrgetter

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.resources import DECODING_ERRORS, key_of


class Owner(Struct, gc=False):
    reference: str = ""


class Head(Struct, rename="camel", gc=False):
    """As much of a resource as tells whose it is, and whether it matters."""

    resource_type: str
    id: str = ""
    subject: Owner | tuple[Raw, ...] | None = None  # a list in a few types that we do not read
    patient: Owner | None = None
    code: Raw = Raw()
    value_codeable_concept: Raw = Raw()
    whole: Raw = msgspec.field(default=Raw(), name=" whole")  # set by `head_of`

    def owner(self) -> str | None:
        """The id of its patient, `Type/id` of any other subject, or None if it names none."""
        if self.resource_type == "Patient":
            return self.id or None
        owner = self.patient or self.subject
        if not isinstance(owner, Owner):
            return None
        key = key_of(owner.reference).removeprefix("urn:uuid:").removeprefix("Patient/")
        return None if key[:1] in ("", "#") else key


read_head = msgspec.json.Decoder(Head).decode
TYPE_OF = attrgetter("resource_type")


def head_of(resource: Raw) -> Head:
    """The head of one that cannot be read has no type, and is left for the reader to report."""
    try:
        head = read_head(resource)
    except DECODING_ERRORS:
        head = Head("")
    head.whole = resource
    return head


def heads_of(resources: list[Raw]) -> list[Head]:
    try:
        heads = list(map(read_head, resources))
    except DECODING_ERRORS:
        return list(map(head_of, resources))
    for head, resource in zip(heads, resources, strict=True):
        head.whole = resource
    return heads
