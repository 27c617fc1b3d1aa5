"""Each request lay inside its job's scope, and went to a permitted address."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, LoggedRequest, Step
from collector.audit.site_rules import Terms, tokens_of
from collector.ledger.events import Imported, Intent, JobStarted, Reply, SeedHosts
from collector.policy import rule_files
from collector.policy.archives import is_address_of, spellings
from collector.policy.declared import Policy
from collector.policy.scope import is_permitted
from collector.privacy.urls import masked_link
from collector.urls.patterns import LinkChoice
from collector.values import SERVED, Role
from collector.workspace.scratch import Shelf


class WithinScope(Check):
    """Checks each request's host, depth, role and address against the job and its policy."""

    name = "scope"
    title = "Each request was in scope, and went to a permitted address"
    sees = (JobStarted, SeedHosts, Intent, Reply, Imported)

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._hosts = Shelf[bool]()
        self._seed_redirects = Shelf[bool]()  # by request
        self._licences = _NamedLicences(history)
        self._choices: dict[str, tuple[LinkChoice, bool]] = {}  # by job, with whether it paginates

    def see(self, step: Step) -> Iterator[Finding]:
        event, request = step.event, step.request
        self._licences.see(step)
        if isinstance(event, JobStarted) and (event.follow or event.skip):
            self._choices[event.job] = LinkChoice(event.follow, event.skip), event.paginate
        elif isinstance(event, SeedHosts):
            for host in event.hosts:
                self._hosts[f"{event.job} {host}"] = True
        elif isinstance(event, Imported) and step.terms and self.history.jobs[event.job].archive:
            yield from self._capture_outside(event, step.terms)
        elif request and isinstance(event, Intent):
            yield from self._outside(event, request.terms)
            yield from self._pattern_breaches(event)
            yield from address_breaches(event.addresses, request.terms.policy)
        elif request and step.answered:
            reply = step.answered.event
            if reply.location and self._may_widen_scope(request.intent):
                self._seed_redirects[reply.id] = True
                self._hosts[f"{reply.job} {urls.split(reply.location).host}"] = True
            sent = step.parsed if step.parsed and step.parsed.request else None
            if sent and not request.terms.declared.proxy and sent.address not in request.intent.addresses:
                yield Finding(f"it went to {sent.address}, which had not been vetted")

    def _may_widen_scope(self, intent: Intent) -> bool:
        """Tell whether a request is for a seed, or for where a seed's redirects led.

        Before edition 3, sitemaps, their entries and next pages counted as seeds too.
        """
        if intent.depth > 0 or intent.role not in (Role.PAGE, Role.SITEMAP, Role.SURVEY):
            return False
        return intent.edition < 3 or intent.parent is None or bool(self._seed_redirects.get(intent.parent))

    def _outside(self, intent: Intent, terms: Terms) -> Iterator[Finding]:
        parts, job = urls.split(intent.url), self.history.jobs[intent.job]
        is_rule_file = intent.role.is_rule_file
        if intent.role is Role.ARCHIVE:
            yield from self._not_the_archives(intent)
            yield from list_breaches(intent.url, terms, intent.role, is_hop=bool(intent.asked))
            return
        if job.source in ("check", "archive") and not is_rule_file:
            yield Finding("its job was to ask for no pages")
        is_other_rule_file = is_rule_file and intent.role is not Role.ROBOTS  # which has its own check
        if intent.asked and is_other_rule_file and not self.history.is_hop(intent):
            yield Finding(f"it is logged as where the {intent.role} file redirected, which it is not")
        is_elsewhere = rule_files.PATHS.get(intent.role, parts.target) != parts.target
        if is_elsewhere and not intent.asked and is_other_rule_file:
            yield Finding(f"it is logged as the site's {intent.role} file, which lies elsewhere")
        if not intent.asked and intent.role is Role.RSL and not self._licences.were_named(intent):
            yield Finding("it is logged as a licence, but no robots.txt or page had named it as one")
        yield from list_breaches(
            intent.url, terms, intent.role, is_hop=bool(intent.asked), as_spelled=intent.edition < 3
        )
        if intent.role is Role.CONTROL and not self._repeats_page(intent):
            yield Finding("it is logged as a control, but repeats no page that this identity was served")
        if self._is_private_link(intent):
            yield Finding("it follows a link that carries an email address or a key")
        if intent.depth > job.depth:
            yield Finding(f"it is {intent.depth} links from a seed, and the job's depth is {job.depth}")
        # A site may keep its sitemaps on another host. In one site's bundle, what led to a host is withheld.
        is_led_to = intent.parent is not None and (
            self.history.source.site
            or (intent.role in (Role.SITEMAP, Role.SURVEY) and self.history.answers.get(intent.parent))
        )
        is_shown = intent.picture and intent.parent is not None
        if is_shown and not self._was_shown(intent):
            yield Finding("it is logged as a picture of a page that does not show it")
        is_exempt = is_rule_file or intent.role is Role.RESOURCE or terms.allow or is_led_to or is_shown
        if not (is_exempt or self._hosts.get(f"{intent.job} {parts.host}")):
            yield Finding("its host is not a seed's, nor one that a seed redirected to")

    def _was_shown(self, picture: Intent) -> bool:
        """Tell whether a picture's parent shows it or redirected to it, or could have done so unseen."""
        if (parent := self.history.answers.get(picture.parent or "")) is None:
            return bool(self.history.source.site)
        if picture.asked:
            return parent.event.picture
        if parent.markup.pictures is None or parent.is_copy:
            return parent.event.outcome in SERVED and not parent.event.picture
        return picture.url in parent.markup.pictures

    def _not_the_archives(self, intent: Intent) -> Iterator[Finding]:
        """Report a request that is logged as one to the job's archive, and went elsewhere."""
        archive = self.history.jobs[intent.job].archive
        if archive is not None and archive.dialect == "files":
            is_named = self._hosts.get(f"{intent.job} {urls.split(intent.url).host}")
            if is_named or (intent.asked and self.history.is_hop(intent)):
                return
        elif archive is not None and is_address_of(archive, intent.url):
            return
        yield Finding("it is logged as a request to the job's archive, which has no such address")

    def _capture_outside(self, capture: Imported, terms: Terms) -> Iterator[Finding]:
        """Report a capture that no answer of the archive had brought, or whose own URL was ruled out."""
        carrier = self.history.answers.get(capture.carried_by or "")
        is_carried = carrier and carrier.event.role is Role.ARCHIVE and carrier.event.outcome in SERVED
        if not (is_carried or self.history.source.site):
            yield Finding("no logged answer of the archive had brought it")
        if capture.role.is_rule_file:
            return
        if entry := next(filter(None, map(terms.deny.covering, spellings(capture.url))), None):
            yield Finding(f"scope.deny lists {entry}")
        elif terms.allow and not terms.allow.covering(capture.url):
            yield Finding("it is not in scope.allow")
        if capture.job in self._choices and capture.parent:
            choice, parent = self._choices[capture.job][0], self.history.answers.get(capture.parent)
            if pattern := choice.skipped_by(capture.url):
                yield Finding(f"--skip names {pattern}")
            elif parent and not parent.event.location and choice.is_unasked(capture.url):
                yield Finding("no --follow pattern names it")

    def _pattern_breaches(self, intent: Intent) -> Iterator[Finding]:
        """Report a link that --follow or --skip had ruled out."""
        is_link = intent.parent and intent.role in (Role.PAGE, Role.SITEMAP)
        if not (is_link and intent.job in self._choices):
            return
        choice, paginates = self._choices[intent.job]
        if pattern := choice.skipped_by(intent.url):
            yield Finding(f"--skip names {pattern}")
        elif intent.role is Role.PAGE and not intent.picture and choice.is_unasked(intent.url):
            if answered := self.history.answers.get(intent.parent or ""):
                parent = answered.event
                is_hop = parent.location or (parent.rendering and parent.rendering.moved_to)
                if is_hop or (paginates and intent.depth <= parent.depth):
                    return
            yield Finding("no --follow pattern names it")

    def _repeats_page(self, control: Intent) -> bool:
        answered = self.history.answers.get(control.parent or "")
        if answered is None or answered.event.role is not Role.PAGE:
            return False
        page = answered.event
        return (page.job, page.identity, page.url) == (control.job, control.identity, control.url)

    def _is_private_link(self, intent: Intent) -> bool:
        if intent.edition < 2 or intent.parent is None or masked_link(intent.url) == intent.url:
            return False
        running, answered = self.history.open.get(intent.parent), self.history.answers.get(intent.parent)
        found_on = running.intent if running else answered.event if answered else None
        return found_on is not None and masked_link(intent.url, found_on.url) != intent.url


