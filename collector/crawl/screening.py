"""The gate's first half: whether a URL may be asked for at all.

The checks run in this order, so that nothing is resolved or fetched for a URL that an earlier one stops:
1. masked links, redirect loops and traps;  2. scope;  3. the address guard;  4. robots.txt;  5. use signals.
"""

from __future__ import annotations

import socket
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import takewhile

from collector import urls
from collector.crawl.attempt import Attempt, CrawlRequest, Denied
from collector.crawl.site_rules import RuleReader, SiteFiles
from collector.crawl.wire.resolver import SystemResolver
from collector.ledger.events import TermsListed
from collector.policy.archives import published
from collector.policy.cookies import is_redirect_loop
from collector.policy.feed_terms import FeedTerms
from collector.policy.scope import ScopeList, is_permitted
from collector.policy.use import judge_use
from collector.privacy.urls import masked_link
from collector.urls import traps
from collector.urls.patterns import LinkChoice
from collector.values import Outcome, Role
from collector.workspace import origins
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.people import WithdrawnPeople, withdrawn_people
from collector.workspace.rules import feed_terms
from collector.workspace.traffic import hops_to

REMEMBER_FEEDS = 256
REMEMBER_HOSTS = 50_000


class JobScope:
    """Where a job may go: by the policy's lists, or else to the hosts of its seeds."""

    def __init__(self, workspace: Workspace, job: Job) -> None:
        self._workspace, self._job = workspace, job.id
        scope, ignored = job.policy.scope, job.policy.ignored_parameters
        self.allow, self.deny = ScopeList(scope.allow, ignored), ScopeList(scope.deny, ignored)
        self.links = LinkChoice(job.follow, job.skip)
        self._seed_hosts = set[str]()  # only those in scope, since a seed's redirect can bring in another

    @cached_property
    def people(self) -> WithdrawnPeople:
        """The people who have withdrawn. A URL that names one of them is neither asked for nor logged."""
        with self._workspace.read() as ledger:
            return withdrawn_people(self._workspace, ledger)

    def within(self, links: Sequence[str]) -> list[str]:
        """Return the links that lie in scope. The others' hosts are never looked up."""
        if not links:
            return []
        if self.deny:
            links = [link for link in links if not self.deny.covering(link)]
        if self.allow:
            return [link for link in links if self.allow.covering(link)]
        hosts = [urls.split(link).host for link in links]
        if len(self._seed_hosts) > REMEMBER_HOSTS:
            self._seed_hosts.clear()
        if unknown := set(hosts) - self._seed_hosts:
            with self._workspace.read() as ledger:
                self._seed_hosts |= origins.in_scope(ledger, self._job, list(unknown))
        return [link for link, host in zip(links, hosts, strict=True) if host in self._seed_hosts]

    def check(self, request: CrawlRequest) -> None:
        """Raise Denied if a request lies outside the scope, or `--skip` names it."""
        entry, role = self.deny.covering(request.url), request.role
        # A denied path must not keep us from the rules of a site whose other pages we may have.
        if entry and (not role.is_rule_file or request.chain or "/" not in entry):
            raise Denied("scope", f"scope.deny lists {entry}")
        is_found = request.parent is not None and role in (Role.PAGE, Role.SITEMAP)
        if is_found and (pattern := self.links.skipped_by(request.url)):  # links to it are not even queued
            raise Denied("skipped", f"--skip names {pattern}")
        # A site may keep its sitemaps on another host, but the pages that they list are links like any other.
        is_exempt = not self.allow and request.depth == 0 and (request.is_seed or role is not Role.PAGE)
        is_exempt |= request.picture and not self.allow
        is_exempt |= role.is_rule_file or role in (Role.RESOURCE, Role.ARCHIVE)
        if not (is_exempt or self.within([request.url])):
            raise Denied("scope", "not in scope.allow" if self.allow else "not a seed's host")


