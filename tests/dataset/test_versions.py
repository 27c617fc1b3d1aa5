import gzip
import zipfile

import pytest

from collector.dataset import rights
from collector.page.parse import Parsed
from collector.page.read import CONVERTER
from collector.values import Signal
from tests.support.crawls import crawl
from tests.support.datasets import Output, altered, entry, prose
from tests.support.policies import policy
from tests.support.web import page, redirect, reply

A = "https://a.example"


def story(name, text=None, **parts):
    return page(title=f"Story {name}", body=f"<p>{text or prose(name, 200)}</p>", **parts)


def export(collection, name="out", jobs="all", **options):
    folder = collection.path.parent / name
    return Output(folder, collection.export(folder, jobs, formats="jsonl", **options))


def test_the_newest_capture_wins_and_a_page_that_has_gone_is_dropped(collection, web):
    gone = {"/404": reply(404), "/410": reply(410), "/451": reply(451), "/moved": redirect("/same", 301)}
    site = web.site({path: story(path) for path in ("/same", "/edited", "/down", *gone)})
    seeds = [site.url(path) for path in site.routes]
    first = crawl(collection, seeds, extract=True).job
    before = export(collection, "before")
    site.routes |= {
        **gone,
        "/edited": story("/edited", altered(prose("/edited", 200), 1)),
        "/down": reply(503),
    }
    crawl(collection, seeds, extract=True, limits={"retries": 0})

    now = export(collection)
    rows = {row["url"].removeprefix(site.origin): row for row in now.rows}
    assert sorted(rows) == ["/down", "/edited", "/same"]
    assert "changed0" in rows["/edited"]["data"]["text"]
    assert now.manifest["gates"]["records"]["reasons"] == {"gone": 4, "superseded": 2}
    assert now.split_of.items() <= before.split_of.items()
    assert len(export(collection, "then", first).rows) == 7

    history = export(collection, "history", all_versions=True).rows
    assert sorted(row["url"].removeprefix(site.origin) for row in history if row["superseded"]) == sorted(
        ["/edited", *gone]
    )
    assert len(history) == 8


def test_versions_have_their_dates_and_share_a_split(stocked):
    for day, version in enumerate("aaba", 1):
        stocked.job([entry(f"{A}/", text=prose(version))], at=(day - 1) * 86400 + 1)
    rows = stocked.export(all_versions=True).rows
    dates = [
        [row[name] and row[name][9] for name in ("first_fetched", "fetched", "superseded")] for row in rows
    ]
    assert dates == [["1", "2", "3"], ["3", "3", "4"], ["4", "4", None]]
    assert stocked.export().rows == rows[-1:]


def test_a_changed_page_keeps_its_split_although_its_day_is_another(stocked):
    undated = stocked.schema({"text": {"type": "string"}})
    for day in range(10):
        stocked.job([entry(f"{A}/{day}")], undated, at=day * 86400 + 1)
    before = stocked.export(split_by="time").split_of
    stocked.job([entry(f"{A}/0", text=prose("rewritten"))], undated, at=20 * 86400)
    assert before[f"{A}/0"] == "train"
    assert stocked.export(split_by="time").split_of == before


def test_a_record_that_has_left_its_page_is_dropped(collection, web, stocked):
    schema = stocked.schema({"name": {"type": "string", "x-css": "b"}}, **{"x-each": "li"})
    site = web.site()
    for names in (("Lamp", "Rope"), ("Rope", "Buoy")):
        site.routes["/"] = page(body="".join(f"<li><b>{name}</b></li>" for name in names))
        collection.run(site.url(), policy=policy(), schema=schema)
    assert sorted(row["data"]["name"] for row in export(collection).rows) == ["Buoy", "Rope"]


def test_many_short_records_do_not_add_up_to_a_noarchive_pages_text(collection, web, stocked):
    fields = {"line": {"type": "string", "x-css": "i"}, "kind": {"type": "string", "x-css": "b"}}
    items = "".join(f"<li><i>{prose(n, 12)}</i> <b>verse</b></li>" for n in range(80))
    site = web.site({"/": page(head='<meta name="robots" content="noarchive">', body=items)})
    collection.run(site.url(), policy=policy(), schema=stocked.schema(fields, **{"x-each": "li"}))
    out = export(collection)
    assert [(row["data"], row["withheld"]) for row in out.rows] == [
        ({"line": None, "kind": "verse"}, ["line"])
    ]
    assert not any(prose(n, 12).encode() in out.everything for n in range(80))


