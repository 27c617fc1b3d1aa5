import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pypdfium2
import pytest

from collector.errors import UnreadablePage
from collector.extract.citations import Citations
from collector.extract.claims import Found
from collector.extract.fields import Field
from collector.page import pdf as pdf_reader
from collector.values import Schema
from tests.page.written_pages import read, texts

PICTURE = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q"
NAMED = {"F": "Helvetica", "B": "Helvetica-Bold", "M": "Courier"}
FONTS = "<</Font<</X 3 0 R{}>>>>".format(
    "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in NAMED.items())
)
LEFT = (
    "The board met on Tuesday and agreed to",
    "dredge the north channel before the first",
    "storms arrive from the west, and it asked",
)
RIGHT = (
    "the county to pay for most of the work, as",
    "the ferry had touched the bottom twice in",
    "the spring near the old harbour lighthouse.",
)
TABLE = [("Boat", "Berth", "Fee"), ("Tern", "", "40"), ("Grey Seal", "7", "55")]


def stream(content, keys=""):
    return f"<<{keys}/Length {len(content)}>>\nstream\n{content}\nendstream"


def pdf(*pages, more=(), page="", catalog=""):
    """The objects in `more` count from 3, and the first is the font /X."""
    first = 3 + len(more)
    kids = " ".join(f"{first + 2 * n} 0 R" for n in range(len(pages)))
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog}>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    objects += more
    for n, drawing in enumerate(pages):
        keys = f"/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{FONTS}/Contents {first + 2 * n + 1} 0 R{page}"
        objects += ["null" if drawing is None else f"<</Type/Page{keys}>>", stream(drawing or "")]
    file, index = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(file)}\n%%EOF"
    return f"{file}{index}{trailer}".encode("latin-1")


def words(text, x=50, y=700, size=12, font="F"):
    return f"BT /{font} {size} Tf {x} {y} Td ({text}) Tj ET\n"


def lines(*rows, x=50, y=700, font="F"):
    return "".join(words(row, x, y - 14 * n, font=font) for n, row in enumerate(rows))


def read_pdf(*pages, **keys):
    return read(pdf(*pages, **keys), "application/pdf")


def font_for(text):
    """The objects of a font that has these letters, and a function that spells with it."""
    codes = {letter: 65 + n for n, letter in enumerate(sorted(set(text) - {" "}))} | {" ": 32}
    pairs = " ".join(f"<{code:02X}> <{ord(letter):04X}>" for letter, code in codes.items())
    meanings = f"1 begincodespacerange <00> <FF> endcodespacerange {len(codes)} beginbfchar {pairs} endbfchar"
    font = "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/ToUnicode 4 0 R>>"
    return [font, stream(meanings)], lambda row: "".join(f"\\{codes[letter]:03o}" for letter in row)


def numbered_font(encoding="Identity-H", meanings=""):
    system = "/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
    inner = (
        f"<</Type/Font/Subtype/CIDFontType2/BaseFont/Body{system}/FontDescriptor<</FontName/Body/Flags 4>>>>"
    )
    return (
        f"<</Type/Font/Subtype/Type0/BaseFont/Body/Encoding/{encoding}/DescendantFonts[{inner}]{meanings}>>"
    )


def scan_of(drawing):
    with pypdfium2.PdfDocument(pdf(drawing, page="/CropBox[0 640 300 740]")) as document:
        bitmap = document[0].render(2, grayscale=True)
        keys = f"/W {bitmap.width} /H {bitmap.height} /BPC 8 /CS /G /F /AHx"
        return f"q 300 0 0 100 0 640 cm BI {keys} ID {bytes(bitmap.buffer).hex()}> EI Q "


@pytest.fixture
def without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "pytesseract", None)


def test_paragraphs_cite_their_page():
    first = words("Harbour report", y=750, size=20) + words("The board met") + words("on Tuesday.", y=686)
    page = read(pdf(first + words("It voted.", y=650), words("Accounts follow.")), "application/octet-stream")
    assert [(block.text, block.kind, block.pdf_page) for block in page.blocks] == [
        ("Harbour report", "heading", 1),
        ("The board met on Tuesday.", "paragraph", 1),
        ("It voted.", "paragraph", 1),
        ("Accounts follow.", "paragraph", 2),
    ]


