"""Read what a PDF says of its own use: its permissions, and the statements in its XMP metadata."""

from __future__ import annotations

import io
import re

from collector.page.pdf.engine import PDFIUM_LOCK, open_document

_MAY_COPY = 1 << 4  # among a file's permissions
_MOST_STATEMENTS = 20
_XMP_STREAM = re.compile(rb"/Subtype\s*/XML\b")
# A property is an element or an attribute.
_RESERVATION = re.compile(rb"""tdm\w*:reservation(?:\s*=\s*["']|[^<>]{0,300}>)\s*1""")
_DATA_MINING = re.compile(rb""":DataMining\b[^<]{0,300}?\bDMI-([A-Z-]{1,60})""")


def stated_rights(data: bytes) -> tuple[tuple[str, str], ...]:
    """Return the name and value of each signal in a PDF."""
    found = []
    has_packed_metadata = len(_XMP_STREAM.findall(data)) > data.count(b"<rdf:RDF")
    if has_packed_metadata or b"/Encrypt" in data:
        may_copy, data = _opened(data)
        found += [] if may_copy else [("no-copying", "1")]
    if _RESERVATION.search(data):
        found.append(("tdm-reservation", "1"))
    found += (("data-mining", value.decode().lower()) for value in _DATA_MINING.findall(data))
    return tuple(dict.fromkeys(found))[:_MOST_STATEMENTS]


def _opened(data: bytes) -> tuple[bool, bytes]:
    """Return whether a file allows copying, and its bytes with the metadata in plain text.

    PDFium has no call that gives XMP, but it writes it uncompressed into a copy. A file that cannot be
    opened here gives no record either.
    """
    try:
        import pypdfium2
    except ImportError:
        return True, data
    may_copy, copy = True, io.BytesIO()
    try:
        with PDFIUM_LOCK, open_document(data) as document:
            may_copy = bool(pypdfium2.raw.FPDF_GetDocUserPermissions(document) & _MAY_COPY)
            document.save(copy, flags=pypdfium2.raw.FPDF_REMOVE_SECURITY)
    except pypdfium2.PdfiumError:
        return may_copy, data
    return may_copy, copy.getvalue()
