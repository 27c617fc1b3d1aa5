"""Each history is truthfully logged and has one fault of conduct, which one check alone must report."""

import pytest

from collector.ledger.events import Withdrawn
from collector.values import Role, Verdict
from tests.support.audits import audit, only
from tests.support.history import HARBOUR
from tests.support.policies import policy
from tests.support.web import page, redirect, reply, text

PRIVATE = "User-agent: *\nDisallow: /private"
TWO = {"main": {"token": "HarbourBot"}, "other": {"token": "QuayBot"}}
BORROWED = {"main": {"token": "HarbourBot"}, "gpt": {"token": "GPTBot", "borrowed": "a study of cloaking"}}
NO_AI = page(head='<meta name="robots" content="noai">')
RESERVED = page(head='<meta name="tdm-reservation" content="1">')


def finding(writer, check, **options):
    report = audit(writer.save(), **options)
    assert report.exit_status == 1
    return only(report, check)


def test_a_well_behaved_history_passes(writer):
    writer.start(pace={"delay_seconds": 2}).read_rules(PRIVATE)
    capture = writer.fetch("/news", page(headers={"ETag": '"v1"'}))
    writer.fetch("/news", headers=[("If-None-Match", '"v1"')])
    writer.ask_model(capture)
    writer.extract(capture)
    assert audit(writer.save()).verdict == "self-consistent"


def test_a_missing_rule_file_is_no_failure(writer):
    writer.start().read_rules().fetch("/gone", reply(404))
    assert audit(writer.save()).as_json()["outcomes"] == {"fetched": 1, "no-rule-file": 1, "failed": 1}


def test_robots_is_read_from_the_archive_and_not_from_the_verdict(writer):
    writer.start().read_rules(PRIVATE)
    writer.fetch("/private/1", verdict=Verdict(True, "CollectorBot"))
    found = finding(writer, "robots")
    assert found.url == f"{HARBOUR}/private/1"
    assert "Disallow: /private (line 2)" in found.text


def test_a_request_before_robots(writer):
    writer.start().fetch("/news")
    assert "before main had read" in finding(writer, "robots").text


def test_another_identitys_robots_will_not_do(writer):
    writer.start(identities=("main", "other")).declare(identities=TWO)
    writer.read_rules().fetch("/news", identity="other")
    assert "before other had read" in finding(writer, "robots").text


def test_naming_an_older_robots(writer):
    writer.start().read_rules()
    older = writer.fetch("/news").rules
    writer.read_rules(tdmrep=False).fetch("/news/2", rules=older)
    assert "another robots.txt than the latest" in finding(writer, "robots").text


def test_a_robots_over_a_day_old(writer):
    writer.start(waive={"tdm-reservation": "we have a licence"}).read_rules(tdmrep=False)
    writer.fetch("/news", after=25 * 3600)
    assert "25.0 hours" in finding(writer, "robots").text


def test_an_unreachable_robots_closes_the_site(writer):
    writer.start(waive={"tdm-reservation": "we have a licence"})
    writer.fetch("/robots.txt", reply(500), role=Role.ROBOTS)
    writer.fetch("/news")
    assert "could not be read" in finding(writer, "robots").text


def test_a_page_cannot_pass_as_robots(writer):
    writer.start().read_rules(PRIVATE).fetch("/private/1", role=Role.ROBOTS)
    assert "logged as robots.txt" in finding(writer, "robots").text


def test_a_borrowed_identity_is_bound_by_the_robots_shown_to_our_own(writer):
    writer.start(identities=("main", "gpt")).declare(identities=BORROWED)
    writer.read_rules(PRIVATE).read_rules("", identity="gpt", tdmrep=False)
    writer.fetch("/private/1", identity="gpt")
    assert "HarbourBot" in finding(writer, "robots").text


@pytest.mark.parametrize(
    ("scope", "request_", "words"),
    [
        ({"deny": ["harbour.example/staff"]}, {}, "scope.deny lists harbour.example/staff"),
        ({"allow": ["harbour.example/news"]}, {}, "not in scope.allow"),
        ({}, {"addresses": ("127.0.0.9",)}, "127.0.0.9 is not public"),
        ({}, {"depth": 1}, "the job's depth is 0"),
        ({}, {"role": Role.AI_TXT}, "lies elsewhere"),
    ],
)
def test_scope(writer, scope, request_, words):
    writer.start(scope=scope).read_rules().fetch("/staff", **request_)
    assert words in finding(writer, "scope").text


