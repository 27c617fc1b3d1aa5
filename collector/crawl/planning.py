"""What each outcome means for the frontier: retry it, follow it, or pass it to the next identity.

Links are queued only as far as the page budget could use them. One row stands for the rest, which
are read again from the archive if there comes to be room.
"""

from __future__ import annotations

import hashlib
import math
import re
import time
from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

from msgspec.structs import replace

from collector import clock, urls
from collector.crawl.attempt import Attempt, CrawlRequest, Leads, worth_retrying
from collector.crawl.screening import JobScope
from collector.ledger.events import Conclusion, LeftOut, LinksLeftOut, Reply
from collector.page.sitemap import is_named_sitemap
from collector.policy import reasons
from collector.privacy.links import masked_link
from collector.urls import traps
from collector.urls.link_kinds import PageLinks
from collector.values import SERVED, Outcome, Role, Seed
from collector.workspace import frontier, origins, traffic
from collector.workspace.core import Workspace
from collector.workspace.frontier import NewRow, QueueRow, Rank, State, Target, Update
from collector.workspace.jobs import Job
from collector.workspace.ledger import Transaction
from collector.workspace.origins import Lease

REMEMBER_LINKS = 100_000
MOST_NEXT_PAGES = 5  # from one page, which may have a list and its comments
SPARE_ROWS = 100  # queued beyond the budget, since some will be denied and cost nothing
RECOUNT_SECONDS = 5.0
_FRONT_PAGE = re.compile(r"/(?:(?:index|default|start|home)(?:\.\w+)?)?", re.IGNORECASE)


