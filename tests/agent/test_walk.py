import json
import re
import sys
import threading

import pytest

from collector.demo.sites import serving
from collector.errors import DamagedEvidence, Interrupted, UsageError
from tests.support.agents import command, findings, follow, greedy, obstacles, send_agent, steer
from tests.support.models import CLAUDE, Stop, error, said
from tests.support.policies import policy, policy_file
from tests.support.web import in_turn, page, redirect, reply, text


def shopper(turn):
    products = turn.having("/products/")
    if "catalogue" in turn.url:
        return follow(products, "a product page", goal_met=True)
    return follow(turn.having("catalogue"), "the catalogue should list the products")


def test_it_reaches_the_demo_shops_products_in_fewer_requests_than_a_crawl(collection, model, tmp_path):
    steer(model, shopper)
    with serving() as sites:
        seed, declared = sites.url("shop"), sites.policy_file(tmp_path)
        report = collection.agent(
            "Every product", seed, policy=declared, schema="product", model="scripted", model_url=model.url
        )
        by_agent = list(sites.requests)
        collection.run(seed, policy=declared, depth=10, extract=False)
        by_crawl = sites.requests[len(by_agent) :]

    products = [{path for _, path in each if path.startswith("/products/")} for each in (by_agent, by_crawl)]
    assert products[0] == products[1] and len(products[0]) == 5
    assert len(by_agent) < len(by_crawl)
    assert (report.agent.ending, report.agent.steps, report.complete) == ("goal-met", 2, True)
    assert findings(collection) == []


def test_the_command_runs_with_claude_and_its_job_replays_and_exports(
    collection, web, model, monkeypatch, tmp_path
):
    for name, value in model.environment.items():
        monkeypatch.setenv(name, value)
    paid = reply(402, "", {"crawler-price": "USD 0.05"})
    site = web.site({"/": page("/story", "/paid", title="Front"), "/story": page(), "/paid": paid})
    steer(model, greedy, {"title": said("Lifeboat news")})
    declared = policy_file(tmp_path / "policy.yaml")

    shown = command(collection, "agent", "Find the news", site.url(), "--model", CLAUDE, "--policy", declared)

    assert f"Got 2 pages.\n  {site.url()}\n  {site.url('/story')}\n" in shown
    assert "1 page refused (fee). Pay for access" in shown and f"{site.url('/paid')}: USD 0.05" in shown
    assert {hit.path for hit in model.hits} == {"/v1/messages"}
    requests, calls = len(site.hits), len(model.calls)
    assert json.loads(command(collection, "replay", "--json"))["complete"]
    command(collection, "export", tmp_path / "out")
    assert (len(site.hits), len(model.calls)) == (requests, calls)
    assert any("Lifeboat news" in file.read_text() for file in (tmp_path / "out").glob("*.jsonl"))


def test_trace_shows_each_link_of_the_route_with_its_stated_reason(collection, web, model):
    site = web.site({"/": page("/list"), "/list": page("/old"), "/old": redirect("/new"), "/new": page()})
    steer(model, lambda turn: follow([1], f"onward from {turn.url.removeprefix(site.origin)}\x1b[2J"))
    send_agent(collection, model, site.url())
    *_, record = collection.records()

    route = collection.trace(record.id).route
    shown = command(collection, "trace", record.id)

    assert [step.picked and (step.picked.step, step.picked.link) for step in route] == [
        *(None, (1, site.url("/list")), (2, site.url("/old")), None)
    ]
    assert [step.picked.call for step in route[1:3]] == [call.id for call in collection.model_log()][:2]
    assert f"goal: Find the news\n  seed {site.url()}\n  step 1 followed {site.url('/list')}\n" in shown
    assert f"followed {site.url('/old')}\n      the model's stated reason: \"onward from /list" in shown
    assert f"redirected to {site.url('/new')}" in shown and "\x1b" not in shown


def test_trace_does_not_pass_over_a_missing_step(collection, web, model, monkeypatch):
    site = web.site({"/": page("/1"), "/1": page()})
    steer(model, greedy)
    send_agent(collection, model, site.url())
    *_, record = collection.records()
    monkeypatch.setattr("collector.audit.trace._picks", lambda *_: {})
    with pytest.raises(DamagedEvidence, match="no step of the agent"):
        collection.trace(record.id)


def test_it_follows_links_on_the_host_that_its_seed_redirects_to(collection, web, model):
    www = web.site({"/": page("/story"), "/story": page()})
    bare = web.site({"/": redirect(www.url())})
    steer(model, greedy)
    send_agent(collection, model, bare.url())
    assert www.pages == ["/", "/story"]
    assert findings(collection) == []


