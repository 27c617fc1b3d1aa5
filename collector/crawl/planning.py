"""What each outcome means for the frontier: retry it, follow it, or pass it to the next identity."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from collector import clock, urls
from collector.crawl.attempt import Attempt, CrawlRequest, Leads, worth_retrying
from collector.crawl.screening import JobScope
from collector.ledger.events import Conclusion, LeftOut, LinksLeftOut, Reply
from collector.page.sitemap import is_named_sitemap
from collector.policy import reasons
from collector.privacy.urls import masked_link
from collector.urls import traps
from collector.urls.link_kinds import PageLinks
from collector.urls.pages import page_name
from collector.values import Outcome, PictureSeed, Role, Seed
from collector.workspace import frontier, origins
from collector.workspace.core import Workspace
from collector.workspace.frontier import NewRow, QueueRow, Rank, Sequel, State, Target, Update, row_key
from collector.workspace.gaps import LINKS_UNREAD
from collector.workspace.jobs import Job
from collector.workspace.ledger import Transaction
from collector.workspace.origins import Lease
from collector.workspace.withdrawals import withdrawn

REMEMBER_LINKS = 100_000
MOST_NEXT_PAGES = 5  # from one page, which may have a list and its comments


class Planner:
    """Turns seeds and finished attempts into changes to one job's frontier.

    Every link in scope is queued, and the budget stops the job. `commit` runs in the recorder's thread, and
    shares nothing with the other methods.
    """

    def __init__(self, workspace: Workspace, job: Job, scope: JobScope) -> None:
        self._workspace, self._job, self._scope = workspace, job, scope
        self._browsers = [name for name in job.identities if job.policy.identities[name].client == "browser"]
        # link: depth. Most links are old news, and this saves asking the database.
        self._queued: dict[str, int] = {}
        self._has_forgotten = False
        self._counted: set[str] = set()  # as left out. Another page may yet give reason to follow one.

    def seed_rows(self, seed: Seed) -> list[NewRow]:
        """Return the rows with which a seed starts."""
        url = people.link(seed.url) if (people := self._scope.people) else seed.url
        target = Target(url, self._job.identities[0], sha256=seed.sha256)
        if isinstance(seed, PictureSeed):
            return self._first_turns(replace(target, url=target.address, picture=True, cells=seed.cells), 0)
        if "sitemap" in url.lower() and is_named_sitemap(url):  # the first test is the quicker
            return [self._row(replace(target, url=target.address, role=Role.SITEMAP), Rank.SITEMAP, 0)]
        return self._first_turns(target, 0)

    def update(self, lease: Lease, row: QueueRow, attempt: Attempt) -> Update:
        """Return what an attempt means for its row, with the rows that it adds."""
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
        else:
            is_final = reason.retry is reasons.Retry.NEVER and not worth_retrying(event)
            update.state = State.DONE if is_final else State.FAILED
        if following:
            hop = self._hop(row, following, request.route)
            update.rows += [hop, *(turn._replace(state=State.BEHIND) for turn in self._next_turn(row))]
            update.leads_to = hop.key
            update.scope_host = urls.split(following.url).host if following.is_seed else None
            return update
        if event.role is not Role.SITEMAP:
            update.rows += self._next_turn(row)
        if moved_to := _moved_to(event):
            if self._scope.within([moved_to]):
                update.rows.append(self._hop(row, request.hop(event.id, moved_to)))
            else:
                update.outside += 1
        if isinstance(event, Reply):
            self._add_pictures(update, event, attempt.leads.pictures)
            self._add_leads(update, event, self._add_next_pages(update, event, attempt.leads), row.depth + 1)
        return update

    def without_links(self, lease: Lease, row: QueueRow, attempt: Attempt) -> Update:
        """Return the update for a page whose links cannot be read, and log that unless it was withdrawn."""
        update, url = self.update(lease, row, attempt), attempt.event.url
        with self._workspace.read() as ledger:
            is_withdrawn = withdrawn(ledger).covering(url) or self._scope.people.own(url)
        if not is_withdrawn:
            lost = LeftOut(LINKS_UNREAD, 1, url)
            update.left_out.append(LinksLeftOut(job=self._job.id, url=url, links=(lost,)))
        return update

    def sitemap_rows(
        self, sitemaps: Iterable[str], parent: str, found_on: str, nesting: int = 0
    ) -> list[NewRow]:
        """Return rows for sitemaps. The most deeply nested go first, to find pages before more indexes."""
        targets = (
            self._target(url, found_on, role=Role.SITEMAP, parent=parent, steps=nesting) for url in sitemaps
        )
        return [self._row(target, Rank.SITEMAP - nesting, 0) for target in targets]

    def commit(self, transaction: Transaction, updates: list[Update]) -> None:
        """Store the updates whose leases are still held. A late outcome is logged, but moves no row."""
        held = origins.still_held(transaction, {update.lease for update in updates})
        if ours := [update for update in updates if update.lease in held]:
            frontier.change(transaction, ours)
            transaction.log(*(event for update in ours for event in update.left_out))
            seed_hosts = {each.scope_host for each in ours if each.scope_host}
            origins.add_to_scope(transaction, self._job.id, seed_hosts)
            rows = [row for each in ours for row in each.rows]
            with_work = frontier.add(transaction, self._job.id, rows)
            if self._job.paginate:
                frontier.mark_sequels(transaction, self._job.id, rows)
            with_work -= {update.lease.origin for update in ours}
            origins.wake(transaction, self._job.id, with_work, clock.now())

    def _add_pictures(self, update: Update, source: Reply, pictures: tuple[str, ...]) -> None:
        """Queue a page's pictures. They are part of it, so they keep its depth and may lie on any host."""
        for url in pictures:
            update.rows += self._link_rows(url, source, update.row.depth, picture=True)

    def _add_next_pages(self, update: Update, source: Reply, leads: Leads) -> Leads:
        """Queue a list's next pages at its own depth, and return the leads that are left for the next.

        If the list goes on and we cannot, that is logged, and leaves the job incomplete.
        """
        if not self._job.paginate:
            return leads
        if obstacle := self._go_on(update, source, leads):
            lost = LeftOut(f"next-page-{obstacle}", 1, source.url)
            update.left_out.append(LinksLeftOut(job=source.job, url=source.url, links=(lost,)))
        return leads if update.row.depth < self._job.depth else leads._replace(links=(), nofollow=())

    def _go_on(self, update: Update, source: Reply, leads: Leads) -> str | None:
        """Queue a page's next pages. Return what is in the way, if there is more and none can be queued."""
        url, depth, target, listing = source.url, update.row.depth, update.row.target, leads.listing
        before = target.sequel if target.sequel and target.sequel.job == source.job else Sequel(source.job)
        if listing.digest and listing.digest == before.digest:
            return None if before.is_guess else "repeats"
        sequel = Sequel(source.job, before.items + listing.items, listing.digest, listing.is_guess)
        if listing.total is not None and sequel.items >= listing.total:
            return None
        numbered = () if listing.items else traps.numbered_next(url, leads.links)
        page, choice = PageLinks(url, leads.links), self._scope.links
        named = list(dict.fromkeys((*leads.next_pages, *numbered)))[:MOST_NEXT_PAGES]
        wanted = [link for link in named if not (choice.skipped_by(link) or self._scope.deny.covering(link))]
        wanted = [link for link in wanted if listing.items or not page.commands(link)]
        within = self._scope.within(wanted)
        # The gate looks for no trap at a seed's depth.
        onward = [link for link in within if not traps.trap(link, 0)]
        for link in onward:
            update.rows += self._link_rows(link, source, depth, sequel=sequel)
        if onward or listing.is_guess:
            return None
        # An article that a list leads to may page its comments or its pictures, and is whole without them.
        is_list = listing.items or target.sequel or target.parent is None or target.redirected_seed
        was_pressed = source.rendering and source.rendering.presses
        if not is_list or (was_pressed and not named):
            return None
        if within:
            return "trap"
        # A web page's "next" may lead to another site altogether.
        if any(listing.items or _path(link) == _path(url) for link in wanted):
            return "out-of-scope"
        return None if named else listing.obstacle

    def _add_leads(self, update: Update, source: Reply, leads: Leads, depth: int) -> None:
        """Queue the leads that the job wants, and count the others."""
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
        choice, page = self._scope.links, PageLinks(url, leads.links, self._queued)
        unwanted = choice.left_out(links, page) if links else choice.left_out(listed)
        if marked := [link for link in leads.nofollow if link not in self._queued and link != url]:
            unwanted |= dict.fromkeys(self._scope.within(marked), "nofollow")
        if unwanted or leads.bad_entries:
            update.left_out += self._count(source, unwanted, leads.bad_entries)
            links, listed = ([link for link in some if link not in unwanted] for some in (links, listed))
        as_linked = self._name(source.asked or url) if links else ""
        for link in links:
            link_steps = traps.calendar_steps(as_linked, steps, self._name(link))
            update.rows += self._link_rows(link, source, depth, steps=link_steps)
        for link in listed:
            update.rows += self._first_turns(self._target(link, url, parent=source.id), 0)
        update.rows += self.sitemap_rows(leads.sitemaps, source.id, url, steps + 1)
        for licence in leads.licences:
            target = Target(masked_link(licence, url), source.identity, Role.RSL)
            update.rows.append(self._row(target, Rank.NEXT, 0))

    def _not_in_frontier(self, links: list[str], depth: int) -> list[str]:
        """Return the links that have no row at this depth or nearer yet.

        Looking a link up is far quicker than planning it again. One with a route may be two rows.
        """
        first = self._job.identities[0]
        keys = {row_key(first, self._name(link)): link for link in links if "#" not in link}
        with self._workspace.read() as ledger:
            known = frontier.depths(ledger, self._job.id, list(keys))
        self._queued.update((keys[key], its_depth) for key, its_depth in known.items())
        return [link for link in links if self._queued.get(link, depth + 1) > depth]

    def _count(self, source: Reply, unwanted: dict[str, str], bad_entries: int) -> list[LinksLeftOut]:
        """Return the event that counts a page's unwanted links, if any are new."""
        by_reason = defaultdict(list)
        for link, reason in unwanted.items():
            if link not in self._counted:
                by_reason[reason].append(link)
        self._counted.update(unwanted)
        counts = [
            LeftOut(reason, len(links), urls.without_session(self._scope.people.link(masked_link(links[0]))))
            for reason, links in by_reason.items()
        ]
        counts += [LeftOut("bad-entry", bad_entries, source.url)] if bad_entries else []
        return [LinksLeftOut(job=source.job, url=source.url, links=tuple(counts))] if counts else []

    def _link_rows(self, link: str, source: Reply, depth: int, **fields: Any) -> list[NewRow]:
        """Return the rows for a link on a page, and remember that it is queued."""
        self._queued[link] = min(depth, self._queued.get(link, depth))
        return self._first_turns(self._target(link, source.url, parent=source.id, **fields), depth)

    def _target(self, link: str, found_on: str, **fields: Any) -> Target:
        link = self._scope.people.link(masked_link(link, found_on))
        return Target(link, self._job.identities[0], **fields)

    def _first_turns(self, target: Target, depth: int) -> list[NewRow]:
        """Return a page's first rows. A route such as `#/inbox` is a page of its own only to a browser."""
        rank = Rank.IN_TURN if depth == 0 else Rank.LINKED
        if "#" not in target.url:
            return [self._row(target, rank, depth)]
        targets = []
        if self._browsers != list(self._job.identities):
            targets.append(replace(target, url=target.address))
        if self._browsers:
            targets.append(replace(target, identity=self._browsers[0]))
        return [self._row(each, rank, depth) for each in targets]

    def _next_turn(self, row: QueueRow) -> list[NewRow]:
        """Return the next identity's row. They take turns, so each knows if the one before was refused."""
        target = row.target
        order = self._browsers if "#" in target.url else self._job.identities
        later = order[order.index(target.identity) + 1 :] if target.role is not Role.SITEMAP else ()
        return [
            self._row(replace(target, identity=name, chain=()), Rank.NEXT, row.depth) for name in later[:1]
        ]

    def _hop(self, row: QueueRow, hop: CrawlRequest, route: str = "") -> NewRow:
        """Return the row for a redirect's target. It keeps the route, as a browser does."""
        target = replace(
            row.target,
            url=hop.url + route,
            parent=hop.parent,
            chain=hop.chain,
            redirected_seed=hop.redirected_seed,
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
        owner = "" if target.role.is_rule_file else target.identity
        return NewRow(row_key(owner, self._name(target.url)), rank, depth, target)

    def _name(self, url: str) -> str:
        return page_name(url, self._job.policy.ignored_parameters)


def _moved_to(event: Conclusion) -> str | None:
    """Return where a rendered page tried to go. That is a hop too, but it cannot widen the scope."""
    rendering = event.rendering if isinstance(event, Reply) and event.outcome is Outcome.FETCHED else None
    return rendering.moved_to if rendering else None


def _path(url: str) -> str:
    """Return the path that all pages of a list have in common."""
    return traps.without_page_number(urls.split(url).target)[0].partition("&")[0]
