"""Web archives as a source: the built-in ones, what they publish for programs, and what an answer means."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from collector import urls
from collector.errors import UsageError
from collector.policy.outcomes import Judged, judge_answer, refusal_names
from collector.policy.refusals import find_refusal
from collector.policy.rule_files import url_of
from collector.values import Archive, Head, Outcome, Refusal, Role

if TYPE_CHECKING:
    from collector.policy.declared import Policy

BUILT_IN = {
    # Each of Common Crawl's crawls has an index of its own, and this file lists them.
    "commoncrawl": Archive(
        "commoncrawl",
        "commoncrawl",
        "https://index.commoncrawl.org/collinfo.json",
        "https://data.commoncrawl.org/",
    ),
    "wayback": Archive(
        "wayback", "wayback", "https://web.archive.org/cdx/search/cdx", "https://web.archive.org/web/"
    ),
}
CRAWL = re.compile(r"CC-MAIN-\d{4}(?:-\d{2}|-\d{4})?")
EXCLUDED = re.compile(r"(?:Administrative|Robot)AccessControlException")  # the Wayback Machine's final no
_CRAWL_LIST = "collinfo.json"


class Published(NamedTuple):
    """Addresses that an archive offers to programs, and the pace that it asks of them."""

    addresses: re.Pattern[str]
    owner: str
    delay: float
    pause: float = 0  # after a 429 that names no time
    limits_with_403: bool = False

    @property
    def why(self) -> str:
        return f"{self.owner} publishes this address for programs, so robots.txt is not asked"


PUBLISHED = (
    Published(
        re.compile(rf"https://index\.commoncrawl\.org/(?:collinfo\.json$|{CRAWL.pattern}-index\?)"),
        "Common Crawl",
        1.0,
    ),
    Published(re.compile(r"https://data\.commoncrawl\.org/crawl-data/"), "Common Crawl", 0.55, 0, True),
    # The Archive asks for four fifths of its limits, which are 30 look-ups and 600 captures a minute.
    Published(re.compile(r"https://web\.archive\.org/cdx/search/cdx\?"), "The Internet Archive", 2.5, 60),
    Published(re.compile(r"https://web\.archive\.org/web/\d{14}id_/"), "The Internet Archive", 0.125, 60),
)


def published(url: str, role: Role) -> Published | None:
    """Return the terms on which a built-in archive offers this address, if the request is for an archive."""
    if role is not Role.ARCHIVE:
        return None
    return next((each for each in PUBLISHED if each.addresses.match(url)), None)


def find_archive(name: str, policy: Policy, until: str | None) -> Archive:
    """Return the archive that `--from` names: one of the policy's, or a built-in one."""
    if declared := policy.archives.get(name):
        return Archive(name, declared.dialect, declared.index, declared.data.removesuffix("/") + "/", until)
    known, colon, crawl = name.partition(":")
    if known.lower() == "commoncrawl" and CRAWL.fullmatch(crawl.upper()):
        return of_crawl(replace(BUILT_IN["commoncrawl"], until=until), crawl.upper())
    if known.lower() in BUILT_IN and not colon:
        return replace(BUILT_IN[known.lower()], until=until)
    names = ", ".join((*policy.archives, *BUILT_IN, "commoncrawl:CC-MAIN-YYYY-WW"))
    raise UsageError(
        f"there is no archive {name!r}: choose from {names}, or add one to the policy's archives"
    )


def lists_crawls(archive: Archive) -> bool:
    """Tell whether the archive's crawl is yet to be chosen from a list."""
    return archive.index.endswith(f"/{_CRAWL_LIST}")


def of_crawl(archive: Archive, crawl: str) -> Archive:
    """Return an archive that lists its crawls, narrowed to one of them."""
    return replace(archive, index=f"{archive.index.removesuffix(_CRAWL_LIST)}{crawl}-index")


def crawl_in(*addresses: str) -> str | None:
    """Return the crawl that the address of an index or a WARC file names."""
    for address in addresses:
        if found := CRAWL.search(address):
            return found[0]
        if found := re.search(r"/([\w.-]+)-index$", address):
            return found[1]
    return None


def is_address_of(archive: Archive, url: str) -> bool:
    """Tell whether a URL is a look-up in the archive's index, or lies among its data."""
    return url.partition("?")[0] == archive.index or url.startswith(archive.data)


def judge_archive_answer(url: str, head: Head, *, is_ranged: bool) -> tuple[Judged, Refusal | None]:
    """Return what an archive's answer means for the request, and the refusal if it is one."""
    if EXCLUDED.search(head.get("x-archive-wayback-runtime-error") or ""):
        return Judged(Outcome.REFUSED, "ban"), Refusal("ban")
    # The status of a replayed capture is the site's, and the archive has done what it was asked.
    if head.get("memento-datetime") or (is_ranged and head.status == 206):
        return Judged(Outcome.FETCHED), None
    terms = published(url, Role.ARCHIVE)
    if head.status == 403 and (head.get("retry-after") or (terms and terms.limits_with_403)):
        return Judged(Outcome.THROTTLED, "rate-limited"), None
    refusal = find_refusal(head, b"")
    return judge_answer(url, head, refusal), refusal


def spellings(url: str) -> list[str]:
    """Return a URL with either scheme, with and without `www.`. To an index, those are one page."""
    bare = url.partition("://")[2].removeprefix("www.")
    hosts = ("",) if bare.startswith("[") else ("", "www.")
    return list(dict.fromkeys((url, *(f"{s}://{www}{bare}" for s in ("https", "http") for www in hosts))))


def names_that_bar(policy: Policy, url: str) -> set[str]:
    """Return every name under which a refusal rules out a page's capture: its own, and its site's."""
    return refusal_names(policy, [*spellings(url), *spellings(url_of(Role.ROBOTS, urls.split(url).origin))])
