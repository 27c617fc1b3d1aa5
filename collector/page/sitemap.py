"""Read sitemaps in XML or text, and feeds, which the sitemap protocol accepts as sitemaps too."""

from __future__ import annotations

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import unescape
from html.entities import html5
from itertools import islice

from lxml import etree
from w3lib.encoding import html_to_unicode

from collector.errors import UnreadablePage
from collector.page.feeds import FeedEntries, ListedUrl, is_json_feed, read_json_feed, read_xml_feed
from collector.urls import resolve, split

MOST_ENTRIES = 100_000  # twice what the sitemap protocol allows

_LISTS = ("urlset", "sitemapindex")
_ENTRIES = ("url", "sitemap")
_SNIFF_BYTES = 2048
_LONGEST_NAME = 100
_OPENING = re.compile(
    rb"(?:[\s\xef\xbb\xbf]++|<!--.*?-->|<[?!][^>]*+>)*+"
    rb"<(?P<root>(?:\w+:)?(?:(?P<list>urlset|sitemapindex)|rss|feed|RDF(?=[^>]*purl\.org/rss)))[\s>/]",
    re.IGNORECASE | re.DOTALL,
)
_LATE_OPENING = re.compile(rb"<\?xml\s|<(?:\w+:)?(?:urlset|sitemapindex|rss|feed|RDF)[\s>]")
_LONGEST_PREAMBLE = 16_384
_QUOTED = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)", re.DOTALL)
_NAME = re.compile(r"/(?:[\w.-]*[_.-])?sitemaps?(?:[\d_.-][\w.-]*|index)?\.xml(?:\.gz)?$", re.IGNORECASE)
_URL_LINE = re.compile(r"(?:^|\r)[ \t]*(https?://[^\r\n]+)", re.IGNORECASE | re.MULTILINE)
_NOT_XML = re.compile(r"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos);)(#?\w{1,32};)?", re.DOTALL)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_ENTRY_START = re.compile(r"<(\w+:|)(url|sitemap)(?:\s[^<>]*+)?>")
_VALUE = r"\s*+(?:<!\[CDATA\[([^<\]]*+)\]\]>\s*+|([^<\x00-\x08]*+))"


@dataclass(frozen=True, slots=True)
class Sitemap:
    """The pages and further sitemaps that a sitemap lists."""

    pages: tuple[str, ...] = ()
    sitemaps: tuple[str, ...] = ()
    modified: Mapping[str, str] = field(default_factory=dict)  # by page, its date of change as written
    bad_entries: int = 0  # those that give no address
    next_page: str | None = None  # of a feed, as written
    is_next_guessed: bool = False
    xml_with_terms: str | None = None  # a feed's own text, if it states RSL terms


def is_named_sitemap(url: str) -> bool:
    """Return whether a URL has a sitemap's name, such as `/sitemap.xml`.

    A site that has none may answer with a page, which must not become a record.
    """
    path = split(url).target.partition("?")[0]
    return _NAME.match(path[path.rfind("/") :][-_LONGEST_NAME:]) is not None


def is_sitemap(url: str, data: bytes) -> bool:
    """Return whether a seed's answer is to be read as a sitemap."""
    data = _document(data)
    if _OPENING.match(data) or is_json_feed(data) or is_named_sitemap(url):
        return True
    # Any file may be gzipped or list URLs, so here the name has to say so too.
    start = data[:_SNIFF_BYTES].lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    is_hinted = "sitemap" in url.lower() or url.lower().endswith(".xml.gz")
    return is_hinted and start.startswith((b"\x1f\x8b", b"http://", b"https://"))


def read_sitemap(url: str, data: bytes, limit: int) -> Sitemap:
    """Read a sitemap or a feed. `limit` is the most bytes that it may hold once it is unpacked."""
    if data.startswith(b"\x1f\x8b"):
        data = _unpack(data, limit)
    if len(data) > limit:
        raise UnreadablePage("too-large", f"the sitemap holds more than {limit:,} bytes")
    data = _document(data)
    text = html_to_unicode(None, data)[1].strip()
    if text.startswith("<"):
        listing = _read_xml(url, text)
    else:
        listing = read_json_feed(text) if is_json_feed(data) else FeedEntries(_text_entries(text))
    _check_count(len(listing.entries))
    pages: dict[str, str] = {}
    sitemaps: dict[str, str] = {}
    bad_entries = 0
    for location, modified, is_index in listing.entries:
        if location and (target := resolve(url, location)):
            (sitemaps if is_index else pages)[target] = modified
        else:
            bad_entries += 1
    if bad_entries and not (pages or sitemaps):
        raise UnreadablePage("bad-sitemap", "none of its entries has the address of a page")
    dated = {page: modified for page, modified in pages.items() if modified}
    has_terms = text.startswith("<") and "rslstandard.org" in text
    return Sitemap(
        tuple(pages),
        tuple(sitemaps),
        dated,
        bad_entries,
        listing.next_page,
        listing.is_next_guessed,
        _NOT_XML.sub(_as_xml, text) if has_terms else None,
    )