@pytest.mark.parametrize("by_header", [False, True])
def test_addresses_that_name_one_canonical_page_give_its_row(collection, web, by_header):
    def naming(path):
        link = {"headers": {"Link": f'<{path}>; rel="canonical"'}}
        return link if by_header else {"head": f'<link rel="canonical" href="{path}">'}

    shared = prose("shared", 300)
    routes = {
        "/post?from=feed": story("post", **naming("/post")),
        "/post/short": story("post", prose("post", 150), **naming("/post")),
        "/post": story("post", **naming("/post")),
        # Much alike, and all pointed at the home page.
        **{path: story("home", f"{shared} {prose(path, 60)}", **naming("/")) for path in ("/", "/a", "/b")},
    }
    site = web.site(routes)
    crawl(collection, [site.url(path) for path in routes], extract=True)
    out = export(collection, keep_near_duplicates=True)
    assert sorted(out.split_of) == [site.url(path) for path in ("/", "/a", "/b", "/post")]
    assert set(out.reasons.values()) == {"canonical"}


def test_all_names_a_job_that_was_never_extracted(collection, web):
    site = web.site({"/a": story("a"), "/b": story("b")})
    crawl(collection, site.url("/a"), extract=True)
    job = crawl(collection, site.url("/b"), extract=False).job
    out = export(collection)
    assert f"Job {job} was never extracted" in out.datasheet and out.report.complete


def test_a_first_converters_record_is_dropped_if_its_opt_outs_cannot_be_read(collection, web, monkeypatch):
    false = reply(200, f"<p>Grüße {prose('b')}".encode(), {"Content-Type": "text/html; charset=utf-16"})
    site = web.site({"/a": story("a"), "/b": false})
    with monkeypatch.context() as then:
        then.setattr(Parsed, "_decoded", property(lambda self: ("utf-8", self.document.data.decode())))
        crawl(collection, [site.url("/a"), site.url("/b")], extract=True)
    monkeypatch.setattr(rights, "_FIRST_CONVERTER", CONVERTER)
    out = export(collection)
    assert [row["url"] for row in out.rows] == [site.url("/a")]
    assert out.manifest["gates"]["rights"]["reasons"] == {"signals-unreadable": 1}


def test_a_bundle_withholds_a_page_that_quotes_a_withdrawn_one(collection, web, tmp_path):
    quoted = prose("a", 200)[:300]
    site = web.site({"/a": story("a"), "/b": story("b", f"{prose('b')}</p><p>{quoted}"), "/c": story("c")})
    crawl(collection, [site.url(path) for path in ("/a", "/b", "/c")], extract=True)
    collection.withdraw(site.url("/a"), reason="The author asked", erase=True)
    collection.audit(bundle=tmp_path / "b.wacz", bodies=True)
    with zipfile.ZipFile(tmp_path / "b.wacz") as bundle:
        held = gzip.decompress(bundle.read("archive/captures.warc.gz")).decode()
    assert "Story c" in held and quoted not in held


def test_a_job_with_a_fast_clock_does_not_outrank_later_ones(stocked):
    for day, version in ((9, "old"), (8, "new")):
        stocked.job([entry(f"{A}/", text=prose(version))], at=day * 86400)
    assert [row["data"]["text"] for row in stocked.export().rows] == [prose("new")]


def test_a_fast_clock_does_not_hide_a_later_opt_out(stocked):
    first = stocked.job([entry(f"{A}/"), entry(f"{A}/other")], at=9 * 86400)
    stocked.job([entry(f"{A}/", [Signal("tdm-reservation", "1", "header")])], at=8 * 86400)
    out = stocked.export(jobs=(first,), policy=policy(purpose="ai-train"))
    assert list(out.split_of) == [f"{A}/other"]
