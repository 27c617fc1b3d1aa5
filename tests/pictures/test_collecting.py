"""Pictures from lists and from pages become records, unless they are opted out or unusable."""

import hashlib
import json
import socket
import sqlite3
import struct
import threading
import zlib
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import PngImagePlugin

from collector.crawl import gate, responses
from collector.errors import ConfigError, StorageError
from collector.extract import pictures
from collector.jobs import local
from collector.page.pictures import shown
from collector.page.pictures.files import stated_rights
from collector.values import Seed
from tests.support.audits import audit, failing
from tests.support.crawls import crawl, endings
from tests.support.pictures import (
    by_name,
    collect,
    data_mining,
    folder_rows,
    list_of,
    saved,
    scene,
    served,
    with_c2pa,
    xmp,
)
from tests.support.policies import policy
from tests.support.web import page, redirect, reply, text

NO_IMAGE_AI = '<meta name="robots" content="noimageai">'


@pytest.mark.parametrize("kind", ["csv", "tsv", "jsonl", "parquet"])
def test_a_list_gives_its_captions_and_columns(collection, web, tmp_path, kind):
    site = web.site({"/1": redirect("/one"), "/one": served(1), "/2": served(saved(2, "PNG"))})
    rows = [
        {
            "TEXT": "#dawn over the bay",
            "URL": site.url("/1"),
            "page_url": "https://example.org/",
            "width": "9",
        },
        {"TEXT": "Ana’s boat", "URL": site.url("/2"), "page_url": "", "width": "8"},
    ]
    file, separator = tmp_path / f"list.{kind}", "\t" if kind == "tsv" else ";"
    if kind == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), file)
    else:
        table = [separator.join(cells) for cells in (rows[0], *(row.values() for row in rows))]
        file.write_text("\n".join(map(json.dumps, rows) if kind == "jsonl" else table))
    assert collect(collection, file).complete
    same = {"width": 240, "height": 180, "page": None}
    assert by_name(collection) == {
        "one": same
        | {
            "caption": "#dawn over the bay",
            "format": "jpeg",
            "page_url": "https://example.org/",
            "listed_width": "9",
        },
        "2": same | {"caption": "Ana’s boat", "format": "png", "page_url": None, "listed_width": "8"},
    }


def test_a_list_that_cannot_be_read_names_its_line(collection, tmp_path):
    (file := tmp_path / "list.jsonl").write_text('{"url": "https://example.org/a.jpg"}\n{"url": ')
    with pytest.raises(ConfigError, match=r"list\.jsonl.*2"):
        collect(collection, file)


def test_captions_outlast_a_replay_and_a_refresh(collection, web, tmp_path):
    crawl(collection, list_of(tmp_path, web.site({"/a": served(1)})))
    collection.replay(schema="image")
    assert by_name(collection)["a"]["caption"] == "The a"
    assert collection.refresh().complete
    assert by_name(collection)["a"]["caption"] == "The a"


def test_a_page_gives_the_pictures_of_its_content_at_their_best(collection, web):
    other = web.site({"/robots.txt": text("User-agent: *\nDisallow: /private"), "*": served(9)})
    body = f"""<body class="has-sidebar"><header><img src="/top.png"></header>
        <div class="menu"><img src="/m.jpg"></div>
        <main><h1>Boats</h1><a href="/"><img src="/home.png"></a><img src="/logo.png">
        <img src="/i.png" width=16>
        <figure><img src="/s.jpg" srcset="/l.jpg 900w, /s.jpg 300w" alt="Not this">
        <figcaption>The <b>slipway</b>
        </figcaption></figure><a href="/full.jpg"><img src="/thumb.jpg" alt="A launch"></a>
        <img src="/tiny.png">
        <img src="data:," data-src="{other.url("/far.jpg")}" alt="far.jpg">
        <img src="{other.url("/private.jpg")}">
        </main><aside><img src="/side.jpg"></aside>"""
    site = web.site({"/boats": reply(200, body), "/tiny.png": served(scene(1, (16, 16))), "*": served(1)})
    report = collect(collection, site.url("/boats"))
    assert (sorted(site.pages), other.pages) == (["/boats", "/full.jpg", "/l.jpg", "/tiny.png"], ["/far.jpg"])
    found = by_name(collection)
    assert {name: data["caption"] for name, data in found.items()} == {
        "l.jpg": "The slipway",
        "full.jpg": "A launch",
        "far.jpg": None,
    }
    assert {data["page"] for data in found.values()} == {site.url("/boats")}
    record = next(
        each for each in collection.records() if each.url.endswith("l.jpg") and "slip" in str(each.data)
    )
    assert record.evidence["caption"].method == "figcaption"
    assert [step.url for step in collection.trace(record.id).route] == [site.url("/boats"), record.url]
    assert report.complete and report.links.hosts[other.host] == {"collected": 1, "opted out": 1}
    assert not failing(audit(collection.workspace))


