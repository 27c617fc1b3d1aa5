"""Forged histories for the findings that no run of the real gate gives rise to."""

import json

import pytest
from msgspec.structs import replace

from collector.ledger.events import (
    Erased,
    Intent,
    LateOutcome,
    ModelOutcome,
    Rendering,
    StepTaken,
    request_fields,
)
from collector.values import Outcome, Role, Verdict
from collector.workspace.checkpoints import public_key
from collector.workspace.labels import StoredLabel, Subject, keep_labels
from tests.support.audits import audit, only, repack, tamper
from tests.support.history import HARBOUR
from tests.support.web import page, reply, text


def found(writer, check, words):
    """The one finding of this check that has these words. A forgery may trip other checks as well."""
    findings = audit(writer.save()).findings
    matching = [each for each in findings if each.check == check and words in each.text]
    assert len(matching) == 1, list(map(str, findings))
    assert not any("audit itself failed" in each.text for each in findings)
    return matching[0]


@pytest.fixture
def job(writer):
    return writer.start(depth=1).read_rules()


def intent_of(writer, answer, **changes):
    fields = request_fields(answer) | {"policy": writer.policy.sha256, "addresses": ("127.0.0.1",)}
    return Intent(at=writer.now, **fields | changes)


@pytest.mark.parametrize(
    ("check", "words", "old", "new"),
    [
        ("answers", "asks for another URL", "GET /1 ", "GET /private "),
        ("answers", "asks for another URL", "Host: harbour.example", "Host: other.example"),
        ("answers", "another method", "GET ", "HEAD "),
        ("headers", "not a GET without a body", "GET ", "POST "),
        ("headers", "not a GET without a body", "\r\n\r\n", "\r\n\r\nq=1"),
        ("headers", "a line that is not a header", "\r\n\r\n", "\r\nsmuggled\r\n\r\n"),
        ("headers", "left out the declared header user-agent", "User-Agent:", "X-Agent:"),
    ],
)
def test_a_request_that_is_not_the_declared_one(job, check, words, old, new):
    job.fetch("/1", rewrite=lambda request: request.replace(old, new))
    finding = found(job, check, words)
    assert finding.kind == {"answers": "damage", "headers": "conduct"}[check]


@pytest.mark.parametrize(
    ("check", "words", "lie"),
    [
        ("answers", "an unknown outcome is logged as unsent", {"outcome": Outcome.UNKNOWN, "sent": False}),
        ("answers", "none was archived", {"stored": ()}),
        ("answers", "no earlier capture has that body", {"same_as": "nothing"}),
        ("answers", "exchange is for another URL", {"url": f"{HARBOUR}/2"}),
        ("answers", "another address", {"address": "127.0.0.2"}),
        ("ledger", "differs in depth", {"depth": 1}),
        ("ledger", "was not logged before it was sent", {"id": "unheard-of"}),
    ],
)
def test_an_outcome_that_does_not_fit_its_request(job, check, words, lie):
    job.fetch("/1", lie=lie)
    assert found(job, check, words).kind == "damage"


def test_an_address_that_was_not_vetted(job):
    job.fetch("/1", address="127.0.0.2")
    assert "127.0.0.2, which had not been vetted" in only(audit(job.save()), "scope").text


def test_a_verdict_that_the_archived_robots_does_not_give(job):
    job.fetch("/1", verdict=Verdict(True, "CollectorBot", "*", "Allow: /1", 2))
    assert "logged verdict" in only(audit(job.save()), "robots").text


def test_a_request_under_another_policy(job):
    job.fetch("/1", policy="0" * 64)
    assert "another policy" in only(audit(job.save()), "ledger").text


def test_a_request_of_a_job_that_never_started(job):
    job.job = "unheard-of"
    job.fetch("/1")
    assert "cannot be judged" in only(audit(job.save()), "ledger").text


def test_a_request_that_is_logged_twice(job):
    job.fetch("/1", meanwhile=job.log)
    assert "logged twice" in only(audit(job.save()), "ledger").text


def test_a_request_that_is_logged_again_after_its_outcome(job):
    job.log(intent_of(job, job.fetch("/1")))
    found(job, "ledger", "already has an outcome")


