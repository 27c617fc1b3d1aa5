"""Estimates what extracting a job with a model would cost, from the prompts that would be sent."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from collector.errors import UnreadablePage, UsageError
from collector.extract import page_work
from collector.extract.admission import Admission, Excluded
from collector.extract.plan import BYTES_A_TOKEN, Assignment, Plan
from collector.extract.settings import ExtractionSettings
from collector.ledger.events import Answer, PageOutcome
from collector.llm.budget import call_key, most_tokens
from collector.llm.messages import CUT_OFF, DONE, TokenUsage
from collector.policy.declared import Policy
from collector.workspace import model_calls
from collector.workspace.core import Workspace

# Guesses, since the length of a reply cannot be known beforehand.
_TOKENS_A_REPLY = 500  # thinking included
_TOKENS_A_VALUE = 50


@dataclass(slots=True)
class Estimate:
    """The calls, tokens and dollars that an extraction is expected to take."""

    model: str
    cap_dollars: float
    spent_dollars: float  # by the job so far; it counts against the cap
    pages: int = 0
    calls: int = 0
    stored_calls: int = 0  # further calls, which stored replies make free
    input_tokens: int = 0
    likely_dollars: float = 0.0
    high_dollars: float = 0.0  # the worst case: every reply is cut off, and every attempt is paid for
    round_dollars: float = 0.0  # what the cap must leave, for a pass to go in one round of batches


class Estimator:
    """Adds up an `Estimate`, one capture at a time."""

    def __init__(self, workspace: Workspace, job: str, policy: Policy, settings: ExtractionSettings) -> None:
        model = settings.chosen_model
        if model is None:
            raise UsageError("--estimate needs --model: the embedded extractor costs nothing")
        self._workspace, self._settings, self._model = workspace, settings, model
        self._plan = Plan(settings)
        self._passes, self._attempts = 2 if settings.completeness else 1, policy.limits.retries + 1
        self._read = partial(page_work.read_for_model, settings.schema, policy.masks_early)
        self._admission = Admission(workspace, policy, self._plan.rule, to_model=True)
        with workspace.read() as ledger:
            self.total = Estimate(model.name, policy.limits.model_dollars, model_calls.spent(ledger, job))

    async def add(self, capture: Answer) -> PageOutcome:
        """Add the cost of one capture's questions, and return the outcome that the page would have."""
        plan = self._plan
        try:
            admitted = await self._admission.read(capture, self._read)
            if isinstance(admitted, Excluded):
                return admitted.outcome
            page, rows, _ = admitted.result
        except UnreadablePage:
            return "skipped"
        self.total.pages += 1
        for part in plan.parts(page):
            message = plan.message(part, rows)
            for form in plan.forms:
                for run in range(self._settings.runs):
                    self._add(Assignment(form, part, run), message)
        return "extracted"

    def _add(self, task: Assignment, message: str) -> None:
        """Add the cost of one question.

        A completeness pass is priced like the call that it checks, though it is often less or skipped.
        """
        total, prompt = self.total, self._plan.prompt(task, message)
        request = self._model.request(prompt)
        with self._workspace.read() as ledger:
            earlier = model_calls.with_key(ledger, call_key(self._model, request, task.run))
        is_stored = any(call.ending == DONE for call in earlier)
        # Even a stored reply may be followed by a check that is new.
        if self._passes > 1 or not is_stored:
            other_bytes = len(request) - len(task.part.text.encode())
            total.high_dollars += self._attempts * self._at_worst(task, other_bytes)
        if is_stored:
            total.stored_calls += self._passes
            return
        tokens = len(request) // BYTES_A_TOKEN
        reply = _TOKENS_A_REPLY + _TOKENS_A_VALUE * task.form.record.size
        reply += len(task.part.text) // BYTES_A_TOKEN if self._plan.rule.many else 0
        total.calls += self._passes
        total.input_tokens += self._passes * tokens
        likely = TokenUsage(tokens, min(reply, prompt.max_tokens))
        total.likely_dollars += self._passes * self._dollars(likely)
        if self._settings.batch:
            total.round_dollars += self._dollars(most_tokens(len(request), prompt.max_tokens))

    def _at_worst(self, task: Assignment, other_bytes: int) -> float:
        """Return the cost if every call needed more room, and every part was split as often as it can be."""
        usual = self._plan.prompt(task, "")
        most = usual if task.was_cut else usual.with_more_room()
        size = other_bytes + len(task.part.text.encode())
        # A check is shown the first answer. A half that follows a long prompt may need more room, too.
        sizes = [size, size + most.max_tokens * BYTES_A_TOKEN][: self._passes]
        rooms = self._plan.reply_tokens, most.max_tokens
        own = sum(self._dollars(most_tokens(size, room)) for size in sizes for room in rooms)
        return own + sum(self._at_worst(half, other_bytes) for half in task.smaller(CUT_OFF))

    def _dollars(self, usage: TokenUsage) -> float:
        return self._model.dollars(usage, batch=self._settings.batch)
