"""Where a job may go: public addresses or the private ones that its policy names, and listed sites.

An entry is `host[:port][/path]`, and covers its subdomains too. A path is a prefix unless it ends in `$`,
as in robots.txt. Then it is that one page, with or without `www.`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import NamedTuple

from collector import urls
from collector.policy.patterns import PatternTable
from collector.urls.pages import page_name, possible_names

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = IPv4Network("192.0.0.0/24")  # older Pythons call most of it global

EXACT = "$"
ANY = "*"


@lru_cache(maxsize=4096)
def is_permitted(address: str, private_networks: tuple[IPv4Network | IPv6Network, ...]) -> bool:
    """Tell whether an IP address is public, or lies in one of the policy's private networks."""
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        ip = _carried(ip) or ip
    return any(ip in network for network in private_networks) or _is_public(ip)


def _carried(ip: IPv6Address) -> IPv4Address | None:
    """Return the IPv4 address that an IPv6 one would really reach, if any."""
    return IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour


def _is_public(ip: IPv4Address | IPv6Address) -> bool:
    if isinstance(ip, IPv6Address):
        return ip.is_global and ip in _GLOBAL_UNICAST
    return ip.is_global and not ip.is_multicast and ip not in _PROTOCOL_ASSIGNMENTS


class _Entry(NamedTuple):
    port: int | None
    target: str  # the path and query, or their start
    text: str


class SiteList:
    """Entries that name sites, folders or single pages. An entry covers every spelling of a page."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._prefixes: dict[str, list[_Entry]] = {}  # by host
        self._pages: dict[tuple[str, str], list[_Entry]] = {}  # by site, and the path of the page's name
        self.extend(entries)

    def extend(self, entries: Iterable[str]) -> None:
        for text in entries:
            authority, slash, path = text.partition("/")
            host, _, port = authority.rpartition(":")
            if not (host and port.isdigit()):
                host, port = authority, ""
            host, target = host.removesuffix("."), urls.comparable(slash + path)
            entry = _Entry(int(port) if port else None, target.removesuffix(EXACT), text)
            if target.endswith(EXACT):
                self._pages.setdefault(_page_key(host, entry.target), []).append(entry)
            else:
                self._prefixes.setdefault(host, []).append(entry)

    def __bool__(self) -> bool:
        return bool(self._prefixes or self._pages)

    def covering(
        self, url: str, ignored: frozenset[str] = frozenset(), *, as_spelled: bool = False
    ) -> str | None:
        """Return an entry that covers a canonical URL's page, if any does.

        `ignored` are a policy's ignored parameters. With `as_spelled` only this very spelling counts,
        which is how the gate read entries before edition 3 of its rules.
        """
        if not self:
            return None
        parts = urls.split(url)
        names = [urls.comparable(parts.target)] if as_spelled else possible_names(parts.target, ignored)
        for name in names if self._pages else ():
            for port, target, text in self._pages.get(_page_key(parts.host, name), ()):
                is_same = name == target or (not as_spelled and name == _entry_name(target, ignored))
                if is_same and port in (None, parts.port):
                    return text
        host, starts_with = parts.host, str.startswith if as_spelled else _starts_with
        while host:
            for port, prefix, text in self._prefixes.get(host, ()):
                if port in (None, parts.port) and any(starts_with(name, prefix) for name in names):
                    return text
            host = host.partition(".")[2]
        return None


_entry_name = lru_cache(maxsize=50_000)(page_name)  # many entries may share a path, such as /index.php


def _page_key(host: str, target: str) -> tuple[str, str]:
    return host.removeprefix("www."), page_name(target).partition("?")[0]


def _starts_with(target: str, prefix: str) -> bool:
    """Tell whether a path and query start with a prefix, in some order of the parameters."""
    if target.startswith(prefix):
        return True
    path, question, query = prefix.partition("?")
    if not (question and target.startswith(f"{path}?")):
        return False
    parameters = target.partition("?")[2].split("&")
    *whole, begun = query.split("&")
    return set(whole) <= set(parameters) and any(each.startswith(begun) for each in parameters)


class ScopeList:
    """A policy's scope entries, in which `*` stands for any host, or for any characters of a path.

    A `SiteList` has no wildcards, since in a withdrawal `*` is only a character of some page's address.
    `ignored` are the policy's ignored parameters.
    """

    def __init__(self, entries: Sequence[str], ignored: frozenset[str] = frozenset()) -> None:
        self._ignored = ignored
        self._plain = SiteList(entry for entry in entries if ANY not in entry)
        self._wild = [_wild_entry(entry) for entry in entries if ANY in entry]
        self._has_entries = bool(entries)

    def __bool__(self) -> bool:
        return self._has_entries

    def covering(self, url: str, *, as_spelled: bool = False) -> str | None:
        """Return an entry that covers a canonical URL's page, as `SiteList.covering` does."""
        for site, path in self._wild:
            if site is None or site.covering(url):
                for name in [url] if as_spelled else possible_names(url, self._ignored):
                    if entries := path.best(name):
                        return entries[0]
        return self._plain.covering(url, self._ignored, as_spelled=as_spelled)


def _wild_entry(entry: str) -> tuple[SiteList | None, PatternTable[str]]:
    authority, slash, path = entry.partition("/")
    return None if authority == ANY else SiteList([authority]), PatternTable([(slash + path, 0, entry)])