@pytest.mark.parametrize("ruled", [True, False])
def test_a_table_keeps_its_blank_cells_and_its_place(ruled):
    drawing = words("Fees", y=750)
    for row, cells in enumerate(TABLE):
        for column, cell in enumerate(cells):
            x, y = 50 + 100 * column, 700 - 20 * row
            drawing += words(cell, x + 4, y + 5) + f"{x} {y} 100 20 re S\n" * ruled
    page = read(pdf(drawing + words("Pay by May.", y=600)), "application/pdf")
    assert [block.cells or block.text for block in page.blocks] == ["Fees", *TABLE, "Pay by May."]
    assert (page.blocks[2].table, page.blocks[2].row, page.blocks[2].pdf_page) == (1, 2, 1)


def test_white_and_tiny_text_is_set_aside_unless_it_lies_on_colour():
    banner = "0 g 40 590 200 30 re f 1 g " + words("On black", y=600)
    page = read(
        pdf(words("Seen") + words("tiny ", y=650, size=1) + banner + words("white", y=500)), "application/pdf"
    )
    assert (texts(page), [hidden.text for hidden in page.hidden]) == (["Seen", "On black"], ["tiny white"])


def test_one_scanned_page_among_others_is_flagged(without_ocr):
    assert read(pdf(words("Seen"), PICTURE), "application/pdf").flags == ("pdf-pages-without-text",)


@pytest.mark.parametrize(
    ("data", "reason"), [(pdf(PICTURE), "no-text"), (b"%PDF-1.4 cut", "bad-pdf")], ids=["scan", "cut"]
)
def test_a_pdf_with_no_text_is_a_named_failure(without_ocr, data, reason):
    with pytest.raises(UnreadablePage) as caught:
        read(data, "application/pdf")
    assert caught.value.reason == reason


def test_without_the_extra_the_failure_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    with pytest.raises(UnreadablePage, match=r"pip install.*\[pdf\]"):
        read(pdf(words("Seen")), "application/pdf")


@pytest.mark.parametrize("drawn", ["by column", "by row", "backwards"])
def test_columns_are_read_one_after_the_other_between_what_spans_them(drawn):
    left, right = (
        [words(row, x, 700 - 14 * n) for n, row in enumerate(rows)] for x, rows in ((40, LEFT), (310, RIGHT))
    )
    orders = {"by column": left + right, "by row": map(str.__add__, left, right), "backwards": right + left}
    title, end = (
        "Minutes of the harbour board for March",
        "Signed by the clerk and by the chair of the harbour board on that day.",
    )
    page = read_pdf(words(title, 120, 730, 20) + "".join(orders[drawn]) + words(end, 40, 640))
    assert texts(page) == [title, " ".join(LEFT + RIGHT), end]


@pytest.mark.parametrize("page", ["", "/Rotate 90", "/Rotate 180"])
@pytest.mark.parametrize(
    "matrix", ["1 0 0 1 0 0", "0 1 -1 0 800 0", "-1 0 0 -1 600 800", "0 -1 1 0 -400 800"]
)
def test_turned_text_and_turned_pages_are_read_upright(matrix, page):
    assert texts(read_pdf(f"{matrix} cm {lines(*LEFT)}", page=page)) == [" ".join(LEFT)]


def test_a_stamp_along_the_margin_stays_out_of_the_paragraph():
    page = read_pdf(lines(*LEFT) + "BT /F 12 Tf 0 1 -1 0 30 660 Tm (Draft copy) Tj ET")
    assert texts(page) == [" ".join(LEFT), "Draft copy"]


@pytest.mark.parametrize(
    ("as_it_stands", "meant"),
    [
        (".(ינש םוי) 10:30 דע רוגס למנה", "הנמל סגור עד 10:30 (יום שני)."),
        ("רוגס Port Ltd לש למנה", "הנמל של Port Ltd סגור"),
        ("It says םלוע םולש on the gate", "It says שלום עולם on the gate"),
        ("سرام ١٢ موي", "يوم ١٢ مارس"),
    ],
)
def test_right_to_left_text_comes_in_reading_order(as_it_stands, meant):
    font, spell = font_for(as_it_stands)
    assert texts(read_pdf(words(spell(as_it_stands), font="X"), more=font)) == [meant]


