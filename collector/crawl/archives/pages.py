"""`run --from`: looking pages up in an archive's index, and taking the captures that their sites allow."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from collector import urls
from collector.crawl.archives.client import ArchiveClient, failure
from collector.crawl.archives.dialects import Dialect, Taken, dialect_of, latest_crawl, seconds
from collector.crawl.archives.steps import Step, barred, is_listing, lane, new_row
from collector.crawl.attempt import CrawlRequest, Denied
from collector.crawl.gate import Gate
from collector.ledger.events import CrawlChosen, Imported, LeftOut, LinksLeftOut, Reply
from collector.policy.archives import crawl_in, lists_crawls, of_crawl, spellings
from collector.policy.outcomes import REDIRECTS
from collector.policy.reasons import TRUNCATED
from collector.policy.rule_files import role_at, url_of
from collector.policy.site import SiteRules
from collector.policy.use import judge_use
from collector.privacy.urls import masked_link
from collector.urls import traps
from collector.urls.link_kinds import PageLinks
from collector.urls.pages import loose_name
from collector.values import SERVED, Archive, Outcome, Role
from collector.workspace.archive_rows import IndexEntry
from collector.workspace.frontier import QueueRow, Target
from collector.workspace.importing import Copy, Importer
from collector.workspace.origins import Lease
from collector.workspace.rules import RuleBook
from collector.workspace.streaming import OutsideCapture
from collector.workspace.traffic import Traffic

RULES_AHEAD_SECONDS = 86400  # a crawler may have read the rules a little after the page
REMEMBER_RULE_FILES = 4096


class ArchivedRuleFiles:
    """What one process knows of the archive's rule files. It outlasts a visit."""

    def __init__(self) -> None:
        self.listed: dict[str, list[IndexEntry]] = {}  # by URL
        self.imported: dict[tuple[str, IndexEntry], Imported] = {}  # by the URL first asked for


