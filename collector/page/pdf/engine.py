"""Open a PDF with PDFium, set up so that what it reads depends on the file alone."""

from __future__ import annotations

import threading
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

PDFIUM_LOCK = threading.Lock()  # it is not safe for threads


def open_document(data: bytes) -> PdfDocument:
    """Open a file, with the lock held. Raises ImportError without the pdf extra, or else PdfiumError."""
    import pypdfium2

    _hide_system_fonts()
    return pypdfium2.PdfDocument(data)


@cache  # which also keeps the structure alive, for as long as PDFium points to it
def _hide_system_fonts() -> object:
    """Leave PDFium only the fonts that are in a file, and those that are built into it.

    For a font that a file merely names it would borrow one of this machine's. That decides where letters
    lie and whether they show, and so which words a record has.
    """
    from pypdfium2 import raw

    no_fonts = raw.FPDF_SYSFONTINFO(version=1)  # with no callbacks, every look-up finds nothing
    raw.FPDF_SetSystemFontInfo(no_fonts)
    return no_fonts
