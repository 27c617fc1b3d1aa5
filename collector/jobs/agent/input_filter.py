"""Whether a model may see a capture. All that the agent or an MCP client is shown passes through here."""

from __future__ import annotations

from dataclasses import dataclass, replace

from collector.crawl.attempt import CrawlRequest
from collector.errors import UnreadablePage
from collector.extract.page_work import look_over
from collector.jobs.agent.fetcher import SingleFetcher
from collector.jobs.agent.page_for_model import Link, PageForModel, page_for_model
from collector.ledger.events import PageWithheld, Reply
from collector.llm.name_masking import InputMasker
from collector.policy.signals import linked_rsl
from collector.policy.use import judge_use
from collector.privacy.people.ownership import WITHDRAWN_PERSON
from collector.privacy.urls import masked_link
from collector.values import Role, Signal
from collector.workspace.rules import RuleBook
from collector.workspace.sealed import SealedCapture
from collector.workspace.view import View
from collector.workspace.workers import Workers


@dataclass(frozen=True, slots=True)
class Vetted:
    page: Reply
    follow_links: bool


class ModelInputFilter:
    def __init__(self, fetcher: SingleFetcher, workers: Workers) -> None:
        self._fetcher, self._gate, self._workers = fetcher, fetcher.gate, workers
        self._workspace, self._policy = fetcher.gate.workspace, fetcher.gate.policy
        self._names = InputMasker.under(self._policy, workers)

    async def vet(self, page: Reply, patience: float | None = None) -> Vetted | PageWithheld:
        """Judge a page by its signals. Raise `Deferred` if a licence that it names cannot be read yet."""
        try:
            signals = page.signals
            if page.role is Role.PAGE and not self._against(signals):
                signals += await self._signals_now(page, patience)
        except UnreadablePage as problem:
            return await self.withhold(page, problem.reason)
        if against := self._against(signals):
            return await self.withhold(page, "signal", against)
        return Vetted(page, judge_use(self._policy, signals).follow_links)

    async def look(self, vetted: Vetted) -> PageForModel | PageWithheld:
        """Return the page as a model may see it, without what was withdrawn and the links to that."""
        page, limit, personal = vetted.page, self._policy.limits.response_bytes, self._policy.masks_early
        try:
            view = await self._workers.run(page_for_model, self._sealed(page), page.role, limit, personal)
            markdown, *words = await self.without_names([view.markdown, *(link.words for link in view.links)])
            view = PageForModel(
                markdown, tuple(replace(a, words=b) for a, b in zip(view.links, words, strict=True))
            )
        except UnreadablePage as problem:
            return await self.withhold(page, problem.reason)
        links = (*self._sitemaps(page), *(view.links if vetted.follow_links else ()))
        with self._workspace.read() as ledger:
            shown = View(self._workspace, ledger)
            allowed = tuple(link for link in links if not _leads_to_withdrawn(link.url, shown))
            return shown.show(replace(view, links=allowed), page.url)

    async def without_names(self, texts: list[str]) -> list[str]:
        """Mask names if the policy asks. Raise `UnreadablePage` for a language that the model lacks."""
        return await self._names.texts(texts) if self._names else texts

    def _sealed(self, page: Reply) -> SealedCapture:
        with self._workspace.read() as ledger:
            view = View(self._workspace, ledger)
            if view.is_withdrawn(page.url):
                raise UnreadablePage("withdrawn")
            return view.capture(page)

    async def _signals_now(self, page: Reply, patience: float | None) -> tuple[Signal, ...]:
        head, markup = await self._workers.run(
            look_over, self._sealed(page), self._policy.limits.response_bytes
        )
        for licence in linked_rsl(page.url, head, markup):
            await self._gate.rules.read(
                Role.RSL,
                masked_link(licence, page.url),
                CrawlRequest(page.url, page.identity, patience=patience),
            )
        return RuleBook(self._workspace).signals(page, head, markup, self._policy)

    def _against(self, signals: tuple[Signal, ...]) -> tuple[Signal, ...]:
        permission = judge_use(self._policy, signals)
        return permission.restrictions or permission.against_model

    def _sitemaps(self, page: Reply) -> list[Link]:
        """Return the sitemaps that robots.txt names, which are offered with a seed's page."""
        if page.depth or page.role is Role.SITEMAP:
            return []
        rules = RuleBook(self._workspace).site(page.rules, self._policy.tokens(page.identity))
        return [Link(url, role=Role.SITEMAP) for url in rules.sitemaps]

    async def withhold(self, page: Reply, reason: str, signals: tuple[Signal, ...] = ()) -> PageWithheld:
        event = PageWithheld(job=page.job, request=page.id, url=page.url, reason=reason, signals=signals)
        await self._gate.recorder.log(event)
        if signals:
            self._fetcher.closed.add(page.url)
        return event


def _leads_to_withdrawn(url: str, view: View) -> bool:
    return view.is_withdrawn(url) or view.people.are_in(url) or WITHDRAWN_PERSON in url
