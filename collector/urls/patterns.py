"""The patterns by which a user names pages, and the choice of links that follows from them.

They are those of `x-urls`, `x-skip-urls`, `--follow` and `--skip`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

from collector import urls
from collector.errors import UsageError
from collector.urls.link_kinds import PageLinks

EVERY_LINK = "*"


class UrlPatterns:
    """A list of patterns. One that starts with `/` matches the path and query, any other the whole URL."""

    def __init__(self, stated: str | Iterable[str]) -> None:
        # Only `*` is a wildcard, because `?` and `[` are ordinary in a URL.
        self._globs = {
            pattern: _decoded(pattern).replace("[", "[[]").replace("?", "[?]")
            for pattern in _as_tuple(stated)
        }

    def __bool__(self) -> bool:
        return bool(self._globs)

    def matching(self, url: str) -> list[str]:
        """Return the patterns that match a URL, as the user wrote them."""
        if not self._globs:
            return []
        parts = urlsplit(url)
        whole, target = _decoded(url), _decoded(f"{parts.path}?{parts.query}" if parts.query else parts.path)
        return [
            pattern
            for pattern, glob in self._globs.items()
            if fnmatchcase(target if glob.startswith("/") else whole, glob)
        ]


class LinkChoice:
    """Decides which links a job follows.

    Patterns see an address without its route or session id, so that every form of it gets one answer.
    """

    def __init__(self, follow: Iterable[str], skip: Iterable[str]) -> None:
        self._follow, self._skip = UrlPatterns(follow), UrlPatterns(skip)

    def skipped_by(self, url: str) -> str | None:
        """Return the first `--skip` pattern that names a URL, if any does."""
        return next(iter(self._skip.matching(_bare(url))), None) if self._skip else None

    def is_unasked(self, url: str) -> bool:
        """Tell whether there are `--follow` patterns, and none of them names a URL."""
        return bool(self._follow) and not self._follow.matching(_bare(url))

    def left_out(self, links: Sequence[str], page: PageLinks | None = None) -> dict[str, str]:
        """Return the links that are not followed, with their reasons. With no page, they are a sitemap's."""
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


def is_url_pattern(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("/", "*", "http"))


def checked_patterns(option: str, stated: str | Iterable[str] | None) -> tuple[str, ...]:
    """Return an option's patterns, or raise UsageError if one is not a pattern."""
    patterns = _as_tuple(() if stated is None else stated)
    for pattern in patterns:
        if not (is_url_pattern(pattern) and pattern.isprintable()):
            raise UsageError(
                f"{option} takes a pattern that starts with /, * or http, such as '/news/*', not {pattern!r}"
            )
    return patterns


def _decoded(text: str) -> str:
    """Undo the escapes. Bytes that are not UTF-8 stay distinct, since some sites' paths are made of them."""
    return unquote(text, errors="surrogateescape")


def _as_tuple(stated: str | Iterable[str]) -> tuple[str, ...]:
    return (stated,) if isinstance(stated, str) else tuple(stated)
