"""A page is read once. Later commands use the reading that the archive keeps."""

import gzip
import io
import random
import shutil
import zipfile

import msgspec
import pytest
from warcio import ArchiveIterator

from collector.extract.page_text import cited_page
from collector.ledger.events import PageExtracted
from collector.page import read
from collector.workspace import readings, spans
from tests.support.policies import policy
from tests.support.web import html, page, reply, text

KEY = "ghp_q7Zp2Xv9Lm4Tn8Rk3Wd6Yb1Hc5Jf0Gs2Va8U"


def thread(link="#c1"):
    posts = "".join(
        f'<div class="comment"><a class="author" href="/users/{n}">{name}</a> '
        f'<a href="{link}{n}"><time datetime="2026-03-0{n}T10:00">March {n}, 2026 10:00</time></a>'
        f'<div class="comment-body"><p>{name} thinks that the harbour wall needs {n} more courses of stone '
        "before the winter gales arrive.</p></div></div>"
        for n, name in enumerate(["Ada Ruiz", "Bo Lindqvist", "Chi Okafor"], 1)
    )
    return page(body=f'<section id="comments">{posts}</section>')


PAGES = {
    "/thread": thread("/thread?post=1#comment-"),
    "/shop": page(
        "/thread",
        head='<meta property="og:type" content="product"><style>.gone{display:none}</style>',
        body='<p class="price"><del>$15.00</del> $12.50</p><p class="gone">Not shown.</p><!-- a note -->'
        "<table><tr><th>SKU</th><td>R-12</td></tr></table><ol><li><b>Strong</b> rope</li></ol>",
    ),
    "/shadow": page(
        body='<div><template shadowrootmode="open"><p>Before <slot></slot></p></template>slotted words</div>'
        '<button aria-expanded="false"><div>GET /tides</div><div>Lists the tides.</div></button>'
    ),
    "/notes.md": text("# Notes\n\nThe *boat* is [here](/shop).\n", "text/markdown"),
    "/short": text("Hi"),
}


@pytest.fixture
def laid_out(monkeypatch):
    """The calls that read a page afresh."""
    calls, lay_out = [], read.lay_out

    def counted(*arguments, **options):
        calls.append(arguments)
        return lay_out(*arguments, **options)

    monkeypatch.setattr(read, "lay_out", counted)
    return calls


def collect(collection, web, pages=PAGES, **options):
    site = web.site(dict(pages))
    collection.run([site.url(path) for path in pages], **{"policy": policy(), **options})
    return site


def contents(collection):
    records = map(msgspec.structs.asdict, collection.records())
    return [{name: each[name] for name in each.keys() - {"id", "extraction"}} for each in records]


def kept(collection):
    """The places of the readings that the archive holds, each with its page's URL."""
    with collection.workspace.read() as ledger:
        events = [each for each in ledger.stream(PageExtracted) if each.reader]
        return [(each.url, span) for each in events if (span := spans.find(ledger, each.stored[0].id))]


def as_another_reader(monkeypatch):
    monkeypatch.setattr(readings, "reader_version", lambda: "another")


@pytest.mark.parametrize("first", ["article", "document"])
def test_records_are_the_same_from_a_kept_reading(collection, web, laid_out, monkeypatch, first):
    collect(collection, web, schema=first)
    assert len(kept(collection)) == len(PAGES)
    for schema in ("article", "product", "document", "post"):
        laid_out.clear()
        collection.replay(schema=schema)
        from_kept = contents(collection)
        assert not laid_out
        with monkeypatch.context() as patch:
            as_another_reader(patch)
            collection.replay(schema=schema)
        assert len(laid_out) == len(PAGES)
        assert from_kept == contents(collection)
    assert sum(each["data"]["author"] == "Ada Ruiz" for each in from_kept) == 1


def test_a_reading_is_kept_once_and_passes_the_audit(collection, web):
    collect(collection, web)
    first = contents(collection)
    collection.replay(schema="document")
    collection.replay(schema="article")
    assert contents(collection) == first and len(kept(collection)) == len(PAGES)
    assert collection.audit().exit_status == 0


def test_the_blocks_of_a_record_and_a_comparison_come_from_it(collection, web, laid_out, monkeypatch):
    by_language = {"/": lambda hit: page(body=f"<p>Fares are in {hit.headers['accept-language']} today.</p>")}
    two = policy(identities={"main": {"accept_language": "en"}, "other": {"accept_language": "de"}})
    collect(collection, web, by_language, policy=two, identities=["main", "other"])
    record = next(collection.records())

    def shown():
        return cited_page(collection.workspace, record.id), [each.views for each in collection.compare()]

    laid_out.clear()
    from_kept = shown()
    with_controls = len(laid_out)  # a control is never extracted
    laid_out.clear()
    as_another_reader(monkeypatch)
    assert shown() == from_kept and len(laid_out) == with_controls + 3


