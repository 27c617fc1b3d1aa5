"""What a survey reports of one site."""

from __future__ import annotations

from dataclasses import dataclass, field

from collector.page.offers import Api
from collector.values import Signal


@dataclass(frozen=True)
class RobotsSummary:
    """What a site's robots.txt says of the page that was named, to us and to AI crawlers."""

    state: str  # found, absent or unreachable; or unread, if our own policy kept us from asking
    allowed: bool = False  # whether it lets us have the page that was named
    rule: str | None = None
    delay_seconds: float = 0  # the site's or the policy's, whichever is longer
    ai_crawlers: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class SitemapSize:
    """How many pages a sitemap lists."""

    url: str
    pages: int | None = None  # None if it was not read
    estimated: bool = False  # from some of the sitemaps that it lists
    seconds: float | None = None  # the least that a crawl of them takes


@dataclass(frozen=True)
class TermsPage:
    """A page of terms, with its clauses about collecting."""

    url: str
    read_at: str | None = None
    request: str | None = None  # its capture in the archive
    clauses: tuple[str, ...] = ()
    unread: str | None = None  # why


@dataclass(frozen=True)
class Survey:
    """All that a survey found out about one site."""

    site: str
    job: str
    robots: RobotsSummary
    signals: tuple[Signal, ...] = ()
    restricted: tuple[str, ...] = ()  # the names of those that forbid the policy's purpose
    licence: str | None = None
    sitemaps: tuple[SitemapSize, ...] = ()
    feeds: tuple[str, ...] = ()
    apis: tuple[Api, ...] = ()
    terms: tuple[TermsPage, ...] = ()
    unread: tuple[str, ...] = ()  # each URL that could not be read, with why
    page_read: bool = True  # if not, nothing is known of what it links to
    complete: bool = True  # a refusal is a finding, and a failure is not
    seeds: tuple[str, ...] = ()  # suggested for collecting it. There are none if the site is closed to us.
    depth: int = 0  # suggested with them
    command: tuple[str, ...] = ()  # that suggestion, as the words after `collector`
