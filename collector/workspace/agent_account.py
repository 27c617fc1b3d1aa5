"""The report of a job that a model steered. It is read from the ledger, and never asked of the model."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from collector.ledger.events import AgentStopped, Answer, Conclusion, Ending, GoalSet, PageWithheld, StepTaken
from collector.policy import reasons
from collector.privacy.urls import shown_url, with_shown_urls
from collector.values import SERVED, Outcome, Role
from collector.workspace import frontier
from collector.workspace.agent_rows import is_put_off
from collector.workspace.ledger import Snapshot
from collector.workspace.sql import plain


@dataclass(frozen=True, slots=True)
class Obstacle:
    """A page that the model wanted and did not get to read, with the reason."""

    url: str
    outcome: str  # as in the log; or `deferred`, `withheld` from the model, or `unanswered` by it
    reason: str
    detail: str | None = None
    remedy: str | None = None  # what a person could do

    @classmethod
    def of(cls, event: Conclusion) -> Obstacle:
        reason = event.reason or event.outcome
        remedy = reasons.of(event.outcome, reason).remedy
        detail = event.detail and with_shown_urls(event.detail)
        outcome = "deferred" if is_put_off(event) else event.outcome.value
        return cls(shown_url(event.url), outcome, reason, detail, remedy)

    @classmethod
    def withheld(cls, event: PageWithheld) -> Obstacle:
        detail = "; ".join(f"{each.name}: {each.value} ({each.source})" for each in event.signals)
        remedy = reasons.of(Outcome.FAILED, event.reason).remedy
        return cls(shown_url(event.url), "withheld", event.reason, with_shown_urls(detail) or None, remedy)


@dataclass(frozen=True, kw_only=True)
class Account:
    """How far an agent or an MCP client got, and what stood in its way."""

    goal: str | None  # None for an MCP session
    ending: Ending | None  # `goal-met` is the model's judgement; None if it has not stopped
    stopped: str | None
    steps: int
    not_offered: int
    outcomes: dict[str, int]
    pages: tuple[str, ...]
    obstacles: tuple[Obstacle, ...]


def last_stop(ledger: Snapshot, job: str) -> AgentStopped | None:
    """Return the event with which the agent stopped, unless it has taken a step since."""
    number, stopped = ledger.numbered_latest(AgentStopped, job)
    return None if ledger.numbered_latest(StepTaken, job)[0] > number else stopped


def account(ledger: Snapshot, job: str) -> Account:
    """Return the report of a job that a model steered."""
    goal, stopped = ledger.latest(GoalSet, job), last_stop(ledger, job)
    steps, asked = list(ledger.stream(StepTaken, job)), _last_outcomes(ledger, job)
    missed = [Obstacle.of(each) for each in asked if each.outcome not in (*SERVED, Outcome.REDIRECTED)]
    return Account(
        goal=goal.goal if goal else None,
        ending=stopped.ending if stopped else None,
        stopped=stopped.detail if stopped else None,
        steps=len(steps),
        not_offered=sum(step.not_offered for step in steps),
        outcomes=dict(frontier.outcomes(ledger, job)),
        pages=tuple(
            shown_url(each.url) for each in asked if each.outcome in SERVED and each.role is Role.PAGE
        ),
        obstacles=(*missed, *unread_pages(ledger, job)),
    )


def _last_outcomes(ledger: Snapshot, job: str) -> list[Conclusion]:
    query = "SELECT request FROM frontier WHERE job = ? AND request IS NOT NULL ORDER BY id"
    found = (ledger.find(Conclusion, request) for (request,) in plain.select(ledger.sql, query, job))
    return [event for event in found if event]


def unread_pages(ledger: Snapshot, job: str) -> Iterator[Obstacle]:
    """Yield the captures that the model was not shown, or last gave no usable answer about."""
    last_steps = {step.page: (number, step) for number, step in ledger.numbered(StepTaken, job)}
    last_withheld = {each.request: (number, each) for number, each in ledger.numbered(PageWithheld, job)}
    for request, (number, withheld) in last_withheld.items():
        if request not in last_steps or last_steps[request][0] < number:
            yield Obstacle.withheld(withheld)
    for _, step in last_steps.values():
        if step.failure and (page := ledger.find(Answer, step.page)):
            yield Obstacle(shown_url(page.url), "unanswered", step.failure)
