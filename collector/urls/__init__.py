"""Parsing URLs into one canonical form, so that the URL that is checked is the URL that is sent."""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_plus, urlencode

import ada_url

from collector.errors import InvalidURL

MAX_LENGTH = 8000  # the least that RFC 9110 asks servers to accept
MAX_HOST_LENGTH = 253  # the most that DNS can carry

_UNRESERVED = frozenset(string.ascii_letters + string.digits + "-._~")
_ESCAPE = re.compile("%[0-9A-Fa-f]{2}")
_CANONICAL = re.compile(r"((https?)://(\[[^\]]+\]|[^/:]+)(?::(\d+))?)(/[^#]*)")
# Most links are written as they are sent: with no character to escape, and no `.` or `..` as a segment.
_AS_SENT = r"(?:[\w.~!$&()*+,;=:@?-]++|/(?!\.)|%(?!2[eE]))*"
_PLAIN = re.compile(rf"(https?://[\w.:-]++(?=/))?(?!\.|//)({_AS_SENT})(?:#(?![/!])[\w./-]*+)?", re.ASCII)
_ROOTED = re.compile("/|https?://")
_PLAIN_LENGTH = MAX_LENGTH // 2
_CREDENTIALS = re.compile(r"^(https?://)[^/]*@")
_PLACEHOLDER = re.compile(r"\[(?:API_KEY|EMAIL|PERSON)\]")

# Web frameworks keep these names for session ids.
_SESSION_NAME = "jsessionid|phpsessid|aspsessionid|cftoken|oscsid|zenid"
_CERTAIN_SESSION = re.compile(rf"(?:{_SESSION_NAME})(?:=.*)?", re.IGNORECASE)
_CERTAIN_SESSION_IN_PATH = re.compile(rf";(?:{_SESSION_NAME})=[^/?;#]*|/\(S\(\w{{24}}\)\)", re.IGNORECASE)
# These may also name a conference's session, a story or a search, so the value must look random.
_LIKELY = (
    r"(?:sess(?:ion)?_?id|sid)=[^/?;#]{0,200}?(?:[a-z0-9]{16}|[0-9a-f]{4}-[0-9a-f]{12})[^/?;#]*+"
    r"|(?:s|session)=[0-9a-f]{32}"
)
_LIKELY_SESSION = re.compile(_LIKELY, re.IGNORECASE)
_LIKELY_SESSION_IN_PATH = re.compile(f";(?:{_LIKELY})", re.IGNORECASE)
_ONCE_LEFT_OUT = re.compile(r"(?:cfid|sess(?:ion_?)?id(?!=\d{1,8}$))(?:=.*)?", re.IGNORECASE)
_ONCE_LEFT_OUT_OF_PATH = re.compile(r";(?:sessionid|sid)=[^/?;#]*", re.IGNORECASE)


class UrlParts(NamedTuple):
    """The parts of a canonical URL."""

    origin: str
    scheme: str
    host: str  # IPv6 addresses keep their brackets
    port: int
    target: str  # path and query


def canonical(url: str, *, keep_route: bool = False) -> str:
    """Return the URL as a browser would send it, with no credentials and no fragment.

    `keep_route` keeps a fragment such as `#/inbox`, by which a single-page app names its pages.
    """
    plain = _PLAIN.fullmatch(url) if len(url) < _PLAIN_LENGTH else None
    if plain and plain[1] and _is_canonical(plain[1]):
        return url[: plain.end(2)]
    return _parsed(url, keep_route)


@lru_cache(maxsize=20_000)
def _is_canonical(origin: str) -> bool:
    try:
        return _parsed(origin, False) == f"{origin}/"
    except InvalidURL:
        return False


def _parsed(url: str, keep_route: bool) -> str:
    try:
        parsed = ada_url.normalize_url(url)
    except ValueError:
        raise InvalidURL("not a valid URL") from None
    if not parsed.startswith(("http://", "https://")):
        raise InvalidURL("only http and https URLs can be fetched")
    if len(parsed) > MAX_LENGTH:
        raise InvalidURL(f"the URL is longer than {MAX_LENGTH} characters")
    address, _, fragment = _CREDENTIALS.sub(r"\1", parsed).partition("#")
    if len(address) > MAX_HOST_LENGTH and len(split(address).host) > MAX_HOST_LENGTH:
        raise InvalidURL(f"the host's name is longer than {MAX_HOST_LENGTH} characters")
    return f"{address}#{fragment}" if keep_route and fragment.startswith(("/", "!")) else address


def resolve(base: str, reference: str, *, keep_route: bool = False) -> str | None:
    """Return the canonical URL that a link on `base` leads to, or None if it cannot be fetched."""
    return resolve_each(base, [reference], keep_route=keep_route)[0]


