"""Captures come from an archive through the gate, the sites hear nothing, and their noes still bind."""

import gzip
import json
import re
import shlex
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from collector.crawl.archives import files, pages, steps
from collector.errors import Interrupted, UsageError
from collector.ledger.events import Imported
from collector.policy import archives
from collector.values import Archive, Role
from collector.web.offer import Offer
from tests.support.archives import (
    CRAWL,
    FILE,
    Capture,
    common_crawl,
    in_ranges,
    index_rows,
    story,
    warc,
    wayback,
)
from tests.support.audits import audit, everything_in, failing
from tests.support.crawls import crawl
from tests.support.policies import policy, policy_file
from tests.support.readers import reader_file
from tests.support.servers import free_ports
from tests.support.service import serving
from tests.support.waiting import until
from tests.support.web import html, in_turn, page, redirect, reply, text

both = pytest.mark.parametrize("dialect", [common_crawl, wayback])
TRUNCATED = "WARC-Truncated: length\r\n"
ROBOTS = "User-agent: CCBot\nAllow: /\n\nUser-agent: *\nDisallow: /news/private"


@pytest.fixture
def site(web):
    return web.site({"*": page()})


def take(collection, entry, seeds, changes=None, **options):
    declared = policy(archives={"old": entry}, **changes or {})
    return collection.run(seeds, archive="old", policy=declared, **options)


def titles(collection):
    return sorted(r.data["title"] for r in collection.records() if r.status in ("complete", "partial"))


def imported(collection):
    with collection.workspace.read() as ledger:
        return [each.url for each in ledger.stream(Imported) if each.role is Role.PAGE]


def reasons(report):
    return {tally.reason: tally.count for tally in report.crawl.tallies if tally.reason}


def newspaper(site):
    news = site.url("/news/")
    return [
        Capture(site.url("/robots.txt"), text(ROBOTS)),
        *(story(news + name) for name in ("a", "b", "private", "denied", "skipped")),
        story(news + "reserved", headers={"TDM-Reservation": "1"}),
        story(site.url("/about")),
    ]


@both
def test_a_listing_is_judged_by_the_sites_own_rules(collection, web, site, dialect, tmp_path):
    server, entry = dialect(web, newspaper(site))
    changes = {"purpose": "ai-train", "scope": {"deny": [f"{site.host}/news/denied"]}}
    report = take(collection, entry, site.url("/news/*"), changes, skip="/news/skipped")
    assert report.complete
    assert (titles(collection), reasons(report), site.hits) == (["a", "b"], {"robots": 1, "scope": 1}, [])
    assert imported(collection) == [site.url(f"/news/{name}") for name in ("a", "b", "reserved")]
    assert [row.url for row in collection.log() if row.sent] == [hit.url for hit in server.hits]
    assert not failing(audit(collection.path, bundle=tmp_path / "study.wacz"))
    assert not failing(audit(tmp_path / "study.wacz"))
    assert not failing(audit(collection.path, site=site.host, bundle=tmp_path / "site.wacz"))
    assert not failing(audit(tmp_path / "site.wacz"))
    assert server.host.encode() not in everything_in(tmp_path / "site.wacz")
    trace = collection.trace(next(iter(collection.records())).id)
    assert (trace.imported_from, trace.fetched) == ("old", "2024-05-20T12:00:00+00:00")
    assert trace.crawl == (CRAWL if dialect is common_crawl else None)


@both
def test_the_date_chooses_the_capture_and_its_rules(collection, web, site, dialect):
    captures = [story(site.url("/a"), f"year{y}", time=f"{y}0301000000") for y in range(2016, 2024)]
    captures += [Capture(site.url("/robots.txt"), text("User-agent: *\nAllow: /"), "20150101000000")]
    captures += [Capture(site.url("/robots.txt"), text("User-agent: *\nDisallow: /"), "20220101000000")]
    _, entry = dialect(web, captures)
    for seed in ("/a", "/*"):
        take(collection, entry, site.url(seed), at="2020")
        assert titles(collection) == ["year2020"]
    assert reasons(take(collection, entry, site.url("/a"))) == {"robots": 1}
    early = take(collection, entry, site.url("/a"), at="2001-02")
    assert (early.complete, reasons(early)) == (False, {"not-archived": 1})
    assert not failing(audit(collection.path))


