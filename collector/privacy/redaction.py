"""Take cookies, session ids, keys, email addresses in URLs and local paths out of what is handed on.

Worker processes load this module, so its imports stay light.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TypeVar

import msgspec

from collector.privacy.masking import mask
from collector.privacy.urls import shown_url
from collector.text import without_path
from collector.values import Headers, Json

T = TypeVar("T")

_WORD = re.compile(r"[^\s\"<>]+")
_WORD_IN_MARKUP = re.compile(r"[^\s\"'<>]+")
_SEPARATORS = str.maketrans("", "", "?&")
_AMPERSAND = re.compile(r"&amp;|&#0?38;|\\u0026")
_PRIVATE_HEADER = re.compile(r"cookie|session|token|[cx]srf|authorization|authentication-info|api-?key")
_SHORTEST_SECRET = 8  # a shorter cookie, such as `en` or `1`, is in any page by chance
_TYPED = frozenset({"goal", "reason"})  # by a person or a model, who may name someone
_DECLARED = frozenset({"policy", "policies", "schema"})  # written to be published, and known by their hashes
_OF_PAGE = frozenset({"data", "value", "evidence"})  # their keys are a schema's, and could be any of these


def shown_link(link: str) -> str:
    """Apply `shown_url` to a link, absolute or not. One with nothing private stays exactly as it is."""
    shown = shown_url(link)
    return link if shown.translate(_SEPARATORS) == link.translate(_SEPARATORS) else shown


def shown_text(text: str) -> str:
    """Return a text without keys, and with each URL in it as it may be shown."""
    return mask(_with_shown_links(text), personal=False)


def shown(value: T) -> T:
    """Redact an event, or anything else that msgspec can encode.

    It is the same object if nothing was taken out.
    """
    plain = msgspec.to_builtins(value)
    redacted = _shown(plain, "")
    return value if redacted == plain else msgspec.convert(redacted, type(value))


def link_replacements(text: str) -> list[tuple[int, int, str]]:
    """Return where the private links in a text start and end, and how each may be shown."""
    words = (word for word in _WORD.finditer(text) if _may_be_private(word[0]))
    return [(*word.span(), link) for word in words if (link := shown_link(word[0])) != word[0]]


def is_private_header(name: str) -> bool:
    return _PRIVATE_HEADER.search(name) is not None


def holds_secret(body: bytes, headers: Headers) -> bool:
    """Return whether a body has a key, a private link, or the value of a cookie among these headers."""
    text = _AMPERSAND.sub("&", body.decode(errors="replace").replace("\0", ""))  # UTF-16, too
    links = filter(_may_be_private, set(_WORD_IN_MARKUP.findall(text)))
    return (
        any(len(value) >= _SHORTEST_SECRET and value in text for value in _cookie_values(headers))
        or any(shown_link(link) != link for link in links)
        or mask(text, personal=False) != text
    )


def _cookie_values(headers: Headers) -> Iterator[str]:
    for name, value in headers:
        if name in ("cookie", "set-cookie"):
            pairs = value.split(";")[: 1 if name == "set-cookie" else None]
            yield from (pair.partition("=")[2].strip(' "') for pair in pairs)


def _shown(value: Json, name: str) -> Json:
    if isinstance(value, dict):
        if name in _DECLARED:
            return value
        return {key: _shown(part, name if name in _OF_PAGE else key) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_shown(part, name) for part in value)
    if not isinstance(value, str):
        return value
    if name == "model":
        return without_path(value)
    if name == "entry" and value.endswith("$"):  # a withdrawal of one page
        return _with_shown_links(value.removesuffix("$")) + "$"
    if name in _TYPED:
        return mask(_with_shown_links(value))
    return shown_text(value) if name == "detail" else _with_shown_links(value)


def _with_shown_links(text: str) -> str:
    if "/" not in text and "=" not in text:
        return text
    return _WORD.sub(lambda word: shown_link(word[0]) if _may_be_private(word[0]) else word[0], text)


def _may_be_private(word: str) -> bool:
    """Return whether a word looks like a URL. An email address by itself is the page's text."""
    return "/" in word or ("=" in word and ("?" in word or ";" in word))
