"""Replaying archives that another library wrote."""

import gzip
import io
import re
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from warcio.warcwriter import WARCWriter

from collector.collection import Collection
from collector.errors import ConfigError, UsageError
from collector.workspace.warc.outside import zstd
from tests.support.audits import audit, failing
from tests.support.crawls import crawl, warc_records
from tests.support.policies import policy
from tests.support.web import Web, html, page, redirect, reply, text

SITE = "http://quay.example"


def warc(*responses, revisits=(), compress=True):
    output = io.BytesIO()
    writer = WARCWriter(output, gzip=compress)
    records = [
        (path, writer.create_warc_record(SITE + path, "response", io.BytesIO(data)))
        for path, data in responses
    ]
    made = dict(records)
    for path, original in revisits:  # before their originals, as when archives are given in any order
        digest = (
            made[original].rec_headers["WARC-Payload-Digest"].replace("sha1", "SHA-1")
            if original in made
            else "sha1:GONE"
        )
        writer.write_record(
            writer.create_revisit_record(SITE + path, digest, SITE + original, "2020-01-01T00:00:00Z")
        )
    for _, record in records:
        writer.write_record(record)
    return output.getvalue()


def wacz(data):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as package:
        package.writestr("archive/data.warc.gz", data)
    return output.getvalue()


@pytest.fixture
def replay(collection, tmp_path):
    def replay(data, **options):
        (tmp_path / "outside.warc").write_bytes(data)
        report = collection.replay(tmp_path / "outside.warc", **options)
        return report, {
            record.url.removeprefix(SITE): record.data["title"] for record in collection.records()
        }

    return replay


ONE = ("/one", page(title="One"))


@pytest.mark.parametrize(
    "data",
    [warc(ONE), warc(ONE, compress=False), gzip.compress(warc(ONE, compress=False)), wacz(warc(ONE))],
    ids=["gzip by record", "plain", "gzip as a whole", "wacz"],
)
def test_each_container_replays_as_a_job_of_its_own(collection, replay, data):
    report, titles = replay(data)
    assert (report.complete, titles, collection.job().source, list(collection.log())) == (
        True,
        {"/one": "One"},
        "archive",
        [],
    )


def test_a_wacz_with_a_damaged_directory_is_refused(replay):
    data = bytearray(wacz(warc(ONE)))
    data[data.rindex(b"PK\x01\x02") + 6] = 255  # the version needed to unpack it
    with pytest.raises(ConfigError, match="not a whole WARC or WACZ"):
        replay(data)


def test_revisits_are_resolved_and_one_without_its_original_is_a_loss(replay):
    report, titles = replay(warc(ONE, revisits=[("/copy", "/one"), ("/orphan", "/gone")]))
    assert (report.complete, titles) == (False, {"/one": "One", "/copy": "One"})
    assert report.archives[0].others == {"failed (original-missing)": 1}


def test_what_is_no_page_yields_no_record_and_says_why(replay):
    wall, cut = page(headers={"cf-mitigated": "challenge"}), page()[:-30]
    report, titles = replay(
        warc(("/loop", redirect(SITE + "/loop")), ("/wall", wall), ("/cut", cut), ("/gone", reply(404)))
    )
    assert titles == {}
    assert set(report.archives[0].others) == {
        "redirected",
        "refused (challenge)",
        "failed (cut-short)",
        "failed (http-404)",
    }


def test_the_archives_own_rule_files_hold_wherever_they_stand(collection, replay):
    robots = text("User-agent: *\nContent-Signal: /one ai-train=no\nContent-Signal: /brief use=immediate\n")
    data = warc(ONE, ("/two", page(title="Two")), ("/brief", page(title="Brief")), ("/robots.txt", robots))
    assert replay(data, policy="ai-training")[1] == {"/two": "Two"}
    assert replay(data)[1] == {"/one": "One", "/two": "Two"}
    assert not any(b"<title>Brief" in block for _, block in warc_records(collection))


@pytest.mark.parametrize("compress", [True, False])
def test_a_cut_archive_gives_its_sound_pages_and_is_not_called_complete(collection, replay, compress):
    report, titles = replay(warc(ONE, ("/two", page(title="Two")), compress=compress)[:-150])
    assert (report.complete, titles) == (False, {"/one": "One"})
    assert "cut short" in report.archives[0].damage
    assert not collection.resume().complete


@pytest.mark.parametrize("data", [b"", b"url,title\n", b"PK\x03\x04 broken", b"\x1f\x8b broken"])
def test_what_is_no_archive_is_refused_before_a_job_is_made(collection, replay, data):
    with pytest.raises(ConfigError, match=r"outside\.warc"):
        replay(data)
    assert not collection.path.exists()


HOME, TO_HOME = ("/", page(title="Home")), ("/robots.txt", redirect("/"))
CLOSED_TO_TRAINING = text("User-agent: *\nContent-Signal: /one ai-train=no\n")


@pytest.mark.parametrize(
    "captures",
    [(TO_HOME, HOME, HOME), (HOME, TO_HOME, HOME), (TO_HOME, ("/", reply(503)), HOME)],
    ids=["page last", "page first", "rule file given up"],
)
def test_the_page_that_robots_txt_redirects_to_is_still_a_page(replay, captures):
    report, titles = replay(warc(*captures))
    assert (titles, report.archives[0].pages, report.archives[0].others) == (
        {"/": "Home"},
        1,
        {"rule file": 2},
    )


def test_a_page_is_not_lost_to_a_robots_redirect_that_was_never_followed(collection, replay):
    report, titles = replay(warc(TO_HOME, HOME, ONE))
    assert (titles, report.archives[0].pages) == ({"/": "Home", "/one": "One"}, 2)
    assert not failing(audit(collection.path))


