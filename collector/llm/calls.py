"""Asks a model. Each call is logged before it is sent, held to the budget, and never paid for twice."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from collector.errors import UnreadablePage
from collector.ledger.events import ModelIntent, ModelOutcome
from collector.llm.budget import ModelBudget, Question, call_key
from collector.llm.choice import Model
from collector.llm.messages import BUSY, CUT_OFF, DEFERRED, DONE, NO_ACCESS, UNSERVED, ModelReply
from collector.llm.name_masking import InputMasker
from collector.policy.declared import Policy
from collector.privacy.urls import shown_url
from collector.text import without_path
from collector.workspace.core import Workspace
from collector.workspace.model_calls import ModelCall
from collector.workspace.recorder import Recorder

CONCURRENCY = 4
FIRST_PAUSE_SECONDS = 0.5
FAILURES_BEFORE_STOPPING = 5  # questions in a row that went unanswered after their retries


@dataclass(frozen=True, slots=True)
class Asked:
    """A model's reply, with the ids of the calls that it took."""

    reply: ModelReply
    call: str | None = None  # None if nothing was sent
    cut_call: str | None = None  # an earlier one, whose reply needed more room


@asynccontextmanager
async def open_budget(
    recorder: Recorder, job: str, scope: str, policy: Policy, model: Model
) -> AsyncIterator[ModelBudget]:
    """Lock a job's budget and connect to its model.

    `scope` names the piece of work, such as an extraction. Within it even a useless reply is reused.
    """
    with recorder.workspace.lock(f"{job}-models"):
        client = model.connect(policy.proxy)
        try:
            yield ModelBudget(recorder, job, scope, policy, model, client)
        finally:
            await client.close()