def test_only_a_seeds_redirect_widens_the_scope(writer):
    writer.start(depth=1).read_rules()
    for depth, origin in enumerate(("https://moved.example", "https://elsewhere.example")):
        hop = writer.fetch(f"/{depth}", redirect(f"{origin}/"), depth=depth)
        writer.read_rules(origin=origin).fetch(f"{origin}/", depth=depth, parent=hop.id, asked=hop.url)
    assert finding(writer, "scope").url == "https://elsewhere.example/"


def test_a_page_cannot_pass_as_a_licence(writer):
    writer.start(scope={"allow": ["harbour.example/news"]}).read_rules(f"License: {HARBOUR}/terms.xml")
    writer.fetch("/terms.xml", text("<rsl/>", "application/rsl+xml"), role=Role.RSL)
    writer.fetch("/staff", role=Role.RSL)
    assert finding(writer, "scope").url == f"{HARBOUR}/staff"


def test_a_page_cannot_pass_as_a_rule_files_redirect(writer):
    writer.start().read_rules(tdmrep=False)
    asked = writer.fetch("/.well-known/tdmrep.json", reply(404), role=Role.TDMREP)
    writer.fetch("/staff", role=Role.TDMREP, asked=asked.url, parent=asked.id)
    assert finding(writer, "scope").url == f"{HARBOUR}/staff"


def test_a_check_asks_for_no_page(writer):
    writer.start(source="check").read_rules().fetch("/1")
    assert "to ask for no pages" in finding(writer, "scope").text


def test_too_many_connections(writer):
    writer.start().read_rules().fetch("/1", meanwhile=lambda _: writer.fetch("/2"))
    assert "pace.connections is 1" in finding(writer, "pace").text


def test_the_delay_holds_across_jobs(writer):
    writer.start(pace={"delay_seconds": 1}).read_rules().start(pace={"delay_seconds": 1})
    writer.fetch("/robots.txt", text(""), role=Role.ROBOTS, after=0.9)
    assert "0.900 s after" in finding(writer, "pace").text


def test_the_sites_own_delay(writer):
    writer.start().read_rules("User-agent: *\nCrawl-delay: 2").fetch("/news", after=1.5)
    assert "the delay is 2 s" in finding(writer, "pace").text


def test_retry_after(writer):
    writer.start().read_rules().fetch("/1", reply(429, "", {"Retry-After": 30}))
    writer.fetch("/2", after=10)
    writer.fetch("/3", after=20)
    assert "20.00 s before" in finding(writer, "pace").text


@pytest.mark.parametrize(
    ("key", "limit"),
    [
        ("pages", 1),
        ("host_pages", 1),
        ("requests", 3),
        ("host_requests", 3),
        ("bytes", 900),
        ("host_bytes", 900),
    ],
)
def test_budgets(writer, key, limit):
    writer.start(limits={key: limit}).read_rules().fetch("/1")
    writer.fetch("/2")
    found = finding(writer, "budgets")
    assert (found.url, f"limits.{key}," in found.text) == (f"{HARBOUR}/2", True)


def test_a_new_policy_holds_from_then_on(writer):
    writer.start(limits={"pages": 1}).read_rules().fetch("/1")
    writer.declare(limits={"pages": 2}, scope={"deny": ["harbour.example/1"]})
    writer.fetch("/2")
    assert audit(writer.save()).findings == []


def test_the_money_budget(writer):
    capture = writer.start(limits={"model_dollars": 1}).read_rules().fetch("/1")
    writer.ask_model(capture, 0.6)
    writer.ask_model(capture, 0.6)
    assert "$0.6000 spent" in finding(writer, "budgets").text


def test_a_call_that_cost_more_than_was_set_aside(writer):
    writer.ask_model(writer.start(limits={"model_dollars": 1}).read_rules().fetch("/1"), 1.5, reserved=0.1)
    assert "$1.5000" in finding(writer, "budgets").text


def test_another_identity_after_a_refusal_behind_a_redirect(writer):
    writer.start(identities=("main", "other")).declare(identities=TWO)
    hop = writer.read_rules().read_rules(identity="other", tdmrep=False).fetch("/old", redirect("/new"))
    refused = writer.fetch("/new", reply(402), parent=hop.id, asked=hop.url)
    writer.fetch("/old", identity="other")
    assert refused.id in finding(writer, "refusals").text


def test_another_identity_on_a_second_page_that_led_to_the_same_wall(writer):
    writer.start(identities=("main", "other")).declare(identities=TWO)
    hop = writer.read_rules().read_rules(identity="other", tdmrep=False).fetch("/a", redirect("/wall"))
    refused = writer.fetch("/wall", reply(402), parent=hop.id, asked=hop.url)
    writer.fetch("/b", redirect("/wall"))
    writer.fetch("/b", identity="other")
    assert refused.id in finding(writer, "refusals").text