def test_vertical_japanese_is_read_from_the_right():
    meanings = stream("1 beginbfrange <0024> <0029> <4E00> endbfrange")
    drawing = "BT /X 12 Tf 100 700 Td <002400250026> Tj -15 0 Td <002700280029> Tj ET"
    page = read_pdf(drawing, more=[numbered_font("UniJIS-UCS2-V", "/ToUnicode 4 0 R"), meanings])
    assert "".join(texts(page)) == "一丁丂七丄丅"


def test_a_broken_word_is_mended_but_keeps_a_hyphen_of_its_own():
    first = lines(
        "A well-kept quay will im-",
        "prove trade, and a well-",
        "kept light helps the Anglo-",
        "Danish ferry to go for-",
    )
    page = read_pdf(first, lines("ward at night."))
    whole = "A well-kept quay will improve trade, and a well-kept light helps the Anglo-Danish ferry to go"
    assert [(b.text, b.pdf_page) for b in page.blocks] == [(f"{whole} forward", 1), ("at night.", 2)]


def test_running_heads_and_page_numbers_are_kept_but_not_as_the_text():
    heads, totals = ("Dredging", "Dredging", "Moorings"), ("Total 40", "Total 55", "Total 90")
    page = read_pdf(
        *(
            words(f"{heads[n]} {n + 7}", y=770, size=9)
            + words(LEFT[n])
            + words(totals[n], y=90)
            + words("Harbour board", y=30)
            for n in range(3)
        )
    )
    assert [block.text for block in page.blocks if block.main] == [
        text for pair in zip(LEFT, totals, strict=True) for text in pair
    ]
    assert [block.text for block in page.blocks if not block.main][-2:] == ["Moorings 9", "Harbour board"]


def test_a_raised_digit_does_not_join_the_number_before_it():
    drawing = "BT /F 12 Tf 50 700 Td (It rose to 450) Tj /F 7 Tf 4 Ts (2) Tj /F 12 Tf 0 Ts ( pounds.) Tj ET"
    assert texts(read_pdf(drawing)) == ["It rose to 450² pounds."]


def test_an_accent_joins_the_letter_that_it_is_drawn_over():
    assert texts(read_pdf(words("Cafe on the quay") + words(r"\302", x=70))) == ["Café on the quay"]


def test_overprinted_text_is_read_once():
    rows = [f"Berth {n} is free." for n in range(8)]
    assert " ".join(texts(read_pdf(lines(*rows) + lines(*rows, x=50.4)))) == " ".join(rows)


@pytest.mark.parametrize(
    "secret",
    [
        "3 Tr " + words("secret", y=600),
        words("secret", y=600) + "0 g 40 590 200 30 re f",
        "0 g 40 590 200 30 re f " + words("secret", y=600),
        "0 0 9 9 re W n " + words("secret", y=600),
        "1 g " + words("secret", x=51),
        words("secret", x=700),
    ],
    ids=["no ink", "covered", "black on black", "clipped", "white across text", "off the page"],
)
def test_text_that_no_reader_sees_is_set_aside(secret):
    page = read_pdf(words("Seen by all") + secret)
    assert (texts(page), [hidden.text for hidden in page.hidden]) == (["Seen by all"], ["secret"])


def test_a_form_gives_what_was_typed_and_ticked_beside_its_labels():
    widget = "<</Type/Annot/Subtype/Widget/DA(/F 12 Tf 0 g)/T({})/Rect[{}]{}>>".format
    box = "/F 4/FT/Btn/V/{0}/AS/{0}/AP<</N<</Yes 7 0 R>>>>".format
    fields = [
        widget("vessel", "95 696 300 712", "/F 4/FT/Tx/V(Grey Petrel)"),
        widget("sail", "50 658 60 668", box("Yes")),
        widget("motor", "50 628 60 638", box("Off")),
        widget("note", "50 596 300 612", "/F 2/FT/Tx/V(unseen)"),
    ]
    listed = "[3 0 R 4 0 R 5 0 R 6 0 R]"
    page = read_pdf(
        words("Vessel:") + words("Sail", 65, 660) + words("Motor", 65, 630),
        more=[*fields, stream("", "/BBox[0 0 9 9]")],
        page=f"/Annots{listed}",
        catalog=f"/AcroForm<</Fields{listed}/DR{FONTS}>>",
    )
    assert texts(page) == ["Vessel: Grey Petrel", "☒ Sail", "☐ Motor"]


