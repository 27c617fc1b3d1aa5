"""The scan that builds no tree must find what the scan of the tree finds."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from collector.page import parse
from collector.page.parse import Parsed
from collector.page.scan import scan
from collector.values import Document

MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")
CC_BY = "https://creativecommons.org/licenses/by/4.0/"
PIECES = [
    *(
        "<a href=/a>",
        "<A HREF='b?x=1&amp;y&copy=2&lt'>",
        '<a href="/c" href="/d">',
        "<a href>",
        "<a/href=/e>",
    ),
    *('<a rel="NoFollow" href="/a">', "<a rel href=/f>", '<area href="/g" rel=nofollow>', "<area href=/é>"),
    *(
        '<a href=" /h\r\ni ">',
        "<link rel=next href=/i>",
        "<link rel=icon href=/a>",
        "<base href=/j/>",
        "<base>",
    ),
    *(
        "<iframe src=/k>",
        "<iframe src=''>",
        "<frame src=/l>",
        "<frameset>",
        "</iframe>",
        "</frameset>",
        "</a>",
    ),
    *("<meta name=robots content=noai>", "<meta property=x content='a\r\n&#0;&#x80;'/>", "<meta name=y>"),
    *(
        f"<a rel=license href={CC_BY}>",
        f"<a itemprop=license href={CC_BY}x>",
        "<html data-collector-anchors>",
    ),
    *("<meta http-equiv=refresh content='0;url=/m'>", "<i itemprop=isAccessibleForFree>false</i>"),
    *('<script type="Application/LD+JSON">', '{"isAccessibleForFree": false}', "<script>", "</script>"),
    *("<script type=application/rsl+xml>", "<script/>", "<title/>", "<textarea/>", "<style/>", "<iframe/>"),
    *("<!--", "-->", "--!>", "<!-->", "<![CDATA[", "]]>", "<?x", "<!doctype html>", "<", "</", ">", '"', "'"),
    # These end tags are cut out before a tree is built, even from inside another tag or a script.
    *("<html>", "<body>", "'\"></script></body>", "'\"></script></html>"),
    *("<p a=", "<a href='", "\0", "\r\n", "\f", "\ufeff", " ", "text", "&amp;"),
    *(
        f"<{slash}{tag}>"
        for slash in ("", "/")
        for tag in (
            *("head", "title", "style", "textarea", "noscript", "template", "svg", "math"),
            *("select", "table", "td", "p", "div", "xmp", "noembed", "noframes", "plaintext", "form"),
        )
    ),
]


def assert_same(data):
    document = Document("https://example.org/news/story", "text/html", data)
    found = scan(document, links=True)
    assert found == scan(Parsed(document), links=True)
    return found


@settings(max_examples=600, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_on_tangled_markup(pieces):
    assert_same(f"{''.join(pieces)}.".encode())


@pytest.mark.skipif(not MANUAL.is_dir(), reason="needs Debian's postgresql-doc-15")
def test_on_a_real_manual():
    assert sum(len(assert_same(file.read_bytes()).links) for file in MANUAL.glob("*.html")) > 5000


def test_an_ordinary_page_gets_no_tree(monkeypatch):
    monkeypatch.delattr(parse, "html_root")
    page = b"<meta name=robots content=noai><a href=/a></a><a rel=nofollow href=/b></a>"
    found = scan(Document("https://example.org/", "text/html", page), links=True)
    assert (found.metas, found.links, found.nofollow) == (
        (("robots", "noai"),),
        ("https://example.org/a",),
        ("https://example.org/b",),
    )
