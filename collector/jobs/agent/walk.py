"""The agent's walk: show the model a page, fetch the links that it picks, and go on with those.

It goes depth first, and comes back to a page after each pick. Its place is rebuilt from the ledger's
steps, so a resumed walk pays for no answer and asks for no page twice.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import islice

from msgspec import structs

from collector import clock, urls
from collector.crawl.attempt import CrawlRequest, Deferred, was_interrupted
from collector.crawl.gate import open_gate
from collector.errors import DamagedEvidence
from collector.jobs.agent.fetcher import SingleFetcher
from collector.jobs.agent.input_filter import ModelInputFilter, Vetted
from collector.jobs.agent.page_for_model import Link, PageForModel
from collector.jobs.agent.private_urls import carries_detail
from collector.jobs.agent.prompt import MOST_IN_A_GROUP, MOST_PICKS, LinkOffer, Pick, Prompter, decision_in
from collector.ledger.events import (
    AgentStopped,
    Choice,
    Conclusion,
    Ending,
    GoalSet,
    Reply,
    StepTaken,
    new_id,
)
from collector.llm import messages
from collector.llm.budget import Question
from collector.llm.calls import ModelCalls, open_budget
from collector.llm.choice import Model
from collector.policy import reasons
from collector.privacy.masking import mask
from collector.values import SERVED, OnProgress, Progress, Role
from collector.workspace import origins
from collector.workspace.agent_rows import is_put_off
from collector.workspace.core import Workspace
from collector.workspace.jobs import Job, model_path

MOST_REASON = 200  # characters


async def walk(workspace: Workspace, job: Job, report: OnProgress) -> None:
    """Go on from the job's last step until something ends the walk, and log what did."""
    with workspace.read() as ledger:
        goal, taken = ledger.latest(GoalSet, job.id), list(ledger.stream(StepTaken, job.id))
        ran_out = sum(stop.ending == "steps" for stop in ledger.stream(AgentStopped, job.id))
    if goal is None:
        raise DamagedEvidence(f"the ledger holds no goal for job {job.id}")
    model = Model(model_path(workspace, job.id, goal.model), goal.model_url, goal.price, goal.context_tokens)
    model.check()
    async with (
        open_gate(workspace, job) as gate,
        open_budget(gate.recorder, job.id, new_id(), job.policy, model) as budget,
    ):
        fetcher = SingleFetcher(gate)
        walker = _Walker(fetcher, ModelInputFilter(fetcher, workspace.workers), ModelCalls(budget), goal)
        await walker.retrace(taken)
        ending, detail = await walker.go_on(goal.steps * (ran_out + 1), report)
        await gate.recorder.log(
            AgentStopped(job=job.id, ending=ending, detail=detail, at_limit=walker.at_limit)
        )


@dataclass
class _Stop:
    """A page on the route."""

    capture: Reply
    next_link: int | None = 1  # None once the agent has left it for good
    serves_goal: bool = False
    vetted: Vetted | None = None
    view: PageForModel | None = None


