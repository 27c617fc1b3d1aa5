"""Scan a page quickly for what the crawl needs: its links, and what it says of its use."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from typing import cast
from urllib.parse import quote

from lxml import etree

from collector.errors import InvalidURL, UnreadablePage
from collector.page import elements
from collector.page.access_markup import json_ld_access, microdata_paywall
from collector.page.api_pages import read_api_page
from collector.page.elements import ROUTES_HAVE_ANCHORS as ROUTES_HAVE_ANCHORS
from collector.page.elements import Attributes, Elements
from collector.page.pagination import is_sequel, next_links, obstacle
from collector.page.parse import Parsed
from collector.page.pictures import files as picture_files
from collector.urls import canonical, resolve, resolve_each
from collector.values import Document, Headers, Listing, Markup, RelatedLink

MOST_LINKS = 100_000
MOST_STATEMENTS = 20_000  # each may become a signal in the ledger

_ANCHOR_IN_ROUTE = re.compile(r"(#[/!][^?#]*+)\?id=[^&]*+$")
_REFRESH = re.compile(r"""\s*+([\d.]*+)\s*+[;,]?\s*+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*))""", re.I | re.S)
_WITHIN_TEN_SECONDS = re.compile(r"0*(?:\d|10)(?:\..*)?")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_STUB_CHARACTERS = 500
_BODY_TEXT = etree.XPath("//body//text()[not(parent::script or parent::style)]")
_XML_DECLARATION = re.compile(r"\s*<\?xml[^>]*>")


def scan(
    document: Document | Parsed,
    *,
    links: bool,
    keep_routes: bool = False,
    refresh: str | None = None,
    paginate: bool = False,
    headers: Headers = (),
) -> Markup:
    """Find a page's links, meta tags, licences and paywall.

    `refresh` is the header of that name. Pass a `Parsed` to have the page read from its tree.
    """
    may_spare_tree = isinstance(document, Document) and not (refresh or paginate)
    parsed = document if isinstance(document, Parsed) else Parsed(document)
    document = parsed.document
    if parsed.format is None and picture_files.picture_format(document.data):
        return Markup(picture_rights=picture_files.stated_rights(document.data))
    if parsed.format == "pdf":
        from collector.page.pdf.rights import stated_rights  # most workers meet no PDF

        return Markup(pdf_rights=stated_rights(document.data))
    found = (_without_tree(parsed) if may_spare_tree else None) or _with_tree(parsed, refresh)
    followed, nofollow = found.links() if links else ([], [])
    if len(followed) > MOST_LINKS:
        raise UnreadablePage("too-large", f"the page has more than {MOST_LINKS:,} links")
    if len({*found.metas, *found.licences, *found.inline_rsl}) > MOST_STATEMENTS:
        raise UnreadablePage(
            "too-large", f"the page has more than {MOST_STATEMENTS:,} meta tags and licences"
        )

    base = _base(document.url, found.base)

    def resolved(written: list[str]) -> dict[str, None]:
        if not "".join(written).isascii():
            written = [_with_encoded_query(target, parsed) for target in written]
        if found.routes_have_anchors:
            written = [_ANCHOR_IN_ROUTE.sub(r"\1", target) for target in written]
        return dict.fromkeys(filter(None, resolve_each(base, written, keep_route=keep_routes)))

    targets = resolved(followed)
    next_pages, listing = _next_pages(parsed, base, keep_routes, headers) if paginate else ((), Listing())
    licences = ((resolve(base, link.url), link.media_type) for link in dict.fromkeys(found.licences))
    return Markup(
        links=tuple(targets),
        nofollow=tuple(link for link in resolved(nofollow[:MOST_LINKS]) if link not in targets),
        next_pages=next_pages,
        listing=listing,
        metas=tuple(dict.fromkeys(found.metas)),
        licences=tuple(RelatedLink(url, media_type) for url, media_type in licences if url),
        inline_rsl=tuple(dict.fromkeys(found.inline_rsl)),
        paywalled=found.paywalled,
        moves_to=_elsewhere(document.url, found.forwards and resolve(base, found.forwards)),
    )


def _without_tree(page: Parsed) -> _Found | None:
    if page.format != "html" or (streamed := elements.from_text(page.utf8)) is None:
        return None
    found = _Found()
    found.read(streamed)
    # A refresh depends on what lies round it, and several licences must keep their order.
    return None if found.refreshes or len(set(found.licences)) > 1 else found


def _with_tree(page: Parsed, refresh: str | None) -> _Found:
    found, root = _Found(), page.markup
    if refresh and (root is not None or not page.document.data.strip()):
        found.read_refresh(refresh, root)
    if root is not None:
        found.read(elements.from_tree(root))
        found.paywalled |= microdata_paywall(root)
        found.routes_have_anchors = ROUTES_HAVE_ANCHORS in root.attrib
    return found


def _next_pages(
    page: Parsed, base: str, keep_routes: bool, headers: Headers
) -> tuple[tuple[str, ...], Listing]:
    root, url = page.markup, canonical(page.document.url)
    if root is None:
        return read_api_page(url, page.document.data, headers) if page.format == "json" else ((), Listing())
    targets = (
        resolve(base, _with_encoded_query(link, page), keep_route=keep_routes)
        for link in next_links(root, url)
    )
    links = tuple(
        link for link in dict.fromkeys(targets) if link and link != url and is_sequel(root, url, link)
    )
    return links, Listing(obstacle=None if links else obstacle(root, url))


def _with_encoded_query(link: str, page: Parsed) -> str:
    """Escape a link's query as a browser would.

    A browser sends a path in UTF-8, but a query in the encoding of its page.
    """
    if link.isascii() or page.encoding.startswith("utf"):
        return link
    address, mark, fragment = link.partition("#")
    path, question, query = address.partition("?")
    escaped = _NOT_ASCII.sub(lambda found: _escaped(found[0], page.encoding), query)
    return f"{path}{question}{escaped}{mark}{fragment}"


def _escaped(text: str, encoding: str) -> str:
    return quote(text.encode(encoding, "xmlcharrefreplace"), safe="")


def _elsewhere(url: str, target: str | None) -> str | None:
    return target if target and target != canonical(url) else None


def _only_forwards(refresh: etree._Element | None, seconds: str) -> bool:
    """Return whether a refresh makes the page a mere redirect.

    Inside `noscript`, a refresh leads away from the page that readers see.
    """
    is_soon = _WITHIN_TEN_SECONDS.fullmatch(seconds) is not None
    if refresh is None or not is_soon:
        return is_soon
    if next(refresh.iterancestors("noscript"), None) is not None:
        return False
    return sum(len(text.strip()) for text in cast(list[str], _BODY_TEXT(refresh))) < _STUB_CHARACTERS


def _base(url: str, declared: str | None) -> str:
    try:
        page = canonical(url)
    except InvalidURL as error:
        raise UnreadablePage("invalid-url", str(error)) from None
    return (declared and resolve(page, declared)) or page


class _Found:
    """What the scan has found so far."""

    def __init__(self) -> None:
        self.base: str | None = None
        self.targets: list[str] = []
        self.nofollow: list[str] = []
        self.not_pages: list[str] = []  # such as style sheets
        self.routes_have_anchors = False
        self.metas: list[tuple[str, str]] = []
        self.licences: list[RelatedLink] = []
        self.inline_rsl: list[str] = []
        self.paywalled = False
        self.refreshes = False  # a browser heeds only the first
        self.forwards: str | None = None

    def read(self, page: Elements) -> None:
        self.targets += page.targets
        for tag, element, text in page.telling:
            if tag == "meta":
                self.read_meta(element)
            elif tag == "script":
                self.read_script(element, text)
            elif tag == "base":
                self.base = element.get("href") if self.base is None else self.base
            else:
                self.read_link(tag, element)

    def links(self) -> tuple[list[str], list[str]]:
        """Return the distinct targets to follow, and those marked `nofollow`. One may be in both."""
        pages = _without(self.targets, self.not_pages)
        marked = set(self.nofollow)
        return (
            list(dict.fromkeys(_without(pages, self.nofollow))),
            [target for target in dict.fromkeys(pages) if target in marked] if marked else [],
        )

    def read_link(self, tag: str, element: Attributes) -> None:
        target, rel = element.get("href"), element.get("rel")
        if target is None:
            return
        relations = rel.lower().replace(",", " ").split() if rel else ()
        if "license" in relations or element.get("itemprop") == "license":
            self.add_licences([target], _media_type(element))
        if tag == "link" and "next" not in relations:
            self.not_pages.append(target)
        elif "nofollow" in relations:
            self.nofollow.append(target)

    def read_meta(self, element: Attributes) -> None:
        content = element.get("content")
        if content is None:
            return
        written = element.get("name") or element.get("http-equiv") or element.get("property") or ""
        name = written.strip().lower()
        if name == "refresh":
            self.read_refresh(content, element if isinstance(element, etree._Element) else None)
        elif element.get("itemprop") == "license":
            self.add_licences([content])
        elif name:
            self.metas.append((name, content))

    def read_refresh(self, content: str, place: etree._Element | None) -> None:
        if found := _REFRESH.match(content):
            seconds, *quoted = found.groups("")
            target = "".join(quoted)
            self.targets += [target] if target else []
            if not self.refreshes and _only_forwards(place, seconds):
                self.forwards = target
            self.refreshes = True

    def read_script(self, element: Attributes, text: str) -> None:
        media_type = _media_type(element)
        if media_type == "application/rsl+xml":
            declaration = _XML_DECLARATION.match(text)  # its encoding no longer applies
            self.inline_rsl.append(text[declaration.end() :] if declaration else text)
        elif media_type == "application/ld+json":
            paywalled, licences = json_ld_access(text)
            self.paywalled |= paywalled
            self.add_licences(licences)

    def add_licences(self, targets: Iterable[str], media_type: str = "") -> None:
        for target in map(str.strip, targets):
            lacks_scheme = target.removeprefix("www.").startswith("creativecommons.org/")
            self.licences.append(RelatedLink(f"https://{target}" if lacks_scheme else target, media_type))


def _without(targets: list[str], unwanted: list[str]) -> list[str]:
    """Remove one target for each of `unwanted`: the first, since `link` elements precede the anchors."""
    if not unwanted:
        return targets
    left, kept = Counter(unwanted), []
    for target in targets:
        if left.get(target):
            left[target] -= 1
        else:
            kept.append(target)
    return kept


def _media_type(element: Attributes) -> str:
    return (element.get("type") or "").partition(";")[0].strip().lower()
