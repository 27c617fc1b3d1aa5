import gc
import gzip
import hashlib
import io
import json
import os
import re
import resource
import zipfile
from dataclasses import replace

import pytest
from warcio.archiveiterator import ArchiveIterator

from collector.audit import opening
from collector.audit.release import BundleFilter, redacted_copy
from collector.errors import ConfigError, StorageError, UsageError
from collector.ledger.events import Denial, Withdrawn
from collector.values import Role
from collector.workspace.checkpoints import public_key, sign_checkpoint
from collector.workspace.warc.records import NewRecord, unpack
from tests.support.audits import PAYWALL, audit, everything_in, failing, members, only, repack, tamper
from tests.support.history import HARBOUR
from tests.support.web import page, redirect, reply, text

SHOP = "https://chandlery.example"
ARCHIVE, EVENTS = "archive/captures.warc.gz", "ledger/events.jsonl"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "evidence.wacz"


@pytest.fixture
def two_sites(writer):
    scope = {"deny": ["chandlery.example/basket", "harbour.example/staff"]}
    about, waive = {"population": "harbour.example, chandlery.example"}, {"paywall": "chandlery agreed"}
    writer.start(HARBOUR, SHOP, scope=scope, about=about, waive=waive)
    writer.read_rules("# harbour rules").read_rules("# chandlery rules", origin=SHOP)
    hop = writer.fetch(f"{SHOP}/partner", redirect(f"{HARBOUR}/news"))
    for capture in (
        writer.fetch("/news", page(title="Open story"), parent=hop.id, asked=hop.url),
        writer.fetch(f"{SHOP}/rope", page(title="Rope at the chandlery")),
    ):
        writer.ask_model(capture)
        writer.extract(capture)
    return writer


def test_a_stranger_can_verify_the_one_file(two_sites, file, tmp_path):
    (tmp_path / "kept.txt").write_text(sign_checkpoint(two_sites.save()))
    audit(two_sites.workspace, bundle=file)
    report = audit(file, checkpoint=tmp_path / "kept.txt", key=public_key())
    assert (report.verdict, report.traffic.requests) == ("verified", 7)
    assert report.as_json()["counts"]["responses_withheld"] == 2
    assert b"# harbour rules" in everything_in(file)
    assert not any(words in everything_in(file) for words in (b"Open story", b"Lifeboat", b"prompt"))


def test_the_manifest_and_the_index_describe_the_package(two_sites, file):
    audit(two_sites.save(), bundle=file, bodies=True)
    contents = members(file)
    for listed in json.loads(contents["datapackage.json"])["resources"]:
        assert listed["hash"] == f"sha256:{hashlib.sha256(contents[listed['path']]).hexdigest()}"
    lines = contents["indexes/index.cdx"].splitlines()
    assert lines == sorted(lines)
    entry = json.loads(
        next(line for line in lines if line.startswith(b"example,harbour)/news ")).split(b" ", 2)[2]
    )
    record = next(
        ArchiveIterator(io.BytesIO(contents[ARCHIVE][int(entry["offset"]) :][: int(entry["length"])]))
    )
    assert b"Open story" in record.content_stream().read()


def test_restricted_bodies_stay_behind_even_when_bodies_are_asked_for(writer, file):
    writer.start(waive={"paywall": "we hold a subscription"}).read_rules()
    writer.fetch("/open", page(title="Open story"))
    writer.fetch("/1", page(title="SECRET", headers={"X-Robots-Tag": "noarchive"}))
    writer.fetch("/2", page(title="SECRET", head=PAYWALL))
    writer.fetch("/3", page(title="SECRET", head='<meta name="robots" content="noai">'))
    writer.fetch("/4", reply(402, "SECRET teaser"))
    writer.fetch("/opts-out-later", page(title="SECRET"))
    writer.fetch("/opts-out-later", page(headers={"tdm-reservation": 1}))
    writer.fetch("/withdrawn", page(title="SECRET"))
    writer.fetch("/ai.txt", page(title="SECRET", head=PAYWALL), role=Role.AI_TXT)
    writer.log(Withdrawn(id="w1", entry="harbour.example/withdrawn", reason="the owner asked"))
    audit(writer.save(), bundle=file, bodies=True)
    assert b"Open story" in everything_in(file) and b"SECRET" not in everything_in(file)
    assert audit(file).verdict == "self-consistent"


def test_a_site_that_opts_out_later_keeps_its_earlier_pages_out(writer, file):
    writer.start().read_rules().fetch("/1", page(title="SECRET"))
    writer.start().read_rules("User-agent: *\nContent-Signal: ai-train=no")
    audit(writer.save(), bundle=file, bodies=True)
    assert b"SECRET" not in everything_in(file)


def test_a_page_that_is_later_refused_stays_behind(writer, file):
    writer.start().read_rules().fetch("/1", page(title="SECRET"))
    writer.start().read_rules().fetch("/1", reply(402))
    audit(writer.save(), bundle=file, bodies=True)
    assert b"SECRET" not in everything_in(file)