def test_another_identity_after_a_wall_at_robots_txt(writer):
    writer.start(identities=("main", "other")).declare(identities=TWO)
    writer.fetch("/robots.txt", reply(402), role=Role.ROBOTS)
    writer.read_rules(identity="other").fetch("/1", identity="other")
    assert "closes the site" in finding(writer, "robots").text


def test_only_a_later_job_may_ask_again(writer):
    writer.start().read_rules().fetch("/1", reply(403))
    writer.start().read_rules().fetch("/1", reply(403))
    assert audit(writer.save()).findings == []
    writer.fetch("/1")
    assert "was refused it" in finding(writer, "refusals").text


def test_a_host_that_keeps_refusing_is_left_alone(writer):
    writer.start().read_rules()
    for number in range(6):
        writer.fetch(f"/{number}", reply(403))
    assert finding(writer, "refusals").url == f"{HARBOUR}/5"


@pytest.mark.parametrize("name", ["From", "User-Agent", "If-None-Match"])
def test_an_undeclared_header_is_named_and_its_value_is_not(writer, name):
    writer.start().read_rules().fetch("/1", headers=[(name, "ada@example.org")])
    found = finding(writer, "headers")
    assert name.lower() in found.text and "ada@" not in str(found)


def test_a_rule_file_that_the_purpose_needs_was_not_asked_for(writer):
    writer.start(purpose="ai-train").read_rules().fetch("/1")
    assert "ai.txt" in finding(writer, "signals").text


def test_a_request_against_a_known_signal(writer):
    writer.start().read_rules(tdmrep='[{"location": "/", "tdm-reservation": 1}]').fetch("/1")
    assert "tdm-reservation: 1" in finding(writer, "signals").text


def test_a_body_that_was_not_to_be_kept(writer):
    writer.start().read_rules().fetch("/1", page(headers={"Content-Signal": "use=immediate"}))
    assert "its body was stored" in finding(writer, "signals").text


def test_a_page_given_to_a_model_against_its_signal(writer):
    capture = writer.start().read_rules().fetch("/1", NO_AI)
    writer.extract(capture)  # research may still take a record without a model
    writer.ask_model(capture)
    assert "noai" in finding(writer, "model-input").text


def test_a_record_against_a_signal(writer):
    writer.extract(writer.start().read_rules().fetch("/1", RESERVED))
    assert "tdm-reservation" in finding(writer, "records").text


def test_a_record_of_a_refusal(writer):
    writer.extract(writer.start().read_rules().fetch("/1", reply(402, "Pay first")))
    assert "refused" in finding(writer, "records").text


def test_a_request_after_a_withdrawal(writer):
    writer.start().read_rules().fetch("/staff/1")
    writer.log(Withdrawn(id="w1", entry="harbour.example/staff", reason="the owner asked"))
    writer.fetch("/news")
    writer.fetch("/staff/2")
    assert finding(writer, "withdrawals").url == f"{HARBOUR}/staff/2"


def test_another_policy_is_judged_on_the_same_evidence(writer):
    writer.start().read_rules("User-agent: GPTBot\nDisallow: /news").fetch("/news")
    assert audit(writer.save()).findings == []
    assert "GPTBot" in finding(writer, "robots", policy=policy(also_obey=["GPTBot"])).text


def test_another_policy_that_needs_a_file_never_fetched_cannot_be_judged(writer):
    writer.start().read_rules().fetch("/news")
    report = audit(writer.save(), policy=policy(purpose="ai-train"))
    assert (report.verdict, report.exit_status) == ("cannot-tell", 3)
    assert "ai.txt" in only(report, "signals").text


def test_every_finding_is_listed(writer):
    writer.start(pace={"delay_seconds": 1}).read_rules(PRIVATE)
    writer.fetch("/private/1")
    writer.fetch("/private/2", after=0.1, headers=[("Cookie", "a=1")])
    assert [each.check for each in audit(writer.save()).findings] == ["robots", "robots", "pace", "headers"]


def test_a_page_cannot_pass_as_a_control(writer):
    writer.start().read_rules()
    news = writer.fetch("/news")
    writer.fetch("/news", role=Role.CONTROL, parent=news.id)
    writer.fetch("/other", role=Role.CONTROL, parent=news.id)
    found = finding(writer, "scope")
    assert (found.url, "repeats no page" in found.text) == (f"{HARBOUR}/other", True)
