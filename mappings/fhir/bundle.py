"""A prefetch value or a search reply, as one page of resources."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Raw, Struct

from mappings.fhir.heads import Head, json_of, with_heads
from mappings.fhir.resources import DECODING_ERRORS, NO_CONCEPT, explain
from mappings.terminology import Concept

State = Literal["absent", "read", "failed"]
# Epic's codes in `issue.details`.
NO_RESULTS = "4101"
MAY_BE_INCOMPLETE = "4119"
FAILURES = ("4113", "4118")  # paging expired; not authorised
INCOMPLETE_ISSUES = ("suppressed", "incomplete", "too-costly", "timeout")
_OUTCOME = "OperationOutcome"
_NULL = Raw(b"null")


class Page(Struct, frozen=True):
    """`state` is "absent" when nobody searched, and "failed" when the search did not work.

    A page that was "read" and has no resources is known to be empty; a failed one is not, though
    it keeps what did arrive. With `caveat`, the server says that it may have held some back.
    `reason` explains a failure without quoting the server, so it can be logged.
    """

    state: State
    entries: Sequence[Head | Raw] = ()
    next: str | None = None
    caveat: bool = False
    reason: str | None = None

    @property
    def resources(self) -> tuple[Raw, ...]:
        return tuple(map(json_of, self.entries))


_EMPTY = Page("read")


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


_REPLY = msgspec.json.Decoder(_Reply | None)
_LINKS = msgspec.json.Decoder(tuple[_Link, ...] | None)


def read_page(value: Raw | bytes | None) -> Page:
    """Read a Bundle, a single resource, an OperationOutcome or JSON null. Never raises.

    None stands for a prefetch key that is absent.
    """
    if value is None:
        return Page("absent")
    try:
        reply = _REPLY.decode(value)
        if reply is None:
            return _EMPTY
        if reply.resource_type == "Bundle":
            return _bundle(reply)
    except DECODING_ERRORS as error:
        return Page("failed", reason=f"not a FHIR resource ({explain(error)})")
    if reply.resource_type != _OUTCOME:
        return Page("read", with_heads([Raw(value)]))
    if any(NO_RESULTS in _codes(issue) for issue in reply.issue):
        return _page((), None, list(reply.issue))
    return Page("failed", reason="the server answered with an OperationOutcome")


def _bundle(bundle: _Reply) -> Page:
    if not bundle.entry and bundle.link is _NULL:
        return _EMPTY
    entries = with_heads([it.resource for it in bundle.entry or () if it.resource != _NULL])
    odd = [it for it in entries if not isinstance(it, Head) or it.resource_type == _OUTCOME]
    links = () if bundle.link is _NULL else _LINKS.decode(bundle.link) or ()
    next_url = next((it.url for it in links if it.relation == "next" and it.url), None)
    if not odd:
        return Page("read", tuple(entries), next_url)
    outcomes = {id(it): outcome for it in odd if (outcome := _outcome_in(json_of(it)))}
    issues = [issue for outcome in outcomes.values() for issue in outcome.issue]
    return _page(tuple(it for it in entries if id(it) not in outcomes), next_url, issues)


def _outcome_in(raw: Raw) -> _Reply | None:
    reply: _Reply | None = _REPLY.decode(raw) if _OUTCOME.encode() in bytes(raw) else None
    return reply if reply and reply.resource_type == _OUTCOME else None


def _page(resources: Sequence[Head | Raw], next_url: str | None, issues: list[_Issue]) -> Page:
    issues = [issue for issue in issues if NO_RESULTS not in _codes(issue)]
    if any(it.severity in ("error", "fatal") or _codes(it) & {*FAILURES} for it in issues):
        return Page("failed", resources, reason="the server reported an error in its reply")
    caveat = any(it.code in INCOMPLETE_ISSUES or MAY_BE_INCOMPLETE in _codes(it) for it in issues)
    return Page("read", resources, next_url, caveat)


def _codes(issue: _Issue) -> set[str]:
    return {coding.code for coding in issue.details.coding}
