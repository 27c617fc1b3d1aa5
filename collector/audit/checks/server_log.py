"""A site's own access log and the ledger hold the same requests."""

from __future__ import annotations

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

from collector import urls
from collector.audit.access_log import AccessLog, LogLine
from collector.audit.checks.base import Check
from collector.audit.findings import AuditedSite, Finding
from collector.audit.history import History, LoggedRequest, Step
from collector.ledger.events import PolicySet, Reply
from collector.policy.browser_headers import chromium_in, user_agent

CLOCKS_DIFFER_SECONDS = 120
_EDGE_SECONDS = 5  # a request further than this outside the log's period may be in the file before or after
_START = attrgetter("start")


@dataclass(slots=True)
class _Sent:
    request: LoggedRequest
    start: float
    end: float
    status: int | None = None
    hit: LogLine | None = None

    def presented(self, agent: str) -> bool:
        policy, identity = self.request.terms.declared, self.request.intent.identity
        if self.request.is_browsers:
            return agent == user_agent(policy, identity, chromium_in(agent))
        return identity in policy.identities and agent == dict(policy.headers(identity))["User-Agent"]

    def distance(self, hit: LogLine) -> float:
        """Return the seconds between this request and a line of the log.

        Servers log a request when it starts or when it ends, to the second.
        """
        return max(self.start - hit.at - 1, hit.at - self.end, 0)

    def could_be(self, hit: LogLine) -> bool:
        is_same = hit.method == self.request.intent.method
        is_near = self.distance(hit) <= CLOCKS_DIFFER_SECONDS
        return is_same and is_near and (hit.agent is None or self.presented(hit.agent))


class ServerLog(Check):
    """Pairs the ledger's requests with the lines of a site's log, and reports those left over."""

    name = "server-log"
    title = "The site's access log and the ledger hold the same requests"
    sees = (PolicySet, Reply)

    def __init__(self, history: History, log: AccessLog, site: AuditedSite) -> None:
        super().__init__(history)
        self._log, self._site = log, site
        self._sent: dict[str, list[_Sent]] = defaultdict(list)  # by path and query
        self._tokens: set[str] = set()
        self._borrowed_agents: set[str] = set()
        self._first, self._last = math.inf, -math.inf

    def see(self, step: Step) -> Iterator[Finding]:
        event = step.event
        if isinstance(event, PolicySet) and step.terms:
            policy = step.terms.declared
            for name, identity in policy.identities.items():
                if identity.borrowed:
                    self._borrowed_agents.add(dict(policy.headers(name))["User-Agent"])
                else:
                    self._tokens.add(identity.token)
        elif isinstance(event, Reply) and event.sent and step.request:
            self._add(_Sent(step.request, event.sent_at or step.request.intent.at, event.at, event.status))
        yield from ()

    def finish(self) -> Iterator[Finding]:
        for request in self.history.open.values():
            self._add(_Sent(request, request.intent.at, request.intent.at))
        everything = sorted((sent for each in self._sent.values() for sent in each), key=_START)
        self._pair(max((sent.end - sent.start for sent in everything), default=0))
        yield from filter(None, map(self._not_in_log, everything))
        yield from self._not_in_ledger(everything)
        if self._log.unread:
            text = f"lines in neither format: {self._log.unread:,}, from line {self._log.first_unread}"
            yield Finding(text, is_breach=False, file=self._log.file.name)

    def _add(self, sent: _Sent) -> None:
        if self._site.has(sent.request.intent.url):
            self._sent[urls.split(sent.request.intent.url).target].append(sent)

    def _hits(self) -> Iterator[LogLine]:
        return (hit for hit in self._log if hit.host in (None, self._site.host))

    def _pair(self, longest_seconds: float) -> None:
        """Give each request the line of the log that fits it best.

        Others ask for the same pages, so the address that fits most of our requests goes first.
        """
        for ours in self._sent.values():
            ours.sort(key=_START)
        possible: dict[str, list[tuple[_Sent, LogLine]]] = defaultdict(list)
        reach = CLOCKS_DIFFER_SECONDS + 1 + max(longest_seconds, 0)
        for hit in self._hits():
            self._first, self._last = min(self._first, hit.at), max(self._last, hit.at)
            if ours := self._sent.get(hit.target, []):
                first = bisect_left(ours, hit.at - reach, key=_START)
                near = ours[first : bisect_right(ours, hit.at + reach, key=_START)]
                possible[hit.target] += ((sent, hit) for sent in near if sent.could_be(hit))
        votes = Counter(each for pairs in possible.values() for each in {hit.address for _, hit in pairs})
        for pairs in possible.values():
            pairs.sort(key=lambda p: (-votes[p[1].address], p[0].status != p[1].status, p[0].distance(p[1])))
            taken = set()
            for sent, hit in pairs:
                if sent.hit is None and hit.line not in taken:
                    sent.hit = hit
                    taken.add(hit.line)

    def _not_in_log(self, sent: _Sent) -> Finding | None:
        url, seq, hit = sent.request.intent.url, sent.request.seq, sent.hit
        if sent.status is None or (hit and hit.status == sent.status):
            return None  # a request that got no answer may never have arrived
        if hit:
            text = f"the ledger has status {sent.status}, and line {hit.line} of the log has {hit.status}"
            return Finding(text, event=seq, url=url)
        if self._first - _EDGE_SECONDS <= sent.start <= self._last + _EDGE_SECONDS:
            return Finding(
                "the ledger has an answer to this request, but it is not in the log", event=seq, url=url
            )
        return Finding(
            "it was sent outside the period that the log covers", is_breach=False, event=seq, url=url
        )

    def _not_in_ledger(self, everything: list[_Sent]) -> Iterator[Finding]:
        """Report the lines of the log that are ours, and that no request accounts for.

        A borrowed user agent is also its owner's, so that counts only from our addresses.
        """
        paired = {sent.hit.line: sent.hit.address for sent in everything if sent.hit}
        addresses, other_agents = set(paired.values()), 0
        token = re.compile(
            rf"(?<![\w.-])(?:{'|'.join(map(re.escape, self._tokens)) or '(?!)'})(?![\w.-])", re.I
        )
        for hit in self._hits():
            if hit.line in paired:
                continue
            from_us = hit.address in addresses
            is_borrowed = hit.agent is None or hit.agent.endswith(tuple(self._borrowed_agents))
            if token.search(hit.agent or "") or (from_us and is_borrowed):
                how = "from the address of our requests" if hit.agent is None else f"as {hit.agent}"
                asked = f"{hit.method} {hit.target} {how} ({hit.address})"
                text = f"line {hit.line} has {asked}, and the ledger does not"
                yield Finding(text, file=self._log.file.name)
            else:
                other_agents += from_us
        self.remarks.append(f"Requests found in the site's log: {len(paired):,} of {len(everything):,}.")
        if other_agents:
            self.remarks.append(f"Lines from the same addresses under other user agents: {other_agents:,}.")