def test_new_rules_bind_although_another_spelling_had_them_first(collection, web, site):
    robots, closed = site.url("/robots.txt"), text("User-agent: *\nDisallow: /")
    captures = [
        Capture(robots, text("User-agent: *\nAllow: /"), "20150101000000"),
        Capture(robots.replace("http:", "https:"), closed, "20220101000000"),
        Capture(robots, closed, "20220102000000"),
        story(site.url("/a")),
    ]
    assert reasons(take(collection, wayback(web, captures)[1], site.url("/a"), extract=False)) == {
        "robots": 1
    }


@both
def test_redirects_and_links_stay_in_the_archive(collection, web, site, dialect):
    captures = [
        Capture(site.url("/robots.txt"), redirect(site.url("/rules.txt"))),
        Capture(site.url("/rules.txt"), text(ROBOTS)),
        Capture(site.url("/old"), redirect(site.url("/a"), 301)),
        story(site.url("/a"), "a", "/b", "/news/private", "/never"),
        story(site.url("/b")),
        story(site.url("/news/private")),
    ]
    report = take(collection, dialect(web, captures)[1], site.url("/old"), depth=1)
    assert (report.complete, titles(collection), site.hits) == (True, ["a", "b"], [])
    assert reasons(report) == {"robots": 1, "link-not-archived": 1}
    assert not failing(audit(collection.path))


@pytest.mark.parametrize("fault", ["busy", "moved", "moved-out-of-scope", "circle"])
def test_a_robots_txt_that_was_there_but_cannot_be_read_allows_nothing(collection, web, site, fault):
    answer = {"busy": reply(503), "circle": redirect(site.url("/robots.txt"))}.get(fault)
    captures = [story(site.url("/a")), Capture(site.url("/robots.txt"), answer or redirect(site.url("/r")))]
    changes = {"scope": {"deny": [f"{site.host}/r$"]}} if fault == "moved-out-of-scope" else {}
    report = take(collection, common_crawl(web, captures)[1], site.url("/a"), changes, extract=False)
    expected = (True, {}, [site.url("/a")]) if fault == "circle" else (False, {"captures-lost": 1}, [])
    assert (report.complete, reasons(report), imported(collection)) == expected
    assert not failing(audit(collection.path))


@both
def test_a_truncated_capture_gives_no_record_and_is_a_gap_only_for_a_seed(collection, web, site, dialect):
    _, entry = dialect(web, [story(site.url("/a"), warc_headers=TRUNCATED), story(site.url("/b"))])
    report = take(collection, entry, site.url("/a"))
    assert (report.complete, reasons(report), titles(collection)) == (False, {"captures-lost": 1}, [])
    report = take(collection, entry, site.url("/*"))
    assert (report.complete, reasons(report), titles(collection)) == (True, {"truncated-capture": 1}, ["b"])
    assert (report.archived.whole, report.archived.truncated) == (1, 1)


def test_refusals_and_withdrawals_bind_before_the_archive_is_asked(collection, web, site):
    site.routes["/banned"] = reply(403)
    crawl(collection, site.url("/banned"))
    collection.withdraw(site.url("/gone"), reason="The owner asked.")
    seeds = [site.url("/banned"), site.url("/gone")]
    server, entry = common_crawl(web, list(map(story, seeds)))
    assert reasons(take(collection, entry, seeds)) == {"refused-before": 1, "withdrawn": 1}
    assert server.hits == []


def test_the_audit_finds_each_no_that_was_passed_over(collection, web, site, monkeypatch):
    site.routes["/news/a"] = reply(403)
    crawl(collection, site.url("/news/a"))
    collection.withdraw(site.url("/news/b"), reason="The owner asked.")
    allowed = pages.PageFinder._rule_file

    async def unjudged(self, row, url, at):
        return await allowed(self, Role.ROBOTS, site.url("/robots.txt"), at)

    monkeypatch.setattr(pages.PageFinder, "_screen", lambda *_: None)
    monkeypatch.setattr(pages.PageFinder, "_allowed", unjudged)
    monkeypatch.setattr(pages.PageFinder, "_check_budget", lambda *_: pages.PageFinder._dialect(_[0]))
    changes = {"scope": {"deny": [f"{site.host}/news/denied"]}, "limits": {"host_pages": 2}}
    take(collection, common_crawl(web, newspaper(site))[1], site.url("/news/*"), changes, extract=False)
    assert failing(audit(collection.path)) == {"robots", "scope", "refusals", "withdrawals", "budgets"}


