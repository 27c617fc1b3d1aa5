"""Requests that are about a site and not for its pages. They pass the gate, but not the frontier."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from collector.crawl.attempt import Attempt, CrawlRequest, Deferred
from collector.crawl.gate import Gate
from collector.errors import UnreadablePage
from collector.ledger.events import Answer, Conclusion
from collector.page.sitemap import Sitemap, read_sitemap
from collector.privacy.links import masked_link
from collector.values import SERVED, Document, Head, Role
from collector.workspace.captures import last_served, seal
from collector.workspace.sealed import read_capture

T = TypeVar("T")


class Enquiry:
    def __init__(self, gate: Gate) -> None:
        self.gate, self.identity = gate, gate.job.identities[0]
        self.requests = 0

    async def ask(self, url: str, parent: str | None, role: Role = Role.SURVEY) -> Conclusion:
        """How it ended, after redirects and retries. `parent` is the request that named the URL."""
        gate = self.gate
        request: CrawlRequest | None = CrawlRequest(
            masked_link(url) if parent else url, self.identity, role, parent
        )
        while request is not None:
            with gate.workspace.read() as ledger:
                earlier = last_served(ledger, gate.job.id, [request.url]).get((request.url, self.identity))
            self.requests += 1
            try:
                event = await gate.fetch(replace(request, earlier=earlier))
            except Deferred as deferred:
                event = gate.deny(Attempt(request), deferred)
                await gate.recorder.flush()
            request = request.after(event, gate.policy.limits.retries)
        return event

    async def read(self, event: Conclusion, reader: Callable[[Document, Head], T]) -> T:
        """What `reader` makes of the answer, in a worker. Raises UnreadablePage, also if there was none."""
        if not isinstance(event, Answer) or event.outcome not in SERVED:
            raise UnreadablePage(event.reason or event.outcome, event.detail or "")
        workspace = self.gate.workspace
        with workspace.read() as ledger:
            sealed = seal(workspace, ledger, event)
        return await workspace.workers.run(
            read_capture, sealed, self.gate.policy.limits.response_bytes, reader
        )

    async def read_sitemap(self, event: Conclusion) -> Sitemap:
        return await self.read(event, partial(_sitemap, self.gate.policy.limits.response_bytes))


def _sitemap(limit: int, document: Document, _: Head) -> Sitemap:
    return read_sitemap(document.url, document.data, limit)
