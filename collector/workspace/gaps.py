"""What a job lacks, in words, and what would help."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import msgspec
import sqlalchemy as sa

from collector.ledger import codec
from collector.ledger.events import (
    NO_RECORDS,
    ArchivesImported,
    Denial,
    ExtractionEnded,
    ExtractionStarted,
    Imported,
    LinksLeftOut,
    Rendering,
    RenderStarted,
    Reply,
)
from collector.policy import reasons
from collector.policy.reasons import Retry
from collector.text import counted
from collector.values import Outcome, Role
from collector.workspace import frontier
from collector.workspace.agent_account import last_stop, unread_pages
from collector.workspace.alarms import alarms_of, in_words
from collector.workspace.archived_pages import archived_pages
from collector.workspace.jobs import Job
from collector.workspace.ledger import Snapshot
from collector.workspace.picture_links import FINDINGS, link_endings, wants_pictures
from collector.workspace.records import is_one_whole_item
from collector.workspace.sql import tables
from collector.workspace.withdrawals import withdrawn

LINKS_UNREAD = "links-unread"  # a page came within the depth, but its capture no longer gave its links
_AS_SEEDS = "Give its other pages as seeds."
# Why a list's next page was not reached, by the reason that the crawl logs.
_LIST_OBSTACLES = {
    "next-page-no-address": ("it gives no address for its next page", _AS_SEEDS),
    "next-page-repeats": ("its next page only repeated the one before", _AS_SEEDS),
    "next-page-trap": ("its next page's address looks like a trap", _AS_SEEDS),
    "next-page-script": (
        "its next page needs a script or a form",
        "Collect it as a browser identity with browser.click, or collect the data that it loads.",
    ),
    "next-page-nofollow": ("its next page is marked nofollow", "Ask the site's owner for the rest."),
    "next-page-out-of-scope": (
        "its next page is out of scope",
        "If you may collect it, add its host to scope.allow and start a new job.",
    ),
}


@dataclass(frozen=True, slots=True)
class Tally:
    """How many URLs or pages ended with one outcome and reason."""

    outcome: str  # or `deferred`, for URLs that are left for `resume`
    reason: str | None
    count: int
    example: str | None = None  # one of the URLs, with what was logged about it


@dataclass(frozen=True, slots=True)
class Gap:
    """One thing that a job lacks. It has a `command` only if running that can change something."""

    what: str
    remedy: str | None = None  # what a person must do first
    command: tuple[str, ...] = ()  # the words after `collector`

    def advice(self, *options: str) -> str:
        """Return the remedy and the command as a sentence. `options` go at the command's end."""
        words = " ".join(("collector", *self.command, *options))
        command = f"{'Then' if self.remedy else 'To go on'}: {words}" if self.command else None
        return " ".join(filter(None, (self.remedy, command)))

    def __str__(self) -> str:
        return f"{self.what}. {self.advice()}".rstrip()


_NO_PICTURES = Gap(
    "its pages showed no picture",
    "If scripts add the pictures, collect them as a browser identity. If other pages show them, go deeper.",
)


def find_gaps(
    ledger: Snapshot,
    job: Job,
    urls: tuple[Tally, ...],
    pages: tuple[Tally, ...],
    made: ExtractionStarted | None,
) -> tuple[Gap, ...]:
    """Return all that a job lacks.

    `urls` tallies how its requests ended, and `pages` what the extraction `made` of its captures.
    """
    gaps: list[Gap] = []
    if job.state == "interrupted":
        gaps.append(_interruption(ledger, job, is_replaying=made != ledger.latest(ExtractionStarted, job.id)))
    if job.state != "running":
        gaps += _goal_gaps(ledger, job)
        gaps += (
            _picture_gaps(ledger, job, urls, made) if wants_pictures(job) else _url_gaps(ledger, job, urls)
        )
        if {tally.reason for tally in pages} == {"web-page"} and not _met_a_picture(ledger, job, made):
            gaps.append(_NO_PICTURES)
        gaps += _cut_short(ledger, job)
        gaps += _unfinished_lists(ledger, job, made)
        gaps += _record_gaps(ledger, job, pages, ledger.find(ExtractionEnded, made.id) if made else None)
        gaps += _alarm_gaps(ledger, made) if made else ()
    if job.state == "incomplete" and not (gaps and job.is_signed):
        gaps.append(_left_incomplete(job))
    return tuple(gaps)