def test_a_caption_may_be_named_by_its_class_and_is_never_a_file_name(collection, web):
    body = """<div><table><tr><td><img src=/a.jpg alt="Scaled image a.jpg"></table></div>
        <p class=caption>Pear blossom</p>
        <div class=wp-caption><img src=/b.jpg alt="Not this"><p class=wp-caption-text>The press</p></div>
        <div><img src=/c.jpg alt="Thumbnail old gate.jpg"><p>Yields were low.</p></div>
        <p class=caption>Table 1</p>"""
    collect(collection, web.site({"/trees": page(body=body), "*": served(1)}).url("/trees"))
    captions = {name: data["caption"] for name, data in by_name(collection).items()}
    assert captions == {"a.jpg": "Pear blossom", "b.jpg": "The press", "c.jpg": None}


def test_a_caption_is_about_its_own_picture_and_not_about_the_file(collection, web):
    body = """<figure><img src=/a.jpg><figure><img src=/b.jpg><figcaption>Of b</figcaption></figure>
        <figcaption>Of both <img src=/flag.png width=16></figcaption></figure>
        <figure><img src=/c.jpg><figcaption>Of c</figcaption>
        <img src=/d.jpg><figcaption>Of d</figcaption></figure>
        <figure><figcaption>Of e</figcaption><img src=/e.jpg>
        <figcaption>Of f</figcaption><img src=/f.jpg></figure>
        <p><a href=/g.jpg><img src=/arrow.png width=16 alt=Download></a>
        <p><img src=/IMG_1234-300x200.jpg alt=IMG_1234 title="Click to enlarge">
        <p><img src=/paris-2019.jpg alt="Paris 2019"></p>
        <div><img src=/h.jpg></div><div class=caption><p>A heron</p><ul><li>h.jpg<li>1/250 s</ul></div>"""
    collect(collection, web.site({"/trees": page(body=body), "*": served(1)}).url("/trees"))
    assert {name: data["caption"] for name, data in by_name(collection).items()} == {
        **{f"{name}.jpg": f"Of {name}" for name in "bcdef"},
        "a.jpg": "Of both",
        "h.jpg": "A heron",
        "paris-2019.jpg": "Paris 2019",
        "g.jpg": None,
        "IMG_1234-300x200.jpg": None,
    }


def test_links_that_redirect_to_one_place_count_each_and_a_placeholder_is_dead(collection, web, tmp_path):
    store = web.site({"/": page(), "/hop": redirect("/removed.png"), "/500": reply(500), "*": served(1)})
    leads = {"/cat.jpg": "/removed.png", "/dog.jpg": "/removed.png", "/hen.jpg": "/hop"}
    leads |= {f"/boat-{size}.jpg": "/boat.jpg" for size in "sml"}
    leads |= {"/1.jpg": "/", "/2.jpg": "/", "/3.jpg": "/500", "/4.jpg": "/500"}
    site = web.site({path: redirect(store.url(to)) for path, to in leads.items()})
    report = collect(collection, list_of(tmp_path, site), limits={"retries": 0})
    assert report.links.hosts == {site.host: {"collected": 3, "dead": 5, "unusable": 2}}
    assert report.complete and set(by_name(collection)) == {"boat.jpg"}
    assert not failing(audit(collection.workspace))


