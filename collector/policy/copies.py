"""Telling from a URL alone that it would get round a refusal: a mirror, a cache, or another spelling."""

from __future__ import annotations

import re
from collections.abc import Iterator

from collector import urls
from collector.policy.scope import SiteList
from collector.urls.pages import Lookalike, spelled_out

# These serve other sites' pages, often under an address that does not say which.
COPY_HOSTS = SiteList(
    (
        *("web.archive.org", "wayback.archive-it.org", "archive.today", "archive.ph", "archive.is"),
        *("archive.li", "archive.md", "archive.vn", "archive.fo", "ghostarchive.org", "perma.cc"),
        *("webcitation.org", "megalodon.jp", "arquivo.pt", "mementoweb.org", "commoncrawl.org"),
        *("webcache.googleusercontent.com", "cc.bingj.com", "cachedview.nl", "ampproject.org"),
        *("translate.goog", "r.jina.ai", "12ft.io", "removepaywall.com", "smry.ai", "freedium.cfd"),
    )
)
_TELLING_PATH = 20  # a shorter one, such as /privacy-policy, is on many unrelated sites
# A bare name needs its slash: `utm_source=news.example` only says where a reader came from.
_INNER_URL = re.compile(
    r"https?:/+(?=([^&\s]{1,500}))|(?<=[/=:?])(?=([\w-]+(?:\.[\w-]+)+/[^&\s]{0,500}))", re.I
)


def named_in(url: str) -> Iterator[str]:
    """Yield the other sites' URLs that this one holds, as a cache's or a proxy's does."""
    parts = urls.split(url)
    for found in _INNER_URL.finditer(spelled_out(parts.target)):
        inner = urls.resolve(url, f"https://{found[1] or found[2]}")
        if inner and urls.split(inner).host != parts.host:
            yield inner


class ClosedPages:
    """The pages that one job was told it may not have."""

    def __init__(self) -> None:
        # Each with the host whose rules close it, if rules do. They speak for its other addresses too.
        self._pages: dict[str, tuple[Lookalike, str | None]] = {}

    def add(self, url: str, *, by_rule: bool = False) -> None:
        """Close a page and its copies.

        With `by_rule`, as when robots.txt disallows a print view, the page's other views on that host stay
        open.
        """
        self._pages.setdefault(url, (Lookalike.of(url), urls.split(url).host if by_rule else None))

    def way_round(self, url: str) -> str | None:
        """Return how a URL looks like a copy of a closed page, or None if it does not."""
        if not self._pages or url in self._pages:
            return None
        if host := COPY_HOSTS.covering(url):
            return f"{host} serves copies of other sites, and this job has been refused a page"
        parts = urls.split(url)
        page, target = Lookalike.of(url), spelled_out(parts.target).lower()
        for closed, ruled_host in self._pages.values():
            if page.site != closed.site and closed.site in target and closed.path in target:
                return "it names a page that this job may not have"
            same_path = page.path == closed.path
            if page.site != closed.site:
                same_path = len(closed.path) >= _TELLING_PATH and page.path.endswith(closed.path)
            elif parts.host == ruled_host:
                same_path = page.spelling == closed.spelling
            if same_path and page.parameters >= closed.parameters:
                return "it is another address of a page that this job may not have"
        return None
