"""Each provider's documented requests and replies. A mock transport stands in, with a dummy key."""

import json
import re
import socket
import ssl
import threading
from contextlib import suppress

import httpx2
import pytest
import trustme

from collector.errors import UsageError
from collector.ledger.events import Event, ModelIntent, ModelOutcome
from tests.support.models import CLAUDE, Stop, error, said
from tests.support.policies import policy
from tests.support.web import html, in_turn, reply

OPENAI = "gpt-5-mini", "https://api.openai.com/v1"
GEMINI = "gemini-2.5-flash", "https://generativelanguage.googleapis.com/v1beta/openai/"
OPENROUTER = "openai/gpt-5-mini", "https://openrouter.ai/api/v1"
OLLAMA = "qwen3:8b", "http://localhost:11434"
LLAMA_CPP = "local", "http://localhost:8080/v1"
TITLE = {"title": said("Lifeboat news")}
ANSWER = json.dumps({"title": [said("Lifeboat news")]})
COUNTS = {"prompt_tokens": 1000, "completion_tokens": 100}


def completion(text=ANSWER, finish="stop", usage=COUNTS, **more):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return httpx2.Response(200, json={"choices": [choice], "usage": usage, **more})


def failure(status, message, http_status=None, **more):
    return httpx2.Response(
        http_status or status, json={"error": {"code": status, "message": message, **more}}
    )


def google_failure(status, message, **more):
    return httpx2.Response(status, json=[{"error": {"code": status, "message": message, **more}}])


@pytest.fixture
def extract(job, model):
    job.add(html())
    schema = job.schema({"title": {"type": "string"}})
    model.script = TITLE
    return lambda **settings: job.extract(schema, completeness=False, **settings)


@pytest.fixture
def ask(extract, monkeypatch):
    """Extract one page from a server that gives these responses in turn, and the last from then on."""
    monkeypatch.setenv("COLLECTOR_MODEL_KEY", "dummy-key")
    turns, sent = [], []

    async def answer(_, request):
        sent.append(request)
        turn = turns.pop(0) if len(turns) > 1 else turns[0]
        return httpx2.Response(turn.status_code, headers=turn.headers, content=turn.content)

    monkeypatch.setattr(httpx2.AsyncHTTPTransport, "handle_async_request", answer)

    def ask(server, *responses, **settings):
        turns[:] = responses
        summary = extract(model=server[0], model_url=server[1], **settings)
        assert all(re.fullmatch(f"{re.escape(server[1])}.*chat/completions", str(each.url)) for each in sent)
        return summary, [json.loads(each.content) for each in sent]

    return ask


@pytest.mark.parametrize(
    ("server", "extra"),
    [
        (OPENAI, {"max_completion_tokens", "reasoning_effort"}),
        (("gpt-4.1-mini", OPENAI[1]), {"max_completion_tokens"}),
        (("gpt-5-chat-latest", OPENAI[1]), {"max_completion_tokens"}),
        (("o4-mini", "http://localhost:4000"), {"max_completion_tokens", "reasoning_effort"}),
        (GEMINI, {"max_tokens", "reasoning_effort"}),
        (("models/gemini-2.0-flash", GEMINI[1]), {"max_tokens"}),
        (OPENROUTER, {"max_tokens", "reasoning_effort", "provider", "plugins"}),
        (OLLAMA, {"max_tokens", "reasoning_effort", "temperature"}),
        (LLAMA_CPP, {"max_tokens", "temperature"}),
    ],
)
def test_each_server_gets_the_parameters_that_it_reads(ask, job, server, extra):
    summary, [sent] = ask(server, completion())
    assert sent.keys() - {"model", "messages", "response_format"} == extra
    assert summary.complete and job.record.data == {"title": "Lifeboat news"}


@pytest.mark.parametrize(
    ("name", "effort"), [(CLAUDE, "low"), ("claude-sonnet-4-6", "low"), ("claude-haiku-4-5", None)]
)
def test_claude_is_given_an_effort_if_it_takes_one(extract, model, name, effort):
    extract(model=name)
    assert model.calls[0].body["output_config"].get("effort") == effort


