"""The RSL documents that each job was pointed to. Nothing else may pass as one, exempt from the scope."""

from __future__ import annotations

from collections.abc import Sequence

from collector.audit.history import History, LoggedRequest, Step
from collector.audit.terms import tokens_of
from collector.ledger.events import Intent
from collector.values import SERVED, Role
from collector.workspace.scratch import Shelf


class Licences:
    def __init__(self, history: History) -> None:
        self._history = history
        self._named: Shelf[bool] = history.scratch.shelf()
        self._robots: LoggedRequest | None = None  # its file can be read from the next step on
        self._with_unseen_pages: set[str] = set()

    def see(self, step: Step) -> None:
        robots, self._robots, answered = self._robots, None, step.answered
        if robots:
            intent, policy = robots.intent, robots.terms.declared
            site = self._history.rules.site((intent.id,), tokens_of(policy, intent.identity))
            self._note(
                intent.job,
                None
                if site is None
                else [url for role, url in site.wanted_files(policy, "") if role is Role.RSL],
            )
        if answered and answered.event.role is Role.ROBOTS:
            self._robots = step.request
        elif answered and answered.event.outcome in SERVED and not answered.event.role.is_rule_file:
            is_seen = answered.head and answered.event.body_kept
            self._note(answered.event.job, answered.licences if is_seen else None)

    def were_named(self, intent: Intent) -> bool:
        could_be_unseen = self._history.source.site or intent.job in self._with_unseen_pages
        return bool(could_be_unseen or self._named.get(f"{intent.job} {intent.url}"))

    def _note(self, job: str, named: Sequence[str] | None) -> None:
        if named is None:
            self._with_unseen_pages.add(job)
        for url in named or ():
            self._named[f"{job} {url}"] = True
