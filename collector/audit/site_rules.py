"""What bound each request: its job's policy, and the rule files then read, rebuilt from the archive."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from collector import urls
from collector.audit.opening import RecordsPlace
from collector.errors import CollectorError
from collector.ledger.events import Conclusion, Intent, Reply, WebEvent
from collector.policy.declared import Policy
from collector.policy.reasons import is_retryable
from collector.policy.rule_files import url_of
from collector.policy.scope import ScopeList
from collector.policy.site import SiteRules, states_rules
from collector.urls.traps import MOST_REDIRECTS
from collector.values import Outcome, Role, RuleFile, Tokens
from collector.workspace.rules import ENDLESS, has_rules, is_given_up, rule_file
from collector.workspace.scratch import Shelf
from collector.workspace.sealed import Capture, response_in

DAY_SECONDS = 24 * 3600
# A file is read again shortly before its day is up, while a request that it cleared may await its turn.
_RENEWED_AFTER_SECONDS = 23 * 3600
_ANSWERS_KEPT = 50
_SITES_KEPT = 256


class Terms:
    """The policy that a job declared, and the one that it is judged by.

    `policy` is `declared`, unless the audit asks whether another would have allowed the job.
    """

    def __init__(self, sha256: str, declared: Policy, other: Policy | None) -> None:
        self.sha256, self.declared, self.policy = sha256, declared, other or declared
        self.is_other = other is not None
        scope, ignored = self.policy.scope, self.policy.ignored_parameters
        self.allow, self.deny = ScopeList(scope.allow, ignored), ScopeList(scope.deny, ignored)
        self.tokens, self.headers = cache(self._tokens), cache(declared.headers)

    def _tokens(self, identity: str) -> Tokens:
        """Return the robots.txt tokens that bind an identity.

        Under another policy, the names that were presented still bind, and so do that policy's.
        """
        declared, judged = tokens_of(self.declared, identity), tokens_of(self.policy, identity)
        return Tokens(tuple(dict.fromkeys(declared.obeyed + judged.obeyed)), judged.also)


def tokens_of(policy: Policy, identity: str) -> Tokens:
    """Return an identity's tokens under a policy.

    The first identity stands in for one that the policy does not have.
    """
    return policy.tokens(identity if identity in policy.identities else next(iter(policy.identities)))


class RuleReading(NamedTuple):
    """One attempt on a rule file."""

    id: str
    at: float
    before: RuleReading | None = None  # the one that it renewed
    refused: bool = False
    retries: int | None = None  # so far, if it failed in a way that is tried again before a file is given up


@dataclass
class RulesInForce:
    """The rules for a request. `site` is None when its robots.txt is not in the evidence."""

    site: SiteRules | None = None
    readings: dict[tuple[Role, str], RuleReading | None] = field(default_factory=dict)  # robots.txt first
    unreadable: list[Role] = field(default_factory=list)  # were fetched, but are damaged or withheld

    @property
    def robots(self) -> RuleReading | None:
        return next(iter(self.readings.values()))

    @cached_property
    def ids(self) -> tuple[str, ...]:
        return tuple(reading.id for reading in self.readings.values() if reading)


class RuleHistory:
    """Every reading of a rule file so far, and the rules that those give."""

    def __init__(self) -> None:
        self._attempts = Shelf[tuple[Conclusion, RecordsPlace | None]]()
        self._latest = Shelf[RuleReading]()
        self._last_answers = Shelf[list[str]]()  # for each optional file, in any job
        self._before_failure = Shelf[list[str]]()  # the same, as they stood at each failure
        self._in_force: dict[Hashable, RulesInForce] = {}  # since the last attempt on any rule file
        self.file = lru_cache(maxsize=64)(self._file)
        self.site = lru_cache(maxsize=_SITES_KEPT)(self._site)

    def add(self, last: Conclusion, place: RecordsPlace | None, *, is_withheld: bool) -> None:
        """Note one attempt on a rule file.

        `last` is the outcome as the archive shows it. That a file was absent needs evidence too.
        """
        self._in_force.clear()
        if not is_withheld:
            self._attempts[last.id] = (last, place)
        url = last.asked or last.url
        if is_given_up(last):
            self._before_failure[last.id] = self._last_answers.get(url) or []
        elif isinstance(last, Reply) and last.role in (Role.TDMREP, Role.AI_TXT) and not last.location:
            self._last_answers[url] = [last.id, *(self._last_answers.get(url) or [])][:_ANSWERS_KEPT]
        key = _key(last, last.role, url, last.identity)
        before = self._latest.get(key)
        if before and last.at - before.at < _RENEWED_AFTER_SECONDS:
            before = before.before  # a hop or a retry
        may_pass = is_given_up(last) and is_retryable(
            last.outcome, last.reason, getattr(last, "status", None)
        )
        renewed, retries = before and before._replace(before=None), last.attempt if may_pass else None
        self._latest[key] = RuleReading(last.id, last.at, renewed, last.outcome is Outcome.REFUSED, retries)

    def latest(
        self, event: WebEvent, role: Role, url: str, identity: str | None = None
    ) -> RuleReading | None:
        """Return the reading of a rule file that binds an event."""
        reading = self._latest.get(_key(event, role, url, identity or event.identity))
        return reading.before if reading and reading.before and reading.before.id in event.rules else reading

    def in_force(self, event: WebEvent, terms: Terms, identity: str | None = None) -> RulesInForce:
        """Return the rules that bind an event.

        With `identity`, they are what that identity's robots.txt alone says of another's request.
        """
        origin = urls.split(event.url).origin
        key = (type(event), event.job, event.identity, event.role, event.rules, origin, terms, identity)
        if (found := self._in_force.get(key)) is None:
            if len(self._in_force) >= _SITES_KEPT:
                self._in_force.clear()
            found = self._in_force[key] = self._find_in_force(event, origin, terms, identity)
        return found

    def _find_in_force(
        self, event: WebEvent, origin: str, terms: Terms, identity: str | None
    ) -> RulesInForce:
        tokens = terms.tokens(identity or event.identity)
        url = url_of(Role.ROBOTS, origin)
        robots = self.latest(event, Role.ROBOTS, url, identity)
        found = RulesInForce(readings={(Role.ROBOTS, url): robots})
        site = self.site((robots.id,) if robots else (), tokens)
        if site is None:
            found.unreadable.append(Role.ROBOTS)
        elif robots or not isinstance(event, Intent):  # an outside archive may hold other rule files alone
            if identity is None and not event.role.is_rule_file:
                for role, wanted in site.wanted_files(terms.policy, origin):
                    found.readings[role, wanted] = self.latest(event, role, wanted)
            found.site = self.site(found.ids, tokens)
            if found.site is None:
                lost = (key for key, each in found.readings.items() if each and self.file(each.id) is None)
                found.unreadable += (role for role, _ in lost)
                found.site = site
        return found

    def _file(self, request: str) -> RuleFile | None:
        last, place = self._attempts.get(request) or (None, None)
        if last is not None and not has_rules(last):
            file = rule_file(last, None)
            return replace(file, state="unreachable") if self._is_unproven(last) else file
        if last is None or place is None:
            return None
        try:
            return rule_file(last, Capture(last.url, *response_in(place.records())))
        except CollectorError:
            return None

    def _is_unproven(self, last: Conclusion) -> bool:
        """Return whether a failure cannot stand for "no file".

        That is so if we had the file before, or if its redirects made no loop.
        """
        if last.reason in ENDLESS:
            hops, parent = list[str](), last.parent
            while parent and len(hops) <= MOST_REDIRECTS and (hop := self._attempts.get(parent)):
                hops.append(hop[0].url)
                parent = hop[0].parent
            is_endless = last.url in hops or len(hops) > MOST_REDIRECTS
            return last.role is Role.ROBOTS and not (is_endless or parent)  # a bundle may withhold a hop
        files = (self.file(request) for request in self._before_failure.get(last.id) or ())
        answer = next((file for file in files if file and file.state != "unreachable"), None)
        return answer is not None and states_rules(answer)

    def _site(self, requests: tuple[str, ...], tokens: Tokens) -> SiteRules | None:
        files = [file for request in requests if (file := self.file(request))]
        return SiteRules(files, tokens) if len(files) == len(requests) else None


def _key(event: WebEvent, role: Role, url: str, identity: str) -> str:
    """Return the key under which a job's reading of a rule file is kept.

    A job reads robots.txt as each identity, and other files once.
    """
    return f"{event.job} {role} {identity if role is Role.ROBOTS else ''} {url}"
