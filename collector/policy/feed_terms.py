"""The terms that feeds state for their pages, pages for their pictures, and redirects for their targets.

They bind a page however it was reached, and they outlast the item's place in its feed.
"""

from __future__ import annotations

from collections.abc import Iterable
from urllib.parse import urlsplit

from collector.policy.signals import as_received
from collector.urls.pages import page_name
from collector.values import Signal

_CAMPAIGN = frozenset(f"utm_{name}" for name in ("source", "medium", "campaign", "term", "content"))


class FeedTerms:
    """What each feed last said of each page."""

    def __init__(self) -> None:
        self._by_page: dict[str, dict[str, tuple[Signal, ...]]] = {}  # and then by feed

    def add(self, feed: str, pages: Iterable[tuple[str, tuple[Signal, ...]]]) -> None:
        """Take in one reading of a feed, which replaces what that feed said before of the same pages."""
        for page, signals in pages:
            self._by_page.setdefault(_name(page), {})[feed] = signals

    def signals(self, *urls: str | None, picture: bool = False) -> tuple[Signal, ...]:
        """Return the terms for a page that goes by these URLs, such as the two ends of a redirect."""
        if not self._by_page:
            return ()
        names, found = list(filter(None, urls)), list[Signal]()
        hosts = set(map(_host, names))
        for url in names:
            for feed, signals in self._by_page.get(_name(url), {}).items():
                found += as_received(signals, by_picture=picture, from_stranger=_host(feed) not in hosts)
        return tuple(found)


def _host(url: str) -> str | None:
    return urlsplit(url).hostname


def _name(url: str) -> str:
    """Return a page's name without the campaign parameters that feeds add to their links."""
    return page_name(url, _CAMPAIGN)
