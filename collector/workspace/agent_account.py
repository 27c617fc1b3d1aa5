"""What a job that a model steered came to. It is read from the ledger, and never asked of the model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from collector.ledger.events import AgentStopped, Answer, Conclusion, Ending, GoalSet, PageWithheld, StepTaken
from collector.policy import reasons
from collector.privacy.urls import shown_url, with_shown_urls
from collector.values import SERVED, Outcome, Role
from collector.workspace.ledger import Snapshot


@dataclass(frozen=True, slots=True)
class Obstacle:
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
        return cls(shown_url(event.url), _outcome(event), reason, detail, remedy)

    @classmethod
    def withheld(cls, event: PageWithheld) -> Obstacle:
        detail = "; ".join(f"{each.name}: {each.value} ({each.source})" for each in event.signals)
        remedy = reasons.of(Outcome.FAILED, event.reason).remedy
        return cls(shown_url(event.url), "withheld", event.reason, with_shown_urls(detail) or None, remedy)


@dataclass(frozen=True, kw_only=True)
class Account:
    goal: str | None  # None for an MCP session
    ending: Ending | None  # `goal-met` is the model's judgement; None if it has not stopped
    stopped: str | None
    steps: int
    not_offered: int
    outcomes: dict[str, int]
    pages: tuple[str, ...]
    obstacles: tuple[Obstacle, ...]
    seeds_gone: int


def is_settled(event: Conclusion) -> bool:
    """Whether to leave it at that. A 404 will stand, but a name or a limit may be mended."""
    return reasons.of(event.outcome, event.reason).retry is reasons.Retry.NEVER


def is_put_off(event: Conclusion) -> bool:
    reason = reasons.of(event.outcome, event.reason)
    return reason.deferred and reason.by is reasons.By.POLICY


def account(ledger: Snapshot, job: str) -> Account:
    goal, steps = ledger.latest(GoalSet, job), list(ledger.stream(StepTaken, job))
    stop, stopped = ledger.numbered_latest(AgentStopped, job)
    if ledger.numbered_latest(StepTaken, job)[0] > stop:
        stopped = None
    asked, seeds = last_words(ledger, job), {seed.url for seed in goal.seeds} if goal else set()
    gone = [each.asked or each.url for each in asked if each.reason in reasons.GONE]
    missed = [Obstacle.of(each) for each in asked if each.outcome not in (*SERVED, Outcome.REDIRECTED)]
    return Account(
        goal=goal.goal if goal else None,
        ending=stopped.ending if stopped else None,
        stopped=stopped.detail if stopped else None,
        steps=len(steps),
        not_offered=sum(step.not_offered for step in steps),
        outcomes=dict(Counter(map(_outcome, asked))),
        pages=tuple(
            shown_url(each.url) for each in asked if each.outcome in SERVED and each.role is Role.PAGE
        ),
        obstacles=(*missed, *_unread(ledger, job, steps)),
        seeds_gone=sum(goal is None or url in seeds for url in gone),  # a client names each URL itself
    )


def last_words(ledger: Snapshot, job: str) -> list[Conclusion]:
    """One for each URL. A refusal says more than the denials that it leads to."""
    last: dict[str, Conclusion] = {}
    for event in ledger.stream(Conclusion, job):
        if not event.role.is_rule_file and (
            event.url not in last or last[event.url].outcome is not Outcome.REFUSED
        ):
            last[event.url] = event
    return list(last.values())


def _unread(ledger: Snapshot, job: str, steps: list[StepTaken]) -> Iterator[Obstacle]:
    """Captures that the model was not shown, or last gave no usable answer about."""
    last_steps = {step.page: step for step in steps}
    for withheld in {each.request: each for each in ledger.stream(PageWithheld, job)}.values():
        step = last_steps.get(withheld.request)
        if step is None or step.at < withheld.at:
            yield Obstacle.withheld(withheld)
    for step in last_steps.values():
        if step.failure and (page := ledger.find(Answer, step.page)):
            yield Obstacle(shown_url(page.url), "unanswered", step.failure)


def ending(event: Conclusion) -> tuple[str, str | None]:
    """The outcome and reason under which a job's standing counts it."""
    got_there = event.outcome in (*SERVED, Outcome.REDIRECTED)
    return _outcome(event), None if got_there else event.reason or event.outcome.value


def _outcome(event: Conclusion) -> str:
    return "deferred" if is_put_off(event) else event.outcome.value
