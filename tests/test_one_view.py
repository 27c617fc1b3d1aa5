"""A page and a person are withdrawn, and then every method, route and tool is searched for their words.

The methods, routes and tools are listed by reflection, so a new one fails here until it is called.
"""

import asyncio
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import pytest
from mcp.server.mcpserver.exceptions import ToolError

from collector import Collection
from collector.errors import CollectorError
from collector.mcp.server import Tools, server_of
from collector.queries import Queries
from collector.results import RecordQuery
from collector.web import api, pages
from collector.web.access import KEY_DIRECTORY
from collector.web.offer import Offer
from collector.workspace.view import through_view
from tests.support.agents import greedy, steer
from tests.support.datasets import prose
from tests.support.models import CLAUDE, StandIn
from tests.support.pictures import collect, list_of, served
from tests.support.policies import policy_file
from tests.support.service import serving
from tests.support.sheets import label_as_correct
from tests.support.waiting import until
from tests.support.web import Web, reply
from tests.test_leaks import IDENTITIES, unpacked

HEADLINE = "Kittiwakes leave the old harbour wall"
PASSAGE = "The harbour master sold the quillwort lantern for eleven pounds to a dealer from the next town."
NAME = "Zenobia Quarrington"
MARKERS = re.compile("kittiwakes|quillwort|eleven pounds|zenobia|quarrington", re.IGNORECASE)
LETTER = f"/letter-from-{NAME.replace(' ', '-').lower()}"


