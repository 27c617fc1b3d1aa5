"""Sub-requests are exempt from the scope and the delay, so each must belong to a page that a browser ran."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, LoggedRequest, Step
from collector.ledger.events import Intent, Rendering, RenderStarted, Reply
from collector.policy.subrequests import fresh_until, held_back, kind_of
from collector.values import Role


@dataclass(slots=True)
class _Visit:
    page: LoggedRequest
    requests: int = 0
    bytes: int = 0
    edges: list[tuple[float, int]] = field(default_factory=list)  # 1 as a sub-request leaves, -1 as it ends


class Visits(Check):
    """Ties each sub-request to a running page, and holds each page to the browser's limits."""

    name = "visits"
    title = "Each sub-request came from a page that a browser was running, and each visit kept to its limits"
    sees = (RenderStarted, Intent, Reply)

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._running: dict[str, _Visit] = {}
        self._has_work = False

    @property
    def idle(self) -> str | None:
        return None if self._has_work else "no page ran in a browser"

    def see(self, step: Step) -> Iterator[Finding]:
        event, request = step.event, step.request
        self._has_work |= isinstance(event, RenderStarted) or getattr(event, "role", None) is Role.RESOURCE
        if isinstance(event, RenderStarted):
            yield from self._start(event)
        elif request and isinstance(event, Intent) and event.role is Role.RESOURCE:
            yield from self._asked(request)
        elif request and isinstance(event, Reply) and event.role is Role.RESOURCE:
            yield from self._answered(event, request, step)
        elif request and isinstance(event, Reply):
            yield from self._end(event, step)

    def _start(self, event: RenderStarted) -> Iterator[Finding]:
        page = self.history.open.get(event.id)
        if page and page.is_browsers and page.intent.role.loads_page and page.intent.url == event.url:
            self._running.setdefault(event.id, _Visit(page))
        else:
            yield Finding("it is logged as run in a browser, but no browser identity was asking for it")

    def _asked(self, request: LoggedRequest) -> Iterator[Finding]:
        intent, parent = request.intent, request.intent.parent or ""
        visit = self._running.get(parent)
        if visit and (visit.page.intent.job, visit.page.intent.identity) == (intent.job, intent.identity):
            visit.requests += 1
            return
        is_known = parent in self.history.open or self.history.answers.get(parent)
        # One site's bundle withholds the pages of others that load its files.
        if is_known or not (self.history.source.site and request.is_browsers):
            yield Finding("it is logged as a page's sub-request, but no such page was running")

    def _answered(self, reply: Reply, request: LoggedRequest, step: Step) -> Iterator[Finding]:
        kind = kind_of(reply.url, step.parsed.request_headers if step.parsed else ())
        if reply.sent and (objection := held_back(request.terms.policy.browser, reply.method, kind)):
            yield Finding(f"it was sent although {objection[1]}")
        if visit := self._running.get(reply.parent or ""):
            visit.bytes += reply.wire_bytes
            if reply.sent_at is not None:
                visit.edges += [(reply.sent_at, 1), (reply.at, -1)]

    def _end(self, reply: Reply, step: Step) -> Iterator[Finding]:
        visit = self._running.pop(reply.id, None)
        if visit is None:
            if reply.rendering:
                yield Finding("it has a rendered form, but was not logged as run in a browser")
            return
        is_refusal = step.answered and step.answered.event.refusal
        if is_refusal and step.parsed and not step.parsed.is_refused_by_script:
            yield Finding("the browser ran a refusal, which could solve a challenge")
        if reply.rendering:
            yield from self._browsed(reply, reply.rendering, visit)
        at_once = max(accumulate(change for _, change in sorted(visit.edges)), default=0)
        for key, used in (("requests", visit.requests), ("bytes", visit.bytes), ("connections", at_once)):
            if used > (limit := getattr(visit.page.terms.policy.browser, key)):
                yield Finding(f"its visit took {used:,} {key}, and browser.{key} is {limit:,}")

    def _browsed(self, page: Reply, rendering: Rendering, visit: _Visit) -> Iterator[Finding]:
        """Report scrolling, clicks and reused files that the policy does not allow."""
        limits = visit.page.terms.policy.browser
        if rendering.screens > limits.scroll:
            yield Finding(
                f"it was scrolled {rendering.screens:,} screens, and browser.scroll is {limits.scroll:,}"
            )
        for selector in rendering.presses:
            if selector not in limits.click:
                yield Finding(f"{selector} was pressed, which is not in browser.click")
        for request in rendering.reused:
            if (reused := self.history.answers.get(request)) is None:
                if not self.history.source.site:  # one site's bundle withholds the files of others
                    yield Finding(f"it reused request {request}, which has no answer in the ledger")
                continue
            file = reused.event
            if (file.job, file.identity, file.role) != (page.job, page.identity, Role.RESOURCE):
                yield Finding(f"it reused request {request}, which no page of this job and identity made")
            elif reused.head and fresh_until(reused.head, file.sent_at or file.at) < visit.page.intent.at:
                yield Finding(f"it reused request {request}, whose answer was not fresh or not to be cached")