def test_the_audit_finds_a_picture_that_its_page_does_not_show(collection, web, monkeypatch):
    other = web.site({"*": served(1)})
    with monkeypatch.context() as faulty:
        faulty.setattr(shown, "_sizes", lambda image: [other.url("/a.jpg")])
        collect(collection, web.site({"/": page(body='<img src="/a.jpg">')}).url())
    assert failing(audit(collection.workspace)) == {"scope"}


def opted_out_pictures():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", data_mining("PROHIBITED-AIMLTRAINING").decode(), zip=True)
    attribute = xmp(
        attributes='p:DataMining="http://ns.useplus.org/ldf/vocab/DMI-PROHIBITED-GENAIMLTRAINING"'
    )
    return {
        "/noai": served(1, {"X-Robots-Tag": "noai"}),
        "/noimageai": served(2, {"X-Robots-Tag": "noimageai"}),
        "/png": served(saved(3, "PNG", pnginfo=notes)),
        "/webp": served(saved(4, "WEBP", xmp=attribute)),
        "/c2pa": served(with_c2pa(saved(5), ai_inference="allowed", ai_generative_training="constrained")),
        "/free": served(with_c2pa(saved(6, xmp=data_mining("ALLOWED")), ai_training="allowed")),
    }


@pytest.mark.parametrize("purpose", ["ai-train", "research"])
def test_a_pictures_own_opt_outs_bind_by_purpose(collection, web, tmp_path, purpose):
    report = collect(collection, list_of(tmp_path, web.site(opted_out_pictures())), purpose=purpose)
    assert report.links.total == (
        {"collected": 1, "opted out": 5} if purpose == "ai-train" else {"collected": 6}
    )
    assert "free" in by_name(collection) and not failing(audit(collection.workspace))


def test_the_audit_reads_a_pictures_opt_outs_for_itself(collection, web, tmp_path, monkeypatch):
    with monkeypatch.context() as blind:
        blind.setattr("collector.page.pictures.files.stated_rights", lambda data: ())
        collect(collection, list_of(tmp_path, web.site(opted_out_pictures())), purpose="ai-train")
    assert len([each for each in audit(collection.workspace).findings if "record was made" in each.text]) == 3


def test_c2pa_in_json_and_under_its_older_name():
    entries = b'jumb{"c2pa.data_mining": {"use": "notAllowed"}, "c2pa.ai_training": {"use": "allowed"}}'
    assert stated_rights(saved(1, "WEBP") + entries) == (("c2pa", "no-data-mining"),)


def gallery(web):
    routes = {
        "/open": page("/closed", body='<img src="/both.jpg"><img src="/free.jpg">'),
        "/closed": page(head=NO_IMAGE_AI, body='<img src="/both.jpg"><img src="/own.jpg">'),
    }
    return web.site(routes | {f"/{name}.jpg": served(name.encode()[1]) for name in ("both", "free", "own")})


def test_any_page_that_shows_a_picture_can_opt_it_out(collection, web, tmp_path):
    site = gallery(web)
    collect(collection, site.url("/open"), depth=1, purpose="ai-train")
    assert set(by_name(collection)) == {"free.jpg"}
    assert endings(collection, site)["/own.jpg"] == ("denied", "signal")
    collect(collection, site.url("/own.jpg"), purpose="ai-train")
    assert not by_name(collection)
    collection.run(site.url("/closed"), policy=policy(purpose="ai-train"))
    assert len(list(collection.records())) == 1  # its text is free
    site.routes["/closed"] = page(body='<img src="/own.jpg">')
    collect(collection, site.url("/closed"), purpose="ai-train")
    assert set(by_name(collection)) == {"own.jpg"}
    assert not failing(audit(collection.workspace))


def test_a_pages_opt_out_binds_the_pictures_of_an_archive(collection, web, tmp_path):
    site = gallery(web)
    crawl(collection, [site.url(path) for path in reversed(site.routes)])
    with type(collection)(tmp_path / "other") as other:
        other.replay(
            list((collection.path / "warc").glob("*.gz")), schema="image", policy=policy(purpose="ai-train")
        )
        assert set(by_name(other)) == {"free.jpg"}
        assert not failing(audit(other.workspace))


