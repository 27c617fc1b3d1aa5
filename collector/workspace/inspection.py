"""The first look at a response's body, in a worker process: is it whole, is it a wall, what does it say?

This module's imports are kept light, because every worker loads it.
"""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import NamedTuple

from collector.errors import UnreadablePage
from collector.http.codings import decode_body
from collector.http.messages import parse_response
from collector.page.parse import Parsed, is_html
from collector.page.scan import scan
from collector.page.sitemap import Sitemap, is_sitemap, read_sitemap
from collector.policy.refusals import find_refusal
from collector.policy.rsl import feed_signals
from collector.urls import resolve
from collector.urls.link_kinds import is_sign_in
from collector.values import DOM_TYPE, Document, Head, Listing, Markup, Refusal, Role, Signal


class InspectOptions(NamedTuple):
    """What to look for in a response."""

    url: str
    role: Role
    limit: int
    links: bool = False
    keep_routes: bool = False
    may_be_sitemap: bool = False
    decoded_hash: bool = False
    paginate: bool = False
    pictures: bool = False
    from_tree: bool = False  # parse the whole page, where the quick scan would do


class Inspection(NamedTuple):
    """What a response's body holds: a refusal, a problem, or its links and signals."""

    refusal: Refusal | None = None
    problem: UnreadablePage | None = None
    markup: Markup = Markup()
    sitemap: Sitemap | None = None
    decoded_sha256: str | None = None
    is_html: bool = False
    feed_terms: dict[str, tuple[Signal, ...]] | None = None  # by page


def inspect_message(options: InspectOptions, message: bytes) -> Inspection:
    """Inspect a whole HTTP response, head and body."""
    head, body, _ = parse_response(message)
    return inspect(options, head, body)


def inspect(options: InspectOptions, head: Head, body: bytes) -> Inspection:
    """Decode a body, and look in it for a refusal, a sitemap, links and signals."""
    is_content = 200 <= head.status < 300
    try:
        data = decode_body(head, body, options.limit, prefix=not is_content or options.role is Role.ROBOTS)
        refusal = find_refusal(head, data)
        if refusal is not None or not is_content or options.role.is_rule_file:
            return Inspection(refusal)
        document = Document(options.url, head.get("content-type") or "", data)
        if options.role is Role.SITEMAP or (options.may_be_sitemap and is_sitemap(options.url, data)):
            sitemap = read_sitemap(options.url, data, options.limit)
            xml = sitemap.xml_with_terms
            return Inspection(
                markup=_with_next_pages(_feed_markup(options, sitemap), options, head),
                sitemap=sitemap,
                feed_terms=feed_signals(xml, options.url, set(sitemap.pages)) if xml else None,
            )
        page = Parsed(document)
        markup = scan(
            page if options.from_tree or options.pictures else document,
            links=options.links,
            keep_routes=options.keep_routes,
            refresh=head.get("refresh"),
            paginate=options.paginate,
            headers=head.headers,
        )
        if options.pictures and page.format == "html":
            markup = _with_pictures(markup, page)
    except UnreadablePage as problem:
        return Inspection(find_refusal(head, b""), problem)
    if markup.moves_to and not options.role.loads_page:
        markup = replace(markup, moves_to=None)
    if markup.moves_to and is_sign_in(markup.moves_to):
        return Inspection(Refusal("login"))
    digest = hashlib.sha256(data).hexdigest() if options.decoded_hash else None
    markup = _with_next_pages(markup, options, head)
    return Inspection(markup=markup, decoded_sha256=digest, is_html=is_html(document))


def _with_pictures(markup: Markup, page: Parsed) -> Markup:
    from collector.page.pictures.shown import content_pictures, every_picture  # most jobs want none

    best = ((each.urls[0], each.urls[each.is_linked]) for each in content_pictures(page))
    return replace(markup, pictures=every_picture(page), content_pictures=tuple(dict.fromkeys(best)))


def _feed_markup(options: InspectOptions, feed: Sitemap) -> Markup:
    if not options.paginate:
        return Markup()
    link = feed.next_page and resolve(options.url, feed.next_page)
    listing = Listing.of(feed.pages)._replace(is_guess=feed.is_next_guessed)
    return Markup(next_pages=(link,) if link else (), listing=listing)


def _with_next_pages(markup: Markup, options: InspectOptions, head: Head) -> Markup:
    """Let a `Link` header name the next page. An API that pages by that header ends where it names none."""
    if not options.paginate:
        return markup
    listing = Listing(markup.listing.items, markup.listing.digest)
    if named := tuple(filter(None, (resolve(options.url, link.url) for link in head.links("next")))):
        others = () if listing.items else markup.next_pages  # a web page may hold a second list
        return replace(markup, next_pages=tuple(dict.fromkeys(named + others)), listing=listing)
    is_last = listing.items and (head.links("first") or head.links("prev"))
    is_inferred = markup.listing.is_guess or markup.listing.total
    return replace(markup, next_pages=(), listing=listing) if is_last and is_inferred else markup


def inspect_dom(options: InspectOptions, dom: bytes) -> Inspection:
    """Inspect a rendered page's DOM as if it had been served."""
    return inspect(options._replace(may_be_sitemap=False), Head(200, (("content-type", DOM_TYPE),)), dom)


def with_rendered(served: Markup, rendered: Markup) -> Markup:
    """Merge what a page said as it was served with what it said once rendered.

    Links are the rendered page's. What either form says of its use counts, whatever a script removed.
    """
    return Markup(
        links=rendered.links,
        nofollow=rendered.nofollow,
        next_pages=tuple(dict.fromkeys(rendered.next_pages + served.next_pages)),
        listing=rendered.listing,
        metas=tuple(dict.fromkeys(served.metas + rendered.metas)),
        licences=tuple(dict.fromkeys(served.licences + rendered.licences)),
        inline_rsl=tuple(dict.fromkeys(served.inline_rsl + rendered.inline_rsl)),
        paywalled=served.paywalled or rendered.paywalled,
        pictures=None if rendered.pictures is None else (*(served.pictures or ()), *rendered.pictures),
        content_pictures=rendered.content_pictures,
    )
