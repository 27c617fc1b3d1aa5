"""Any server that speaks OpenAI's chat completions, from OpenAI's own to llama.cpp."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from typing import Any

import httpx2
import msgspec

from collector.llm import messages
from collector.llm.messages import ApiResponse, ModelReply, TokenUsage

_OLLAMA = "fp_ollama"
_SMALLEST_WINDOW = 256  # a lower count of prompt tokens means that the server does not count them
_MOST_CHARACTERS_A_TOKEN = 8
_FEW_BYTES_A_TOKEN = 2.5  # as in a table of figures
_USUAL_WINDOWS = tuple(2**power for power in range(11, 19))
_MOST_TOKENS_KEPT = 16  # Ollama keeps a few from the start of a prompt that it cuts
_MOST_DOLLARS = 10**6
_UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError)


class _ChatMessage(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _ChatChoice(msgspec.Struct):
    message: _ChatMessage | None = None
    finish_reason: str | None = None
    error: dict[str, Any] | None = None


class _CacheCounts(msgspec.Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class _ChatCounts(msgspec.Struct):
    prompt_tokens: int
    completion_tokens: int = 0
    total_tokens: int | None = None
    prompt_tokens_details: _CacheCounts | None = None


class _ChatCompletion(msgspec.Struct):
    choices: list[_ChatChoice] | None = None
    usage: Any = None  # read apart, since nonsense in it does not spoil the answer
    error: dict[str, Any] | None = None
    system_fingerprint: str | None = None


class Compatible:
    """The `ModelClient` for a server of chat completions.

    `window` is given for a server that may cut a prompt to fit without saying so.
    """

    def __init__(self, url: str, key: str | None, window: int | None, route: dict[str, Any]) -> None:
        self._key, self._window = key, window
        given = httpx2.URL(url)
        base = given.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        self._url = given.copy_with(path=f"{base}/chat/completions")
        self._way = f"{self._url} through the proxy" if route["proxy"] else str(self._url)
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key}"} if key else {})
        self._http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(None, connect=10), **route)

    async def send(self, request: bytes) -> ApiResponse:
        try:
            async with asyncio.timeout(messages.TIMEOUT_SECONDS):
                response = await self._http.post(self._url, content=request)
        except (httpx2.HTTPError, TimeoutError) as error:
            return ApiResponse.lacking(self._way, error, sent=not isinstance(error, _UNSENT))
        body = response.content
        if self._key and response.is_error:  # some servers repeat a key that they refuse
            body = body.replace(self._key.encode(), b"[key]")
        return ApiResponse.of(response.status_code, body, response.headers)

    def read(self, request: bytes, response: ApiResponse) -> ModelReply:
        if response.status != 200:
            return messages.parse_failure(response)
        try:
            completion = msgspec.json.decode(response.body, type=_ChatCompletion)
        except (msgspec.DecodeError, RecursionError) as error:
            return ModelReply(messages.UNPARSEABLE, detail=f"not a chat completion ({error})")
        choice = completion.choices[0] if completion.choices else _ChatChoice()
        text = (choice.message and choice.message.content) or ""
        usage = _usage(completion.usage, text)
        if failure := completion.error or choice.error:  # OpenRouter had sent its 200 by then
            status = failure["code"] if isinstance(failure.get("code"), int) else 502
            reply = messages.parse_failure(ApiResponse(status, msgspec.json.encode({"error": failure})))
            reply = replace(reply, free=reply.free and not text)
        elif not completion.choices:
            reply = ModelReply(messages.UNPARSEABLE, detail="not a chat completion (it has no choices)")
        elif usage and self._was_cut(request, usage, completion.system_fingerprint):
            reply = ModelReply(messages.TOO_LONG, detail=f"the server read only {usage.input_tokens} tokens")
        else:
            reply = _ending(choice, text)
        return replace(reply, usage=usage, billed_dollars=_billed(completion.usage))

    def _was_cut(self, request: bytes, usage: TokenUsage, fingerprint: str | None) -> bool:
        """Return whether the server seems to have dropped part of the prompt.

        Ollama drops the start of a prompt that overfills its window, and only the count shows it.

        The count is then too low for the text, or just over half of a window, or in older versions just under
        a whole one. It drops the start too when the reply reaches the window's end. A server with no
        fingerprint may be Ollama behind a gateway, so there the text must also be able to fill the window.
        """
        tokens = usage.input_tokens
        if self._window is None or tokens < _SMALLEST_WINDOW:
            return False
        text = "".join(message["content"] for message in msgspec.json.decode(request)["messages"])
        if len(text) > tokens * _MOST_CHARACTERS_A_TOKEN:
            return True
        if fingerprint == _OLLAMA and tokens + usage.output_tokens > self._window:
            return True
        windows = [
            window
            for window in (*_USUAL_WINDOWS, self._window)
            if 0 <= window - tokens < 8 or 0 < tokens - window // 2 <= _MOST_TOKENS_KEPT
        ]
        if fingerprint is None:
            return any(len(text.encode()) > window * _FEW_BYTES_A_TOKEN for window in windows)
        return fingerprint == _OLLAMA and bool(windows)

    async def close(self) -> None:
        await self._http.aclose()


def _ending(choice: _ChatChoice, text: str) -> ModelReply:
    reason = str(choice.finish_reason)
    if (choice.message and choice.message.refusal) or reason.startswith("content_filter"):
        return ModelReply(messages.REFUSAL)
    if reason == "stop":
        return messages.parse_answer(text)
    return ModelReply(
        {"length": messages.CUT_OFF, "error": messages.BUSY}.get(reason, "stopped"), detail=reason
    )


def _usage(stated: Any, text: str) -> TokenUsage | None:
    try:
        counts = msgspec.convert(stated, _ChatCounts)
    except msgspec.ValidationError:
        return None
    cache = counts.prompt_tokens_details or _CacheCounts()
    # Gemini counts its thinking in the total alone.
    output = max(counts.completion_tokens, (counts.total_tokens or -1) - counts.prompt_tokens)
    usage = TokenUsage(counts.prompt_tokens, output, cache.cached_tokens or 0, cache.cache_write_tokens or 0)
    return usage.if_possible(text)


def _billed(stated: Any) -> float:
    """Return the charge that the server states, or 0. OpenRouter's depends on the provider that it chose."""
    match stated:
        case {"cost": int() | float() as dollars} if 0 < dollars < _MOST_DOLLARS:
            return dollars
    return 0.0