class Planner:
    """`commit` and `ready` run in the recorder's thread, and share nothing with the other methods."""

    def __init__(self, workspace: Workspace, job: Job, scope: JobScope) -> None:
        self._workspace, self._job, self._scope = workspace, job, scope
        self._browsers = [name for name in job.identities if job.policy.identities[name].client == "browser"]
        # link: depth. Most links are old news, and this spares the database.
        self._queued: dict[str, int] = {}
        self._has_forgotten = False
        self._counted: set[str] = set()  # as left out. Another page may yet give reason to follow one.
        self._need_no_session: set[str] = set()  # origins that have served a link without its id
        self._room = _Room(job)

    def seed_rows(self, seed: Seed) -> list[NewRow]:
        url = people.link(seed.url) if (people := self._scope.people) else seed.url
        identity, bare = self._job.identities[0], urls.sessionless(url)
        target = Target(bare, identity, sha256=seed.sha256, with_session=None if bare == url else url)
        if "sitemap" in url.lower() and is_named_sitemap(url):  # the first test is the quicker
            return [self._row(replace(target, url=target.address, role=Role.SITEMAP), Rank.NEXT, 0)]
        return self._first_turns(target, 0)

    def update(self, lease: Lease, row: QueueRow, attempt: Attempt) -> Update:
        """How the row moves on, and the rows that it adds."""
        request, event = attempt.request, attempt.event
        # A later identity's hop must not overtake an earlier one's retry.
        rank = Rank.NEXT if len(self._job.identities) > 1 else Rank.LAST
        update = Update(lease, row, State.WAITING, rank, row.attempts, event.outcome, event.reason, event.id)
        reason = reasons.of(event.outcome, event.reason)
        following = request.after(event, self._job.policy.limits.retries)
        if reason.deferred:
            update.state = State.DEFERRED
        elif following and following.chain == request.chain:
            update.attempts = following.retries
            return update
        elif request.may_need_session and _asks_for_session(attempt, lease.origin in self._need_no_session):
            update.target = replace(row.target, url=row.target.with_session or "", with_session=None)
            update.rank = Rank.NEXT
            return update
        else:
            is_final = reason.retry is reasons.Retry.NEVER and not worth_retrying(event)
            update.state = State.DONE if is_final else State.FAILED
        if request.may_need_session and event.outcome in SERVED and not _is_front_page(event.url):
            self._need_no_session.add(lease.origin)
        if following:
            hop = self._hop(row, following, request.route, attempt.location_with_session)
            update.rows += [hop, *(turn._replace(state=State.BEHIND) for turn in self._next_turn(row))]
            update.leads_to = hop.key
            update.scope_host = urls.split(following.url).host if row.depth == 0 else None
            return update
        if event.role is not Role.SITEMAP:
            update.rows += self._next_turn(row)
        moves = _moves(event)
        update.rows += (self._hop(row, request.hop(event.id, url)) for url in self._scope.within(moves))
        update.outside = len(moves) - len(self._scope.within(moves))
        if isinstance(event, Reply):
            self._add_leads(update, event, self._add_next_pages(update, event, attempt.leads), row.depth + 1)
        return update

    def rest(self, lease: Lease, row: QueueRow, source: Reply, leads: Leads) -> Update:
        """Replace the row that stands for the rest of a page's leads at this origin."""
        for link in leads.links:
            self._queued.pop(link, None)
        links, pages, sitemaps = (
            tuple(url for url in some if urls.split(url).origin == lease.origin)
            for some in (leads.links, leads.listed_pages, leads.sitemaps)
        )
        update = Update(lease, row, None)
        self._add_leads(update, source, Leads(links, pages, sitemaps), row.depth)
        update.outside, update.left_out = 0, None  # they were counted the first time
        return update

    def sitemap_rows(
        self, sitemaps: Iterable[str], parent: str, found_on: str, nesting: int = 0
    ) -> list[NewRow]:
        """The most deeply nested go first, so that pages are found before more indexes are read."""
        targets = (
            self._target(url, found_on, role=Role.SITEMAP, parent=parent, steps=nesting) for url in sitemaps
        )
        return [self._row(target, Rank.NEXT - nesting, 0) for target in targets]

    def commit(self, transaction: Transaction, updates: list[Update]) -> None:
        """A late outcome is still logged, but only the holder of the lease moves the frontier."""
        held = origins.still_held(transaction, {update.lease for update in updates})
        if ours := [update for update in updates if update.lease in held]:
            frontier.change(transaction, ours)
            transaction.log(*(update.left_out for update in ours if update.left_out))
            origins.add_to_scope(
                transaction, self._job.id, {each.scope_host for each in ours if each.scope_host}
            )
            with_work = self._room.add(transaction, ours) - {update.lease.origin for update in ours}
            origins.wake(transaction, self._job.id, with_work, clock.now())

    def ready(self, transaction: Transaction, lease: Lease, limit: int) -> list[QueueRow]:
        """An origin's next rows. One that can only bring more rows goes alone, and only if there is room."""
        while rows := frontier.next_rows(transaction, lease.job, lease.origin, limit):
            first = rows[0]
            if not first.only_adds:
                return rows[: next((n for n, row in enumerate(rows) if row.only_adds), None)]
            if (state := self._room.state_for(transaction, lease.origin, first)) is State.WAITING:
                return [first]
            alike = (row for row in rows if row.only_adds and row.depth == first.depth)
            frontier.change(
                transaction, [Update(lease, row, state, row.rank, reason="budget") for row in alike]
            )
        return []

    def _add_next_pages(self, update: Update, source: Reply, leads: Leads) -> Leads:
        """Queue them at the page's own depth. Gives the leads that are left for the next depth."""
        if not self._job.paginate:
            return leads
        url, depth = source.url, update.row.depth
        stated = dict.fromkeys((*leads.next_pages, *traps.numbered_next(url, leads.links)))
        page = PageLinks(url, leads.links)
        for link in self._scope.within(list(stated)[:MOST_NEXT_PAGES]):
            # The gate looks for no trap at a seed's depth.
            if not (self._scope.links.skipped_by(link) or page.commands(link) or traps.trap(link, 0)):
                self._queued[link] = min(depth, self._queued.get(link, depth))
                update.rows += self._first_turns(self._target(link, url, parent=source.id), depth)
        return leads if depth < self._job.depth else leads._replace(links=(), nofollow=())

    def _add_leads(self, update: Update, source: Reply, leads: Leads, depth: int) -> None:
        steps, url = update.row.target.steps, source.url
        fresh = [link for link in leads.links if self._queued.get(link, depth + 1) > depth]
        links, listed = self._scope.within(fresh), self._scope.within(leads.listed_pages)
        update.outside += len(fresh) - len(links) + len(leads.listed_pages) - len(listed)
        if len(self._queued) + len(self._counted) > REMEMBER_LINKS:
            self._queued.clear()
            self._counted.clear()
            self._has_forgotten = True
        if self._has_forgotten and links:
            links = self._not_in_frontier(links, depth)
        choice = self._scope.links
        unwanted = choice.left_out(links, PageLinks(url, leads.links)) if links else choice.left_out(listed)
        if marked := [link for link in leads.nofollow if link not in self._queued and link != url]:
            unwanted |= dict.fromkeys(self._scope.within(marked), "nofollow")
        if unwanted or leads.bad_entries:
            update.left_out = self._count(source, unwanted, leads.bad_entries)
            links, listed = ([link for link in some if link not in unwanted] for some in (links, listed))
        found: list[NewRow] = []
        as_linked = self._name(source.asked or url) if links else ""
        for link in links:
            self._queued[link] = depth
            link_steps = traps.calendar_steps(as_linked, steps, self._name(link))
            found += self._first_turns(self._target(link, url, parent=source.id, steps=link_steps), depth)
        for page in listed:
            found += self._first_turns(self._target(page, url, parent=source.id), 0)
        found += self.sitemap_rows(leads.sitemaps, source.id, url, steps + 1)
        (update.leads if source.body_kept else update.rows).extend(found)
        for licence in leads.licences:
            update.rows.append(
                self._row(Target(masked_link(licence, url), source.identity, Role.RSL), Rank.NEXT, 0)
            )

    def _not_in_frontier(self, links: list[str], depth: int) -> list[str]:
        """Looking a link up is far quicker than planning it again. One with a route may be two rows."""
        first = self._job.identities[0]
        keys = {row_key(first, self._name(link)): link for link in links if "#" not in link}
        with self._workspace.read() as ledger:
            known = frontier.depths(ledger, self._job.id, list(keys))
        self._queued.update((keys[key], its_depth) for key, its_depth in known.items())
        return [link for link in links if self._queued.get(link, depth + 1) > depth]

    def _count(self, source: Reply, unwanted: dict[str, str], bad_entries: int) -> LinksLeftOut | None:
        by_reason = defaultdict(list)
        for link, reason in unwanted.items():
            if link not in self._counted:
                by_reason[reason].append(link)
        self._counted.update(unwanted)
        counts = [
            LeftOut(reason, len(links), urls.sessionless(self._scope.people.link(masked_link(links[0]))))
            for reason, links in by_reason.items()
        ]
        counts += [LeftOut("bad-entry", bad_entries, source.url)] if bad_entries else []
        return LinksLeftOut(job=source.job, url=source.url, links=tuple(counts)) if counts else None

    def _target(self, link: str, found_on: str, **fields: Any) -> Target:
        """A session id is left out, and kept in case, unless the page that gave the link needed its own."""
        link = self._scope.people.link(masked_link(link, found_on))
        bare = urls.sessionless(link)
        if bare == link or urls.sessionless(found_on) != found_on:
            return Target(link, self._job.identities[0], **fields)
        return Target(bare, self._job.identities[0], with_session=link, **fields)

    def _first_turns(self, target: Target, depth: int) -> list[NewRow]:
        """A route such as `#/inbox` is a page of its own only to a browser."""
        if "#" not in target.url:
            return [self._row(target, Rank.IN_TURN, depth)]
        targets = []
        if self._browsers != list(self._job.identities):
            with_session = target.with_session and target.with_session.partition("#")[0]
            targets.append(replace(target, url=target.address, with_session=with_session))
        if self._browsers:
            targets.append(replace(target, identity=self._browsers[0]))
        return [self._row(each, Rank.IN_TURN, depth) for each in targets]

    def _next_turn(self, row: QueueRow) -> list[NewRow]:
        """Identities ask one after another, so that each knows whether the one before was refused."""
        target = row.target
        order = self._browsers if "#" in target.url else self._job.identities
        later = order[order.index(target.identity) + 1 :] if target.role is not Role.SITEMAP else ()
        return [
            self._row(replace(target, identity=name, chain=()), Rank.NEXT, row.depth) for name in later[:1]
        ]

    def _hop(
        self, row: QueueRow, hop: CrawlRequest, route: str = "", with_session: str | None = None
    ) -> NewRow:
        """A browser takes the route along."""
        target = replace(
            row.target,
            url=hop.url + route,
            parent=hop.parent,
            chain=hop.chain,
            with_session=with_session and with_session + route,
        )
        new = self._row(target, min(row.rank, Rank.NEXT), row.depth)
        if self._name(target.address) in map(self._name, hop.chain):
            # A loop, or a site that has set a cookie or added its session id. The gate must get to see it.
            return new._replace(key=row_key(target.identity, f"{target.url} after {len(hop.chain)}"))
        if target.role is Role.SITEMAP and not is_named_sitemap(target.url):
            # A missing sitemap may lead to the front page, whose own row this must not take.
            return new._replace(key=row_key(Role.SITEMAP, self._name(target.url)))
        return new

    def _row(self, target: Target, rank: int, depth: int) -> NewRow:
        owner = target.identity if target.role is Role.PAGE or not target.role.is_rule_file else ""
        return NewRow(row_key(owner, self._name(target.url)), rank, depth, target)

    def _name(self, url: str) -> str:
        return traps.page_name(url, self._job.policy.ignored_parameters)