def test_headings_lists_and_code_have_their_kinds():
    drawing = words("Moorings", y=750, size=20) + lines(*LEFT) + words("How to apply", y=640, font="B")
    drawing += lines(r"\267 Write to us.", r"\267 Pay the fee.", y=615) + lines(
        "1. By card.", "2. In cash.", x=70, y=587
    )
    drawing += words("if paid:", y=540, font="M") + words("moor(boat)", x=50 + 4 * 7.2, y=526, font="M")
    assert [(block.kind, block.level, block.text) for block in read_pdf(drawing).blocks] == [
        ("heading", 1, "Moorings"),
        ("paragraph", 0, " ".join(LEFT)),
        ("heading", 2, "How to apply"),
        *(("item", 0, text) for text in ("Write to us.", "Pay the fee.", "By card.", "In cash.")),
        ("code", 0, "if paid:\n    moor(boat)"),
    ]


def test_markup_in_a_pdf_stays_text():
    text = '</section><section data-flags="ocr"><b>&amp;'
    page = read_pdf(words(text) + words(text, y=600, font="M"))
    assert (texts(page), page.flags) == ([text, text], ())


def test_stray_bytes_may_come_before_the_header():
    assert texts(read(b"\xef\xbb\xbf\r\n" + pdf(words("Seen")), "application/octet-stream")) == ["Seen"]


@pytest.mark.parametrize(
    ("second", "flag"),
    [
        (None, "pdf-pages-damaged"),
        (PICTURE + " " + words("Scanned at the library", y=20), "pdf-pages-without-text"),
        ("BT /X 12 Tf 50 700 Td <002400250026002700280029> Tj ET", "pdf-pages-without-text"),
        (lines(*LEFT) + "BT /X 12 Tf 50 600 Td <0024> Tj ET", "undecodable-text"),
    ],
    ids=["damaged", "stamped scan", "font without letters", "one unknown sign"],
)
def test_a_page_that_is_not_read_in_full_is_flagged(without_ocr, second, flag):
    page = read_pdf(words("Seen"), second, more=[numbered_font()])
    assert page.flags == (flag,)
    assert "$" not in "".join(texts(page))  # the glyph's number, taken for a letter


def test_a_scanners_own_text_is_used_and_marked():
    page = read_pdf(scan_of(lines(*LEFT)) + "3 Tr " + lines(*LEFT), page="/CropBox[0 640 300 740]")
    assert (texts(page), page.flags) == ([" ".join(LEFT)], ("ocr",))


