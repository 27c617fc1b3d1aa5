"""Each kind of secret is planted, and every byte that the audit, compare and trace give is searched."""

import gzip
import hashlib

import pytest
from msgspec.structs import replace

from collector.ledger.events import ExtractionSet, Withdrawn
from collector.values import Role
from tests.support.audits import audit, everything_in, failing
from tests.support.history import HARBOUR
from tests.support.policies import policy
from tests.support.web import page, redirect, reply, text

COOKIE, SESSION, EMAIL, HOME = "c00kie5ecret", "5E5510N1D0123456789", "jane.doe", "/home/jane"
KEY = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
SETS = {"Set-Cookie": f"id={COOKIE}; Path=/"}
PRIVATE = (
    f"/a;jsessionid={SESSION}",
    f"/b?PHPSESSID={SESSION}",
    f"/c?token={KEY}",
    f"/d?to={EMAIL}%40example.org",
)
IDENTITIES = {"main": {"token": "QuayBot"}, "ai": {"token": "GPTBot", "borrowed": "a study of cloaking"}}


def leaked(*outputs):
    everything = b"".join(each if isinstance(each, bytes) else each.encode() for each in outputs)
    return [secret for secret in (COOKIE, SESSION, EMAIL, HOME, KEY) if secret.encode() in everything]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "evidence.wacz"


@pytest.mark.parametrize("site", [None, "harbour.example"])
def test_a_bundle_holds_no_secret_and_still_audits(writer, file, site):
    writer.start().fetch("/robots.txt", reply(200, "# our rules", SETS), role=Role.ROBOTS)
    gone = reply(404, f"<a href='{PRIVATE[0]}'>Home</a>", {"Content-Type": "text/html"})
    writer.fetch("/.well-known/tdmrep.json", gone, role=Role.TDMREP)
    for path in PRIVATE:
        hop = writer.fetch("/go", reply(302, "", {"Location": path, **SETS}))
        writer.extract(
            writer.fetch(path, page(title="Open story", headers=SETS), parent=hop.id, asked=hop.url)
        )
        writer.fetch("/list", page(path))
    writer.fetch("/form", page(body=f"<input value={COOKIE}>", headers=SETS))
    packed = gzip.compress(f"<p>Use {KEY}</p>".encode())
    writer.fetch("/packed", reply(200, packed, {"Content-Type": "text/html", "Content-Encoding": "gzip"}))
    early = f"HTTP/1.1 103 Early Hints\r\nSet-Cookie: a=\r\n {COOKIE}\r\n\r\n".encode()
    writer.fetch("/hinted", early + page(), lie={"sha256": writer.fetch("/plain").sha256})
    model = f"{HOME}/models/q.gguf"
    writer.ask_model(writer.fetch("/asked"))
    writer._events[-2] = replace(writer._events[-2], model=model)
    writer.log(ExtractionSet(job=writer.job, settings={"model": model}))
    writer.log(Withdrawn(id="w1", entry=f"harbour.example{PRIVATE[3]}$", reason=f"{EMAIL}@example.org asked"))

    assert audit(writer.save(), bundle=file, bodies=True, site=site).findings == []
    inside = everything_in(file)
    assert leaked(inside) == [] and b"set-cookie" not in inside.lower()
    assert b"# our rules" in inside and b"Open story" in inside
    report = audit(file)
    assert (report.verdict, report.findings) == ("self-consistent", [])
    assert "redacted, and taken on trust" in report.headline


@pytest.mark.parametrize(
    "answer",
    [
        "\r\n\r\nHTTP/1.1 200 OK\r\nSet-Cookie: a={}\r\n\r\n# ours",
        "HTTP/1.1 200 OK\nServer: x\rSET-COOKIE : a={}\n\n# ours",
        "HTTP/1.1 200 OK\r\n Set-Cookie: a={}\r\n\r\n# ours",
        "HTTP/1.1 200 OK\r\nServer: x\r\n Set-Cookie: a={}\r\n\r\n# ours",
        "HTTP/1.1 200 OK\r\nX-Session-Id: {}\r\n\r\n# ours",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\n# ours\r\n0\r\nSet-Cookie: a={}\r\n\r\n",
    ],
)
def test_a_cookie_in_an_odd_head_stays_behind(writer, file, answer):
    lie = {"sha256": hashlib.sha256(b"# ours").hexdigest()}
    writer.start().fetch("/robots.txt", answer.format(COOKIE).encode(), role=Role.ROBOTS, lie=lie)
    audit(writer.save(), bundle=file)
    assert b"# ours" in everything_in(file)
    assert (leaked(everything_in(file)), audit(file).findings) == ([], [])


