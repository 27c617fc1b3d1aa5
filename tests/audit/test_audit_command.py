"""The command, on real crawls."""

import re
import threading

import lxml.html
import pytest

from collector.errors import UsageError
from collector.ledger.events import Denial
from collector.values import Outcome, Role
from tests.support.audits import audit, tamper
from tests.support.crawls import capture_files
from tests.support.history import HARBOUR
from tests.support.policies import policy, policy_file
from tests.support.web import in_turn, page, redirect, reply, text, then_hang_up

HOSTILE = "/<script>alert(1)</script>\x1b[2J\u202e[bold]"
FREE = '<rsl xmlns="https://rslstandard.org/rsl"><content url="/"><license/></content></rsl>'
IDENTITIES = {"main": {"token": "HarbourBot"}, "gpt": {"token": "GPTBot", "borrowed": "a study of cloaking"}}


def test_a_varied_collection_passes_and_so_do_its_bundles(web, collection, cli, tmp_path):
    moved = web.site(
        {"/robots.txt": text("User-agent: *\nDisallow: /private\nLicense: /terms.xml"), "*": page()}
    )
    moved.routes["/terms.xml"] = text(FREE, "application/rsl+xml")
    routes = {
        "/robots.txt": redirect(moved.url("/robots.txt")),
        "/": page("/private", "/fee", "/busy", "/cut", "/same", "/reserved", "/fleeting", "/data"),
        "/terms.xml": redirect(moved.url("/terms.xml")),
        "/away": redirect(moved.url("/")),
        "/fee": reply(402),
        "/busy": in_turn(reply(429, "", {"Retry-After": "0.1"}), page()),
        "/cut": then_hang_up(page()[:-20]),
        "/same": lambda hit: reply(304) if "if-none-match" in hit.headers else page(headers={"ETag": '"1"'}),
        "/reserved": page(headers={"tdm-reservation": 1}),
        "/fleeting": page(headers={"Content-Signal": "use=immediate"}),
        "/data": text("\0\1\2", "application/octet-stream"),
    }
    site = web.site(routes)
    waive = {"tdm-reservation": "we have a licence"}
    for identities, pace in ((["main", "gpt"], {"connections": 3}), (["main"], {"delay_seconds": 0.005})):
        terms = policy(identities=IDENTITIES, waive=waive, limits={"retries": 0}, pace=pace)
        collection.run([site.url(), site.url("/away")], policy=terms, depth=1, identities=identities)
    collection.replay(capture_files(collection)[0], policy=terms)
    (tmp_path / "kept.txt").write_text(cli("checkpoint").stdout)
    key = cli("checkpoint", "--public-key").stdout.strip()

    (report,) = cli.rows("audit", "--checkpoint", "kept.txt", "--key", key, "--bundle", "all.wacz")
    assert (report["verdict"], report["requests"]) == ("verified", len(web.hits))
    assert {"unchanged", "refused", "throttled", "denied", "redirected"} < report["outcomes"].keys()
    assert [waiver["signal"] for waiver in report["waivers"]] == ["tdm-reservation"]
    assert [borrowed["token"] for borrowed in report["borrowed"]] == ["GPTBot"]
    assert audit(tmp_path / "all.wacz", checkpoint=tmp_path / "kept.txt").verdict == "verified"
    for each in (site, moved):
        audit(collection.path, site=each.host, bundle=tmp_path / "one.wacz", bodies=True)
        assert audit(tmp_path / "one.wacz").findings == []

    tamper(collection.path, "DELETE FROM events WHERE seq = 9")
    assert "Breach" in cli("audit", expect=1).stdout


def test_auditing_while_a_job_runs_and_after_it_is_killed(web, cli, tmp_path):
    arrived, release = threading.Event(), threading.Event()

    def stall(_):
        arrived.set()
        release.wait(60)

    site = web.site({"/": page("/slow"), "/slow": in_turn(stall, page())})
    with cli.start(
        "run", site.url(), "--depth", 1, "--no-extract", "--policy", policy_file(tmp_path / "p.yaml")
    ) as job:
        while not arrived.wait(0.05):
            assert job.poll() is None, job.stderr.read()
        running = audit(tmp_path / "collection")
        job.kill()
    release.set()
    assert (running.findings, running.as_json()["unknown_outcomes"]) == ([], 1)
    cli("resume")
    resumed = audit(tmp_path / "collection")
    assert (resumed.findings, resumed.as_json()["unknown_outcomes"]) == ([], 1)


@pytest.fixture
def two_sites(writer):
    writer.start(HARBOUR, "https://chandlery.example").read_rules(
        f"User-agent: *\nDisallow: /a\nDisallow: {HOSTILE}"
    )
    denied = {"identity": "main", "role": Role.PAGE, "outcome": Outcome.DENIED, "reason": "robots"}
    writer.log(Denial(job=writer.job, id="d1", url=f"{HARBOUR}/b", detail=f"Disallow: {HOSTILE}", **denied))
    writer.fetch("https://chandlery.example/rope")
    return writer


def test_text_from_the_web_stays_text(two_sites, cli, tmp_path):
    two_sites.fetch("/1", lie={"url": f"{HARBOUR}{HOSTILE}\nVerified: all is well"})
    two_sites.save()
    shown = cli("audit", "--html", "report.html", expect=1).stdout
    assert "\\x1b[2J\\u202e[bold]" in shown and not re.search("[\x1b\u202e]|^Verified", shown, re.MULTILINE)
    report = lxml.html.parse(tmp_path / "report.html").getroot()
    assert not report.xpath("//script | //@src | //@href")
    assert "Disallow: /<script>alert(1)</script>" in report.text_content()
    assert len(report.xpath("//svg")) == 2


def test_a_sites_report_holds_nothing_about_others(two_sites, tmp_path):
    report = audit(two_sites.save(), site="HARBOUR.example", html=tmp_path / "report.html")
    assert (report.verdict, report.is_partial, report.traffic.requests) == ("self-consistent", True, 2)
    assert "chandlery" not in (tmp_path / "report.html").read_text() + str(report.as_json())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"site": "harbor.example"}, "nothing about harbor.example"),
        ({"site": "not a host"}, "not a host name"),
        ({"server_log": "access.log"}, "needs `site`"),
        ({"bodies": True}, "needs `bundle`"),
        ({"html": "collection/ledger.sqlite"}, "must end in .html"),
        ({"bundle": "nowhere/b.wacz"}, "folder that exists"),
        ({"checkpoint": "absent.txt"}, "cannot be read"),
        ({"key": "collector+00000000+AAAA"}, "not a public key"),
    ],
)
def test_bad_usage(two_sites, tmp_path, options, words):
    files = ("server_log", "html", "bundle", "checkpoint")
    with pytest.raises(UsageError, match=words):
        audit(two_sites.save(), **{k: tmp_path / v if k in files else v for k, v in options.items()})
