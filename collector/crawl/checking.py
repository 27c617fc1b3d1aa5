"""Who may fetch what, and how long it would take. Only the sites' rule files are requested."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial

from collector import urls
from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied
from collector.crawl.gate import Gate, open_gate
from collector.policy.declared import Limits
from collector.policy.site import SiteRules
from collector.privacy.urls import shown_url, with_shown_urls
from collector.tasks import for_each
from collector.values import OnProgress, Outcome, Seed, Signal, Tokens, Verdict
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
    rules_for = lru_cache(URLS_AT_A_TIME * len(tokens))(SiteRules)
    async with open_gate(workspace, job) as gate:
        check = partial(_check, gate, tokens, rules_for)
        checked = await for_each(check, addresses, URLS_AT_A_TIME, "Checking", report)
    return [row for rows in checked for row in rows]


async def _check(
    gate: Gate, others: Sequence[str], rules_for: Callable[..., SiteRules], url: str
) -> list[Checked]:
    """Check one URL. We never ask as another crawler, so it is judged by the robots.txt that we got."""
    attempts = [Attempt(CrawlRequest(url, name)) for name in gate.job.identities]
    rows = [await check_one(gate, attempt) for attempt in attempts]
    site, ours = attempts[0].site, rows[0]
    for token in others:
        if site is None or site.files[0].state == "unreachable":
            unread = Checked(url=ours.url, token=token, identity=None, allowed=False if ours.failed else None)
            rows.append(replace(unread, failed=ours.failed, reason=ours.reason, detail=ours.detail))
        else:
            rows.append(_theirs(url, token, rules_for(site.files, Tokens((token,)))))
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
