"""Read a PDF page from its picture, with Tesseract."""

from __future__ import annotations

import math
import os
from collections import defaultdict
from statistics import fmean, median
from typing import TYPE_CHECKING

from collector.page.pdf.words import RIGHT_TO_LEFT, Box, Sheet, Word, mirrored

if TYPE_CHECKING:
    from PIL.Image import Image
    from pypdfium2 import PdfPage

_SCALE = 300 / 72
_MOST_PIXELS = 20_000_000
_SECONDS = 300  # on the clock: the engine is a process of its own, which the worker's limit does not reach
_LEAST_CONFIDENCE = 70  # of 100. Handwriting and scripts that are not installed fall below it.


def read_sheet(page: PdfPage) -> Sheet | None:
    """Recognise a page's words. Returns None if Tesseract is missing or cannot read the page."""
    try:
        import pytesseract
    except ImportError:
        return None
    picture, scale = _rendered(page)
    if sum(picture.histogram()[:160]) < 20:  # a blank side
        return Sheet()
    try:
        languages = _languages()
        if sheet := _recognise(picture, scale, languages):
            return sheet
        turn = pytesseract.image_to_osd(picture, output_type="dict", timeout=_SECONDS)["rotate"]
        return _recognise(picture.rotate(-turn, expand=True), scale, languages) if turn else None
    except (pytesseract.TesseractNotFoundError, RuntimeError):  # its failures, and the end of its time
        return None


def read_parts(page: PdfPage, parts: list[Box], without: list[Box]) -> Sheet | None:
    """Recognise the words in some parts of an upright page, placed as the page's own words are."""
    try:
        import pytesseract
        from PIL import Image
    except ImportError:
        return None
    whole, scale = _rendered(page)
    left, _, _, top = page.get_bbox()

    def in_pixels(box: Box) -> tuple[int, int, int, int]:
        edges = (box.left - left, box.top + top, box.right - left, box.bottom + top)
        x0, y0, x1, y1 = (round(edge * scale) for edge in edges)
        return max(x0, 0), max(y0, 0), min(x1, whole.width), min(y1, whole.height)

    shown = Image.new("1", whole.size)
    for boxes, is_shown in ((parts, 1), (without, 0)):
        for box in boxes:
            shown.paste(is_shown, in_pixels(box))
    picture = Image.composite(whole, Image.new("L", whole.size, 255), shown)
    try:
        sheet = _recognise(picture, scale, _languages())
    except (pytesseract.TesseractNotFoundError, RuntimeError):
        return None
    for word in sheet.words if sheet else ():
        word.left, word.right, word.baseline = word.left + left, word.right + left, word.baseline - top
    return sheet


def _rendered(page: PdfPage) -> tuple[Image, float]:
    """Return a page in grey, and its pixels to a point."""
    scale = min(_SCALE, math.sqrt(_MOST_PIXELS / (page.get_width() * page.get_height())))
    return page.render(scale, grayscale=True).to_pil(), scale


def _languages() -> str:
    import pytesseract

    installed = "+".join(name for name in pytesseract.get_languages() if name != "osd")
    return os.environ.get("COLLECTOR_OCR_LANGUAGES", installed)


def _recognise(picture: Image, scale: float, languages: str) -> Sheet | None:
    import pytesseract

    table = pytesseract.image_to_data(picture, languages, f"--dpi {round(72 * scale)}", timeout=_SECONDS)
    names, *rows = (row.split("\t") for row in table.splitlines())
    found = [entry for row in rows if (entry := dict(zip(names, row, strict=False))).get("text", "").strip()]
    if not found or fmean(float(entry["conf"]) for entry in found) < _LEAST_CONFIDENCE:
        return None
    lines: dict[tuple[str, ...], list[Word]] = defaultdict(list)
    for order, entry in enumerate(found):
        left, top, width, height = (int(entry[name]) / scale for name in ("left", "top", "width", "height"))
        text = mirrored(entry["text"]) if RIGHT_TO_LEFT.search(entry["text"]) else entry["text"]
        word = Word(text, left, left + width, top + height, height, order, spaced=True)
        lines[entry["block_num"], entry["par_num"], entry["line_num"]].append(word)
    if median(word.size / (word.right - word.left + 1) for line in lines.values() for word in line) > 1.5:
        return None  # read on its side
    # The boxes fit the ink, so a word's own size and baseline depend on which letters it has.
    usual = median(max(word.size for word in line) for line in lines.values())
    for line in lines.values():
        size, baseline = max(word.size for word in line), median(word.baseline for word in line)
        for word in line:
            word.size, word.baseline = 1.1 * (size if size > 1.3 * usual else usual), baseline
    doubtful = sum(float(entry["conf"]) < 50 for entry in found) > len(found) / 20
    flags = ("ocr", "undecodable-text") if doubtful else ("ocr",)
    return Sheet(0, picture.height / scale, [word for line in lines.values() for word in line], flags=flags)