def pages_with_more(ledger: Snapshot, job: str) -> Iterator[tuple[str, Rendering]]:
    """Yield the URL and rendering of each rendered page that has more than it showed."""
    if ledger.latest(RenderStarted, job) is None:
        return
    hidden = withdrawn(ledger)
    for reply in _last_replies(ledger, job):
        if reply.rendering and reply.rendering.more_to_load and not hidden.covering(reply.url):
            yield reply.page_url, reply.rendering


def _last_replies(ledger: Snapshot, job: str, *of_rows: sa.ColumnElement[bool]) -> Iterator[Reply]:
    """Yield the replies with which a job's URLs ended, in order."""
    events, rows = tables.events.c, tables.frontier.c
    last_requests = sa.select(rows.request).where(rows.job == job, *of_rows)
    replies = sa.select(events.body).where(events.ref.in_(last_requests), events.kind == Reply.kind())
    for reply in map(codec.decode, ledger.sql.scalars(replies.order_by(events.seq)).all()):
        assert isinstance(reply, Reply)
        yield reply


def _guessed_walls(ledger: Snapshot, job: Job) -> Iterator[Gap]:
    """Yield a gap if pages were taken for walls by their shape alone, since they may be ordinary pages."""
    refused = _last_replies(ledger, job.id, tables.frontier.c.outcome == Outcome.REFUSED.value)
    if count := sum(reply.refusal is not None and reply.refusal.by_shape for reply in refused):
        yield Gap(
            f"{counted(count, 'page')} only looked like a bot wall or a sign-in notice, and gave no record",
            "Find them with `collector log --outcome refused`, and look at them yourself.",
        )


def _paused_urls(ledger: Snapshot, job: Job, tally: Tally) -> Gap:
    """Return the gap for URLs whose hosts asked for a pause, with the time that the last of them named."""
    gap = _gap_for(job, tally, "URL")
    details = [denial.detail for denial in ledger.stream(Denial, job.id) if denial.reason == tally.reason]
    return replace(gap, what=f"{gap.what}: {details[-1]}") if details else gap


def _cut_short(ledger: Snapshot, job: Job) -> Iterator[Gap]:
    """Yield a gap for each cause that cut rendered pages short.

    A control that the policy does not name is no gap: like a link beyond the depth, it was not asked for.
    """
    causes = Counter(page.more_to_load for _, page in pages_with_more(ledger, job.id) if page.is_cut_short)
    for cause, count in causes.most_common():
        yield Gap(
            f"{counted(count, 'page')} had more to load ({cause})", "For the rest of a page, start a new job."
        )


def _unfinished_lists(ledger: Snapshot, job: Job, made: ExtractionStarted | None) -> Iterator[Gap]:
    """Yield a gap for each cause that kept the crawl from the rest of a list, or from a page's links."""
    if not (job.paginate or job.depth):
        return
    stops = {(each.reason, page.url) for page in ledger.stream(LinksLeftOut, job.id) for each in page.links}
    counts = Counter(
        reason for reason, url in stops if reason == LINKS_UNREAD or not _is_one_product(ledger, made, url)
    )
    for reason, (why, remedy) in _LIST_OBSTACLES.items():
        if counts[reason]:
            yield Gap(f"{counted(counts[reason], 'list')} stopped early ({why})", remedy)
    if unread := counts[LINKS_UNREAD]:
        what = f"the links of {counted(unread, 'page')} were not followed (erased, or too many)"
        yield Gap(what, "If a person's withdrawal erased it, a refresh collects it again.")


def _is_one_product(ledger: Snapshot, made: ExtractionStarted | None, url: str) -> bool:
    """Return whether a page gave a whole `product`. What goes on there is its reviews or its pictures."""
    if made is None or made.made_by.schema != "product":
        return False
    replies = (each for each in ledger.about_urls(Reply, [url]) if each.job == made.job)
    return any(is_one_whole_item(ledger, made.id, each.id) for each in replies)


