import gzip

import pytest

from collector.errors import UnreadablePage
from collector.page.sitemap import Sitemap, is_sitemap, read_sitemap

SITE = "https://example.org"
URLSET = f"""
<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" xmlns:image="urn:image">
  <url><loc> {SITE}/a?x&amp;y&z </loc><image:image><image:loc>{SITE}/i.png</image:loc></image:image></url>
  <url><loc><![CDATA[{SITE}/é?x&y]]></loc></url>
  <url><loc>file:///etc/hostname</loc></url><url><loc/></url><url><loc>{SITE}/a?x&y&z#top</loc></url>
</urlset>"""
TEXT = f"\ufeff{SITE}/a?x&y&z\r\n\r\n{SITE}/é?x&y\r\n"


def read(data):
    return read_sitemap(f"{SITE}/map.xml.gz", data, 10_000)


@pytest.mark.parametrize(
    "data",
    [URLSET.encode(), URLSET.encode("utf-16"), gzip.compress(URLSET.encode()), TEXT.encode()],
    ids=["xml", "utf-16", "gzip", "text"],
)
def test_the_format_is_told_from_the_bytes(data):
    assert read(data).pages == (f"{SITE}/a?x&y&z", f"{SITE}/%C3%A9?x&y")


def test_an_index():
    index = b"<sitemapindex><sitemap><loc>/one.xml</loc></sitemap></sitemapindex>"
    assert read(index) == Sitemap(sitemaps=(f"{SITE}/one.xml",))


@pytest.mark.parametrize(
    "data",
    [
        "<urlset><urlset><url><loc>/caf&eacute;?a&b</loc></url></urlset></urlset>",
        "<rss><channel><link>/</link><item><title>A&nbsp;B</title><link>/café?a&b</link></item>"
        "<item><guid isPermaLink='false'>http://example.org/id</guid></item></channel></rss>",
        f"<rss><channel><item><guid>{SITE}/café?a&b</guid></item></channel></rss>",
        "<r:RDF xmlns:r='urn:r' xmlns='http://purl.org/rss/1.0/'><item><link>café?a&b</link></item></r:RDF>",
        "<feed xml:base='/café'><link href='/'/><entry><link rel='enclosure' href='/a.mp3'/>"
        "<source><link href='/other'/></source><link href='?a&b'/></entry></feed>",
    ],
    ids=["wrapped", "rss", "permalink", "rdf", "atom"],
)
def test_feeds_and_careless_sitemaps_give_their_entries(data):
    assert is_sitemap(f"{SITE}/any", data.encode())
    assert read(data.encode()).pages == (f"{SITE}/caf%C3%A9?a&b",)


@pytest.mark.parametrize(
    ("entry", "pages"),
    [
        ("<url><loc>/b</loc><title>1 < 2\x01</title></url>", "abc"),
        ("<url><loc><![CDATA[/b]]></loc>", "abc"),
        ("<url><loc>/b<x</loc></url><!-- <url><loc>/d</loc></url> -->", "ac"),
        ("<url><loc>http://[</loc></url>", "ac"),
    ],
)
def test_one_bad_entry_costs_no_other(entry, pages):
    last = "<url><loc>/c</loc><lastmod>2025</lastmod></url>"
    found = read(f"<urlset><url><loc>/a</loc></url>{entry}{last}</urlset>".encode())
    assert found == Sitemap(tuple(f"{SITE}/{n}" for n in pages), (), {f"{SITE}/c": "2025"}, 3 - len(pages))


@pytest.mark.parametrize(
    "data",
    [
        "<feed><link rel='next' href='/2'/><entry><title>1 < &#99999999999;&#xD800;</title></entry>"
        "<entry><link href='/a'/>"
        "<updated>2025</updated></entry><entry><link href='/b'/><published>2020</published></entry></feed>",
        '{"items": [7, {"url": "/a", "date_modified": "2025"}, {"id": "https://example.org/b"}],'
        ' "next_url": "/2", "version": "https:\\/\\/jsonfeed.org\\/version\\/1"}',
    ],
    ids=["atom", "json"],
)
def test_a_feed_gives_its_dates_of_change_and_its_next_page(data):
    assert is_sitemap(f"{SITE}/any", data.encode())
    assert read(data.encode()) == Sitemap((f"{SITE}/a", f"{SITE}/b"), (), {f"{SITE}/a": "2025"}, 1, "/2")


