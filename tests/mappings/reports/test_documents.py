import io

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from mappings.reports import documents
from mappings.reports.documents import UnreadableError, text_of
from mappings.reports.reader import read_report
from scoring.facts import Source

PIXEL = b"BI /W 1 /H 1 /BPC 8 /CS /G ID \x00 EI"


def pdf(*pages):
    """A PDF with one line of text on each page, or none, or a PIXEL."""

    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in entries.items()})

    writer = PdfWriter()
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = named(Font=named(F1=font))
        content = DecodedStreamObject()
        line = f"BT /F1 12 Tf 72 700 Td ({text}) Tj ET".encode() if text else b""
        content.set_data(PIXEL if text is PIXEL else line)
        page.replace_contents(content)
    output = io.BytesIO()
    writer.write(output)
    return output.getvalue()


@pytest.mark.parametrize(
    ("data", "content_type", "expected"),
    [
        ("6 × 4 mm".encode(), "text/plain", "6 × 4 mm"),
        (b"6 \xd7 4 mm", "Text/Plain; charset=ISO-8859-1", "6 × 4 mm"),
        (
            b"<style>p{}</style><h2>Lungs</h2><p>A <b>nodule</b> &lt;6 mm<br>No mass</p>",
            "text/html",
            "Lungs\nA nodule <6 mm\nNo mass",
        ),
        (
            b"<table><tr><th>Lobe</th><th>Size</th></tr>\n"
            b"<tr><td><p>RUL</p></td>\n<td>6 mm</td></tr></table>",
            "application/xhtml+xml",
            "Lobe | Size |\nRUL | 6 mm |",
        ),
        (rb"{\rtf1\ansi {\b Lungs:}\par 6 \'d7 4 mm}", "application/rtf", "Lungs:\n6 × 4 mm"),
        (
            rb"{\rtf1{\fonttbl{\f0\fcharset0 Arial;}}\f0 See "
            rb'{\field{\*\fldinst{HYPERLINK "x"}}{\fldrslt image 4}}}',
            "text/rtf",
            "See image 4",
        ),
        (pdf("A nodule.", "No mass."), "application/pdf", "A nodule.\nNo mass."),
    ],
    ids=["plain", "charset", "html", "table", "rtf", "rtf-link", "pdf"],
)
def test_text(data, content_type, expected):
    assert text_of(data, content_type) == expected


@pytest.mark.parametrize(
    ("data", "content_type", "cause"),
    [
        (b"GIF89a", "image/gif", "not plain text"),
        (b"6 \xd7 4", "text/plain", "character set"),
        (b"6 mm", "text/plain; charset=martian", "character set"),
        (b" " * 500_001, "text/plain", "larger than"),
        (b"<b>" * 10_001, "text/html", "tags"),
        (b"%PDF-1.4 and no more", "application/pdf", "damaged"),
        (pdf(""), "application/pdf", "no text"),
        (pdf(*["page"] * 31), "application/pdf", "30 pages"),
    ],
    ids=["type", "bytes", "charset", "size", "tags", "damaged", "scan", "pages"],
)
def test_unreadable(data, content_type, cause):
    with pytest.raises(UnreadableError, match=cause):
        text_of(data, content_type)


def test_a_pdf_is_given_up_when_its_time_is_over(monkeypatch):
    monkeypatch.setattr(documents, "MOST_SECONDS", -1)
    with pytest.raises(UnreadableError, match="seconds"):
        text_of(pdf("A nodule."), "application/pdf")


@pytest.mark.parametrize(("page", "is_unread"), [(PIXEL, True), ("", False)])
def test_a_scanned_page_among_text_is_unread_and_a_blank_one_is_not(page, is_unread):
    text = text_of(pdf("There is a 9 mm nodule in the lingula.", page), "application/pdf")
    reading = read_report(text, Source("report"))
    assert (len(reading.nodules), bool(reading.unread)) == (1, is_unread)
