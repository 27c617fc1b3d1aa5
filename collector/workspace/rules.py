"""The rules in force for a capture, rebuilt from the archived rule files."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile
from typing import Literal, cast

from collector import urls
from collector.errors import DamagedEvidence, UnreadablePage
from collector.ledger import codec
from collector.ledger.events import Answer, Conclusion, Imported, PageTerms, Reply, TermsListed
from collector.policy import reasons
from collector.policy.declared import Policy
from collector.policy.feed_terms import FeedTerms
from collector.policy.outcomes import is_from_proxy
from collector.policy.rule_files import rule_file_state, url_of
from collector.policy.signals import linked_rsl, passed_by_redirect, response_signals, rsl_signals
from collector.policy.site import SiteRules, states_rules
from collector.privacy.urls import masked_link
from collector.values import SERVED, Head, Markup, Outcome, Role, RuleFile, Signal, Tokens
from collector.workspace.captures import seal
from collector.workspace.core import Workspace
from collector.workspace.ledger import Snapshot
from collector.workspace.sealed import Capture, response_in

RULE_FILE_BYTES = 2_000_000  # whatever the policy's limit for pages; RFC 9309 asks for 500 KiB
ENDLESS = ("redirect-loop", "too-many-redirects")
_NOT_THE_SITES = ("proxy", "http-407", "interrupted", "parser-killed")


def rule_file(last: Conclusion, capture: Capture | None) -> RuleFile:
    """Return what the last attempt on a rule file means. `capture` is needed when `has_rules(last)`.

    Where `is_given_up(last)`, the file is absent only if we did not have it before: the caller must look.
    """
    role, url = last.role, last.asked or last.url
    if isinstance(last, Answer) and capture is not None:
        try:
            data = capture.document(RULE_FILE_BYTES, prefix=True).data
        except UnreadablePage:
            return RuleFile(role, url, "unreachable")
        return RuleFile(role, url, "found", data, last.sha256)
    return RuleFile(role, url, "absent" if is_given_up(last) else _unread_state(last))


def _unread_state(last: Conclusion) -> Literal["found", "absent", "unreachable"]:
    if isinstance(last, Answer) and last.status is not None and (last.status >= 400 or last.refusal):
        return rule_file_state(last.role, last.status, last.refusal, last.reason)
    # Only robots.txt must be read. A site that keeps us from its other files has said nothing in them.
    kept_from_it = last.outcome is Outcome.DENIED or last.reason == "bad-redirect"
    is_absent = last.reason in ENDLESS or (kept_from_it and last.role is not Role.ROBOTS)  # RFC 9309, 2.3.1.2
    return "absent" if is_absent else "unreachable"


def is_given_up(last: Conclusion) -> bool:
    """Return whether the site failed to give an optional file. TDMRep says that it then has none."""
    has_begun = isinstance(last, Answer) and 200 <= (last.status or 0) < 300 and last.status != 202
    return (
        last.role in (Role.TDMREP, Role.AI_TXT)
        and last.outcome in (Outcome.FAILED, Outcome.THROTTLED)
        and not (has_begun or last.reason in _NOT_THE_SITES or reasons.of(last.outcome, last.reason).deferred)
        and _unread_state(last) == "unreachable"
    )


def has_rules(last: Conclusion) -> bool:
    """Return whether this is a file to obey: served whole, or a robots.txt that we stopped reading."""
    if not isinstance(last, Answer) or last.refusal or not 200 <= (last.status or 0) < 300:
        return False
    return last.outcome in SERVED or (last.role is Role.ROBOTS and last.reason == "too-large")


def load_rule_file(workspace: Workspace, ledger: Snapshot, last: Conclusion) -> RuleFile:
    """Return the rule file that an attempt gave, read from the archive."""
    url = last.asked or last.url
    if isinstance(last, Answer) and has_rules(last):
        return rule_file(last, seal(workspace, ledger, last).open())
    if _was_proxys(workspace, ledger, last) or (is_given_up(last) and _was_there(workspace, ledger, last)):
        return RuleFile(last.role, url, "unreachable")
    return rule_file(last, None)


def _was_proxys(workspace: Workspace, ledger: Snapshot, last: Conclusion) -> bool:
    """Return whether the answer was a proxy's error, which the first release logged as the site's."""
    if not isinstance(last, Reply) or last.address is not None or last.status is None:
        return False
    with suppress(DamagedEvidence, UnreadablePage):  # it may have been erased
        return is_from_proxy(last.url, response_in(workspace.records(ledger, last))[0], None)
    return False


def _was_there(workspace: Workspace, ledger: Snapshot, failure: Conclusion) -> bool:
    """Return whether the site's last real answer before this, in any job, was a file with rules."""
    url, role = failure.asked or failure.url, failure.role
    before = takewhile(lambda event: event.id != failure.id, ledger.about_urls(Conclusion, [url]))
    for event in reversed(list(before)):
        if isinstance(event, Reply) and (event.role, event.asked or event.url) == (role, url):
            try:
                file = None if is_given_up(event) else load_rule_file(workspace, ledger, event)
            except DamagedEvidence:
                return True
            if file and file.state != "unreachable":
                return states_rules(file)
    return False