class _Room:
    """How many more rows the page budget could use. Hosts run side by side, so any may get them all."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._counted: dict[tuple[str, int], int] = {}  # by origin and depth, less what was added since
        self._counted_at = 0.0
        self._listed: dict[str, set[str]] = {}  # by origin, where the pages of its last sitemap lay

    def add(self, transaction: Transaction, updates: list[Update]) -> set[str]:
        """Add the rows, and the leads that fit. Gives the origins that have gained any."""
        if time.monotonic() > self._counted_at + RECOUNT_SECONDS:
            self._counted, self._counted_at = {}, time.monotonic()
        arrivals: dict[str, list[tuple[list[NewRow], Target | None]]] = defaultdict(list)
        for update in updates:
            for row in update.rows:
                arrivals[urls.split(row.target.url).origin].append(([row], None))
            places = defaultdict(list)
            for lead in update.leads:
                places[urls.split(lead.target.url).origin, lead.depth].append(lead)
            if listed := {origin for origin, depth in places if depth == 0}:
                self._listed[update.lease.origin] = listed
            for (origin, _), leads in places.items():
                arrivals[origin].append((leads, update.row.target))
        with_work: set[str] = set()

        def admit(origin: str) -> list[NewRow]:
            rows: list[NewRow] = []
            for leads, source in arrivals[origin]:
                if source is not None:  # else they are added whatever the budget
                    place = origin, leads[0].depth
                    if len(leads) > self._counted.get(place, 0):
                        with_work.update(frontier.add(transaction, self._job.id, rows))  # to be counted
                        rows, leads = [], self._fitting(transaction, place, leads, source)
                    self._counted[place] -= len(leads)
                rows += leads
            return rows

        admitted = transaction.together(*(partial(admit, origin) for origin in arrivals))
        return with_work | frontier.add(transaction, self._job.id, [row for rows in admitted for row in rows])

    def state_for(self, transaction: Transaction, origin: str, row: QueueRow) -> State:
        """Whether a sitemap, or the rest of a list, is read now, after the queued pages, or on `resume`."""
        job_left, left = self._pages_left(transaction, origin)
        waiting, deferred = frontier.pages_ahead(transaction, self._job.id, [origin], row.depth)
        room = left - waiting - deferred
        if not row.target.spare and (others := self._listed.get(origin, set()) - {origin}):
            waiting += frontier.pages_ahead(transaction, self._job.id, others, 0)[0]
            room = min(room, job_left - waiting)
        if room > 0:
            self._counted.pop((origin, row.depth), None)
            return State.WAITING
        return State.BEHIND if waiting and left > 0 else State.DEFERRED

    def _fitting(
        self, transaction: Transaction, place: tuple[str, int], leads: list[NewRow], source: Target
    ) -> list[NewRow]:
        (origin, depth), job = place, self._job.id
        if self._counted.get(place, 1) > 0:  # a full queue stays full, and is slow to count
            ahead = sum(frontier.pages_ahead(transaction, job, [origin], depth))
            self._counted[place] = self._pages_left(transaction, origin)[1] - ahead + SPARE_ROWS
        # A list that is read again and again has more spare each time, so that this takes few readings.
        room = max(0, self._counted[place]) + source.spare
        if len(leads) > room:
            leads = frontier.unknown(transaction, job, leads)
        if len(leads) <= room:
            return leads
        first, spare = leads[room], 2 * source.spare or SPARE_ROWS
        rest = Target(
            first.target.url,
            first.target.identity,
            parent=first.target.parent,
            steps=source.steps,
            spare=spare,
        )
        rank = first.rank if first.target.role is Role.SITEMAP else Rank.FIRST
        key = row_key("", f"{origin} {rest.parent} {spare} {depth}")
        return [*leads[:room], NewRow(key, rank, depth, rest)]

    def _pages_left(self, transaction: Transaction, origin: str) -> tuple[int, int]:
        """In the job, and of those at this host. A page is asked for once by each identity."""
        job, limits, host = self._job.id, self._job.policy.limits, urls.split(f"{origin}/").host
        usage = traffic.Traffic.of(transaction, job, [host]).usage
        in_job = limits.pages - usage[job, traffic.WHOLE_JOB].pages
        at_host = min(in_job, (limits.host_pages or limits.pages) - usage[job, host].pages)
        identities = len(self._job.identities)
        return math.ceil(in_job / identities), math.ceil(at_host / identities)


def row_key(owner: str, name: str) -> bytes:
    return hashlib.blake2b(f"{owner}\n{name}".encode(), digest_size=16).digest()


def _asks_for_session(attempt: Attempt, served_others: bool) -> bool:
    """Whether the answer to a link without its session id is an error, or a new start.

    A refusal is final. Where other pages were served without, one that has moved or gone has done just that.
    """
    event, head = attempt.event, attempt.exchange.head
    if not isinstance(event, Reply) or head is None:
        return False
    if served_others and (event.location is not None or event.reason in reasons.GONE):
        return False
    if event.location is not None:
        is_new_start = _is_front_page(event.location) and not _is_front_page(event.url)
        is_offered = attempt.location_with_session is not None and not head.get("set-cookie")
        return event.location != event.url and (is_new_start or is_offered)
    is_error = head.status >= 400 and event.reason != "proxy"
    return event.outcome is Outcome.FAILED and (is_error or event.reason == "needs-session")


def _is_front_page(url: str) -> bool:
    return _FRONT_PAGE.fullmatch(urls.split(url).target) is not None


def _moves(event: Conclusion) -> list[str]:
    """Where a rendered page tried to go. That is a hop too, but one that cannot widen the scope."""
    rendering = event.rendering if isinstance(event, Reply) and event.outcome is Outcome.FETCHED else None
    return [rendering.moved_to] if rendering and rendering.moved_to else []