def test_a_cookie_that_was_sent_without_leave_is_still_a_breach_in_the_bundle(writer, file):
    writer.start().read_rules().fetch("/1", headers=[("Cookie", f"id={COOKIE}")])
    audit(writer.save(), bundle=file)
    assert (failing(audit(file)), leaked(everything_in(file))) == ({"headers"}, [])


def test_a_masked_url_makes_no_false_breach(writer, file):
    writer.start().read_rules("User-agent: *\nDisallow: /\nAllow: /.well-known\nAllow: /b?PHPSESSID=")
    writer.fetch(PRIVATE[1])
    assert audit(writer.save(), bundle=file).findings == []
    assert audit(file).verdict == "cannot-tell"


def test_findings_show_no_secret(writer, cli, tmp_path):
    writer.start().read_rules("User-agent: *\nDisallow: /")
    for path in PRIVATE:
        writer.fetch(path, reply(403))
    writer.save()
    line = '127.0.0.1 - - [15/Jan/2027:08:00:02 +0000] "GET /z{} HTTP/1.1" 200 1\n'
    (tmp_path / "access.log").write_text(
        "".join(line.format(path) for path in ("", *PRIVATE)).replace("/z ", "/robots.txt ")
    )
    shown = cli("audit", "--html", "a.html", "--site", HARBOUR, "--server-log", "access.log", expect=1).stdout
    assert f"{HARBOUR}/c?token=[API_KEY]" in shown and "GET /z/a " in shown
    assert leaked(shown, cli("audit", "--json", expect=1).stdout, (tmp_path / "a.html").read_text()) == []


def test_a_real_crawl_leaks_through_no_command(web, collection, cli, tmp_path):
    def landing(hit):
        more = f"<p>Use {KEY} at https://a.example{PRIVATE[1]} or <a href='{PRIVATE[3]}'>here</a>.</p>"
        return page(body=f"<p>Tides</p>{more if 'GPTBot' in hit.headers['user-agent'] else ''}", headers=SETS)

    routes = {
        "/robots.txt": reply(200, "# our rules", SETS),
        "/": reply(302, "", {"Location": PRIVATE[0], **SETS}),
    }
    site = web.site({**routes, "*": landing, "/.well-known/tdmrep.json": reply(404)})
    collection.run([site.url()], policy=policy(identities=IDENTITIES), identities=["main", "ai"])
    commands = [
        ("compare", "--html", "c.html"),
        ("audit", "--html", "a.html", "--bundle", "b.wacz", "--bodies"),
    ]
    commands += [("trace", record.id) for record in collection.records()]
    shown = [cli(*command, *form).stdout for command in commands for form in ((), ("--json",))]
    pages = [(tmp_path / name).read_text() for name in ("a.html", "c.html")]
    assert len(commands) == 4 and "Use [API_KEY] at https://a.example/b" in shown[0].replace("«", "")
    assert leaked(*shown, *pages, everything_in(tmp_path / "b.wacz")) == []
    assert audit(tmp_path / "b.wacz").findings == []


def test_what_was_withdrawn_is_not_shown_behind_a_redirect(web, collection, cli, tmp_path):
    def landing(hit):
        return page(title=f"SECRET for {hit.headers['user-agent']}")

    site = web.site({"/old": redirect("/new"), "/new": landing, "/robots.txt": text("")})
    collection.run([site.url("/old")], policy=policy(identities=IDENTITIES), identities=["main", "ai"])
    record = next(collection.records())
    assert "SECRET" in cli("compare").stdout
    collection.withdraw(site.url("/old"), reason="the owner asked")
    assert "SECRET" not in cli("compare", "--json").stdout
    assert "withdrawn" in cli("trace", record.id, expect=2).stderr
    audit(collection.path, bundle=tmp_path / "b.wacz", bodies=True)
    assert b"SECRET" not in everything_in(tmp_path / "b.wacz")