def test_that_a_site_had_no_robots_is_not_taken_on_trust(writer, file, monkeypatch):
    gone = reply(404, "<p>Gone</p>", {"Content-Type": "text/html", "X-Robots-Tag": "noindex"})
    writer.start(waive={"tdm-reservation": "we have a licence"}).fetch("/robots.txt", gone, role=Role.ROBOTS)
    writer.fetch("/1")
    audit(writer.save(), bundle=file)
    assert audit(file).findings == []
    monkeypatch.setattr(BundleFilter, "allows", lambda _, event, record: record.type == "request")
    monkeypatch.setattr(BundleFilter, "allows_head", lambda *_: False)
    audit(writer.workspace, bundle=file)
    assert (audit(file).verdict, only(audit(file), "robots").url) == ("cannot-tell", f"{HARBOUR}/1")


def test_one_sites_bundle_names_no_other_host(two_sites, file, tmp_path):
    (tmp_path / "kept.txt").write_text(sign_checkpoint(two_sites.save()))
    audit(two_sites.workspace, bundle=file, bodies=True, site="harbour.example")
    assert b"chandlery" not in everything_in(file)
    assert b"Open story" in everything_in(file)
    report = audit(file, checkpoint=tmp_path / "kept.txt")
    assert (report.verdict, report.site, report.traffic.requests) == ("self-consistent", "harbour.example", 3)
    assert any("never verified" in remark for remark in report.remarks)
    assert "withheld or redacted" in report.headline
    assert any(line.startswith("Limits on a whole job") for line in report.limits())
    assert "as far as this site's" in next(each.title for each in report.checks if each.name == "budgets")


def test_a_breach_can_be_found_again_in_the_bundle(two_sites, file):
    two_sites.fetch("/staff/rota")
    audit(two_sites.save(), bundle=file, site="harbour.example")
    assert only(audit(file), "scope").url == f"{HARBOUR}/staff/rota"


def test_a_gap_before_another_sites_event_is_this_sites_business(two_sites):
    two_sites.log(
        Denial(job=two_sites.job, url=f"{SHOP}/x", identity="main", role=Role.PAGE, outcome="denied")
    )
    two_sites.fetch(f"{SHOP}/twine")
    tamper(two_sites.save().path, "DELETE FROM events WHERE kind = 'denial'")
    found = only(audit(two_sites.workspace, site="harbour.example"), "ledger")
    assert "events are missing" in found.text and "chandlery" not in str(found)


def test_an_empty_workspace_makes_no_bundle(writer, file):
    with pytest.raises(UsageError, match="nothing to bundle"):
        audit(writer.workspace, bundle=file)


def test_damage_cannot_be_hidden_by_bundling(two_sites, file):
    tamper(two_sites.save().path, "DELETE FROM records")
    assert audit(two_sites.workspace, bundle=file, site="harbour.example").verdict == "breach"
    assert not file.exists()


@pytest.mark.parametrize(
    ("name", "change", "checks"),
    [
        (EVENTS, lambda data: data.replace(b'\\"m\\"', b'\\"n\\"'), {"checkpoints"}),
        (EVENTS, lambda data: data[: data.rindex(b"\n", 0, -1) + 1], {"ledger", "checkpoints"}),
        (EVENTS, lambda data: data[:-9], {"ledger", "checkpoints"}),
        (ARCHIVE, lambda data: data[:-2], {"archive"}),
        (ARCHIVE, lambda data: data + data, {"archive"}),
        ("ledger/checkpoint.txt", lambda _: b"", {"checkpoints"}),
        ("policy/", lambda data: data.replace(b"research", b"search"), {"ledger"}),
    ],
)
def test_a_changed_bundle(two_sites, file, name, change, checks):
    audit(two_sites.save(), bundle=file)
    repack(file, next(each for each in members(file) if each.startswith(name)), change)
    assert failing(audit(file)) == checks


@pytest.mark.parametrize(
    ("old", "new"), [(f"{SHOP}/rope".encode(), b""), (b'"length"', b'"start":%d,"length"' % 2**70)]
)
def test_an_impossible_value_is_a_finding(two_sites, file, old, new):
    audit(two_sites.save(), bundle=file)
    repack(file, EVENTS, lambda data: data.replace(old, new))
    assert audit(file).verdict == "breach"


def test_a_flood_of_damaged_events_ends_the_reading(two_sites, file):
    audit(two_sites.save(), bundle=file)
    repack(file, EVENTS, lambda _: b'{"seq":1}\n' * 5000)
    report = audit(file)
    assert (report.verdict, report.events) == ("breach", 1000)


@pytest.mark.parametrize("words", [b"Evidence of a collection", b'{"path":"datapackage.json"'])
def test_the_manifest_and_its_digest_are_checked_too(two_sites, file, words):
    audit(two_sites.save(), bundle=file)
    contents = members(file)
    with zipfile.ZipFile(file, "w") as package:
        for name, data in contents.items():
            package.writestr(name, data.replace(words, words.upper()))
    assert failing(audit(file)) == {"archive"}


