import io
import json
import re
import zipfile

import httpx
import pytest

from collector.errors import UsageError
from collector.queries import Queries
from collector.web import api, pages
from collector.web.access import KEY_DIRECTORY, MOST_BODY_BYTES, Access
from tests.support.service import TOKEN, Caller, serving
from tests.support.web import page


@pytest.fixture
def stranger(reader):
    with httpx.Client(base_url=reader.url) as client:
        yield client


@pytest.mark.parametrize("wrong", [{}, {"Authorization": f"Bearer {TOKEN}x"}, {"Authorization": "Bearer"}])
def test_every_route_but_health_refuses_a_caller_without_the_token(reader, stranger, made, wrong):
    routers = (reader.app, api.router, *pages.ROUTERS)
    routes = [route for router in routers for route in router.routes if hasattr(route, "methods")]
    asked = {(method, route.path) for route in routes for method in route.methods}
    assert {
        ("GET", "/metrics"),
        ("GET", "/api/openapi.json"),
        ("POST", "/new"),
        ("POST", "/api/jobs"),
    } < asked
    for method, path in asked | {("GET", "/nowhere"), ("GET", "/healthz/")}:
        answer = stranger.request(method, re.sub(r"{\w+}", made.pair, path), headers=wrong)
        assert answer.status_code == {"/healthz": 200, KEY_DIRECTORY: 404}.get(path, 401), path
        assert made.story not in answer.text and "harbour" not in answer.text


def signed_in(client, token=TOKEN):
    """The path under which the session lives."""
    return client.get("/", params={"token": token}).headers["location"].removesuffix("/")


def test_the_link_trades_the_token_for_a_cookie_that_is_of_no_use_by_itself(stranger):
    assert stranger.get("/", params={"token": "wrong-é"}).status_code == 401
    assert stranger.get("/api/jobs", params={"token": TOKEN}).status_code == 401
    answer = stranger.get("/", params={"token": TOKEN})
    base, cookie = answer.headers["location"], answer.headers["set-cookie"]
    assert "HttpOnly" in cookie and f"Path={base};" in cookie and TOKEN not in cookie
    assert stranger.get(f"{base}api/jobs").status_code == 200
    other, copied = signed_in(stranger), {"Cookie": cookie.partition(";")[0]}
    assert [stranger.get(f"{each}/api/jobs", headers=copied).status_code for each in ("", other)] == [
        401,
        401,
    ]


def test_a_cookie_changes_nothing_unless_our_own_page_sent_it(reader, stranger, made):
    base = signed_in(stranger)
    for origin, status in ((None, 403), ("null", 403), ("http://127.0.0.1:1", 403), (reader.url, 409)):
        answer = stranger.post(
            f"{base}/jobs/{made.pair}/cancel", headers={"Origin": origin} if origin else {}
        )
        assert answer.status_code == status, origin


def test_signing_in_leads_only_to_our_own_pages(stranger):
    for onward in ("//example.org/", "https://example.org/", "/log\r\nSet-Cookie: a=b"):
        answer = stranger.post("/sign-in", data={"token": TOKEN, "next": onward})
        assert re.fullmatch(r"/s/[\w-]+/\S*", answer.headers["location"])