class PageFinder:
    """Works on a job's seeds, listings and pages, one after another."""

    def __init__(self, gate: Gate, lease: Lease, archive: Archive, known: ArchivedRuleFiles) -> None:
        self._gate, self._lease, self._archive, self._known = gate, lease, archive, known
        self._client, self._limit = ArchiveClient(gate, lease), gate.policy.limits.response_bytes
        self._rule_book = RuleBook(gate.workspace)
        self._importer = Importer(gate.workspace, gate.job)
        self._tokens = gate.policy.tokens(gate.job.identities[0])

    async def work_on(self, row: QueueRow) -> None:
        """Read one page of a listing, or take one page's capture. Raises Denied or Deferred."""
        is_page = row.target.role is Role.PAGE
        self._screen(row, row.target.address if is_page else row.target.address.removesuffix("*"))
        step = await (self._take(row) if is_page else self._list(row))
        await step.commit(self._gate)

    def _screen(self, row: QueueRow, url: str) -> None:
        """Raise Denied if a page may not be had, before the archive hears of it."""
        target = row.target
        if urls.is_masked(url) or masked_link(url) != url:
            raise Denied("private-detail", "the URL carries an email address or a key")
        if denied := barred(self._gate, [url])[0]:
            raise denied
        if target.role is Role.PAGE:
            request = CrawlRequest(
                url,
                target.identity,
                parent=target.parent,
                depth=row.depth,
                redirected_seed=target.redirected_seed,
            )
            self._gate.scope.check(request)

    async def _dialect(self) -> Dialect:
        """Return the archive's dialect. A job chooses its crawl once, however often it is resumed."""
        if lists_crawls(self._archive):
            with self._gate.workspace.read() as ledger:
                chosen = ledger.latest(CrawlChosen, self._lease.job)
            if chosen is None:
                crawl = await latest_crawl(self._archive, self._client, self._limit)
                await self._gate.recorder.log(chosen := CrawlChosen(job=self._lease.job, crawl=crawl))
            self._archive = of_crawl(self._archive, chosen.crawl)
        return dialect_of(self._archive, self._client, self._limit)

    async def _look_up(self, url: str, until: str | None) -> list[IndexEntry]:
        """Return one page's captures. An index merges more spellings than are one page."""
        dialect, cursor, entries = await self._dialect(), "", list[IndexEntry]()
        cursors = {cursor}
        while True:
            page = await dialect.look_up(url, cursor, is_prefix=False, until=until)
            entries += (each for each in page.entries if loose_name(each.url) == loose_name(url))
            if not (cursor := page.cursor):
                return [each for each in entries if each.time <= (until or each.time)]
            if cursor in cursors:
                raise failure("bad-archive", "the index's pages go round in a circle")
            cursors.add(cursor)

    async def _list(self, row: QueueRow) -> Step:
        """Queue the pages that one answer of the index lists under a seed."""
        work, until, prefix = row.target.work, self._archive.until, row.target.address.removesuffix("*")
        assert work is not None
        page = await (await self._dialect()).look_up(prefix, work.cursor, is_prefix=True, until=until)
        by_page: dict[str, list[IndexEntry]] = {}
        for entry in filter(None, (work.entry, *page.entries)):
            if (
                _is_under(entry.url, prefix)
                and entry.time <= (until or entry.time)
                and not role_at(entry.url)
            ):
                by_page.setdefault(loose_name(entry.url), []).append(entry)
        chosen = [best_capture(entries) for entries in by_page.values()]
        held = chosen.pop() if page.cursor and chosen else None  # the next answer may go on with its captures
        found = work.found + len(chosen)
        step = Step(self._lease, row, work=replace(work, entry=held, cursor=page.cursor, found=found))
        unwanted = {each.url: "archived-error" for each in chosen if (each.status or 200) >= 300}
        unwanted |= self._gate.scope.links.left_out([each.url for each in chosen])
        for entry in (each for each in chosen if each.url not in unwanted):
            self._queue(step, entry.url, 0, parent=page.request, work=replace(lane(), entry=entry))
        self._count(step, unwanted, page.unusable)
        if not (page.cursor or found):
            step.end_with(self._gate, failure("not-archived", "the archive lists no page under it"))
        elif not page.cursor:
            with self._gate.workspace.read() as ledger:
                reply = ledger.find(Reply, page.request)
            assert reply is not None
            step.ending = replace(reply, outcome=Outcome.FETCHED, reason=None)  # the last page may be empty
        return step

    async def _take(self, row: QueueRow) -> Step:
        target = row.target
        assert target.work is not None
        await self._check_budget(target.address)
        entry = target.work.entry
        if entry is None and (entries := await self._look_up(target.address, self._archive.until)):
            entry = best_capture(entries)
        if entry is None:
            raise self._not_archived(row)
        await self._allowed(row, entry.url, seconds(entry.time))
        taken = await (await self._dialect()).take(entry)
        # What the archive gives may be of another time, or another spelling, than its index said.
        rules = await self._allowed(row, taken.capture.url, taken.capture.record.at or seconds(entry.time))
        wants_links = row.depth < self._gate.job.depth
        copy = await self._copy(
            taken, Role.PAGE, None, wants_links, parent=target.parent, depth=row.depth, rules=rules
        )
        event = copy.event
        step = Step(self._lease, row, [copy], ending=event, page=event.url)
        if event.location:
            self._follow_redirect(step, event.id, event.location)
        elif event.outcome in SERVED:
            self._follow_links(step, copy)
        elif event.reason == TRUNCATED and not _is_seed(target):
            pass  # it is a finding, like a link that was not archived
        elif event.outcome is not Outcome.REFUSED and event.status not in (404, 410):
            step.end_with(self._gate, failure("captures-lost", f"its capture is of no use ({event.reason})"))
        return step

    def _not_archived(self, row: QueueRow) -> Denied:
        reason = "link-not-archived" if row.depth else "not-archived"
        return failure(reason, f"{self._archive.name} has no capture of it")

    async def _check_budget(self, url: str) -> None:
        """Raise if the page's site has had its share. The gate sees to the job's own limits."""
        if most := self._gate.policy.limits.host_pages:
            job, site = self._lease.job, urls.split(url).host
            used = await self._gate.recorder.run(lambda each: Traffic.of(each, job, [site]).usage[job, site])
            if used.pages >= most:
                raise Denied("budget", f"limits.host_pages is {most}")

    async def _allowed(self, row: QueueRow, url: str, at: float) -> tuple[str, ...]:
        """Return the rule files that were captured with a page, or raise Denied if they forbid it."""
        if url != row.target.address:
            self._screen(row, url)
        origin, policy = urls.split(url).origin, self._gate.policy
        rules = await self._rule_file(Role.ROBOTS, url_of(Role.ROBOTS, origin), at)
        site = self._site(rules)
        if rules and not (verdict := site.verdict(url)).allowed:
            raise Denied("robots", f"{verdict.rule} (line {verdict.line}, for {verdict.group}, as archived)")
        for role, wanted in site.wanted_files(policy, origin):
            rules += await self._rule_file(role, wanted, at)
        if restrictions := judge_use(policy, self._site(rules).signals(url)).restrictions:
            raise Denied.by_signals(restrictions)
        return rules

    def _site(self, rules: tuple[str, ...]) -> SiteRules:
        site = self._rule_book.site(rules, self._tokens)
        if site.unreachable:
            raise _unreadable(site.unreachable.url)
        return site

    async def _rule_file(self, role: Role, first: str, at: float) -> tuple[str, ...]:
        """Import a rule file as it was at that time, through its redirects. Return its id, if any.

        Raises Denied if the archive shows that a robots.txt was there, but not what it said.
        """
        known, url, passed, asked = self._known, first, set[IndexEntry](), set[str]()
        if len(known.listed) > REMEMBER_RULE_FILES:
            known.listed.clear()
            known.imported.clear()
        for _ in range(traps.MOST_REDIRECTS):
            if url not in known.listed:
                known.listed[url] = await self._look_up(url, None)
            entry = rules_capture([each for each in known.listed[url] if each not in passed], url, at)
            if entry is None:
                # A redirect that goes round in a circle leads to no rules, as on the live web.
                if role is Role.ROBOTS and url not in asked and (asked or known.listed[url]):
                    raise _unreadable(first)
                break
            passed.add(entry)
            asked.add(url)
            if (first, entry) not in known.imported:
                taken = await (await self._dialect()).take(entry)
                copy = await self._copy(taken, role, None if taken.capture.url == first else first, False)
                await self._gate.recorder.log(copy.event, packed=copy.packed)
                known.imported[first, entry] = copy.event
            event = known.imported[first, entry]
            if event.location is None:
                return (event.id,)
            url = event.location
            if masked_link(url) != url or barred(self._gate, [url])[0]:
                if role is Role.ROBOTS:
                    raise _unreadable(first)
                break
        return ()

    async def _copy(self, taken: Taken, role: Role, asked: str | None, links: bool, **fields: Any) -> Copy:
        found: OutsideCapture = dataclasses.replace(taken.capture, role=role, asked=asked)
        return await self._importer.copy(
            found,
            links=links,
            archive=self._archive.name,
            crawl=crawl_in(self._archive.index, taken.address),
            address=taken.address,
            carried_by=taken.request,
            **fields,
        )

    def _follow_redirect(self, step: Step, parent: str, location: str) -> None:
        target = step.row.target
        chain, is_seed = (*target.chain, target.address), _is_seed(target)
        # The index merges some spellings, so a redirect between those was all that it had of the page.
        if loose_name(location) in map(loose_name, chain) or len(chain) > traps.MOST_REDIRECTS:
            step.end_with(self._gate, self._not_archived(step.row))
            return
        self._queue(step, location, step.row.depth, parent=parent, chain=chain, redirected_seed=is_seed)
        step.scope_host = urls.split(location).host if is_seed else None

    def _follow_links(self, step: Step, copy: Copy) -> None:
        scope, page = self._gate.scope, copy.event
        links = [link for link in scope.within(copy.links) if not traps.trap(link, 0)]
        unwanted = scope.links.left_out(links, PageLinks(page.url, copy.links))
        for link in (each for each in links if each not in unwanted and not is_listing(each)):
            self._queue(step, link, step.row.depth + 1, parent=page.id)
        self._count(step, unwanted)

    def _queue(self, step: Step, url: str, depth: int, **fields: Any) -> None:
        safe = self._gate.scope.people.link(masked_link(url))
        if safe != url:  # it is denied in its turn, and its entry would keep what was masked
            fields.pop("work", None)
        step.rows.append(new_row(Target(safe, step.row.target.identity, **{"work": lane(), **fields}), depth))

    def _count(self, step: Step, unwanted: dict[str, str], unusable: int = 0) -> None:
        """Log how many pages are left out, for each reason."""
        source, by_reason = step.row.target.address, dict[str, list[str]]()
        for url, reason in unwanted.items():
            by_reason.setdefault(reason, []).append(url)
        counts = [
            LeftOut(
                reason, len(some), urls.without_session(self._gate.scope.people.link(masked_link(some[0])))
            )
            for reason, some in by_reason.items()
        ]
        counts += [LeftOut("bad-entry", unusable, source)] if unusable else []
        if counts:
            step.events.append(LinksLeftOut(job=self._lease.job, url=source, links=tuple(counts)))