@pytest.mark.parametrize(
    ("server", "usage", "dollars"),
    [
        (GEMINI, COUNTS | {"total_tokens": 2600}, (1000 + 1600 * 10) / 1e6),
        (OPENAI, COUNTS | {"total_tokens": 1100}, (1000 + 100 * 10) / 1e6),
        (OPENAI, COUNTS | {"prompt_tokens_details": {"cache_write_tokens": 800}}, (1200 + 100 * 10) / 1e6),
        (OPENROUTER, COUNTS | {"cost": 0.05}, 0.05),
        (OPENROUTER, COUNTS | {"cost": -0.05}, (1000 + 100 * 10) / 1e6),
    ],
)
def test_hidden_tokens_and_stated_charges_are_counted(ask, job, server, usage, dollars):
    ask(server, completion(usage=usage), price=(1, 10))
    assert job.calls[0].dollars == pytest.approx(dollars)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": -(10**6), "completion_tokens": 100},
        {"prompt_tokens": 1000, "completion_tokens": -100},
        {"prompt_tokens": 0, "completion_tokens": 0},
        {"prompt_tokens": 1000},
        {"prompt_tokens": "many", "completion_tokens": None},
        {"prompt_tokens": 10**18, "completion_tokens": 100},
        COUNTS | {"prompt_tokens_details": {"cached_tokens": 5000}},
        None,
    ],
)
def test_counts_that_cannot_be_true_leave_the_reservation_standing(ask, job, usage):
    summary, _ = ask(OPENAI, completion(usage=usage))
    assert summary.complete and job.calls[0].dollars == job.events(ModelIntent)[0].reserved_dollars > 0


@pytest.mark.parametrize("tokens", [(-1000, 100), (1000, -100), (0, 0)])
def test_nor_can_claude_s_address_lower_the_spend(extract, job, model, tokens):
    model.tokens = tokens
    extract(model=CLAUDE)
    assert job.calls[0].dollars == job.events(ModelIntent)[0].reserved_dollars > 0


BROKEN_OFF = {"choices": [{"message": {"content": "{"}, "finish_reason": "error", "error": {"code": 502}}]}


@pytest.mark.parametrize(
    ("server", "response", "is_charged"),
    [
        (OPENROUTER, failure(502, "Provider returned error", http_status=200), False),
        (OPENROUTER, failure(429, "Rate limited upstream", http_status=200), False),
        (OPENROUTER, httpx2.Response(200, json=BROKEN_OFF), True),
        (OPENAI, httpx2.Response(504, text="Gateway Timeout"), True),
        (GEMINI, google_failure(503, "The model is overloaded."), False),
        (LLAMA_CPP, failure(503, "Loading model", type="unavailable_error"), False),
    ],
)
def test_a_passing_failure_is_tried_again(ask, job, server, response, is_charged):
    summary, _ = ask(server, response, completion(), price=(1, 1))
    assert summary.complete
    assert [(call.outcome, call.dollars > 0) for call in job.calls] == [
        ("unavailable", is_charged),
        ("done", True),
    ]


@pytest.mark.parametrize(
    ("server", "response", "says"),
    [
        (OPENAI, failure(429, "You exceeded your quota", type="insufficient_quota"), "exceeded your quota"),
        (OPENROUTER, failure(402, "Insufficient credits", http_status=200), "Insufficient credits"),
        (OPENROUTER, failure(403, "Key limit exceeded"), "Key limit exceeded"),
        (GEMINI, google_failure(400, "API key not valid."), "HTTP 400, API key not valid."),
        (GEMINI, google_failure(429, "Quota", details=[{"retryDelay": "9000s"}]), "pause of 9000 s"),
        (OLLAMA, httpx2.Response(404, json={"error": "model not found"}), "HTTP 404, model not found"),
        (LLAMA_CPP, httpx2.Response(308, headers={"Location": "https://localhost/"}), "HTTP 308"),
    ],
)
def test_what_no_retry_can_mend_stops_the_calls(ask, job, server, response, says):
    summary, sent = ask(server, response)
    assert says in summary.stopped and (len(sent), job.records, job.calls[0].dollars) == (1, [], 0)


FLAGGED = {"reasons": ["violence"], "flagged_input": "the context length of", "provider_name": "OpenAI"}
FILTERED = {"choices": [{"finish_reason": "content_filter: RECITATION"}], "usage": {"prompt_tokens": 900}}
LENGTH = "the prompt is longer than the context length currently available to the model"


