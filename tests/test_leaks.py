"""Secrets are planted in a site, and every byte that any interface writes is searched for them."""

import asyncio
import gzip
import io
import re
import zipfile
from pathlib import Path

import msgspec
import pytest

from collector.errors import CollectorError
from collector.ledger.events import Event
from collector.queries import Queries, read_schemas
from collector.web.offer import Offer
from tests.support.models import StandIn, said
from tests.support.policies import policy_file
from tests.support.service import serving
from tests.support.web import page, reply

KEY = "ghp_" + "aB3dE6gH9" * 4
SECRETS = {
    "key": KEY,
    "email": "skipper.jones",
    "java session": "0A1B2C3D4E5F60718293A4B5C6D7E8F9",
    "php session": "9f8e7d6c5b4a39281706f5e4d3c2b1a0",
    "cookie": "crumb7c1e55d2",
    "path": "skipper-home",
    "withdrawn text": "Kittiwakes",
}
COOKIE = {"Set-Cookie": f"visitor={SECRETS['cookie']}"}
IDENTITIES = {"main": {"token": "HarbourBot"}, "other": {"token": "HarbourBot", "user_agent": "HarbourBot/2"}}


def unpacked(data):
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            return b"".join(unpacked(package.read(name)) for name in package.namelist())
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def through_every_face(collection, cli, site, out, records):
    """All that is printed, written or served, by its place."""
    written = {}

    def run(*words):
        done = cli(*words)
        written[words] = (done.stdout + done.stderr).encode()

    for words in (
        ("jobs",),
        ("log",),
        ("log", "--models"),
        ("records",),
        ("records", "--diff"),
        ("compare",),
    ):
        run(*words)
        run(*words, "--json")
    for record in list(collection.records())[:3]:
        run("trace", record.id, "--json")
    run("records", "--csv")
    run("compare", "--html", out / "compare.html")
    run("audit", "--html", out / "audit.html", "--bundle", out / "all.wacz")
    run("audit", "--site", site.host, "--bundle", out / "site.wacz")
    run("export", out / "dataset", "--format", "jsonl")
    run("review", "sample", out / "sheet.csv")
    written |= {file: unpacked(file.read_bytes()) for file in filter(Path.is_file, out.rglob("*"))}
    parts = ("", "/records", "/records.csv", "/records.jsonl", "/urls", "/comparisons", "/compare")
    paths = ["/log", "/jobs", *(f"/jobs/{collection.job().id}{part}" for part in parts)]
    paths += [f"/records/{record}{part}" for record in records for part in ("", "/page")]
    with serving(collection, Offer.load((), (), (), {})) as service:
        return written | {url: service.get(url).content for path in paths for url in (path, f"/api{path}")}


def test_no_face_shows_or_hands_on_a_secret(web, collection, cli, tmp_path):
    links = (
        f"/keyed?token={KEY}",
        f"/unsubscribe?who={SECRETS['email']}%40harbour.example",
        f"/java;jsessionid={SECRETS['java session']}",
        f"/php?PHPSESSID={SECRETS['php session']}",
        "/moved",
        "/withdrawn",
    )
    in_text = "".join(
        f'<p>The harbour office also keeps <a href="{link}">this page</a>.</p>' for link in links
    )
    site = web.site(
        {
            "/robots.txt": reply(200, "User-agent: *\nAllow: /\n", {"Content-Type": "text/plain", **COOKIE}),
            "/": page(body=in_text, headers=COOKIE),
            "/moved": reply(302, "", {"Location": "/landed", **COOKIE}),
            "/withdrawn": lambda hit: page(
                title="Kittiwakes", body=f"<p>Kittiwakes {hit.headers['user-agent']}"
            ),
            "*": lambda hit: page(title=f"Page {len(hit.path)}", body=f"<p>{hit.headers['user-agent']}</p>"),
        }
    )
    model, out = StandIn({"title": said("Lifeboat news")}), tmp_path / "out"
    out.mkdir()
    written = {}

    def run(*words):
        done = cli(*words)
        written[words] = (done.stdout + done.stderr).encode()

    policy = policy_file(tmp_path / "policy.json", identities=IDENTITIES)
    run("run", site.url(), "--depth", 1, "--as", "main,other", "--policy", policy, "--schema", "document")
    run("export", out / "markdown", "--format", "markdown", "--format", "csv")
    run("replay", "--schema", "article", "--model", "/home/skipper-home/q.gguf", "--model-url", model.url)
    model.close()
    assert {call.body["model"] for call in model.calls} == {"/home/skipper-home/q.gguf"}
    assert not [path for path in site.pages if path.startswith(("/keyed", "/unsubscribe"))]
    assert {"/java", "/php", "/landed"} <= {path.split(";")[0].split("?")[0] for path in site.pages}

    every = [record.id for record in collection.records()]
    for file in filter(Path.is_file, (out / "markdown").rglob("*")):  # it was written before the withdrawal
        written[file] = file.read_bytes().replace(b"Kittiwakes", b"").replace(b"kittiwakes", b"")
    run("withdraw", site.url("/withdrawn"), "--reason", "the owner asked")
    assert len(list(collection.records())) == len(every) - 2
    written = through_every_face(collection, cli, site, out, every) | written

    job = collection.job().id
    assert b"Lifeboat news" in written[f"/api/jobs/{job}/records"]
    leaks = [
        (kind, place)
        for kind, text in SECRETS.items()
        for place in written
        if text.encode() in written[place]
    ]
    # The log has to equal the server's own, so it alone keeps the session ids that were sent.
    in_log = [(kind, place) for kind, place in leaks if kind.endswith(" session") and is_the_log(place)]
    assert in_log and leaks == in_log


