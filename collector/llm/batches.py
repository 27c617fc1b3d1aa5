"""Asks Claude through Message Batches, at half the price. A batch that is out survives a restart."""

from __future__ import annotations

import asyncio
from collections import Counter

from collector.ledger.events import BatchSubmitted, ModelIntent
from collector.llm.budget import ModelBudget, Question
from collector.llm.calls import Asked, ModelCalls
from collector.llm.claude import BatchMissing, BatchUnreachable, Claude
from collector.llm.messages import CANCELLED, DEFERRED, NO_ACCESS, UNSERVED, ApiResponse, ModelReply
from collector.workspace import model_calls
from collector.workspace.model_calls import ModelCall

# Far below the API's limits, to bound what is held in memory.
MOST_REQUESTS = 2_000
MOST_BYTES = 32_000_000
POLL_SECONDS = (0.5, 60.0)  # the wait doubles from the first to the second
_CLOCK_SKEW_SECONDS = 3600


class BatchedCalls(ModelCalls):
    """Gathers questions into batches.

    A new question is DEFERRED. After `more_answers`, asking it again finds its stored reply.
    """

    def __init__(self, budget: ModelBudget) -> None:
        super().__init__(budget)
        assert isinstance(budget.client, Claude)
        self._claude = budget.client
        self._unsent: dict[str, tuple[ModelCall, bytes]] = {}  # by key
        self._unsent_bytes = 0
        self._sending = asyncio.Lock()
        self._unserved: Counter[str] = Counter()  # by key, how often the API failed it
        self._over_budget = False
        self._given_up: set[str] = set()  # batches of earlier extractions that the API does not have

    async def collect_earlier(self) -> None:
        """Collect the batches that an earlier run submitted. They are paid for, so they come first."""
        try:
            await self._trace_unconfirmed()
        except BatchUnreachable as error:
            self.stopped = f"{error}; `collector resume` asks again"
        await self.more_answers()

    async def more_answers(self) -> bool:
        await self._submit()
        with self.budget.recorder.workspace.read() as ledger:
            batches = [
                b for b in model_calls.open_batches(ledger, self.budget.job) if b not in self._given_up
            ]
        try:
            for batch in batches:
                await self._collect(batch)
        except BatchMissing as error:
            self.stopped = (
                f"{error}; `collector resume` with the key that submitted it collects it, "
                "or `collector replay` asks and pays again"
            )
            return False
        except BatchUnreachable as error:
            self.stopped = f"{error}; `collector resume` collects it"
            return False
        if self._over_budget and not batches:
            self.stop_for_budget()
        self._over_budget = False  # the answers have handed back what they did not cost
        return bool(batches)

    async def _obtain(self, question: Question, request: bytes, key: str, earlier: list[ModelCall]) -> Asked:
        if self._unserved[key] > self.budget.policy.limits.retries:
            return Asked(self.budget.stored_reply(earlier[0], request), earlier[0].id)
        is_out = any(
            call.job == self.budget.job and call.batch not in (None, *self._given_up) and not call.ending
            for call in earlier
        )
        if not (self.stopped or is_out or key in self._unsent):
            if call := self.budget.reserve(question, request, key, batched=True):
                self._unsent[key] = call, request
                self._unsent_bytes += len(request)
            self._over_budget |= call is None
            if len(self._unsent) >= MOST_REQUESTS or self._unsent_bytes >= MOST_BYTES:
                await self._submit()
        return Asked(ModelReply(DEFERRED))

    async def _submit(self) -> None:
        async with self._sending:
            unsent, self._unsent_bytes = dict(self._unsent), 0
            if not unsent:
                return
            if not await self.budget.confirm(list(unsent.values()), batched=True):
                self.stop_for_budget()
                self._unsent = {key: each for key, each in self._unsent.items() if key not in unsent}
                return
            batch, response = await self._claude.submit(
                {call.id: request for call, request in unsent.values()}
            )
            if batch:
                await self._keep_batch(batch, [call.id for call, _ in unsent.values()])
            elif response.sent and not 300 <= (response.status or 0) < 500:
                # It may have been accepted all the same, so its calls stay open.
                detail = self._claude.read(b"", response).detail
                self.stopped = f"the batch was not confirmed: {detail}; `collector resume` looks for it"
            else:
                for call, request in unsent.values():
                    reply = self.budget.settle(call, request, response, batched=True)
                    self.stopped = f"the batch was not accepted: {reply.detail}"
                await self.budget.recorder.flush()
            for key in unsent:
                del self._unsent[key]

    async def _keep_batch(self, batch: str, calls: list[str]) -> None:
        event = BatchSubmitted(job=self.budget.job, id=batch, calls=tuple(calls))
        await self.budget.recorder.run(lambda transaction: model_calls.keep_batch(transaction, event))

    async def _trace_unconfirmed(self) -> None:
        """Find the batch, if any, of calls that were logged when their run ended before storing its id.

        The API has no key against submitting twice, and shows a batch's request ids only in its results.
        """
        with self.budget.recorder.workspace.read() as ledger:
            loose = {call.id: call for call in model_calls.waiting_in(ledger, self.budget.job, None)}
            intents = [each for call in loose if (each := ledger.find(ModelIntent, call)) and each.batched]
        if not intents:
            return
        loose = {intent.id: loose[intent.id] for intent in intents}
        start = min(intent.at for intent in intents) - _CLOCK_SKEW_SECONDS
        unsent = ApiResponse(None, b"the run ended before this request was submitted", sent=False)
        for batch, size in (await self._claude.batches_since(start)).items():
            with self.budget.recorder.workspace.read() as ledger:
                if size > len(loose) or ledger.find(BatchSubmitted, batch):
                    continue
            try:
                await self._wait_for(batch)
                ours = [name async for name, _ in self._claude.results(batch) if loose.pop(name, None)]
            except BatchMissing as error:
                unsent = ApiResponse(None, str(error).encode())  # it may have held them, so they stay charged
                continue
            if ours:
                await self._keep_batch(batch, ours)
        for call in loose.values():
            self.budget.settle(call, b"", unsent, batched=True)
        await self.budget.recorder.flush()

    async def _collect(self, batch: str) -> None:
        with self.budget.recorder.workspace.read() as ledger:
            waiting = {call.id: call for call in model_calls.waiting_in(ledger, self.budget.job, batch)}
        try:
            await self._wait_for(batch)
            async for name, response in self._claude.results(batch):
                if call := waiting.pop(name, None):
                    self._settle(call, response)
        except BatchMissing:
            if any(call.scope == self.budget.scope for call in waiting.values()):
                raise
            self._given_up.add(batch)
            return
        for call in waiting.values():
            self._settle(call, ApiResponse(None, b"the batch holds no result for this request"))
        await self.budget.recorder.flush()

    async def _wait_for(self, batch: str) -> None:
        wait, failures = POLL_SECONDS[0], 0
        while True:
            try:
                if await self._claude.has_ended(batch):
                    return
                failures = 0
            except BatchUnreachable as error:
                failures += 1
                if isinstance(error, BatchMissing) or failures > self.budget.policy.limits.retries:
                    raise
            await asyncio.sleep(wait)
            wait = min(2 * wait, POLL_SECONDS[1])

    def _settle(self, call: ModelCall, response: ApiResponse) -> None:
        reply = self.budget.settle(call, b"", response, batched=True)
        if reply.ending == NO_ACCESS:
            self.stopped = f"the model cannot be used: {reply.detail}"
        elif reply.ending == CANCELLED:
            self.stopped = "the batch was cancelled; `collector resume` submits the rest again"
        elif reply.ending in UNSERVED:
            self._unserved[call.key] += 1
