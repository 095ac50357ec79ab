"""A report's bytes as text: plain, HTML, RTF or a PDF that holds text."""

import io
import re
import time
from collections.abc import Callable
from email.message import Message
from functools import lru_cache

MOST_BYTES = 5_000_000
MOST_MARKUP_BYTES = 500_000
MOST_PAGES = 30
MOST_SECONDS = 2.0
# Stands for a page that has a picture and no text: Unicode's object replacement character.
PICTURE = "\ufffc"

# Each stream of a PDF is inflated to at most this, which bounds the work between looks at the time.
_MOST_STREAM_BYTES = 1_000_000
_DRAWS_PICTURE = (b"Do", b"INLINE IMAGE")
_BLOCKS = "p, div, br, li, tr, h1, h2, h3, h4, h5, h6, pre, table, section, dt, dd, caption"
# The HTML parser's time grows with the square of the nesting, which the count of tags bounds.
_MOST_TAGS = 10_000
_RTF_EXTRAS = re.compile(r"\\(?:fldinst|fonttbl)", re.IGNORECASE)


class UnreadableError(ValueError):
    """The document gives no text. The message is the cause, and quotes nothing from it."""


def text_of(data: bytes, content_type: str) -> str:
    """`content_type` is a MIME type. Its charset is used for text, and is UTF-8 if not given."""
    kind = content_type.partition(";")[0].strip().lower()
    if kind == "application/pdf":
        return _pdf_text(_within(data, MOST_BYTES))
    if kind not in _MARKUP:
        raise UnreadableError("The document is not plain text, HTML, RTF or PDF")
    try:
        text = _within(data, MOST_MARKUP_BYTES).decode(_charset(content_type))
    except (UnicodeError, LookupError) as error:
        raise UnreadableError("The document is not in its stated character set") from error
    return _MARKUP[kind](text)


@lru_cache(maxsize=32)  # a site writes its content types in a few ways
def _charset(content_type: str) -> str:
    header = Message()
    header["content-type"] = content_type
    return header.get_content_charset("utf-8-sig")


def _within(data: bytes, most: int) -> bytes:
    if len(data) > most:
        raise UnreadableError(f"The document is larger than {most:,} bytes")
    return data


def _html_text(html: str) -> str:
    from selectolax.lexbor import LexborHTMLParser

    if html.count("<") > _MOST_TAGS:
        raise UnreadableError(f"The document has more than {_MOST_TAGS:,} tags")
    page = LexborHTMLParser(html)
    page.strip_tags(["head", "script", "style", "del", "s", "strike"])
    for cell in page.css("td, th"):
        cell.replace_with(" ".join(cell.text().split()) + " | ")
    for row in page.css("tr"):
        row.replace_with(" ".join(row.text().split()) + "\n")
    for block in page.css(_BLOCKS):
        block.insert_before("\n")
        block.insert_after("" if block.tag == "br" else "\n")
    return "\n".join(line for line in map(str.strip, page.text().splitlines()) if line)


def _rtf_text(rtf: str) -> str:
    from striprtf.striprtf import rtf_to_text

    # striprtf searches links and the font table with patterns that take minutes on hostile input.
    # Neither is report text, so both are marked as groups to skip.
    rtf = _RTF_EXTRAS.sub(r"\\*\\skip ", rtf)
    try:
        return str(rtf_to_text(rtf))  # type: ignore[no-untyped-call]
    except (ValueError, LookupError, TypeError, OverflowError) as error:
        raise UnreadableError("The RTF document is damaged") from error


def _pdf_text(data: bytes) -> str:
    import pypdf

    deadline = time.thread_time() + MOST_SECONDS
    operators: set[bytes] = set()

    def visit(operator: bytes = b"", *_: object) -> None:
        operators.add(operator)
        if time.thread_time() > deadline:
            raise UnreadableError(f"The PDF takes more than {MOST_SECONDS:g} seconds to read")

    try:
        with pypdf.apply_configuration(zlib_maximum_output_length=_MOST_STREAM_BYTES):
            pages = pypdf.PdfReader(io.BytesIO(data)).pages
            if len(pages) > MOST_PAGES:
                raise UnreadableError(f"The PDF has more than {MOST_PAGES} pages")
            texts = []
            for page in pages:
                operators.clear()
                text = page.extract_text(visitor_operand_before=visit)
                is_scanned = not text.strip() and not operators.isdisjoint(_DRAWS_PICTURE)
                texts.append(PICTURE if is_scanned else text)
    except UnreadableError:
        raise
    except Exception as error:  # pypdf documents that a damaged file can raise any exception
        raise UnreadableError("The PDF is damaged or encrypted") from error
    visit()
    if not any(text.strip() not in ("", PICTURE) for text in texts):
        raise UnreadableError("The PDF holds no text, as a scanned page does not")
    return "\n".join(texts)


_MARKUP: dict[str, Callable[[str], str]] = {
    "text/plain": str,
    "text/html": _html_text,
    "application/xhtml+xml": _html_text,
    "text/rtf": _rtf_text,
    "application/rtf": _rtf_text,
}
