"""A model that fails, is busy or costs too much never looks like a page with nothing on it."""

import asyncio
import socket
from dataclasses import replace

import pytest

from collector.config.schema_file import load_schema
from collector.errors import UsageError
from collector.extract.run import check_ready, estimate
from collector.extract.settings import ExtractionSettings
from collector.ledger.events import ModelIntent, ModelReplyReused, PageExtracted
from collector.workspace.job_status import standing
from collector.workspace.jobs import find_job
from tests.support.models import CLAUDE, KEY, Stop, error, said
from tests.support.policies import policy
from tests.support.web import html, in_turn, page, reply

TITLE = {"title": said("Lifeboat news")}
ONE_PASS = {"model": CLAUDE, "completeness": False}


def pages(count):
    return [html(body=f"<p>Bulletin number {n}.</p>") for n in range(count)]


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (Stop("refusal"), "refusal"),
        (Stop("max_tokens", '{"title": []'), "cut-off"),
        (Stop("schema_enforcement_failed", "{}"), "unavailable"),
        (Stop("pause_turn"), "stopped"),
        (Stop(text="Sorry, no."), "unparseable-reply"),
        (Stop(text="{}"), "unparseable-reply"),
        (reply(200, "<html>Sign in to the proxy</html>"), "unparseable-reply"),
        (error(400, "Schema is too complex for compilation."), "request-rejected"),
        (error(529), "unavailable"),
    ],
)
def test_a_failed_call_is_a_failed_record_and_a_replay_asks_again(job, model, answer, reason):
    job.add(html())
    model.script = answer
    summary = job.extract(model=CLAUDE)
    assert (summary.complete, job.record.status, job.record.data) == (False, "failed", {})
    assert job.record.errors[0].startswith(reason) and set(job.record.fields.values()) == {"failed"}
    assert [(pages.reason, job.record.url in pages.example) for pages in summary.without] == [(reason, True)]
    assert len(model.calls) == len(job.calls) <= 3
    model.script = TITLE
    assert job.extract(model=CLAUDE).complete and job.record.data["title"] == "Lifeboat news"


def test_a_failed_completeness_pass_keeps_the_data_but_not_the_word_complete(job, model):
    job.add(html())
    model.script = lambda call: Stop("refusal") if call.is_check else TITLE
    assert not job.extract(model=CLAUDE).complete
    assert (job.record.status, job.record.data["title"]) == ("partial", "Lifeboat news")
    assert job.record.errors == ("refusal (completeness pass over blocks 0-2)",)


def test_resuming_tries_an_outage_again_but_does_not_pay_for_a_second_refusal(job, model):
    job.add(*pages(2))
    model.script = lambda call: error(500) if "number 0" in call.page else Stop("refusal")
    job.extract(**ONE_PASS)
    model.script, before = TITLE, len(model.calls)
    job.extract(fresh=False, **ONE_PASS)
    assert [record.status for record in job.records] == ["complete", "failed"]
    assert len(model.calls) == before + 1


def test_a_rate_limit_is_waited_out(job, model):
    job.add(html())
    model.script = in_turn(error(429, headers={"Retry-After": "0.2"}), TITLE)
    assert job.extract(**ONE_PASS).complete
    assert model.hits[1].at - model.hits[0].at >= 0.2
    assert [(call.status, call.dollars > 0) for call in job.calls] == [(429, False), (200, True)]


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (error(401, "invalid key"), "invalid key"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "cannot be used"),
        (error(429, error_code="contract_spend_limit_reached"), "cannot be used"),
        (error(429, headers={"Retry-After": "86400"}), "pause of 86400 s"),
    ],
)
def test_what_no_retry_can_mend_stops_after_one_call(job, model, answer, says):
    job.add(*pages(6))
    model.script = answer
    summary = job.extract(model=CLAUDE)
    assert (summary.complete, summary.deferred, len(model.calls), job.records) == (False, 6, 1, [])
    assert says in summary.stopped


