"""The terms that feeds state for their pages, pages for their pictures, and redirects for their targets.

They bind a page however it was reached, and they outlast the item's place in its feed.
"""

from __future__ import annotations

from collections.abc import Iterable

from collector.policy.signals import as_received
from collector.urls import split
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
        for url in names:
            for feed, signals in self._by_page.get(_name(url), {}).items():
                is_stranger = all(split(feed).host != split(name).host for name in names)
                found += as_received(signals, by_picture=picture, from_stranger=is_stranger)
        return tuple(found)


def _name(url: str) -> str:
    """Return a page's name without the campaign parameters that feeds add to their links."""
    return page_name(url, _CAMPAIGN)
