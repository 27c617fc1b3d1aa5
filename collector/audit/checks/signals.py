"""What sites said of their pages' use held back requests, model calls and records."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from collector.audit.checks.base import Check
from collector.audit.checks.robots import stale_rule_file
from collector.audit.findings import Finding, cannot_tell
from collector.audit.history import LoggedRequest, Step
from collector.ledger.events import (
    Answer,
    Intent,
    ModelIntent,
    ModelReplyReused,
    PageExtracted,
    PageHandedOver,
)
from collector.policy.use import Permission, judge_use
from collector.values import SERVED, Role, Signal


class Signals(Check):
    """Checks that rule files were read before each request, and that their signals were obeyed."""

    name = "signals"
    title = "The rule files that the purpose needs were read first, and their signals obeyed"
    sees = (Intent, Answer)
    reads_rule_files = True

    def see(self, step: Step) -> Iterator[Finding]:
        if isinstance(step.event, Intent) and step.request and not step.event.role.is_rule_file:
            yield from self._before(step.request)
        elif step.terms and step.parsed and step.parsed.body_bytes:
            policy = (step.request.terms if step.request else step.terms).policy
            if not judge_use(policy, step.signals).keep_body:
                yield Finding("its body was stored, though the site asked that it not be")

    def _before(self, request: LoggedRequest) -> Iterator[Finding]:
        intent, rules, terms = request.intent, request.rules, request.terms
        if rules.site is None:  # the check of robots.txt reports it
            return
        for (role, _), reading in list(rules.readings.items())[1:]:
            if reading is None and (terms.is_other or (self.history.source.site and role is Role.RSL)):
                yield cannot_tell(f"the policy needs the site's {role} file, which is not in the evidence")
            elif reading is None:
                yield Finding(f"it was asked for before the site's {role} file had been")
            elif reading.id not in intent.rules and not terms.is_other:
                yield Finding(f"it does not name the latest {role} file that the job had read")
            elif reading.retries is not None and reading.retries < terms.declared.limits.retries:
                yield Finding(f"the site's {role} file was given up before its retries had been made")
            else:
                yield from stale_rule_file(intent, role, reading)
        yield from (
            cannot_tell(f"the site's {role} file is damaged or withheld") for role in rules.unreadable
        )
        if (file := rules.site.unreachable) and file.role is not Role.ROBOTS:
            yield Finding(f"the site's {file.role} file could not be read, which closes the site")
        passed = self.history.passed_by_parent(intent)
        permission = judge_use(terms.policy, (*rules.site.signals(intent.url), *passed))
        is_for_model = intent.role is Role.PAGE and self.history.jobs[intent.job].is_for_model
        if permission.restrictions and intent.role is not Role.SITEMAP:
            yield signal_breach(f"it was asked for, for {terms.policy.purpose},", permission.restrictions)
        elif permission.against_model and is_for_model:
            yield signal_breach("it was asked for, for a model,", permission.against_model)


class _UseOfCapture(Check):
    def permission(self, step: Step, request: str, url: str) -> Permission | Finding:
        """Return what a capture's signals permit, or a finding if that cannot be worked out."""
        answered = self.history.answers.get(request)
        if answered is None or step.terms is None or answered.event.url != url:
            return Finding(f"it draws on request {request}, which is no capture of this URL")
        if answered.event.outcome not in SERVED:
            return Finding(f"it draws on a request whose outcome was {answered.event.outcome}")
        signals = answered.binding(self.history.signals_now(answered, step.terms))
        permission = judge_use(step.terms.policy, signals)
        if answered.unread and not permission.restrictions:
            return cannot_tell(f"the page could not be searched for signals ({answered.unread})")
        return permission


class ModelInput(_UseOfCapture):
    """Checks each page that a model or an MCP client was given against its signals."""

    name = "model-input"
    title = "No page went to a model against its signals"
    sees = (ModelIntent, ModelReplyReused, PageHandedOver)

    def see(self, step: Step) -> Iterator[Finding]:
        assert isinstance(step.event, self.sees)
        found = self.permission(step, step.event.request, step.event.url)
        if isinstance(found, Finding):
            yield found
        elif signals := found.against_model or found.restrictions:
            yield signal_breach("it was given to a model", signals)


class RecordUse(_UseOfCapture):
    """Checks each page that gave a record against its signals."""

    name = "records"
    title = "No record was made against a page's signals"
    sees = (PageExtracted,)

    def see(self, step: Step) -> Iterator[Finding]:
        assert isinstance(step.event, PageExtracted)
        if not step.event.records:
            return
        found = self.permission(step, step.event.id, step.event.url)
        if isinstance(found, Permission) and found.restrictions:
            yield signal_breach("a record was made", found.restrictions)
        elif isinstance(found, Finding) and (found.is_breach or step.event.outcome != "failed"):
            yield found  # the record of a page that could not be read holds nothing from it


def signal_breach(deed: str, signals: Iterable[Signal]) -> Finding:
    """Return the finding for something that was done against a signal."""
    first = next(iter(signals))
    return Finding(f"{deed} against {first.name}: {first.value} ({first.source})")