@pytest.mark.parametrize("file", ["page/reader/model.json.gz", "page/walk.py", "privacy/people/posters.py"])
def test_a_changed_reader_has_another_version(tmp_path, file):
    for folder in ("before", "after"):
        (tmp_path / folder / file).parent.mkdir(parents=True)
        shutil.copy(readings.PACKAGE / file, tmp_path / folder / file)
    with (tmp_path / "after" / file).open("ab") as changed:
        changed.write(b"\n")
    assert readings.reader_version(tmp_path / "before") != readings.reader_version(tmp_path / "after")


def test_a_page_that_shows_a_key_keeps_no_reading(collection, web):
    pages = {
        "/text": page(body=f"<p>Use <b>{KEY[:9]}</b>{KEY[9:]} to sign in.</p>"),
        "/hidden": page(body=f"<p hidden>{KEY}</p>"),
        "/comment": page(body=f"<!-- {KEY} -->"),
        "/markup": page(head=f'<meta name="description" content="{KEY}">'),
        "/post": thread(f"/post?token={KEY}#comment-"),
        "/clean": page(),
    }
    site = collect(collection, web, pages)
    assert [url for url, _ in kept(collection)] == [site.url("/clean")]


def test_no_reading_is_kept_where_personal_details_are_masked_from_extraction(collection, web):
    collect(collection, web, policy=policy(mask_from="extraction"))
    assert contents(collection) and not kept(collection)


def test_erasing_a_page_or_a_person_erases_the_reading(collection, web):
    site = collect(collection, web)
    collection.withdraw(site.url("/shop"), erase=True, reason="asked")
    collection.withdraw(person="Ada Ruiz", erase=True, reason="asked")
    assert {url for url, _ in kept(collection)} == set(map(site.url, ("/shadow", "/notes.md", "/short")))
    collection.replay(schema="document")
    assert not any(gone in str(contents(collection)) for gone in ("Ada Ruiz", "R-12"))
    assert collection.audit().exit_status == 0


def test_a_reading_does_not_bring_back_what_was_withdrawn(collection, web, laid_out):
    site = collect(collection, web)
    collection.withdraw(site.url("/shop"), reason="asked")
    collection.withdraw(person="Bo Lindqvist", reason="asked")
    laid_out.clear()
    collection.replay(schema="post")
    ((_, source),) = laid_out  # the one page that names him
    assert "Ada Ruiz" in source and "Lindqvist" not in source
    assert not any(gone in str(contents(collection)) for gone in ("Lindqvist", "/shop"))


def test_a_bundle_leaves_readings_out(collection, web, tmp_path):
    collect(collection, web)
    collection.audit(bundle=tmp_path / "evidence.wacz", bodies=True)
    with zipfile.ZipFile(tmp_path / "evidence.wacz") as bundle:
        (archive,) = (bundle.read(name) for name in bundle.namelist() if ".warc" in name)
    kinds = {record.rec_type for record in ArchiveIterator(io.BytesIO(archive))}
    assert "response" in kinds and "conversion" not in kinds
    assert collection.audit(tmp_path / "evidence.wacz").exit_status == 0


def test_a_damaged_reading_is_not_used(collection, web, laid_out):
    collect(collection, web, {"/shop": PAGES["/shop"]})
    before, ((_, span),) = contents(collection), kept(collection)
    with (collection.workspace.path / "warc" / span.file).open("r+b") as archive:
        archive.seek(span.start + span.length - 40)
        archive.write(b"damage")
    laid_out.clear()
    collection.replay()
    assert len(laid_out) == 1 and contents(collection) == before
    collection.replay()
    assert len(laid_out) == 1  # the new reading is used
    assert collection.audit().exit_status != 0


def test_a_reading_is_small_even_of_a_page_that_is_all_text(collection, web):
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=6)) for _ in range(6000)]
    body = html(body="".join(f"<p>{' '.join(words[at : at + 60])}.</p>" for at in range(0, len(words), 60)))
    collect(collection, web, {"/": reply(200, body)})
    ((_, span),) = kept(collection)
    assert span.length < len(gzip.compress(body.encode())) / 2


def test_learning_uses_the_kept_readings(collection, web, laid_out, tmp_path):
    pages = {f"/{n}": page(body=f'<p>Keeper: <b class="keeper">North {n}</b></p>') for n in range(4)}
    site = collect(collection, web, pages)
    examples = tmp_path / "examples.csv"
    examples.write_text("url,author\n" + "".join(f"{site.url(f'/{n}')},North {n}\n" for n in range(3)))
    laid_out.clear()
    collection.learn(examples=examples, out=tmp_path / "learned.yaml")
    collection.replay(schema=tmp_path / "learned.yaml")
    assert {each.data["author"] for each in collection.records()} == {f"North {n}" for n in range(4)}
    assert not laid_out
