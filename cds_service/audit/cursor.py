"""The place in a search that a `next` link holds.

It needs no secret: the site comes from the caller's token, and a cursor only says where to resume.
"""

import base64
import hashlib
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from cds_service.audit.searches import Search
from cds_service.errors import RefusalError
from cds_service.ledger.search import Key

_Micros = Annotated[int, Meta(ge=0, lt=10**17)]
_Chain = Annotated[int, Meta(ge=0, lt=10**18)]
_Seq = Annotated[int, Meta(ge=0, lt=2**31)]
_Model = Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
_FOREIGN = "_cursor: is not of this site and this search. Follow a `next` link unchanged"


class Cursor(Struct, frozen=True, array_like=True):
    """`began` is the time of the first page, and `after` the sort key of the last row given."""

    search: str
    began: _Micros
    after: Key

    def encode(self) -> str:
        return base64.urlsafe_b64encode(msgspec.json.encode(self)).decode().rstrip("=")

    def key_for(self, search: Search) -> Key:
        if self.search != name_of(search):
            raise RefusalError(400, _FOREIGN)
        try:
            if search.kind == "AuditEvent":
                return msgspec.convert(self.after, tuple[_Micros, _Chain, _Seq])
            if search.by_probability:
                return msgspec.convert(self.after, tuple[float, _Micros, _Chain, _Seq, _Model])
            return msgspec.convert(self.after, tuple[_Micros, _Chain, _Seq, _Model])
        except msgspec.ValidationError:
            raise RefusalError(400, _FOREIGN) from None


def decode(text: str) -> Cursor:
    try:
        return msgspec.json.decode(base64.urlsafe_b64decode(text + "=="), type=Cursor)
    except ValueError:
        raise RefusalError(400, _FOREIGN) from None


def name_of(search: Search) -> str:
    """The same in whatever order a client sends the parameters back."""
    content = search.scope.site, search.kind, sorted(search.pairs)
    return hashlib.sha256(msgspec.json.encode(content)).hexdigest()[:16]
