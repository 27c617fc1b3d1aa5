"""The one answer to "which URLs are one page?".

`page_name` is that answer, for the crawl, refreshes, exports and withdrawals alike. It merges only what
is certain to be one page, because a wrong merge loses a page unseen. The rest of this module builds on it,
for callers that do better to match too much:

- `possible_names`, for what forbids a page: a refusal, a withdrawal or a scope entry;
- `loose_name`, for an address that a person typed;
- `Lookalike`, for a URL that a model chose, which might be a way round a refusal.

No name is ever sent. A request goes to the URL as it was linked.
"""

from __future__ import annotations

import posixpath
import re
import unicodedata
from typing import NamedTuple
from urllib.parse import quote, unquote

from collector import urls

_ANCHOR_OR_EMPTY_ROUTE = re.compile(r"#!?/?(?:#.*)?$|(#[^#]*+)#.*")  # `#/`, or `#/guide#install`
_OFTEN_MISTYPED = re.compile(r"^https?://(?:www\.)?|/(?=\?|$)")
_OTHER_EDITION = re.compile(r"^(?:(?:www|m|mobile|amp|print|cache|mirror)\d?\.)+")
_VIEW_ENDING = re.compile(r"(?:[/.](?:amp|print|index|html?|php|md|txt)){0,3}[/. \x00-\x1f]{0,20}\Z")
_UNESCAPED_IN_PATH = "/:@!$&'()*+,="
_PATH_PARAMETERS = re.compile(r";[^/]*")


def page_name(url: str, ignored: frozenset[str] = frozenset()) -> str:
    """Return the name that every spelling of one page shares. `url` may also be a path and query alone.

    Spellings differ in their escapes, their anchor, the order of their parameters, an unmistakable session
    id, or the parameters in `ignored`, which is a policy's `ignored_parameters`.
    """
    name = urls.without_certain_session(urls.comparable(url), ignored)
    if "#" in name:
        name = _ANCHOR_OR_EMPTY_ROUTE.sub(r"\1", name)
    if "&" not in name:
        return name
    address, mark, route = name.partition("#")
    path, question, query = address.partition("?")
    pairs = sorted(set(query.split("&")))
    return f"{path}{question}{'&'.join(pairs)}{mark}{route}"


def possible_names(url: str, ignored: frozenset[str] = frozenset()) -> list[str]:
    """Return every name under which this URL's page may be known, the most literal first.

    Another job may ignore other parameters, and people know a page as it is shown, which is without
    anything that looks like a session id.
    """
    spelling = urls.comparable(url)
    if not any(sign in spelling for sign in "?=(#"):  # most URLs have one name, and every request asks
        return [spelling]
    shown = urls.without_session(spelling)
    names = (page_name(form, left_out) for left_out in (frozenset[str](), ignored) for form in (url, shown))
    return list(dict.fromkeys((spelling, *names)))


def loose_name(url: str) -> str:
    """Return the page's name without what people type either way: the scheme, `www.` and the last slash."""
    return _OFTEN_MISTYPED.sub("", page_name(url))


class Lookalike(NamedTuple):
    """What a page shares with its likely copies, such as its mobile edition or its print view."""

    site: str  # the host, without a prefix such as `m.`
    spelling: str  # the path with its ending, such as /print
    path: str
    parameters: frozenset[str]

    @classmethod
    def of(cls, url: str) -> Lookalike:
        parts = urls.split(page_name(url))
        path, _, query = parts.target.partition("?")
        spelling = _plain_path(path).lower()
        bare = _VIEW_ENDING.sub("", spelling, count=1).removeprefix("/amp/").lstrip("/")
        parameters = frozenset(filter(None, spelled_out(query).lower().split("&")))
        return cls(_OTHER_EDITION.sub("", parts.host), spelling, bare, parameters)


def spelled_out(text: str) -> str:
    """Return part of a URL without its escapes, however many times it was escaped."""
    while (plain := unquote(text)) != text:
        text = plain
    return unicodedata.normalize("NFKC", text)


def plain_spelling(url: str) -> str:
    """Return the URL as a lenient server reads it. To nginx, `//staff` and `/a/..%2Fstaff` are `/staff`."""
    parts = urls.split(url)
    path, mark, query = parts.target.partition("?")
    plain = _plain_path(path)
    if plain == unquote(path) and "%2f" not in path.lower():
        return url
    return f"{parts.origin}{quote(plain, _UNESCAPED_IN_PATH)}{mark}{query}"


def _plain_path(path: str) -> str:
    path = _PATH_PARAMETERS.sub("", spelled_out(path).replace("\\", "/"))
    plain = posixpath.normpath("/" + path.lstrip("/"))
    return plain + "/" * (path.endswith("/") and plain != "/")