def is_the_log(place):
    """`place` is a command's words, a route, or a file."""
    return place[0] == "log" if isinstance(place, tuple) else place in ("/log", "/api/log")


def test_a_withdrawn_name_is_in_no_face_and_a_commenter_s_in_nothing_that_is_released(
    web, collection, cli, tmp_path
):
    def thread(hit):
        shown = "Núñez, Inés" if "/2" in hit.headers["user-agent"] else "INÉS NÚÑEZ"
        comments = "".join(
            f'<li class="comment"><a class="comment-author" href="{link}">{name}</a><p>Hi Inés.</p>'
            for name, link in (
                ("In&eacute;s N&uacute;&ntilde;ez", "/members/ines-nunez"),
                ("Tobiah Quennell", "/1"),
            )
        )
        body = f'<p>{shown} and Tobiah Quennell <a href="/on?by=In%C3%A9s+N%C3%BA%C3%B1ez">wrote in</a>.</p>'
        return page("/moved", title=f"Letters {len(hit.path)}", body=f"{body}<ol>{comments}</ol>")

    site = web.site({"/moved": reply(302, "", {"Location": "/a-talk-with-ines-nunez"}), "*": thread})
    policy, out = policy_file(tmp_path / "policy.json", identities=IDENTITIES), tmp_path / "out"
    out.mkdir()
    cli("run", site.url(), "--depth", 1, "--as", "main,other", "--policy", policy, "--schema", "document")
    model = StandIn({"title": said("Inés Núñez", "INÉS NÚÑEZ")})
    cli("replay", "--schema", "article", "--model", "local", "--model-url", model.url)
    model.close()
    cli("replay", "--schema", "document", "--model", "embedded")
    every, logged = [record.id for record in collection.records()], Queries(collection).events_logged()
    done = cli("withdraw", "--person", "Inés Núñez", "--reason", "Ines Nunez wrote to us")
    cli("audit", "--bundle", out / "bodies.wacz", "--bodies")
    written = through_every_face(collection, cli, site, out, every)
    written["withdraw"] = done.stdout.encode()

    async def through_mcp():
        session = Queries(collection).session(policy)
        try:
            with pytest.raises(CollectorError, match="private-detail"):
                await session.fetch(site.url("/members/ines-nunez"))
            return await session.fetch(site.url()) + await session.extract(site.url(), read_schemas()[0])
        finally:
            await session.close()

    written["mcp"] = asyncio.run(through_mcp()).encode()
    with collection.workspace.read() as ledger:
        written["ledger"] = msgspec.json.encode(list(ledger.stream(Event))[logged:])

    assert all(b"Withdrawn-Person" in written[place] for place in ("mcp", ("log",), ("records", "--json")))
    her = re.compile(
        rb"(?i)\bin(?:e|\xc3.|%C3%A9|&eacute;|\\u00e9)s\b|n(?:u|\xc3.|%C3%BA|&uacute;)\S{1,9}ez\b"
    )
    assert {place: found[0] for place, data in written.items() if (found := her.search(data))} == {}
    released = [
        place
        for place in written
        if re.search(r"out/(?:dataset|sheet)|/api/.*records\.(?:csv|jsonl)", str(place))
    ]
    assert b"person-" in written[out / "sheet.csv"] and len(released) > 8
    assert [place for place in released if b"Quennell" in written[place]] == []
    assert (
        collection.audit(out / "bodies.wacz").verdict
        == collection.audit(out / "all.wacz").verdict
        != "breach"
    )