def test_the_audit_finds_a_pages_opt_out_that_was_ignored(collection, web, monkeypatch):
    with monkeypatch.context() as blind:
        for module in (responses, pictures):
            blind.setattr(module, "passed_to_pictures", lambda signals: ())
        collect(collection, gallery(web).url("/closed"), purpose="ai-train")
    texts = [each.text for each in audit(collection.workspace).findings]
    assert any("asked for" in each for each in texts) and any("record was made" in each for each in texts)


def moved(to, tag):
    return reply(302, "", {"Location": to, "X-Robots-Tag": tag})


def redirecting(web):
    store = web.site({"/hop": redirect("/far"), "*": lambda hit: served(len(hit.path))})
    closed = web.site({"/robots.txt": text("User-agent: *\nContent-Signal: ai-train=no\nAllow: /")})
    closed.routes["/4"] = redirect(store.url("/stored"))
    routes = {
        "/1": moved(store.url("/a"), "noai"),
        "/2": moved(store.url("/hop"), "noimageai"),
        "/3": moved(store.url("/free"), "nofollow"),
    }
    return web.site(routes), closed, store


def test_a_redirects_opt_out_binds_the_picture_that_it_leads_to(collection, web, tmp_path):
    site, closed, store = redirecting(web)
    report = collect(collection, list_of(tmp_path, site), purpose="ai-train")
    assert report.links.total == {"collected": 1, "opted out": 2} and store.pages == ["/free"]
    collect(collection, store.url("/a"), purpose="ai-train")
    assert not by_name(collection)
    collect(collection, list_of(tmp_path, site, closed))
    assert set(by_name(collection)) == {"a", "far", "free", "stored"}
    assert set(folder_rows(collection, tmp_path / "out", policy=policy(purpose="ai-train"))) == {"free"}
    site.routes["/1"] = redirect(store.url("/a"))
    collect(collection, list_of(tmp_path, site), purpose="ai-train")
    assert set(by_name(collection)) == {"a", "free"} and not failing(audit(collection.workspace))


def test_a_redirects_opt_out_binds_a_picture_that_was_not_known_for_one(collection, web, tmp_path):
    site, _, _ = redirecting(web)
    collect(collection, [site.url(path) for path in site.routes], purpose="ai-train")
    assert set(by_name(collection)) == {"free"} and not failing(audit(collection.workspace))
    collect(collection, site.url("/1"))
    with type(collection)(tmp_path / "other") as other:
        archives = list((collection.path / "warc").glob("*.gz"))
        other.replay(archives, schema="image", policy=policy(purpose="ai-train"))
        assert set(by_name(other)) == {"free"} and not failing(audit(other.workspace))


@pytest.mark.parametrize(("purpose", "kept"), [("ai-train", {"c", "d"}), ("search", {"b", "c", "d"})])
def test_a_page_is_bound_by_a_redirect_but_not_by_its_words_to_search_engines(collection, web, purpose, kept):
    routes = {"/2": moved("/b", "noai"), "/3": moved("/c", "noindex"), "/4": moved("/d", "noimageai")}
    site = web.site(routes | {"*": page()})
    collection.run([site.url(path) for path in routes], policy=policy(purpose=purpose))
    assert set(by_name(collection)) == kept and not failing(audit(collection.workspace))


def test_a_redirect_cannot_opt_another_hosts_page_out(collection, web, tmp_path):
    other = web.site({"/story": page()})
    site, training = web.site({"/out": moved(other.url("/story"), "noai")}), policy(purpose="ai-train")
    collection.run(site.url("/out"), policy=training)
    assert not other.pages
    collection.run(other.url("/story"), policy=training)
    assert set(by_name(collection)) == {"story"} and not failing(audit(collection.workspace))


