import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.errors import UnreadablePage
from collector.page.scan import scan
from collector.values import Document, Markup, RelatedLink

SITE = "https://example.org"
OPT_OUT = '<meta NAME="Robots" content="noai">'
CC_BY = "https://creativecommons.org/licenses/by/4.0/"


def scanned(page, content_type="text/html", links=True, **options):
    data = page.encode() if isinstance(page, str) else page
    return scan(Document(f"{SITE}/news/story", content_type, data), links=links, **options)


def paths(page, *arguments, **options):
    return [link.removeprefix(SITE) for link in scanned(page, *arguments, **options).links]


def json_ld(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def test_only_real_links_are_found():
    page = """<a href=" a#top">1</a><a href="./a">2</a><area href="/b?x=1&amp;y"><iframe src="/c"></iframe>
        <a href="/ad" rel="sponsored NoFollow">3</a><a href="mailto:a@example.org">4</a><a href="http://[">5</a>
        <link rel="stylesheet" href="/s.css"><img src="/i.png"><!-- <a href="/old"> --><form action="/f">
        <script>go("/guess", '<a href="/written">')</script>"""
    assert paths(page) == ["/news/a", "/b?x=1&y", "/c"]
    assert paths(page, links=False) == []


def test_the_first_base_applies_to_every_link():
    assert paths('<a href="a"></a><base target="_top"><base href="/docs/"><base href="/x/">') == ["/docs/a"]
    assert paths('<base href="javascript:0"><a href="a"></a>') == ["/news/a"]


@pytest.mark.parametrize(("content", "found"), [("0; URL='/n'", ["/n"]), ("5,/n", ["/n"]), ("30", [])])
def test_refresh(content, found):
    assert paths(f'<meta http-equiv="Refresh" content="{content}">') == found


def test_routes_are_kept_on_request():
    assert paths('<a href="/#/one"></a><a href="/#top"></a>', keep_routes=True) == ["/#/one", "/"]


def test_charsets_and_types():
    assert paths('<a href="/порт">'.encode("cp1251"), "text/html; charset=cp1251") == [
        "/%D0%BF%D0%BE%D1%80%D1%82"
    ]
    assert paths("[a](/a) `[b](/b)` ![c](/c.png) [d][1]\n\n[1]: /d", "text/markdown") == ["/a", "/d"]
    assert scanned(OPT_OUT.encode("utf-16"), "").metas == (("robots", "noai"),)
    assert scanned(b'\x89PNG<a href="/a">', "image/png") == scanned(b"") == Markup()
    assert scanned(b"%PDF-1.7 <tdm:reservation>1<", "application/pdf").pdf_rights == (
        ("tdm-reservation", "1"),
    )


@pytest.mark.parametrize(
    "before",
    [
        "<div>" * 1500,
        "<html><body></body></html>",
        "<p>\0",
        "<?xml version='1.0' encoding='x'?>",
        "x" * 11_000_000,
    ],
    ids=["nested", "after-the-end", "nul", "xml", "long-text"],
)
def test_a_late_opt_out_is_found(before):
    assert scanned(before + OPT_OUT).metas == (("robots", "noai"),)


@pytest.mark.parametrize(
    ("before", "reason"),
    [
        ("<div>" * 3000, "too-deep"),
        (f"<p {' '.join(f'a{n}' for n in range(40_000))}>", "too-many-attributes"),
    ],
    ids=["nested", "attributes"],
)
def test_a_page_too_much_for_a_tree_is_read_whole_or_not_at_all(before, reason):
    assert scanned(before + OPT_OUT).metas == (("robots", "noai"),)
    with pytest.raises(UnreadablePage, match=reason):
        scanned(before + OPT_OUT, paginate=True)  # which needs the tree


NOT_FREE = {"@type": "NewsArticle", "isAccessibleForFree": False}


@pytest.mark.parametrize(
    ("page", "paywalled"),
    [
        (json_ld(NOT_FREE), True),
        (json_ld({"@graph": [{"hasPart": [{"isAccessibleForFree": "False"}]}]}), True),
        (json_ld(NOT_FREE).replace("}", ",}"), True),
        ('<div itemscope><meta itemprop="isAccessibleForFree" content="false"></div>', True),
        (json_ld({"isAccessibleForFree": True, "isPartOf": NOT_FREE}), False),
        (json_ld({"@type": "ItemList", "itemListElement": [NOT_FREE]}), False),
        (json_ld({"@type": "MusicEvent", "isAccessibleForFree": False}), False),
        (
            '<p itemtype="https://schema.org/Event"><meta itemprop="isAccessibleForFree" content="false">',
            False,
        ),
        ('<code>"isAccessibleForFree": false</code>', False),
    ],
)
def test_paywall_markup(page, paywalled):
    assert scanned(page).paywalled is paywalled


@pytest.mark.parametrize(
    "page",
    [
        f'<a rel="license nofollow" href="{CC_BY}">',
        f'<link itemprop="license" href="{CC_BY.removeprefix("https://")}">',
        json_ld({"@type": "Article", "license": {"url": CC_BY}}),
    ],
)
def test_licences(page):
    assert scanned(page, links=False).licences == (RelatedLink(CC_BY),)


def test_a_pictures_licence_is_not_the_pages():
    assert not scanned(json_ld({"@graph": [{"@type": "ImageObject", "license": CC_BY}]})).licences


def test_rsl():
    markup = scanned(
        '<link rel="license" type="application/rsl+xml" href="/t.xml">'
        '<script type="application/rsl+xml"><?xml version="1.0" encoding="latin1"?><rsl/></script>'
    )
    assert markup.licences == (RelatedLink(f"{SITE}/t.xml", "application/rsl+xml"),)
    assert markup.inline_rsl == ("<rsl/>",)


pieces = st.sampled_from(["<a href=", "<base href=", "<meta ", "<script>", "</html>", '"', ">", "//", "&#0;"])


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(pieces.map(str.encode) | st.binary(max_size=6)))
def test_nothing_that_follows_an_opt_out_hides_it(rest):
    markup = scanned(OPT_OUT.encode() + b"".join(rest))
    assert ("robots", "noai") in markup.metas
    assert all(link.startswith(("http://", "https://")) for link in markup.links)


@pytest.mark.parametrize(
    ("limit", "tag"),
    [("MOST_LINKS", "<a href=/{}></a>"), ("MOST_STATEMENTS", "<meta name=robots content={}>")],
)
def test_a_page_with_too_many_links_or_meta_tags_is_refused_whole(limit, tag, monkeypatch):
    monkeypatch.setattr(f"collector.page.scan.{limit}", 2)
    document = Document("https://example.org/", "text/html", "".join(map(tag.format, "abc")).encode())
    with pytest.raises(UnreadablePage, match="more than 2 "):
        scan(document, links=True)
