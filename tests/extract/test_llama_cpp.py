"""The model path against a real llama.cpp server, which `make test-model` installs with SmolLM2-135M.

A model this small finds little, so these check the protocol and not the accuracy.
"""

import asyncio
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from jsonschema import Draft202012Validator

from collector.ledger.events import ModelIntent, ModelOutcome
from collector.llm.choice import Model
from collector.llm.messages import Prompt
from tests.support.servers import free_ports
from tests.support.waiting import until

FOLDER = os.environ.get("COLLECTOR_TEST_LLAMA")
KEY, WINDOW = "a-key-for-the-tests", 2048
PAGE = "<html lang=en><title>Concert</title><h1>Concert</h1><p>Tickets are on sale.</p></html>"

pytestmark = pytest.mark.skipif(not FOLDER, reason="`make test-model` runs it")


@pytest.fixture(scope="module")
def server():
    [port] = free_ports(1)
    url, folder = f"http://127.0.0.1:{port}", Path(FOLDER)
    command = [folder / "bin/llama-server", "--model", folder / "smollm2.gguf", "--offline", "--log-disable"]
    command += ["--host", "127.0.0.1", "--port", port, "--api-key", KEY, "--ctx-size", WINDOW]
    command += ["--parallel", 1, "--threads", 1, "--no-warmup"]

    def is_ready():
        assert process.poll() is None, "llama-server ended"
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with subprocess.Popen(list(map(str, command))) as process:
        try:
            until(is_ready, "llama-server answers")
            yield f"{url}/v1"
        finally:
            process.kill()


@pytest.fixture
def extract(job, server, monkeypatch):
    def with_short_lists(model, *details):
        """Left alone, so small a model adds to a list until its room ends, which takes minutes."""
        return json.dumps(json.loads(request(model, *details)) | {"logit_bias": [["]", 100]]}).encode()

    request = Model.request
    monkeypatch.setattr(Model, "request", with_short_lists)
    monkeypatch.setenv("COLLECTOR_MODEL_KEY", KEY)
    fields = {"starts": {"type": "string", "format": "date-time"}, "on_sale": {"type": "boolean"}}
    settings = {"model": "smollm2", "model_url": server, "completeness": False, "context_tokens": 4096}
    return lambda **more: job.extract(job.schema(fields), **settings | more)


def test_a_reply_keeps_to_the_schema_is_counted_and_is_reused(job, extract):
    job.add(PAGE)
    summary = extract(price=(1, 10))
    [call], [intent], [outcome] = job.calls, job.events(ModelIntent), job.events(ModelOutcome)
    assert summary.stopped is None and call.outcome == "done"
    request, reply = (json.loads(job.archived(side)[0].block) for side in (intent, outcome))
    answer = json.loads(reply["choices"][0]["message"]["content"])
    Draft202012Validator(request["response_format"]["json_schema"]["schema"]).validate(answer)
    counts = reply["usage"]["prompt_tokens"], reply["usage"]["completion_tokens"]
    assert (call.input_tokens, call.output_tokens) == counts
    assert 0 < call.dollars == pytest.approx((counts[0] + 10 * counts[1]) / 1e6)
    assert call.dollars < intent.reserved_dollars
    assert job.record.fields == {"starts": "absent", "on_sale": "absent"}

    extract(price=(1, 10))
    assert len(job.calls) == 1


def test_a_wrong_key_stops_the_calls(job, extract, monkeypatch):
    job.add(PAGE)
    monkeypatch.setenv("COLLECTOR_MODEL_KEY", "another")
    assert "HTTP 401" in extract().stopped and job.records == []


@pytest.mark.parametrize(
    ("text", "ending"), [("7 " * WINDOW, "input-too-long"), ("Hello", "cut-off")], ids=["prompt", "reply"]
)
def test_a_prompt_or_a_reply_with_no_room_is_recognised(server, monkeypatch, text, ending):
    async def ask():
        client = model.connect()
        response = await client.send(request)
        await client.close()
        return client.read(request, response)

    monkeypatch.setenv("COLLECTOR_MODEL_KEY", KEY)
    model = Model("smollm2", server, context_tokens=WINDOW)
    request = model.request(Prompt("Answer.", text, {"type": "object", "required": ["long_answer"]}, 1))
    assert asyncio.run(ask()).ending == ending
