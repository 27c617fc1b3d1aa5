"""Which captures a user means by the addresses in a file."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from collector.ledger.events import Answer
from collector.privacy.urls import shown_url
from collector.urls.pages import loose_name


def pages_named(typed: Collection[str], captures: Iterable[Answer]) -> dict[str, list[Answer]]:
    """Each address's captures, in order.

    It may be as it is shown, or the one that was redirected. Failing that, it may differ in its scheme,
    www or last slash.
    """
    exact: dict[str, list[Answer]] = {url: [] for url in typed}
    near: dict[str, list[Answer]] = {loose_name(url): [] for url in typed}
    for capture in captures if typed else ():
        own = capture.page_url
        forms = {own, shown_url(own), shown_url(own, personal=True), capture.asked or own}
        for url in forms & exact.keys():
            exact[url].append(capture)
        for url in set(map(loose_name, forms)) & near.keys():
            near[url].append(capture)
    return {url: found for url in typed if (found := exact[url] or near[loose_name(url)])}