def test_a_budget_stops_the_job_and_resume_goes_on(collection, web, site):
    _, entry = common_crawl(web, [story(site.url(f"/p{n}")) for n in range(5)])
    report = take(collection, entry, site.url("/*"), {"limits": {"pages": 2}})
    assert (report.complete, titles(collection)) == (False, ["p0", "p1"])
    assert collection.resume(policy=policy()).complete
    assert imported(collection) == [site.url(f"/p{n}") for n in range(5)]
    assert not failing(audit(collection.path))


def test_a_busy_archive_is_waited_for(collection, web, site):
    server, entry = common_crawl(web, [story(site.url("/a"))])
    busy = reply(503), reply(403, headers={"Retry-After": "0.6"})
    server.routes[f"/{FILE}"] = in_turn(*busy, server.routes[f"/{FILE}"])
    assert take(collection, entry, site.url("/a"), {"limits": {"retries": 0}}).complete
    assert server.hits[-1].at - server.hits[-2].at >= 0.6
    assert not failing(audit(collection.path))


@pytest.mark.parametrize(
    ("path", "answer", "reason"),
    [
        ("/robots.txt", text("User-agent: *\nDisallow: /"), "archive-denied"),
        (f"/{CRAWL}-index", reply(404), "archive-failed"),
        (f"/{CRAWL}-index", page(), "bad-archive"),
        (f"/{FILE}", reply(403), "archive-refused"),
        (f"/{FILE}", reply(200, b"the whole file"), "bad-archive"),
        (f"/{FILE}", "the site", "archive-failed"),
    ],
)
def test_an_archives_fault_leaves_the_job_incomplete(collection, web, site, path, answer, reason):
    server, entry = common_crawl(web, [story(site.url("/a"))])
    server.routes[path] = redirect(site.url("/a")) if answer == "the site" else answer
    report = take(collection, entry, site.url("/a"), extract=False)
    assert (report.complete, reasons(report), site.hits) == (False, {reason: 1}, [])
    assert not failing(audit(collection.path))


def test_what_the_built_in_archives_resolve_to():
    crawl = archives.find_archive("commoncrawl:cc-main-2024-22", policy(), None)
    machine = archives.find_archive("wayback", policy(), None)
    assert crawl.index == "https://index.commoncrawl.org/CC-MAIN-2024-22-index"
    offered = [
        crawl.index + "?url=a",
        crawl.data + FILE,
        machine.index + "?url=a",
        f"{machine.data}{'1' * 14}id_/a",
    ]
    assert [archives.published(url, Role.ARCHIVE).delay for url in offered] == [1, 0.55, 2.5, 0.125]
    assert not any(archives.published(url, Role.PAGE) for url in offered)
    assert not any(
        archives.published(url, Role.ARCHIVE) for url in (crawl.data + "other", machine.data + "2020/a")
    )
    with pytest.raises(UsageError, match="no archive"):
        archives.find_archive("commoncrawl:latest/../x", policy(), None)


def test_a_built_in_archives_terms_with_a_stand_in(collection, web, site, monkeypatch):
    server, _ = common_crawl(web, [story(site.url("/a"))])
    crawls = [{"id": "CC-MAIN-2025-05", "from": "2025-01-12"}, {"id": CRAWL, "from": "2024-05-17"}]
    server.routes |= {
        "/collinfo.json": text(json.dumps(crawls)),
        "/robots.txt": text("User-agent: *\nDisallow: /"),
    }
    server.routes[f"/{FILE}"] = in_turn(reply(403), server.routes[f"/{FILE}"])
    stand_in = Archive("commoncrawl", "commoncrawl", server.url("/collinfo.json"), server.url())
    terms = archives.Published(re.compile(re.escape(server.origin)), "The stand-in", 0.05, 0, True)
    monkeypatch.setattr(archives, "BUILT_IN", {"commoncrawl": stand_in})
    monkeypatch.setattr(archives, "PUBLISHED", (terms,))
    assert collection.run(site.url("/a"), archive="commoncrawl", at="2024", policy=policy()).complete
    assert "/robots.txt" not in server.paths
    assert {row.detail for row in collection.log()} == {terms.why}
    assert not failing(audit(collection.path))
    monkeypatch.setattr(archives, "PUBLISHED", (terms._replace(delay=60),))
    assert failing(audit(collection.path)) == {"pace"}
    monkeypatch.setattr(archives, "PUBLISHED", ())
    assert failing(audit(collection.path)) >= {"robots"}


