"""A user's own extractor, and trafilatura, from the command that names it to the records."""

import hashlib
import re
import sys
from pathlib import Path

import pytest

from collector import Collection
from collector.errors import UsageError
from collector.workspace.workers import Workers
from tests.support.policies import policy
from tests.support.web import text

STORY = "The board met on Tuesday and agreed to dredge the north channel before the first storms arrive."
MORE = "The county will pay for most of the work, as the ferry has touched the bottom twice this spring."
PAGE = f"""<html lang=en><title>Dredging</title><meta name="author" content="Ada Tern">
<article><h1>Dredging</h1><p>4 March 2026</p><p>{STORY}</p><p>{MORE}</p><p hidden>The harbour is shut.</p>
<table><tr><th>Quay<th>Fee<tr><td>North<td>£1,200.50<tr><td>South<td>£1,200.50</table></article>"""


@pytest.fixture
def study(web, tmp_path, monkeypatch):
    """Returns a function that saves an extractor, collects some paths with it, and gives their records."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    site = web.site({f"/{name}": text(PAGE, "text/html; charset=utf-8") for name in "abcdef"})

    def run(code, paths="a", extractor="mine:read", **options):
        Path("mine.py").write_text(code, encoding="utf-8")
        run.report = collection.run(
            [site.url(f"/{path}") for path in paths], policy=policy(), extractor=extractor, **options
        )
        return sorted(collection.records(), key=lambda record: record.url)

    with Collection(tmp_path / "study") as collection:
        run.collection, run.site = collection, site
        yield run


def test_the_manuals_example_gives_a_record_that_names_its_code(study):
    manual = (Path(__file__).parents[2] / "docs/extractors.md").read_text("utf-8")
    code = re.search(r"```python\n(.*?)```", manual, re.S)[1]
    (record,) = study(code)
    assert record.data == {
        "title": "Dredging",
        "author": "Ada Tern",
        "date": None,
        "text": f"{STORY}\n\n{MORE}",
    }
    assert (record.status, record.evidence["author"].metadata_key) == ("complete", "author")
    digest = hashlib.sha256(code.encode()).hexdigest()
    assert (record.made_by.extractor, record.made_by.extractor_sha256) == ("mine:read", digest)
    assert study.collection.audit().verdict in ("self-consistent", "verified")
    study.collection.export("dataset")
    assert any(digest in file.read_text("utf-8") for file in Path("dataset").glob("*.md"))


def test_what_the_page_does_not_state_is_rejected(study):
    given = {"title": "Flood", "date": "2026-03-04", "text": f"{STORY}\nThe harbour is shut.", "mood": "calm"}
    (record,) = study(f"read = lambda page: {given!r}")
    assert (record.status, record.data["text"], record.evidence["date"].quote) == (
        "partial",
        STORY,
        "4 March 2026",
    )
    assert {each.field: each.reason for each in record.rejected} == {
        "title": "quote-not-on-page",
        "text": "quote-is-hidden-text",
        "mood": "not-in-schema",
    }


def test_a_list_gives_records_that_each_cite_their_own_row(study):
    Path("fees.yaml").write_text("type: object\nproperties: {fee: {type: number}, quay: {type: string}}")
    given = [{"fee": 1200.5, "quay": "North"}, {"fee": 1200.5, "quay": "South"}, {"fee": 200}]
    north, south, wrong = study(f"read = lambda page: {given!r}", schema="fees.yaml")
    assert [(each.status, each.evidence["fee"].row) for each in (north, south)] == [
        ("complete", 2),
        ("complete", 3),
    ]
    assert wrong.status == "rejected"


def test_an_extractor_that_fails_costs_only_that_page(study, real_workers, monkeypatch):
    code = """import os, time
def read(page):
    faults = {"b": lambda: 1 / 0, "c": lambda: "junk", "d": lambda: os._exit(1), "e": lambda: time.sleep(600)}
    return faults.get(page.url[-1], lambda: {"title": "Dredging"})()"""
    monkeypatch.setattr(study.collection, "_workers", Workers(1, cpu_seconds=4))
    records = study(code, "abcdef")
    assert [record.status for record in records] == ["complete", *["failed"] * 4, "complete"]
    for record, cause in zip(
        records[1:], ["ZeroDivisionError", "type str", "status 1", "no answer"], strict=False
    ):
        assert record.errors[0].startswith("extractor-failed: mine:read") and cause in record.errors[0]
    assert not study.report.complete


@pytest.mark.parametrize("command", ["resume", "refresh", "replay"])
def test_a_stored_job_runs_no_code_until_it_is_named_again(study, command):
    study("read = lambda page: {'title': 'Dredging'}")
    Path("mine.py").write_text("open('ran', 'w').close()\nread = lambda page: {'author': 'Ada Tern'}")
    again, asked = getattr(study.collection, command), len(study.site.hits)
    with pytest.raises(UsageError, match="only when you name it"):
        again()
    assert not Path("ran").exists() and len(study.site.hits) == asked
    again(extractor="mine:read")
    assert Path("ran").exists()
    assert [record.data["author"] for record in study.collection.records()] == ["Ada Tern"]


def test_a_replay_can_do_without_the_jobs_extractor(study):
    study("read = lambda page: None")
    study.collection.replay(model="embedded")
    (record,) = study.collection.records()
    assert record.data["title"] == "Dredging" and not record.made_by.extractor


@pytest.mark.parametrize(
    ("code", "name", "message"),
    [
        ("", "mine.py", "MODULE:FUNCTION"),
        ("", "absent:read", "no Python file"),
        ("read = 1", "mine:read", "no function read"),
        ("def read(:", "mine:read", "SyntaxError"),
    ],
)
def test_an_extractor_that_cannot_be_loaded_is_known_before_any_request(study, code, name, message):
    with pytest.raises(UsageError, match=message):
        study(code, extractor=name)
    assert not study.site.hits


@pytest.mark.filterwarnings("ignore:SOCKS support")
def test_trafilatura_reads_articles_and_documents(study):
    (record,) = study("", extractor="trafilatura")
    assert (record.made_by.extractor, record.data["title"]) == ("trafilatura", "Dredging")
    assert STORY in record.data["text"] and "Dredging" not in record.data["text"]
    study.collection.replay(schema="document")
    (record,) = study.collection.records()
    assert record.made_by.extractor == "trafilatura" and record.data["markdown"].startswith("# Dredging")
