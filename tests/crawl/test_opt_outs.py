"""Opt-outs in feeds, in PDFs and in a site's signals, from the request to the export and the audit."""

import hashlib
import json
import zlib

import pytest
from cryptography.hazmat.decrepit.ciphers.algorithms import ARC4
from cryptography.hazmat.primitives.ciphers import Cipher

from collector.crawl import gate, responses
from collector.extract import page_work
from collector.page.pdf.rights import stated_rights
from collector.policy.rsl import feed_signals
from collector.workspace import rules
from tests.page.test_pdf import LEFT, lines, pdf, stream
from tests.support.audits import audit, everything_in, failing
from tests.support.crawls import crawl, endings
from tests.support.datasets import prose
from tests.support.web import page, redirect, reply, text

NO = '<rsl:license><rsl:prohibits type="usage">all</rsl:prohibits></rsl:license>'
FREE = "<rsl:license/>"
CC_BY = (
    '<rsl:license><rsl:payment type="attribution">'
    "<rsl:standard>https://creativecommons.org/licenses/by/4.0/</rsl:standard></rsl:payment></rsl:license>"
)


def item(link, licence=None, about="", more=""):
    terms = f'<rsl:content url="{about}">{licence}</rsl:content>' if licence else ""
    return f"<item><link>{link}</link>{more}{terms}</item>"


def rss(*items):
    return f'<rss version="2.0" xmlns:rsl="https://rslstandard.org/rsl"><channel>{"".join(items)}</channel></rss>'


def feed(*items):
    return text(rss(*items), "application/rss+xml")


def titles(collection):
    return sorted(record.data["title"] for record in collection.records())


def exported(collection, folder, job=()):
    collection.export(folder, job)
    return [json.loads(line) for file in folder.rglob("*.jsonl") for line in file.read_text().splitlines()]


@pytest.fixture
def site(web):
    return web.site({"/no": page(title="No"), "/not-this": page(title="Yes", body=f"<p>{prose(1, 200)}</p>")})


def test_a_page_that_its_feed_prohibits_is_not_asked_for(collection, site):
    site.routes["/feed"] = feed(item("/no", NO, "/no"), item("/not-this"))
    crawl(collection, [site.url("/feed")], extract=True, purpose="ai-train")
    assert (site.pages, titles(collection)) == (["/feed", "/not-this"], ["Yes"])
    assert endings(collection, site)["/no"] == ("denied", "signal")
    assert not failing(audit(collection.path))


@pytest.mark.parametrize("way", ["/no", "/moved"])
def test_a_feeds_terms_bind_a_page_that_is_reached_in_another_way(collection, site, tmp_path, way):
    site.routes |= {"/feed": feed(item("/no?utm_source=rss", NO)), "/moved": redirect("/no")}
    crawl(collection, [site.url("/feed")])
    crawl(collection, [site.url(way), site.url("/not-this")], extract=True)
    assert titles(collection) == ["Yes"]
    assert not failing(audit(collection.path, bundle=tmp_path / "b.wacz", bodies=True))
    assert b"<title>No<" not in everything_in(tmp_path / "b.wacz")
    assert not failing(audit(tmp_path / "b.wacz"))


def test_a_feed_that_says_no_later_keeps_the_page_out_of_exports_until_it_relents(collection, site, tmp_path):
    job = crawl(collection, [site.url("/no"), site.url("/not-this")], extract=True).job
    for licence, expected in ((NO, ["Yes"]), (FREE, ["No", "Yes"])):
        site.routes["/feed"] = feed(item("/no", licence))
        crawl(collection, [site.url("/feed")])
        assert (
            sorted(row["data"]["title"] for row in exported(collection, tmp_path / expected[0], job))
            == expected
        )
    assert not failing(audit(collection.path))


def test_the_audit_reads_a_feeds_terms_from_the_archive(collection, site, monkeypatch):
    site.routes["/feed"] = feed(item("/no", NO))
    monkeypatch.setattr(responses, "TermsListed", lambda **_: None)
    crawl(collection, [site.url("/feed")], extract=True)
    assert failing(audit(collection.path)) == {"records"}


def test_which_pages_a_feeds_terms_are_about():
    here, there = "https://quay.example", "https://other.example"
    xml = rss(
        f'<rsl:content url="/paid/">{NO}</rsl:content>',
        item("/paid/1"),
        item("/paid/2", FREE),
        item("/talk", NO, "/talk.mp3", '<enclosure url="/talk.mp3"/>'),
        item("/open", CC_BY),
        item(f"{there}/theirs", CC_BY),
    )
    pages = {f"{here}{path}" for path in ("/paid/1", "/paid/2", "/talk", "/open")} | {f"{there}/theirs"}
    found = feed_signals(xml, f"{here}/feed", pages)
    assert {url.removeprefix(here): {each.name for each in said} for url, said in found.items()} == {
        "/paid/1": {"rsl"},
        "/paid/2": set(),
        "/talk.mp3": {"rsl"},
        "/open": {"licence"},
        f"{there}/theirs": set(),
    }


