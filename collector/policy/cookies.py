"""The cookies that one chain of redirects has set. They go to its later hops, and no further."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collector import urls
from collector.policy.pace import http_date
from collector.values import Head

MOST_COOKIE_CHARACTERS = 8000  # in all: servers refuse a longer header

_SENDABLE = re.compile(r"[ -~\x80-\xff]{1,4096}")
_SECONDS = re.compile(r"-?[0-9]{1,20}")


class Hop(NamedTuple):
    """One redirect of a chain: its URL, the head of its response, and when it was asked for."""

    url: str
    head: Head
    at: float


def cookie_header(hops: Iterable[Hop], url: str) -> str:
    """Return the Cookie header that these redirects have earned for a URL.

    It follows RFC 6265, but a cookie that was alive when it was set lasts for the whole chain.
    """
    to, jar = urls.split(url), dict[tuple[str, str, str], str]()
    for hop in hops:
        source = urls.split(hop.url)
        for line in hop.head.all("set-cookie"):
            pair, *rest = line.split(";")
            name, equals, value = (part.strip(" \t") for part in pair.partition("="))
            said = {
                key.strip().lower(): text.strip() for key, _, text in (each.partition("=") for each in rest)
            }
            domain, path = said.get("domain", "").lower().lstrip("."), said.get("path", "")
            if not path.startswith("/"):
                path = source.target.partition("?")[0].rpartition("/")[0] or "/"
            is_for_host = to.host == source.host and domain in ("", to.host)
            is_for_domain = _is_within(source.host, domain) and _is_within(to.host, domain)
            if not (name and equals and (is_for_host or is_for_domain) and _is_under(to.target, path)):
                continue
            key, cookie = (path, domain or source.host, name), f"{name}={value}"
            if _has_expired(said, hop.at) or ("secure" in said and to.scheme != "https"):
                jar.pop(key, None)
            elif _SENDABLE.fullmatch(cookie):
                jar[key] = cookie
    header = "; ".join(jar[key] for key in sorted(jar, key=lambda key: -len(key[0])))
    return header if len(header) <= MOST_COOKIE_CHARACTERS else ""


def is_redirect_loop(hops: Sequence[Hop], url: str) -> bool:
    """Tell whether these redirects have been at a URL before, and set no new cookie for it since."""
    before = {cookie_header(hops[:n], url) for n, hop in enumerate(hops) if hop.url == url}
    return bool(before) and cookie_header(hops, url) in before


def _is_within(host: str, domain: str) -> bool:
    is_name = "." in domain and not domain[-1].isdigit()
    return is_name and f".{host}".endswith(f".{domain}")


def _is_under(target: str, path: str) -> bool:
    return f"{target.partition('?')[0]}/".startswith(path if path.endswith("/") else f"{path}/")


def _has_expired(said: dict[str, str], now: float) -> bool:
    if _SECONDS.fullmatch(said.get("max-age", "")):
        return int(said["max-age"]) <= 0
    expires = http_date(said.get("expires", ""))
    return expires is not None and expires <= now
