"""What a job's archives gave: how many pages, from when, and what those lack that no command can mend."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from collector import urls
from collector.ledger.events import Imported
from collector.policy.reasons import TRUNCATED
from collector.urls.traps import MOST_REDIRECTS
from collector.values import SERVED, Role
from collector.workspace.captures import seen_at
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.rules import has_rules, rule_file


class ArchivedPeriod(NamedTuple):
    """The times between which one archive, in one crawl, captured a job's pages."""

    archive: str
    crawl: str | None
    first: float
    last: float

    def __str__(self) -> str:
        first, last = (datetime.fromtimestamp(at, UTC).date() for at in (self.first, self.last))
        crawl = f", crawl {self.crawl}," if self.crawl else ","
        return f"the archive {self.archive}{crawl} which captured them from {first} to {last}"


@dataclass(frozen=True)
class ArchivedPages:
    """Counts of the captures of pages that a job took from archives."""

    whole: int = 0
    truncated: int = 0  # by the crawler that made them. They give no record.
    without_robots: int = 0  # of the whole ones: the job has no robots.txt of their site that can be read
    periods: tuple[ArchivedPeriod, ...] = ()  # if the job asked an archive's host


def archived_pages(ledger: Snapshot, job: Job) -> ArchivedPages:
    """Count what a job has imported. For a crawl all is zero."""
    pages, with_robots, truncated = Counter[str](), set[str](), 0
    times: dict[tuple[str, str | None], tuple[float, float]] = {}
    moves: dict[str, str] = {}  # from a robots.txt to where it redirects
    for each in ledger.stream(Imported, job.id):
        if each.role is Role.ROBOTS and each.location:
            moves[each.asked or each.url] = each.location
        if each.role is Role.ROBOTS and (has_rules(each) or rule_file(each, None).state == "absent"):
            with_robots.add(each.asked or each.url)
        truncated += each.role is Role.PAGE and each.reason == TRUNCATED
        if each.role is Role.PAGE and each.outcome in SERVED:
            pages[urls.split(each.url).origin] += 1
            at = seen_at(each)
            first, last = times.get((each.archive, each.crawl), (at, at))
            times[each.archive, each.crawl] = min(first, at), max(last, at)
    for _ in range(MOST_REDIRECTS):
        with_robots.update([source for source, target in moves.items() if target in with_robots])
    without_robots = sum(
        count for origin, count in pages.items() if f"{origin}/robots.txt" not in with_robots
    )
    periods = tuple(ArchivedPeriod(*source, *span) for source, span in times.items() if job.archive)
    return ArchivedPages(pages.total(), truncated, without_robots, periods)
