import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.errors import UnreadablePage
from collector.page.offers import read_offers
from collector.page.parse import Parsed
from collector.page.read import read_document, read_page
from collector.page.scan import scan
from collector.values import Document, Head
from tests.page.written_pages import document, read, texts


def refusal(source, content_type="text/html"):
    with pytest.raises(UnreadablePage) as caught:
        read(source, content_type)
    return caught.value.reason


def test_html_and_markdown_give_the_same_blocks():
    html = read(
        """<h2>Tides &amp; <em>times</em></h2>
        <p>High water is at
           <a href="/noon">noon</a>,&nbsp;<b>not</b> <code>12:30</code>.<br>Bring boots.</p>
        <ul><li>Neap<ul><li>Low</li></ul></li><li><p>Spring</p></li></ul>
        <blockquote><p>Mind the weed.</p></blockquote><pre>a\n  b</pre>
        <table><tr><th>Quay<th>Depth<th>Note<tr><td>North<td><td>Shut</table>"""
    )
    markdown = read(
        "## Tides & *times*\n\nHigh water is at\n[noon](/noon), **not** `12:30`.  \nBring boots.\n\n"
        "- Neap\n  - Low\n- Spring\n\n> Mind the weed.\n\n```\na\n  b\n```\n\n"
        "| Quay | Depth | Note |\n|-|-|-|\n| North | | Shut |\n",
        "text/markdown",
    )
    shapes = [[(b.text, b.kind, b.level, b.cells) for b in page.blocks] for page in (html, markdown)]
    assert shapes[0] == shapes[1]
    assert texts(html)[:2] == ["Tides & times", "High water is at noon, not 12:30.\nBring boots."]


def test_front_matter_is_metadata():
    page = read('---\ntitle: "Tides"\nauthor:\n  - Ada\n  - Bo\n---\n\nText.', "text/markdown")
    assert [(f.key, f.text) for f in page.metadata] == [
        ("title", "Tides"),
        ("author", "Ada"),
        ("author", "Bo"),
    ]
    assert texts(page) == ["Text."]


def test_a_markdown_row_longer_than_its_header_loses_no_cell():
    page = read("| a | b |\n|-|-|\n| 1 | 2 | 3 |\n", "text/markdown")
    assert page.blocks[1].cells == ("1", "2", "3")


def test_raised_digits_do_not_join_the_number_or_word_before():
    page = read("<p>Ada Lee<sup><a href=#n>1</a></sup> counted 1,200<sup>3</sup> on the 3<sup>rd</sup>.")
    assert texts(page) == ["Ada Lee¹ counted 1,200³ on the 3rd."]


def test_plain_text_is_never_markup():
    assert texts(read("one <b>\r\nline\r\n\r\n# two &amp;", "text/plain")) == ["one <b> line", "# two &amp;"]


def test_json_gives_each_value_with_its_path_and_spelling():
    page = read('{"a": {"price": 19.90, "tags": ["x", null]}, "b": 1, "b": []}', "application/ld+json")
    assert texts(page) == ["a.price: 19.90", "a.tags[0]: x", "a.tags[1]: null", "b: 1", "b: []"]


@pytest.mark.parametrize(
    ("source", "content_type", "text"),
    [
        ("<p>Новости".encode("cp1251"), "text/html; charset=windows-1251", "Новости"),
        ('<meta charset="Shift_JIS"><p>港'.encode("shift_jis"), "text/html", "港"),
        ("<p>“5 €”".encode("cp1252"), "text/html; charset=ISO-8859-1", "“5 €”"),
        ("<p>Grüße".encode(), "text/html", "Grüße"),
        ("Grüße".encode("utf-16"), "text/plain", "Grüße"),
        ("# Grüße".encode(), "text/markdown", "Grüße"),
        (b"<!DOCTYPE html><p>untyped", "", "untyped"),
    ],
)
def test_encodings(source, content_type, text):
    assert texts(read(source, content_type)) == [text]


def test_utf_8_under_another_name_is_read_as_a_browser_reads_it_and_flagged():
    page = read("<p>Grüße", "text/html; charset=ISO-8859-1")
    assert (texts(page), page.flags) == (["GrÃ¼ÃŸe"], ("undecodable-text",))


@pytest.mark.parametrize("content_type", ["text/html", "text/html; charset=cp1251", "text/markdown", ""])
@pytest.mark.parametrize("before", ["", "</body></html>", "<p>Grüße</p>" * 500])
def test_an_opt_out_is_seen_wherever_the_text_beside_it_is(content_type, before):
    parsed = Parsed(document(f'<p>{before}<meta name="tdm-reservation" content="1">Tides', content_type))
    assert scan(parsed, links=False).metas == (("tdm-reservation", "1"),)
    reading = read_document(parsed)
    assert texts(reading.page)[-1].endswith("Tides") and reading.layout.root is parsed.markup


def test_a_page_whose_charset_would_hide_its_opt_out_is_refused_by_both_readers():
    page = document('<meta name="tdm-reservation" content="1"><p>Grüße', "text/html; charset=utf-16")
    for reader in (read_page, partial(scan, links=False)):
        with pytest.raises(UnreadablePage, match="wrong-charset"):
            reader(page)