def _gap_for(job: Job, tally: Tally, noun: str) -> Gap:
    reason = reasons.of(tally.outcome, tally.reason)
    what = f"{counted(tally.count, noun)} {tally.outcome}" + (f" ({tally.reason})" if tally.reason else "")
    if tally.reason == "budget":  # what was not fetched may lead to more
        what = f"at least {what}"
    if reason.retry is Retry.NEVER or job.source == "mcp":
        return Gap(what, reason.remedy)
    new_policy = ("--policy", "FILE") if reason.retry is Retry.UNDER_NEW_POLICY else ()
    is_needed_first = (
        reason.retry in (Retry.UNDER_NEW_POLICY, Retry.IF_MENDED) or tally.reason == "host-paused"
    )
    return Gap(what, reason.remedy if is_needed_first else None, ("resume", job.id, *new_policy))


def _leaves_a_gap(tally: Tally) -> bool:
    return tally.outcome == "deferred" or reasons.of(tally.outcome, tally.reason).incomplete


def _is_the_sites_no(tally: Tally) -> bool:
    return reasons.of(tally.outcome, tally.reason).by is reasons.By.SITE and not _leaves_a_gap(tally)


def _picture_gaps(
    ledger: Snapshot, job: Job, urls: tuple[Tally, ...], made: ExtractionStarted | None
) -> Iterator[Gap]:
    """Yield the gaps of a job for pictures. A dead link is a finding, unless no picture came at all."""
    rotten, fates = Counter[tuple[str, str | None]](), set()
    for link in link_endings(ledger, job.id, made.id if made else None):
        fates.add(link.fate)
        rotten[link.outcome, link.reason] += link.is_first and link.fate in FINDINGS
    rest = (replace(tally, count=tally.count - rotten[tally.outcome, tally.reason]) for tally in urls)
    yield from _url_gaps(ledger, job, tuple(tally for tally in rest if tally.count > 0))
    if "collected" not in fates and not fates.isdisjoint(FINDINGS):
        yield Gap("no link gave a picture", "Check the list and your connection.", ("resume", job.id))


def _met_a_picture(ledger: Snapshot, job: Job, made: ExtractionStarted | None) -> bool:
    return any(link_endings(ledger, job.id, made.id if made else None))


def _url_gaps(ledger: Snapshot, job: Job, urls: tuple[Tally, ...]) -> Iterator[Gap]:
    for tally in filter(_leaves_a_gap, urls):
        if tally.reason == "host-paused":
            yield _paused_urls(ledger, job, tally)
        elif tally.reason or job.state != "interrupted":  # those that simply wait go with the interruption
            yield _gap_for(job, tally, "URL")
    met, outcomes = {tally.reason for tally in urls}, {tally.outcome for tally in urls}
    if job.refreshes and outcomes and outcomes <= {Outcome.DENIED, Outcome.REFUSED}:
        yield Gap("every page was denied or refused, so nothing is known of what changed")
    if Outcome.REFUSED in outcomes:
        yield from _guessed_walls(ledger, job)
    if met.intersection(reasons.GONE):
        gone = _seeds_ending_in(ledger, job, reasons.GONE)
        for noun, count in sorted(gone.items()):
            yield Gap(f"{counted(count, noun)} {'is' if count == 1 else 'are'} gone", "Check the address.")
    closed = tuple(each.reason for each in urls if each.reason and _is_the_sites_no(each))
    if job.paginate and closed and (lists := _seeds_ending_in(ledger, job, closed)["next page"]):
        what = f"{counted(lists, 'list')} stopped early (the site denies or refuses its next page)"
        yield Gap(what, "Ask the site's owner for the rest.")
    if "trap" in met and (deep := _seeds_ending_in(ledger, job, ("trap",))["sitemap"]):
        yield Gap(f"{counted(deep, 'sitemap')} lay too deep", "Give the innermost index as a seed.")


def _seeds_ending_in(ledger: Snapshot, job: Job, causes: tuple[str, ...]) -> Counter[str]:
    """Count the seeds, sitemaps and next pages that end for these reasons, through any redirects."""
    c = tables.frontier.c
    rows = sa.select(c.key, c.leads_to, c.target, c.depth).where(
        c.job == job.id, c.reason.in_(causes) | c.leads_to.is_not(None)
    )
    onward, seeds = {}, []
    for key, leads_to, stored, depth in ledger.sql.execute(
        rows if job.paginate else rows.where(c.depth == 0)
    ):
        onward[key], target = leads_to, msgspec.json.decode(stored, type=frontier.Target)
        if depth == 0 and target.role is Role.SITEMAP:
            seeds.append((key, "sitemap"))
        elif (
            target.role is Role.PAGE
            and target.parent is None
            and not (target.picture and wants_pictures(job))
        ):
            seeds.append((key, "seed"))
        elif target.sequel and target.sequel.job == job.id and not target.sequel.is_guess:
            seeds.append((key, "next page"))
    ends = {}
    for key, kind in seeds:
        passed = set()
        while onward.get(key) is not None and key not in passed:
            passed.add(key)
            key = onward[key]
        if key in onward and onward[key] is None:
            ends[key] = kind
    return Counter(ends.values())