def test_named_tokens_do_only_what_they_may_until_they_are_revoked(writer, collection, made, web, tmp_path):
    reading = writer.order("/tokens", 200, name="Ethics board")["secret"]
    running = collection.issue_token("Reviewer A", "run")
    assert "already" in writer.order("/tokens", 422, name="ethics BOARD")["error"]
    assert "already" in writer.order("/tokens", 422, name="Operator")["error"]
    assert reading.encode() not in (collection.path / "private" / "tokens.json").read_bytes()
    with Caller(writer.url, reading) as board, Caller(writer.url, running) as reviewer:
        assert board.every(f"/jobs/{made.pair}/records")
        for route in (route for router in (api.router, *pages.ROUTERS) for route in router.routes):
            for method in route.methods - {"GET"}:
                assert board.request(method, re.sub(r"{\w+}", made.pair, route.path)).status_code == 403
        logged = Queries(collection).events_logged()
        for route in (route for router in (api.router, *pages.ROUTERS) for route in router.routes):
            path = route.path.replace("{job}", made.pair)
            if "GET" in route.methods and not path.endswith("/compare"):  # that one only takes longer
                answer = board.get(re.sub(r"{\w+}", made.records["front"].id, path))
                assert answer.status_code < 500, path
        assert Queries(collection).events_logged() == logged and board.get("/new").status_code == 403
        assert "Replay" not in board.get(f"/jobs/{made.pair}").text
        reviewer.order("/tokens", 403, name="Another", may="run")
        assert reviewer.get("/tokens").status_code == 403
        site = web.site({"/": page()})
        job = reviewer.order("/jobs", seeds=[site.url()], extract=False)["id"]
        assert reviewer.ended(f"/jobs/{job}")["started_by"] == collection.job(job).started_by == "Reviewer A"
        collection.audit(site=site.host, bundle=tmp_path / "site.wacz")
        events = zipfile.ZipFile(io.BytesIO((tmp_path / "site.wacz").read_bytes())).read(
            "ledger/events.jsonl"
        )
        assert job.encode() in events and b"Reviewer" not in events
        with httpx.Client(base_url=writer.url) as browser:
            base = signed_in(browser, running)
            assert browser.get(f"{base}/").status_code == 200
            collection.revoke_token("reviewer a")
            assert browser.get(f"{base}/").status_code == 401
        reviewer.read("/jobs", 401)
        assert [each["name"] for each in writer.read("/tokens")["items"]] == ["Ethics board"]


def test_tokens_are_issued_listed_and_revoked_from_the_command_line(cli, collection, made):
    secret = cli("tokens", "issue", "Reviewer A", "--run").stdout.strip()
    assert json.loads(cli("tokens", "list", "--json").stdout)["may"] == "run"
    with serving(collection, made.offer) as operator, Caller(operator.url, secret) as reviewer:
        reviewer.read("/jobs")
        cli("tokens", "revoke", "Reviewer A")
        reviewer.read("/jobs", 401)


def test_only_the_services_own_names_are_answered(reader):
    hosts = {"localhost:9": 200, "TEAM.example": 200, "other.example": 400, "localhost.other.example": 400}
    assert {host: reader.get("/api/jobs", headers={"Host": host}).status_code for host in hosts} == hosts


def test_a_large_request_is_refused_whether_or_not_it_states_its_size(reader):
    body = b" " * (MOST_BODY_BYTES + 1)
    assert reader.post("/api/jobs", content=body).status_code == 413
    assert reader.post("/api/jobs", content=iter([body])).status_code == 413
    nested = reader.post("/api/jobs", content=b"[" * 200_000, headers={"Content-Type": "application/json"})
    assert nested.status_code in (400, 422)


def test_a_weak_token_is_refused_and_none_means_a_new_one():
    with pytest.raises(UsageError, match="16 to 512"):
        Access.of("secret")
    assert Access.of("").token != Access.of(None).token
    assert Access.of(f"{TOKEN}\n").token == TOKEN


def test_signing_out_ends_every_session_of_the_token_and_no_other(writer, collection):
    with httpx.Client(base_url=writer.url, headers={"Origin": writer.url}) as browser:
        first, second = signed_in(browser), signed_in(browser)
        colleague, saved = signed_in(browser, collection.issue_token("Board")), httpx.Cookies(browser.cookies)
        browser.post(f"{first}/sign-out")
        again = signed_in(browser)
        browser.cookies.update(saved)
        statuses = [browser.get(f"{base}/").status_code for base in (first, second, colleague, again)]
    assert statuses == [401, 401, 200, 200] and writer.read("/jobs")


def test_a_token_with_an_unknown_right_is_refused_and_harms_no_other(collection):
    collection.issue_token("board")
    with pytest.raises(UsageError, match="read or run"):
        collection.issue_token("reviewer", "write")
    assert [each.name for each in collection.tokens()] == ["board"]