def test_a_pages_opt_out_outlasts_another_request_for_its_pictures_redirect(collection, web, tmp_path):
    store = web.site({"/far.jpg": served(1)})
    pictures = web.site({"/near.jpg": redirect(store.url("/far.jpg"))})
    site = web.site({"/": page(head=NO_IMAGE_AI, body=f'<img src="{pictures.url("/near.jpg")}">')})
    collect(collection, site.url())
    collect(collection, list_of(tmp_path, pictures))
    collect(collection, list_of(tmp_path, store), purpose="ai-train")
    assert not by_name(collection) and not failing(audit(collection.workspace))


def test_the_audit_finds_a_redirects_opt_out_that_was_ignored(collection, web, tmp_path, monkeypatch):
    with monkeypatch.context() as blind:
        blind.setattr(responses, "passed_by_redirect", lambda signals, to_picture: ())
        collect(collection, list_of(tmp_path, redirecting(web)[0]), purpose="ai-train")
    texts = [each.text for each in audit(collection.workspace).findings]
    assert [sum(deed in each for each in texts) for deed in ("asked for", "record was made")] == [3, 2]


def test_bad_files_and_dead_links_are_findings(collection, web, tmp_path):
    png = saved(1, "PNG")
    header = b"IHDR" + struct.pack(">II", 11_000, 11_000) + png[24:29]
    site = web.site(
        {
            "/good": served(1),
            "/cut": served(saved(2)[:-900]),
            "/cut-png": served(png[:-900]),
            "/huge": served(png[:12] + header + zlib.crc32(header).to_bytes(4) + png[33:]),
            "/error": page(body='<img src="/sorry.jpg">'),
            "/gone": reply(404),
            "/broken": reply(500),
            "/walled": reply(403),
        }
    )
    changed = web.site({"/changed": served(3)})
    with closing(socket.socket()) as unheard:
        unheard.bind(("127.0.0.1", 0))
        rows = [f"{site.url(path)},,A" for path in site.routes]
        rows += [
            f"{changed.url('/changed')},{hashlib.sha256().hexdigest()},A",
            f"http://dead.localhost:{unheard.getsockname()[1]}/a,,A",
        ]
        (file := tmp_path / "list.csv").write_text("\n".join(["url,sha256,caption", *rows]))
        report = collect(collection, file, limits={"retries": 0})
    assert report.complete and set(by_name(collection)) == {"good"} and "/sorry.jpg" not in site.paths
    assert {each.reason: each.pages for each in report.extraction.without} == {
        "cut-picture": 2,
        "too-many-pixels": 1,
        "not-a-picture": 1,
    }
    assert report.links.hosts == {
        site.host: {"collected": 1, "dead": 2, "refused": 1, "unusable": 4},
        changed.host: {"changed": 1},
        "dead.localhost": {"dead": 1},
    }
    assert not failing(audit(collection.workspace))


def test_a_job_is_incomplete_without_any_picture_or_past_its_budget(collection, web, tmp_path):
    assert not collect(collection, list_of(tmp_path, web.site({"/a": reply(404)}))).complete
    two = list_of(tmp_path, web.site({"/a": served(1), "/b": served(2)}))
    report = collect(collection, two, limits={"pages": 1})
    assert not report.complete and report.links.total == {"collected": 1, "unfinished": 1}


def test_pages_that_show_no_picture_leave_the_job_incomplete(collection, web):
    site = web.site({"/": page(body='<script>show("a.jpg")</script>')})
    assert [gap.what for gap in collect(collection, site.url()).shortfalls] == ["its pages showed no picture"]
    assert collect(collection, gallery(web).url("/closed"), purpose="ai-train").complete


def test_the_pictures_of_a_withdrawn_page_do_not_come_back(collection, web):
    site = gallery(web)
    collect(collection, [site.url("/closed"), site.url("/free.jpg")])
    collection.withdraw(site.url("/closed"), reason="Asked")
    collection.replay(schema="image")
    assert set(by_name(collection)) == {"free.jpg"}
    collect(collection, [site.url("/own.jpg"), site.url("/free.jpg")])
    assert set(by_name(collection)) == {"free.jpg"}
    assert not failing(audit(collection.workspace))