def _goal_gaps(ledger: Snapshot, job: Job) -> Iterator[Gap]:
    """Yield what kept a model from its goal, apart from the URLs that it could not fetch."""
    stop = last_stop(ledger, job.id)
    if stop is None and job.source == "agent" and job.state != "interrupted":  # it was replayed since
        yield Gap("its agent was interrupted", command=("resume", job.id))
    if stop and stop.ending in ("steps", "budget", "model"):
        yield _stopped(job, f"it stopped short of its goal ({stop.ending})", stop.detail, stop.at_limit)
    unread = Counter((each.outcome, each.reason) for each in unread_pages(ledger, job.id))
    for (outcome, reason), count in unread.items():
        if outcome == "unanswered":
            what = f"{counted(count, 'page')} got no usable answer ({reason})"
            yield Gap(what, command=("resume", job.id))
        elif _leaves_a_gap(tally := Tally(outcome, reason, count)):
            yield _gap_for(job, tally, "URL")


def _record_gaps(
    ledger: Snapshot, job: Job, pages: tuple[Tally, ...], ended: ExtractionEnded | None
) -> Iterator[Gap]:
    if (imported := ledger.latest(ArchivesImported, job.id)) and imported.losses:
        yield Gap("some of what its archives held could not be read")
    elif imported and not ledger.latest(Imported, job.id):
        yield Gap("its archives held no responses, as with WET and WAT files")
    taken = archived_pages(ledger, job) if job.source == "archive" and not pages else None
    if taken and taken.truncated and not taken.whole:
        yield Gap("its archives held only truncated pages")
    yield from (_gap_for(job, tally, "page") for tally in pages if tally.outcome == "failed")
    if ended and ended.deferred:
        yield _stopped(
            job, f"{counted(ended.deferred, 'page')} not extracted yet", ended.stopped, ended.at_limit
        )


def _alarm_gaps(ledger: Snapshot, made: ExtractionStarted) -> Iterator[Gap]:
    accept = f"If the new records are right: collector accept {made.job}"
    for alarm in alarms_of(ledger, made.id):
        remedy = "If the site is down, refresh when it is back."
        if alarm.field:
            remedy = (
                f"If the site was redesigned: `collector learn {made.job} --repair --out repaired.yaml`, "
                f"then `collector replay {made.job} --schema repaired.yaml`."
            )
        yield Gap(f"an alarm, as {in_words(alarm)}", f"{remedy} {accept}")


def _stopped(job: Job, what: str, cause: str | None, at_limit: bool) -> Gap:
    resume = ("resume", job.id)
    if at_limit:
        return Gap(f"{what}: {cause}", reasons.DECLARED["budget"].remedy, (*resume, "--policy", "FILE"))
    return Gap(f"{what}: {cause}" if cause else what, command=resume)


def _interruption(ledger: Snapshot, job: Job, *, is_replaying: bool) -> Gap:
    if job.source == "archive" and not job.archive and not ledger.latest(ArchivesImported, job.id):
        return Gap("it was interrupted while reading its archives", "Replay the files again.")
    what = "it was interrupted"
    if is_replaying:
        what = "its last replay was interrupted, so its records are those from before"
    return Gap(
        what,
        command=() if job.source in NO_RECORDS else ("replay" if job.source == "mcp" else "resume", job.id),
    )


def _left_incomplete(job: Job) -> Gap:
    if not job.is_signed:
        return Gap("the ledger was not signed at its end", command=("checkpoint",))
    if job.source in ("check", "recheck"):
        return Gap("some rules could not be read")
    if job.source == "survey":
        return Gap("some of what it looked for could not be read")
    return Gap("it ended incomplete", command=("replay" if job.source == "mcp" else "resume", job.id))