class ModelCalls:
    """Sends questions to a model, with retries, pauses and the reuse of stored replies.

    Once `stopped` says why, only stored replies are given and every other question is DEFERRED.
    """

    def __init__(self, budget: ModelBudget) -> None:
        self.budget = budget
        self._names = InputMasker.under(budget.policy, budget.recorder.workspace.workers)
        self.stopped: str | None = None
        self.at_limit = False  # whether one of the policy's `limits` stopped it
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._changed = asyncio.Condition()
        self._in_flight = self._failures = 0
        self._slots = 1  # the first call goes alone: it proves the key and fills the prompt cache
        self._not_before = 0.0

    async def ask(
        self, question: Question, useful: Callable[[ModelReply], bool] = lambda reply: reply.ending == DONE
    ) -> Asked:
        """Return the reply to a question. One stored for another scope is reused only if it is `useful`."""
        if self._names is None:
            return await self._ask(question, useful)
        try:
            masked = await self._names.question(question)
        except UnreadablePage as unread:  # so nothing is sent
            return Asked(ModelReply(unread.reason, detail=unread.detail))
        asked = await self._ask(masked.question, lambda reply: useful(masked.restored(reply)))
        return replace(asked, reply=masked.restored(asked.reply))

    async def _ask(self, question: Question, useful: Callable[[ModelReply], bool]) -> Asked:
        if not question.may_grow:
            return await self._ask_once(question, useful)
        first = await self._ask_once(question, lambda reply: reply.ending == CUT_OFF or useful(reply))
        if first.reply.ending != CUT_OFF:
            return first
        second = await self._ask_once(replace(question, prompt=question.prompt.with_more_room()), useful)
        return replace(second, cut_call=first.call)

    async def _ask_once(self, question: Question, useful: Callable[[ModelReply], bool]) -> Asked:
        budget = self.budget
        request = budget.model.request(question.prompt, question.variant)
        key = call_key(budget.model, request, question.variant)
        async with self._asking.setdefault(key, asyncio.Lock()):
            earlier = budget.earlier(key)
            for call in earlier:
                if call.ending not in (None, *UNSERVED):
                    reply = budget.stored_reply(call, request)
                    if call.scope == budget.scope or useful(reply):
                        await budget.note_reuse(call, question.capture)
                        return Asked(reply, call.id)
            return await self._obtain(question, request, key, earlier)

    async def more_answers(self) -> bool:
        """Wait for whatever was deferred to a batch. True if asking again can now get further."""
        return False

    def stop_for_budget(self) -> None:
        self.stopped = self.budget.why_spent()
        self.at_limit = not self.budget.is_at_shared_cap

    async def _obtain(self, question: Question, request: bytes, key: str, earlier: list[ModelCall]) -> Asked:
        limits = self.budget.policy.limits
        for attempt in range(limits.retries + 1):
            call = await self._take_turn(question, request, key)
            if call is None:
                return Asked(ModelReply(DEFERRED))
            try:
                if await self.budget.confirm([(call, request)], batched=False):
                    response = await self.budget.client.send(request)
                    reply = self.budget.settle(call, request, response, batched=False)
                    self._adjust_pace(reply, response.retry_after or FIRST_PAUSE_SECONDS * 2**attempt)
                    await self.budget.recorder.flush()
                else:
                    reply = ModelReply(BUSY)
                    self.stop_for_budget()
            finally:
                self._in_flight -= 1
            async with self._changed:
                self._changed.notify_all()
            if reply.ending == NO_ACCESS or (reply.ending == BUSY and self.stopped):
                return Asked(ModelReply(DEFERRED))
            asked = Asked(reply, call.id)
            if reply.ending != BUSY:
                break
        self._failures = self._failures + 1 if reply.ending in UNSERVED else 0
        if self._failures >= FAILURES_BEFORE_STOPPING:
            self.stopped = f"{self._failures} model calls in a row failed: {reply.detail}"
        return asked

    async def _take_turn(self, question: Question, request: bytes, key: str) -> ModelCall | None:
        """Wait for a free slot, and reserve a call. Return None once calls have stopped."""
        async with self._changed:
            while not self.stopped:
                if (pause := self._not_before - time.monotonic()) > 0:
                    await asyncio.sleep(pause)
                    continue
                if self._in_flight < self._slots:
                    if call := self.budget.reserve(question, request, key, batched=False):
                        self._in_flight += 1
                        return call
                    if not self._in_flight:  # otherwise those in flight may hand some back
                        self.stop_for_budget()
                        break
                await self._changed.wait()
        return None

    def _adjust_pace(self, reply: ModelReply, pause: float) -> None:
        """Stop, pause or widen all calls after a reply. A busy server holds up every call, not only this."""
        if reply.ending == NO_ACCESS:
            self.stopped = f"the model cannot be used: {reply.detail}"
        elif reply.ending != BUSY:
            self._slots = 1 if self.budget.model.is_local else CONCURRENCY
        elif pause > self.budget.policy.limits.wait_seconds:
            self.stopped = f"the model's server asks for a pause of {pause:g} s, over limits.wait_seconds"
            self.at_limit = True
        else:
            self._not_before = max(self._not_before, time.monotonic() + pause)


@dataclass(frozen=True, slots=True)
class LoggedCall:
    """One model call, as the log shows it.

    `outcome` is `unknown` for a call that is in flight, in a batch, or was cut off by a crash.
    """

    id: str
    job: str
    time: str
    url: str
    request: str
    purpose: str
    model: str
    server: str | None
    batched: bool
    outcome: str
    status: int | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    dollars: float


def model_log(workspace: Workspace, job: str | None = None) -> Iterator[LoggedCall]:
    """Yield every model call, of one job or of all, in order. It is read from the ledger alone."""
    with workspace.read() as ledger:
        for intent in ledger.stream(ModelIntent, job):
            yield logged_call(intent, ledger.find(ModelOutcome, intent.id))


def logged_call(intent: ModelIntent, outcome: ModelOutcome | None) -> LoggedCall:
    """Join a call's intent and outcome. One with no outcome is shown at the cost reserved for it."""
    outcome = outcome or ModelOutcome(ending="unknown", status=None, dollars=intent.reserved_dollars)
    return LoggedCall(
        id=intent.id,
        job=intent.job,
        time=datetime.fromtimestamp(intent.at, UTC).isoformat(timespec="milliseconds"),
        url=shown_url(intent.url),
        request=intent.request,
        purpose=intent.purpose,
        model=without_path(intent.model),
        server=intent.server,
        batched=intent.batched,
        outcome=outcome.ending,
        status=outcome.status,
        input_tokens=outcome.input_tokens,
        output_tokens=outcome.output_tokens,
        cached_tokens=outcome.cached_tokens,
        dollars=outcome.dollars,
    )