def list_breaches(
    url: str, terms: Terms, role: Role, *, is_hop: bool, as_spelled: bool = False
) -> Iterator[Finding]:
    """Report a URL that scope.deny lists, or that scope.allow does not.

    A denied path does not keep us from the rules of a site whose other pages are allowed.
    """
    entry = terms.deny.covering(url, as_spelled=as_spelled)
    is_page = role in (Role.PAGE, Role.CONTROL, Role.SITEMAP, Role.SURVEY)
    if entry and (not role.is_rule_file or is_hop or "/" not in entry):
        yield Finding(f"scope.deny lists {entry}")
    elif is_page and terms.allow and not terms.allow.covering(url):
        yield Finding("it is not in scope.allow")


def address_breaches(addresses: Iterable[str], policy: Policy) -> Iterator[Finding]:
    """Report the first address that the policy does not permit."""
    for address in addresses:
        if not is_permitted(address, policy.scope.private_addresses):
            yield Finding(f"{address} is not public, nor in scope.private_addresses")
            return


class _NamedLicences:
    """The RSL documents that each job was pointed to. Nothing else may pass as one, exempt from the scope."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._named = Shelf[bool]()
        self._robots: LoggedRequest | None = None  # its file can be read from the next step on
        self._with_unseen_pages: set[str] = set()

    def see(self, step: Step) -> None:
        robots, self._robots, answered = self._robots, None, step.answered
        if robots:
            intent, policy = robots.intent, robots.terms.declared
            site = self._history.rules.site((intent.id,), tokens_of(policy, intent.identity))
            wanted = site.wanted_files(policy, "") if site else ()
            self._note(intent.job, [url for role, url in wanted if role is Role.RSL] if site else None)
        if answered and answered.event.role is Role.ROBOTS:
            self._robots = step.request
        elif answered and answered.event.outcome in SERVED and not answered.event.role.is_rule_file:
            is_seen = answered.head and answered.event.body_kept
            self._note(answered.event.job, answered.licences if is_seen else None)

    def were_named(self, intent: Intent) -> bool:
        """Return whether a robots.txt or a page named this URL as a licence, or could have done so unseen."""
        could_be_unseen = self._history.source.site or intent.job in self._with_unseen_pages
        return bool(could_be_unseen or self._named.get(f"{intent.job} {intent.url}"))

    def _note(self, job: str, named: Sequence[str] | None) -> None:
        if named is None:
            self._with_unseen_pages.add(job)
        for url in named or ():
            self._named[f"{job} {url}"] = True
