"""A block's text reads as the line that a browser draws."""

import pytest

from collector.extract.markdown import as_markdown, as_text
from collector.page.parse import Parsed
from collector.page.read import read_document, read_page
from tests.page.written_pages import document, read, texts

NOTE = "deep draught (how far a hull reaches) must wait"
CODE = "<pre>ls</pre>"


@pytest.mark.parametrize(
    "source",
    [
        "<p>deep <span>draught<span role=tooltip>how far a hull reaches</span></span> must wait",
        "<p>deep draught<span style='float:right'>how far a hull reaches</span> must wait",
        "<style>.n{position:absolute}</style>"
        "<p>deep draught <span class=n>how far a hull reaches</span> must wait",
        "<p>deep draught<input type=checkbox><span class=marginnote>how far a hull reaches</span> must wait",
    ],
)
def test_what_is_drawn_beside_a_sentence_is_put_in_brackets(source):
    assert texts(read(source)) == [NOTE]


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        (
            "<p>in 1998<span class=x>It took ten weeks.</span> and since",
            ["in 1998 (It took ten weeks.) and since"],
        ),
        ("<p>by <span class=x>The Harbour Board</span> in May", ["by The Harbour Board in May"]),
        ("<p><span style='float:left;display:block'>T</span>he tide turns", ["The tide turns"]),
        ("<p><i class=material-icons>warning_amber</i>Keep clear", ["Keep clear"]),
        ("<p>Go<mat-icon>home</mat-icon>now", ["Go now"]),
        ("<style>.g{font-family:'Quay Icons'}</style><p>Go <b class=g>home</b> now", ["Go now"]),
        ("<p>Go <i class=term>home</i> to <code class=icon>my_icon</code>", ["Go home to my_icon"]),
        ("<p>A <img alt='👎' src=/a.svg> and <img alt=':wave:' src=/b.png>", ["A 👎 and :wave:"]),
        ("<p>A <img alt='buoy' src=/a.png> here", ["A here"]),
        ("<div><input><label>npm</label><input><label>yarn</label></div>", ["npm yarn"]),
        ("<div><span role=tab>npm</span><span role=tab>yarn</span></div>", ["npm yarn"]),
        (f"<div class=language-sh><button>Copy</button><span>sh</span>{CODE}</div>", ["ls"]),
        (
            f"<div class=language-text><div><b>Text</b><button>Copy</button></div><div>{CODE}</div></div>",
            ["ls"],
        ),
        (f"<div class=language-sh><div>run.sh</div>{CODE}</div>", ["run.sh", "ls"]),
    ],
)
def test_a_line_has_the_words_that_a_reader_sees(source, lines):
    assert texts(read(source)) == lines


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("<img src=/y.png alt=Yes>", "Yes"),
        ("<i class='fa fa-check'></i>", "✓"),
        ("<span class='bi bi-x-lg'></span>", "✗"),
        ("<span class='dot' title='Not yet'></span>", "Not yet"),
        ("<i class=material-icons>check</i>", "check"),
        ("<img src=/y.png alt=Yes hidden>", ""),
        ("<img src=/q.png alt='The north quay at low water'>", ""),
        ("<img src=/y.png alt=Flag> France", "France"),
        (
            "<table><tr><th>Metres<th>Fee<tr><td><p>8</p><td>20<tr><td>12<td>35</table>",
            "Metres ¦ Fee\n8 ¦ 20\n12 ¦ 35",
        ),
    ],
)
def test_a_cell_keeps_its_ticks_and_its_inner_rows(cell, value):
    page = read(f"<table><tr><th>Quay<th>Power<tr><td>North<td>{cell}</table>")
    assert page.blocks[1].cells == ("North", value)


def test_plain_text_shows_what_is_struck_out():
    source = "<p>Boats <del>may <s>not</s></del> <ins>may</ins> moor<table><tr><th>Fee<td><s>9</s> 4</table>"
    page = read_document(Parsed(document(source)), marks="none").page
    assert as_text(page.blocks) == "Boats ~~may not~~ may moor\n\nFee | ~~9~~ 4"


@pytest.mark.parametrize(
    "picture",
    [
        "<img srcset='/s.jpg 1x,/w_2,h_1/l.jpg 2x' src='data:,'>",
        "<picture><source srcset='/s.jpg, /w_2,h_1/l.jpg 2x'><img></picture>",
    ],
)
def test_a_picture_may_be_named_only_in_a_set_of_sizes(picture):
    assert "(https://gazette.example/w_2,h_1/l.jpg) key" in as_markdown(read(f"<p>The {picture} key").blocks)


def test_the_blocks_that_an_older_record_cites_can_still_be_made():
    source = document(f"<p><img alt='👎' src=/a.svg></p><div class=language-sh><span>sh</span>{CODE}</div>")
    assert texts(read_page(source)) == ["👎", "ls"]
    assert texts(read_page(source, "collector-blocks/2")) == ["sh", "ls"]
