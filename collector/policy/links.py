"""Which of a page's links a job follows."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from collector import urls
from collector.urls.link_kinds import PageLinks
from collector.urls.patterns import UrlPatterns

EVERY_LINK = "*"


class LinkChoice:
    """Patterns see an address without its route or session id, so that every form of it gets one answer."""

    def __init__(self, follow: Iterable[str], skip: Iterable[str]) -> None:
        self._follow, self._skip = UrlPatterns(follow), UrlPatterns(skip)

    def skipped_by(self, url: str) -> str | None:
        return next(iter(self._skip.matching(_bare(url))), None) if self._skip else None

    def is_unasked(self, url: str) -> bool:
        return bool(self._follow) and not self._follow.matching(_bare(url))

    def left_out(self, links: Sequence[str], page: PageLinks | None = None) -> dict[str, str]:
        """The links that are not followed, each with the reason. With no page, they are a sitemap's."""
        return {link: reason for link in links if (reason := self._against(link, page))}

    def _against(self, link: str, page: PageLinks | None) -> str | None:
        if self.skipped_by(link):
            return "--skip"
        if self.is_unasked(link):
            return "--follow"
        if not (commands := page.commands(link) if page else ()):
            return None
        # `/wiki/*` asks for a wiki's pages, and not for their edit forms.
        for pattern in self._follow.matching(_bare(link)):
            if pattern == EVERY_LINK or any(command.is_named_by(pattern) for command in commands):
                return None
        return commands[0].kind


def _bare(url: str) -> str:
    return urls.without_session(url.partition("#")[0])