@pytest.mark.parametrize("waive", [{}, {"use": "the publisher agreed"}])
def test_a_page_for_reference_only_gives_its_short_fields(collection, site, tmp_path, waive):
    site.routes["/robots.txt"] = text("User-agent: *\nContent-Signal: search=yes,use=reference\nAllow: /")
    crawl(collection, [site.url("/no")], extract=True, purpose="ai-input", waive=waive)
    (row,) = exported(collection, tmp_path / "out")
    assert (row["data"]["title"], "lifeboat crew" in json.dumps(row)) == ("No", bool(waive))


def test_a_job_from_before_a_signal_was_read_is_not_held_to_it(collection, site, monkeypatch):
    site.routes["/no"] = page(
        title="No", headers={"X-Robots-Tag": "nosnippet", "X-Archive-TDM-Reservation": 1}
    )
    for edition, breaches in ((2, set()), (3, {"records", "answers"})):
        with monkeypatch.context() as earlier:
            earlier.setattr(gate, "EDITION", edition)
            for module in (responses, page_work, rules):
                earlier.setattr(module, "response_signals", lambda *_: ())
            crawl(collection, [site.url("/no")], extract=True, purpose="ai-input")
        assert titles(collection) == ["No"]
        assert failing(audit(collection.path)) == breaches


def xmp(statement):
    return f"<x:xmpmeta><rdf:RDF><rdf:Description>{statement}</rdf:Description></rdf:RDF></x:xmpmeta>"


def with_metadata(packet, keys="", drawing=None):
    return pdf(
        drawing or lines(*LEFT),
        more=[stream(packet, f"/Type/Metadata/Subtype/XML{keys}")],
        catalog="/Metadata 3 0 R",
    )


PASSWORD_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


def encrypted(permissions, statement=""):
    """A file that opens with no password, under the oldest of PDF's ciphers."""

    def rc4(key, data):
        return Cipher(ARC4(key), None).encryptor().update(data)

    owner, name = bytes(32), bytes(16)
    key = hashlib.md5(
        PASSWORD_PADDING + owner + permissions.to_bytes(4, "little", signed=True) + name
    ).digest()[:5]

    def of_object(number, content):
        own = hashlib.md5(key + number.to_bytes(3, "little") + bytes(2)).digest()[:10]
        return rc4(own, content.encode()).decode("latin-1")

    keys = f"/O<{owner.hex()}>/U<{rc4(key, PASSWORD_PADDING).hex()}>/P {permissions}"
    trailer = f"/Encrypt<</Filter/Standard/V 1/R 2{keys}>>/ID[<{name.hex()}><{name.hex()}>]/Root"
    file = with_metadata(of_object(3, xmp(statement)), drawing=of_object(5, lines(*LEFT)))
    return file.replace(b"/Root", trailer.encode())


ALL_ALLOWED, NO_COPYING = -4, -20
RESERVED = "<tdm:reservation>1</tdm:reservation>"


def mining(value):
    return f"<plus:DataMining>http://ns.useplus.org/ldf/vocab/DMI-{value}</plus:DataMining>"


def test_pdfs_that_opt_out_give_no_record(collection, web):
    packed = zlib.compress(xmp(RESERVED).encode()).decode("latin-1")
    files = {
        "/encrypted-and-open": encrypted(ALL_ALLOWED),
        "/mining-allowed": with_metadata(xmp(mining("ALLOWED"))),
        "/no-copying": encrypted(NO_COPYING),
        "/reserved-and-encrypted": encrypted(ALL_ALLOWED, RESERVED),
        "/reserved-and-compressed": with_metadata(packed, "/Filter/FlateDecode"),
        "/no-training": with_metadata(xmp(mining("PROHIBITED-AIMLTRAINING"))),
        "/see-terms": with_metadata(xmp(mining("PROHIBITED-SEECONSTRAINT"))),
    }
    site = web.site(
        {path: reply(200, data, {"Content-Type": "application/pdf"}) for path, data in files.items()}
    )
    crawl(collection, list(map(site.url, files)), extract=True, purpose="ai-train")
    kept = {record.url.removeprefix(site.origin): json.dumps(record.data) for record in collection.records()}
    assert sorted(kept) == ["/encrypted-and-open", "/mining-allowed"]
    assert all("north channel" in data for data in kept.values())
    assert not failing(audit(collection.path))


def test_a_statement_may_be_an_attribute():
    packet = '<rdf:RDF><rdf:Description tdm:reservation="1" plus:DataMining="DMI-PROHIBITED"/></rdf:RDF>'
    assert stated_rights(with_metadata(packet)) == (("tdm-reservation", "1"), ("data-mining", "prohibited"))
