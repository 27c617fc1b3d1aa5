"""Read one PDF page with PDFium: the words that a reader sees, hidden ones, and the rules of tables."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from ctypes import addressof, c_double, c_float, c_int, c_uint, create_string_buffer
from itertools import groupby, pairwise

from pypdfium2 import PdfDocument, PdfMatrix, PdfObject, PdfPage, PdfTextPage, raw

from collector.page.pdf import ocr
from collector.page.pdf.letters import DrawnWord, Font, Letter, TextStyle, group_into_words
from collector.page.pdf.words import Box, Sheet, Word

_UNKNOWN = "\ufffd"
_BOLD = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx", re.I)
_MONOSPACE = re.compile(r"mono(?!type)|courier|consol|menlo|typewriter|monl|^(?:cm|sf|tx|t1x)\w*tt", re.I)
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]{2,}")  # one alone is a bullet or an icon
_THIN = 3  # points: a shape no thicker than this is a rule
_MOST_BULLETS = 200  # more make a chart
_MOST_STEPS = 50_000  # of paths, beyond which a page is a drawing and not searched for rules
_MOST_PIXELS = 4_000_000
_MOST_PICTURES = 200  # more make a mosaic
_LINE_STROKES = 20  # in one row of pixels: about three words
_LINE_HEIGHTS = range(3, 25)  # in pixels, which are points


def read_sheet(document: PdfDocument, index: int) -> Sheet:
    """Read one page's words and rules, by OCR if it is a scan or its fonts are garbled."""
    ticks = _print_fields(document, index) if document.formenv else None
    with closing(document[index]) as page:
        shown_turned = page.get_rotation()
        page.set_rotation(0)
        shapes, text = _Graphics(page), _TextLayer(page)
        for mark, box in ticks or ():
            text.add_mark(mark, box)
        for dot in shapes.dots if len(shapes.dots) < _MOST_BULLETS else ():
            text.add_bullet(dot)
        sheet = text.sheet(shapes, drawn_in_order=ticks is None)
        garbled = text.unknown > max(0.1 * text.count, min(20, text.count / 2))
        if garbled or shapes.may_hold_text(sheet) or (shapes.pictured > 0.7 and text.has_other_print):
            page.set_rotation(shown_turned)
            if recognised := ocr.read_sheet(page):
                recognised.hidden = sheet.hidden
                return recognised
            sheet.flags = ("pdf-pages-without-text",)
            sheet.words = [word for word in sheet.words if word.text.strip(_UNKNOWN)]
            return sheet
        if text.unknown:
            sheet.flags += ("undecodable-text",)
        if text.scanned_parts:
            _add_scanned_parts(sheet, page, text)
        return sheet


def _add_scanned_parts(sheet: Sheet, page: PdfPage, text: _TextLayer) -> None:
    """Add the words in the pictures of print that share a page with typed text, or flag the page."""
    recognised = ocr.read_parts(page, text.scanned_parts, without=list(map(_box_of, sheet.words)))
    if recognised is None:
        sheet.flags += ("pdf-pages-without-text",)
        return
    last = max((word.order for word in sheet.words), default=0)
    for word in recognised.words:
        word.order += last + 1
    sheet.words += recognised.words
    sheet.flags = tuple(dict.fromkeys(sheet.flags + recognised.flags))


def _box_of(word: Word) -> Box:
    return Box(word.left, word.baseline - word.size, word.right, word.baseline + 0.3 * word.size)


def _print_fields(document: PdfDocument, index: int) -> list[tuple[str, Box]] | None:
    """Make what is typed into a form a part of its page.

    Returns its tick boxes, or None if the page has no fields.
    """
    ticks, fields, rect = [], 0, raw.FS_RECTF()
    with closing(document[index]) as page:
        for number in reversed(range(raw.FPDFPage_GetAnnotCount(page))):
            note = raw.FPDFPage_GetAnnot(page, number)
            fields += raw.FPDFAnnot_GetSubtype(note) == raw.FPDF_ANNOT_WIDGET
            kind = raw.FPDFAnnot_GetFormFieldType(document.formenv, note)
            is_tick = kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
            unseen = raw.FPDFAnnot_GetFlags(note) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
            if is_tick and not unseen and raw.FPDFAnnot_GetRect(note, rect):
                mark = "☒" if raw.FPDFAnnot_IsChecked(document.formenv, note) else "☐"
                ticks.append((mark, _box(rect.left, rect.bottom, rect.right, rect.top)))
            raw.FPDFPage_CloseAnnot(note)
            if is_tick or unseen:
                raw.FPDFPage_RemoveAnnot(page, number)
        if not fields:
            return None
        page.flatten()
    return ticks


