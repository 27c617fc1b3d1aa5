"""Convert a PDF to HTML, with one <section> for each page that holds its text in reading order.

Running heads are the section's <header> and <footer>. Its `data-flags` say how the page was read.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import pairwise
from typing import TYPE_CHECKING

from collector.errors import MissingExtra, UnreadablePage
from collector.page import time_limit
from collector.page.formats import meta_tag
from collector.page.pdf.engine import PDFIUM_LOCK, open_document
from collector.page.pdf.markup import Writer
from collector.page.pdf.order import Margins, columns, without_line_numbers
from collector.page.pdf.passages import BodyText, Passage, passages
from collector.page.pdf.tables import with_ruled_tables
from collector.page.pdf.words import PrintedLine, Sheet, lines_of, with_initials_joined

if TYPE_CHECKING:
    from pypdfium2 import PdfDocument

MOST_PAGES = 10_000
OCR_ADVICE = (
    'To read them, install Tesseract with their language and the ocr extra (pip install ".[ocr]"), '
    "then replay the job"
)
_TRAILER_BYTES = 65_536  # servers append things to a file
_NEARBY = 4  # pages on each side, among which a running head repeats
_PAGES_AN_OPENING = 100  # PDFium keeps all that it has parsed until the file is closed


@dataclass(slots=True)
class _Section:
    head: list[str]
    passages: list[Passage]
    foot: list[str]
    hidden: str
    flags: tuple[str, ...]


def pdf_as_html(data: bytes) -> str:
    """Convert a PDF to HTML. Raises UnreadablePage if it is locked, damaged or has no text."""
    body = BodyText()
    with PDFIUM_LOCK:
        with _open(data) as document:
            count = len(document)
            stated = {name: document.get_metadata_value(name) for name in ("Title", "Author", "Subject")}
        if count > MOST_PAGES:
            raise UnreadablePage("too-complex", f"a PDF is read up to {MOST_PAGES:,} pages")
        sections = list(_sections(_sheets(data, count), body))
    if sections and b"%%EOF" not in data[-_TRAILER_BYTES:]:  # cut short: PDFium reads what is left
        sections[-1].flags += ("pdf-pages-damaged",)
    time_limit.renew(max(1, count / 100))  # for all that is still to be done with the whole text
    if not (found := [passage for section in sections for passage in section.passages]):
        flags = {flag for section in sections for flag in section.flags}
        if "pdf-pages-without-text" in flags:
            raise UnreadablePage(
                "no-text", f"the pages are scans, or have fonts without letters. {OCR_ADVICE}"
            )
        if "pdf-pages-damaged" in flags:
            raise UnreadablePage("bad-pdf", "its pages are damaged")
    _mend_across_pages(sections)
    writer = Writer(found, body)
    head = [meta_tag(f"pdf.{name}", text) for name, text in stated.items() if text]
    return "".join([*head, "<body>", *(_html(section, writer) for section in sections)])


def _open(data: bytes) -> PdfDocument:
    try:
        import pypdfium2
    except ImportError:
        raise UnreadablePage(MissingExtra.REASON, str(MissingExtra("pdf", "Reading a PDF"))) from None
    try:
        document = open_document(data)
    except pypdfium2.PdfiumError as error:
        raise UnreadablePage("bad-pdf", f"damaged or locked with a password: {error}") from None
    if document.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL:  # its pages only say "Please wait"
        document.close()
        raise UnreadablePage("bad-pdf", "it is an XFA form, whose pages are made by scripts")
    document.init_forms()
    return document


def _sheets(data: bytes, count: int) -> Iterator[Sheet]:
    from pypdfium2 import PdfiumError, raw

    from collector.page.pdf.drawing import read_sheet

    for start in range(0, count, _PAGES_AN_OPENING):
        with _open(data) as document:
            was_repaired = not raw.FPDF_DocumentHasValidCrossReferenceTable(document)
            for index in range(start, min(count, start + _PAGES_AN_OPENING)):
                time_limit.renew()
                try:
                    sheet = read_sheet(document, index)
                except PdfiumError:
                    sheet = Sheet(flags=("pdf-pages-damaged",))
                if was_repaired and not (sheet.words or sheet.flags):  # a lost page looks like a blank one
                    sheet.flags = ("pdf-pages-damaged",)
                yield sheet


def _sections(sheets: Iterator[Sheet], body: BodyText) -> Iterator[_Section]:
    """Lay out each page in turn.

    Only a few pages' words are held at once: enough to tell what repeats.
    """
    waiting: deque[tuple[Sheet, list[PrintedLine], Margins]] = deque()
    nearby: deque[Margins] = deque(maxlen=2 * _NEARBY + 1)
    for number, sheet in enumerate(sheets):
        words = with_ruled_tables(sheet.words, sheet.rules)
        body.add(lines := lines_of(with_initials_joined(without_line_numbers(words))))
        nearby.append(Margins(sheet, lines, number))
        waiting.append((sheet, lines, nearby[-1]))
        if len(waiting) > _NEARBY:
            yield _section(*waiting.popleft(), list(nearby), body)
    for page in waiting:
        yield _section(*page, list(nearby), body)


def _section(
    sheet: Sheet, lines: list[PrintedLine], margins: Margins, nearby: list[Margins], body: BodyText
) -> _Section:
    # Slides repeat their titles, which are larger than the text.
    head = [line for line in margins.head if line.size < 1.12 * body.size and margins.repeats(line, nearby)]
    foot = [line for line in margins.foot if margins.repeats(line, nearby)]
    if not (rest := [line for line in lines if line not in head and line not in foot]):
        head, rest, foot = [], lines, []
    found: list[Passage] = []
    for part in (rest, *map(lines_of, sheet.turned)):
        for column in columns(part):
            new = list(passages(column, body))
            if new and (unfinished := _continued_by(new[0], found)):
                unfinished.text += f"\n{new.pop(0).text}"
            found += new
    return _Section(
        [line.text() for line in head], found, [line.text() for line in foot], sheet.hidden, sheet.flags
    )


def _continued_by(opening: Passage, before: list[Passage]) -> Passage | None:
    """Return the paragraph that a new column or page goes on with, passing over footnotes."""
    last = next((each for each in reversed(before) if not 0 < each.size < opening.size - 0.5), None)
    return last if last and last.runs_into(opening) else None


def _mend_across_pages(sections: list[_Section]) -> None:
    """Join the words that are broken between two pages.

    A block lies on one page, so the rest of a broken word goes back to the page on which it began.
    """
    for before, after in pairwise(sections):
        last = _continued_by(after.passages[0], before.passages) if after.passages else None
        if last and last.text.endswith("-"):
            opening = after.passages[0]
            end, *rest = opening.text.split(maxsplit=1)
            last.text, opening.text = f"{last.text}\n{end}", "".join(rest)


def _html(section: _Section, writer: Writer) -> str:
    head, foot = (
        "".join(f"<p>{writer.inline(line)}</p>" for line in part) for part in (section.head, section.foot)
    )
    return (
        f'<section data-flags="{" ".join(section.flags)}"><header>{head}</header>'
        f"{writer.html(section.passages)}<footer>{foot}</footer>"
        f"<p hidden>{escape(section.hidden)}</p></section>"
    )
