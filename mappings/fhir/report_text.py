"""A report's document, parsed. This can take long, so a server does it off its event loop."""

import base64
from collections.abc import Mapping

from msgspec.structs import replace

from mappings.fhir.documents import Document, Part
from mappings.fhir.resources import DECODING_ERRORS, Binary, decode
from mappings.reports.documents import UnreadableError, text_of
from mappings.reports.reader import Reading, read_report

# By URL: the body of the reply, and its Content-Type.
Fetched = Mapping[str, tuple[bytes, str]]


def read_document(
    document: Document, fetched: Fetched | None = None, *, skim: bool = False
) -> Reading:
    """`fetched` holds the replies for `document.urls`, each a file or a Binary resource.

    If the full text cannot be read, the Reading says why, and has what the summary states.
    `skim` is as for `read_report`.
    """
    cause = document.gap
    if document.parts:
        try:
            text = full_text(document, fetched or {})
        except UnreadableError as error:
            cause = str(error)
        else:
            reading = read_report(text, document.source, skim=skim)
            if reading.nodules or not reading.unread:
                return replace(reading, unread=cause or reading.unread)
            cause = reading.unread
    try:
        summary = text_of(document.summary.encode(), "text/html")
    except UnreadableError as error:
        return Reading(unread=cause or str(error))
    reading = read_report(summary, document.source, skim=skim)
    return replace(reading, unread=cause or reading.unread)


def full_text(document: Document, fetched: Fetched) -> str:
    """Its parts or, without any, its summary. Raises UnreadableError."""
    if not document.parts:
        return text_of(document.summary.encode(), "text/html")
    return "\n\n".join(dict.fromkeys([text_of(*_content(it, fetched)) for it in document.parts]))


def _content(part: Part, fetched: Fetched) -> tuple[bytes, str]:
    if part.base64:
        return _from_base64(part.base64), part.content_type or "text/plain"
    if part.url not in fetched:
        raise UnreadableError("The report's attachment is not available")
    body, content_type = fetched[part.url]
    if "json" not in content_type:
        is_generic = not content_type or "octet-stream" in content_type
        return body, part.content_type if is_generic else content_type
    try:
        binary, _ = decode("Binary", body)
    except DECODING_ERRORS:
        binary = None
    if not isinstance(binary, Binary) or not binary.data:
        raise UnreadableError("The server did not answer with the report's attachment")
    return _from_base64(binary.data), binary.content_type or part.content_type


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError as error:
        raise UnreadableError("The report's attachment is not valid base64") from error