@pytest.mark.parametrize(
    ("server", "response", "reason"),
    [
        (OPENROUTER, failure(403, "Your input was flagged", metadata=FLAGGED), "refusal"),
        (GEMINI, httpx2.Response(200, json=FILTERED), "refusal"),
        (GEMINI, completion(None, "length", {"prompt_tokens": 900, "total_tokens": 8900}), "cut-off"),
        (OPENAI, failure(400, "max_tokens or model output limit was reached"), "cut-off"),
        (GEMINI, google_failure(400, "The count exceeds the maximum number of tokens"), "input-too-long"),
        (OLLAMA, failure(400, LENGTH), "input-too-long"),
        (LLAMA_CPP, failure(400, "too long", type="exceed_context_size_error"), "input-too-long"),
    ],
)
def test_one_page_s_trouble_fails_that_page_alone(ask, job, server, response, reason):
    summary, _ = ask(server, response)
    assert (summary.stopped, job.record.status) == (None, "failed")
    assert job.record.errors[0].startswith(reason)


@pytest.mark.parametrize(
    ("tokens", "fingerprint", "outcome"),
    [
        ((2050, 50), "fp_ollama", "input-too-long"),
        ((1030, 50), None, "done"),
        ((2045, 50), None, "done"),
        ((4095, 1), "fp_ollama", "input-too-long"),
        ((3900, 400), "fp_ollama", "input-too-long"),
        ((2200, 50), "fp_ollama", "done"),
        ((2050, 50), "b9222", "done"),
    ],
)
def test_a_prompt_that_ollama_cut_is_not_taken_for_read(ask, job, tokens, fingerprint, outcome):
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    ask(OLLAMA, completion(usage=usage, system_fingerprint=fingerprint))
    assert job.calls[0].outcome == outcome


def test_a_cut_behind_a_gateway_shows_in_a_count_that_is_low_for_the_text(ask, job):
    job.add(html(body=f"<p>{'The crew went out again. ' * 200}</p>"))
    _, sent = ask(LLAMA_CPP, completion(usage={"prompt_tokens": 1030, "completion_tokens": 50}))
    sizes = [sum(len(message["content"]) for message in each["messages"]) for each in sent]
    assert 1030 * 5 < max(sizes) < 1030 * 8
    assert [call.outcome for call in job.calls].count("input-too-long") == 1


@pytest.mark.parametrize(("name", "effort"), [("qwen3:8b", "none"), ("gpt-oss:20b", "low")])
def test_ollama_thinks_as_little_as_the_model_allows(ask, name, effort):
    _, [sent] = ask((name, OLLAMA[1]), completion())
    assert sent["reasoning_effort"] == effort


def test_a_local_model_is_greedy_only_in_the_first_run(ask):
    _, sent = ask(LLAMA_CPP, completion(), runs=3)
    assert sorted((each.get("temperature") for each in sent), key=str) == [0, None, None]


def test_no_server_is_sent_a_format_that_one_rejects_or_that_needs_an_offset(job, model):
    job.add(html())
    fields = {name: {"type": "string", "format": name} for name in ("uri", "date-time", "time", "date")}
    job.extract(job.schema(fields), model="small", model_url=model.url, completeness=False)
    assert re.findall(r'"format": "(.*?)"', json.dumps(model.calls[0].schema)) == ["date"]


def test_claude_in_the_us_costs_a_tenth_more(extract, job, model):
    model.region = "us"
    extract(model=CLAUDE)
    assert job.calls[0].dollars == pytest.approx(0.000165)


def test_openai_s_regional_hosts_have_a_price(ask, job):
    ask(("gpt-5-mini", "https://eu.api.openai.com/v1"), completion())
    assert job.calls[0].dollars == pytest.approx(1.1 * (1000 * 0.25 + 100 * 2) / 1e6)