class _Walker:
    def __init__(
        self, fetcher: SingleFetcher, input_filter: ModelInputFilter, models: ModelCalls, goal: GoalSet
    ) -> None:
        self._fetcher, self._input_filter, self._models, self._goal = fetcher, input_filter, models, goal
        self._gate, self._job = fetcher.gate, fetcher.gate.job
        policy, people = self._job.policy, self._gate.scope.people
        self._prompter = Prompter(
            people.text(goal.goal), models.budget.model, policy.contact, personal=policy.masks_early
        )
        self._stops: dict[str, _Stop] = {}  # by request; the last one that is open comes next
        self._steps, self._goal_met = 0, False
        self._put_off: str | None = None
        self.at_limit = False  # whether one of the policy's `limits` has ended the walk

    async def retrace(self, taken: list[StepTaken]) -> None:
        """Fetch whatever the seeds and earlier steps still lack."""
        identity = self._job.identities[0]
        await self._fetch(
            [CrawlRequest(seed.url, identity, listed_sha256=seed.sha256) for seed in self._goal.seeds]
        )
        for step in taken:
            await self._take(step, try_again=step.failure is not None)

    async def go_on(self, most_steps: int, report: OnProgress) -> tuple[Ending, str | None]:
        while not (self._goal_met or self._put_off):
            report(Progress("Steps", self._steps, most_steps))
            stop = next((each for each in reversed(self._stops.values()) if each.next_link), None)
            if stop is None:
                return "nothing-left", None
            if (view := await self._view(stop)) is None:
                continue
            if self._steps >= most_steps:
                return "steps", None
            people = self._gate.scope.people
            offer = self._prompter.offer(
                people.hidden(self._history()),
                people.url(stop.capture.url),
                view.markdown,
                self._open_links(stop, view),
            )
            question = Question(offer.prompt, stop.capture, "navigate")
            asked = await self._models.ask(question, lambda reply: decision_in(reply) is not None)
            if asked.call is None or asked.reply.ending in messages.UNSERVED:
                self.at_limit = self._models.at_limit
                return "model", mask(self._models.stopped or f"the model failed: {asked.reply.failure}")
            blank = StepTaken(job=self._job.id, id=asked.call, page=stop.capture.id)
            step = people.hidden(_step(blank, asked.reply, offer))
            await self._gate.recorder.log(step)
            await self._take(step)
        return ("budget", self._put_off) if self._put_off else ("goal-met", None)

    async def _take(self, step: StepTaken, *, try_again: bool = False) -> None:
        stop = self._stops[step.page]
        self._steps += 1
        stop.serves_goal |= step.serves_goal
        if not try_again:
            stop.next_link = step.next_link
        if stop.next_link is None:
            stop.view = None
        page = stop.capture
        got_all = await self._fetch(
            [
                CrawlRequest(each.link, page.identity, each.role, page.id, depth=page.depth + 1)
                for each in step.choices
            ],
            unseen={each.link for each in step.choices if each.fetch_only},
        )
        self._goal_met = step.goal_met and got_all  # it was said before the picks' outcomes were known

    async def _fetch(self, requests: list[CrawlRequest], unseen: Container[str] = ()) -> bool:
        """Fetch and vet each request in turn, and return whether all were served.

        Each is vetted as it arrives, so that its refusal binds the next.
        """
        arrived, served = [], 0
        for request in requests:
            event = await self._fetcher.run(request, self._is_final)
            served += event.outcome in SERVED
            if request.depth == 0 and event.url != request.url:
                await self._widen_scope(urls.split(event.url).host)
            if is_put_off(event):
                self._put_off, self.at_limit = event.detail, event.reason == "budget"
            elif isinstance(event, Reply) and event.outcome in SERVED and event.id not in self._stops:
                arrived.append(_Stop(event, next_link=None if request.url in unseen else 1))
                await self._vet(arrived[-1])
        self._stops.update((stop.capture.id, stop) for stop in reversed(arrived))
        return served == len(requests)

    async def _widen_scope(self, host: str) -> None:
        """Add to the scope the host that a seed redirects to, as a crawl does."""
        await self._gate.recorder.run(lambda change: origins.add_to_scope(change, self._job.id, [host]))

    def _is_final(self, event: Conclusion) -> bool:
        """Return whether to keep this outcome, and not ask again. A 404 stays, but a limit may be raised."""
        is_settled = reasons.of(event.outcome, event.reason).retry is reasons.Retry.NEVER
        # A request that a crash cut off is closed by this run, but was not made by it.
        is_of_this_run = self._job.resumed_at <= event.at <= clock.now()
        return is_settled or (is_of_this_run and not was_interrupted(event))

    async def _vet(self, stop: _Stop) -> None:
        try:
            vetted = await self._input_filter.vet(stop.capture)
        except Deferred as deferred:
            self._put_off, self.at_limit = deferred.detail, deferred.reason == "budget"
        else:
            stop.vetted = vetted if isinstance(vetted, Vetted) else None

    async def _view(self, stop: _Stop) -> PageForModel | None:
        if stop.view is None:
            seen = await self._input_filter.look(stop.vetted) if stop.vetted else None
            if isinstance(seen, PageForModel):
                stop.view = seen
            else:
                stop.next_link = None
        return stop.view

    def _open_links(self, stop: _Stop, view: PageForModel) -> Iterator[tuple[int, Link]]:
        if stop.capture.depth >= self._job.depth:
            return
        for number in range(stop.next_link or 1, len(view.links) + 1):
            link = view.links[number - 1]
            name = self._fetcher.name(link.url)  # it has no session id, which would pass for a secret
            is_new = name not in self._fetcher.pages
            if is_new and self._gate.scope.within([link.url]) and not carries_detail(name):
                yield number, link

    def _history(self) -> list[tuple[str, str]]:
        history = []
        for event in self._fetcher.pages.values():
            stop = self._stops.get(event.id)
            note = "serves the goal" if stop and stop.serves_goal else event.reason
            history.append((event.url, f"{event.outcome} ({note})" if note else event.outcome.value))
        return history


def _step(blank: StepTaken, reply: messages.ModelReply, offer: LinkOffer) -> StepTaken:
    """Turn the model's reply into a step. A link's number is the only part that can lead to a request."""
    decision = decision_in(reply)
    if decision is None:
        return structs.replace(
            blank, failure=messages.UNPARSEABLE if reply.ending == messages.DONE else reply.ending
        )
    picks = list({pick.link: pick for pick in decision.follow if pick.link in offer.links}.values())
    chosen = {pick.link: _choice(offer.links[pick.link], pick) for pick in picks[:MOST_PICKS]}
    is_cut = len(picks) > MOST_PICKS
    for pick in picks[:MOST_PICKS]:
        group = offer.groups.get(pick.link, {}) if pick.whole_group else {}
        is_cut |= len(group) > MOST_IN_A_GROUP
        for number, link in islice(group.items(), MOST_IN_A_GROUP):
            chosen.setdefault(number, _choice(link, pick))
    next_link = offer.further if decision.more_links else None
    if chosen:
        next_link = min(offer.links.keys() - chosen.keys(), default=offer.further)
    return structs.replace(
        blank,
        choices=tuple(chosen.values()),
        not_offered=sum(pick.link not in offer.links for pick in decision.follow),
        serves_goal=decision.serves_goal,
        goal_met=decision.goal_met and not is_cut,
        next_link=next_link,
    )


def _choice(link: Link, pick: Pick) -> Choice:
    reason = " ".join(mask(pick.reason).split())[:MOST_REASON]
    return Choice(link.url, reason, link.role, fetch_only=bool(pick.fetch_only) and link.role is Role.PAGE)