@pytest.mark.parametrize(
    ("answer", "needs_new_policy"),
    [
        (error(401, "This key is past its limits. Ask for another."), False),
        (error(429, headers={"Retry-After": "86400"}), True),
    ],
)
def test_a_new_policy_is_advised_only_where_its_limit_stopped_the_calls(job, model, answer, needs_new_policy):
    job.add(*pages(2))
    model.script = answer
    job.extract(model=CLAUDE)
    with job.workspace.read() as ledger:
        [lack] = standing(ledger, replace(find_job(job.workspace, job.id), state="done")).shortfalls
    assert ("--policy" in lack.command) == needs_new_policy


def test_a_server_that_is_down_costs_nothing_and_ends_the_run(job, model):
    job.add(*pages(30))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        summary = job.extract(model="small", model_url=url, price=(1, 1), under=policy(limits={"retries": 0}))
    assert "5 model calls in a row failed" in summary.stopped and summary.deferred == 25
    assert summary.model_use.job_dollars == pytest.approx(0)


@pytest.mark.parametrize("tokens", [(1000, 7000), (90_000, 8000)])
def test_the_cap_is_a_hard_stop_and_a_higher_one_goes_on(job, model, tokens):
    job.add(*pages(12))
    model.script, model.tokens = TITLE, tokens
    summary = job.extract(under=policy(limits={"model_dollars": 0.03}), **ONE_PASS)
    assert 0.02 < sum(call.dollars for call in job.calls) <= 0.03
    assert not summary.complete and "limits.model_dollars" in summary.stopped
    assert len(job.records) + summary.deferred == 12
    assert job.extract(fresh=False, **ONE_PASS).complete
    assert (len(job.records), len(model.calls)) == (12, 12)


def test_a_call_is_in_the_ledger_before_the_server_sees_it(job, model):
    job.add(*pages(8))
    seen = []
    model.script = lambda call: seen.append((len(model.calls), len(job.events(ModelIntent)))) or TITLE
    job.extract(**ONE_PASS)
    assert len(seen) == 8 and all(logged >= received for received, logged in seen)


def test_an_unchanged_page_is_not_paid_for_again_and_reuse_can_be_traced(job, model):
    job.add(html(), html(head="<script>let visit = 2</script>"))
    model.script = TITLE
    job.extract(model=CLAUDE)
    summary = job.extract(model=CLAUDE, under=policy(limits={"model_dollars": 0}))
    assert (len(model.calls), summary.model_use.calls, summary.model_use.reused) == (2, 0, 2)
    assert [record.data["title"] for record in job.records] == ["Lifeboat news"] * 2
    users = {(event.id, event.request) for event in job.events(ModelIntent) + job.events(ModelReplyReused)}
    assert users == {(call, record.request) for record in job.records for call in record.calls}
    job.extract(model="claude-sonnet-5-6")
    assert len(model.calls) == 4


def test_a_page_that_forbids_model_input_never_reaches_one(job, model):
    job.add(page(headers={"X-Robots-Tag": "noai"}), html(head='<meta name="robots" content="noai">'))
    summary = job.extract(model=CLAUDE)
    assert (summary.complete, model.hits, job.records) == (True, [], [])
    assert {(e.reason, e.signals[0].name) for e in job.events(PageExtracted)} == {("no-model-input", "noai")}
    job.extract()
    assert len(job.records) == 2


def test_another_server_never_gets_the_anthropic_key(job, model, monkeypatch):
    job.add(html())
    model.script = TITLE
    summary = job.extract(model="small", model_url=model.url)
    assert job.record.data["title"] == "Lifeboat news" and not summary.model_use.priced
    assert not any(KEY.encode() in hit.raw or "authorization" in hit.headers for hit in model.hits)
    monkeypatch.setenv("COLLECTOR_MODEL_KEY", "server-secret")
    model.script = error(401, "bad key: server-secret")
    assert job.extract(model="other", model_url=model.origin).stopped.endswith("bad key: [key]")
    assert model.hits[-1].headers["authorization"] == "Bearer server-secret"


