"""Who may fetch what, and how long it would take. Only the sites' rule files are requested."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from collector import urls
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied
from collector.crawl.gate import Gate, open_gate
from collector.crawl.site_rules import SiteFiles
from collector.policy.declared import Limits
from collector.policy.site import SiteRules
from collector.privacy.urls import shown_url, with_shown_urls
from collector.tasks import together
from collector.values import OnProgress, Outcome, Progress, Seed, Signal, Tokens, Verdict
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job
from collector.workspace.log import shown_signals

URLS_AT_A_TIME = 256


@dataclass(frozen=True, kw_only=True)
class Checked:
    """Whether one token may fetch one URL, and what decided it."""

    url: str
    token: str
    identity: str | None  # None for a token that is not ours, which is judged by robots.txt alone
    allowed: bool | None  # None when our own policy kept us from reading the site's rules
    group: str | None = None
    rule: str | None = None
    line: int | None = None
    reason: str | None = None
    detail: str | None = None
    failed: bool = False  # the rules could not be read, so the site is closed for now
    delay_seconds: float = 0
    signals: tuple[Signal, ...] = ()


@dataclass(frozen=True)
class Forecast:
    """What a run would do with its seeds. Links and redirects would add to it."""

    stopped: tuple[Checked, ...]
    pages: int
    hosts: int
    beyond_budget: int
    seconds: float  # the least that the pace allows; hosts run side by side, so the slowest decides


def forecast(checked: Sequence[Checked], limits: Limits) -> Forecast:
    """Work out what a run would do with seeds that have been checked."""
    allowed = [row for row in checked if row.allowed]
    pages: Counter[str] = Counter()
    seconds: dict[str, float] = defaultdict(float)
    total = 0
    for row in allowed:
        host = urls.split(row.url).host
        if total < limits.pages and pages[host] < (limits.host_pages or limits.pages):
            total += 1
            pages[host] += 1
            seconds[host] += row.delay_seconds
    stopped = tuple(row for row in checked if not row.allowed)
    return Forecast(stopped, total, len(pages), len(allowed) - total, max(seconds.values(), default=0))


async def check_urls(
    workspace: Workspace, job: Job, seeds: Iterable[Seed], tokens: Sequence[str], report: OnProgress
) -> list[Checked]:
    """Check each distinct URL, and return a row for each token, ours first."""
    addresses = list(dict.fromkeys(seed.url.partition("#")[0] for seed in seeds))
    others = _OtherTokens(tokens)
    checked: list[Checked] = []
    async with open_gate(workspace, job) as gate:
        for start in range(0, len(addresses), URLS_AT_A_TIME):
            report(Progress("Checking", start, len(addresses)))
            some = addresses[start : start + URLS_AT_A_TIME]
            for rows in await together(_check(gate, url, others) for url in some):
                checked += rows
    return checked


class _OtherTokens:
    """Other crawlers' view of the robots.txt that we were served. We never present as them to ask."""

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = tokens
        self._rules: dict[tuple[tuple[str, ...], str], SiteRules] = {}

    def rules(self, site: SiteFiles, token: str) -> SiteRules:
        key = (site.requests, token)
        if key not in self._rules:
            if len(self._rules) > URLS_AT_A_TIME * len(self.tokens):
                self._rules.clear()
            self._rules[key] = SiteRules(site.files, Tokens((token,)))
        return self._rules[key]


async def _check(gate: Gate, url: str, others: _OtherTokens) -> list[Checked]:
    attempts = [Attempt(CrawlRequest(url, name)) for name in gate.job.identities]
    rows = [await check_one(gate, attempt) for attempt in attempts]
    site, ours = attempts[0].site, rows[0]
    for token in others.tokens:
        if site is None or site.files[0].state == "unreachable":
            unread = Checked(url=ours.url, token=token, identity=None, allowed=False if ours.failed else None)
            rows.append(replace(unread, failed=ours.failed, reason=ours.reason, detail=ours.detail))
        else:
            rows.append(_theirs(url, token, others.rules(site, token)))
    return rows


async def check_one(gate: Gate, attempt: Attempt, denial: Denied | None = None) -> Checked:
    """Return what the gate would say to a request, short of budgets and pace.

    `denial` is a cause that the caller knows already.
    """
    request = attempt.request
    if denial is None:
        try:
            await gate.screen.check(attempt)
        except Denied as denied:
            denial = denied
        except Deferred as deferred:
            denial = Denied(deferred.reason, deferred.detail, Outcome.FAILED)
    with gate.workspace.read() as ledger:
        (blocked,) = gate.control.blocked_reasons(ledger, [request])
    if blocked and (denial is None or blocked.reason == "withdrawn"):
        denial = blocked
    token, site = gate.policy.identities[request.identity].token, attempt.site
    verdict = attempt.verdict or Verdict(False, token)
    return Checked(
        url=shown_url(request.url),
        token=token,
        identity=request.identity,
        allowed=denial is None,
        group=verdict.group,
        rule=verdict.rule,
        line=verdict.line,
        reason=denial.reason if denial else None,
        detail=with_shown_urls(denial.detail) if denial else None,
        failed=denial is not None and denial.outcome is Outcome.FAILED,
        delay_seconds=max(gate.policy.pace.delay_seconds, site.rules.delay if site else 0),
        signals=shown_signals(site.rules.signals(request.url)) if site else (),
    )


def _theirs(url: str, token: str, rules: SiteRules) -> Checked:
    """Return what a site's robots.txt says to a token that is not ours."""
    verdict = rules.verdict(url)
    return Checked(
        url=shown_url(url),
        token=token,
        identity=None,
        allowed=verdict.allowed,
        group=verdict.group,
        rule=verdict.rule,
        line=verdict.line,
        reason=None if verdict.allowed else "robots",
        delay_seconds=rules.delay,
        signals=shown_signals(rules.signals(url)),
    )