def test_a_wacz_of_several_gives_the_pages_of_each(replay):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as package:
        package.writestr("first.wacz", wacz(warc(ONE)))
        package.writestr("second.wacz", wacz(warc(HOME)))
    assert replay(output.getvalue())[1] == {"/": "Home", "/one": "One"}


@pytest.mark.parametrize("dictionary", [None, "plain", "compressed"])
def test_zstandard_is_read_up_to_any_cut(replay, dictionary):
    samples = [warc((f"/{n}", page(title=f"Page {n}")), compress=False) for n in range(30)]
    shared = zstd.train_dict(samples, 1024) if dictionary else None
    data = b"".join(zstd.compress(each, zstd_dict=shared) for each in samples[:3])
    if shared:
        frame = zstd.compress(shared.dict_content) if dictionary == "compressed" else shared.dict_content
        data = b"\x5d\x2a\x4d\x18" + len(frame).to_bytes(4, "little") + frame + data
    report, titles = replay(data[:-10])
    assert titles == {"/0": "Page 0", "/1": "Page 1"}
    assert report.archives[0].damage == "it is cut short after 2 sound records"


@pytest.mark.parametrize("coding", ["gzip", "br", "deflate", "zstd"])
def test_a_body_that_was_stored_decoded_is_read_whole(collection, replay, coding):
    stored = reply(200, html(title="One"), {"Content-Encoding": coding, "Content-Length": 200})
    assert replay(warc(("/one", stored)))[1] == {"/one": "One"}
    assert "full rota" in str(next(iter(collection.records())).data)
    assert not failing(audit(collection.path))


def test_an_opt_out_under_an_archives_prefix_is_obeyed(replay):
    reserved = ("/", page(headers={"X-Archive-Orig-tdm-reservation": 1}))
    assert replay(warc(reserved, ONE))[1] == {"/one": "One"}


def test_a_bundle_says_which_pages_it_withholds(collection, web, tmp_path):
    site = web.site({"/": page(), "/kept-back": page(headers={"X-Robots-Tag": "noarchive"})})
    crawl(collection, [site.url("/"), site.url("/kept-back")])
    audit(collection.path, bundle=tmp_path / "default.wacz")
    audit(collection.path, bundle=tmp_path / "bodies.wacz", bodies=True)
    with pytest.raises(UsageError, match=r"withholds all of its pages.*--bodies"):
        collection.replay(tmp_path / "default.wacz")
    (summary,) = collection.replay(tmp_path / "bodies.wacz").archives
    assert (summary.pages, summary.others["withheld page"]) == (1, 1)


@pytest.mark.parametrize("failures", [0, 1])
def test_a_rule_files_redirect_is_followed_into_the_next_archive(collection, tmp_path, failures):
    earlier, later = tmp_path / "b.warc", tmp_path / "a.warc"
    earlier.write_bytes(dated(warc(("/robots.txt", redirect("/rules")), compress=False), 2025))
    rules = [("/rules", reply(503))] * failures + [("/rules", CLOSED_TO_TRAINING)]
    later.write_bytes(dated(warc(*rules, ONE, HOME, compress=False), 2026))
    collection.replay(tmp_path, policy="ai-training")
    assert [record.data["title"] for record in collection.records()] == ["Home"]


def dated(data, year):
    return re.sub(rb"WARC-Date: \d{4}", b"WARC-Date: %d" % year, data)


PATHS = ("/", "/1", "/2", "/3")
RULE_FILES = {
    "absent": reply(404),
    "present": text("User-agent: *\nDisallow: /3"),
    "sent home": redirect("/"),
    "sent to a page": redirect("/1"),
    "sent through a hop": redirect("/hop"),
    "moved": redirect("/rules.txt"),
}
PAGES = {
    "plain": lambda path: page(*PATHS, title=f"At {path}"),
    "moved": lambda path: redirect("/new"),
    "gone": lambda path: reply(404),
    "refused": lambda path: reply(403),
    "reserved": lambda path: page(title=f"At {path}", headers={"tdm-reservation": "1"}),
}


@settings(max_examples=12)
@example(robots="sent home", tdmrep="absent", kinds=["plain"] * 3)
@example(robots="sent home", tdmrep="sent home", kinds=["plain"] * 3)
@given(
    robots=st.sampled_from(list(RULE_FILES)),
    tdmrep=st.sampled_from(list(RULE_FILES)),
    kinds=st.lists(st.sampled_from(list(PAGES)), min_size=3, max_size=3),
)
def test_replaying_a_jobs_own_archive_gives_the_same_records(robots, tdmrep, kinds):
    routes = {path: PAGES[kind](path) for path, kind in zip(PATHS, ["plain", *kinds], strict=True)} | {
        "/robots.txt": RULE_FILES[robots],
        "/.well-known/tdmrep.json": RULE_FILES[tdmrep],
        "/hop": redirect("/"),
        "/rules.txt": text("User-agent: *\nDisallow: /2"),
        "/new": page(title="New"),
    }
    with (
        closing(Web()) as web,
        tempfile.TemporaryDirectory() as folder,
        Collection(Path(folder, "first")) as first,
        Collection(Path(folder, "second")) as second,
    ):
        first.run(web.site(routes).url(), depth=1, policy=policy())
        second.replay(first.path / "warc", policy=policy())
        crawled, replayed = (
            sorted((record.url, record.sha256, record.status, repr(record.data)) for record in each.records())
            for each in (first, second)
        )
    assert replayed == crawled != []
