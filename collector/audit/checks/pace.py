"""No host was asked sooner, or by more connections, than the policy and the host itself allow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding, cannot_tell
from collector.audit.history import History, LoggedRequest, Step
from collector.ledger.events import Intent, LateOutcome, RenderStarted, Reply
from collector.policy.pace import CLOCK_STEP_SECONDS, retry_after
from collector.values import Outcome, Role
from collector.workspace.scratch import Shelf

CLOCK_SECONDS = 0.001  # timers and the wall clock differ by less than this
_LEAD_SECONDS = 1.0  # an intent is logged less than this before its turn


class Send(NamedTuple):
    """When a request left, and the delay that it owed its host."""

    at: float
    delay: float
    url: str
    event: int | None = None
    precision: float = CLOCK_SECONDS

    @property
    def key(self) -> str:
        """A key that sorts by host, and then by time."""
        return f"{urls.split(self.url).host} {self.at:020.6f}"


class PaceKept(Check):
    """Checks the gaps between requests to a host, the open connections and the host's pauses."""

    name = "pace"
    title = "Each host's delay, connection limit and Retry-After were kept"
    sees = (Intent, Reply, RenderStarted, LateOutcome)
    reads_rule_files = True

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._sends = Shelf[Send]()  # outcomes are not logged in the order of sending
        self._unknown = Shelf[Send]()  # a late outcome may yet say when they left
        self._paused_until: dict[str, float] = {}
        self._last_at: dict[str, float] = {}  # when each host last answered
        self._bound_by: dict[str, float] = {}  # for an open request, the pause that was known before it
        self._open: dict[str, set[str]] = defaultdict(set)  # by host, the requests that hold a connection

    def see(self, step: Step) -> Iterator[Finding]:
        """Note one event, and report a request that was over the connection limit or in a pause.

        A page's sub-requests keep to their host's pauses, but to the visit's own limits otherwise.
        """
        if isinstance(step.event, RenderStarted):
            self._open[urls.split(step.event.url).host].discard(step.event.id)
        elif isinstance(step.event, LateOutcome):
            self._late(step.event)
        if (request := step.request) is None:
            return
        host = urls.split(request.intent.url).host
        if isinstance(step.event, Reply):
            self._open[host].discard(step.event.id)
            self._last_at[host] = step.event.at
            yield from self._sent(request, step.event, step)
            head = step.parsed.head if step.parsed else None
            asked = retry_after(head, step.event.sent_at or request.intent.at) if head else None
            if until := max(asked or 0, step.event.retry_at or 0):
                self._paused_until[host] = max(until, self._paused_until.get(host, 0))
            return
        last = self._last_at.get(host, 0)
        if last > request.intent.at + CLOCK_STEP_SECONDS and self._paused_until.pop(host, 0) > last:
            yield cannot_tell("the clock was set back after the host had asked for a pause")
        self._bound_by[request.intent.id] = self._paused_until.get(host, 0)
        if request.intent.role is Role.RESOURCE:
            return
        self._open[host].add(request.intent.id)
        if (count := len(self._open[host])) > (most := request.terms.policy.pace.connections):
            yield Finding(f"{count} requests to the host were open, and pace.connections is {most}")

    def finish(self) -> Iterator[Finding]:
        return delay_breaches(self._sends.values())

    def _late(self, late: LateOutcome) -> None:
        host, send = urls.split(late.url).host, self._unknown.pop(late.id)
        self._paused_until[host] = max(late.retry_at or 0, self._paused_until.get(host, 0))
        if send and late.sent_at is not None:
            send = send._replace(at=late.sent_at)
            self._sends[f"{send.key} {send.event}"] = send

    def _sent(self, request: LoggedRequest, reply: Reply, step: Step) -> Iterator[Finding]:
        until = self._bound_by.pop(reply.id)
        sent_at = (step.parsed and step.parsed.sent_at) or reply.sent_at
        if sent_at is not None and reply.role is not Role.RESOURCE:
            send = Send(sent_at, request.delay, reply.url, request.seq)
            self._sends[f"{send.key} {request.seq}"] = send
        elif reply.outcome is Outcome.UNKNOWN and reply.role is not Role.RESOURCE:
            self._unknown[reply.id] = Send(request.intent.at, request.delay, reply.url, request.seq)
        if reply.sent and (early := until - (sent_at or request.intent.at + _LEAD_SECONDS)) > CLOCK_SECONDS:
            yield pause_breach(early)


def pause_breach(early: float) -> Finding:
    return Finding(f"it was sent {early:.2f} s before the host's Retry-After was up")


def delay_breaches(sends: Iterable[Send]) -> Iterator[Finding]:
    """Report each request that followed its host's last one too soon. `sends` are sorted by key."""
    for before, send in pairwise(sends):
        gap = send.at - before.at
        if gap <= send.delay - send.precision and urls.split(before.url).host == urls.split(send.url).host:
            text = f"it was sent {gap:.3f} s after the host's last request, and the delay is {send.delay:g} s"
            yield Finding(text, event=send.event, url=send.url)
