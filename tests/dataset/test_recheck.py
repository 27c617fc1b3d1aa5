import json

from collector.dataset.export import export
from collector.dataset.withdraw import withdraw
from collector.options.release import ExportOptions
from tests.support.crawls import crawl
from tests.support.datasets import Output, prose
from tests.support.web import page, reply, text

CC_BY = '<link rel="license" href="https://creativecommons.org/licenses/by/4.0/">'


def story(hit):
    return page(head=CC_BY, body=f"<p>{prose(hit.url, 200)}</p>")


def test_a_recheck_applies_what_the_sites_say_now(collection, web, tmp_path):
    names = ("same", "closing", "reserving", "down", "gone", "banning")
    same, closing, reserving, down, gone, banning = sites = [web.site({"*": story}, name=n) for n in names]
    banning.routes |= {"/robots.txt": text("User-agent: *\nDisallow: /a"), "/b": reply(402)}
    crawl(
        collection,
        [site.url(path) for site in sites for path in ("/a", "/b")],
        extract=True,
        limits={"retries": 0},
    )
    closing.routes["/robots.txt"] = text("User-agent: *\nDisallow: /a")
    reserving.routes["/robots.txt"] = text("User-agent: *\nDisallow: /a")
    reserving.routes["/.well-known/tdmrep.json"] = text(json.dumps([{"location": "/", "tdm-reservation": 1}]))
    down.routes["/robots.txt"] = reply(500)
    withdraw(collection.workspace, gone.host, "The owner asked.")
    asked_before = {site: len(site.hits) for site in sites}

    def run(name, **how):
        return Output(
            tmp_path / name,
            export(collection.workspace, tmp_path / name, ExportOptions(parquet=False), **how),
        )

    stale = run("stale")
    assert (len(stale.rows), {row["licence"] for row in stale.rows}) == (8, {"CC-BY-4.0"})
    assert f"| {banning.host}:{banning.port} | 2 | 0 | fee 1, robots 1 |" in stale.datasheet
    assert asked_before == {site: len(site.hits) for site in sites}

    fresh = run("fresh", recheck=collection._jobs().recheck)
    assert set(fresh.split_of) == {
        same.url("/a"),
        same.url("/b"),
        closing.url("/b"),
        down.url("/a"),
        down.url("/b"),
    }
    assert fresh.reasons[closing.url("/a")] == "robots"
    assert fresh.reasons[reserving.url("/b")] == "tdm-reservation"
    assert not fresh.report.complete
    assert down.host in fresh.report.notes[0]
    assert same.paths[asked_before[same] :] == ["/robots.txt", "/.well-known/tdmrep.json", "/a"]
    assert len(gone.hits) == asked_before[gone]
    assert run("later").split_of == fresh.split_of