def test_an_estimate_sends_nothing_needs_no_key_and_knows_stored_replies(job, model, monkeypatch):
    job.add(*pages(3), page(headers={"X-Robots-Tag": "noai"}))
    job.extract(model=CLAUDE, sample=1)
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    def priced(**more):
        settings = ExtractionSettings(schema=load_schema("article"), model=CLAUDE, **more)
        return asyncio.run(estimate(job.workspace, job.id, policy(), settings))

    plain = priced()
    assert (plain.pages, plain.calls, plain.stored_calls, len(model.calls)) == (3, 4, 2, 2)
    assert plain.high_dollars > (plain.input_tokens * 0.1 + 4 * 8000 * 0.5) / 1e6
    assert 0 < plain.likely_dollars < plain.high_dollars
    assert priced(batch=True).likely_dollars == pytest.approx(plain.likely_dollars / 2)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"model": CLAUDE}, "set ANTHROPIC_API_KEY"),
        ({"model": "llama3"}, "`model_url`"),
        ({"model": "mine", "model_url": "https://models.example/v1"}, "no price is known for mine"),
        ({"model": "mine", "model_url": "http://user:secret@localhost/v1"}, "COLLECTOR_MODEL_KEY"),
        ({"model": "mine", "model_url": "localhost:8080"}, "http or https URL"),
        ({"model": "mine", "model_url": "http://localhost", "batch": True}, "`batch` is for Claude"),
        ({"model": "mine", "model_url": "http://localhost", "context_tokens": 512}, "no room"),
        ({"runs": 3}, "`runs` needs `model`"),
    ],
)
def test_what_cannot_work_is_refused_in_one_line(monkeypatch, settings, says):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    with pytest.raises(UsageError, match=says) as raised:
        check_ready(ExtractionSettings(schema=load_schema("article"), **settings))
    assert "\n" not in str(raised.value) and "secret" not in str(raised.value)


def test_a_claude_model_with_no_known_price_needs_one_stated(job, model):
    job.add(html())
    with pytest.raises(UsageError, match="`price`"):
        job.extract(model="claude-unreleased-1")
    job.extract(model="claude-unreleased-1", price=(2, 10), completeness=False)
    assert job.calls[0].dollars == pytest.approx(0.003)


def test_a_reply_that_thinking_cut_off_gets_more_room_and_its_page_stays_whole(job, model):
    job.add(html(body="<p>The tide tables for the coming month are out.</p>" * 60))
    model.script = lambda call: TITLE if call.body["max_tokens"] > 8000 else Stop("max_tokens")
    assert job.extract(**ONE_PASS).complete
    assert len({call.user for call in model.calls}) == 1
    assert job.record.calls == tuple(sorted(call.id for call in job.calls)) and len(job.calls) == 2


@pytest.mark.parametrize("cut", ["every reply", "every check"])
def test_the_estimate_s_worst_case_is_one(job, model, cut):
    job.add(html(body="".join(f"<p>Paragraph {n} is about the tide tables.</p>" for n in range(50))))
    generous = policy(limits={"model_dollars": 100, "retries": 0})
    settings = ExtractionSettings(schema=load_schema("article"), model=CLAUDE)
    worst = asyncio.run(estimate(job.workspace, job.id, generous, settings)).high_dollars
    model.script = lambda call: Stop("max_tokens") if call.is_check or cut == "every reply" else TITLE
    model.tokens = lambda call: (len(call.user), call.body["max_tokens"])
    assert worst / 5 < job.extract(model=CLAUDE, under=generous).model_use.dollars <= worst


def test_an_estimate_says_what_cap_one_round_of_batches_needs(job, model):
    job.add(*pages(4))
    settings = ExtractionSettings(schema=load_schema("article"), batch=True, **ONE_PASS)
    needed = asyncio.run(estimate(job.workspace, job.id, policy(), settings)).round_dollars
    job.extract(batch=True, under=policy(limits={"model_dollars": needed * 1.001}), **ONE_PASS)
    assert [len(batch) for batch in model.batches] == [4]
    assert needed == pytest.approx(sum(intent.reserved_dollars for intent in job.events(ModelIntent)))
