"""Exports and erasures of jobs with several identities, an agent or a browser."""

import asyncio
import gzip
from contextlib import closing

import pytest

from collector.audit.run import audit_workspace
from collector.options.audit import AuditOptions
from collector.workspace.captures import page_captures, screenshot
from tests.support.agents import greedy, send_agent, steer
from tests.support.chromium import chromium  # noqa: F401
from tests.support.crawls import crawl
from tests.support.datasets import Output, altered, prose
from tests.support.models import StandIn, said
from tests.support.visits import browse, page_of_type, retitle, scripted
from tests.support.web import page


def exported(collection, folder, **options):
    return Output(folder, collection.export(folder, parquet=False, **options))


def archived(collection):
    return b"".join(gzip.decompress(path.read_bytes()) for path in (collection.path / "warc").glob("*.gz"))


def test_identities_share_a_row_unless_they_were_sent_different_pages(collection, web, tmp_path):
    def answer(hit):
        is_second, text = "SecondBot" in hit.headers["user-agent"], prose(hit.url, 200)
        texts = {"/tweaked": altered(text, 1), "/other": prose("other", 200)} if is_second else {}
        reserves = hit.url.endswith("/reserved") and not is_second
        body = f"<p>{texts.get(hit.url.removeprefix(site.origin), text)}</p>"
        return page(body=body, headers={"tdm-reservation": "1"} if reserves else None)

    site = web.site({"*": answer})
    declare = {"first": {"token": "FirstBot"}, "second": {"token": "SecondBot"}}
    seeds = [site.url(path) for path in ("/same", "/tweaked", "/other", "/reserved")]
    crawl(collection, seeds, declare=declare, identities=list(declare), extract=True)
    out = exported(collection, tmp_path / "out")
    assert sorted((row["url"].removeprefix(site.origin), row["identity"]) for row in out.rows) == [
        ("/other", "first"),
        ("/other", "second"),
        ("/same", "first"),
        ("/tweaked", "first"),
    ]
    assert sum(any(row["url"] == seeds[2] for row in rows) for rows in out.splits.values()) == 1
    assert out.manifest["gates"]["duplicates"]["reasons"] == {"exact": 1, "near-other-identity": 1}
    assert "--keep-near-duplicates" in out.datasheet


def test_the_datasheet_says_that_an_agent_chose_the_pages_and_stopped_short(collection, web, tmp_path):
    site = web.site({"*": lambda hit: page(f"{hit.url}x", title="Quay", body=f"<p>{prose(hit.url)}</p>")})
    with closing(StandIn()) as model:
        steer(model, greedy, {"title": said("Quay")})
        send_agent(collection, model, site.url("/a"), goal="Find news for ada@example.org", steps=1)
    out = exported(collection, tmp_path / "out")
    assert (len(out.rows), out.reasons) == (1, {site.url("/ax"): "exact"})
    assert "chose which links to follow" in out.datasheet
    assert r"Its goal: Find news for \[EMAIL\]" in out.datasheet
    assert not out.report.complete
    assert "stopped short of its goal (steps)" in out.report.notes[0]


@pytest.mark.usefixtures("chromium")
def test_a_rendered_page_is_exported_by_route_and_erased_with_all_that_it_loaded(collection, web, tmp_path):
    def app(name):
        return scripted(f"fetch('{api.url(name)}').then(r => r.text()).then(t => {{{retitle('t')}}})")

    words = {"/gone": "Zanzibarquux", "/kept": "Keptharbour"}
    api = web.site({path: page_of_type(word, "text/plain") for path, word in words.items()}, name="api")
    site = web.site({path: app(path) for path in words})
    job = browse(collection, [site.url("/gone"), site.url("/kept#/inbox")], extract=True).job
    before = exported(collection, tmp_path / "before", keep_near_duplicates=True)
    assert {row["url"]: row["data"]["title"] for row in before.rows} == {
        site.url("/gone"): "Zanzibarquux",
        site.url("/kept#/inbox"): "Keptharbour",
    }
    assert [each["wanted"] for each in before.manifest["coverage"]["sites"].values()] == [2]

    done = collection.withdraw(site.url("/gone"), reason="The author asked.", erase=True)
    assert (done.held.captures, len(done.exports)) == (2, 1)
    assert b"Zanzibarquux" not in archived(collection)
    assert b"Keptharbour" in archived(collection)
    workspace = collection.workspace
    with workspace.read() as ledger:
        shots = {
            each.url: bool(screenshot(workspace, ledger, each)) for each in page_captures(workspace, job)
        }
    assert shots == {site.url("/gone"): False, site.url("/kept"): True}
    assert list(exported(collection, tmp_path / "after").split_of) == [site.url("/kept#/inbox")]
    assert asyncio.run(audit_workspace(collection.path, AuditOptions(), lambda _: None)).findings == []
