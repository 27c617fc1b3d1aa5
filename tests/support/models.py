"""A scripted stand-in for a model, on loopback. It speaks the Messages, Batches and chat-completions APIs.

A script is an answer, or a function from a `Call` to one. An answer is a dict of the fields that have
values, a `Stop`, or a whole HTTP response such as `error(429)`.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime

from tests.support.web import Site, reply

KEY = "not-a-real-key"
CLAUDE = "claude-haiku-5-5"


def said(value, quote=None):
    return {"value": value, "quote": str(value) if quote is None else quote}


@dataclass
class Stop:
    """A reply with this text, ended for this reason (as the Messages API names it)."""

    reason: str = "end_turn"
    text: str = ""


def error(status, message="scripted error", headers=None, **more):
    return _json(
        {"type": "error", "error": {"type": "api_error", "message": message, **more}}, status, headers
    )


@dataclass
class Call:
    body: dict
    headers: dict

    @property
    def user(self):
        return self.body["messages"][-1]["content"]

    @property
    def page(self):
        return self.user.partition("\n</page>")[0]

    @property
    def schema(self):
        if "output_config" in self.body:
            return self.body["output_config"]["format"]["schema"]
        return self.body["response_format"]["json_schema"]["schema"]

    @property
    def is_check(self):
        return "<first_answer>" in self.user


class StandIn:
    def __init__(self, script=None):
        self.script = script or {}
        self.tokens = (1000, 100)  # reported for every call; or a function of the call
        self.calls, self.batches = [], []
        self.batches_end = True
        self.unanswered = "expired"  # a batch's result for a request that the script gives no reply
        self.region = "global"
        self.confirmation = None  # a response to give, in place of its id, for a batch that is accepted
        self.routes = {"/v1/messages": self._message, "/v1/chat/completions": self._chat, "*": self._batch}
        self._site = Site("model", self.routes)
        self.origin = f"http://127.0.0.1:{self._site.port}"
        self.url = f"{self.origin}/v1"
        self.environment = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.origin}

    @property
    def hits(self):
        return self._site.hits

    def close(self):
        self._site.close()

    def _answer(self, body, headers):
        call = Call(body, headers)
        self.calls.append(call)
        answer = self.script(call) if callable(self.script) else self.script
        if isinstance(answer, dict):
            answer = Stop(text=json.dumps(_filled(call.schema, answer)))
        return answer, self.tokens(call) if callable(self.tokens) else self.tokens

    def _message(self, hit):
        answer, tokens = self._answer(_body(hit), hit.headers)
        return _json(_as_message(answer, tokens, self.region)) if isinstance(answer, Stop) else answer

    def _chat(self, hit):
        answer, tokens = self._answer(_body(hit), hit.headers)
        if not isinstance(answer, Stop):
            return answer
        reason = {"end_turn": "stop", "max_tokens": "length", "refusal": "content_filter"}[answer.reason]
        choice = {"message": {"role": "assistant", "content": answer.text}, "finish_reason": reason}
        return _json(
            {"choices": [choice], "usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}}
        )

    def _batch(self, hit):
        if hit.method == "POST":
            self.batches.append([self._result(request, hit.headers) for request in _body(hit)["requests"]])
            return self.confirmation or _json(self._batch_state(len(self.batches) - 1, ended=False))
        if hit.path.partition("?")[0] == "/v1/messages/batches":
            states = [self._batch_state(number, self.batches_end) for number in range(len(self.batches))]
            return _json({"data": states[::-1], "has_more": False})
        number, _, rest = hit.path.removeprefix("/v1/messages/batches/msgbatch_").partition("/")
        if int(number) >= len(self.batches):
            return error(404, "no such batch")
        if rest == "results":
            return reply(200, "\n".join(map(json.dumps, reversed(self.batches[int(number)]))))
        return _json(self._batch_state(int(number), self.batches_end))

    def _result(self, request, headers):
        answer, tokens = self._answer(request["params"], headers)
        result = {"type": self.unanswered}
        if isinstance(answer, Stop):
            result = {"type": "succeeded", "message": _as_message(answer, tokens, self.region)}
        return {"custom_id": request["custom_id"], "result": result}

    def _batch_state(self, number, ended):
        results = f"{self.url}/messages/batches/msgbatch_{number}/results" if ended else None
        counts = dict.fromkeys(("processing", "succeeded", "errored", "canceled", "expired"), 0)
        return {
            "id": f"msgbatch_{number}",
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | {"succeeded" if ended else "processing": len(self.batches[number])},
            "created_at": datetime.now(UTC).isoformat(),
            "results_url": results,
        }


def _filled(schema, answer):
    """Give every field that the schema asks for, as a model under constrained decoding must."""
    if schema.get("type") == "array":
        return [_filled(schema["items"], item) for item in (answer if isinstance(answer, list) else [answer])]
    if schema.get("type") == "object":
        return {
            name: _filled(part, answer.get(name, _blank(part))) for name, part in schema["properties"].items()
        }
    return answer


def _blank(schema):
    return {"array": [], "object": {}}.get(schema.get("type"))


def _as_message(answer, tokens, region):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": CLAUDE,
        "content": [
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "text", "text": answer.text},
        ],
        "stop_reason": answer.reason,
        "usage": {"input_tokens": tokens[0], "output_tokens": tokens[1], "inference_geo": region},
    }


def _body(hit):
    return json.loads(hit.raw.partition(b"\r\n\r\n")[2])


def _json(value, status=200, headers=None):
    return reply(status, json.dumps(value), {"Content-Type": "application/json", **(headers or {})})
