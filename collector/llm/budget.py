"""The budget of a job's model calls: every request and reply on record, and the money accounted for."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from collector.errors import DamagedEvidence
from collector.ledger.events import Answer, ModelIntent, ModelOutcome, ModelReplyReused, new_id
from collector.llm.choice import Model
from collector.llm.messages import ApiResponse, ModelClient, ModelReply, Prompt, TokenUsage
from collector.policy.declared import Policy
from collector.text import without_path
from collector.workspace import model_calls
from collector.workspace.jobs import spending_cap
from collector.workspace.model_calls import ModelCall
from collector.workspace.recorder import Recorder

_TOKENS_ADDED_BY_SERVER = 500  # its own words about the reply's format


@dataclass(frozen=True, slots=True)
class Question:
    """A prompt about one capture. The caller has made sure that its signals allow model input."""

    prompt: Prompt
    capture: Answer
    purpose: str
    variant: int = 0  # the same prompt under another number is asked afresh
    may_grow: bool = True  # a reply that is cut off is asked for again, with more room


def call_key(model: Model, request: bytes, variant: int) -> str:
    """Return the key under which a request's reply is stored, and found again."""
    return hashlib.sha256(f"{model.url or ''} {variant} ".encode() + request).hexdigest()


def most_tokens(request_bytes: int, reply_tokens: int) -> TokenUsage:
    """Return the dearest usage that a request could have.

    No token is shorter than a byte, and writing to the cache is the dearest kind of input.
    """
    tokens = request_bytes + _TOKENS_ADDED_BY_SERVER
    return TokenUsage(tokens, reply_tokens, cache_write_tokens=tokens, is_regional=True)


class ModelBudget:
    """Logs a job's model calls and holds them to its spending cap.

    One process keeps a job's budget at a time, so the running total can live in memory.
    """

    def __init__(
        self, recorder: Recorder, job: str, scope: str, policy: Policy, model: Model, client: ModelClient
    ) -> None:
        self.recorder, self.job, self.scope = recorder, job, scope
        self.policy, self.model, self.client = policy, model, client
        with recorder.workspace.read() as ledger:
            self.committed = model_calls.spent(ledger, job)  # spent, or reserved for calls with no outcome
            self._shared_cap = spending_cap(ledger, job)
        self.is_at_shared_cap = False
        self.calls, self.dollars = 0, 0.0  # since the budget was opened
        self.reused: set[str] = set()  # calls that were made for other work
        self._dearest_overrun = 0.0

    def reserve(self, question: Question, request: bytes, key: str, *, batched: bool) -> ModelCall | None:
        """Reserve the most that a call can cost and post its intent. Return None if the cap forbids it.

        Send it only if `confirm` then allows it.
        """
        most = max(
            self.model.dollars(most_tokens(len(request), question.prompt.max_tokens), batch=batched),
            self._dearest_overrun,
        )
        self.is_at_shared_cap = bool(most) and self._passes_shared_cap(most)
        if self.is_at_shared_cap or (most and self.committed + most > self.policy.limits.model_dollars):
            return None
        self.committed += most
        call = ModelCall(new_id(), self.job, self.scope, question.capture.id, key, None, None, most)
        packed = model_calls.archived(call.id, "request", self._without_path(request))
        intent = ModelIntent(
            job=self.job,
            id=call.id,
            stored=packed.stored,
            request=call.request,
            url=question.capture.url,
            purpose=question.purpose,
            model=without_path(self.model.name),
            server=self.model.server,
            policy=self.policy.sha256,
            key=key,
            reserved_dollars=most,
            batched=batched,
        )
        self.recorder.post(model_calls.keep_intents, (call, intent), packed)
        return call

    async def confirm(self, calls: Sequence[tuple[ModelCall, bytes]], *, batched: bool) -> bool:
        """Commit the calls' intents. False if another job has meanwhile reserved the rest of a shared cap.

        Of two jobs that race, at least the later sees both reservations, and so both cannot pass the cap.
        """
        await self.recorder.flush()
        if not (any(call.dollars for call, _ in calls) and self._passes_shared_cap(0)):
            return True
        self.is_at_shared_cap = True
        for call, request in calls:
            self.settle(
                call, request, ApiResponse(None, b"held back by the cap", sent=False), batched=batched
            )
        await self.recorder.flush()
        return False

    def why_spent(self) -> str:
        """Return the message that says which cap stopped the calls, and how to raise it."""
        if self.is_at_shared_cap:
            return (
                f"another model call could pass the service's cap of ${self._shared_cap:g} for all jobs; "
                "its operator can raise --model-dollars"
            )
        return (
            f"another model call could pass limits.model_dollars (${self.committed:.4f} of "
            f"${self.policy.limits.model_dollars:g} is spent); "
            "raise it and run `collector resume --policy FILE`"
        )

    def settle(self, call: ModelCall, request: bytes, response: ApiResponse, *, batched: bool) -> ModelReply:
        """Post a call's outcome. Where its cost cannot be known, the reservation stands."""
        response = replace(response, body=self._without_path(response.body))
        reply = self.client.read(request, response)
        if reply.usage:
            dollars = self.model.dollars(reply.usage, batch=batched)
        else:
            dollars = 0.0 if reply.free else call.dollars
        dollars = max(dollars, reply.billed_dollars)
        if dollars > call.dollars:  # the server counts more than was thought possible
            self._dearest_overrun = max(self._dearest_overrun, dollars)
        self.committed = max(0.0, self.committed + dollars - call.dollars)  # rounding can pass zero
        self.dollars += dollars
        self.calls += 1
        usage, packed = reply.usage or TokenUsage(0, 0), model_calls.archived(call.id, "reply", response.body)
        outcome = ModelOutcome(
            job=self.job,
            id=call.id,
            stored=packed.stored,
            ending=reply.ending,
            status=response.status,
            dollars=dollars,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cache_read_tokens,
        )
        self.recorder.post(model_calls.keep_outcomes, outcome, packed)
        return reply

    def earlier(self, key: str) -> list[ModelCall]:
        """Return the calls that have already been made with this key."""
        with self.recorder.workspace.read() as ledger:
            return model_calls.with_key(ledger, key)

    def stored_reply(self, call: ModelCall, request: bytes) -> ModelReply:
        """Read an earlier call's reply back from the archive."""
        workspace = self.recorder.workspace
        with workspace.read() as ledger:
            intent, outcome = ledger.find(ModelIntent, call.id), ledger.find(ModelOutcome, call.id)
            if intent is None or outcome is None or intent.key != call.key:
                raise DamagedEvidence(f"the index of model calls and the ledger disagree on call {call.id}")
            return self.client.read(
                request, ApiResponse(outcome.status, workspace.records(ledger, outcome)[0].block)
            )

    async def note_reuse(self, call: ModelCall, capture: Answer) -> None:
        if call.scope != self.scope or call.request != capture.id:
            self.reused.add(call.id)
        if call.request != capture.id:
            await self.recorder.log(
                ModelReplyReused(job=self.job, id=call.id, request=capture.id, url=capture.url)
            )

    def _passes_shared_cap(self, more: float) -> bool:
        if self._shared_cap is None:
            return False
        with self.recorder.workspace.read() as ledger:
            others = model_calls.spent(ledger, None) - model_calls.spent(ledger, self.job)
        return others + self.committed + more > self._shared_cap

    def _without_path(self, body: bytes) -> bytes:
        """Shorten a model's path to its name. The archive is handed on, and a path names the operator."""
        names = self.model.name, without_path(self.model.name)
        path, name = (msgspec.json.encode(each)[1:-1] for each in names)
        return body.replace(path, name)
