"""Every page is followed as a reader would follow it, on loopback, and every command must exit with 0.

A new page or command needs nothing here, unless it uses a file that the page does not show (`PREPARED`)
or cannot run in a test (`CANNOT_RUN`).
"""

import json
import re
import shlex
from datetime import datetime
from pathlib import Path

import pytest

from collector.demo.sites import serving
from tests.page.test_pdf import LEFT, lines, pdf
from tests.support.agents import greedy, steer
from tests.support.archives import common_crawl, story
from tests.support.chromium import chromium  # noqa: F401
from tests.support.datasets import Output
from tests.support.labels import first, labels_file, text_of
from tests.support.manual import (
    COMMAND_LINE,
    Reader,
    blocks,
    check_words,
    command_lines,
    options_of,
    printed_by,
    rows_of,
)
from tests.support.models import StandIn
from tests.support.pictures import scene, served
from tests.support.policies import policy_file
from tests.support.web import reply

ROOT = Path(__file__).parent.parent
PAGES = {page.stem: page for page in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
PAGES |= {f"reference/{page.stem}": page for page in sorted(ROOT.glob("docs/reference/*.md"))}
PAGES["benchmarks"] = ROOT / "benchmarks/README.md"

CANNOT_RUN = {
    "installs software": r"apt-get |pip install|python3 -m venv|/path/to/venv|for package in|find pdfs",
    "needs Docker; tests/cluster runs what leads up to it": r"docker |\(umask|echo |install -m",
    "needs macOS, Claude Code or a model": r"security |claude mcp |llama-server ",
    "needs a download": r"collector download |collector export .*--mask-names",
    "sets what the test sets itself, or must leave unset": r"export [A-Z_]+=",
    "is a test, a benchmark or training": r"make |python (-m )?(benchmarks|training)|COLLECTOR_TEST_\w+=",
    "names a public archive; tests/crawl runs it on a stand-in": r"CRAWL=|collector replay \$CRAWL/",
    "is quoted from the demo, which tests/demo runs": r"\$ collector ",
}
BENCHMARKS_OPTIONS = {"--pages"}
POSTERS = ("Marisol Okonkwo", "Tobias Lindqvist", "Priya Raghavan")


def cannot_run(line):
    return any(re.match(pattern, line) for pattern in CANNOT_RUN.values())


def a_crawl(reader):
    reader.type(f"collector run {reader.sites.url('newspaper')} --depth 1")


def starter_files(reader):
    reader.type("collector init")


def seed_files(reader):
    (reader.folder / "seeds.csv").write_text(f"name,url\nGazette,{reader.sites.url('newspaper')}\n")


def a_record(reader):
    reader.swaps["3f9a1c"] = next(row["id"] for row in rows_of("records") if "sea-wall" in row["url"])


def a_dataset(reader):
    reader.type("collector export dataset --format jsonl")


def a_line_of_jobs(reader):
    reader.type(f"collector run {reader.sites.url('shop')}products/tide-clock.html --schema product")
    reader.swaps["20270101-070640-5431"] = rows_of("jobs")[0]["id"]
    reader.swaps["/srv/harbour/collection"] = str(reader.folder / "collection")


def a_shop(reader):
    reader.type(f"collector run {reader.sites.url('shop')}sitemap.xml")


def an_archive(reader):
    _, entry = common_crawl(reader.web, [story(reader.sites.url("newspaper", "/news/archived"))])
    reader.swaps["https://archive.example.org/CC-MAIN-2024-22-index"] = entry["index"]
    reader.swaps["https://archive.example.org/"] = entry["data"]


def a_pdf(reader):
    site = reader.web.site(
        {"/minutes.pdf": reply(200, pdf(lines(*LEFT)), {"Content-Type": "application/pdf"})}
    )
    reader.swaps = {"https://example.org/": site.url("/")}


def a_forum(reader):
    """One thread of six posts, on two pages."""

    def page(numbers, more=""):
        posts = "".join(
            f'<div class="post" id="p{n}"><a class="author" href="/members/{n % 3}">{POSTERS[n % 3]}</a>'
            f'<time datetime="2026-03-0{n + 1}T09:00">{n + 1} March 2026</time>'
            f'<div class="body"><p>{text_of("forum", str(n))}</p></div></div>'
            for n in numbers
        )
        return reply(200, f"<title>Moorings</title><h1>Moorings</h1><main>{posts}</main>{more}")

    site = reader.web.site(
        {
            "/": reply(200, '<h1>Threads</h1><ul><li><a href="/threads/1">Moorings</a></ul>'),
            "/threads/1": page(range(3), '<a rel="next" href="/threads/1?page=2">Next</a>'),
            "/threads/1?page=2": page(range(3, 6)),
        }
    )
    reader.swaps["https://forum.example/"] = site.url("/")


def a_steering_model(reader):
    steer(reader.model, greedy)


def others_evidence(reader):
    """A second policy, the site's own log, and the archive under another tool's name."""
    policy_file(reader.folder / "stricter.yaml", limits={"pages": 100})
    rows = [row for row in rows_of("log") if row["sent"]]
    entries = (
        f"127.0.0.1 - - [{datetime.fromisoformat(row['at']):%d/%b/%Y:%H:%M:%S %z}] "
        f'"GET /{row["url"].split("/", 3)[3]} HTTP/1.1" {row["status"]} 0 "-" "CollectorBot/1.0"\n'
        for row in rows
    )
    (reader.folder / "access.log").write_text("".join(entries))
    archives = sorted((reader.folder / "collection/warc").glob("*.warc.gz"))
    (reader.folder / "other-crawler.warc.gz").write_bytes(b"".join(map(Path.read_bytes, archives)))
    reader.swaps["--key KEY"] = "--key " + printed_by("checkpoint", "--public-key").strip()


def pages_of_three_kinds(reader):
    for number in range(4):
        kinds = {f"/{n}": ("forum", "shop", "article")[n % 3] for n in range(12)}
        texts = {
            path: text_of(kind.replace("article", "news"), f"{number}{path}") for path, kind in kinds.items()
        }
        site = reader.web.site(
            {path: reply(200, f"<article><h1>{text[:20]}</h1><p>{text}") for path, text in texts.items()}
        )
        reader.truth |= {site.url(path): kind for path, kind in kinds.items()}
    (reader.folder / "seeds.txt").write_text("\n".join(reader.truth))


def some_labels(reader):
    labels_file(reader.folder / "labels.csv", first(reader.truth, 36))


def a_job_to_label(reader):
    reader.type("collector run seeds.txt")
    reader.swaps = {"https://example.org/tides": list(reader.truth)[2], "--size 400": "--size 30"}


def a_site_of_photos(reader):
    boat = scene(1, (480, 360))
    site = reader.web.site({"/boat.jpg": served(boat), "/boat-small.jpg": served(boat.reduce(2))})
    reader.swaps["https://photos.example/"] = site.url()


PREPARED = {
    "pictures": [a_site_of_photos],
    "agents": [a_steering_model],
    "archives": [an_archive],
    "audit": [a_crawl, a_record, a_dataset, others_evidence],
    "collecting": [starter_files, seed_files],
    "export": [a_crawl],
    "extraction": [a_crawl, a_record],
    "labels": [pages_of_three_kinds, some_labels, starter_files],
    "learning": [a_shop],
    "models": [a_crawl],
    "pdf": [a_pdf],
    "posts": [a_forum],
    "privacy": [a_crawl],
    "refresh": [a_line_of_jobs],
    "review": [pages_of_three_kinds, a_job_to_label],
    "serve": [starter_files],
}


def exported(reader):
    return "".join(file.read_text() for file in (reader.folder / "dataset").glob("*.jsonl"))


def after_the_readme(reader):
    assert "Sea wall" in exported(reader)


def after_the_labels_page(reader):
    kept = {row["url"] for row in Output(reader.folder / "dataset").rows}
    assert kept == {url for url, kind in reader.truth.items() if kind != "shop"}
    assert "Does it learn the site?" in (reader.folder / "diagnosis.html").read_text()


def after_the_tutorial(reader):
    requests, shown = reader.sites.requests, reader.shown
    asked_of_the_club = {path for host, path in requests if host == "club.localhost"}
    assert asked_of_the_club <= {"/robots.txt", "/.well-known/tdmrep.json"}
    assert requests.count(("almanac.localhost", "/")) == 1
    assert "[sponsored]" in shown["compare"]
    assert "\n  dataset (" in shown["withdraw"]
    assert ("[EMAIL]" in exported(reader), "vocets" in exported(reader)) == (True, False)
    assert "review.localhost" not in (reader.folder / "newspaper.html").read_text()
    assert shown["audit"].splitlines()[-1].startswith("Verified")

    reader.follow(PAGES["python"].read_text(), cannot_run)  # that page works in the tutorial's folder
    assert "complete Sea wall repairs finish early" in shown["python"] and "fee USD 0.01" in shown["python"]


def after_the_archives_page(reader):
    (row,) = Output(reader.folder / "news").rows
    assert (row["url"].endswith("/news/archived"), reader.sites.requests) == (True, [])


def after_the_corpus_page(reader):
    files = (reader.folder / "corpus/text").glob("*/*.jsonl")
    rows = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert any(row["text"].startswith("# ") for row in rows)
    assert not any(re.search("newspaper|/products/", row["metadata"]["url"]) for row in rows)
    assert "/products/" in (reader.folder / "corpus/dropped.csv").read_text()
    assert ("newspaper.localhost", "/") not in reader.sites.requests  # it has opted out of training


def after_the_extractors_page(reader):
    assert {row["made_by"]["extractor"] for row in rows_of("records")} == {"harbour:read"}
    assert "Sea wall repairs" in reader.shown["records"]


def after_the_learning_page(reader):
    assert "Storm lantern" in reader.shown["records"]  # which was no example


def after_the_pdf_page(reader):
    (file,) = (reader.folder / "minutes/markdown").rglob("*.md")
    assert " ".join(LEFT) in file.read_text()


def after_the_posts_page(reader):
    assert [row["data"]["author"] for row in rows_of("records") if row["data"].get("text")] == [*POSTERS] * 2
    assert "person-" in exported(reader)
    assert not any(name in exported(reader) for name in POSTERS)


def after_the_refresh_page(reader):
    rows = Output(reader.folder / "prices").rows
    assert {row["data"]["name"]: row["data"]["price"] for row in rows}["Tide clock"] == 27.9


def after_the_schemas_page(reader):
    link = reader.sites.url("shop", "/products/tide-clock.html")
    wanted = {"item": "Tide clock", "link": link, "section": "Catalogue"}
    assert wanted in [row["data"] for row in rows_of("records")]


def after_the_pictures_page(reader):
    assert len(list((reader.folder / "dataset").glob("*/*.jpg"))) == 1
    assert "2 collected, 1 dead" in reader.shown["run"]


OUTCOMES = {
    "pictures": after_the_pictures_page,
    "README": after_the_readme,
    "archives": after_the_archives_page,
    "corpus": after_the_corpus_page,
    "extractors": after_the_extractors_page,
    "labels": after_the_labels_page,
    "learning": after_the_learning_page,
    "pdf": after_the_pdf_page,
    "posts": after_the_posts_page,
    "refresh": after_the_refresh_page,
    "schemas": after_the_schemas_page,
    "tutorial": after_the_tutorial,
}


@pytest.fixture
def reader(cli, web, monkeypatch):
    monkeypatch.chdir(cli.folder)
    model = StandIn()
    for name, value in model.environment.items():
        monkeypatch.setenv(name, value)
    with serving() as sites, Reader(cli, sites, model, web) as reader:
        reader.callback(model.close)
        yield reader


@pytest.mark.parametrize(
    "name", [name for name in PAGES if name != "python" and any(blocks(PAGES[name].read_text()))]
)
def test_a_reader_can_follow_the_page(name, reader, request, collection):
    if name == "browser":
        request.getfixturevalue("chromium")
    for prepare in PREPARED.get(name, ()):
        prepare(reader)
    reader.follow(PAGES[name].read_text(), cannot_run)
    if name in OUTCOMES:
        OUTCOMES[name](reader)
    if collection.path.exists():  # a command that was kept from loopback would exit with 0 too
        assert [row.url for row in collection.log() if row.reason == "private-address"] == []


@pytest.mark.parametrize("line", ["wget http://127.0.0.1/", "collector records --no-such-option"])
def test_a_line_that_nothing_runs_or_that_fails_is_caught(reader, line):
    with pytest.raises(AssertionError, match=r"nothing runs|No such option"):
        reader.follow(f"```sh\n{line}\n```", cannot_run)


@pytest.mark.parametrize("name", PAGES)
def test_commands_and_options_that_are_only_named_exist(name):
    text = PAGES[name].read_text()
    for language, block, _ in blocks(text):
        for line in filter(cannot_run, command_lines(language, block)):
            for words in re.findall(r"(?:^|[ /])collector (?!--)(.*)", line):
                check_words(shlex.split(words, comments=True))
    for code in re.findall(r"`([^`]+)`", re.sub(r"```.*?```", "", text, flags=re.S)):
        first_word, *words = code.split() or [""]
        if first_word == "collector":
            check_words(words)
        elif first_word in COMMAND_LINE.commands:
            check_words([first_word, *words])
        elif re.fullmatch("--[a-z-]+", first_word):
            assert first_word in options_of(COMMAND_LINE, deep=True) | BENCHMARKS_OPTIONS


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    def exists(file, anchor):
        target = page.parent / file if file else page
        if not (anchor and target.exists()):
            return target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
        return anchor in (re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if not exists(*link)] == []


def test_the_source_that_the_architecture_names_exists():
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", PAGES["architecture"].read_text()))
    folders = ("collector", "tests", "training", "benchmarks", "tools")
    files = " ".join(f"/{file.relative_to(ROOT)}" for each in folders for file in (ROOT / each).rglob("*.py"))
    assert "policy/reasons.py" in named
    assert [name for name in named if f"/{name}" not in files] == []