def last_attempt(ledger: Snapshot, job: str, url: str, role: Role, identity: str | None) -> Conclusion | None:
    """Return a job's latest outcome for a rule file, as any identity if `identity` is None."""
    for event in reversed(ledger.about_urls(Conclusion, [url])):
        if (event.job, event.asked or event.url, event.role) == (job, url, role) and identity in (
            None,
            event.identity,
        ):
            return event
    return None


def feed_terms(listings: Iterable[TermsListed]) -> FeedTerms:
    """Return the terms that these readings of feeds leave in force. Give the oldest first."""
    terms = FeedTerms()
    for listing in listings:
        terms.add(listing.url, ((page.url, page.signals) for page in listing.pages))
    return terms


def terms_for(stating: Answer, bound: Iterable[str], signals: tuple[Signal, ...]) -> TermsListed:
    """Return the event by which a page binds its pictures, or a redirect its target."""
    terms = tuple(PageTerms(masked_link(url, stating.url), signals) for url in dict.fromkeys(bound))
    return TermsListed(job=stating.job, id=stating.id, url=stating.url, pages=terms)


def terms_of_imported_redirects(ledger: Snapshot, job: str) -> list[TermsListed]:
    """Return the events, if not yet logged, by which an archive's redirects bind where they lead.

    An archive holds a chain's hops in any order, so this must wait until all are in.
    """
    leads_to, stating = {}, []
    for each in ledger.stream(Imported, job):
        if each.location and each.role is Role.PAGE:
            leads_to[each.url] = each.location
            signals = passed_by_redirect(each.signals or (), to_picture=False)
            if signals and not ledger.find(TermsListed, each.id):
                stating.append((each, [each.location], signals))
    for _, chain, _ in stating:
        while (onward := leads_to.get(chain[-1])) and onward not in chain:
            chain.append(onward)
    return [terms_for(*each) for each in stating]


class RuleBook:
    """Reads each rule file once, however many captures it governs."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.site = lru_cache(maxsize=256)(self._site)
        self._filed = lru_cache(maxsize=256)(self._look_up)

    def signals(self, answer: Answer, head: Head, markup: Markup, policy: Policy) -> tuple[Signal, ...]:
        """Return all that the site said of this capture's use, given its head and its `scan`."""
        identity = answer.identity if answer.identity in policy.identities else next(iter(policy.identities))
        tokens, url = policy.tokens(identity), answer.url
        rules = answer.rules
        if isinstance(answer, Imported) and not rules:
            rules = self._imported_rules(answer, tokens, policy)
        signals = [*self.site(rules, tokens).signals(url), *response_signals(url, head, markup, tokens)]
        for licence in linked_rsl(url, head, markup):
            last = self._filed(answer.job, licence, Role.RSL)
            with self._workspace.read() as ledger:
                file = load_rule_file(self._workspace, ledger, last) if last else None
            signals += rsl_signals(file or RuleFile(Role.RSL, licence, "unreachable"), url)
        is_picture = answer.picture or markup.picture_rights is not None
        return (*signals, *self.feeds.signals(url, answer.asked, picture=is_picture))

    @cached_property
    def feeds(self) -> FeedTerms:
        """The terms in all the feeds that any job has read."""
        with self._workspace.read() as ledger:
            listings = [cast(TermsListed, codec.decode(body)) for body in ledger.bodies(TermsListed)]
        return feed_terms(sorted(listings, key=lambda listing: listing.id))

    def _site(self, rules: tuple[str, ...], tokens: Tokens) -> SiteRules:
        """Return the rules that an event names in its `rules` field."""
        files = []
        with self._workspace.read() as ledger:
            for request in rules:
                last = ledger.find(Conclusion, request)
                if last is None:
                    raise DamagedEvidence(f"the ledger has no outcome for rule file request {request}")
                files.append(load_rule_file(self._workspace, ledger, last))
        return SiteRules(files, tokens)

    def _imported_rules(self, answer: Imported, tokens: Tokens, policy: Policy) -> tuple[str, ...]:
        """Return whichever of the origin's rule files the outside archive holds."""
        origin = urls.split(answer.url).origin
        robots = self._filed(answer.job, url_of(Role.ROBOTS, origin), Role.ROBOTS)
        rules = (robots.id,) if robots and has_rules(robots) else ()
        wanted = self.site(rules, tokens).wanted_files(policy, origin)
        return (*rules, *(last.id for role, url in wanted if (last := self._filed(answer.job, url, role))))

    def _look_up(self, job: str, url: str, role: Role) -> Conclusion | None:
        with self._workspace.read() as ledger:
            return last_attempt(ledger, job, url, role, None)
