"""Claude, through the anthropic SDK: Messages and Message Batches."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import replace
from typing import Any

import anthropic
import httpx2
import msgspec

from collector.errors import CollectorError
from collector.llm import messages
from collector.llm.messages import ApiResponse, ModelReply, TokenUsage

_ENDINGS = {
    "max_tokens": messages.CUT_OFF,
    "model_context_window_exceeded": messages.TOO_LONG,
    "schema_enforcement_failed": messages.BUSY,  # a matter of chance
}
_UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.UnsupportedProtocol)
_CANCELLED_STATUS = 499  # what a cancelled request is stored with, since its result has no status
_BATCH_ERROR_STATUS = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
}


class BatchUnreachable(CollectorError):
    """A submitted batch cannot be asked after just now. It is still there to collect later."""


class BatchMissing(BatchUnreachable):
    """The key is of another API workspace, or the batch was deleted, or its results have expired."""


class _MessageCounts(msgspec.Struct):
    input_tokens: int
    output_tokens: int
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    inference_geo: str | None = None


class _Content(msgspec.Struct):
    type: str
    text: str = ""


class _Message(msgspec.Struct):
    """A reply of the Messages API. The SDK does not validate one, and a stored one is read without it."""

    content: list[_Content]
    stop_reason: str
    usage: _MessageCounts
    stop_details: dict[str, Any] | None = None


class Claude:
    """The `ModelClient` for Anthropic's API, which can also submit and collect batches."""

    def __init__(self, key: str, workspace: str, route: dict[str, Any]) -> None:
        # Retries are ours, so that each attempt is logged and waiting is bounded.
        self._sdk = anthropic.AsyncAnthropic(
            api_key=key,
            default_headers={"anthropic-workspace-id": workspace} if workspace else None,
            http_client=httpx2.AsyncClient(**route),
            max_retries=0,
            timeout=messages.TIMEOUT_SECONDS,
            open_telemetry=False,
        )

    async def send(self, request: bytes) -> ApiResponse:
        return await _attempt(self._sdk.messages.with_raw_response.create(**msgspec.json.decode(request)))

    def read(self, request: bytes, response: ApiResponse) -> ModelReply:
        if response.status == _CANCELLED_STATUS:
            return ModelReply(messages.CANCELLED, free=True)
        if response.status != 200:
            reply = messages.parse_failure(response)
            if "anthropic-workspace-id" in reply.detail:
                return replace(reply, detail=f"{reply.detail} (set ANTHROPIC_WORKSPACE_ID)")
            return reply
        try:
            message = msgspec.json.decode(response.body, type=_Message)
        except (msgspec.DecodeError, RecursionError) as error:
            return ModelReply(messages.UNPARSEABLE, detail=f"not a Messages API reply ({error})")
        text = "".join(part.text for part in message.content if part.type == "text")
        if message.stop_reason == "end_turn":
            reply = messages.parse_answer(text)
        elif message.stop_reason == "refusal":
            reply = ModelReply(
                messages.REFUSAL, detail=str((message.stop_details or {}).get("category") or "")
            )
        else:
            reply = ModelReply(_ENDINGS.get(message.stop_reason, "stopped"), detail=message.stop_reason)
        counts = message.usage
        read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
        tokens_in, is_regional = counts.input_tokens + read + written, counts.inference_geo == "us"
        usage = TokenUsage(tokens_in, counts.output_tokens, read, written, is_regional)
        return replace(reply, usage=usage.if_possible(text))

    async def submit(self, requests: Mapping[str, bytes]) -> tuple[str | None, ApiResponse]:
        """Start a batch of requests, each under its own id. Gives the batch's id if it was accepted."""
        batch: Any = [
            {"custom_id": name, "params": msgspec.json.decode(body)} for name, body in requests.items()
        ]
        response = await _attempt(self._sdk.messages.batches.with_raw_response.create(requests=batch))
        try:
            return str(msgspec.json.decode(response.body)["id"]) if response.status == 200 else None, response
        except (msgspec.DecodeError, LookupError, TypeError):
            return None, response

    async def batches_since(self, start: float) -> dict[str, int]:
        """Return the batches that the key's API workspace has made since then, with the size of each."""
        found = {}
        try:
            async for batch in self._sdk.messages.batches.list(limit=100):  # the newest first
                if batch.created_at.timestamp() < start:
                    break
                counts = batch.request_counts
                ended = counts.succeeded + counts.errored + counts.canceled + counts.expired
                found[batch.id] = counts.processing + ended
        except (anthropic.APIError, AttributeError, TypeError) as error:  # the SDK validates nothing
            raise BatchUnreachable(f"cannot ask whether an interrupted batch arrived: {error}") from None
        return found

    async def has_ended(self, batch: str) -> bool:
        try:
            state = await self._sdk.messages.batches.retrieve(batch)
        except anthropic.NotFoundError:
            raise BatchMissing(f"the API knows no batch {batch} under this key") from None
        except anthropic.APIError as error:
            raise BatchUnreachable(f"cannot ask after batch {batch}: {error.message}") from None
        if state.archived_at:
            raise BatchMissing(f"the results of batch {batch} have expired")
        return state.processing_status == "ended"

    async def results(self, batch: str) -> AsyncIterator[tuple[str, ApiResponse]]:
        """Yield the id and the response of each request in a batch, in no order."""
        try:
            async for entry in await self._sdk.messages.batches.results(batch):
                yield entry.custom_id, _batch_response(entry.result.to_dict(mode="json", warnings=False))
        except anthropic.NotFoundError:
            raise BatchMissing(f"the API has no results for batch {batch}") from None
        except (anthropic.AnthropicError, httpx2.HTTPError, ValueError) as error:
            raise BatchUnreachable(f"cannot read the results of batch {batch}: {error}") from None

    async def close(self) -> None:
        await self._sdk.close()


async def _attempt(call: Awaitable[anthropic.AsyncAPIResponse[Any]]) -> ApiResponse:
    try:
        raw = await call
        return ApiResponse.of(raw.status_code, await raw.read(), raw.headers)
    except anthropic.APIStatusError as error:
        return ApiResponse.of(error.status_code, error.response.content, error.response.headers)
    except (anthropic.APIConnectionError, httpx2.HTTPError) as error:
        cause = error.__cause__ if isinstance(error, anthropic.APIConnectionError) else error
        return ApiResponse.lacking("the API", cause, sent=not isinstance(cause, _UNSENT))


def _batch_response(result: dict[str, Any]) -> ApiResponse:
    """Return a batch's result as the response that the same request would have had alone."""
    if result["type"] == "succeeded":
        return ApiResponse(200, msgspec.json.encode(result["message"]))
    if result["type"] == "canceled":
        return ApiResponse(_CANCELLED_STATUS, msgspec.json.encode(result))
    body = result.get("error") or {"error": {"message": f"the batch request was {result['type']}"}}
    return ApiResponse(
        _BATCH_ERROR_STATUS.get(body.get("error", {}).get("type"), 500), msgspec.json.encode(body)
    )