def test_a_pdf_that_cannot_be_read_here_is_a_shortfall(collection, web, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    site = web.site({"/": text("%PDF-1.7", "application/pdf")})
    report = send_agent(collection, model, site.url())
    assert obstacles(report) == {site.url(): ("withheld", "missing-extra")}
    assert not report.complete


def test_it_comes_back_from_a_dead_end(collection, web, model):
    site = web.site({"/": page("/a", "/b", "/c"), "/a": page("/"), "/b": page(title="Found")})

    def pilot(turn):
        found = "# Found" in turn.text
        return follow(list(turn.links.values())[:1], goal_met=found, serves_goal=found)

    turns = steer(model, pilot)
    report = send_agent(collection, model, site.url())
    assert [turn.url.removeprefix(site.origin) for turn in turns] == ["/", "/a", "/", "/b"]
    assert site.pages == ["/", "/a", "/b"]
    assert report.agent.ending == "goal-met"


def sitemap(root, entry, urls):
    entries = "".join(f"<{entry}><loc>{url}</loc></{entry}>" for url in urls)
    return text(f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>', "text/xml")


def test_it_pages_through_a_long_sitemap_and_fetches_only_its_pick(collection, web, model):
    site = web.site({"*": page()})
    site.routes |= {
        "/robots.txt": text(f"Sitemap: {site.url('/index.xml')}"),
        "/index.xml": sitemap("sitemapindex", "sitemap", [site.url("/all.xml")]),
        "/all.xml": sitemap("urlset", "url", [site.url(f"/item-{n}-") for n in range(400)]),
    }
    turns = steer(
        model, lambda t: follow(t.having(".xml", "-399-"), more_links=True, goal_met=bool(t.having("-399-")))
    )

    send_agent(collection, model, site.url())

    assert site.pages == ["/", "/index.xml", "/all.xml", "/item-399-"]
    offered = [url for turn in turns[2:] for url in turn.links]
    assert len(turns) > 3 and len(offered) == len(set(offered)) == 400
    assert findings(collection) == []


def test_it_is_told_nothing_about_the_operator(collection, web, model):
    site = web.site({"*": lambda hit: page("/no", body=f"<p>You are {hit.headers['user-agent']}</p>")})
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /no")
    turns = steer(model, greedy)
    about = {"contact": "mailto:desk@quay.example", "name": "quay-study", "about": {"task": "quay trade"}}
    send_agent(collection, model, site.url(), **about)
    assert "You are CollectorBot" in turns[0].text
    assert not any("quay" in str(call.body) for call in model.calls[: len(turns)])


RSL = '<rsl xmlns="https://rslstandard.org/rsl"><content url="/"><license><prohibits type="usage">ai-input'


def test_it_sees_nothing_of_pages_that_forbid_model_input(collection, web, model):
    licence = '<link rel="license" type="application/rsl+xml" href="/terms.xml">'
    site = web.site(
        {
            "/robots.txt": text("User-agent: *\nContent-Usage: /known ai-use=n\nAllow: /"),
            "/": page("/known", "/meta", "/header", "/licensed", "/nofollow"),
            "/meta": page("/beyond", title="Sealed", head='<meta name="robots" content="noai">'),
            "/header": page("/beyond", title="Sealed", headers={"Content-Signal": "ai-input=no"}),
            "/licensed": page("/beyond", title="Sealed", head=licence),
            "/terms.xml": text(f"{RSL}</prohibits></license></content></rsl>", "application/rsl+xml"),
            "/nofollow": page("/beyond", head='<meta name="robots" content="nofollow">'),
        }
    )
    steer(model, greedy)

    report = send_agent(collection, model, site.url())

    assert site.pages == ["/", "/meta", "/header", "/licensed", "/terms.xml", "/nofollow"]
    assert not any("Sealed" in call.user or "beyond" in call.user for call in model.calls)
    withheld = {site.url(path): ("withheld", "signal") for path in ("/meta", "/header", "/licensed")}
    assert obstacles(report) == {site.url("/known"): ("denied", "signal"), **withheld}
    assert report.complete
    assert findings(collection) == []


def chain(web):
    return web.site({"/": page("/1"), "/1": page("/2"), "/2": page("/3"), "/3": page()})


def onward(turn):
    return follow(turn.links.values(), goal_met=bool(turn.having("/3")))


@pytest.mark.parametrize(
    ("limited", "ending"), [({"steps": 2}, "steps"), ({"limits": {"pages": 2}}, "budget")]
)
def test_resume_goes_on_after_a_budget_and_repeats_nothing(collection, web, model, limited, ending):
    site, turns = chain(web), steer(model, onward)
    assert send_agent(collection, model, site.url(), **limited).agent.ending == ending
    assert not collection.replay().complete and collection.job().state == "incomplete"

    report = collection.resume(policy=policy())

    assert (report.agent.ending, report.complete, len(turns)) == ("goal-met", True, 3)
    assert site.pages == ["/", "/1", "/2", "/3"]
    assert len(list(collection.records())) == 4
    assert collection.resume().complete and len(turns) == 3
    assert findings(collection) == []


def test_an_answer_that_was_paid_for_before_an_interruption_is_used(collection, web, model, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    site, turns = chain(web), steer(model, onward)
    with monkeypatch.context() as patched, pytest.raises(Interrupted):
        patched.setattr("collector.jobs.agent.walk._step", interrupt)
        send_agent(collection, model, site.url())

    [gap] = collection.replay(model="embedded").shortfalls  # to extract its pages is not to finish it
    assert gap.command[0] == "resume"
    assert collection.resume().complete
    assert (site.pages, len(turns)) == (["/", "/1", "/2", "/3"], 3)
    assert findings(collection) == []


def test_one_resume_finishes_a_job_that_was_killed_in_mid_request(cli, collection, web, model, tmp_path):
    arrived, killed = threading.Event(), threading.Event()

    def held(_):
        arrived.set()
        killed.wait(60)

    site, turns = chain(web), steer(model, onward)
    site.routes["/"] = in_turn(held, site.routes["/"])
    options = ("--model", "scripted", "--model-url", model.url, "--policy", policy_file(tmp_path / "p.yaml"))
    with cli.start("agent", "Find the news", site.url(), *options) as process:
        arrived.wait(60)
        process.kill()
    killed.set()

    assert collection.resume().complete
    assert (site.pages, len(turns)) == (["/", "/", "/1", "/2", "/3"], 3)
    assert findings(collection) == []


@pytest.mark.parametrize("trouble", [error(401), error(400), Stop("refusal"), Stop("max_tokens", "{")])
def test_a_model_that_fails_leaves_the_job_incomplete_until_resumed(collection, web, model, trouble):
    site = chain(web)
    steer(model, lambda turn: trouble)
    assert not send_agent(collection, model, site.url()).complete
    assert site.pages == ["/"]
    steer(model, onward)
    assert collection.resume().complete
    assert site.pages == ["/", "/1", "/2", "/3"]


def test_resume_asks_again_for_what_failed_but_not_for_what_was_refused(collection, web, model):
    routes = {"/flaky": in_turn(reply(500), page()), "/gone": reply(404), "/shut": reply(403)}
    site = web.site({"/": page(*routes), **routes})
    steer(model, greedy)
    assert not send_agent(collection, model, site.url(), limits={"retries": 0}).complete
    report = collection.resume()
    assert site.pages == ["/", "/flaky", "/gone", "/shut", "/flaky"]
    assert site.url("/flaky") in report.agent.pages


@pytest.mark.parametrize(
    ("wrong", "message"),
    [
        ({"goal": " "}, "what the agent is to find"),
        ({"goal": "x" * 20_000}, "no room for a page"),
        ({"steps": 0}, "at least 1"),
        ({"options": {"model": None, "model_url": None}}, "needs a model"),
        (
            {"identities": {"other": {"token": "GPTBot", "borrowed": "a study of cloaking"}}},
            "neither borrowed",
        ),
    ],
)
def test_bad_usage_is_refused_before_any_request(collection, web, model, wrong, message):
    site = web.site()
    with pytest.raises(UsageError, match=message):
        send_agent(collection, model, site.url(), **wrong)
    assert not site.hits and not model.hits


@pytest.mark.parametrize(
    "address", ["/item/{n}", "/shop/{name}_{n}/index.html", "/{name}", "/show?item={name}"]
)
def test_a_catalogue_is_taken_by_the_group_and_unseen(collection, web, model, address):
    items = [address.format(n=n, name=f"{'abcdefgh'[n // 8]}-{'stuvwxyz'[n % 8]}") for n in range(60)]
    lists = {
        f"/list/{n}": page("/help/about", *items[n * 20 : n * 20 + 20], f"/list/{n + 1}") for n in range(2)
    }
    site = web.site({**lists, "/list/2": page("/help/about", *items[40:]), "*": page()})

    def pilot(turn):
        grouped = [int(number) for number in re.findall(r"^\[(\d+)\] \(group", turn.text, re.M)]
        answer = follow(turn.having("/list/"), goal_met=bool(grouped) and not turn.having("/list/"))
        answer["follow"] += [
            {"link": n, "reason": "items", "fetch_only": True, "whole_group": True} for n in grouped[:1]
        ]
        return answer

    turns = steer(model, pilot)
    report = send_agent(collection, model, site.url("/list/0"), options={"sample": 1})
    assert sorted(site.pages) == sorted([*items, "/list/0", "/list/1", "/list/2"])
    assert (report.agent.ending, [turn.url for turn in turns]) == (
        "goal-met",
        [site.url(f"/list/{n}") for n in range(3)],
    )
    assert findings(collection) == []