def _document(data: bytes) -> bytes:
    """Return a file in an encoding that extends ASCII, without any warnings that its server printed first."""
    if encoding := _utf_16(data):
        # The mark outranks the encoding that the XML declares.
        data = data.decode(encoding, errors="replace").removeprefix("\ufeff").encode("utf-8-sig")
    if _OPENING.match(data) or not (late := _LATE_OPENING.search(data, 0, _LONGEST_PREAMBLE)):
        return data
    # A page that only quotes a feed goes on after it.
    opening = _OPENING.match(data, late.start())
    is_last = opening and data[-_SNIFF_BYTES:].rstrip().endswith(b"</%b>" % opening["root"])
    return data[late.start() :] if is_last and b"<!ENTITY" not in data[: late.start()] else data


def _utf_16(data: bytes) -> str | None:
    """Return the form of UTF-16 that a file's first character shows it to be in, if any."""
    forms = ("utf-16-le", "utf-16-be")
    return next((form for form in forms if data[:2] in ("\ufeff".encode(form), "<".encode(form))), None)


def _check_count(entries: int) -> None:
    if entries > MOST_ENTRIES:
        raise UnreadablePage("too-large", f"the sitemap lists more than {MOST_ENTRIES:,} URLs")


def _unpack(data: bytes, limit: int) -> bytes:
    try:
        with gzip.open(io.BytesIO(data)) as packed:
            return packed.read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UnreadablePage("bad-sitemap", f"damaged gzip data: {error}") from None


def _text_entries(text: str) -> list[ListedUrl]:
    entries = [ListedUrl(line[1].strip()) for line in islice(_URL_LINE.finditer(text), MOST_ENTRIES + 1)]
    if not entries:
        raise UnreadablePage("bad-sitemap", "neither XML nor a list of URLs")
    return entries


def _read_xml(url: str, text: str) -> FeedEntries:
    if "<!ENTITY" in text and "<!ENTITY" in _QUOTED.sub("", text):
        raise UnreadablePage("bad-sitemap", "it declares XML entities")
    mended = _NOT_XML.sub(_as_xml, text)
    xml = mended.encode(errors="replace")
    opening = _OPENING.match(xml)
    is_whole = opening and re.search(rb"</%b\s*>" % opening["root"], xml)
    if opening and not opening["list"]:
        if not is_whole and xml.count(b"<", opening.end()):
            raise UnreadablePage("bad-sitemap", "the feed breaks off")
        return read_xml_feed(url, xml)
    reader = _Locations()
    try:
        # None is declared, so these are XML's own. Left unresolved, an attribute's & arrives as &#38;.
        parser = etree.XMLParser(target=reader, encoding="utf-8", resolve_entities="internal")  # type: ignore[arg-type]
        etree.fromstring(xml, parser)
    except etree.XMLSyntaxError as error:
        if not (is_whole and (entries := list(islice(_salvaged(mended), MOST_ENTRIES + 1)))):
            raise UnreadablePage("bad-sitemap", f"not well-formed XML: {error.msg}") from None
        return FeedEntries(entries)
    return FeedEntries(reader.entries)


def _as_xml(found: re.Match[str]) -> str:
    """Rewrite a bare & or an HTML entity as XML.

    Generators write both, and either would cost the whole file.
    """
    cdata, name = found.groups("")
    if name in html5 or name.startswith("#"):  # a number may be that of no character
        return "".join(f"&#{ord(character)};" for character in unescape(f"&{name}"))
    return cdata or f"&amp;{name}"


def _salvaged(text: str) -> Iterator[ListedUrl]:
    """Yield what entries can be found in broken XML.

    Each entry is searched alone. A parser that recovers would run a bad one into its neighbours.
    """
    _, *pieces = _ENTRY_START.split(_COMMENT.sub("", text))
    for prefix, kind, entry in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
        found = (re.search(f"<{prefix}{name}>{_VALUE}</", entry) for name in ("loc", "lastmod"))
        location, modified = ((each[1] or unescape(each[2] or "")).strip() if each else "" for each in found)
        yield ListedUrl(location, modified, kind == "sitemap")


class _Locations:
    """A parser target that builds no tree. Only an entry's own address counts: images have a `loc` too."""

    MAX_DEPTH = 50

    def __init__(self) -> None:
        self.entries: list[ListedUrl] = []
        self.path: list[str] = []
        self.text: list[str] = []
        self.location = self.modified = ""  # of the entry that is open

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.path.append(tag.rpartition("}")[2])
        self.text.clear()
        if self.path[0] not in _LISTS:
            raise UnreadablePage("bad-sitemap", f"its root element is <{self.path[0][:40]}>")
        if len(self.path) > self.MAX_DEPTH:
            raise UnreadablePage("bad-sitemap", f"nested more than {self.MAX_DEPTH} deep")

    def data(self, text: str) -> None:
        self.text.append(text)

    def end(self, tag: str) -> None:
        name = self.path.pop()
        if name == "loc" and self.path[-1] in _ENTRIES and self.path[-2] in _LISTS:
            self.location = "".join(self.text).strip()
        elif name == "lastmod" and self.path[-1] == "url":
            self.modified = "".join(self.text).strip()
        elif name in _ENTRIES and self.path[-1] in _LISTS:
            self.entries.append(ListedUrl(self.location, self.modified, name == "sitemap"))
            self.location = self.modified = ""
            _check_count(len(self.entries))

    def close(self) -> None:
        """lxml requires this of every target."""