def test_a_page_that_is_withdrawn_before_extraction_takes_its_pictures_along(collection, web, monkeypatch):
    def stop(_):
        raise StorageError("the disk is full")

    site = gallery(web)
    with monkeypatch.context() as broken, pytest.raises(StorageError):
        broken.setattr("collector.extract.pictures.PictureReader.read_pages", stop)
        collect(collection, [site.url("/closed"), site.url("/free.jpg")])
    collection.withdraw(site.url("/closed"), reason="Asked")
    collection.resume()
    assert set(by_name(collection)) == {"free.jpg"}
    assert not failing(audit(collection.workspace))


def test_silent_hosts_do_not_hold_up_the_others(collection, web, tmp_path, monkeypatch):
    """No host answers until all have been asked, although there is room for only one visit."""
    monkeypatch.setattr(local, "MOST_VISITS", 1)
    monkeypatch.setattr(gate, "SILENT_SECONDS", 0.01)
    all_asked = threading.Barrier(3, timeout=15)

    def robots(hit):
        all_asked.wait()
        return reply(404)

    sites = [web.site({"/robots.txt": robots, "/a": served(number)}) for number in range(3)]
    assert collect(collection, list_of(tmp_path, *sites), limits={"retries": 0}).links.total == {
        "collected": 3
    }


def test_silent_name_servers_do_not_hold_up_the_others(collection, web, tmp_path, monkeypatch):
    """No name resolves until all have been asked for."""
    monkeypatch.setattr(local, "MOST_VISITS", 20)
    monkeypatch.setattr(gate, "SILENT_SECONDS", 0.01)
    all_asked = threading.Barrier(70, timeout=15)

    def look_up(*_, **__):
        all_asked.wait()
        raise socket.gaierror(socket.EAI_NONAME, "unknown")

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    seeds = [f"http://host{number}.test/a.jpg" for number in range(all_asked.parties)]
    assert collect(collection, seeds).links.total == {"dead": 70}


def test_withdrawing_a_picture_or_its_page_erases_it_with_its_caption(collection, web, tmp_path):
    site = gallery(web)
    collect(collection, site.url("/open"))
    collection.withdraw(site.url("/open"), reason="Asked", erase=True)
    assert not by_name(collection)
    listed = web.site({"/secret": served(1), "/b": served(2)})
    collect(collection, list_of(tmp_path, listed))
    collection.withdraw(listed.url("/secret"), reason="Asked", erase=True)
    assert set(by_name(collection)) == {"b"} and not failing(audit(collection.workspace))
    with closing(sqlite3.connect(collection.path / "ledger.sqlite")) as database:
        stored = b"".join(target for (target,) in database.execute("SELECT target FROM frontier"))
    assert b"The b" in stored and b"The secret" not in stored


def test_a_bundle_of_pictures_passes_its_audit(collection, web, tmp_path):
    collect(collection, gallery(web).url("/open"), depth=1, purpose="ai-train")
    for bodies in (False, True):
        collection.audit(bundle=(file := tmp_path / f"{bodies}.wacz"), bodies=bodies)
        assert not [each for each in audit(file).findings if each.is_breach]


def test_a_withdrawn_person_leaves_the_captions(collection, web, tmp_path):
    site = web.site({"/a": served(1), "/b": served(2)})
    (tmp_path / "list.csv").write_text(
        f"url,caption\n{site.url('/a')},Ingrid Halvorsen sails\n{site.url('/b')},A boat"
    )
    collect(collection, tmp_path / "list.csv")
    collection.withdraw(person="Ingrid Halvorsen", erase=True)
    assert "Halvorsen" not in str(by_name(collection)) and "b" in by_name(collection)
    assert b"Halvorsen" not in (collection.path / "ledger.sqlite").read_bytes()


def test_a_dead_link_that_is_given_as_a_seed_is_a_finding_too(collection, web):
    site = web.site({"/a.jpg": served(1)})
    report = collect(collection, [Seed(site.url("/a.jpg")), Seed(site.url("/gone.jpg"))])
    assert report.complete and report.links.total == {"collected": 1, "dead": 1}
