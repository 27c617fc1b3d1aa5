"""robots.txt, as archived, allowed each request."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import lru_cache
from itertools import takewhile
from urllib.parse import parse_qs

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding, cannot_tell
from collector.audit.history import History, Step
from collector.audit.second_reader import SecondReader
from collector.audit.site_rules import DAY_SECONDS, RuleReading, RulesInForce, Terms
from collector.ledger.events import Imported, Intent
from collector.policy.archives import published, spellings
from collector.policy.rule_files import url_of
from collector.values import Role, Tokens, Verdict
from collector.workspace.scratch import Shelf


class Robots(Check):
    """Judges each request by the archived robots.txt, with our parser and then with a second."""

    name = "robots"
    title = "The robots.txt then in force allowed each request, for its identity"
    sees = (Intent, Imported)
    reads_rule_files = True

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._second_reader = lru_cache(maxsize=256)(self._read_again)
        self._looked_up = Shelf[bool]()  # robots.txt in an archive, by job and URL

    def see(self, step: Step) -> Iterator[Finding]:
        if isinstance(step.event, Imported) and step.terms:
            yield from self._as_archived(step.event, step.terms)
        if (request := step.request) is None:
            return
        intent, terms = request.intent, request.terms
        if intent.role is Role.ARCHIVE and "robots.txt" in intent.url:
            for url in parse_qs(intent.url.partition("?")[2]).get("url", ()):
                self._looked_up[f"{intent.job} {url}"] = True
        if published(intent.url, intent.role):
            return
        if intent.role is Role.ROBOTS:
            yield from self._exemption(intent)
            return
        if (only := self.history.source.site) and not only.has(intent.url):
            return  # a rule file's redirect to a host whose own rules the bundle withholds
        verdict = yield from _judge(intent, request.rules, intent.identity)
        if (reading := request.rules.robots) and intent.rules[:1] != (reading.id,):
            yield Finding("it names another robots.txt than the latest that its identity had read there")
        elif not terms.is_other and verdict and verdict.allowed and verdict != intent.verdict:
            yield Finding("the logged verdict is not the one that the archived robots.txt gives")
        if reading and verdict and verdict.allowed:
            yield from self._second_reader(reading.id, terms.tokens(intent.identity)).doubts(intent.url)
        yield from self._said_to_others(intent, terms)

    def _as_archived(self, capture: Imported, terms: Terms) -> Iterator[Finding]:
        """Judge a page from an archive's index by the robots.txt that was captured with it."""
        history, job = self.history, self.history.jobs[capture.job]
        if job.archive is None or job.archive.dialect == "files" or capture.role is not Role.PAGE:
            return
        url = url_of(Role.ROBOTS, urls.split(capture.url).origin)
        named = (history.answers.get(request) for request in capture.rules[:1])
        robots = next((each.event for each in named if each and each.event.role is Role.ROBOTS), None)
        if robots is None:
            read = history.rules.latest(capture, Role.ROBOTS, url)
            if read and (file := history.rules.file(read.id)) and file.state == "found":
                yield Finding("it was taken without regard to the robots.txt that the archive had given")
            elif not (history.source.site or self._looked_up.get(f"{capture.job} {url}")):
                yield Finding("it was taken before its site's robots.txt had been looked up in the archive")
        elif (robots.asked or robots.url) not in spellings(url):
            yield Finding("it names another site's robots.txt")
        elif (site := history.rules.site((robots.id,), terms.tokens(job.identities[0]))) is None:
            yield cannot_tell("the site's robots.txt is damaged or withheld")
        elif not (verdict := site.verdict(capture.url)).allowed:
            yield robots_breach(verdict)

    def _read_again(self, request: str, tokens: Tokens) -> SecondReader:
        file = self.history.rules.file(request)
        return SecondReader(file.data if file else b"", tokens)

    def _said_to_others(self, intent: Intent, terms: Terms) -> Iterator[Finding]:
        """Judge a request by the robots.txt that other identities were given.

        What our own identities were told binds a borrowed one. Among ours, a refusal binds the next.
        """
        identities = terms.declared.identities
        if intent.identity not in identities:  # the check of headers reports it
            return
        is_borrowed = identities[intent.identity].borrowed
        in_turn = self.history.jobs[intent.job].identities
        own = (name for name in in_turn if name in identities and not identities[name].borrowed)
        for other in takewhile(lambda name: name != intent.identity, own):
            rules = self.history.rules.in_force(intent, terms, other)
            if is_borrowed or (intent.role is Role.PAGE and rules.robots and rules.robots.refused):
                yield from _judge(intent, rules, other)

    def _exemption(self, intent: Intent) -> Iterator[Finding]:
        """Report a request that is falsely logged as robots.txt.

        Nothing else may pass as robots.txt, which needs no permission.
        """
        if not (
            self.history.is_hop(intent) if intent.asked else urls.split(intent.url).target == "/robots.txt"
        ):
            yield Finding("it is logged as robots.txt, but is neither that nor where that redirected")


def _judge(intent: Intent, rules: RulesInForce, identity: str) -> Generator[Finding, None, Verdict | None]:
    """Yield what one identity's robots.txt has against a request, and return its verdict."""
    verdict = rules.site.verdict(intent.url) if rules.site else None
    if rules.robots is None:
        yield Finding(f"it was asked for before {identity} had read the site's robots.txt")
    elif verdict is None:
        yield cannot_tell("the site's robots.txt is damaged or withheld")
    else:
        yield from stale_rule_file(intent, Role.ROBOTS, rules.robots)
        if not verdict.allowed:
            yield robots_breach(verdict)
    return verdict


def stale_rule_file(intent: Intent, role: Role, reading: RuleReading) -> Iterator[Finding]:
    """Report a rule file that was read more than a day before the request."""
    if (age := intent.at - reading.at) > DAY_SECONDS:
        yield Finding(f"the site's {role} had last been read {age / 3600:.1f} hours before")


def robots_breach(verdict: Verdict) -> Finding:
    """Return the finding for a request that robots.txt forbids."""
    if verdict.rule is None:
        return Finding("robots.txt could not be read, which closes the site")
    return Finding(f"robots.txt forbids it to {verdict.token}: {verdict.rule} (line {verdict.line})")
