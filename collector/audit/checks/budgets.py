"""No job took or spent more than its limits."""

from __future__ import annotations

import math
from collections.abc import Iterator

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, Step
from collector.ledger.events import Imported, Intent, ModelIntent, ModelOutcome, Reply
from collector.policy.declared import Limits
from collector.values import SERVED, Role

_ROUNDING_DOLLARS = 1e-9


class LimitCounter:
    """Counts what jobs take. A limit is reported once, at the request that first passes it."""

    def __init__(self) -> None:
        self._used: dict[tuple[str, str, str], int] = {}
        self._passed: set[tuple[str, str, str, int]] = set()

    def take(self, job: str, url: str, unit: str, amount: int, limits: Limits) -> Iterator[Finding]:
        """Count an amount against the job's limit and the host's, and report a limit that it passes."""
        for key, host in ((unit, ""), (f"host_{unit}", urls.split(url).host)):
            self._used[job, key, host] = used = self._used.get((job, key, host), 0) + amount
            limit = getattr(limits, key)
            if limit and used > limit and (job, key, host, limit) not in self._passed:
                self._passed.add((job, key, host, limit))
                yield Finding(f"from this request on, the job is past limits.{key}, which is {limit:,}")


class Budgets(Check):
    """Adds up each job's pages, requests, bytes and dollars."""

    name = "budgets"
    title = "No limit on pages, requests, bytes or dollars was passed"
    sees = (Intent, Reply, Imported, ModelIntent, ModelOutcome)

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._allowance = LimitCounter()
        self._dollars: dict[str, float] = {}
        self._caps: dict[str, float] = {}  # for each open model call that was within its job's cap

    def see(self, step: Step) -> Iterator[Finding]:
        event, terms = step.event, step.request.terms if step.request else step.terms
        if event is None or terms is None:
            return
        limits, spent = terms.policy.limits, self._dollars.get(event.job, 0.0)
        if isinstance(event, Intent):
            for unit in ("requests", "pages") if event.role is Role.PAGE else ("requests",):
                yield from self._allowance.take(event.job, event.url, unit, 1, limits)
        elif isinstance(event, Imported):
            archive = self.history.jobs[event.job].archive
            if archive and archive.dialect != "files" and event.role is Role.PAGE:
                yield from self._allowance.take(event.job, event.url, "pages", 1, limits)
        elif isinstance(event, Reply):
            archived, body = (step.parsed.response_bytes, step.parsed.body_bytes) if step.parsed else (0, 0)
            if taken := max(archived, event.wire_bytes):
                yield from self._allowance.take(event.job, event.url, "bytes", taken, limits)
            if event.outcome in SERVED and not event.role.is_rule_file and body > limits.response_bytes:
                yield Finding(
                    f"its body has {body:,} bytes, and limits.response_bytes is {limits.response_bytes:,}"
                )
        elif isinstance(event, ModelOutcome):
            self._dollars[event.job] = spent + event.dollars
            cap = self._caps.pop(event.id, math.inf)
            if event.dollars and spent + event.dollars > cap + _ROUNDING_DOLLARS:
                total = spent + event.dollars
                yield Finding(
                    f"a model call took the job to ${total:.4f}, and limits.model_dollars is {cap:g}"
                )
        elif isinstance(event, ModelIntent):
            most = event.reserved_dollars
            if most and spent + most > limits.model_dollars + _ROUNDING_DOLLARS:
                yield Finding(
                    f"a model call that could cost ${most:.4f} was made with ${spent:.4f} spent, "
                    f"and limits.model_dollars is {limits.model_dollars:g}"
                )
            else:
                self._caps[event.id] = limits.model_dollars
