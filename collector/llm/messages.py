"""What is asked of a model and what comes back, whichever server answers."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import msgspec

from collector.text import without_path
from collector.values import Json

TIMEOUT_SECONDS = 600

# How a call ended, where the caller must tell them apart. Any other word names a failure.
DONE = "done"
CUT_OFF = "cut-off"  # the reply reached its token limit
TOO_LONG = "input-too-long"  # the prompt does not fit the model's window
REFUSAL = "refusal"
BUSY = "unavailable"  # worth another try
NO_ACCESS = "no-access"  # a bad key, no credit or no such model: no other call will fare better
DEFERRED = "deferred"  # not answered yet: it is in a batch, or calls have stopped
REJECTED = "request-rejected"
UNPARSEABLE = "unparseable-reply"
CANCELLED = "cancelled"  # someone cancelled its batch
UNSERVED = (BUSY, NO_ACCESS, REJECTED, CANCELLED)  # these hold no reply, so asking again repeats nothing

# Errors whose status misleads, told by words in their body. The first that matches counts.
_ERROR_SIGNS = {
    REFUSAL: (
        *("flagged_input", "content_policy_violation"),  # OpenRouter, as a 403
        *('"content_filter"', '"invalid_prompt"'),  # OpenAI
    ),
    NO_ACCESS: (
        *("spend_limit_reached", "credit balance is too low", "API usage limits"),  # Anthropic
        "anthropic-workspace-id",
        *("insufficient_quota", "unsupported_parameter"),  # OpenAI
        *("API key not valid", "API key expired", "valid API key", "FAILED_PRECONDITION"),  # Gemini
    ),
    CUT_OFF: ("model output limit was reached",),  # OpenAI, when thinking took all the room
    TOO_LONG: (
        "prompt is too long",  # Anthropic
        *("context_length_exceeded", "context length"),  # OpenAI, OpenRouter, Ollama and vLLM
        "exceeds the maximum number of tokens",  # Gemini
        "exceed_context_size",  # llama.cpp
    ),
}
_GAVE_UP_WAITING = (504, 524)  # a gateway did, while the model may have gone on
_MOST_TOKENS = 10**9
_RETRY_DELAY = re.compile(rb'"retryDelay":\s*"([\d.]+)s"')  # Gemini sends no Retry-After
_FILE_PATH = re.compile(r"""(?<![\w:/.])(?:[A-Za-z]:\\|~?/(?!v1|api/))[^\s"'`]+""")
_CODE_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Prompt:
    """What is sent to a model, before it is put in any provider's form."""

    system: str  # shared by many calls, and cached
    user: str
    schema: dict[str, Json]  # of the reply, a JSON object
    max_tokens: int  # thinking included

    def with_more_room(self) -> Prompt:
        return replace(self, max_tokens=2 * self.max_tokens)


@dataclass(frozen=True, slots=True)
class TokenUsage:
    """The tokens that one call took."""

    input_tokens: int  # the cached ones included
    output_tokens: int  # thinking included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    is_regional: bool = False  # Claude ran in one region, which costs more

    def if_possible(self, text: str) -> TokenUsage | None:
        """Return these counts, or None if they cannot be those of a call answered with `text`."""
        cached = self.cache_read_tokens, self.cache_write_tokens
        input_adds_up = min(cached) >= 0 and max(1, sum(cached)) <= self.input_tokens < _MOST_TOKENS
        return self if input_adds_up and min(1, len(text)) <= self.output_tokens < _MOST_TOKENS else None


@dataclass(frozen=True, slots=True)
class ApiResponse:
    """An answer before it is read. With no status, none arrived and `body` says why."""

    status: int | None
    body: bytes
    retry_after: float | None = None
    sent: bool = True  # false only when the request certainly never left

    @classmethod
    def of(cls, status: int, body: bytes, headers: Mapping[str, str]) -> ApiResponse:
        in_body = _RETRY_DELAY.search(body) if status == 429 else None
        wait = headers.get("retry-after") or (in_body[1].decode() if in_body else "")
        return cls(status, body, float(wait) if wait.replace(".", "", 1).isdecimal() else None)

    @classmethod
    def lacking(cls, server: str, error: BaseException | None, *, sent: bool) -> ApiResponse:
        """Return the response that stands for a network failure."""
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause = "its certificate is not trusted; name its authority's file in SSL_CERT_FILE"
        return cls(None, f"no answer from {server} ({cause})".encode(), sent=sent)


@dataclass(frozen=True, slots=True)
class ModelReply:
    """How a call ended, and its answer if there is one."""

    ending: str
    answer: Json = None  # only when `ending` is DONE
    detail: str = ""
    usage: TokenUsage | None = None
    billed_dollars: float = 0.0  # if the server states its charge
    free: bool = False  # no model worked on the request

    @property
    def failure(self) -> str:
        return f"{self.ending}: {self.detail}" if self.detail else self.ending


class ModelClient(Protocol):
    """Sends requests to one kind of server, and reads its responses."""

    async def send(self, request: bytes) -> ApiResponse:
        """Make one attempt. A network failure is a response without a status."""

    def read(self, request: bytes, response: ApiResponse) -> ModelReply: ...

    async def close(self) -> None: ...


def parse_answer(text: str) -> ModelReply:
    """Parse the text of a finished reply as a JSON object.

    A server that does not enforce the schema lets its model put a code fence round the JSON.
    """
    fenced = _CODE_FENCE.fullmatch(text.strip())
    try:
        return ModelReply(DONE, msgspec.json.decode(fenced[1] if fenced else text, type=dict))
    except (msgspec.DecodeError, RecursionError) as error:
        return ModelReply(UNPARSEABLE, detail=str(error))


def parse_failure(response: ApiResponse) -> ModelReply:
    """Return the reply that stands for any response but a 200."""
    status, text = response.status, response.body[:4000].decode(errors="replace")
    if status is None:
        return ModelReply(BUSY, detail=text, free=not response.sent)
    ending = next((name for name, signs in _ERROR_SIGNS.items() if any(sign in text for sign in signs)), None)
    ending = ending or _ending_of(status)
    # A local server names its model's file, and so its operator.
    message = _FILE_PATH.sub(lambda path: without_path(path[0]), _error_message(response.body) or text)
    detail = f"HTTP {status}, {' '.join(message.split())[:300]}"
    return ModelReply(ending, detail=detail, free=ending != CUT_OFF and status not in _GAVE_UP_WAITING)


def _ending_of(status: int) -> str:
    if status in (401, 402, 403, 404, 405, 407) or 300 <= status < 400:
        return NO_ACCESS
    if status in (408, 409, 429) or status >= 500:
        return BUSY
    return TOO_LONG if status == 413 else REJECTED


def _error_message(body: bytes) -> str | None:
    try:
        document = msgspec.json.decode(body)
    except (msgspec.DecodeError, RecursionError):
        return None
    match document:  # Gemini wraps it in a list
        case {"error": {"message": str(message)} | str(message)} | [{"error": {"message": str(message)}}]:
            return message[:4000]
    return None