def test_a_wordpress_feed_goes_on_from_the_number_that_it_states():
    feed = (
        "<rss xmlns:a='http://www.w3.org/2005/Atom'><channel><a:link rel='self' href='/feed/?paged=2'/>"
        "<generator>https://wordpress.org/?v=6.1</generator><item><link>/a</link></item></channel></rss>"
    )
    assert read(feed.encode()).next_page == f"{SITE}/map.xml.gz?paged=3"


ATOM = "<feed xmlns='http://www.w3.org/2005/Atom'>%s<entry>%s<link href='/café'/></entry></feed>"
DECLARED = "<?xml version='1.0' encoding='%s'?>" + ATOM % ("", "")
WARNING = b"<br />\n<b>Deprecated</b>: strftime() is deprecated in <b>map.php</b><br />\n"
ODD_FEEDS = {
    "quotes an entity": (ATOM % ("", "<summary><![CDATA[\n<!ENTITY a 'b'>]]></summary>")).encode(),
    "a PDF first": (ATOM % ("", "<link rel='alternate' type='application/pdf' href='/a.pdf'/>")).encode(),
    "UTF-16": (DECLARED % "UTF-16").encode("utf-16"),
    "UTF-16 with no mark": (DECLARED % "UTF-16BE").encode("utf-16-be"),
    "after a warning": WARNING + (DECLARED % "ISO-8859-1").encode("latin-1"),
    "after plain text": "Notice: no index\n<urlset><url><loc>/café</loc></url></urlset>\n".encode(),
}


@pytest.mark.parametrize("name", ODD_FEEDS)
def test_an_odd_feed_is_known_and_gives_its_page(name):
    assert is_sitemap(f"{SITE}/any", ODD_FEEDS[name])
    assert read(ODD_FEEDS[name]).pages == (f"{SITE}/caf%C3%A9",)


def test_a_page_that_quotes_a_feed_is_none():
    assert not is_sitemap(f"{SITE}/any", f"<html><xmp>{DECLARED % 'UTF-8'}</xmp></html>".encode())


def test_an_archived_feed_goes_on_to_the_archive_before():
    links = "<link rel='next-archive' href='/2026'/><link rel='prev-archive' href='/2024'/>"
    found = read((ATOM % (links, "")).encode())
    assert (found.next_page, found.is_next_guessed) == ("/2024", False)


def test_an_entity_that_nobody_knows_is_part_of_the_address():
    assert read(b"<urlset><url><loc>/?a&nosuch;</loc></url></urlset>").pages == (f"{SITE}/?a&nosuch;",)


def test_only_a_sitemaps_own_name_makes_a_page_one():
    paths = ["/sitemap.xml", "/wp-sitemap.xml?p=2", "/sitemap_index.xml.gz", "/sitemap", "/sitemap.xml.html"]
    assert [is_sitemap(SITE + path, b"<html>") for path in paths] == [True, True, True, False, False]


BAD = {
    "more than 10,000 bytes": gzip.compress(b" " * 1_000_000),
    "damaged gzip": gzip.compress(URLSET.encode())[:-12],
    "not well-formed": URLSET.encode()[:-12],
    "entities": b'<!DOCTYPE urlset [<!ENTITY e "/a">]><urlset><url><loc>&e;</loc></url></urlset>',
    "root element": b"<html><body>Not found</body></html>",
    "nested": b"<urlset>" + b"<a>" * 100,
    "neither": b"Not found",
    "not well-formed XML": b"<rss><![x <item><link>/a</link></item></rss>",
    "breaks off": b"<rss><channel><item><link>/a</link></item><item>",
    "none of its entries": b"<rss><channel><item><title>A</title></item></channel></rss>",
    "not a JSON Feed": b'{"version": "https://jsonfeed.org/version/1", "items": 3}',
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_sitemap_is_never_an_empty_one(cause):
    with pytest.raises(UnreadablePage, match=cause):
        read(BAD[cause])


@pytest.mark.parametrize("data", [URLSET, f"{SITE}/a\n{SITE}/b\n{SITE}/c"], ids=["xml", "text"])
def test_a_sitemap_with_too_many_entries_is_refused_whole(data, monkeypatch):
    monkeypatch.setattr("collector.page.sitemap.MOST_ENTRIES", 2)
    with pytest.raises(UnreadablePage, match="more than 2 URLs"):
        read(data.encode())
