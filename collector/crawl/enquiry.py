"""Requests that are about a site and not for its pages. They pass the gate, but not the frontier."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from collector.crawl.attempt import CrawlRequest
from collector.crawl.gate import Gate
from collector.errors import UnreadablePage
from collector.ledger.events import Answer, Conclusion
from collector.page.sitemap import Sitemap, read_sitemap
from collector.privacy.urls import masked_link
from collector.values import SERVED, Document, Head, Role
from collector.workspace.captures import seal
from collector.workspace.sealed import read_capture

T = TypeVar("T")

SITES_AT_A_TIME = 64


class Enquiry:
    """Fetches and reads such files as the job's first identity, and counts the requests."""

    def __init__(self, gate: Gate) -> None:
        self.gate, self.identity = gate, gate.job.identities[0]
        self.requests = 0

    async def ask(self, url: str, parent: str | None, role: Role = Role.SURVEY) -> Conclusion:
        """Return how the URL ended, after redirects and retries. `parent` is the request that named it."""
        request = CrawlRequest(masked_link(url) if parent else url, self.identity, role, parent)
        return await self.gate.fetch_to_end(request, self._fetch)

    async def _fetch(self, request: CrawlRequest) -> Conclusion:
        self.requests += 1
        return await self.gate.fetch_if_changed(request)

    async def read(self, event: Conclusion, reader: Callable[[Document, Head], T]) -> T:
        """Run `reader` on the answer in a worker. Raise UnreadablePage if it fails, or there is no answer."""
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