def resolve_each(base: str, references: Iterable[str], *, keep_route: bool = False) -> list[str | None]:
    """Resolve many links on one page. Plain ones are joined by hand, since the parser is slower."""
    origin, folder, page = _places(base)
    resolved: list[str | None] = []
    for reference in references:
        plain = _PLAIN.fullmatch(reference) if page and len(reference) < _PLAIN_LENGTH else None
        site, path = plain.groups() if plain else (None, ":")
        if site and _is_canonical(site):
            resolved.append(site + path)
        elif not site and path[:1] == "/":
            resolved.append(origin + path)
        elif not site and ":" not in path and path[:1] != "?":
            resolved.append(folder + path if path else page)
        elif len(reference) > MAX_LENGTH:
            resolved.append(None)
        else:
            # Where the page's own path plays no part, all pages of a site can share a cache entry.
            is_rooted = page and _ROOTED.match(reference)
            resolved.append(_joined(origin if is_rooted else base, reference, keep_route))
    return resolved


@lru_cache(maxsize=64)
def _places(base: str) -> tuple[str, str, str]:
    """Return a URL's origin, folder and page, or empty strings if it is not short and valid."""
    try:
        page = canonical(base)
    except InvalidURL:
        return "", "", ""
    folder = page[: page.partition("?")[0].rindex("/") + 1]
    return (origin_of(page), folder, page) if len(base) + len(page) < _PLAIN_LENGTH else ("", "", "")


@lru_cache(maxsize=20_000)
def _joined(base: str, reference: str, keep_route: bool) -> str | None:
    try:
        return canonical(ada_url.join_url(base, reference), keep_route=keep_route)
    except (ValueError, InvalidURL):
        return None


@lru_cache(maxsize=4096)
def split(url: str) -> UrlParts:
    """Take a canonical URL apart."""
    found = _CANONICAL.match(url)
    if found is None:
        raise InvalidURL(f"not a canonical URL: {url}")
    origin, scheme, host, port, target = found.groups()
    # A final dot names the same host, and must not slip past a scope entry or a host's pace.
    return UrlParts(origin, scheme, host.removesuffix("."), int(port or (80, 443)[scheme == "https"]), target)


def with_parameters(url: str, values: Mapping[str, str]) -> str:
    """Return a URL with these parameters set, and its others as they were written."""
    address, _, query = url.partition("?")
    kept = [pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in values]
    return canonical(f"{address}?{'&'.join([*kept, urlencode(values, safe='$', errors='replace')])}")


def origin_of(url: str) -> str:
    """Return `split(url).origin`, more quickly for a URL that is seen only once."""
    return url[: url.index("/", len("https://"))]


def comparable(url: str) -> str:
    """Even out the escapes that RFC 3986 calls equivalent. For comparing only, never for sending."""
    return _ESCAPE.sub(_even_escape, url) if "%" in url else url


def _even_escape(found: re.Match[str]) -> str:
    character = chr(int(found[0][1:], 16))
    return character if character in _UNRESERVED else found[0].upper()


def without_certain_session(url: str, ignored: frozenset[str] = frozenset()) -> str:
    """Return the URL without what can only be a session id, and without the `ignored` parameters."""
    if "=" not in url and "(" not in url:
        return url
    if "cftoken=" in url.lower():  # ColdFusion's session has two parts, and `cfid` alone may be anything
        ignored |= {"cfid"}
    return _without_parameters(_CERTAIN_SESSION_IN_PATH.sub("", url), _CERTAIN_SESSION, ignored)


def without_session(url: str) -> str:
    """Return the URL as it may be shown: without anything that looks like a session id.

    It can give two pages one address, so tell pages apart by `pages.page_name`.
    """
    url = without_certain_session(url)
    return _without_parameters(_LIKELY_SESSION_IN_PATH.sub("", url), _LIKELY_SESSION) if "=" in url else url


def _without_parameters(url: str, unwanted: re.Pattern[str], names: frozenset[str] = frozenset()) -> str:
    address, mark, route = url.partition("#")
    path, _, query = address.partition("?")
    kept = [
        pair
        for pair in query.split("&")
        if pair and not unwanted.fullmatch(pair) and pair.partition("=")[0].lower() not in names
    ]
    return f"{path}{'?' if kept else ''}{'&'.join(kept)}{mark}{route}"


def as_once_sent(url: str) -> str:
    """Return the URL that the gate sent and logged for a link, before edition 3 of its rules.

    It then left out every parameter with a name like a session id's, and the audit must know those requests.
    """
    bare = without_session(_ONCE_LEFT_OUT_OF_PATH.sub("", url))
    bare = _without_parameters(bare, _ONCE_LEFT_OUT) if "=" in bare else bare
    return bare if bare.count("=") + bare.count("(") < url.count("=") + url.count("(") else url


def is_masked(url: str) -> bool:
    """Tell whether a key, an email address or a withdrawn name has been taken out of a URL."""
    return "[" in url and _PLACEHOLDER.search(url) is not None


def stands_for(logged: str, url: str) -> bool:
    """Tell whether `logged` is the URL, perhaps with some parts masked or its session id left out."""
    first, *pieces = _PLACEHOLDER.split(logged)
    for form in (url, as_once_sent(url)):
        rest = form.removeprefix(first) if form.startswith(first) else None
        for piece in pieces[:-1]:
            rest = rest.partition(piece)[2] if rest and piece else rest
        if form == logged or (pieces and rest and rest.endswith(pieces[-1])):
            return True
    return False
