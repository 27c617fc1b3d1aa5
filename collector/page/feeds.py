"""Read the pages that an RSS, Atom or JSON feed lists."""

from __future__ import annotations

import io
import re
from typing import NamedTuple

import msgspec

from collector.errors import UnreadablePage
from collector.values import Json

_PAGED = re.compile(r"[?&]paged=([0-9]{1,9})")
_JSON_FEED = re.compile(rb'"version"\s*:\s*"https?:\\?/\\?/jsonfeed\.org\\?/version')


class ListedUrl(NamedTuple):
    """One entry of a feed or a sitemap."""

    location: str  # as written; empty if it has none that can be read
    modified: str = ""
    is_sitemap: bool = False


class FeedEntries(NamedTuple):
    """The entries of a feed or a sitemap, and the address of its next page."""

    entries: list[ListedUrl]
    next_page: str | None = None
    is_next_guessed: bool = False  # the feed does not name that page, which may not exist


class _JsonFeed(msgspec.Struct):
    items: list[Json]
    next_url: Json = None


def is_json_feed(data: bytes) -> bool:
    """Return whether these bytes are a JSON Feed.

    The version is meant to come first, but writers that sort their keys put it last.
    """
    ends = data[:2048] + data[-2048:]
    return ends.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and _JSON_FEED.search(ends) is not None


def read_json_feed(text: str) -> FeedEntries:
    try:
        feed = msgspec.json.decode(text, type=_JsonFeed)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UnreadablePage("bad-sitemap", f"not a JSON Feed: {error}") from None
    items = (item if isinstance(item, dict) else {} for item in feed.items)
    entries = [
        ListedUrl(_text(item.get("url")) or _permalink(item.get("id")), _text(item.get("date_modified")))
        for item in items
    ]
    return FeedEntries(entries, _text(feed.next_url) or None)


def read_xml_feed(url: str, xml: bytes) -> FeedEntries:
    """Read the entries of an RSS or Atom feed, which must be in UTF-8."""
    import feedparser  # slow to import, and most jobs meet no feed

    # Given anything but a stream, it would open that as a file or a URL.
    parsed = feedparser.parse(
        io.BytesIO(xml),
        response_headers={"content-type": "application/xml; charset=utf-8"},
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if parsed.bozo and not parsed.entries:
        raise UnreadablePage("bad-sitemap", f"not well-formed XML: {parsed.bozo_exception}")
    is_atom = parsed.get("version", "").startswith("atom")
    entries = []
    for entry in parsed.entries:
        guid = _permalink(entry.get("id")) if entry.get("guidislink") and not is_atom else ""
        # RSS has only the date of publication, which an edit leaves as it was.
        entries.append(
            ListedUrl(_link(entry, "alternate") or guid, dict(entry).get("updated", "") if is_atom else "")
        )
    named = _link(parsed.feed, "next") or _link(parsed.feed, "prev-archive")
    guessed = _older_posts(url, parsed.feed) if entries and not named else None
    return FeedEntries(entries, named or guessed, is_next_guessed=guessed is not None)


def _older_posts(url: str, feed: Json) -> str | None:
    """Return the URL of a WordPress feed's next page.

    WordPress pages its feeds without saying so. Each names its own number, and a 404 ends them.
    """
    if "wordpress." not in feed.get("generator_detail", {}).get("href", feed.get("generator", "")):
        return None
    number = _PAGED.search(_link(feed, "self") or url)
    from w3lib.url import add_or_replace_parameter  # a fifth of the time that a worker takes to start

    return add_or_replace_parameter(url, "paged", str(int(number[1]) + 1 if number else 2))


def _link(element: Json, relation: str) -> str:
    """Return the address of an element's link of one relation. Of several, a web page comes first."""
    links = [link for link in element.get("links", ()) if link.get("rel") == relation and link.get("href")]
    pages = [link for link in links if "html" in link.get("type", "")]
    return next((link["href"] for link in pages or links), "")


def _permalink(identifier: Json) -> str:
    return identifier if _text(identifier).startswith(("http://", "https://")) else ""


def _text(value: Json) -> str:
    return value if isinstance(value, str) else ""