class Screen:
    """Runs the checks that come before a request asks for its host's turn."""

    def __init__(self, workspace: Workspace, job: Job, scope: JobScope, rules: RuleReader) -> None:
        self._workspace, self._policy, self._scope, self._rules = workspace, job.policy, scope, rules
        self._own = [name for name in job.identities if not job.policy.identities[name].borrowed]
        self.resolver = SystemResolver()
        self._terms_in = lru_cache(REMEMBER_FEEDS)(self._read_terms_in)

    async def check(self, attempt: Attempt) -> None:
        """Fill in what is known before sending. Raises Denied, or Deferred if a rule file must wait."""
        request = attempt.request
        if urls.is_masked(request.url) or self._was_queued_unmasked(request):
            raise Denied("private-detail", "the link carries an email address, a key or a withdrawn name")
        if not request.role.is_rule_file and self._scope.people.link(request.url) != request.url:
            raise Denied("private-detail", "the URL names someone who has withdrawn")
        if request.chain:
            attempt.hops = hops_to(self._workspace, request.parent, len(request.chain))
        _check_loops_and_traps(attempt)
        self._scope.check(request)
        attempt.addresses = await self._vetted_addresses(urls.split(request.url).host)
        if request.role is not Role.ROBOTS and not published(request.url, request.role):
            await self._check_rules(attempt)

    def _was_queued_unmasked(self, request: CrawlRequest) -> bool:
        """Tell whether a link carries a private detail. A job of an earlier release may have queued one."""
        if request.role is Role.RESOURCE or not request.parent or masked_link(request.url) == request.url:
            return False
        found_on = hops_to(self._workspace, request.parent, 1)
        return any(masked_link(request.url, page.url) != request.url for page in found_on)

    async def _check_rules(self, attempt: Attempt) -> None:
        """Raise Denied if robots.txt or a signal in the site's rule files forbids the request."""
        request = attempt.request
        await self._check_what_others_were_told(attempt)
        _obey(attempt, await self._rules.robots(request))
        if request.role.is_rule_file:
            return
        attempt.site = site = await self._rules.all_rules(request)
        _check_readable(site)
        attempt.signals = site.rules.signals(request.url)
        # Its parent may state terms for it: a feed, a page that shows it, or a redirect.
        may_have_terms = request.depth == 0 or request.picture or request.chain
        if request.parent and may_have_terms and request.role is Role.PAGE:
            terms = self._terms_in(request.parent)
            attempt.signals += terms.signals(request.url, *request.chain[-1:], picture=request.picture)
        permission = judge_use(self._policy, attempt.signals)
        if permission.restrictions and request.role is not Role.SITEMAP:
            raise Denied.by_signals(permission.restrictions)
        attempt.waived = permission.waived

    def _read_terms_in(self, feed_request: str) -> FeedTerms:
        with self._workspace.read() as ledger:
            return feed_terms(ledger.about(TermsListed, feed_request))

    async def _check_what_others_were_told(self, attempt: Attempt) -> None:
        """Hold a request to the robots.txt that the job's earlier identities were served.

        A site may answer each crawler differently. All that our own identities were told binds a borrowed
        one. Among our own, a refusal binds the next.
        """
        request = attempt.request
        is_own = request.identity in self._own
        if is_own and request.role is not Role.PAGE:
            return
        for other in takewhile(lambda name: name != request.identity, self._own):
            site = await self._rules.robots(replace(request, identity=other))
            if not is_own or site.sources[0].outcome is Outcome.REFUSED:
                _obey(attempt, site)

    async def _vetted_addresses(self, host: str) -> tuple[str, ...]:
        """Return the host's addresses that may be contacted, or raise Denied if there are none."""
        try:
            addresses = await self.resolver(host)
        except OSError as error:
            if self._policy.proxy:  # behind a proxy, outside names often resolve only there
                return ()
            reason = "dns-unavailable" if error.errno == socket.EAI_AGAIN else "dns"
            detail = f"{host} does not resolve: {error.strerror or error}"
            raise Denied(reason, detail, Outcome.FAILED) from None
        networks = self._policy.scope.private_addresses
        permitted = tuple(address for address in addresses if is_permitted(address, networks))
        # A proxy picks the address itself, so there every one must be permitted.
        if not permitted or (self._policy.proxy and permitted != addresses):
            barred = next(address for address in addresses if address not in permitted)
            raise Denied("private-address", f"{barred} is not public, nor in scope.private_addresses")
        return permitted


def _check_loops_and_traps(attempt: Attempt) -> None:
    """Raise Denied for a chain of redirects, sitemaps or links that would not end."""
    request = attempt.request
    if is_redirect_loop(attempt.hops, request.url):
        raise Denied("redirect-loop", f"back here after {len(request.chain)} redirects", Outcome.FAILED)
    if len(request.chain) > traps.MOST_REDIRECTS:
        raise Denied("too-many-redirects", f"more than {traps.MOST_REDIRECTS}", Outcome.FAILED)
    if request.role is Role.SITEMAP and request.steps > traps.MOST_NESTED_SITEMAPS:
        raise Denied("trap", f"sitemaps nested over {traps.MOST_NESTED_SITEMAPS} deep")
    is_link = request.depth > 0 and not request.chain and request.role is not Role.RESOURCE
    if is_link and not request.picture and (trap := traps.trap(request.url, request.steps)):
        raise Denied("trap", trap)


def _obey(attempt: Attempt, site: SiteFiles) -> None:
    """Note what the site's robots.txt says of the request, and raise Denied if it forbids it."""
    attempt.site, attempt.verdict = site, None
    if site.files[0].state == "unreachable":
        _check_readable(site)
    attempt.verdict = verdict = site.rules.verdict(attempt.request.url)
    if not verdict.allowed:
        raise Denied("robots", f"{verdict.rule} (line {verdict.line}, for {verdict.group})")


def _check_readable(site: SiteFiles) -> None:
    """Raise Denied if a rule file could not be read, which closes the site for now."""
    file = site.rules.unreachable
    if file is None:
        return
    source = site.sources[site.files.index(file)]
    if source.reason in ("withdrawn", "refused-before") and source.url == file.url:  # so is the whole site
        raise Denied(source.reason, source.detail or "")
    cause = ": ".join(filter(None, (source.reason or "unreadable", source.detail)))
    reason = "robots-unreachable" if file.role is Role.ROBOTS else "rules-unreachable"
    if source.reason == "no-tls" and source.url == file.url and file.role is Role.ROBOTS:
        reason = source.reason  # to try again would not help
    raise Denied(reason, f"{file.url} could not be read ({cause})", Outcome.FAILED)