def test_a_list_of_files_resumes_by_file_and_offset(collection, web, site, monkeypatch):
    parts = [[story(site.url(f"/p{file}{n}")) for n in range(8)] for file in range(2)]
    data = {f"crawl-data/{CRAWL}/{n}.warc.gz": warc(part) for n, part in enumerate(parts)}
    routes = {f"/mirror/{name}": in_ranges(content) for name, content in data.items()}
    listing = f"/mirror/crawl-data/{CRAWL}/warc.paths.gz"
    server = web.site(routes | {listing: in_ranges(gzip.compress("\n".join(data).encode()))})
    monkeypatch.setattr(files, "RANGE_BYTES", 1500)
    monkeypatch.setattr(steps, "LANES", 1)  # or the stop could fall before the second file's first commit
    commit, commits = steps.Step.commit, []

    async def stopping(step, gate):
        await commit(step, gate)
        commits.append(step)
        if len(commits) == 4:
            raise KeyboardInterrupt

    monkeypatch.setattr(steps.Step, "commit", stopping)
    with pytest.raises(Interrupted):
        collection.replay(server.url(listing), policy=policy(scope={"deny": [f"{site.host}/p17"]}))
    assert 0 < len(imported(collection)) < 15
    report = collection.resume()
    assert (report.complete, report.archives[0].pages, site.hits) == (True, 15, [])
    assert sorted(imported(collection)) == [each.url for part in parts for each in part][:-1]
    assert sum(hit.headers.get("range", "").startswith("bytes=0-") for hit in server.hits) == 3
    assert not failing(audit(collection.path))


def test_truncated_pages_and_missing_rules_are_counted_and_the_job_is_done(cli, web, tmp_path):
    ruled, unruled = "http://ruled.example", "http://unruled.example"
    pages = [story(f"{ruled}/a"), story(f"{ruled}/private"), story(f"{unruled}/b")]
    rules = [Capture(f"{ruled}/robots.txt", text("User-agent: *\nDisallow: /private"))]
    rules.append(Capture(f"{unruled}/robots.txt", reply(503)))
    routes = {}
    for name, captures in (
        ("warc", [*pages, story(f"{ruled}/long", warc_headers=TRUNCATED)]),
        ("robotstxt", rules),
    ):
        routes[f"/{name}.paths.gz"] = in_ranges(gzip.compress(f"{name}.warc.gz".encode()))
        routes[f"/{name}.warc.gz"] = in_ranges(warc(captures))
    policy_file(tmp_path / "policy.yaml")
    manual = (Path(__file__).parents[2] / "docs/archives.md").read_text()
    [line] = re.findall(r"^collector (replay \$CRAWL.*)", manual, re.MULTILINE)
    said = cli(*shlex.split(line.replace("$CRAWL", web.site(routes).origin))).stdout
    assert "without a record: 1 of 4 pages" in said
    assert re.search("no robots.txt.*: 1 of 3 pages", said)
    cli("export", "out", "--format", "jsonl")
    sheet = (tmp_path / "out/README.md").read_text()
    assert "has no record of 1 of its 4 pages, because the archive truncated them" in sheet
    assert "1 of 2 rows were judged with no robots.txt" in sheet
    cli("audit")


@pytest.mark.parametrize("whole", [0, 1])
def test_a_file_is_done_unless_every_page_is_truncated(collection, tmp_path, whole):
    captures = [story("http://a.example/long", warc_headers=TRUNCATED), story("http://a.example/short")]
    (tmp_path / "a.warc.gz").write_bytes(warc(captures[: 1 + whole]))
    report = collection.replay(str(tmp_path / "a.warc.gz"), policy=policy())
    assert (report.complete, report.archived.truncated, len(titles(collection))) == (bool(whole), 1, whole)


