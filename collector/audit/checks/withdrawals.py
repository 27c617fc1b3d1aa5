"""A withdrawn site was left alone, and nothing else was erased."""

from __future__ import annotations

from collections.abc import Iterator

from collector.audit.checks.base import Check
from collector.audit.findings import Finding
from collector.audit.history import History, Step
from collector.ledger.events import (
    Answer,
    Erased,
    Event,
    Imported,
    Intent,
    ModelIntent,
    ModelOutcome,
    ModelReplyReused,
    PageExtracted,
    PersonWithdrawn,
    WebEvent,
    Withdrawn,
)
from collector.policy.scope import SiteList
from collector.values import Role
from collector.workspace.scratch import Shelf


class Withdrawals(Check):
    """Checks requests and erasures against the withdrawals before them."""

    name = "withdrawals"
    title = "Nothing withdrawn was asked for again, and only what was withdrawn was erased"
    sees = (Event,)
    needs_captures = False

    def __init__(self, history: History) -> None:
        super().__init__(history)
        self._entries: dict[str, str] = {}
        self._of_people: set[str] = set()
        self._withdrawn = SiteList(())
        self._gone = Shelf[Event]()  # by the id of its first WARC record
        self._calls = Shelf[tuple[str, ...]]()  # the pages that each model call served
        # The pages that were given each script or style again, and the answers that gave each page values.
        self._reusers: dict[str, list[str]] = {}

    def see(self, step: Step) -> Iterator[Finding]:
        event = step.event
        assert event is not None
        if isinstance(event, Withdrawn):
            self._entries[event.id] = event.entry
            self._withdrawn.extend([event.entry])
        elif isinstance(event, PersonWithdrawn):
            self._of_people.add(event.id)
        elif isinstance(event, Intent) and (entry := self._covering(event, step)):
            yield Finding(f"it was asked for after {entry} was withdrawn")
        elif isinstance(event, Imported) and event.carried_by and not event.role.is_rule_file:
            if entry := self._withdrawn.covering(event.url):
                yield Finding(f"it was taken from an archive after {entry} was withdrawn")
        elif isinstance(event, ModelIntent | ModelReplyReused):
            self._calls[event.id] = (*(self._calls.get(event.id) or ()), event.url)
        elif isinstance(event, Answer) and event.rendering:
            for request in event.rendering.reused:
                self._reusers.setdefault(request, []).append(event.url)
        elif isinstance(event, PageExtracted) and event.resources:
            self._reusers.setdefault(event.id, []).extend(event.resources.values())
        elif isinstance(event, Erased):
            yield from self._erasure(event)
        if event.stored and step.entry.place is None and not step.entry.withheld:
            self._gone[event.stored[0].id] = event

    def _covering(self, intent: Intent, step: Step) -> str | None:
        """Return the entry that forbade a request. Before edition 3, one bound only the spelling it named."""
        ignored = step.request.terms.declared.ignored_parameters if step.request else frozenset()
        return self._withdrawn.covering(intent.url, ignored, as_spelled=intent.edition < 3)

    def _erasure(self, erased: Erased) -> Iterator[Finding]:
        is_of_person = erased.id in self._of_people  # only the erased bytes could show whom they named
        if erased.id not in self._entries and not is_of_person:
            yield Finding("content was erased under no withdrawal")
            return
        withdrawn = SiteList([] if is_of_person else [self._entries[erased.id]])
        gone = (self._gone.get(record) for record in erased.archived)
        captures = (
            answered.event for request in erased.requests if (answered := self.history.answers.get(request))
        )
        for event in filter(None, (*gone, *captures)):
            pages = self._pages_of(event)
            url = pages[0] if pages else None
            if isinstance(event, WebEvent) and event.role.is_rule_file:
                yield Finding(
                    "this rule file was erased, though it is the evidence for other requests", url=url
                )
            elif not (is_of_person or any(map(withdrawn.covering, pages))):
                yield Finding(
                    f"its {event.kind()} was erased, though the withdrawal does not cover it", url=url
                )

    def _pages_of(self, event: Event) -> tuple[str, ...]:
        """Return the URLs whose withdrawal would justify erasing this event's content."""
        if isinstance(event, ModelIntent | ModelOutcome):
            return self._calls.get(event.id) or ()
        answered = self.history.answers.get(event.id)
        if answered is None:
            return ()
        # What a rendered page loaded goes with that page, from whichever host.
        page = answered.event.role is Role.RESOURCE and self.history.answers.get(answered.event.parent or "")
        reusers = self._reusers.get(event.id, ())
        return (answered.event.url, *answered.chain, *([page.event.url] if page else ()), *reusers)
