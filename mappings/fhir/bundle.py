"""A prefetch value or a search reply, as one page of resources."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.heads import TYPE_OF, Head, head_of, heads_of
from mappings.fhir.resources import DECODING_ERRORS, NO_CONCEPT, explain
from mappings.terminology import Concept

State = Literal["absent", "read", "failed"]
# Epic's codes in `issue.details`.
NO_RESULTS = "4101"
MAY_BE_INCOMPLETE = "4119"
FAILURES = ("4113", "4118")  # paging expired; not authorised
INCOMPLETE_ISSUES = ("suppressed", "incomplete", "too-costly", "timeout")
_OUTCOME = "OperationOutcome"
_ODD = frozenset(("", _OUTCOME))
_NULL = Raw(b"null")
_RESOURCE_OF = attrgetter("resource")


class Page(Struct, frozen=True):
    """`state` is "absent" when nobody searched, and "failed" when the search did not work.

    A page that was "read" and has no resources is known to be empty; a failed one is not, though
    it keeps what did arrive. With `caveat`, the server says that it may have held some back.
    `reason` explains a failure without quoting the server, so it can be logged.
    """

    state: State
    heads: Sequence[Head] = ()
    next: str | None = None
    caveat: bool = False
    reason: str | None = None

    @property
    def resources(self) -> tuple[Raw, ...]:
        return tuple(it.whole for it in self.heads)


_ABSENT, EMPTY = Page("absent"), Page("read")


class _Link(Struct, gc=False):
    relation: str = ""
    url: str = ""


class _Entry(Struct, gc=False):
    resource: Raw = _NULL


class _Issue(Struct, gc=False):
    severity: str = "error"
    code: str = ""
    details: Concept = NO_CONCEPT


class _Reply(Struct, rename="camel", gc=False):
    resource_type: str
    link: Raw = _NULL  # a Patient's `link` is something else
    entry: tuple[_Entry, ...] | None = None
    issue: tuple[_Issue, ...] = ()


class Bundle(Struct, rename="camel", gc=False):
    """For a caller who decodes it along with what holds it, and so saves a pass over its JSON."""

    resource_type: Literal["Bundle"]
    link: Raw = _NULL
    entry: tuple[_Entry, ...] | None = None


_REPLY = msgspec.json.Decoder(_Reply | None)
_LINKS = msgspec.json.Decoder(tuple[_Link, ...] | None)


def read_page(value: Bundle | Raw | bytes | None) -> Page:
    """Read a Bundle, a single resource, an OperationOutcome or JSON null. Never raises.

    None stands for a prefetch key that is absent.
    """
    if value is None:
        return _ABSENT
    try:
        if isinstance(value, Bundle):
            return _bundle(value)
        reply = _REPLY.decode(value)
        if reply is None:
            return EMPTY
        if reply.resource_type == "Bundle":
            return _bundle(reply)
    except DECODING_ERRORS as error:
        return Page("failed", reason=f"not a FHIR resource ({explain(error)})")
    if reply.resource_type != _OUTCOME:
        return Page("read", [head_of(Raw(value))])
    if any(NO_RESULTS in _codes(issue) for issue in reply.issue):
        return _page((), None, list(reply.issue))
    return Page("failed", reason="the server answered with an OperationOutcome")


def _bundle(bundle: Bundle | _Reply) -> Page:
    next_url = None if bundle.link is _NULL else _next_url(bundle.link)
    if not bundle.entry:
        return Page("read", (), next_url) if next_url else EMPTY
    heads = heads_of(list(map(_RESOURCE_OF, bundle.entry)))
    if _ODD.isdisjoint(map(TYPE_OF, heads)):
        return Page("read", heads, next_url)
    odd = [it for it in heads if it.resource_type in _ODD]
    outcomes = {id(it): outcome for it in odd if (outcome := _outcome_in(it.whole))}
    issues = [issue for outcome in outcomes.values() for issue in outcome.issue]
    kept = [it for it in heads if id(it) not in outcomes and it.whole != _NULL]
    return _page(kept, next_url, issues)


def _next_url(links: Raw) -> str | None:
    urls = (it.url for it in _LINKS.decode(links) or () if it.relation == "next")
    return next(filter(None, urls), None)


def _outcome_in(raw: Raw) -> _Reply | None:
    reply: _Reply | None = _REPLY.decode(raw) if _OUTCOME.encode() in bytes(raw) else None
    return reply if reply and reply.resource_type == _OUTCOME else None


def _page(heads: Sequence[Head], next_url: str | None, issues: list[_Issue]) -> Page:
    issues = [issue for issue in issues if NO_RESULTS not in _codes(issue)]
    if any(it.severity in ("error", "fatal") or _codes(it) & {*FAILURES} for it in issues):
        return Page("failed", heads, reason="the server reported an error in its reply")
    caveat = any(it.code in INCOMPLETE_ISSUES or MAY_BE_INCOMPLETE in _codes(it) for it in issues)
    return Page("read", heads, next_url, caveat)


def _codes(issue: _Issue) -> set[str]:
    return {coding.code for coding in issue.details.coding}