def test_a_file_of_text_alone_leaves_the_job_incomplete_and_one_of_rules_does_not(collection, tmp_path):
    for capture, is_complete in (
        (Capture("http://a.example/", b"Some words", kind="conversion"), False),
        (Capture("http://a.example/robots.txt", text(ROBOTS)), True),
    ):
        (tmp_path / "a.warc.gz").write_bytes(capture.member)
        assert collection.replay(str(tmp_path / "a.warc.gz"), policy=policy()).complete == is_complete


def replayed(collection, web, tmp_path, captures, route="file"):
    """Take captures in by one route, and return the report and the exported rows' titles."""
    server, entry = common_crawl(web, captures)
    (tmp_path / "a.warc.gz").write_bytes(warc(captures))
    if route == "index":
        report = take(collection, entry, "http://a.example/*")
    else:
        name = server.url(f"/{FILE}") if route == "stream" else str(tmp_path / "a.warc.gz")
        report = collection.replay(name, policy=policy())
    collection.export(tmp_path / "out", formats=["jsonl"])
    lines = (line for file in (tmp_path / "out").glob("*.jsonl") for line in file.read_text().splitlines())
    return report, sorted(json.loads(line)["data"]["title"] for line in lines)


@pytest.mark.parametrize("route", ["file", "stream", "index"])
def test_a_capture_that_is_cut_without_the_usual_mark_gives_no_record(collection, web, tmp_path, route):
    site, at_limit = "http://a.example", html(body="<p>Words").ljust(1024**2)
    captures = [
        story(f"{site}/crawler", headers={"X-Crawler-Content-Length": "90000"}),
        story(f"{site}/original", headers={"X-Archive-Orig-Content-Length": "90000"}),
        story(f"{site}/warning", headers={"Warning": '299 wayback content truncated by "length"'}),
        Capture(f"{site}/limit", reply(200, at_limit)),
        Capture(f"{site}/gzipped", reply(200, at_limit, {"X-Crawler-Content-Length": "90000"})),
        story(f"{site}/segment", warc_headers="WARC-Segment-Number: 1\r\n"),
        story(f"{site}/whole", headers={"X-Crawler-Content-Length": "300"}),
    ]
    report, exported = replayed(collection, web, tmp_path, captures, route)
    assert (exported, report.archived.truncated, report.complete) == (["whole"], 5, False)


@pytest.mark.parametrize("route", ["file", "stream"])
def test_a_truncated_capture_passes_on_its_opt_out_and_no_older_body(collection, web, tmp_path, route):
    site, april, no = "http://a.example", "20240401120000", {"TDM-Reservation": "1"}
    captures = [
        *(story(f"{site}/{name}", time=april) for name in ("reserved", "revisited")),
        story(f"{site}/relented", time=april, headers=no, warc_headers=TRUNCATED),
        story(f"{site}/relented"),
        story(f"{site}/reserved", headers=no, warc_headers=TRUNCATED),
        story(f"{site}/revisited", "new", warc_headers=TRUNCATED),
        Capture(f"{site}/revisited", reply(304), "20240601120000", kind="revisit"),
        story(f"{site}/prefixed", headers={"X-Crawler-TDM-Reservation": "1"}),
    ]
    report, exported = replayed(collection, web, tmp_path, captures, route)
    assert (exported, report.archived.truncated) == (["relented", "revisited"], 4)
    assert [each.fetched[:7] for each in collection.records() if "revisited" in each.url] == ["2024-04"]
    assert not failing(audit(collection.path))


def test_a_file_is_judged_by_the_robots_txt_of_its_time_through_redirects(collection, web, tmp_path):
    no, april = text("User-agent: *\nDisallow: /no"), "20240401120000"
    captures = [
        Capture("http://a.example/robots.txt", redirect("https://a.example/robots.txt")),
        Capture("https://a.example/robots.txt", redirect("https://www.a.example/robots.txt")),
        Capture("https://www.a.example/robots.txt", no),
        Capture("http://b.example/robots.txt", no, april),
        story("http://b.example/no-then", time="20240402120000"),
        Capture("http://b.example/robots.txt", text(""), "20240501120000"),
        Capture("http://c.example/robots.txt", redirect("http://c.example/robots.txt")),
        *(story(f"http://{page}") for page in ("a.example/no", "a.example/yes", "b.example/no-now")),
        story("http://c.example/circle"),
    ]
    report, exported = replayed(collection, web, tmp_path, captures)
    assert (exported, report.archived.without_robots) == (["circle", "no-now", "yes"], 1)
    sheet = (tmp_path / "out/README.md").read_text()
    assert "1 of 3 rows were judged with no robots.txt" in sheet and "as they were archived" in sheet


