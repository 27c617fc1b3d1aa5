"""What was asked of each host, summed up for the reports in memory that does not grow with the requests."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from collector import urls
from collector.audit.findings import AuditedSite
from collector.audit.history import LoggedRequest, Step
from collector.audit.sources import LedgerEntry
from collector.ledger.events import (
    Answer,
    Conclusion,
    Erased,
    Imported,
    Intent,
    LateOutcome,
    ModelIntent,
    PageExtracted,
    PageHandedOver,
    PersonWithdrawn,
    Reply,
    Withdrawn,
)
from collector.policy.declared import Policy
from collector.privacy.redaction import shown_link, shown_text
from collector.values import Outcome, Role
from collector.workspace.log import named_outcome

MOST_BARS = 90
EXAMPLES = 5
_UNSERVED = (Outcome.DENIED, Outcome.REFUSED, Outcome.THROTTLED, Outcome.FAILED, Outcome.UNKNOWN)
_COUNTED: dict[type, str] = {
    Imported: "captures imported",
    LateOutcome: "late outcomes",
    ModelIntent: "model calls",
    PageHandedOver: "pages handed to MCP clients",
    Withdrawn: "withdrawals",
    PersonWithdrawn: "withdrawals",
}


@dataclass(slots=True)
class Timeline:
    """Requests to one host in slots of time, which widen as the collection goes on."""

    seconds: float = 0.25
    slots: Counter[int] = field(default_factory=Counter)
    least_delay: float = math.inf
    most_delay: float = 0.0

    def add(self, at: float, delay: float) -> None:
        self.least_delay, self.most_delay = min(self.least_delay, delay), max(self.most_delay, delay)
        slot = int(at // self.seconds)
        is_new = slot not in self.slots
        self.slots[slot] += 1
        while is_new and max(self.slots) - min(self.slots) >= MOST_BARS:
            self._widen()

    def widened_to(self, seconds: float) -> Timeline:
        wider = replace(self)
        while wider.seconds < seconds:
            wider._widen()
        return wider

    def _widen(self) -> None:
        wider = Counter[int]()
        for slot, count in self.slots.items():
            wider[slot // 2] += count
        self.seconds, self.slots = self.seconds * 2, wider


@dataclass(slots=True)
class Unserved:
    """Requests to one host that were not served, for one reason."""

    outcome: str
    reason: str
    detail: str
    count: int = 0
    examples: list[str] = field(default_factory=list)


class TrafficSummary:
    """Counts of requests, outcomes, waivers and policies, for the report."""

    def __init__(self, site: AuditedSite | None) -> None:
        self._site = site
        self.requests = 0
        self.first_at, self.last_at = math.inf, -math.inf
        self.outcomes = Counter[str]()
        self.counts = Counter[str]()  # of other things, by a plural noun
        self.waivers = Counter[tuple[str, str]]()  # requests by signal and written reason
        self.borrowed = Counter[tuple[str, str]]()  # requests by token and written reason
        self.policies: dict[str, Policy] = {}
        self.jobs: dict[tuple[str, str], None] = {}  # each with the name of a policy that it ran under
        self.hosts: dict[str, Timeline] = {}
        self.unserved: dict[tuple[str, ...], Unserved] = {}

    def see(self, step: Step) -> None:
        entry, event = step.entry, step.event
        if event is None or entry.is_redacted:
            self.counts["events withheld"] += event is None and not entry.damage
            self.counts["events redacted"] += entry.is_redacted
        url = getattr(event, "url", None)
        if self._site and not (url and self._site.has(url)):
            return
        if isinstance(event, Answer):
            self._count_capture(event, entry)
        if entry.withheld:
            self.counts["WARC records withheld"] += len(entry.withheld)
        if noun := _COUNTED.get(type(event)):
            self.counts[noun] += 1
        elif isinstance(event, Conclusion):
            status = event.status if isinstance(event, Answer) else None
            outcome = named_outcome(event.role, event.outcome, status, event.reason)
            self.ended(event.url, outcome, event.reason, event.detail)
        elif isinstance(event, PageExtracted):
            self.counts["records made, over all extractions"] += len(event.records)
        elif isinstance(event, Erased):
            self.counts["archive entries erased"] += len(event.archived)
            self.counts["pages with their records erased"] += len(event.requests)
        if step.terms is None or url is None:
            return
        policy = step.terms.declared
        self.policies.setdefault(step.terms.sha256, policy)
        self.jobs[getattr(event, "job", ""), policy.name] = None
        if isinstance(event, Intent) and (identity := policy.identities.get(event.identity)):
            self.borrowed[identity.token, identity.borrowed or ""] += bool(identity.borrowed)
        elif isinstance(event, Reply) and event.sent and step.request:
            self._logged(step.request, event.sent_at)
            if event.role is Role.RESOURCE and not (step.parsed and step.parsed.request):
                self.counts["sub-requests whose headers were not checked"] += 1
        if isinstance(event, Reply | PageExtracted) and event.waived:
            self.waivers.update({(signal.name, policy.waive.get(signal.name, "")) for signal in event.waived})

    def _count_capture(self, event: Answer, entry: LedgerEntry) -> None:
        if entry.withheld:
            self.counts["responses withheld"] += entry.is_response_withheld
        elif event.stored and not entry.place:
            self.counts["captures no longer archived"] += 1
        if entry.copies:
            self.counts["responses redacted"] += 1
        if event.rendering:
            self.counts["pages rendered"] += 1

    def left_open(self, requests: Iterable[LoggedRequest]) -> None:
        """Count the requests that have no outcome yet."""
        for request in requests:
            if self._site is None or self._site.has(request.intent.url):
                self._logged(request, None)
                self.ended(request.intent.url, Outcome.UNKNOWN, "no-outcome-yet", None)

    def _logged(self, request: LoggedRequest, at: float | None) -> None:
        """Count one logged request.

        Sub-requests stay out of the charts, since the delay does not apply to them.
        """
        is_own = request.intent.role is not Role.RESOURCE
        self.counts["sub-requests of rendered pages"] += not is_own
        self.sent(request.intent.url, (at or request.intent.at) if is_own else None, request.delay)

    def sent(self, url: str, at: float | None, delay: float) -> None:
        """Count one request, and add it to its host's timeline."""
        self.requests += 1
        if at is not None:
            self.first_at, self.last_at = min(self.first_at, at), max(self.last_at, at)
            if (host := urls.split(url).host) not in self.hosts:
                self.hosts[host] = Timeline()
            self.hosts[host].add(at, delay)

    def ended(self, url: str, outcome: str, reason: str | None, detail: str | None) -> None:
        """Count one outcome, and keep an example if the request was not served."""
        self.outcomes[outcome] += 1
        if outcome in _UNSERVED:
            # Other details vary from request to request, so the first stands for all.
            rule = detail if reason in ("robots", "signal", "scope") else None
            key = (urls.split(url).host, outcome, reason or "", rule or "")
            group = self.unserved.setdefault(key, Unserved(outcome, reason or "", shown_text(detail or "")))
            group.count += 1
            if len(group.examples) < EXAMPLES and (shown := shown_link(url)) not in group.examples:
                group.examples.append(shown)