@pytest.mark.parametrize(
    ("source", "content_type", "reason"),
    [
        (b"\x89PNG", "image/png", "unsupported-type"),
        (b"\x00\x01", "", "unsupported-type"),
        ("", "text/html", "no-text"),
        (" \n", "text/plain", "no-text"),
        ("{broken", "application/json", "bad-json"),
        ("<p>first</p>" + "<div>" * 3000 + "last", "text/html", "too-deep"),
        ("first\n\n" + ">" * 200 + " last", "text/markdown", "too-deep"),
        ("[" * 50_000 + "]" * 50_000, "application/json", "too-deep"),
        ("<table>" + '<tr><td colspan="1000">a<td>b' * 100, "text/html", "too-complex"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_read_is_refused_by_name(source, content_type, reason):
    assert refusal(source, content_type) == reason


@pytest.mark.parametrize(
    "source",
    [
        "<div>" * 1500 + "first" + "</div>" * 1500 + "last",
        "<html><body><p>first</p></body></html><p>last</p>",
        "<html><head><x-note>first</x-note></head><body>last",
        "<table><tr><th>first</th>last</tr></table>",
        "<p>first<!-- aside -->\0 <script>no()</script> last",
    ],
    ids=["deep", "after-the-end", "in-the-head", "outside-a-cell", "after-a-comment"],
)
def test_text_in_odd_places_is_kept(source):
    whole = " ".join(texts(read(source)))
    assert "first" in whole and "last" in whole and "no()" not in whole


TAGS = ["p", "div", "b", "a", "table", "tr", "td", "th", "li", "ul", "br", "h1", "pre", "nav", "body", "html"]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["<{}>", "</{}>"]), st.sampled_from(TAGS)), min_size=1, max_size=30)
)
def test_no_tag_soup_loses_or_reorders_a_word(tags):
    source = "".join(f"{form.format(tag)} w{place} " for place, (form, tag) in enumerate(tags))
    page = read(source)
    assert " ".join(texts(page)).replace("|", " ").split() == [f"w{place}" for place in range(len(tags))]
    assert [block.number for block in page.blocks] == list(range(len(page.blocks)))


def test_blank_cells_keep_the_others_in_their_columns():
    page = read("<table><tr><th>Boat<th>Berth<th>Fee<tr><td>Tern<td><td>40<tr><td><td>7<td></table>")
    assert [(b.table, b.row, b.cells) for b in page.blocks[1:]] == [
        (1, 2, ("Tern", "", "40")),
        (1, 3, ("", "7", "")),
    ]


def test_spans_keep_the_other_cells_in_their_columns():
    page = read(
        """<table><tr><th colspan=2>Where<th>Fee
        <tr><td rowspan=2>North<td>A<td rowspan=2>40<tr><td><p>B<p>east
        <tr><td colspan=100>Closed in May</table>"""
    )
    assert [block.cells for block in page.blocks] == [
        ("Where", "", "Fee"),
        ("North", "A", "40"),
        ("North", "B\neast", "40"),
        ("Closed in May", "", ""),
    ]


def test_a_table_that_lays_out_the_page_is_not_rows():
    page = read("<table><tr><td>Menu<td><h1>News</h1><p>Text</table>")
    assert [(b.text, b.kind) for b in page.blocks] == [
        ("Menu", "paragraph"),
        ("News", "heading"),
        ("Text", "paragraph"),
    ]


def test_links_side_by_side_stay_apart_but_a_styled_word_stays_whole():
    page = read('<p><a href="/">Home</a><a href="/a">about</a><p><span class=cap>T</span><span>ides</span>')
    assert texts(page) == ["Home about", "Tides"]


@pytest.mark.parametrize("ending", ["}", ",}"])
def test_only_commas_outside_json_ld_strings_are_mended(ending):
    script = '{"@type": "Article", "headline": "Is \\"[1, ]\\" a list?"' + ending
    page = read(f'<script type="application/ld+json">{script}</script>')
    assert [fact.text for fact in page.metadata] == ['Is "[1, ]" a list?']


def test_metadata_of_every_kind():
    linked = {"@graph": [{"@type": "Article", "author": {"@id": "#a"}}, {"@id": "#a", "name": "Ada"}]}
    page = read(
        f"""<title>Tides</title><meta property="og:title" content="Tides &amp; times">
        <script type="application/ld+json">{json.dumps(linked)}</script>
        <script type="application/ld+json">{{"@type": "Product", "offers": [{{"price": 19.90,}}]}}</script>
        <script type="application/ld+json">not json</script>
        <div itemscope itemtype="https://schema.org/Book"><span itemprop="isbn">123</span>
        <span itemprop="note" hidden>unseen</span></div><time datetime="2021-05-03">Monday</time>"""
    )
    assert {(fact.key, fact.text) for fact in page.metadata} == {
        ("title", "Tides"),
        ("og:title", "Tides & times"),
        ("json-ld.Article.author.name", "Ada"),
        ("json-ld.Thing.name", "Ada"),
        ("json-ld.Product.offers.price", "19.90"),
        ("itemprop.Book.isbn", "123"),
        ("time", "2021-05-03"),
    }


def test_metadata_is_bounded_and_says_so():
    page = read("".join(f'<meta name="k{n}" content="{"x" * 500}">' for n in range(500)) + "<p>Text")
    assert sum(len(fact.text) for fact in page.metadata) <= 20_000
    assert page.flags == ("metadata-cut",)


def test_a_shell_for_scripts_is_flagged():
    assert read("<title>App</title><div id=app></div>").flags == ("no-visible-text",)
    assert read(f"<p>Loading</p><div hidden>{'word ' * 500}</div>").flags == ("mostly-hidden",)


def test_a_link_header_is_relative_to_the_page_and_a_link_to_its_first_base():
    body = b'<base href="https://cdn.example/a/"><base href="b/"><a href="rss.xml">RSS</a>'
    head = Head(200, (("link", '</wp-json/>; rel="https://api.w.org/"'),))
    found = read_offers(Document("https://a.example/", "text/html", body), head)
    assert [api.url for api in found.apis] == ["https://a.example/wp-json/"]
    assert found.feeds == ("https://cdn.example/a/rss.xml",)