def test_a_file_does_not_bring_an_erased_page_back(collection, web, tmp_path):
    captures = [story("http://a.example/page", "gone"), story("http://a.example/stays")]
    replayed(collection, web, tmp_path, captures)
    collection.withdraw("http://a.example/page", erase=True, reason="asked")
    report, exported = replayed(collection, web, tmp_path, captures)
    held = b"".join(gzip.decompress(file.read_bytes()) for file in (collection.path / "warc").glob("*.gz"))
    assert (report.complete, exported, b"gone7" in held, b"stays7" in held) == (True, ["stays"], False, True)
    assert not failing(audit(collection.path))


def test_revisits_and_redirected_rules_reach_across_ranges(collection, web, site, monkeypatch, tmp_path):
    digest = "WARC-Payload-Digest: sha1:ABC\r\n"
    captures = [
        Capture(site.url("/robots.txt"), redirect(site.url("/rules.txt"))),
        story(site.url("/a"), warc_headers=digest),
        Capture(site.url("/rules.txt"), text(ROBOTS)),
        story(site.url("/news/private")),
        Capture(site.url("/a"), reply(200), "20240521120000", digest, "revisit"),
    ]
    monkeypatch.setattr(files, "RANGE_BYTES", 300)
    monkeypatch.setattr("collector.crawl.archives.files.FileReader.__init__", _leaving_at_once())
    server = web.site({"/a.warc.gz": in_ranges(warc(captures))})
    report = collection.replay(server.url("/a.warc.gz"), policy=policy())
    assert (report.complete, report.archives[0].pages) == (True, 3)
    collection.export(tmp_path / "out")
    exported = "".join(file.read_text() for file in (tmp_path / "out").rglob("*.jsonl"))
    assert site.url("/a") in exported and "private" not in exported


def _leaving_at_once():
    begin = files.FileReader.__init__
    return lambda self, gate, lease, _: begin(self, gate, lease, lambda: False)


@pytest.mark.parametrize(
    ("change", "pages", "reason"),
    [
        (gzip.decompress, 3, None),
        (lambda data: gzip.compress(gzip.decompress(data)), 3, None),
        (lambda data: data[:-200], 2, "archive-damaged"),
        (lambda data: b"<html>Welcome</html>", 0, "no-captures"),
        (lambda data: b"http://elsewhere.localhost/a.warc.gz", 0, "no-captures"),
    ],
)
def test_other_and_broken_files(collection, web, site, monkeypatch, change, pages, reason):
    monkeypatch.setattr(files, "RANGE_BYTES", 1000)
    server = web.site({"/a": in_ranges(change(warc(story(site.url(f"/p{n}")) for n in range(3))))})
    report = collection.replay(server.url("/a"), policy=policy())
    assert (report.complete, len(imported(collection))) == (reason is None, pages)
    assert list(reasons(report)) == ([reason] if reason else [])


def test_the_manuals_example(cli, web, site, tmp_path):
    _, entry = common_crawl(web, newspaper(site))
    policy_file(tmp_path / "policy.yaml", archives={"library": entry})
    manual = (Path(__file__).parents[2] / "docs/archives.md").read_text()
    lines = re.findall(r"^collector (.*)", manual.partition("## Whole files")[0], re.MULTILINE)
    assert len(lines) == 3
    for line in lines:
        cli(*shlex.split(line.replace("https://example.org", site.origin)))
    sheet = (tmp_path / "news/README.md").read_text()
    assert all(
        words in sheet for words in ("library", CRAWL, "2024-05-20", "as they were archived", "--recheck")
    )
    assert "was not named" in cli("replay", entry["data"] + FILE, expect=2).stderr
    refused = cli("run", site.url(), "--from", "library", "--policy", "policy.yaml", "--dry-run", expect=2)
    assert ("cannot go with --from" in refused.stderr, site.hits) == (True, [])


NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    access_log access.log combined;
    server {{ listen 127.0.0.1:{port}; root data; }}
}}"""
PYWB = """
import sys
from wsgiref.simple_server import make_server
from pywb.apps.frontendapp import FrontEndApp
server = make_server("127.0.0.1", int(sys.argv[1]), FrontEndApp())
open("ready", "w").close()
server.serve_forever()
"""


def test_a_real_pywb_and_nginx(collection, site, tmp_path):
    python, nginx = reader_file("pywb/bin/python"), shutil.which("nginx") or "/usr/sbin/nginx"
    captures, (index_port, data_port) = newspaper(site), free_ports(2)
    (tmp_path / "data" / FILE).parent.mkdir(parents=True)
    (tmp_path / "data" / FILE).write_bytes(warc(captures))
    (tmp_path / "nginx.conf").write_text(NGINX.format(port=data_port))
    _write_zipnum(tmp_path, captures, f"localhost,{site.host.removesuffix('.localhost')}:{site.port})")
    index = {"type": "zipnum", "path": str(tmp_path / "cluster.idx"), "max_blocks": 1}
    config = {
        "cdx_api_endpoint": "-index",
        "collections": {CRAWL: {"index": index, "archive_paths": "data/"}},
    }
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    with ExitStack() as running:
        for command in (
            [python, "-c", PYWB, str(index_port)],
            [nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"],
        ):
            running.callback(running.enter_context(subprocess.Popen(command, cwd=tmp_path)).kill)
        until(lambda: (tmp_path / "ready").exists() and (tmp_path / "nginx.pid").exists(), "both listen")
        entry = {
            "index": f"http://127.0.0.1:{index_port}/{CRAWL}-index",
            "data": f"http://127.0.0.1:{data_port}",
        }
        report = take(collection, entry, site.url("/news/*"), {"purpose": "ai-train"})
        assert (report.complete, titles(collection)) == (True, ["a", "b", "denied", "skipped"])
        assert any("page=2" in row.url for row in collection.log())
        assert collection.replay(f"{entry['data']}/{FILE}", policy=policy()).archives[0].pages == 7
    assert site.hits == []
    assert not failing(audit(collection.path))


def _write_zipnum(folder, captures, host_key):
    """Write an index in blocks of two rows, as pywb needs it for paging."""
    rows = index_rows(captures)
    lines = sorted(f"{host_key}/{c.url.split('/', 3)[3]} {c.time} {json.dumps(rows[c])}\n" for c in captures)
    blocks, summary = b"", ""
    for number in range(0, len(lines), 2):
        block = gzip.compress("".join(lines[number : number + 2]).encode())
        summary += (
            f"{lines[number].partition(' {')[0]}\tcdx\t{len(blocks)}\t{len(block)}\t{number // 2 + 1}\n"
        )
        blocks += block
    (folder / "cdx.gz").write_bytes(blocks)
    (folder / "cluster.idx").write_text(summary)
    (folder / "cluster.loc").write_text(f"cdx\t{folder / 'cdx.gz'}\n")


def test_a_recheck_applies_todays_rules(collection, web, site, tmp_path):
    take(
        collection,
        common_crawl(web, [story(site.url("/kept")), story(site.url("/since"))])[1],
        site.url("/*"),
    )
    site.routes["/robots.txt"] = text("User-agent: *\nDisallow: /since")
    collection.export(tmp_path / "out", recheck=True)
    exported = "".join(file.read_text() for file in (tmp_path / "out").rglob("*.jsonl"))
    assert (site.url("/kept") in exported, site.url("/since") in exported) == (True, False)
    assert not failing(audit(collection.path))


def test_the_api_and_the_form_take_an_archive(collection, web, site, tmp_path):
    _, entry = wayback(web, [story(site.url("/a")), story(site.url("/long"), warc_headers=TRUNCATED)])
    offer = Offer.load([str(policy_file(tmp_path / "policy.json", archives={"old": entry}))], (), (), {})
    with serving(collection.create(), offer) as caller:
        assert all(f'name="{name}"' in caller.get("/new").text for name in ("archive", "at"))
        caller.order("/jobs", 422, seeds=[site.url("/a")], archive="old", at="last May")
        job = caller.order("/jobs", seeds=[site.url("/*")], archive="old", at="2024-05")["id"]
        ended, shown = caller.ended(f"/jobs/{job}"), caller.get(f"/jobs/{job}").text
        assert (ended["state"], ended["archived"]["truncated"]) == ("done", 1)
        assert "without a record: 1 page" in shown and "none of their site: 1 page" in shown
    assert (titles(collection), site.hits) == (["a"], [])