def article(title, *paragraphs):
    """Each identity is sent another text, so that a comparison has something to show."""

    def route(hit):
        agent = hit.headers["user-agent"]
        body = "".join(
            f"<p>{each}</p>" for each in (prose(title), *paragraphs[: 1 if "/2" in agent else None])
        )
        return reply(200, f"<title>{title}</title><main><article><h1>{title}</h1>{body}</article></main>")

    return route


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A workspace in which `/other` and the home page quote `/story`, and a letter names a person."""
    folder, web = tmp_path_factory.mktemp("withdrawn"), Web()
    routes = {
        "/story": article(HEADLINE, PASSAGE),
        "/other": article("Talk of the town", "It is all in <a href=/story>the story</a>.", PASSAGE),
        LETTER: article("Letters", "We welcome letters.", f"We thank {NAME} for writing about the tides."),
        **{f"/plain{n}": article(f"Plain page {n}") for n in range(4)},
    }
    teasers = {"/story": (HEADLINE, PASSAGE), LETTER: (f"From {NAME}", prose(1, 20))}
    items = "".join(
        "<article><h2><a href={}>{}</a></h2><p>{}</p></article>".format(
            path, *teasers.get(path, ("Another story", prose(path, 20)))
        )
        for path in routes
    )
    site = web.site({"/": reply(200, f"<title>Home</title><main><h1>Home</h1>{items}</main>"), **routes})
    policy = policy_file(folder / "policy.json", identities=IDENTITIES)
    with pytest.MonkeyPatch.context() as patch, Collection(folder / "collection") as collection:
        patch.setenv("XDG_CONFIG_HOME", str(folder / "config"))
        [picture] = collection.records(collect(collection, list_of(folder, web.site({"/a": served(1)}))).job)
        job = collection.run(site.url(), depth=1, identities=list(IDENTITIES), policy=policy).job
        collection.replay(job, schema="document")
        before = list(collection.records(job))
        assert len({found.lower() for found in MARKERS.findall(repr(before))}) == 5
        ids = {each.url.removeprefix(site.origin): each.id for each in before if each.identity == "main"}
        collection.judge(ids["/other"], "title", "wrong", by="a reviewer", correction=PASSAGE)
        collection.judge(ids[LETTER], "title", "wrong", by="a reviewer", correction=f"Thanks to {NAME}")
        collection.judge(ids["/plain0"], "title", "correct", by="a reviewer")
        collection.withdraw(site.url("/story"), reason="The owner asked.")
        collection.withdraw(person=NAME)
        records = [ids[path] for path in ("/", "/story", "/other", LETTER)] + [picture.id]
        yield SimpleNamespace(collection=collection, site=site, job=job, records=records, policy=policy)
    web.close()


def outcome(call, *args, **options):
    """Return all that a call gives, or the message of its error."""
    try:
        result = call(*args, **options)
    except CollectorError as error:
        return str(error)
    return list(result) if isinstance(result, Iterator) else result


def leaks(results, folder=None):
    """Return the first marker in each result, and in each file of the folder."""
    texts = {name: repr(result) for name, result in results.items()}
    for file in filter(Path.is_file, folder.rglob("*") if folder else ()):
        texts[file] = unpacked(file.read_bytes()).decode(errors="replace")
    return {name: found[0] for name, text in texts.items() if (found := MARKERS.search(text))}


def public_methods(cls):
    return {name for name, _ in inspect.getmembers(cls, inspect.isfunction) if not name.startswith("_")}


def test_no_method_of_queries_gives_out_what_was_withdrawn(made):
    queries, job = Queries(made.collection), made.job
    calls = {
        "latest_refresh": lambda call: call(job),
        "overview": lambda call: call(job),
        "urls": lambda call: [call(job, of) for of in ("urls", "seeds", "pages", "left-out")],
        "links_left_out": lambda call: call(job),
        "survey_findings": lambda call: call(
            made.collection.survey(made.site.url(), policy=made.policy)[0].job
        ),
        "happened_since": lambda call: call(job, 0),
        "record_age": lambda call: [outcome(call, record) for record in made.records],
        "model_dollars_spent": lambda call: call(),
        "seed_hosts": lambda call: call(made.collection.job(job)),
        "events_logged": lambda call: call(),
        "find_records": lambda call: [call(job, RecordQuery(sort=by)) for by in (None, "url", "markdown")],
        "thread": lambda call: [outcome(call, record) for record in made.records],
        "schema_of": lambda call: call(next(made.collection.records(job))),
        "near_copies": lambda call: call(job),
        "records_csv": lambda call: list(call(job)),
        "download_records": lambda call: [list(call(job, kind, by="a").lines) for kind in ("csv", "jsonl")],
        "page": lambda call: [outcome(call, record) for record in made.records],
        "thumbnail": lambda call: [outcome(call, record) for record in made.records],
        "log_page": lambda call: call(100),
        "compared": lambda call: call(job),
        "comparisons_page": lambda call: call(job, 0, 100),
        "verdicts": lambda call: [outcome(call, record) for record in made.records],
        "count_confirmed": lambda call: call(job),
        "count_withdrawals": lambda call: call(),
        "work": lambda call: outcome(call, print),
        "mask_again": lambda call: call([NAME]),
    }
    assert public_methods(Queries) == {*calls, "session"}  # the tools' test covers that one
    results = {name: use(getattr(queries, name)) for name, use in calls.items()}
    assert leaks(results) == {}
    for name in ("find_records", "records_csv", "download_records", "page", "compared", "verdicts"):
        assert "Withdrawn-Person" in repr(results[name]), name


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("for eleven pounds", "for twelve pounds"), ("kittiwakes leave", "gulls leave"), ("zenobia", "zuleika")],
)
def test_a_search_cannot_tell_a_right_guess_from_a_wrong_one(made, right, wrong):
    queries = Queries(made.collection)

    def answers(words):
        query = RecordQuery(search=words)
        download = queries.download_records(made.job, "jsonl", query, by="a reader")
        return queries.find_records(made.job, query), download.rows, queries.log_page(100, text=words).items

    assert answers(right) == answers(wrong)
    assert queries.find_records(made.job, RecordQuery(search="about the tides")).total == 1


def test_rules_label_records_as_they_are_shown(made, tmp_path):
    (tmp_path / "rules.yaml").write_text(
        "- {label: hit, pattern: 'quillwort|zenobia'}\n"
        "- {label: hit, url: /letter-from-zenobia*}\n"
        "- {label: plain, pattern: plain page}\n"
        "- {label: talk, pattern: 'we welcome|it is all'}\n"
    )
    report = made.collection.classify("kind", made.job, rules=tmp_path / "rules.yaml")
    assert [bool(rule.votes) for rule in report.rules] == [False, False, True, True]


def test_learning_cannot_tell_a_right_guess_from_a_wrong_one(made, tmp_path):
    def answer(guess):
        examples = tmp_path / "examples.csv"
        examples.write_text(f"url,title\n{made.site.url('/other')},{guess}\n")
        return outcome(made.collection.learn, made.job, examples=examples, out=tmp_path / "learned.yaml")

    right, wrong = answer(PASSAGE), answer(PASSAGE.replace("eleven", "twelve"))
    assert right == wrong and "not on the page" in right and not MARKERS.search(right)


def test_no_method_of_a_collection_gives_out_what_was_withdrawn(made, tmp_path):
    collection, job, home, policy = made.collection, made.job, made.site.url(), made.policy
    model = StandIn()
    turns = steer(model, greedy)
    steered = {"model": CLAUDE, "model_url": model.url, "completeness": False, "steps": 3}

    def scored(call):
        label_as_correct(tmp_path / "sheet.csv")
        return call(tmp_path / "sheet.csv")

    def each_record(call, *args, **options):
        return [outcome(call, record, *args, **options) for record in made.records]

    calls = {
        "create": lambda call: call(),
        "jobs": lambda call: call(),
        "job": lambda call: call(job),
        "standing": lambda call: call(job),
        "extraction": lambda call: call(job),
        "records": lambda call: list(call(job)),
        "changes": lambda call: list(call(job)),
        "trace": each_record,
        "judge": lambda call: each_record(call, "title", "wrong", by="another reviewer"),
        "compare": lambda call: [list(call(job)), call(job, html=tmp_path / "compare.html")],
        "estimate": lambda call: call(job, model=CLAUDE),
        "learn": lambda call: call(job, corrections=True, out=tmp_path / "learned.yaml"),
        "classify": lambda call: outcome(call, "kind", job),
        "export": lambda call: call(tmp_path / "dataset", job, keep_listings=True, keep_personal=True),
        "diagnose": lambda call: outcome(call, tmp_path / "dataset", "title"),
        "review_sample": lambda call: call(tmp_path / "sheet.csv", job),
        "review_score": scored,
        "survey": lambda call: call(home, policy=policy),
        "check": lambda call: call([home, made.site.url(LETTER)], policy=policy),
        "dry_run": lambda call: call([home, made.site.url(LETTER)], policy=policy),
        "run": lambda call: call([home, made.site.url("/other")], policy=policy, schema="document"),
        "resume": lambda call: call(),
        "replay": lambda call: call(schema="article"),
        "refresh": lambda call: call(),
        "alarms": lambda call: call(),
        "accept": lambda call: outcome(call),
        "agent": lambda call: [
            call("Find the news", home, policy=policy, **steered),
            [t.text for t in turns],
        ],
        "log": lambda call: list(call()),
        "model_log": lambda call: list(call()),
        "audit": lambda call: call(html=tmp_path / "audit.html", bundle=tmp_path / "all.wacz", bodies=True),
        "trace_in_bundle": lambda call: each_record(call, tmp_path / "all.wacz"),
        "preview_withdrawal": lambda call: [call(made.site.url("/other")), call(person=NAME)],
        "withdraw": lambda call: [call(made.site.url("/story"), reason="Again."), call(person=NAME)],
        "checkpoint": lambda call: call(),
        "keys": lambda call: call(),
        "download": lambda call: outcome(call, "names", source=tmp_path),
        "issue_token": lambda call: call("a reader"),
        "tokens": lambda call: call(),
        "revoke_token": lambda call: call("a reader"),
        "close": lambda call: call(),
    }
    assert public_methods(Collection) == calls.keys()
    results = {name: use(getattr(collection, name)) for name, use in calls.items()}
    model.close()
    assert leaks(results, tmp_path) == {}
    assert turns and results["changes"] and results["export"].rows
    for name in ("records", "trace", "compare", "log"):
        assert "Withdrawn-Person" in repr(results[name]), name


def test_no_tool_gives_out_what_was_withdrawn(made):
    tools = Tools(made.collection, made.policy)
    server = server_of(tools)

    async def call_all():
        results = {}
        for tool in await server.list_tools():
            takes_url = "url" in tool.input_schema["properties"]
            for path in ("/", "/story", "/other", LETTER) if takes_url else ("",):
                try:
                    arguments = [made.site.url(path)] * takes_url
                    results[tool.name, path] = await getattr(tools, tool.name)(*arguments)
                except ToolError as error:
                    results[tool.name, path] = str(error)
        await tools.session.close()
        return results

    results = asyncio.run(call_all())
    assert leaks(results) == {}
    assert "Another story" in results["fetch", "/"] and "/story" not in results["fetch", "/"]
    assert "withdrawn-passage" in results["extract", "/other"]


def answer_to(service, method, path, **body):
    """Ask until the service is free, since work that an earlier request started can hold a lock."""
    answers = []

    def is_answered():
        answers.append(service.request(method, path, **body))
        return answers[-1].status_code != 503

    until(is_answered)
    return answers[-1]


def test_no_route_gives_out_what_was_withdrawn(made):
    job, seeds = made.job, {"seeds": [made.site.url()]}
    offer = Offer.load([str(made.policy)], (), (), {})
    with serving(made.collection, offer) as service:
        survey = service.order("/surveys", **seeds)["id"]
        service.ended(f"/surveys/{survey}")
        for path in (f"/jobs/{job}/export", f"/jobs/{job}/learn", "/audit"):
            service.order(path, **({"bundle": True} if path == "/audit" else {}))
            assert service.ended(path)["state"] == "done"
        values = {
            "job": [job],
            "record": made.records,
            "name": [*made.records, survey],
            "survey": [survey],
            "kind": ["csv", "jsonl"],
            "file": ["report.html", "bundle.wacz"],
        }
        verdict = {"field": "title", "verdict": "wrong"}
        bodies = {"/api/jobs": seeds, "/api/surveys": seeds, "/api/records/{record}/verdicts": verdict}
        routers = (service.app, api.router, *pages.ROUTERS)
        routes = [route for router in routers for route in router.routes if hasattr(route, "methods")]
        results, answered = {}, set()
        # Reads come first, since the other methods replace the job's records and the files that were made.
        asked = [(method, each.path) for each in routes for method in each.methods]
        for method, route in sorted(asked, key=lambda each: each[0] != "GET"):
            names = re.findall(r"{(\w+)}", route)
            for chosen in product(*(values[name] for name in names)):
                path = route.format(**dict(zip(names, chosen, strict=True)))
                body = {"json": bodies.get(route, {})} if route.startswith("/api") else {"data": verdict}
                answer = answer_to(service, method, path, **({} if method == "GET" else body))
                assert answer.status_code < 500, (method, path)
                results[method, path] = unpacked(answer.content)
                answered |= {route} if method == "GET" and answer.status_code < 400 else set()
    assert leaks(results) == {}
    unanswered = {route.path for route in routes if "GET" in route.methods} - answered
    assert unanswered <= {KEY_DIRECTORY, "/api/records/{record}/thumbnail"}  # this job has no picture


def test_a_new_method_is_masked_without_asking(made):
    @dataclass
    class Excerpt:
        url: str
        text: str

    @through_view(lambda _: made.collection.workspace)
    class Added:
        def careless(self):
            yield Excerpt(made.site.url("/other"), f"{PASSAGE}\nSo says {NAME}.")

    assert [each.text for each in Added().careless()] == ["So says Withdrawn-Person."]