def test_a_late_outcome_of_a_request_that_had_ended(job):
    answer = job.fetch("/1")
    job.log(LateOutcome(job=job.job, id=answer.id, url=answer.url, outcome=Outcome.FETCHED))
    assert "not logged as unknown" in only(audit(job.save()), "ledger").text


def test_a_late_outcome_shows_that_a_request_left_too_soon(writer):
    first = writer.start(pace={"delay_seconds": 2}).read_rules().fetch("/1")
    unknown = {"outcome": Outcome.UNKNOWN, "stored": (), "status": None, "sent_at": None, "sha256": None}
    lost = writer.fetch("/2", lie=unknown)
    late = LateOutcome(job=writer.job, id=lost.id, url=lost.url, outcome=Outcome.FETCHED)
    writer.log(replace(late, sent_at=first.sent_at + 0.5))
    found(writer, "pace", "0.500 s after")


def test_a_clock_that_was_set_back_during_a_pause(job):
    job.fetch("/1", reply(429, "", {"Retry-After": 30}))
    job.fetch("/2", after=-3600)
    assert not found(job, "pace", "clock was set back").is_breach


def test_a_model_call_that_was_not_logged_first(job):
    job.log(ModelOutcome(job=job.job, id="unheard-of", ending="done", status=200, dollars=0))
    assert "not logged before it was made" in only(audit(job.save()), "ledger").text


def test_a_key_with_no_checkpoint(job):
    assert only(audit(job.save(), key=public_key()), "checkpoints").kind == "checkpoint"


def test_a_body_over_the_limit(writer):
    writer.start(limits={"response_bytes": 1000}).read_rules().fetch("/1", text("word " * 400))
    found(writer, "budgets", "limits.response_bytes is 1,000")


def test_an_identity_that_the_policy_does_not_declare(job):
    job.log(intent_of(job, job.fetch("/1"), id="another", identity="ghost"))
    found(job, "headers", "declares no identity ghost")


@pytest.mark.parametrize(("cookie", "findings"), [("a=1", 0), ("a=2", 1)])
def test_a_cookie_must_come_from_the_requests_own_redirects(job, cookie, findings):
    hop = job.fetch("/old", reply(302, "", {"Location": "/new", "Set-Cookie": "a=1"}))
    job.fetch("/new", parent=hop.id, asked=hop.url, headers=[("Cookie", cookie)])
    texts = [each.text for each in audit(job.save()).findings]
    assert texts == ["it sent a cookie that its archived redirects do not set"] * findings


def test_a_request_that_a_bundle_withholds(job, tmp_path):
    request = job.fetch("/1").stored[0].id
    audit(job.save(), bundle=tmp_path / "study.wacz")

    def withhold(events):
        lines = [json.loads(line) for line in events.splitlines()]
        lines[-1] |= {"withheld": [request, *lines[-1]["withheld"]], "length": 0}
        return "".join(json.dumps(line) + "\n" for line in lines).encode()

    repack(tmp_path / "study.wacz", "ledger/events.jsonl", withhold)
    assert f"cannot tell: {HARBOUR}/1: the request is withheld" in "".join(
        each.labelled for each in audit(tmp_path / "study.wacz").findings
    )


@pytest.mark.parametrize(
    ("choice", "words"), [({"skip": ("*/staff",)}, "--skip names"), ({"follow": ("*/news",)}, "no --follow")]
)
def test_a_link_that_the_jobs_patterns_rule_out(writer, choice, words):
    front = writer.start(depth=1, patterns=choice).read_rules().fetch("/", page("/news", "/staff"))
    writer.fetch("/news", parent=front.id, depth=1)
    writer.fetch("/staff", parent=front.id, depth=1)
    finding = only(audit(writer.save()), "scope")
    assert (finding.url, words in finding.text) == (f"{HARBOUR}/staff", True)


def test_a_link_that_carries_an_email_address(job):
    job.fetch("/leave?email=ada@example.org", parent=job.fetch("/").id, depth=1, edition=2)
    assert "carries an email address" in only(audit(job.save()), "scope").text