def best_capture(entries: Iterable[IndexEntry]) -> IndexEntry:
    """Return a page's last capture, even if that says that it is gone or refused.

    A passing error says nothing of the page. A redirect mostly leads to a spelling that is listed with it.
    """
    return max(entries, key=lambda each: (not _is_passing(each), each.status not in REDIRECTS, each.time))


def rules_capture(entries: list[IndexEntry], url: str, at: float) -> IndexEntry | None:
    """Return the capture of a rule file that was in force at a time, or else the first one after it.

    The captures of this very URL go first. If there are none, those of another spelling stand in.
    """
    telling = [each for each in entries if not _is_passing(each)]
    telling = [each for each in telling if each.url == url] or telling
    before = [each for each in telling if seconds(each.time) <= at + RULES_AHEAD_SECONDS]
    if before:
        return max(before, key=lambda each: each.time)
    return min(telling, key=lambda each: each.time, default=None)


def _is_seed(target: Target) -> bool:
    return target.parent is None or target.redirected_seed


def _unreadable(rule_file: str) -> Denied:
    return failure("captures-lost", f"{rule_file} cannot be read as it was archived")


def _is_passing(entry: IndexEntry) -> bool:
    return entry.status is not None and (entry.status >= 500 or entry.status in (408, 429))


def _is_under(url: str, prefix: str) -> bool:
    return any(url.lower().startswith(spelling.lower()) for spelling in spellings(prefix))
