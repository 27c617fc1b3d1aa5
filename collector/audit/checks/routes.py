"""Where a model chose the pages, it could neither make up a URL nor get round a refusal."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from collector import urls
from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import Answered, History, Step
from collector.ledger.events import (
    Conclusion,
    GoalSet,
    Intent,
    ModelIntent,
    ModelReplyReused,
    PageWithheld,
    StepTaken,
)
from collector.policy import reasons
from collector.policy.copies import ClosedPages
from collector.values import Outcome, Role
from collector.workspace.scratch import Shelf

_CHOSEN = (Role.PAGE, Role.SITEMAP)


class Routes(Check):
    """Follows each of an agent's requests back to a seed, through logged steps and redirects."""

    name = "routes"
    title = "Each of an agent's requests had a logged route from a seed, and none evaded a refusal"
    sees = (GoalSet, StepTaken, PageWithheld, ModelIntent, ModelReplyReused, Intent, Conclusion)

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._routes = Shelf[bool]()  # by job, the page that led there, and URL
        self._shown = Shelf[bool]()  # by model call and capture
        self._closed: dict[str, ClosedPages] = defaultdict(ClosedPages)
        self._unchecked = 0

    @property
    def not_run(self) -> str | None:
        return "one site's bundle withholds the routes" if self.history.source.site else None

    @property
    def idle(self) -> str | None:
        return None if any(job.is_for_model for job in self.history.jobs.values()) else "no agent's job"

    def see(self, step: Step) -> Iterator[Finding]:
        event = step.event
        job = self.history.jobs.get(event.job) if event else None
        if job is None or not job.is_for_model:
            return
        if isinstance(event, GoalSet):
            for seed in event.seeds:
                self._routes[f"{event.job} None {seed.url}"] = True
        elif isinstance(event, ModelIntent | ModelReplyReused):
            self._shown[f"{event.id} {event.request}"] = True
        elif isinstance(event, StepTaken):
            yield from self._step(event, step)
        elif isinstance(event, PageWithheld) and event.signals:
            self._closed[event.job].add(event.url)
        elif isinstance(event, Intent) and event.role in _CHOSEN:
            if job.source == "agent" and not self._routes.get(f"{event.job} {event.parent} {event.url}"):
                yield Finding("it is no seed, and no logged step or redirect led to it")
            if copy := self._closed[event.job].way_round(event.url):
                yield Finding(f"it was asked for, although {copy}")
        elif isinstance(event, Conclusion) and event.role in _CHOSEN:
            self._ended(step.answered.event if step.answered else event)

    def finish(self) -> Iterator[Finding]:
        if self._unchecked:
            self.remarks.append(f"Agents' picks whose page is not here to search: {self._unchecked:,}.")
        yield from ()

    def _step(self, taken: StepTaken, step: Step) -> Iterator[Finding]:
        page = self.history.answers.get(taken.page)
        if page is None or page.event.job != taken.job:
            yield Finding("an agent's step starts from no page of its job")
            return
        if not self._shown.get(f"{taken.id} {taken.page}"):
            yield Finding("a step was taken from it with no model call about it", url=page.event.url)
        offered = self._offered(page, step)
        for choice in taken.choices:
            self._routes[f"{taken.job} {taken.page} {choice.link}"] = True
            if offered is None:
                self._unchecked += 1
            elif choice.link not in offered:
                yield Finding("an agent picked it from a page that has no such link", url=choice.link)

    def _offered(self, page: Answered, step: Step) -> set[str] | None:
        """Return the links that a page offered the agent, or None if they are not in the evidence."""
        if page.links is None or step.terms is None:
            return None
        site = self.history.rules.site(page.rules, step.terms.tokens(page.event.identity))
        if site is None:
            return None
        return {form for link in (*page.links, *site.sitemaps) for form in (link, urls.as_once_sent(link))}

    def _ended(self, event: Conclusion) -> None:
        if location := getattr(event, "location", None):
            self._routes[f"{event.job} {event.id} {location}"] = True
        by_rule = reasons.of(event.outcome, event.reason).is_rule
        if by_rule or event.outcome is Outcome.REFUSED or event.reason == "refused-before":
            for url in filter(None, (event.url, event.asked)):
                self._closed[event.job].add(url, by_rule=by_rule)
