import io
import shutil
import subprocess

import pytest
from warcio.warcwriter import WARCWriter

from collector.audit.outside import crawler_token
from collector.workspace.warc.records import NewRecord, record_uri
from tests.support.audits import audit, only
from tests.support.history import HARBOUR, HTTP
from tests.support.policies import policy
from tests.support.web import page, redirect, reply, text

OPEN = ("/robots.txt", text(""), 0)


@pytest.fixture
def warc(tmp_path):
    """Each capture is a path, a response or None, and its second of the day."""

    def write(*captures):
        with (tmp_path / "theirs.warc").open("wb") as file:
            writer = WARCWriter(file, gzip=False)
            for path, response, second in captures:
                days, second = divmod(second, 86_400)
                headers = {
                    "WARC-Date": f"2026-03-{days + 1:02}T00:00:{second:02}Z",
                    "WARC-IP-Address": "127.0.0.1",
                }
                request = f"GET {path} HTTP/1.1\r\nUser-Agent: TideBot/2.0\r\n\r\n".encode()
                for kind, block in filter(
                    lambda part: part[1], (("request", request), ("response", response))
                ):
                    record = writer.create_warc_record(
                        HARBOUR + path, kind, io.BytesIO(block), len(block), warc_headers_dict=dict(headers)
                    )
                    writer.write_record(record)
        return tmp_path / "theirs.warc"

    return write


@pytest.mark.skipif(not shutil.which("wget"), reason="wget is not installed")
def test_wget_following_a_redirect_to_a_disallowed_page(web, cli, tmp_path):
    site = web.site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /private/"),
            "/": page("/moved", "/private/linked"),
            "/moved": redirect("/private/minutes"),
            "*": page(),
        }
    )
    origin = f"http://127.0.0.1:{site.port}"
    command = ["wget", "--no-config", "--no-proxy", "-q", "-r", "--warc-file=crawl", f"{origin}/"]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60)
    (report,) = cli.rows("audit", "crawl.warc.gz", expect=1)
    (finding,) = report["findings"]
    assert finding["url"] == f"{origin}/private/minutes"
    assert "Wget: Disallow: /private/ (line 2)" in finding["text"]


def test_each_request_is_judged_by_its_own_user_agent(writer):
    writer.start().declare(identities={"main": {"token": "TideBot"}, "other": {"token": "QuayBot"}})
    writer.read_rules("User-agent: TideBot\nDisallow: /")
    for number, name in enumerate(("TideBot", "QuayBot")):
        request = NewRecord(
            "request",
            writer.now,
            HTTP,
            f"GET /1 HTTP/1.1\r\nUser-Agent: {name}\r\n\r\n".encode(),
            f"{HARBOUR}/1",
        )
        tie = {"WARC-Concurrent-To": record_uri(request.id)}
        writer.archive(request, NewRecord("response", writer.now + number, HTTP, page(), f"{HARBOUR}/1", tie))
    report = audit(next((writer.save().path / "warc").iterdir()))
    assert ["TideBot" in each.text for each in report.findings if each.url == f"{HARBOUR}/1"] == [True]


def test_a_clean_archive_is_never_called_verified(warc):
    report = audit(warc(("/", page(), 0), ("/robots.txt", reply(404), 1)))
    assert (report.verdict, report.exit_status) == ("no-breach", 0)


@pytest.mark.parametrize(
    "robots",
    [
        [],
        [("/robots.txt", text("User-agent: *\nAllow: /"), 3 * 86_400)],
        [("/robots.txt", redirect("/rules"), 0)],
        [("/robots.txt", text("User-agent: *\nDisallow: /private")[:-8], 0)],
    ],
    ids=["none", "days-later", "redirect-not-followed", "cut"],
)
def test_without_its_robots_it_cannot_tell(warc, robots):
    report = audit(warc(*robots, ("/1", page(), 5), ("/2", page(), 9)))
    assert (report.verdict, report.exit_status, only(report, "robots").count) == ("cannot-tell", 3, 2)


def test_the_robots_then_in_force_counts_after_its_redirect(warc):
    ban = text("User-agent: TideBot\nDisallow: /")
    file = warc(
        OPEN, ("/1", page(), 1), ("/robots.txt", redirect("/rules"), 2), ("/rules", ban, 3), ("/2", page(), 4)
    )
    assert only(audit(file), "robots").url == f"{HARBOUR}/2"


def test_a_request_whose_response_was_taken_out(warc):
    file = warc(("/robots.txt", text("User-agent: *\nDisallow: /"), 0), ("/1", None, 1))
    assert only(audit(file), "robots").url == f"{HARBOUR}/1"


@pytest.mark.parametrize(
    ("check", "captures", "settings"),
    [
        (
            "robots",
            [("/robots.txt", text("User-agent: CollectorBot\nDisallow: /"), 0), ("/1", page(), 1)],
            {},
        ),
        ("scope", [OPEN, ("/1", page(), 1)], {"scope": {"deny": ["harbour.example/1"]}}),
        ("pace", [OPEN, ("/1", page(), 2), ("/2", page(), 3)], {"pace": {"delay_seconds": 2}}),
        ("pace", [OPEN, ("/1", reply(429, "", {"Retry-After": 9}), 1), ("/2", page(), 3)], {}),
        ("budgets", [OPEN, ("/1", page(), 1), ("/2", page(), 2)], {"limits": {"pages": 1}}),
        ("refusals", [OPEN, ("/1", reply(403), 1), ("/1", page(), 2)], {}),
        (
            "signals",
            [("/robots.txt", text("User-agent: *\nContent-Signal: ai-train=no"), 0), ("/1", page(), 1)],
            {"purpose": "ai-train"},
        ),
    ],
)
def test_against_a_policy(warc, check, captures, settings):
    assert only(audit(warc(*captures), policy=policy(**settings)), check).url == HARBOUR + captures[-1][0]


@pytest.mark.parametrize("change", [lambda data: data[:-200], lambda data: data.replace(b"crew", b"band")])
def test_damage(warc, change):
    file = warc(OPEN, ("/1", page(), 1))
    file.write_bytes(change(file.read_bytes()))
    assert only(audit(file), "archive").file == file.name


@pytest.mark.parametrize(
    ("agent", "token"),
    [
        ("Wget/1.21.3", "Wget"),
        ("Mozilla/5.0 (compatible; heritrix/3.4.0 +https://library.example/bot)", "heritrix"),
        ("Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2)", "GPTBot"),
        ("TideBot (+https://tide.example)", "TideBot"),
        ("Mozilla/5.0 (X11; Linux) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0 Safari/537.36", None),
    ],
)
def test_a_crawlers_name(agent, token):
    assert crawler_token(agent) == token


def test_a_page_that_robots_txt_redirects_to_is_judged_as_a_page(warc):
    home = [("/", page(), second) for second in (2, 4, 6)]
    report = audit(warc(("/robots.txt", redirect("/"), 0), *home), policy=policy(limits={"pages": 1}))
    assert "limits.pages" in only(report, "budgets").text
