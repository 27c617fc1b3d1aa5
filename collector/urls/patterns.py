"""The patterns by which a user names pages: `x-urls`, `x-skip-urls`, `--follow` and `--skip`."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

from collector.errors import UsageError


class UrlPatterns:
    """One that starts with `/` is matched against the path and query, any other against the whole URL."""

    def __init__(self, stated: str | Iterable[str]) -> None:
        # Only `*` is a wildcard, because `?` and `[` are ordinary in a URL.
        self._globs = {
            pattern: _decoded(pattern).replace("[", "[[]").replace("?", "[?]")
            for pattern in _as_tuple(stated)
        }

    def __bool__(self) -> bool:
        return bool(self._globs)

    def matching(self, url: str) -> list[str]:
        if not self._globs:
            return []
        parts = urlsplit(url)
        whole, target = _decoded(url), _decoded(f"{parts.path}?{parts.query}" if parts.query else parts.path)
        return [
            pattern
            for pattern, glob in self._globs.items()
            if fnmatchcase(target if glob.startswith("/") else whole, glob)
        ]


def is_url_pattern(value: object) -> bool:
    return isinstance(value, str) and value.startswith(("/", "*", "http"))


def checked_patterns(option: str, stated: str | Iterable[str] | None) -> tuple[str, ...]:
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