def test_a_rule_files_redirect_that_never_was(job):
    job.fetch("/staff", role=Role.RSL, asked=f"{HARBOUR}/terms.xml", parent="nothing")
    assert "which it is not" in only(audit(job.save()), "scope").text


def test_a_request_that_names_an_older_rule_file(job):
    older = job.fetch("/1").rules
    job.fetch("/.well-known/tdmrep.json", reply(404), role=Role.TDMREP)
    job.fetch("/2", rules=older)
    assert "does not name the latest" in only(audit(job.save()), "signals").text


def test_a_rule_file_that_was_given_up_at_once(writer):
    writer.start().read_rules(tdmrep=False).fetch("/.well-known/tdmrep.json", reply(500), role=Role.TDMREP)
    writer.fetch("/1")
    assert "before its retries" in only(audit(writer.save()), "signals").text


def test_a_rule_file_that_the_site_had_and_then_failed_to_give(writer):
    writer.start(limits={"retries": 0}).read_rules(tdmrep='[{"location": "/x", "tdm-reservation": 1}]')
    writer.fetch("/.well-known/tdmrep.json", reply(500), role=Role.TDMREP)
    writer.fetch("/1")
    assert "closes the site" in only(audit(writer.save()), "signals").text


def test_a_model_call_about_a_page_that_was_never_captured(job):
    job.ask_model(replace(job.fetch("/1"), url=f"{HARBOUR}/2"))
    assert "no capture of this URL" in only(audit(job.save()), "model-input").text


def test_a_model_call_about_a_page_whose_signals_cannot_be_read(job):
    job.ask_model(job.fetch("/1", reply(200, "not Brotli", {"Content-Encoding": "br"})))
    assert not found(job, "model-input", "could not be searched").is_breach


def test_an_agents_step_from_no_page(writer):
    writer.start(source="agent").log(StepTaken(job=writer.job, id="call", page="nothing", choices=()))
    assert "from no page" in only(audit(writer.save()), "routes").text


def test_a_visit_that_reused_what_no_page_had_loaded(writer):
    browser = {"main": {"client": "browser", "user_agent": "CollectorBot", "accept_language": "en-US"}}
    writer.start().declare(identities=browser)
    first = writer.read_rules().visit("/")
    writer.visit("/next", lie={"rendering": Rendering(reused=(first.id,))})
    assert "no page of this job and identity made" in only(audit(writer.save()), "visits").text


def test_a_record_that_names_another_body_than_its_captures(job):
    job.extract(replace(job.fetch("/1"), sha256="0" * 64))
    assert "another URL, identity or body" in only(audit(job.save()), "tables").text


@pytest.fixture
def labelled(job):
    job.capture = job.fetch("/1")
    with job.save().write() as transaction:
        label = StoredLabel("news", 1.0, "people", "a sheet")
        keep_labels(transaction, job.job, "kind", [(Subject(job.capture.id, ""), label)])
    assert audit(job.workspace).findings == []
    return job


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("DELETE FROM labels", "is missing"),
        ("UPDATE labels SET field = 'topic'", "is named by no event"),
        ("UPDATE labels SET body = CAST(replace(body, 'news', 'spam') AS BLOB)", "does not match its hash"),
        ("UPDATE labels SET choice = 'spam'", "indexed with another value"),
    ],
)
def test_a_changed_label(labelled, script, words):
    tamper(labelled.workspace.path, script)
    found(labelled, "tables", words)


def test_a_label_that_outlived_its_erasure(labelled):
    labelled.log(Erased(id="w1", requests=(labelled.capture.id,)))
    found(labelled, "tables", "logged as erased, but is still stored")


def test_a_database_whose_index_is_damaged(job):
    job.save()
    tamper(
        job.workspace.path,
        "CREATE INDEX extra ON events (kind); PRAGMA writable_schema = ON; "
        "UPDATE sqlite_master SET sql = 'CREATE INDEX extra ON events (job)' WHERE name = 'extra'",
    )
    assert "the database is damaged" in audit(job.workspace.path).findings[0].text