def _turn(box: Box, degrees: int) -> Box:
    """Return where a box lies once text at this angle has been set upright."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = [(x, y) for x in (box.left, box.right) for y in (box.top, box.bottom)]
    xs, ys = [x * cos - y * sin for x, y in corners], [x * sin + y * cos for x, y in corners]
    return Box(min(xs), min(ys), max(xs), max(ys))


def _box(left: float, bottom: float, right: float, top: float) -> Box:
    return Box(left, -top, right, -bottom)


class _Graphics:
    """All that is drawn on a page but text."""

    def __init__(self, page: PdfPage) -> None:
        self.rules: list[Box] = []
        self.dots: list[Box] = []
        self.pictures: list[Box] = []
        self.pictured = 0.0  # the share of the page
        self._steps = 0
        self._area = page.get_width() * page.get_height()
        self._add(page, None, PdfMatrix())

    def may_hold_text(self, sheet: Sheet) -> bool:
        """Return whether a page with hardly any words is a scan, or has its letters drawn as outlines."""
        margin = (sheet.bottom - sheet.top) / 8
        if any(sheet.top + margin < word.baseline < sheet.bottom - margin for word in sheet.words):
            return False
        if sum(len(word.text) for word in sheet.words) > 200:
            return False
        return self.pictured > (0.5 if sheet.words else 0.02) or self._steps > 2000

    def _add(self, page: PdfPage, form: PdfObject | None, matrix: PdfMatrix) -> None:
        kinds = (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM)
        for shape in page.get_objects(kinds, max_depth=1, form=form):
            if shape.type == raw.FPDF_PAGEOBJ_FORM:
                self._add(page, shape, shape.get_matrix().multiply(matrix))
                continue
            box = _box(*matrix.on_rect(*shape.get_bounds()))
            width, height = box.right - box.left, box.bottom - box.top
            if shape.type == raw.FPDF_PAGEOBJ_IMAGE:
                self.pictures.append(box)
                self.pictured += width * height / self._area
                continue
            steps = raw.FPDFPath_CountSegments(shape)
            self._steps += steps if steps > 8 else 0
            if 2 < width < 7 and abs(width - height) < 0.3 and steps > 8:
                self.dots.append(box)
            elif min(width, height) <= _THIN:
                self.rules.append(box)
            elif self._steps < _MOST_STEPS:
                self.rules += _straight_edges(shape, steps, shape.get_matrix().multiply(matrix))


def _straight_edges(path: PdfObject, steps: int, matrix: PdfMatrix) -> Iterator[Box]:
    x, y, filled, stroked = c_float(), c_float(), c_int(), c_int()
    raw.FPDFPath_GetDrawMode(path, filled, stroked)
    if not stroked.value and steps <= 5:  # a background
        return
    points = []
    for number in range(steps):
        step = raw.FPDFPath_GetPathSegment(path, number)
        raw.FPDFPathSegment_GetPoint(step, x, y)
        points.append((*matrix.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(step)))
        if points[-1][2] == raw.FPDF_SEGMENT_BEZIERTO and not stroked.value:
            return
    for (x0, y0, _), (x1, y1, kind) in pairwise(points):
        if kind == raw.FPDF_SEGMENT_LINETO and min(abs(x1 - x0), abs(y1 - y0)) < 1:
            yield _box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))


class _TextLayer:
    """The letters that are drawn on a page, grouped into words."""

    def __init__(self, page: PdfPage) -> None:
        self._page = page
        self._text: PdfTextPage = page.get_textpage()
        self._fonts: dict[int, Font] = {}
        self._marks: list[Word] = []
        self.count = self.unknown = 0  # of letters that are shown
        self.has_other_print = False  # the page looks like far more text than its words account for
        self.scanned_parts: list[Box] = []  # pictures in which there are lines of print
        self._guessed: set[int] = set()
        self._drawn = group_into_words(list(self._letters()))

    def add_mark(self, mark: str, box: Box) -> None:
        middle = (box.top + box.bottom) / 2
        self._marks.append(Word(mark, box.left, box.right, middle + 3, 10, spaced=True))

    def add_bullet(self, dot: Box) -> None:
        """Add a bullet for a dot in front of a line.

        Browsers draw a list's bullets as shapes.
        """
        beside = (d.word for d in self._drawn if 0 < d.word.baseline - dot.top < 0.8 * d.word.size)
        near = [word for word in beside if word.right > dot.left - 10 and word.left < dot.right + word.size]
        if near and (first := min(near, key=lambda word: word.left)).left > dot.right:
            self._marks.append(Word("•", dot.left, dot.right, first.baseline, first.size, first.order))

    def sheet(self, shapes: _Graphics, *, drawn_in_order: bool) -> Sheet:
        bounds = _box(*self._page.get_bbox())
        # Scanners lay the text that they recognised, unseen, over the picture.
        layered = shapes.pictured > 0.5 and 2 * sum(d.style.invisible for d in self._drawn) > len(self._drawn)
        picture = _Picture(self._page, bounds) if self._drawn else None
        by_angle: dict[int, list[Word]] = defaultdict(list)
        hidden, placed = [], set()
        for drawn in self._drawn:
            word = drawn.word
            if (drawn.style.invisible and not layered) or not (picture and self._shows(drawn, picture)):
                hidden.append(f" {word.text}" if word.spaced or len(word.text) > 1 else word.text)
                continue
            x, y = round(word.left), round(word.baseline)
            if any((word.text, x + dx, y + dy) in placed for dx in (-1, 0, 1) for dy in (-1, 0, 1)):
                continue  # printed twice, for bold or a shadow
            placed.add((word.text, x, y))
            self.count += len(drawn.letters)
            self.unknown += len(self._guessed.intersection(drawn.letters))
            self.unknown += sum(map(len, _PRIVATE_USE.findall(word.text)))
            word.order = word.order if drawn_in_order else 0
            by_angle[drawn.style.angle].append(word)
        if picture and shapes.pictured and not layered:
            drawn_strokes = sum(2 * len(each.letters) * each.word.size for each in self._drawn)
            self.has_other_print = picture.strokes() > 3000 + drawn_strokes
        by_angle[0] += self._marks
        angle = max(by_angle, key=lambda angle: sum(len(word.text) for word in by_angle[angle]))
        if picture and 0 < len(shapes.pictures) <= _MOST_PICTURES and not (layered or angle):
            self._find_scanned_parts(shapes.pictures, picture, by_angle[0])
        upright = _turn(bounds, angle)
        return Sheet(
            upright.top,
            upright.bottom,
            by_angle.pop(angle),
            [words for words in by_angle.values() if words],
            [_turn(rule, angle) for rule in shapes.rules] if angle else shapes.rules,
            "".join(hidden),
            ("ocr",) if layered else (),
        )

    def _find_scanned_parts(self, pictures: list[Box], picture: _Picture, typed: list[Word]) -> None:
        """Note the pictures that hold lines of print, apart from any text that is typed over them."""
        ink = picture.ink(without=map(_box_of, typed))
        self.scanned_parts = [box for box in _joined(pictures) if picture.has_print(ink, box)]

    def _shows(self, drawn: DrawnWord, picture: _Picture) -> bool:
        """Return whether a reader can see a word.

        The rendered page decides, since text can be covered, clipped or in the colour of its ground.
        """
        word = drawn.word
        if word.size < 2:
            return False
        if drawn.style.white:  # it may lie across darker text, so look at its ground: just above it and below
            heights = (word.baseline - 0.9 * word.size, word.baseline + 0.1 * word.size)
            strips = (_turn(Box(word.left, y, word.right, y), -drawn.style.angle) for y in heights)
            if all(2 * ground.count(255) > len(ground) for ground in map(picture.shades, strips)):
                return False
        for letter in drawn.letters[1:-1] or drawn.letters:
            shades = picture.shades(_box(*self._text.get_charbox(letter)))
            if not shades:
                continue
            if max(shades) - min(shades) > 8:
                return True
            # This machine may lack a font that the file only names, and then draws nothing.
            lacking = not drawn.style.font.embedded and max(word.text) > "\u024f"
            if shades[0] > 127 and not drawn.style.white and (lacking or letter in self._guessed):
                return True
        return False

    def _letters(self) -> Iterator[Letter]:
        text, rect = self._text.raw, raw.FS_RECTF()
        style, command = None, 0
        for number in range(self._text.count_chars()):
            code = raw.FPDFText_GetUnicode(text, number)
            source = raw.FPDFText_GetTextObject(text, number)
            if not source or (code in (10, 13, 32) and raw.FPDFText_IsGenerated(text, number)):
                if code == 32 and style:  # PDFium's guess, which has no place
                    yield Letter(" ", math.nan, math.nan, style, number)
                continue
            if style is None or addressof(source.contents) != command:
                style, command = self._style(source, number), addressof(source.contents)
            letter = chr(code) if code < 0x110000 else _UNKNOWN
            if code == 2 and raw.FPDFText_IsHyphen(text, number):
                letter = "-"
            elif code != 32 and raw.FPDFText_HasUnicodeMapError(text, number):
                self._guessed.add(number)
                # TeX's bitmap fonts name no letters, but mostly keep to ASCII.
                letter = letter if style.font.bitmap and 32 < code < 127 else _UNKNOWN
            elif letter.isspace():
                letter = " "
            elif code < 32:
                self._guessed.add(number)
                letter = _UNKNOWN
            raw.FPDFText_GetLooseCharBox(text, number, rect)
            left, right = rect.left, rect.right
            if style.angle:
                left, _, right, _ = _turn(_box(left, rect.bottom, right, rect.top), style.angle)
            yield Letter(letter, left, right, style, number)

    def _style(self, source: raw.FPDF_PAGEOBJECT, number: int) -> TextStyle:
        text, matrix, x, y = self._text.raw, raw.FS_MATRIX(), c_double(), c_double()
        font = self._font(raw.FPDFTextObj_GetFont(source))
        raw.FPDFText_GetMatrix(text, number, matrix)
        raw.FPDFText_GetCharOrigin(text, number, x, y)
        stated = raw.FPDFText_GetFontSize(text, number)
        size = abs(stated) * math.hypot(matrix.c, matrix.d)
        if font.bitmap and size < 2:
            _, bottom, _, top = self._text.get_charbox(number)
            size = 10 if top - bottom > 0.3 else size
        degrees = math.degrees(math.atan2(matrix.b, matrix.a)) + (180 if stated < 0 else 0)
        if self._runs_down(source, number, matrix):
            degrees -= 90
        quarter = 90 * round(degrees / 90)
        angle = (quarter if abs(degrees - quarter) < 8 else round(degrees)) % 360
        baseline = _turn(Box(x.value, -y.value, x.value, -y.value), angle).top if angle else -y.value
        red, green, blue, alpha = c_uint(), c_uint(), c_uint(), c_uint(255)
        raw.FPDFText_GetFillColor(text, number, red, green, blue, alpha)
        mode = raw.FPDFTextObj_GetTextRenderMode(source)
        filled = mode == raw.FPDF_TEXTRENDERMODE_FILL
        white = filled and min(red.value, green.value, blue.value) > 250
        invisible = mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or (filled and not alpha.value)
        return TextStyle(font, size, angle, baseline, white, invisible)

    def _runs_down(self, source: raw.FPDF_PAGEOBJECT, number: int, matrix: raw.FS_MATRIX) -> bool:
        """Return whether text runs downwards.

        Chinese and Japanese may be set in columns of upright letters.
        """
        text = self._text.raw
        if raw.FPDFText_GetUnicode(text, number) < 0x3000 or matrix.b:
            return False
        following = raw.FPDFText_GetTextObject(text, number + 1)
        if not following or addressof(following.contents) != addressof(source.contents):
            return False
        first, second = self._text.get_charbox(number), self._text.get_charbox(number + 1)
        return bool(second[3] <= first[1] and second[0] < first[2])

    def _font(self, font: raw.FPDF_FONT) -> Font:
        if (key := addressof(font.contents)) not in self._fonts:
            buffer = create_string_buffer(256)
            raw.FPDFFont_GetBaseFontName(font, buffer, len(buffer))
            name = buffer.value.decode(errors="replace").rpartition("+")[2]
            embedded = bool(raw.FPDFFont_GetIsEmbedded(font))
            self._fonts[key] = Font(
                bool(_BOLD.search(name)), bool(_MONOSPACE.search(name)), embedded, not name
            )
        return self._fonts[key]


def _joined(pictures: list[Box]) -> list[Box]:
    """Join the strips into which a scanner may cut one picture."""
    whole: list[Box] = []
    for box in sorted(pictures, key=lambda box: (round(box.left), round(box.right), box.top)):
        last = whole[-1] if whole else None
        if last and max(abs(box.left - last.left), abs(box.right - last.right), box.top - last.bottom) < 1:
            whole[-1] = last._replace(bottom=max(last.bottom, box.bottom))
        else:
            whole.append(box)
    return whole


class _Picture:
    """The page as a reader sees it, in grey."""

    def __init__(self, page: PdfPage, bounds: Box) -> None:
        self._bounds = bounds
        self._scale = min(1.0, math.sqrt(_MOST_PIXELS / (page.get_width() * page.get_height())))
        with closing(
            page.render(self._scale, grayscale=True, draw_annots=False, may_draw_forms=False)
        ) as bitmap:
            self._pixels, self._stride = bytes(bitmap.buffer), bitmap.stride
            self._width, self._height = bitmap.width, bitmap.height

    def ink(self, without: Iterable[Box] = ()) -> bytearray:
        """Return 1 for each dark pixel outside these boxes, and 0 for the others."""
        inked = bytearray(self._pixels.translate(bytes(shade < 176 for shade in range(256))))
        for box in without:
            for row in self._rows(box):
                inked[row] = bytes(row.stop - row.start)
        return inked

    def has_print(self, ink: bytearray, box: Box) -> bool:
        """Return whether a box holds mostly lines of print: low bands of many strokes, with paper between.

        A photograph has no such bands, and a chart's labels are a small part of its ink.
        """
        lines, in_lines, in_all = 0, 0, 0
        rows = [ink[row] for row in self._rows(box)]
        strokes = [row.count(b"\0\1") for row in rows]
        least = max(strokes, default=0) / 8  # a frame, a table's rules or specks
        for is_inked, group in groupby(zip(strokes, rows, strict=True), key=lambda row: row[0] > least):
            band = list(group)
            amount = sum(row.count(1) for _, row in band)
            in_all += amount
            if is_inked and len(band) in _LINE_HEIGHTS and max(band)[0] >= _LINE_STROKES:
                lines, in_lines = lines + 1, in_lines + amount
        return lines >= 2 and in_lines > in_all / 2

    def strokes(self) -> int:
        """Count how often rows of pixels pass from paper to ink. A mostly dark page is a photograph: 0."""
        inked = self.ink()
        return inked.count(b"\0\1") if inked.count(1) < len(inked) / 4 else 0

    def shades(self, box: Box) -> bytes:
        """Return the grey levels of the pixels in a box and just round it. Off the page there are none."""
        return b"".join([self._pixels[row] for row in self._rows(box)])

    def _rows(self, box: Box) -> list[slice]:
        x, y, scale = self._bounds.left, self._bounds.top, self._scale
        left, right = (
            max(0, int((box.left - x) * scale) - 1),
            min(self._width, int((box.right - x) * scale) + 2),
        )
        top, bottom = max(0, int((box.top - y) * scale)), min(self._height, int((box.bottom - y) * scale) + 2)
        starts = range(top * self._stride, bottom * self._stride, self._stride) if left < right else ()
        return [slice(start + left, start + right) for start in starts]
