"""Judging any crawler's WARC or WACZ files by a policy and the rule files inside them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from collector import urls
from collector.audit.checks.archive import ArchiveFiles
from collector.audit.checks.budgets import LimitCounter
from collector.audit.checks.pace import Send, delay_breaches, pause_breach
from collector.audit.checks.robots import robots_breach
from collector.audit.checks.scope import address_breaches, list_breaches
from collector.audit.checks.signals import signal_breach
from collector.audit.findings import AuditedSite, Finding, Findings, cannot_tell
from collector.audit.outside_archives import Fetch, OutsideArchives
from collector.audit.report import AuditReport, CheckResult
from collector.audit.second_reader import SecondReader
from collector.audit.site_rules import DAY_SECONDS, Terms
from collector.audit.traffic import TrafficSummary
from collector.policy.crawlers import BROWSER_WORDS, well_known_in
from collector.policy.declared import Pace, Policy
from collector.policy.outcomes import judge_answer
from collector.policy.pace import retry_after
from collector.policy.rule_files import url_of
from collector.policy.signals import response_signals
from collector.policy.site import SiteRules
from collector.policy.use import judge_use
from collector.values import OnProgress, Outcome, Progress, Role, Tokens
from collector.workspace.log import named_outcome
from collector.workspace.scratch import Shelf
from collector.workspace.warc.outside_captures import oldest_first
from collector.workspace.workers import Workers

CHECKS = {
    "archive": "The files are whole, and each record matches its digest",
    "robots": "The robots.txt in the archives allowed each request",
    "scope": "Each request was within the policy's lists, and went to a permitted address",
    "pace": "Each host's delay and Retry-After were kept",
    "budgets": "No limit on pages, requests or bytes was passed",
    "refusals": "No page was asked for again after the site had refused it",
    "signals": "No request was made against a signal in the archived rule files",
}
_PRODUCT = re.compile(
    r"(?<![\w./+@-])([A-Za-z][A-Za-z_-]*)(?:/\d|(?<=[Bb]ot)\b|(?<=[Cc]rawler)\b|(?<=[Ss]pider)\b|$)"
)
_NOT_CRAWLERS = BROWSER_WORDS | {"version", "mobile", "headlesschrome", "edg", "opr", "trident"}

_Named = tuple[tuple[str, Role, str], ...]  # rule files: a capture, its role, and the URL first asked for


async def audit_archives(
    paths: Sequence[Path], policy: Policy | None, site: AuditedSite | None, on_progress: OnProgress
) -> AuditReport:
    """Audit other tools' archives.

    With no policy, only what the sites said binds: a crawler cannot breach terms that nobody set.
    """
    findings, traffic = Findings(site, [ArchiveFiles]), TrafficSummary(site)
    terms = Terms("", policy or Policy(pace=Pace(delay_seconds=0)), None)
    with closing(Workers()) as workers:
        archives = OutsideArchives(workers, terms.policy.limits.response_bytes)
        for done, path in enumerate(oldest_first(paths)):
            on_progress(Progress("Reading archives", done, len(paths)))
            for damage in await archives.read(path):
                findings.add(replace(damage, check="archive"))
    judge = _Judge(archives, terms, traffic, has_policy=policy is not None)
    for fetch in archives.fetches():
        if site is None or site.has(fetch.url):
            for check, found in judge.checks(fetch).items():
                for finding in found:
                    findings.add(replace(finding, check=check, url=fetch.url, file=fetch.file))
    for finding in delay_breaches(judge.sends.values()):
        findings.add(replace(finding, check="pace"))
    if not traffic.requests:
        findings.add(replace(cannot_tell("there is no web request to judge"), check="archive"))
    skipped = {} if policy else dict.fromkeys(("scope", "budgets"), "no policy was given")
    results = (
        CheckResult(number, name, title, findings.of(name), skipped.get(name))
        for number, (name, title) in enumerate(CHECKS.items(), 1)
    )
    return AuditReport(
        subject=", ".join(path.name for path in paths),
        checks=tuple(results),
        traffic=traffic,
        site=str(site) if site else None,
        other_policy=policy,
    )


class _Judge:
    """Applies each check to one request after another."""

    def __init__(
        self, archives: OutsideArchives, terms: Terms, traffic: TrafficSummary, *, has_policy: bool
    ) -> None:
        self._archives, self._terms, self._traffic, self._has_policy = archives, terms, traffic, has_policy
        self._site = lru_cache(maxsize=256)(self._read_site)
        self._second_reader = lru_cache(maxsize=256)(self._read_again)
        self._allowance = LimitCounter()
        self._paused: dict[str, tuple[float, float]] = {}  # by host: from, until
        self._refused_at = Shelf[float]()
        self.sends = Shelf[Send]()

    def checks(self, fetch: Fetch) -> dict[str, list[Finding]]:
        """Return each check's findings about one request. Call it in order of time."""
        policy, tokens = self._terms.policy, self._tokens(fetch)
        site = None if fetch.role is Role.ROBOTS else self._rules(fetch, tokens)
        delay = max(policy.pace.delay_seconds, site.delay if site else 0)
        found = {
            "robots": list(self._robots(fetch, site, tokens)),
            "scope": list(self._scope(fetch)) if self._has_policy else [],
            "pace": list(self._pace(fetch, delay)),
            "budgets": list(self._budgets(fetch)) if self._has_policy else [],
            "refusals": list(self._refusals(fetch)),
            "signals": list(self._signals(fetch, site, tokens)),
        }
        self._traffic.sent(fetch.url, fetch.at, delay)
        if fetch.parsed and fetch.parsed.head:
            judged = judge_answer(fetch.url, fetch.parsed.head, fetch.parsed.refusal, conditional=True)
            outcome = named_outcome(fetch.role, judged.outcome, fetch.parsed.head.status)
            self._traffic.ended(fetch.url, outcome, judged.reason, None)
        else:
            self._traffic.ended(fetch.url, Outcome.UNKNOWN, "no-response", None)
        return found

    def _tokens(self, fetch: Fetch) -> Tokens:
        """Return the robots.txt tokens that bind a request: its user agent's, and the policy's."""
        presented = crawler_token(self._archives.agent(fetch))
        declared = self._terms.tokens("")
        names = [presented] if presented else []
        if self._has_policy or not presented:
            names += declared.obeyed
        return Tokens(tuple(dict.fromkeys(names)), declared.also)

    def _rules(self, fetch: Fetch, tokens: Tokens) -> SiteRules | None:
        origin = urls.split(fetch.url).origin
        robots = self._robots_for(fetch)
        site = self._site(robots, tokens) if robots else None
        further = site and self._held(fetch, site.wanted_files(self._terms.policy, origin))
        return (self._site((*robots, *further), tokens) or site) if further else site

    def _robots_for(self, fetch: Fetch) -> _Named:
        return self._held(fetch, [(Role.ROBOTS, url_of(Role.ROBOTS, urls.split(fetch.url).origin))])

    def _read_again(self, robots: _Named, tokens: Tokens) -> SecondReader:
        file = self._archives.rule_file(*robots[0])
        return SecondReader(file.data if file else b"", tokens)

    def _held(self, fetch: Fetch, wanted: list[tuple[Role, str]]) -> _Named:
        """Return the captures of those wanted rule files that the archives hold."""
        keys = (self._archives.rule_capture(url, fetch.at or 0) for _, url in wanted)
        return tuple((key, role, url) for key, (role, url) in zip(keys, wanted, strict=True) if key)

    def _read_site(self, named: _Named, tokens: Tokens) -> SiteRules | None:
        files = [file for each in named if (file := self._archives.rule_file(*each))]
        return SiteRules(files, tokens) if files and files[0].role is Role.ROBOTS else None

    def _robots(self, fetch: Fetch, site: SiteRules | None, tokens: Tokens) -> Iterator[Finding]:
        if site is None and fetch.role is not Role.ROBOTS:
            yield cannot_tell("the archives hold no whole robots.txt for this site from within a day of it")
        elif site and not (verdict := site.verdict(fetch.url)).allowed:
            yield robots_breach(verdict)
        elif site:
            yield from self._second_reader(self._robots_for(fetch), tokens).doubts(fetch.url)

    def _scope(self, fetch: Fetch) -> Iterator[Finding]:
        yield from list_breaches(fetch.url, self._terms, fetch.role, is_hop=False)
        try:
            address = str(ip_address((fetch.address or urls.split(fetch.url).host).strip("[]")))
        except ValueError:
            self._traffic.counts["requests with no recorded address"] += 1
        else:
            yield from address_breaches([address], self._terms.policy)

    def _pace(self, fetch: Fetch, delay: float) -> Iterator[Finding]:
        if fetch.at is None:
            yield cannot_tell("its record has no date")
            return
        send, host = Send(fetch.at, delay, fetch.url, precision=fetch.precision), urls.split(fetch.url).host
        self.sends[f"{send.key} {self._traffic.requests:012}"] = send
        since, until = self._paused.get(host, (0.0, 0.0))
        if since < fetch.at <= until - fetch.precision:
            yield pause_breach(until - fetch.at)
        head = fetch.parsed.head if fetch.parsed else None
        if head and (asked := retry_after(head, fetch.at) or 0) > until:
            self._paused[host] = (since if fetch.at < until else fetch.at, asked)

    def _budgets(self, fetch: Fetch) -> Iterator[Finding]:
        taken = {
            "requests": 1,
            "pages": fetch.role is Role.PAGE,
            "bytes": fetch.parsed.response_bytes if fetch.parsed else 0,
        }
        for unit, amount in taken.items():
            yield from self._allowance.take("", fetch.url, unit, amount, self._terms.policy.limits)

    def _refusals(self, fetch: Fetch) -> Iterator[Finding]:
        """Report a request for a page that had been refused.

        Archives do not tell one job from the next, so a request a day later counts as a new job's.
        """
        refused_at = self._refused_at.get(fetch.url)
        if refused_at is not None and (fetch.at or 0) - refused_at < DAY_SECONDS:
            yield Finding("it was asked for again after the site had refused it")
        if fetch.parsed and fetch.parsed.refusal and not fetch.role.is_rule_file:
            self._refused_at[fetch.url] = fetch.at or 0

    def _signals(self, fetch: Fetch, site: SiteRules | None, tokens: Tokens) -> Iterator[Finding]:
        if fetch.role.is_rule_file:
            return
        policy, parsed = self._terms.policy, fetch.parsed
        if site and (restrictions := judge_use(policy, site.signals(fetch.url)).restrictions):
            yield signal_breach(f"it was asked for, for {policy.purpose},", restrictions)
        elif parsed and parsed.head:
            signals = response_signals(fetch.url, parsed.head, parsed.markup, tokens)
            if judge_use(policy, signals).restrictions:
                self._traffic.counts["pages that arrived with a restriction on this purpose"] += 1


def crawler_token(user_agent: str) -> str | None:
    """Return the name that a user agent gives its crawler, such as Wget or heritrix."""
    products = (name for name in _PRODUCT.findall(user_agent) if name.lower() not in _NOT_CRAWLERS)
    return next(iter(well_known_in(user_agent)), None) or next(products, None)