@pytest.mark.parametrize("name", ["gpt-oss:120b-cloud", "gemma4:cloud"])
def test_an_ollama_cloud_model_is_neither_local_nor_free(ask, job, name):
    fenced = completion(f"```json\n{ANSWER}\n```")
    with pytest.raises(UsageError, match="not on this machine"):
        ask((name, OLLAMA[1]), fenced)
    summary, [sent] = ask((name, OLLAMA[1]), fenced, price=(1, 1))
    assert summary.complete and summary.model_use.dollars > 0
    assert job.calls[0].server == "https://ollama.com"
    assert '"required":["title"]' in sent["messages"][0]["content"]


def test_a_model_s_path_reaches_its_server_and_neither_ledger_nor_archive(ask, job):
    path = "/home/ada/my models/small.gguf"
    unloaded = failure(500, "cannot load /home/ada/.ollama/blobs/sha256-1")
    unknown = failure(404, f"The model `{path}` does not exist.")
    summary, sent = ask((path, LLAMA_CPP[1]), unknown)
    assert sent[0]["model"] == path and "`small.gguf` does not exist" in summary.stopped
    sides = job.events(ModelIntent) + job.events(ModelOutcome)
    assert not any(b"ada/" in job.archived(side)[0].block for side in sides)
    ask((path, LLAMA_CPP[1]), unloaded)
    assert "sha256-1" in job.record.errors[0]
    assert "ada/" not in repr([job.events(Event), job.records])


def test_an_organisation_s_key_names_its_workspace(extract, model, monkeypatch):
    refused = error(400, "anthropic-workspace-id is required when authenticating with this key")
    model.script = lambda call: TITLE if call.headers.get("anthropic-workspace-id") == "wrkspc_1" else refused
    assert "set ANTHROPIC_WORKSPACE_ID" in extract(model=CLAUDE).stopped
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1")
    assert extract(model=CLAUDE, fresh=False).complete and len(model.calls) == 2


@pytest.mark.parametrize(
    "message",
    ["Your credit balance is too low.", "You have reached your specified workspace API usage limits."],
)
def test_claude_without_credit_fails_no_record(extract, job, model, message):
    model.script = error(400, message)
    assert message in extract(model=CLAUDE).stopped and (job.records, len(model.calls)) == ([], 1)


def test_a_reply_that_missed_the_schema_is_paid_for_and_asked_for_again(extract, job, model):
    model.script = in_turn(Stop("schema_enforcement_failed", "{}"), TITLE)
    assert extract(model=CLAUDE).complete
    assert [call.dollars for call in job.calls] == [pytest.approx(0.00015)] * 2


@pytest.fixture
def campus(web, model, tmp_path):
    """A proxy that alone can reach https://models.test, whose certificate is from a private authority."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("models.test").configure_cert(context)
    server = web.site(model.routes, tls=context)

    def relay(source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                sink.sendall(data)

    def tunnel(hit):
        with socket.create_connection(("127.0.0.1", server.port)) as onward:
            hit.connection.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
            threading.Thread(target=relay, args=(onward, hit.connection), daemon=True).start()
            relay(hit.connection, onward)

    return web.site({"models.test:443": tunnel})


@pytest.mark.parametrize("named_in", ["environment", "policy"])
@pytest.mark.parametrize("api", ["messages", "chat"])
def test_a_server_behind_a_proxy_and_a_private_authority(
    extract, campus, tmp_path, monkeypatch, api, named_in
):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://models.test")
    proxy = f"http://127.0.0.1:{campus.port}"
    if named_in == "environment":
        monkeypatch.setenv("HTTPS_PROXY", proxy)
    settings = {
        "model": CLAUDE,
        "model_url": "https://models.test" if api == "chat" else None,
        "price": (1, 1),
        "under": policy(limits={"retries": 0}, proxy=proxy if named_in == "policy" else None),
    }
    untrusted = extract(**settings)
    assert "SSL_CERT_FILE" in untrusted.without[0].example and untrusted.model_use.dollars == 0
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert extract(**settings).complete


def test_a_proxy_s_no_costs_nothing_and_a_local_server_is_never_proxied(extract, web, model, monkeypatch):
    proxy = web.site({"*": reply(407)})
    monkeypatch.setenv("ALL_PROXY", f"127.0.0.1:{proxy.port}")
    assert extract(model="small", model_url=model.url).complete and proxy.hits == []
    summary = extract(model="small", model_url="https://models.test", price=(1, 1))
    assert "407" in summary.without[0].example and summary.model_use.dollars == 0