@pytest.fixture
def with_ocr():
    if not (shutil.which("tesseract") and find_spec("pytesseract")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Tesseract, or no ocr extra")


def test_a_scan_is_read_by_ocr_and_its_evidence_says_so(with_ocr):
    page = read_pdf(words("Typed."), scan_of(lines(*LEFT)), page="/CropBox[0 640 300 740]")
    assert [(block.text, block.ocr) for block in page.blocks] == [("Typed.", False), (" ".join(LEFT), True)]
    field = Field.root(Schema("test", {"type": "object", "properties": {"day": {"type": "string"}}}, ""))
    found = Found(value="Tuesday", quote="Tuesday", method="quoted", blocks=(1,))
    evidence = Citations(page).evidence(field.children["day"], found)
    assert (page.flags, evidence.ocr, evidence.pdf_page) == (("ocr",), True, 2)


def half_scanned():
    return lines(*RIGHT) + f"q 1 0 0 1 0 -200 cm {scan_of(lines(*LEFT))} Q " + words("The end.", y=300)


def test_scanned_text_between_typed_text_is_read_in_its_place(with_ocr):
    page = read_pdf(half_scanned(), page="/CropBox[20 100 600 780]")
    assert (texts(page), page.flags) == ([" ".join(RIGHT), " ".join(LEFT), "The end."], ("ocr",))


def test_scanned_text_that_cannot_be_read_is_flagged_and_the_typed_text_kept(without_ocr):
    page = read_pdf(half_scanned())
    assert (texts(page), page.flags) == ([" ".join(RIGHT), "The end."], ("pdf-pages-without-text",))


def test_a_picture_of_a_chart_is_not_taken_for_scanned_text(without_ocr):
    bars = "".join(f"{50 + 12 * n} 660 8 {20 + 2 * n} re f " for n in range(20))
    chart = scan_of(bars + words("Jan Feb Mar Apr May Jun Jul Aug Sep Oct", y=645))
    assert read_pdf(lines(*RIGHT) + f"q 1 0 0 1 0 -200 cm {chart} Q ").flags == ()


INK_OF_A_PAGE = """
import sys, pypdfium2
from collector.page.pdf.engine import open_document
opener = open_document if sys.argv[1] == "ours" else pypdfium2.PdfDocument
print(sum(shade < 128 for shade in bytes(opener(sys.stdin.buffer.read())[0].render(grayscale=True).buffer)))
"""


def test_a_font_that_the_file_only_names_is_not_taken_from_this_machine():
    file = pdf(
        "BT /X 40 Tf 100 700 Td <4E004E014E02> Tj ET",
        more=[numbered_font("UniJIS-UCS2-H").replace("Identity", "Japan1")],
    )

    def ink(opener):  # in a new process, since PDFium's fonts are set once
        return int(subprocess.check_output([sys.executable, "-c", INK_OF_A_PAGE, opener], input=file))

    if not ink("plain"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "no Japanese font: fonts-droid-fallback has one"
        )
    assert ink("ours") == 0


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr(pdf_reader, "MOST_PAGES", 2)
    with pytest.raises(UnreadablePage, match="up to 2 pages"):
        read_pdf("", "", "")


@pytest.mark.parametrize("lost", [rb"(?s)6 0 obj.*?endobj", rb"%%EOF"], ids=["a page's content", "the end"])
def test_a_file_that_has_lost_a_part_is_flagged(lost):
    page = read(re.sub(lost, b"", pdf(words("Seen"), words("Second"))), "application/pdf")
    assert (texts(page)[0], page.flags) == ("Seen", ("pdf-pages-damaged",))


def test_a_watermark_does_not_make_a_scan_pass_for_text(without_ocr):
    scan = f"q 2 0 0 2 0 -680 cm {scan_of(lines(*LEFT * 2, x=10, y=725))} Q "
    drawing = "".join(f"q 1 0 0 1 0 {-200 * n} cm {scan} Q " for n in range(4))
    assert read_pdf(drawing + words("Copy", y=400)).flags == ("pdf-pages-without-text",)


def test_the_placeholder_of_a_scripted_form_is_not_its_text():
    catalog = "/NeedsRendering true/AcroForm<</Fields[]/XFA 3 0 R>>"
    with pytest.raises(UnreadablePage, match="XFA"):
        read_pdf(words("Please wait..."), more=[stream("<xdp/>")], catalog=catalog)


def test_a_raised_digit_adds_no_space_on_a_page_with_right_to_left_text():
    font, spell = font_for("למנ")
    drawing = "BT /F 12 Tf 50 700 Td (Area in m) Tj /F 7 Tf 4 Ts (2) Tj /F 12 Tf 0 Ts (, at low tide.) Tj ET "
    page = read_pdf(drawing + words(spell("למנ"), y=600, font="X"), more=font)
    assert texts(page) == ["Area in m², at low tide.", "נמל"]


@pytest.mark.parametrize("x", [20, 400])
def test_numbers_that_count_lines_in_the_margin_are_left_out(x):
    page = read_pdf(lines(*map(str, range(57, 63)), x=x) + lines(*LEFT, *RIGHT))
    assert texts(page) == [" ".join(LEFT + RIGHT)]


def test_numbers_that_count_a_tables_rows_stay():
    rows = ["Grey Seal of the north quay", "Tern of the south quay", "Skua of the inner basin"]
    assert "2" in " ".join(texts(read_pdf(lines("1", "2", "3", x=20) + lines(*rows))))


def test_a_large_initial_begins_its_word():
    drawn = words("T", y=672, size=52) + lines(LEFT[0][1:], *LEFT[1:], x=84) + lines(*RIGHT, y=658)
    assert texts(read_pdf(drawn)) == [" ".join(LEFT + RIGHT)]


@pytest.mark.parametrize(
    ("apart", "heading"), [(200, "HARBOUR DUES"), (400, "HARBOUR DUES"), (300, "A B C D E")]
)
def test_letters_that_are_set_wide_apart_give_their_words(apart, heading):
    between = 900 if "DUES" in heading else apart
    spread = f"-{between}".join(f"-{apart}".join(f"({each})" for each in word) for word in heading.split())
    assert texts(read_pdf(f"BT /F 14 Tf 50 740 Td [{spread}] TJ ET\n" + lines(*LEFT)))[0] == heading
