"""Fetching one URL that a model chose, to its end: through redirects and retries, and with no links.

A model's choices and each of their hops face two more checks than a crawl's. Progress is read from
the ledger, so a fetch can be run again after any stop and repeats nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from collector.crawl.attempt import Attempt, CrawlRequest, Deferred, Denied
from collector.crawl.gate import Gate
from collector.ledger.events import Conclusion, PageWithheld
from collector.policy import reasons
from collector.policy.copies import ClosedPages, named_in
from collector.policy.use import judge_use
from collector.urls.pages import page_name, plain_spelling
from collector.values import SERVED, Outcome
from collector.workspace.withdrawals import withdrawn


class SingleFetcher:
    """Fetches one URL at a time, so that each request knows of every refusal before it."""

    def __init__(self, gate: Gate) -> None:
        self.gate, self.closed = gate, ClosedPages()
        self.pages: dict[str, Conclusion] = {}  # the last outcome of each page, by `name`
        self._attempts: dict[tuple[str, str | None], Conclusion] = {}
        with gate.workspace.read() as ledger:
            for event in ledger.stream(Conclusion, gate.job.id):
                if not event.role.is_rule_file:
                    self._note(event)
            for withheld in ledger.stream(PageWithheld, gate.job.id):
                if withheld.signals:
                    self.closed.add(withheld.url)

    def name(self, url: str) -> str:
        return page_name(url, self.gate.policy.ignored_parameters)

    async def run(self, request: CrawlRequest, is_final: Callable[[Conclusion], bool]) -> Conclusion:
        """Return how the URL's last hop ended. A hop whose last outcome `is_final` is not asked for again."""

        def known(hop: CrawlRequest) -> Conclusion | None:
            last = self._last_outcome(hop)
            return last if last and is_final(last) else None

        return await self.gate.fetch_to_end(request, self._attempt, known)

    async def objection(self, attempt: Attempt) -> Denied | None:
        """Return what stops a model's request that a crawl might send. It may raise Deferred."""
        request = attempt.request
        if copy := self.closed.way_round(request.url) or self._leads_to_excluded(request.url):
            return Denied("copy", copy)
        try:
            await self.gate.screen.check(attempt)
        except Denied:
            return None  # the gate gives its own cause
        if denied := self._not_for_models(attempt):
            return denied
        if (plain := plain_spelling(request.url)) != request.url:
            respelled = Attempt(replace(request, url=plain))
            try:
                await self.gate.screen.check(respelled)
                denied = self._not_for_models(respelled)
            except Denied as cause:
                denied = cause
            if denied and reasons.of(denied.outcome, denied.reason).is_rule:
                return Denied("copy", f"a server may read it as {plain}: {denied.detail}")
        return None

    def note_refusal(self, url: str, reason: str | None) -> None:
        """Close the page's copies, if the gate's reason is a refusal and not a failure."""
        known = reasons.DECLARED.get(reason or "")
        if known and (known.is_rule or known.by is reasons.By.SITE):
            self.closed.add(url, by_rule=known.is_rule)

    def _not_for_models(self, screened: Attempt) -> Denied | None:
        against = judge_use(self.gate.policy, screened.signals).against_model
        return Denied.by_signals(against) if against else None

    def _leads_to_excluded(self, url: str) -> str | None:
        """Return why, if the URL names a page that is denied or withdrawn, even one never asked for."""
        others = {*named_in(url), plain_spelling(url)} - {url}
        if not others:
            return None
        with self.gate.workspace.read() as ledger:
            lists = (self.gate.scope.deny, withdrawn(ledger))
        if any(sites.covering(url) for sites in lists):
            return None
        entry = next(filter(None, (sites.covering(other) for sites in lists for other in others)), None)
        return entry and f"it leads to {entry}, which scope.deny lists or which was withdrawn"

    def _last_outcome(self, request: CrawlRequest) -> Conclusion | None:
        last, page = self._attempts.get((request.url, request.parent)), self.pages.get(self.name(request.url))
        return page if last is None and page and page.outcome in SERVED else last

    async def _attempt(self, request: CrawlRequest) -> Conclusion:
        attempt = Attempt(request)
        cause: Denied | Deferred | None
        try:
            cause = await self.objection(attempt)
        except Deferred as deferred:
            cause = deferred
        event = await (self.gate.deny_now(attempt, cause) if cause else self.gate.fetch_if_changed(request))
        self._note(event)
        return event

    def _note(self, event: Conclusion) -> None:
        self._attempts[event.url, event.parent] = self.pages[self.name(event.url)] = event
        for url in filter(None, (event.url, event.asked)):
            self.note_refusal(url, "refused-before" if event.outcome is Outcome.REFUSED else event.reason)
