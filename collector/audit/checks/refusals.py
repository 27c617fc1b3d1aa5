"""A site's refusal was final."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, Step
from collector.ledger.events import Answer, Imported, Intent, Reply
from collector.policy.archives import names_that_bar
from collector.policy.budgets import Usage, why_host_is_closed
from collector.policy.declared import Identity, Policy
from collector.policy.outcomes import RefusalInForce, presented_as, refusal_names, ruled_out_by
from collector.policy.rule_files import closes_site
from collector.policy.use import judge_use
from collector.urls.traps import MOST_REDIRECTS
from collector.values import SERVED, Outcome, Role
from collector.workspace.scratch import Shelf


class Refusals(Check):
    """Keeps track of what each site refused, and reports a request that this had ruled out."""

    name = "refusals"
    title = "No request was made that a refusal had ruled out"
    sees = (Intent, Reply, Imported)

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._refusals = Shelf[dict[str, RefusalInForce]]()
        self._redirects = Shelf[dict[str, str]]()  # by job and page, for each identity
        self._streaks: dict[tuple[str, str], Usage] = defaultdict(Usage)

    def see(self, step: Step) -> Iterator[Finding]:
        event = step.event
        if isinstance(event, Imported) and event.carried_by and not event.role.is_rule_file and step.terms:
            for refusal in self._refusals_of(names_that_bar(step.terms.declared, event.url))[:1]:
                yield Finding(
                    f"it was taken from an archive after its site refused request {refusal.request}"
                )
        if (request := step.request) is None:
            return
        intent, policy = request.intent, request.terms.declared
        identity = policy.identities.get(intent.identity)
        if identity is None:  # the check of headers reports it
            return
        streaks = self._streaks[intent.job, urls.split(intent.url).host]
        if step.answered is None:
            yield from self._asked(intent, policy, streaks)
        elif intent.role is Role.ROBOTS and intent.edition >= 2:
            self._note_robots(step.answered.event, identity)
        elif intent.role in (Role.PAGE, Role.CONTROL, Role.SITEMAP, Role.SURVEY, Role.ARCHIVE):
            reply = step.answered.event
            if reply.outcome is Outcome.REFUSED:
                streaks.note_refused(reply.identity)
            elif reply.outcome in SERVED:
                opted_out = reply.role is not Role.SITEMAP and judge_use(policy, step.signals).restrictions
                streaks.note_served(reply.identity, opted_out=bool(opted_out))
            elif reply.location is not None and intent.edition >= 2:
                standing = self._refusals_of(_names(intent, policy, [reply.location]))
                to_wall = ruled_out_by(standing, reply.job, identity, reply.role) is not None
                streaks.note_redirect(reply.identity, reply.url, reply.location, to_wall=to_wall)
            self._note(reply, _names(intent, policy, (*step.answered.chain, reply.url)), identity)

    def _asked(self, intent: Intent, policy: Policy, streaks: Usage) -> Iterator[Finding]:
        identity = policy.identities[intent.identity]
        standing = self._refusals_of(_names(intent, policy, [intent.url]))
        if not intent.role.is_rule_file:
            standing += self._behind_redirects(intent, presented_as(identity))
        is_bound = intent.edition >= 2 or not intent.role.is_rule_file
        if is_bound and (refusal := ruled_out_by(standing, intent.job, identity, intent.role)):
            yield Finding(f"{intent.identity} asked for it after request {refusal.request} was refused it")
        elif closed := why_host_is_closed(policy, intent.identity, streaks):
            yield Finding(f"it was asked for after {closed[1]}")

    def _refusals_of(self, names: Iterable[str]) -> list[RefusalInForce]:
        """Return the refusals that stand under any of these names of a page."""
        return [refusal for name in names for refusal in (self._refusals.get(name) or {}).values()]

    def _behind_redirects(self, intent: Intent, presented: str) -> Iterator[RefusalInForce]:
        """Yield the refusals that other identities met where this page redirected them.

        A wall is asked for once, however many pages led another identity to it.
        """
        page = urls.comparable(intent.url)
        for other in (self._redirects.get(f"{intent.job} {page}") or {}).keys() - {presented}:
            for hop in islice(self._hops(intent.job, page, other), MOST_REDIRECTS):
                refusal = (self._refusals.get(hop) or {}).get(other)
                if refusal and refusal.job == intent.job:
                    yield refusal

    def _hops(self, job: str, page: str, presented: str) -> Iterator[str]:
        """Yield the URLs that this identity was sent to from the page. A loop has no end."""
        while onward := (self._redirects.get(f"{job} {page}") or {}).get(presented):
            yield (page := onward)

    def _note(self, reply: Answer, names: set[str], identity: Identity) -> None:
        """Note a page's redirect or refusal, or lift the refusal.

        A refusal covers the URLs that redirected to it, until a later job is served as that identity.
        """
        presented = presented_as(identity)
        if reply.location is not None:
            key = f"{reply.job} {urls.comparable(reply.url)}"
            known = self._redirects.get(key) or {}
            self._redirects[key] = known | {presented: urls.comparable(reply.location)}
        for page in names:
            standing = self._refusals.get(page) or {}
            if reply.outcome is Outcome.REFUSED and not identity.borrowed:
                self._refusals[page] = standing | {presented: RefusalInForce(presented, reply.job, reply.id)}
            elif reply.outcome in SERVED and presented in standing and standing[presented].job != reply.job:
                del standing[presented]
                self._refusals[page] = standing

    def _note_robots(self, reply: Answer, identity: Identity) -> None:
        """Note or lift a refusal of robots.txt.

        A refusal of the whole site stands until the same identity is let in.
        """
        url, presented = urls.comparable(reply.asked or reply.url), presented_as(identity)
        closes = closes_site(reply.status, reply.refusal, reply.reason)
        standing = self._refusals.get(url) or {}
        if closes and not identity.borrowed:
            self._refusals[url] = standing | {presented: RefusalInForce(presented, reply.job, reply.id)}
        elif closes is False and presented in standing:
            del standing[presented]
            self._refusals[url] = standing


def _names(intent: Intent, policy: Policy, pages: Iterable[str]) -> set[str]:
    return refusal_names(policy, pages) if intent.edition >= 2 else set(map(urls.comparable, pages))