@pytest.mark.parametrize(
    ("mark", "offset", "value"),
    [(b"PK\1\2", 6, 99), (b"PK\1\2", 10, zipfile.ZIP_BZIP2), (b"PK\5\6", 19, 1)],
    ids=["version", "compression", "offset"],
)
def test_a_damaged_zip_directory_is_named(two_sites, file, mark, offset, value):
    audit(two_sites.save(), bundle=file)
    data = bytearray(file.read_bytes())
    data[data.rindex(mark) + offset] = value
    file.write_bytes(data)
    with pytest.raises(ConfigError, match="list of files is damaged"):
        audit(file)


def test_a_whole_bundle_may_not_withhold_an_event(two_sites, file):
    audit(two_sites.save(), bundle=file, site="harbour.example")
    repack(file, "ledger/contents.json", lambda data: data.replace(b'"harbour.example"', b"null"))
    assert "claims to hold them all" in audit(file).findings[0].text


def test_a_small_bundle_cannot_unpack_to_a_great_size(two_sites, file, monkeypatch):
    audit(two_sites.save(), bundle=file)
    bomb = gzip.compress(bytes(2**20)) * 4096
    repack(file, ARCHIVE, lambda _: bomb)
    repack(
        file, EVENTS, lambda data: re.sub(rb'("start":\d+,)?"length":\d+', b'"length":%d' % len(bomb), data)
    )
    monkeypatch.setattr("collector.audit.bundle.MOST_EXPANSION", 2)  # only so that the test is quick
    monkeypatch.setattr("collector.audit.scan.open_all", None)
    with pytest.raises(ConfigError, match="unpacks to over"):
        audit(file)


def test_a_very_repetitive_page_does_not_make_our_own_bundle_too_large(writer, file, monkeypatch):
    writer.start().read_rules().fetch("/1", text("a " * 10**6))
    audit(writer.save(), bundle=file, bodies=True)
    monkeypatch.setattr("collector.audit.bundle._SPARE_BYTES", 0)
    assert audit(file).findings == [] and b"a a a" in everything_in(file)


def test_a_redacted_rule_file_must_still_have_the_ledgers_body(writer, file, monkeypatch):
    def forged(record, *args, **more):
        return redacted_copy(replace(record, block=record.block.replace(b"/a", b"/b")), *args, **more)

    writer.start().read_rules("User-agent: *\nDisallow: /a")
    monkeypatch.setattr("collector.audit.bundling.redacted_copy", forged)
    audit(writer.save(), bundle=file)
    assert "logged hash" in only(audit(file), "answers").text


def test_a_full_disk_gives_a_message_and_a_retry_works(two_sites, file, monkeypatch, caplog):
    monkeypatch.setattr("collector.audit.sources._EVENTS_AT_A_TIME", 2)
    for _ in range(8):  # enough to fill the disk while the ledger is still being read
        two_sites.read_rules(f"# {os.urandom(2000).hex()}")
    audit(two_sites.save(), bundle=file)
    size, limits = file.stat().st_size, resource.getrlimit(resource.RLIMIT_FSIZE)
    file.unlink()
    for room in (0, 100, size // 3, size - 1500, size - 30):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(StorageError, match=r"cannot write .*evidence\.wacz"):
                audit(two_sites.workspace, bundle=file)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert [each.name for each in file.parent.iterdir()] == ["collection"]
    audit(two_sites.workspace, bundle=file)
    gc.collect()
    assert (audit(file).findings, caplog.text) == ([], "")


def test_one_sites_audit_opens_only_its_captures_and_says_so(two_sites, monkeypatch):
    two_sites.fetch("/staff/rota")
    opened = []
    monkeypatch.setattr(opening, "unpack", lambda *args: opened.extend(found := unpack(*args)) or found)
    report = audit(two_sites.save(), site="harbour.example")
    assert only(report, "scope").url == f"{HARBOUR}/staff/rota"
    urls = {record.headers.get("WARC-Target-URI") for record in opened}
    assert f"{SHOP}/partner" in urls and f"{SHOP}/rope" not in urls
    assert any("were not checked" in line for line in report.limits())


def test_one_sites_audit_finds_a_capture_that_the_ledger_leaves_out(two_sites):
    two_sites.archive(NewRecord("response", two_sites.now, "application/http", page(), f"{HARBOUR}/staff"))
    assert "no event accounts" in only(audit(two_sites.save(), site="harbour.example"), "archive").text


def test_one_sites_events_cannot_be_hidden_from_its_audit(two_sites):
    tamper(
        two_sites.save().path, "UPDATE events SET host = 'chandlery.example' WHERE host = 'harbour.example'"
    )
    assert failing(audit(two_sites.workspace, site="harbour.example")) == {"tables"}
